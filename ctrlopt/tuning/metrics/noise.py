"""How far a sensor's noise moves the actuator."""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.case import Case
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Scenario, ScenarioLike

from .base import Aspect
from .time import TimeMetric

_EXAMPLE = "ControlNoise(Scenario([0, 1000], noise=0.1))"


class ControlNoise(TimeMetric):
    """The root mean square of what a scenario's noise adds to u. The worst input counts.

    The scenario is run with and without its noise, so the moves that it asks for do not count.
    """

    aspect = Aspect.CONTROL_EFFORT
    names_scenario = True

    def __init__(self, scenario: ScenarioLike | None = None) -> None:
        if not isinstance(scenario, Scenario) or scenario.noise is None:
            raise ValueError(
                f"ControlNoise needs a scenario with noise, as in {_EXAMPLE}; got {scenario!r}."
            )
        super().__init__(scenario)

    def parts(self, case: Case) -> list[float]:
        noisy, quiet = self._responses(case)
        return _rms_difference(noisy, quiet).tolist()

    def _responses(self, case: Case) -> list[Response]:
        return [*case.responses(self.scenario), *case.responses(self.scenario.without_noise)]


def _rms_difference(noisy: Response, quiet: Response) -> np.ndarray:
    """For each input. It is read in the middle of each step, where no signal jumps."""
    edges = np.unique(noisy.t)
    middles = (edges[1:] + edges[:-1]) / 2
    difference = noisy.at_times(middles).controls - quiet.at_times(middles).controls
    return np.sqrt(np.average(difference**2, axis=0, weights=np.diff(edges)))
