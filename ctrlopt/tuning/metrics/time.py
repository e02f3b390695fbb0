"""What the metrics of a response share. They need no model, so they work on logs too."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ctrlopt.tuning.case import Case
from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import SETPOINT_STEP, Scenario, ScenarioLike

from .base import Aspect, Metric, NumberFormat

# A metric near 0 is established if its error is below this share of the size of its signal.
NEGLIGIBLE = 1e-4


class TimeMetric(Metric):
    """A metric of each response of a scenario. A subclass gives `of`.

    Attributes:
        names_scenario: Its text names the scenario even if that is the set-point step.
    """

    scenario: Scenario
    names_scenario = False

    def __init__(self, scenario: ScenarioLike = "setpoint") -> None:
        self.scenario = Scenario.of(scenario)

    def of(self, response: Response) -> float:
        """The value for one response."""
        raise NotImplementedError

    def parts(self, case: Case) -> list[float]:
        return [float(self.of(response)) for response in self._responses(case)]

    def is_established(self, case: Case) -> bool:
        """Whether the record covers all that the metric reads."""
        endings = {response.ending for response in self._responses(case)}
        return endings <= {Ending.AT_REST, Ending.UNKNOWN}

    def negligible(self, case: Case) -> float:
        """An error that does not matter, however small the value is."""
        return NEGLIGIBLE * max(self._usual_size(each) for each in case.responses(self.scenario))

    def _usual_size(self, response: Response) -> float:
        """The size of the metric for a response of this size, if it may be near 0."""
        return 0.0

    def _responses(self, case: Case) -> list[Response]:
        responses = case.responses(self.scenario)
        if self.cumulative:
            return [response.windowed for response in responses]
        return list(responses)

    def _arguments(self, number: NumberFormat) -> list[str]:
        if self.scenario == SETPOINT_STEP and not self.names_scenario:
            return []
        return [f'"{self.scenario.name}"']


def refuse_scenario(metric: str, *arguments: object) -> None:
    """Raise if a metric of the set-point step alone was given any other scenario."""
    for given in arguments:
        if isinstance(given, Scenario | str) and Scenario.of(given) != SETPOINT_STEP:
            raise ValueError(
                f"{metric} is defined for the set-point step alone, so it cannot take the scenario "
                f"{given}. Use PeakError, SettlingTime, an integral such as IAE, or Custom."
            )


class Custom(TimeMetric):
    """Your own function of a `Response`, as in `Custom(lambda r: -r.y.min(), name="Undershoot")`.

    With several loops it is called once for each step, and the largest value counts. The times of
    a simulated response are evenly spaced, unless its time scales lie too far apart for that.
    """

    cumulative = True
    aspect = Aspect.CONTROL_EFFORT  # The function may read u, so a derivative keeps its filter.

    def __init__(
        self,
        function: Callable[[Response], float],
        scenario: ScenarioLike = "setpoint",
        *,
        name: str = "",
    ) -> None:
        super().__init__(scenario)
        if not callable(function):
            raise TypeError(f"Custom needs a function of the response; got {function!r}.")
        self.function = function
        self.name = name or getattr(function, "__name__", "Custom").replace("<lambda>", "Custom")

    def of(self, response: Response) -> float:
        return self.function(response)

    def parts(self, case: Case) -> list[float]:
        return [float(self.of(each.even.windowed)) for each in case.responses(self.scenario)]

    def _usual_size(self, response: Response) -> float:
        return np.abs(response.errors).max()

    def spelled(self, number: NumberFormat) -> str:
        return self.name
