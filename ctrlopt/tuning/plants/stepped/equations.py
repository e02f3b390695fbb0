"""A plant's equations, and their reset and step in Python."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

# A function of t, x and u.
TimedFunction = Callable[[Any, np.ndarray, np.ndarray], Any]

_RELATIVE_TOLERANCE = 1e-9
_ABSOLUTE_TOLERANCE = 1e-11


@dataclass(frozen=True)
class PlantEquations:
    """dx/dt = f(t, x, u) or, if it is discrete, the next x. Without h, y is the first state."""

    f: TimedFunction
    h: TimedFunction | None
    is_discrete: bool = False

    def output(self, t: Any, x: np.ndarray, u: np.ndarray) -> Any:
        return x[0] if self.h is None else np.ravel(self.h(t, x, u))[0]


class OdeStepper:
    """The `Steppable` of such equations, from the states x0 and the input u0 at t = 0."""

    def __init__(self, equations: PlantEquations, x0: np.ndarray, u0: float = 0.0) -> None:
        self._equations = equations
        self._x0 = self._x = x0
        self._u0 = u0
        self._t = 0.0

    @classmethod
    def of_nlsys(cls, system: Any) -> OdeStepper:
        """It starts with its states at 0, as python-control's simulations do."""
        outputs = system.noutputs or (1 if system.outfcn else system.nstates)
        if not system.nstates or (system.ninputs or 1, outputs) != (1, 1):
            raise ValueError(
                "A simulated nlsys needs states=, one input and one output. For several of those, "
                "use NonlinearPlant."
            )
        f = partial(with_params, system.updfcn, system.params)
        h = system.outfcn and partial(with_params, system.outfcn, system.params)
        return cls(PlantEquations(f, h, bool(system.dt)), np.zeros(system.nstates))

    def reset(self) -> float:
        self._t = 0.0
        self._x = self._x0
        return float(self._equations.output(0.0, self._x, np.array([self._u0])))

    def step(self, u: Any, dt: float) -> float:
        """u may also be a list, with the input after each of several dead times."""
        inputs = np.array(u, dtype=float, ndmin=1)
        self._x = self._next_states(inputs, dt)
        self._t += dt
        return float(self._equations.output(self._t, self._x, inputs))

    def _next_states(self, u: np.ndarray, dt: float) -> np.ndarray:
        from scipy.integrate import ODEintWarning, odeint

        def f(t: float, x: np.ndarray) -> np.ndarray:
            return np.asarray(self._equations.f(t, x, u), dtype=float).ravel()

        if self._equations.is_discrete:
            return f(self._t, self._x)
        times = [self._t, self._t + dt]
        tolerances = {"rtol": _RELATIVE_TOLERANCE, "atol": _ABSOLUTE_TOLERANCE}
        with warnings.catch_warnings(action="error", category=ODEintWarning):
            return odeint(f, self._x, times, tfirst=True, tcrit=times[1:], **tolerances)[-1]


def with_params(function: Callable[..., Any], params: Any, t: Any, x: Any, u: Any) -> Any:
    """A function of an `nlsys` as a `TimedFunction`, once the first two are bound."""
    return function(t, x, u, params)
