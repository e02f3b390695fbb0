"""Which points are safe to run, and how far a step may go as an abort limit comes near."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from ctrlopt.methods.geometry import clearance

from . import constants
from .runs import ModelledRuns
from .slack import Slack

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
        self._covered = set(self._forecast(runs.in_steps(runs.points[:1])))

    def reach(self, anchor: np.ndarray) -> float:
        """The share of a full step that the slack at this point of the cube leaves room for."""
        point = self._runs.in_steps(anchor[None])
        reach = 1.0
        for slack in self._runs.uneven_limits:
            if slope := self._slope(slack):
                room = -slack.levels_at(point)[0] - slack.reserve
                reach = min(reach, room / slope)
        return max(reach, constants.LEAST_REACH)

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
        for slack in runs.uneven_limits:
            bounds.append(slack.lipschitz_bound(points, self._slope(slack)) + slack.reserve)
        return np.max(bounds, axis=0)

    def _slope(self, slack: Slack) -> float:
        if slack.name in self._covered:
            return self._margin * constants.FORECAST_SLOPE
        if self._runs.is_blind:
            return self._margin * constants.BLIND_SLOPE
        return self._margin * constants.CLIFF_SLOPE
