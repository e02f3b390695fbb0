"""Nonlinear plants: linearised at each operating point, and simulated in full."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import real_number
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.simulation.closed_loop import ModelSimulator
from ctrlopt.tuning.simulation.interfaces import Simulator, Timing
from ctrlopt.tuning.simulation.relaxation import (
    PlantFunction,
    Remainder,
    TimeVaryingError,
    Vectorised,
)

from .base import PlantModel
from .linear import Plant
from .stepped.equations import PlantEquations, TimedFunction, with_params

# The search for a state of rest starts from the guess, and then with x and u moved by these.
_RESTARTS = ((0.0, 0.0), (0.0, 0.5), (0.5, 1.0))
# If those fail, the plant is left to settle for so many steps of a solver, within this time.
_SETTLING_STEPS = 500
_LONG_TIME = 1e9
# A point is at rest if its imbalance is below this share of the terms that cancel in it.
_BALANCED = 1e-8
# Those terms take each value for this much larger, so that a rest at 0 has a scale too.
_LEAST_SCALE = 1e-3
# Central differences step by this share of a value, which is near the cube root of the precision.
_RELATIVE_STEP = 1e-5
_AT_TIME_ZERO = "Stability and the margins are those of the plant as it is at t = 0."


class NonlinearPlant:
    """A plant dx/dt = f(x, u), y = h(x, u), stepped from rest at each operating point.

    Args:
        dynamics: A python-control `nlsys`, or the function f(x, u) of two arrays.
        operating_points: The outputs at which the loop has to work. With several outputs, a row
            for each point. The states and inputs that hold them are found by a root search.
        output: The function h(x, u). By default the output is the first state.
        x0, u0: Where that search starts. For a function, they also give the numbers of states
            and inputs, which are one by default.
        delay: The dead time of each input.
        duration: How long each step is simulated, if the `nlsys` reads the time t. That is 0 at
            the step, and the state of rest and the margins are those at t = 0.
    """

    def __init__(
        self,
        dynamics: Any,
        operating_points: ArrayLike = 0.0,
        *,
        output: PlantFunction | None = None,
        x0: ArrayLike | None = None,
        u0: ArrayLike | None = None,
        delay: ArrayLike = 0.0,
        duration: float | None = None,
        name: str = "",
    ) -> None:
        self.dt: float | None = 0.0
        timed: list[Any] = [
            partial(_ignoring_time, dynamics),
            output and partial(_ignoring_time, output),
        ]
        if duration is not None:
            duration = real_number("duration", duration, above=0)
        states = inputs = outputs = 1
        if hasattr(dynamics, "updfcn"):
            system = dynamics
            if system.nstates is None and x0 is None:
                raise ValueError("The nlsys does not say how many states it has. Give states=.")
            self.dt = None if system.dt is True else float(system.dt or 0)
            states = system.nstates
            inputs = system.ninputs or 1
            outputs = system.noutputs or states
            frozen = _without_time if duration is None else _at_time_zero
            timed[0] = partial(with_params, system.updfcn, system.params)
            dynamics = partial(frozen, timed[0])
            if output is None and system.outfcn is not None:
                timed[1] = partial(with_params, system.outfcn, system.params)
                output = partial(frozen, timed[1])
        if not callable(dynamics):
            raise TypeError(f"dynamics must be an nlsys or a function f(x, u); got {dynamics!r}.")
        if np.ndim(delay) > 1:
            raise ValueError("A nonlinear plant has one delay for each input, not a table.")

        x = np.ones(states) if x0 is None else np.array(x0, dtype=float, ndmin=1)
        u = np.zeros(inputs) if u0 is None else np.array(u0, dtype=float, ndmin=1)
        rates = _size_of(dynamics, x, u)
        if rates != len(x):
            raise ValueError(f"The dynamics give {rates} rates for {len(x)} states. Give x0.")
        self.outputs = outputs if output is None else _size_of(output, x, u)
        self._f = Vectorised(dynamics)
        self._h = None if output is None else Vectorised(output)

        equations = PlantEquations(timed[0], timed[1], is_discrete=self.dt != 0)
        self.points: list[OperatingPoint] = []
        for y in self._levels(operating_points):
            label = point_name(name, y)
            guess = np.resize(y, len(x)) if x0 is None else x
            remainder = self._linearised(self._rest(y, guess, u), len(x), label)
            self.points.append(OperatingPoint(remainder, y, delay, label, equations, duration))

    def _levels(self, operating_points: ArrayLike) -> np.ndarray:
        """A row of outputs for each operating point."""
        levels = np.array(operating_points, dtype=float)
        if not levels.size or levels.size % self.outputs or not np.isfinite(levels).all():
            raise ValueError(f"Each operating point needs {self.outputs} finite output values.")
        return levels.reshape(-1, self.outputs)

    def _values(self, states: int, point: np.ndarray) -> np.ndarray:
        """[f; h] at the point [x; u]."""
        x = point[:states]
        u = point[states:]
        rate = self._f.at(x, u)
        y = x[: self.outputs] if self._h is None else self._h.at(x, u)
        return np.concatenate([np.broadcast_to(rate, states), np.broadcast_to(y, self.outputs)])

    @np.errstate(all="ignore")
    def _rest(self, y: np.ndarray, x: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The point [x; u] near this guess at which the plant stays, with the output y."""
        from scipy.optimize import root

        states = len(x)

        def imbalance(point: np.ndarray) -> np.ndarray:
            f_at_rest = np.zeros(states) if self.dt == 0 else point[:states]
            # With more inputs than outputs, the spare ones stay at their guess.
            spare_inputs = point[states + len(y) :] - u[len(y) :]
            return np.append(self._values(states, point) - np.append(f_at_rest, y), spare_inputs)

        for start in self._starts(x, u):
            point = root(imbalance, start, method="lm", tol=1e-14).x
            terms = np.abs(_jacobian(imbalance, point)) @ (np.abs(point) + _LEAST_SCALE)
            if np.all(np.abs(imbalance(point)) <= _BALANCED * terms):
                return point
        raise ValueError(
            f"No state of rest was found with the output {y.tolist()}. Check operating_points, "
            "or give x0 and u0 near that state."
        )

    def _starts(self, x: np.ndarray, u: np.ndarray) -> Iterator[np.ndarray]:
        """The guesses, and then the points that the plant moves to from them.

        A saturated rate, such as a valve's, has no slope that a root search could follow.
        """
        guesses = [(x + x_shift, u + u_shift) for x_shift, u_shift in _RESTARTS]
        yield from (np.append(*guess) for guess in guesses)
        settled = (np.append(self._settled(*guess), guess[1]) for guess in guesses)
        yield from (point for point in settled if np.isfinite(point).all())

    def _settled(self, x: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The states after a while under a constant input."""
        from scipy.integrate import LSODA

        def f(_: float, states: np.ndarray) -> np.ndarray:
            return np.broadcast_to(self._f.at(states, u), len(x))

        if self.dt != 0:
            return reduce(lambda states, k: f(k, states), range(_SETTLING_STEPS), x)
        solver = LSODA(f, 0.0, x, _LONG_TIME)
        for _ in range(_SETTLING_STEPS):
            if solver.status == "running":
                solver.step()
        return solver.y

    def _linearised(self, rest: np.ndarray, states: int, name: str) -> Remainder:
        with np.errstate(all="ignore"):
            J = _jacobian(partial(self._values, states), rest)
        if not np.isfinite(J).all():
            raise ValueError(f"The plant has no finite slope at {name}. Move that operating point.")
        n = states
        linear = System(J[:n, :n], J[:n, n:], J[n:, :n], J[n:, n:], self.dt)
        return Remainder(self._f, self._h, linear, rest, self._values(states, rest))


class OperatingPoint(Plant):
    """A nonlinear plant near one state of rest.

    Its linearisation gives the frequency response and the local verdict on stability. A simulation
    adds what the linearisation leaves out.
    """

    is_linear = False

    def __init__(
        self,
        remainder: Remainder,
        y0: np.ndarray,
        delay: ArrayLike,
        name: str,
        equations: PlantEquations,
        duration: float | None,
    ) -> None:
        u0 = remainder.rest[remainder.linear.order :]
        super().__init__(remainder.linear, delay, name=name, u0=u0, y0=y0)
        self._remainder = remainder
        self._equations = equations
        self._duration = duration
        self.is_time_varying = duration is not None

    def sampled_at(self, dt: float | None) -> OperatingPoint:
        timed = replace(self._remainder, linear=replace(self._remainder.linear, dt=dt))
        return OperatingPoint(
            timed, self.y0, self.delays, self.name, self._equations, self._duration
        )

    def stepped_at(self, dt: float) -> PlantModel:
        from .stepped.ode import OdeSystem  # It loads Numba.
        from .stepped.point import SteppedPoint

        if self.delays.size > 1:
            raise ValueError("Only a plant with one input and one output can be run step by step.")
        x0 = self._remainder.rest[:-1]
        rest = self.u0.item(), self.y0.item()
        rates = self.corners[0], np.abs(self.poles).max()
        system = OdeSystem(self._equations, x0, *rest, [self.delay], rates, dt, self._duration)
        return SteppedPoint(self, system, self.name, [_AT_TIME_ZERO] if self._duration else [])

    def simulator(self, timing: Timing) -> Simulator:
        return ModelSimulator(self._delayed, self.u0, self.y0, timing, self._remainder)


def point_name(plant_name: str, y: np.ndarray) -> str:
    """A store names each constraint by its plant, so this spelling is part of the file format."""
    levels = ", ".join(f"{level:g}" for level in y)
    return f"{plant_name} y = {levels}".strip()


class _NoTime:
    """Stands in for t. Any use of it raises, which finds even a pulse that probing would miss."""

    def __bool__(self) -> bool:
        raise TypeError

    def __eq__(self, other: object) -> bool:
        raise TypeError


def _ignoring_time(function: PlantFunction, t: Any, x: np.ndarray, u: np.ndarray) -> Any:
    return function(x, u)


def _at_time_zero(function: TimedFunction, x: np.ndarray, u: np.ndarray) -> Any:
    return function(0.0, x, u)


def _without_time(function: TimedFunction, x: np.ndarray, u: np.ndarray) -> Any:
    """A function of an `nlsys` at one point, as long as it does not read t."""
    try:
        return np.asarray(function(_NoTime(), x, u), dtype=float)
    except Exception:
        np.asarray(function(0.0, x, u), dtype=float)  # A fault of its own shows here.
    raise TimeVaryingError(
        "The nlsys depends on the time t, so a response may never end. Say how long to simulate "
        "it, as in NonlinearPlant(system, operating_points, duration=600)."
    )


def _size_of(function: PlantFunction, x: np.ndarray, u: np.ndarray) -> int:
    """How many values a user's function gives."""
    try:
        with np.errstate(all="ignore"):
            return np.size(function(x, u))
    except TimeVaryingError:
        raise
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"The plant's functions fail for x = {x} and u = {u}: {error}. They are called "
            "as f(x, u) with arrays; x0 and u0 set the lengths."
        ) from error


def _jacobian(function: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> np.ndarray:
    """By central differences. A value of 0 has no scale, so it is stepped as 0.1 would be."""
    steps = _RELATIVE_STEP * np.where(np.abs(point) > 1e-9, np.abs(point), 0.1)
    differences = [function(point + step) - function(point - step) for step in np.diag(steps)]
    return np.array(differences).T / (2 * steps)
