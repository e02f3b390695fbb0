"""Which region the trials speak for: the widest in which Kriging is sure of the response."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ctrlopt.surrogates.base import Context

from .evaluations import Evaluations
from .kriging import MAX_BOWL_AXES, RegionKriging
from .region import Region
from .sample import EvenSample, even_sample
from .second_order import SecondOrder
from .transform import CostTransform, transform_for

# --- Constants of the choice of region ---
# The regions that are tried, as shares of each range.
WIDTHS = (1.0, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02)
# With no more doubt than this, Sobol indices were within about 0.1 on the practice problems.
SETTLED_DOUBT = 0.15
# With a larger posterior share than this, the ranking is mostly a guess.
_MAX_POSTERIOR_SHARE = 0.5
# The best of many narrow regions may look good by chance, so it is held to less.
_MAX_NARROW_POSTERIOR_SHARE = 0.3
# A bowl describes the neighbourhood of a minimum, and so no region wider than this.
_MAX_BOWL_WIDTH = 0.5
# An optimum at the edge of failure has half of every region fail, and must still get an answer.
_DOUBT_OF_FAILED_GROUND = 0.5
# Where no region is settled, the widest whose doubt is within this factor of the least is taken.
_DOUBT_TOLERANCE = 1.2
# With fewer clusters of trials, neither a fit nor its cross-validation means anything.
_MIN_CLUSTERS = 6
# Uniform points over which the posterior is averaged.
_POSTERIOR_POINTS = 512
# Parameters moved together if a combination of them has less than this standard deviation, where
# each has 1. For two of them, that is a correlation above 0.9975.
_COLLINEAR_STD = 0.05
# A parameter takes part in such a combination if its weight, of a unit vector, is above this.
_COLLINEAR_WEIGHT = 0.2


class TooLittleInformation(Exception):
    """No model can be fitted. The message is the reason."""


@dataclass(frozen=True)
class RegionSurvey:
    """What the trials say of one region.

    Attributes:
        points, costs: Shapes (n, d) and (n,): the sample's trials.
        kriging: With an RBF kernel, which gives θ.
        model: The GP that answers for the region: that one, or a bowl.
        posterior_share: Of the variance that Kriging expects over the region, the share that is
            its own uncertainty. By the law of total variance that is E σ² / (E σ² + Var μ), for
            its posterior μ(x) ± σ(x) on the scale of `transform`.
        spread: The root of Var μ.
        failed_share: The share of the region in which trials are expected to fail.
        collinear: The parameters whose effects the trials cannot tell apart.
    """

    region: Region
    sample: EvenSample
    points: np.ndarray
    costs: np.ndarray
    kriging: RegionKriging
    model: RegionKriging
    transform: CostTransform
    posterior_share: float
    spread: float
    failed_share: float
    collinear: list[str]

    @property
    def model_name(self) -> str:
        return "kriging" if self.model is self.kriging else "bowl"

    @property
    def is_usable(self) -> bool:
        """Whether the posterior is narrow enough for a ranking, if only a rough one."""
        most = _MAX_POSTERIOR_SHARE if self.region.width == 1 else _MAX_NARROW_POSTERIOR_SHARE
        return self.posterior_share <= most and not self.collinear

    @property
    def doubt(self) -> float:
        """About 0 for a region that is known, and 1 or more for one that is not."""
        of_failures = _DOUBT_OF_FAILED_GROUND * self.failed_share
        return self.posterior_share + of_failures + bool(self.collinear)


def widest_survey(data: Evaluations, label: str, transform: str, seed: int) -> RegionSurvey:
    """Of the widest region that is settled, or else of the best known, or else of the whole box.

    Args:
        label: What the costs are called.

    Raises:
        TooLittleInformation: If the whole box has too few trials, or nothing varies.
    """
    whole = _survey(data, _region(data, 1.0, data.unexplored), label, transform, seed)
    if whole.doubt <= SETTLED_DOUBT or data.best is None or _is_quadratic(whole):
        return whole
    surveys = [whole]
    for region in _narrower_regions(data):
        try:
            surveys.append(_survey(data, region, label, transform, seed))
        except TooLittleInformation:
            continue
        if surveys[-1].doubt <= SETTLED_DOUBT:
            return surveys[-1]
    usable = [survey for survey in surveys if survey.is_usable]
    if not usable:
        bowls = (_with_bowl(data, survey, transform, seed) for survey in surveys[1:])
        # A bowl tends to be too sure of itself, so it answers only for a region that it settles.
        return next((bowl for bowl in bowls if bowl.doubt <= SETTLED_DOUBT), whole)
    least = min(survey.doubt for survey in usable)
    return next(survey for survey in usable if survey.doubt <= _DOUBT_TOLERANCE * least)


def settled_within(
    data: Evaluations, wider: RegionSurvey, label: str, transform: str, seed: int
) -> Iterator[RegionSurvey]:
    """The settled regions that are narrower than one whose ranking did not convince."""
    for width in WIDTHS[WIDTHS.index(wider.region.width) + 1 :]:
        try:
            survey = _survey(data, _region(data, width, wider.region.held), label, transform, seed)
        except TooLittleInformation:
            continue
        if survey.doubt <= SETTLED_DOUBT:
            yield survey


def _region(data: Evaluations, width: float, held: list[str]) -> Region:
    return Region.around(data.space, data.centre, width, held)


def _narrower_regions(data: Evaluations) -> Iterator[Region]:
    """From wide to narrow, and then again with those parameters held that can only jump."""
    for width in WIDTHS[1:]:
        yield _region(data, width, data.unexplored)
    for width in WIDTHS[1:]:
        kinds = data.space.parameters
        jumping = [name for name, kind in kinds.items() if kind.width and kind.levels * width < 2]
        held = list(dict.fromkeys([*data.unexplored, *jumping]))
        if held != data.unexplored:
            yield _region(data, width, held)


def _survey(
    data: Evaluations, region: Region, label: str, transform: str, seed: int
) -> RegionSurvey:
    rng = np.random.default_rng(seed)
    sample = _usable_sample(data, region, label, rng)
    kriging = RegionKriging.of(region, data.points[sample.rows], data.costs[sample.rows], rng)
    return _judged(data, sample, kriging, kriging, transform, seed)


def _with_bowl(data: Evaluations, survey: RegionSurvey, transform: str, seed: int) -> RegionSurvey:
    """The survey by a bowl, if that fits the trials better."""
    if data.space.dimension > MAX_BOWL_AXES or survey.region.width > _MAX_BOWL_WIDTH:
        return survey
    bowl = RegionKriging.bowl(survey.region, data.centre, survey.points, survey.costs)
    if bowl.misfit >= survey.kriging.misfit:
        return survey
    return _judged(data, survey.sample, survey.kriging, bowl, transform, seed)


def _judged(
    data: Evaluations,
    sample: EvenSample,
    kriging: RegionKriging,
    model: RegionKriging,
    transform: str,
    seed: int,
) -> RegionSurvey:
    region = model.region
    points = data.points[sample.rows]
    costs = data.costs[sample.rows]
    rng = np.random.default_rng(seed)
    uniform = region.spread(rng.random((_POSTERIOR_POINTS, data.space.dimension)))
    low, expected, high = model.band(uniform)
    scale = transform_for(transform, costs[sample.inside], expected)
    uncertainty = np.mean((scale.forward(high) - scale.forward(low)) ** 2) / 4
    variance = scale.forward(expected).var()
    return RegionSurvey(
        region=region,
        sample=sample,
        points=points,
        costs=costs,
        kriging=kriging,
        model=model,
        transform=scale,
        posterior_share=float(uncertainty / (uncertainty + variance)) if variance else 1.0,
        spread=float(np.sqrt(variance)),
        failed_share=float(data.fails(uniform).mean()),
        collinear=_collinear(region, points),
    )


def _usable_sample(
    data: Evaluations, region: Region, label: str, rng: np.random.Generator
) -> EvenSample:
    if not data.space.dimension:
        raise TooLittleInformation("every parameter is a constant")
    inside = data.inside & (region.distance(data.points) == 0)
    if not inside.any():
        raise TooLittleInformation("no trial in the box has a result")
    sample = even_sample(region, data.points, inside, data.noisy, rng)
    if sample.cluster_count < _MIN_CLUSTERS or not region.space.dimension:
        raise TooLittleInformation(
            f"it takes {_MIN_CLUSTERS} or more well-separated trials, not {sample.cluster_count}"
        )
    if not np.ptp(data.costs[sample.rows[sample.inside]]):
        raise TooLittleInformation(f"the {label} is the same all over the box")
    return sample


def _is_quadratic(survey: RegionSurvey) -> bool:
    """Whether a second-order model meets every trial, which proves it better than Kriging can."""
    values = survey.transform.forward(survey.costs)
    context = Context(np.random.default_rng(0))  # The fit draws nothing.
    return not survey.collinear and SecondOrder().fit(survey.points, values, context).exact


def _collinear(region: Region, points: np.ndarray) -> list[str]:
    """The parameters in the principal components along which the points (n, d) hardly vary."""
    box = region.box
    names = [
        name
        for name, kind in region.space.parameters.items()
        if kind.width == 1 and np.ptp(points[:, box.axes[name]]) > 0
    ]
    if not 1 < len(names) < len(points) - 1:
        return []
    columns = [points[:, box.axes[name].start] for name in names]
    variances, components = np.linalg.eigh(np.corrcoef(columns))
    weights = np.linalg.norm(components[:, variances < _COLLINEAR_STD**2], axis=1)
    return [name for name, weight in zip(names, weights, strict=True) if weight > _COLLINEAR_WEIGHT]
