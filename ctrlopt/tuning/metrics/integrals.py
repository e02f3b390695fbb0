"""Integrals of the error. They give the optimiser the error signal too, which saves evaluations."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import real_number
from ctrlopt.tuning.case import Case
from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import ScenarioLike

from .time import NEGLIGIBLE, TimeMetric, refuse_scenario

if TYPE_CHECKING:
    from .reference import Reference

# An error signal is the error's area in each of these bins, whose edges are shares of the span.
# They are narrow early on, where most happens.
_EVEN_BIN_EDGES = np.linspace(0, 1, 81)
_BIN_EDGES = _EVEN_BIN_EDGES**2
# Swings cancel in IE, but their errors need not. So it is only known beside this multiple of IAE.
_IE_OF_IAE = 10
# A mismatch that rests above this share of the step has no integral.
_OFFSET = 1e-7


class _Integral(TimeMetric):
    """∫ |integrand|^power dt, summed over the outputs and the steps of a multi-loop plant."""

    power: int
    cumulative = True
    names_scenario = True

    def _integrand(self, response: Response) -> np.ndarray:
        """Shape (n, outputs)."""
        return response.errors

    def of(self, response: Response) -> float:
        return math.inf if self._never_ends(response) else self._on_record(response)

    def _never_ends(self, response: Response) -> bool:
        return response.ending is Ending.AT_REST and bool(response.errors[-1].any())

    def _on_record(self, response: Response) -> float:
        size = np.abs(self._integrand(response)) ** self.power
        return (_differences(response.t) @ (size[1:] + size[:-1])).sum() / 2  # The trapezoid rule.

    def parts(self, case: Case) -> list[float]:
        return [sum(super().parts(case))]

    def finite_value(self, case: Case) -> float:
        return float(sum(map(self._on_record, self._responses(case))))

    def signal(self, case: Case) -> np.ndarray:
        return np.concatenate(
            [
                self._binned(response, column)
                for response in self._responses(case)
                for column in self._integrand(response).T
            ]
        )

    def _binned(self, response: Response, integrand: np.ndarray) -> np.ndarray:
        """Numbers r with Σ |r|^power = ∫ |integrand|^power dt, if each bin's integrand is level."""
        t = response.t
        edges = _BIN_EDGES * response.span
        if not self.scenario.is_step:  # It may act at any time, and swing many times in a bin.
            edges = _EVEN_BIN_EDGES * response.span
            integrand = np.abs(integrand)
        running_area = np.zeros(len(t))
        np.cumsum(_differences(t) / 2 * (integrand[1:] + integrand[:-1]), out=running_area[1:])
        at_edges = np.interp(edges, t, running_area)
        if self.power == 1:
            at_edges[-1] = running_area[-1]  # The last bin takes the tail.
            return _differences(at_edges)
        return _differences(at_edges) / np.sqrt(_differences(edges))


def _differences(values: np.ndarray) -> np.ndarray:
    """As `np.diff`, whose checks take longer than the subtraction, for each plant and candidate."""
    return values[1:] - values[:-1]


class IAE(_Integral):
    """∫ |e| dt after a "setpoint" or "load" step, or over a `Scenario`."""

    power = 1


class ISE(_Integral):
    """∫ e² dt after a "setpoint" or "load" step, or over a `Scenario`."""

    power = 2


class ITAE(_Integral):
    """∫ t |e| dt after a "setpoint" or "load" step, or over a `Scenario`."""

    power = 1

    def _integrand(self, response: Response) -> np.ndarray:
        return response.t[:, None] * response.errors


class IE(_Integral):
    """|∫ e dt|, which for a unit load is 1 / ki. Swings cancel, so pair it with a limit on Ms."""

    power = 1

    def _areas(self, response: Response) -> np.ndarray:
        return np.trapezoid(response.errors, response.t, axis=0)

    def _on_record(self, response: Response) -> float:
        return np.abs(self._areas(response)).sum()

    def _usual_size(self, response: Response) -> float:
        return _IE_OF_IAE * super()._on_record(response)

    def signal(self, case: Case) -> np.ndarray:
        return np.concatenate([self._areas(response) for response in self._responses(case)])


