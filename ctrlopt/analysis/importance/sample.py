"""An even sample of a region, drawn from trials that may cluster around one point.

An optimiser puts most of its trials near its answer, where they say little about the rest of the
box. So trials that lie much closer together than uniform ones would form one *cluster*. Most of a
cluster is dropped, every cluster has the same weight, and cross-validation holds out a cluster as
a whole.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ctrlopt.methods.geometry import farthest_first

from .region import Region

# The cluster, and the fold, of a trial outside the region.
_OUTSIDE = -1

# --- Constants of the sampling ---
# Ordering the trials takes all their distances, which is quadratic in time and memory.
_MAX_ROWS = 2_000
# More trials than that are first thinned on a grid with this many cells along each axis.
_CELLS_PER_AXIS = 8
# A trial joins a cluster if it lies closer to it than this share of a uniform design's spacing.
_CLUSTER_RADIUS = 0.6
# A search that went straight to its answer would leave too few clusters to validate a model, so
# the first few are formed with a much smaller radius.
_FIRST_CLUSTERS = 10
_FIRST_CLUSTER_RADIUS = 0.03
# Random points at which the spacing of a uniform design is measured.
_SPACING_PROBES = 128
# Trials kept for each cluster, on average. Those beyond the first show the shape near the best
# point, and more of them average out noise.
_ROWS_PER_CLUSTER = 2
_ROWS_PER_NOISY_CLUSTER = 4
# However few the clusters, Kriging needs several trials for each θ that it fits.
_MIN_ROWS_PER_AXIS = 10
_MIN_EXTRA_ROWS = 10
# Trials outside the region may be this many, or as many as there are clusters.
_OUTSIDE_ROWS = 100
# They help the models within this many of the region's widths. Farther ones, up to the second
# figure, only make up for too few rows.
_HELPFUL_DISTANCE = 0.5
_MAX_DISTANCE = 4
# Without noise, a trial within this many widths of another adds only rounding errors to a model.
_MIN_GAP = 0.01
# A coverage of this many for each axis and once more leaves little to the choice of a kernel. So
# does one of as many trials as Kriging's likelihood takes.
_AMPLE_PER_AXIS = 20
_ALWAYS_AMPLE = 300
# A uniform design's coverage is its size, give or take a third. A search's is far less.
_EVEN_COVERAGE = 0.6
# With few clusters, models that lack a fifth of them are far worse than the one that is reported,
# so each fold holds only a tenth.
_FOLDS = 5
_FEW_CLUSTERS = 40
_FOLDS_OF_FEW_CLUSTERS = 10


@dataclass(frozen=True)
class EvenSample:
    """The trials that models are fitted to, the most spread out first.

    Attributes:
        rows: Shape (n,): their rows among the points given.
        clusters: Shape (n,): the number of each one's cluster, or -1 outside the region.
        weights: Shape (n,), summing to 1. Every cluster weighs the same, and a trial outside the
            region weighs nothing.
        coverage: How many uniform trials would cover the region as closely as its own do. It is
            at most the number of clusters.
    """

    rows: np.ndarray
    clusters: np.ndarray
    weights: np.ndarray
    coverage: int

    @property
    def inside(self) -> np.ndarray:
        """Shape (n,): whether each trial lies in the region."""
        return self.clusters != _OUTSIDE

    @property
    def cluster_count(self) -> int:
        return int(self.clusters.max(initial=_OUTSIDE)) + 1

    def is_ample(self, dimension: int) -> bool:
        return self.coverage >= min(_AMPLE_PER_AXIS * (dimension + 1), _ALWAYS_AMPLE)

    @property
    def is_even(self) -> bool:
        """Whether the trials are about as good as uniform ones, which a search's are not."""
        return self.coverage >= _EVEN_COVERAGE * int(self.inside.sum())

    @property
    def folds(self) -> np.ndarray:
        """Shape (n,): each trial's fold, or -1 outside the region.

        A cluster is never split, so no trial is predicted from a near-duplicate of itself.
        """
        count = _FOLDS_OF_FEW_CLUSTERS if self.cluster_count <= _FEW_CLUSTERS else _FOLDS
        return np.where(self.inside, self.clusters % count, _OUTSIDE)


