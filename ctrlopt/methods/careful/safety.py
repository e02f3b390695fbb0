"""Which points are safe to run, and how far a step may go as an abort limit comes near."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from ctrlopt.methods.geometry import clearance

from . import constants
from .runs import ModelledRuns

# Takes points (q, d) in steps. Gives the highest plausible value (q,) of some constraints, by name.
Forecast = Callable[[np.ndarray], Mapping[str, np.ndarray]]


class Safety:
    """The bounds that a run must keep, beyond that of each abort limit's GP.

    A GP cannot foresee a limit that lies level and then rises steeply, as an overshoot does. So
    unless a limit has followed a plane, or a forecast covers it, it is taken to be that steep.

    Args:
        forecast: What the caller knows of the limits beyond their values, if anything.
    """

    def __init__(self, runs: ModelledRuns, margin: float, forecast: Forecast | None) -> None:
        self._runs = runs
        self._margin = margin
        self._forecast = forecast or (lambda points: {})
        covered = self._forecast(runs.in_steps(runs.points[:1]))
        self._steep = [slack for slack in runs.uneven_limits if slack.name not in covered]
        self._slope = margin * (constants.BLIND_SLOPE if runs.is_blind else constants.CLIFF_SLOPE)

    def reach(self, anchor: np.ndarray) -> float:
        """The share of a full step that the slack at this point of the cube leaves room for."""
        point = self._runs.in_steps(anchor[None])
        rooms = [-slack.levels_at(point)[0] - slack.wide_reserve for slack in self._steep]
        if not rooms or not self._slope:
            return 1.0
        return float(np.clip(min(rooms) / self._slope, constants.LEAST_REACH, 1))

    def risk(self, candidates: np.ndarray) -> np.ndarray:
        """Shape (q,): 0 at points that are clear of failures, and within every bound."""
        runs = self._runs
        points = runs.in_steps(candidates)
        from_safe = clearance(points, runs.failures.succeeded)
        forecasts = self._forecast(points)
        bounds = [np.zeros(len(points)), runs.failures.overstep(points)]
        for slack in runs.abort_limits:
            bounds.append(slack.gp_bound(points, self._margin, from_safe))
            if slack.name in forecasts:
                bounds.append(forecasts[slack.name] / slack.unit + slack.reserve)
        for slack in self._steep:
            bounds.append(slack.lipschitz_bound(points, self._slope) + slack.wide_reserve)
        return np.max(bounds, axis=0)
