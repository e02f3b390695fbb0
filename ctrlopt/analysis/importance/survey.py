"""Which region the trials speak for: the widest in which the models are sure of the response."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ctrlopt.surrogates.base import Context

from .evaluations import Evaluations
from .kriging import MAX_BOWL_AXES, RegionKriging
from .region import Region
from .sample import EvenSample, even_sample
from .second_opinion import Opinion, better_of
from .second_order import SecondOrder
from .transform import CostTransform, transform_for

# --- Constants of the choice of region ---
# The regions that are tried, as shares of each range.
WIDTHS = (1.0, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02)
# With no more uncertainty than this, Sobol indices were within about 0.1 on the practice problems.
_SETTLED_UNCERTAINTY = 0.1
# With more uncertainty of the model than this, over one ranking in ten was wrong there.
_MAX_MODEL_UNCERTAINTY = 0.25
# With ample trials, what uncertainty is left comes from ripples, which leave the ranking alone.
_MAX_AMPLE_MODEL_UNCERTAINTY = 0.5
# Kernels that differ by more in one Sobol index may well order two parameters differently.
_MAX_DISAGREEMENT = 0.15
# With no more trials in the region than this for each term of a plane, both kernels were often
# wrong in the same way.
_TOO_FEW_TRIALS_PER_TERM = 1.5
# An optimum at the edge of failure has half of every region fail, and must still get an answer.
_UNCERTAINTY_OF_FAILED_REGION = 0.5
# Where no region is settled, the widest within this factor of the least uncertainty is taken.
_UNCERTAINTY_TOLERANCE = 1.2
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
        posterior_share: Of the variance that the model expects over the region, the share that is
            its own uncertainty. By the law of total variance that is E σ² / (E σ² + Var μ), for
            its posterior μ(x) ± σ(x) on the scale of `transform`.
        disagreement: Shape (parameters,): by how much the other kernel's Sobol indices differ.
        response_std: The root of Var μ.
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
    disagreement: np.ndarray
    response_std: float
    failed_share: float
    collinear: list[str]

    @property
    def model_name(self) -> str:
        return "kriging" if self.model is self.kriging else "bowl"

    @property
    def is_ample(self) -> bool:
        return self.sample.is_ample(self.region.box.dimension)

    @property
    def is_usable(self) -> bool:
        """Whether the model is sure enough for a ranking, if only a rough one."""
        most = _MAX_AMPLE_MODEL_UNCERTAINTY if self.is_ample else _MAX_MODEL_UNCERTAINTY
        return self._model_uncertainty <= most and self.disagreement.max() <= _MAX_DISAGREEMENT

    @property
    def is_settled(self) -> bool:
        return self.uncertainty <= _SETTLED_UNCERTAINTY

    @property
    def uncertainty(self) -> float:
        """About 0 for a region that is known, and 1 or more for one that is not."""
        of_failures = _UNCERTAINTY_OF_FAILED_REGION * self.failed_share
        return self._model_uncertainty + of_failures

    @property
    def _model_uncertainty(self) -> float:
        too_few = _TOO_FEW_TRIALS_PER_TERM * (self.region.space.dimension + 1)
        if self.collinear or np.count_nonzero(self.sample.inside) <= too_few:
            return math.inf
        return self.posterior_share + float(self.disagreement.max())


def surveys_by_merit(
    data: Evaluations, label: str, transform: str, seed: int
) -> Iterator[RegionSurvey]:
    """The settled regions from the widest on, then the other usable ones. Failing all, the box.

    Args:
        label: What the costs are called.

    Raises:
        TooLittleInformation: If the whole box has too few trials, or nothing varies.
    """
    whole = _survey(data, _region(data, 1.0, data.unexplored), label, transform, seed)
    if data.best is None or (not whole.is_settled and _is_quadratic(whole)):
        yield whole
        return
    usable = []
    for survey in chain([whole], _narrower_surveys(data, label, transform, seed)):
        if survey.is_usable:
            usable.append(survey)
        if survey.is_settled:
            yield survey
    if not usable:
        yield whole
    rest = [survey for survey in usable if not survey.is_settled]
    while rest:
        most = _UNCERTAINTY_TOLERANCE * min(survey.uncertainty for survey in rest)
        widest = next(index for index, survey in enumerate(rest) if survey.uncertainty <= most)
        yield rest.pop(widest)


def _narrower_surveys(
    data: Evaluations, label: str, transform: str, seed: int
) -> Iterator[RegionSurvey]:
    for region in _narrower_regions(data):
        try:
            yield _survey(data, region, label, transform, seed)
        except TooLittleInformation:
            continue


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
    points = data.points[sample.rows]
    costs = data.costs[sample.rows]
    kriging = RegionKriging.of(region, points, costs, rng)
    uniform = region.spread(rng.random((_POSTERIOR_POINTS, data.space.dimension)))

    def scale_by(model: RegionKriging) -> CostTransform:
        return transform_for(transform, costs[sample.inside], model.cost(uniform))

    opinion = Opinion(kriging, np.zeros(len(data.space.names)))
    if not sample.is_ample(data.space.dimension) and data.space.dimension <= MAX_BOWL_AXES:
        bowl = RegionKriging.bowl(region, data.centre, points, costs)
        opinion = better_of(kriging, bowl, costs, sample.weights, scale_by(kriging), seed)
    scale = scale_by(opinion.model)
    low, expected, high = scale.forward(opinion.model.band(uniform))
    uncertainty = np.mean((high - low) ** 2) / 4
    variance = expected.var()
    return RegionSurvey(
        region=region,
        sample=sample,
        points=points,
        costs=costs,
        kriging=kriging,
        model=opinion.model,
        transform=scale,
        posterior_share=float(uncertainty / (uncertainty + variance)) if variance else 1.0,
        disagreement=opinion.disagreement,
        response_std=float(np.sqrt(variance)),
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
