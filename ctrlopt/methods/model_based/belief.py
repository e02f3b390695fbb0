"""What the plausible plants predict, corrected by what the runs showed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from ctrlopt.core.history import History
from ctrlopt.methods.models.discrepancy import Discrepancy, ErrorPrior, Prediction

from . import constants
from .twin import Twin


@dataclass(frozen=True)
class Outlook:
    """The belief about one point.

    Attributes:
        plausible: Shape (plants, quantities): the corrected prediction of each plant.
        std: Shape (quantities,): that of the correction.
    """

    plausible: np.ndarray
    std: np.ndarray

    @cached_property
    def expected(self) -> np.ndarray:
        return np.median(self.plausible, axis=0)

    @property
    def is_stable(self) -> bool:
        """Whether the loop is stable with every plant."""
        return bool(np.isfinite(self.plausible[:, 0]).all())

    @np.errstate(invalid="ignore")
    def bound(self, z: float | np.ndarray) -> np.ndarray:
        """Each quantity's value at z standard deviations. The plants' part need not be normal."""
        scores = np.broadcast_to(z, self.std.shape)
        beyond = np.maximum(np.abs(scores) / constants.REACH, 1)
        pairs = zip(self.plausible.T, ndtr(scores / beyond), strict=True)
        quantiles = np.array([np.quantile(each, share, method="hazen") for each, share in pairs])
        reach = np.hypot(beyond * (quantiles - self.expected), scores * self.std)
        return np.nan_to_num(self.expected + np.sign(scores) * reach, nan=np.inf, posinf=np.inf)


class Belief:
    """A twin with one `Discrepancy` for each quantity that the runs show.

    The plants were fitted to these same runs, so their spread is not narrowed again. It counts as
    noise in the comparison, and the discrepancy takes what lies beyond it.

    Args:
        step: Shape (d,): the longest step along each axis, which is the unit of distance.
        is_abort: For each of the history's constraints, whether it is an abort limit.

    Attributes:
        broken_points: Where a run broke an abort limit.
        failed_points: Where one failed, unless those are the only settings that have also worked.
        is_shown: For each quantity, whether the runs show it.
        good_points: The other settings that were run, as far as they are compared.
    """

    def __init__(
        self, twin: Twin, history: History, step: np.ndarray, is_abort: np.ndarray
    ) -> None:
        self.twin = twin
        self.history = history
        self.step = step
        self.limits = np.array([quantity.limit for quantity in twin.quantities])
        self.scales = np.array([quantity.scale for quantity in twin.quantities])
        self.is_shown = np.array([quantity.error > 0 for quantity in twin.quantities])
        self._outlooks: dict[bytes, Outlook] = {}
        self._centrals: dict[bytes, np.ndarray] = {}

        broke = (history.constraints[:, is_abort] > 0).any(axis=1)
        if broke.all():  # Then the way out starts from one of them.
            broke = np.zeros_like(broke)
        self.broken_points = history.points[broke]
        compared = self._compared_points()
        is_good = ~_is_among(compared, history.points[broke])
        is_good &= _is_among(compared, history.points[history.inside])
        never_failed = is_good & ~_is_among(compared, history.failed)
        self.good_points = compared[never_failed if never_failed.any() else is_good]
        self.failed_points = history.failed[~_is_among(history.failed, self.good_points)]
        self._errors = self._discrepancies(compared)

    @property
    def cost_error(self) -> float:
        """How wrong the model has proved about the logarithm of the cost."""
        return self._errors[0].size if 0 in self._errors else 0.0

    @property
    def explains_the_runs(self) -> bool:
        """Whether a good run is stable on the model, and the costs are about as predicted."""
        has_anchor = any(np.isfinite(self.twin.central(point)[0]) for point in self.good_points)
        return has_anchor and self.cost_error < constants.LARGEST_COST_ERROR

    @cached_property
    def best(self) -> np.ndarray:
        """Of the good runs' points, the cheapest that meets the limits, or else the closest."""

        def rank(point: np.ndarray) -> tuple[bool, float]:
            values = self.accepted(point)
            bonus = constants.CONFIRMED_BONUS if self._is_repeated(point) else 0.0
            return bool((values > self.limits).any()), self.rating(point) - bonus

        return min(self.good_points, key=rank)

    @cached_property
    def anchor(self) -> np.ndarray:
        """The good run's point from which to step. It may just miss a spec that `best` meets."""
        return min(self.good_points, key=lambda point: self.merit(self.accepted(point)))

    def outlook(self, point: np.ndarray) -> Outlook:
        key = point.tobytes()
        if key not in self._outlooks:
            shift = np.zeros(len(self.limits))
            std = np.zeros(len(self.limits))
            for index, error in self._errors.items():
                (shift[index],), (std[index],) = error.predict(*self._no_model_at(point))
            self._outlooks[key] = Outlook(self.twin.plausible(point) + shift, std)
        return self._outlooks[key]

    def central(self, point: np.ndarray) -> np.ndarray:
        """The corrected prediction of the typical plant, which is much quicker than an outlook."""
        key = point.tobytes()
        if key not in self._centrals:
            values = self.twin.central(point).copy()
            for index, error in self._errors.items():
                values[index] += error.mean(*self._no_model_at(point))[0]
            self._centrals[key] = values
        return self._centrals[key]

    def accepted(self, point: np.ndarray) -> np.ndarray:
        """The values by which settings that were run may be advised."""
        return self.outlook(point).bound(self._scores(constants.ACCEPTED_BACK_OFF))

    def claimed(self, point: np.ndarray) -> np.ndarray:
        """The values by which a limit is said to be met."""
        return self.outlook(point).bound(self._scores(constants.CLAIMED_BACK_OFF))

    def designed(self, point: np.ndarray) -> np.ndarray:
        """The values by which new settings are chosen."""
        reserves = [quantity.reserve for quantity in self.twin.quantities]
        return self.outlook(point).bound(self._scores(constants.DESIGN_BACK_OFF)) + reserves

    def excesses(self, values: np.ndarray) -> np.ndarray:
        """For each limit, how far the values are past it."""
        limited = np.isfinite(self.limits)
        units = self.scales / np.where(self.is_shown, 1.0, constants.UNSEEN_WEIGHT)
        return (values[limited] - self.limits[limited]) / units[limited]

    def merit(self, values: np.ndarray) -> float:
        """The cost with an exact penalty for each limit that is passed."""
        return float(values[0] + constants.PENALTY * np.log1p(self.excesses(values).clip(0)).sum())

    def rating(self, point: np.ndarray) -> float:
        """The merit of settings as advice, which is worse unless their limits can be claimed."""
        is_unproven = (self.claimed(point) > self.limits).any()
        return self.merit(self.accepted(point)) + constants.UNPROVEN_PENALTY * bool(is_unproven)

    def distance(self, point: np.ndarray, others: np.ndarray) -> float:
        """To the nearest of the others (n, d), along the axis on which they differ most."""
        return float(np.abs((others - point) / self.step).max(axis=1).min(initial=np.inf))

    def _is_repeated(self, point: np.ndarray) -> bool:
        return bool(_is_among(self.history.points, point[None]).sum() > 1)

    def _scores(self, back_off: dict[str, float]) -> np.ndarray:
        """The back-off of each quantity. The cost has none."""
        scores = np.where(self.is_shown, back_off["shown"], back_off["unseen"])
        scores[0] = 0.0
        return scores

    def _no_model_at(self, point: np.ndarray) -> tuple[np.ndarray, Prediction]:
        """The arguments for which a `Discrepancy` gives its correction alone."""
        return (point / self.step)[None], Prediction.of(np.zeros(1))

    def _compared_points(self) -> np.ndarray:
        """The latest settings, and those that the typical plant likes best."""
        points = np.unique(self.history.points, axis=0)
        if len(points) <= constants.COMPARED_SETTINGS:
            return points
        merits = np.array([self.merit(self.twin.central(point)) for point in points])
        merits[_is_among(points, self.history.points[-1:])] = -np.inf
        return points[np.argsort(merits)[: constants.COMPARED_SETTINGS]]

    def _discrepancies(self, compared: np.ndarray) -> dict[int, Discrepancy]:
        """By the index of their quantity. A run at other settings has these ones' usual spread."""
        summaries = {each.tobytes(): self._median_and_spread(each) for each in compared}
        spreads = [spread for median, spread in summaries.values() if np.isfinite(median).all()]
        if not spreads:
            return {}
        usual_spread = np.median(spreads, axis=0)
        points, errors, noises = [], [], []
        runs = list(zip(self.history.numbers.tolist(), self.history.points, strict=True))
        for number, point in runs[-constants.CORRECTING_RUNS :]:
            by_typical_plant = self.twin.central(point), usual_spread
            predicted, spread = summaries.get(point.tobytes(), by_typical_plant)
            if np.isfinite(predicted).all() and (seen := self.twin.observed(number, point)):
                points.append(point / self.step)
                errors.append(seen.values - seen.bias - predicted)
                noises.append(np.hypot(seen.noise, spread))
        if not points:
            return {}
        no_model = Prediction.of(np.zeros(len(points)))
        discrepancies = {}
        for index in np.flatnonzero(self.is_shown).tolist():
            size = self.twin.quantities[index].error
            prior = ErrorPrior(
                size=size,
                length=constants.DISCREPANCY_LENGTH,
                noise=np.maximum(np.array(noises)[:, index], constants.LEAST_NOISE * size),
                size_spread=constants.DISCREPANCY_SPREAD,
            )
            observed = np.array(errors)[:, index]
            discrepancies[index] = Discrepancy(np.array(points), observed, no_model, prior)
        return discrepancies

    def _median_and_spread(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Over the stable plants. Both are infinite unless most are stable."""
        plausible = self.twin.plausible(point)
        stable = plausible[np.isfinite(plausible).all(axis=1)]
        if len(stable) <= len(plausible) / 2:
            return np.full(len(self.limits), np.inf), np.full(len(self.limits), np.inf)
        return np.median(stable, axis=0), stable.std(axis=0)


def _is_among(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Shape (n,): whether each of the points (n, d) is one of the others."""
    return (points[:, None] == others).all(axis=2).any(axis=1)