def even_sample(
    region: Region, points: np.ndarray, inside: np.ndarray, noisy: bool, rng: np.random.Generator
) -> EvenSample:
    """Thin the clusters among points (n, d), of which at least one is inside the region."""
    local = region.to_local(points)
    rows = np.flatnonzero(inside)
    rows = rows[_stratified_subset(local[rows], _MAX_ROWS, rng)]
    order, gaps = farthest_first(local[rows])
    rows = rows[order]

    uniform = region.spread(rng.random((_SPACING_PROBES + len(rows), region.box.dimension)))
    probes, design = np.split(region.to_local(uniform), [_SPACING_PROBES])
    spacing = _spacing(probes, design)
    coverage = int(np.count_nonzero(spacing >= _spacing(probes, local[rows])[-1]))
    cluster_count = _count_clusters(gaps, spacing)
    if not noisy:
        rows = rows[(gaps > _MIN_GAP) | (gaps == 0) | (np.arange(len(rows)) < cluster_count)]
    centres = local[rows[:cluster_count]]
    kept = _rows_to_keep(local, rows, cluster_count, noisy)
    clusters = cdist(local[kept], centres).argmin(axis=1)
    weights = 1 / (cluster_count * np.bincount(clusters)[clusters])

    room = min(max(cluster_count, _OUTSIDE_ROWS), _MAX_ROWS - len(kept))
    lacking = _fewest_rows(points) - len(kept)
    outside = _nearest_outside(region.distance(points), inside, lacking)[:room]
    outside_order, outside_gaps = farthest_first(local[outside])
    outside = outside[outside_order[(outside_gaps > _MIN_GAP) | noisy]]
    return EvenSample(
        rows=np.r_[kept, outside],
        clusters=np.r_[clusters, np.full(len(outside), _OUTSIDE)],
        weights=np.r_[weights, np.zeros(len(outside))],
        # With many axes, one trial near the middle is as near to most points as hundreds are.
        coverage=min(coverage, cluster_count),
    )


def _stratified_subset(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` rows in random order: one from each cell of a grid, then a second, ..."""
    shuffled = rng.permutation(len(points))
    if len(points) <= count:
        return shuffled
    # A large cluster holds the median, so it falls in the middle of one cell and is not split.
    coordinates = np.rint((points - np.median(points, axis=0)) * _CELLS_PER_AXIS)
    # A random linear hash gives each cell one number, where an index would overflow.
    multipliers = rng.integers(2**40, size=points.shape[1]).astype(float)
    cells = np.einsum("nd,d->n", coordinates, multipliers)
    by_cell = shuffled[np.argsort(cells[shuffled], kind="stable")]
    start_of_cell = np.searchsorted(cells[by_cell], cells[by_cell])
    position_in_cell = np.arange(len(points)) - start_of_cell
    tie_breaker = rng.random(len(points))
    return by_cell[np.argsort(position_in_cell + tie_breaker)[:count]]


def _count_clusters(gaps: np.ndarray, spacing: np.ndarray) -> int:
    """How many trials of a farthest-first traversal, with these gaps (n,), each start a cluster."""
    is_early = np.arange(len(gaps)) < _FIRST_CLUSTERS
    radius = np.where(is_early, _FIRST_CLUSTER_RADIUS, _CLUSTER_RADIUS)
    starts_cluster = gaps > radius * spacing
    if starts_cluster.all():
        return len(gaps)
    return int(np.argmin(starts_cluster))


def _spacing(probes: np.ndarray, design: np.ndarray) -> np.ndarray:
    """For k = 1..n, the median distance from a probe to the nearest of the first k points."""
    return np.median(np.minimum.accumulate(cdist(probes, design), axis=1), axis=0)


def _rows_to_keep(
    points: np.ndarray, rows: np.ndarray, cluster_count: int, noisy: bool
) -> np.ndarray:
    """The first of these farthest-first rows, and their exact repeats, which show the noise."""
    per_cluster = _ROWS_PER_NOISY_CLUSTER if noisy else _ROWS_PER_CLUSTER
    kept = rows[: max(per_cluster * cluster_count, _fewest_rows(points))]
    others = rows[len(kept) :]
    is_repeat = cdist(points[others], points[kept]).min(axis=1) == 0
    return np.r_[kept, others[is_repeat]]


def _fewest_rows(points: np.ndarray) -> int:
    return _MIN_ROWS_PER_AXIS * points.shape[1] + _MIN_EXTRA_ROWS


def _nearest_outside(distances: np.ndarray, inside: np.ndarray, lacking: int) -> np.ndarray:
    """The rows outside the region that help its models, the nearest first."""
    rows = np.flatnonzero(~inside & (distances <= _MAX_DISTANCE))
    rows = rows[np.argsort(distances[rows], kind="stable")]
    return rows[: max(np.count_nonzero(distances[rows] <= _HELPFUL_DISTANCE), lacking)]
