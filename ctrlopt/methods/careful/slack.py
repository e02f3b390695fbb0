"""One abort limit as the careful method sees it: how much slack the runs have left."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from ctrlopt.methods.models.constraints import ConstraintGroup

from . import constants


class Slack:
    """A limit's *level* is its value over the most slack that any run had.

    So it is -1 at the safest run, and 0 on the limit. Points are in steps.

    Args:
        group: The model of this one constraint.
        axis_weights: Shape (d,): the share of a step along each axis that counts as distance.

    Attributes:
        unit: The value that a level of 1 stands for.
    """

    def __init__(
        self, name: str, group: ConstraintGroup, axis_weights: np.ndarray, *, noisy: bool
    ) -> None:
        assert group.gp is not None
        self.name = name
        self._gp = group.gp
        self._compression = group.compression
        self._values = group.values[:, 0]
        self._axis_weights = axis_weights
        self._noisy = noisy
        self.unit = float(abs(self._values.min())) or 1.0

    @property
    def reserve(self) -> float:
        """The slack to leave for the scatter from run to run."""
        return min(self.wide_reserve, constants.MOST_RESERVE)

    @cached_property
    def wide_reserve(self) -> float:
        """That for a step from a run's own value, which may itself have been lucky."""
        if not self._noisy:
            return 0.0
        scatter = self._levels(self._gp.noise_std[None])[0]
        wanted = constants.RESERVE_STDS * scatter
        return float(np.clip(wanted, constants.LEAST_RESERVE, constants.MOST_WIDE_RESERVE))

    @cached_property
    def may_jump(self) -> bool:
        """Whether there is slack to lose, and no plane explains how the limit has moved so far."""
        if self._values.min() >= 0:
            return False
        values = self._values / np.abs(self._values).max()  # Their squares must not overflow.
        design = np.column_stack([np.ones(len(values)), self._gp.points])
        coefficients, _, rank, _ = np.linalg.lstsq(design, values)
        spare_runs = len(values) - rank
        if spare_runs < constants.SPARE_RUNS or not np.ptp(values):
            return True
        residual_variance = np.sum((design @ coefficients - values) ** 2) / spare_runs
        return bool(residual_variance >= constants.UNEXPLAINED_SHARE * values.var(ddof=1))

    def levels_at(self, points: np.ndarray) -> np.ndarray:
        """Shape (q,): the level of the run nearest to each point; of repeats, the highest."""
        distances = cdist(points, self._gp.points)
        is_nearest = distances <= distances.min(axis=1, keepdims=True) + constants.SAME_RUN
        return np.where(is_nearest, self._levels_of_runs, -np.inf).max(axis=1)

    def gp_bound(self, points: np.ndarray, margin: float, from_safe: np.ndarray) -> np.ndarray:
        """Shape (q,): μ + margin σ, at points that lie `from_safe` (q,) from a safe run."""
        mean, std = self._gp.predict(points)
        std = np.maximum(std, constants.LEAST_STD_PER_STEP * from_safe[:, None])
        return self._levels(mean + margin * std)

    def lipschitz_bound(self, points: np.ndarray, slope: float) -> np.ndarray:
        """Shape (q,): the highest level, if that rises by no more than `slope` in a step.

        It is min_i (level_i + slope ‖x - x_i‖₁) over the runs. The 1-norm suits gains that
        multiply, as kc and 1/ti do.
        """
        distances = cdist(points, self._gp.points, "cityblock", w=self._axis_weights)
        return (self.levels_at(self._gp.points) + slope * distances).min(axis=1)

    @cached_property
    def _levels_of_runs(self) -> np.ndarray:
        """Shape (n,): as measured or, if that may have been luck, as modelled."""
        return np.maximum(self._values / self.unit, self._levels(self._gp.mean(self._gp.points)))

    def _levels(self, compressed: np.ndarray) -> np.ndarray:
        return self._compression.inverse(compressed)[:, 0] / self.unit