class ModelMatch(_Integral):
    """How far the set-point response is from that of a reference model.

    With `t` this is Σ (y_ref - y)² over those times, the V of the NNSGO paper. Without, it is
    ∫ (y_ref - y)² dt. With several loops each should follow the model and leave the others still.

    Args:
        model: A stable single-loop python-control system, or (numerator, denominator).
        t: The times to compare at.
        delay: The model's dead time.
    """

    power = 2
    names_scenario = False

    def __init__(
        self,
        model: Any,
        t: ArrayLike | None = None,
        *,
        delay: float = 0.0,
        scenario: ScenarioLike = "setpoint",
    ) -> None:
        # Imported here, since scoring a log by the other metrics needs no SciPy.
        from .reference import ReferenceModel

        refuse_scenario("ModelMatch", model, t, scenario)
        super().__init__()
        self._model = ReferenceModel(model)
        self.delay = real_number("The reference model's delay", delay)
        if self.delay < 0:
            raise ValueError(f"The reference model has a negative delay, {delay}.")
        self.sample_times = None if t is None else _rising_times(t)
        self.cumulative = t is None
        self._references: dict[float, Reference] = {}

    def _reference(self, response: Response) -> Reference:
        """The model's unit step response, at the loop's period if the model has none."""
        from .reference import Reference

        if response.period not in self._references:
            model = self._model.in_loop(response.period)
            self._references[response.period] = Reference.of(model, self.delay)
        return self._references[response.period]

    def _responses(self, case: Case) -> list[Response]:
        """A simulation has points where the loop needs them, so add those that the model needs."""
        responses = super()._responses(case)
        if self.sample_times is not None:
            return responses
        return [self._covering_the_model(response) for response in responses]

    def _covering_the_model(self, response: Response) -> Response:
        times = self._reference(response).outline
        if response.ending is not Ending.AT_REST:
            times = times[times < response.t[-1]]
        return response.with_times(times[times > response.t[0]])

    def _never_ends(self, response: Response) -> bool:
        if self.sample_times is not None or response.ending is not Ending.AT_REST:
            return False
        return bool(np.abs(self._integrand(response)[-1]).max() > _OFFSET * abs(response.step))

    def _on_record(self, response: Response) -> float:
        if self.sample_times is None:
            return super()._on_record(response)
        return np.sum(self._mismatch_at(response, self.sample_times) ** 2)

    def _usual_size(self, response: Response) -> float:
        extent = response.span if self.sample_times is None else len(self.sample_times)
        return NEGLIGIBLE * response.step**2 * extent

    def signal(self, case: Case) -> np.ndarray:
        times = self.sample_times
        if times is None:
            return super().signal(case)
        return np.concatenate([self._mismatch_at(each, times) for each in self._responses(case)])

    def _integrand(self, response: Response) -> np.ndarray:
        return self._mismatch(response, response.t, response.errors.copy())

    def _mismatch_at(self, response: Response, t: np.ndarray) -> np.ndarray:
        if t[-1] > response.t[-1] * (1 + 1e-9) and response.ending is Ending.UNKNOWN:
            raise ValueError(
                f"ModelMatch compares up to t = {t[-1]:g}, but the response ends at "
                f"{response.t[-1]:g}."
            )
        errors = np.column_stack([np.interp(t, response.t, error) for error in response.errors.T])
        return self._mismatch(response, t, errors).ravel()

    def _mismatch(self, response: Response, t: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """y_ref - y, which is the loop's error less the model's. It overwrites `errors`."""
        errors[:, response.channel] -= response.step * (1 - self._reference(response).at(t))
        return errors


def _rising_times(given: ArrayLike) -> np.ndarray:
    t = np.asarray(given, dtype=float)
    rising = t.ndim == 1 and len(t) > 1 and np.all(np.diff(t) > 0)
    if not (rising and t[0] >= 0 and t[-1] < np.inf):
        raise ValueError("t must be rising times from 0 on, as in np.arange(200) * 0.025.")
    return t
