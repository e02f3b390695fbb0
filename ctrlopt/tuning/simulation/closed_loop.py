"""Responses of a closed loop, with exact dead time, output limits and sampling.

`equations` writes the loop as a linear system, `ladder` squares its transition matrix, and
`marching` chooses the steps. Each set of controls that are at their limits has its own ladder.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from ctrlopt.tuning.linear.dead_time import DelayedSystem
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import Stimulus

from .equations import Wiring
from .interfaces import Accuracy, ControlLaw, Timing
from .ladder import LEVELS
from .record import AT_END, AT_REST, DIVERGED, OUT_OF_ROWS, PEAK, Course, StepRecord
from .walk import Ladders, Walk

# A pilot run finds the sizes of the signals, and the count of steps, with this tolerance.
_PILOT_TOLERANCE = 0.02
# A candidate of a search may take this many steps. Those of a nonlinear plant call Python, so it
# takes fewer, and is held to no finer tolerance than this.
_MOST_STEPS = 20_000
_MOST_NONLINEAR_STEPS = 2_500
_FINEST_NONLINEAR = 2e-5
# A run plans to use this share of them at most. If it runs out, its tolerance grows by this factor.
_PLANNED_SHARE = 0.6
_LOOSENING = 30
# A loop with more signals than this takes fewer steps, in the same memory.
_FEW_SIGNALS = 4
# As a share of the tolerance: the change of a signal that counts as none. A nonlinear plant's
# iteration leaves more noise than rounding does.
_STILLNESS = 1e-5
_NONLINEAR_STILLNESS = 1e-2
# An error has vanished if it ends within this many times that change, or this share of its peak.
_VANISHED = 10
_LEAST_OFFSET = 1e-8
# A loop is not at rest before a step has had the time to pass round it so many times.
_LEAST_PASSES = 4
# A filter stands in for an ideal derivative. In radians, it lags by this share of the root of the
# tolerance, since a faster one would magnify rounding.
_INSTANT = 0.01
# A control is an impulse if it falls by the first factor within so many of that filter's lags.
_IMPULSE_FALL = 10
_IMPULSE_LAGS = 30


class Nonlinearity(Protocol):
    """What a plant has beyond its linear model, as further inputs of that model."""

    @property
    def extended(self) -> System:
        """The model with those inputs after its taps, and with the outputs that they depend on."""

    def solve(self, walk: Walk) -> None:
        """Walk to the end, with those inputs such that they agree with the outputs."""


class Signals(NamedTuple):
    """Values of the loop's signals, with a row for each time in ticks."""

    times: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class ModelSimulator:
    """The `Simulator` of a plant that has a linear model."""

    system: DelayedSystem
    u0: np.ndarray
    y0: np.ndarray
    timing: Timing
    nonlinearity: Nonlinearity | None = None
    _wirings: dict[tuple, Wiring] = field(default_factory=dict)

    def closed_by(self, controller: ControlLaw, accuracy: Accuracy) -> ModelLoop:
        return ModelLoop(self, controller, accuracy)

    def wiring(self, law: System, controlled: list[int], *, is_limited: bool) -> Wiring:
        sizes = tuple(controlled), law.order, len(law.C), is_limited
        if sizes not in self._wirings:
            model = self.nonlinearity.extended if self.nonlinearity else self.system.rational
            self._wirings[sizes] = Wiring(self.system, model, self.timing, len(self.y0), *sizes)
        return self._wirings[sizes]


class ModelLoop:
    """The `Simulation` of one controller around such a plant."""

    def __init__(self, plant: ModelSimulator, controller: ControlLaw, accuracy: Accuracy) -> None:
        self.plant = plant
        self.controller = controller
        self.accuracy = accuracy
        self._instant = _INSTANT * math.sqrt(accuracy.tolerance) / accuracy.speed
        law = controller.law(self._instant, unwinds=False)
        self._bounds = controller.bounds()
        is_limited = bool(np.isfinite(self._bounds).any())
        wiring = plant.wiring(law, controller.controlled, is_limited=is_limited)
        at_limits = controller.law(self._instant) if is_limited else law
        self._ladders = Ladders(wiring, law, at_limits, accuracy)
        # A cascade's second output is the set-point of the plant's first output.
        self._changes = np.empty((2, 0))
        if is_limited:
            self._changes = self._bounds - np.concatenate([plant.u0, plant.y0])[: len(law.C)]
        self._jumps = not wiring.model.is_discrete and bool(plant.system.rational.D.any())

    def run(self, stimulus: Stimulus, end: float = math.inf) -> Response:
        walk = self._walk(stimulus, end / self._ladders.tick)
        record = walk.record
        if walk.status != AT_REST:
            return self._unfinished(stimulus, self._signals(record, walk.row), walk.status)

        times, values = self._signals(record, walk.last_moved + 1)
        # The record goes on at rest for as long again, so that it shows that it has settled.
        resting = record.ends[walk.row - 1].copy()
        outputs = slice(walk.course.outputs)
        noise = (
            max(_VANISHED * walk.course.stillness, _LEAST_OFFSET)
            * record.sizes[PEAK, outputs].max()
        )
        resting[outputs][np.abs(resting[outputs]) <= noise] = 0.0
        signals = Signals(np.append(times, 2 * times[-1]), np.concatenate([values, [resting]]))
        response = self._response(stimulus, signals, Ending.AT_REST)
        response.tolerance = walk.course.tolerance
        return response

    def run_evenly(self, stimulus: Stimulus, end: float, spacing: float) -> Response:
        tick = self._ladders.tick
        level = max(math.floor(math.log2(spacing / tick)), 0)
        if self._ladders.wiring.model.is_discrete:
            level = 0
        step = 2.0**level
        # One step more, since a sample at the last time belongs to the step after it.
        last = step * math.ceil(end / tick / step)
        walk = self._walk(stimulus, last + step, level)
        times, values = self._signals(walk.record, walk.row)
        kept = (times % step == 0) & (times <= last)
        if walk.status != AT_END:
            kept[-1] = True
        return self._unfinished(stimulus, Signals(times[kept], values[kept]), walk.status)

    def _unfinished(self, stimulus: Stimulus, signals: Signals, status: int) -> Response:
        if status != DIVERGED:
            return self._response(stimulus, signals, Ending.CUT_SHORT)
        signals.values[-1] = np.nan
        return self._response(stimulus, signals, Ending.DIVERGED)

    def _walk(self, stimulus: Stimulus, end: float, even_level: int | None = None) -> Walk:
        """A pilot run of the linear model, and then the run itself."""
        nonlinearity = self.plant.nonlinearity
        even_steps = 0 if even_level is None else int(end / 2**even_level)
        most = self._most_steps()
        walk = Walk(self._ladders, self._pilot_course(end), stimulus, most + even_steps)
        walk.advance(most)
        if walk.status not in (AT_REST, AT_END) and nonlinearity is None and not even_steps:
            return walk

        # The sizes of a response that grows would swamp its start, so they are found afresh.
        has_sizes = walk.status == AT_REST or (walk.status == AT_END and even_level is not None)
        course = walk.course._replace(is_pilot=not has_sizes)
        if even_level is not None:
            course = course._replace(earliest_rest=math.inf, top_level=even_level)
        elif walk.status == AT_REST:
            moved_until = walk.record.times[walk.last_moved + 1]
            course = course._replace(earliest_rest=max(course.earliest_rest, moved_until / 2))
        if nonlinearity is None:
            self._affordably(walk, course, walk.row / most)
        else:
            tolerance = max(self.accuracy.tolerance, _FINEST_NONLINEAR)
            walk.restart(_held_to(course, tolerance, _NONLINEAR_STILLNESS))
            nonlinearity.solve(walk)
        return walk

    def _affordably(self, walk: Walk, course: Course, pilots_share: float) -> None:
        """Run with a looser tolerance than was asked for, if the rows would not suffice."""
        # The count of steps grows as the root of the tolerance falls.
        affordable = _PILOT_TOLERANCE * (pilots_share / _PLANNED_SHARE) ** 2
        tolerance = max(self.accuracy.tolerance, min(affordable, self.accuracy.loosest))
        while True:
            walk.restart(_held_to(course, tolerance, _STILLNESS))
            walk.advance()
            if walk.status != OUT_OF_ROWS or tolerance >= self.accuracy.loosest:
                return
            tolerance = min(_LOOSENING * tolerance, self.accuracy.loosest)

    def _most_steps(self) -> int:
        usual = _MOST_STEPS if self.plant.nonlinearity is None else _MOST_NONLINEAR_STEPS
        if self.accuracy.effort > 1:
            usual = usual * _FEW_SIGNALS // max(self._ladders.signals, _FEW_SIGNALS)
        return usual * self.accuracy.effort

    def _pilot_course(self, end: float) -> Course:
        ladders = self._ladders
        remainders = ladders.lines - len(ladders.lags)
        under_way = ladders.longest_lag + ladders.wiring.hidden_time / ladders.tick
        return Course(
            tolerance=_PILOT_TOLERANCE,
            stillness=_PILOT_TOLERANCE * _STILLNESS,
            is_pilot=True,
            earliest_rest=_LEAST_PASSES * under_way + 1 / (self.accuracy.speed * ladders.tick),
            end=end,
            top_level=LEVELS,
            arrivals=ladders.arrivals,
            bounds=self._changes,
            outputs=len(ladders.wiring.model.C),
            inert=int(self.plant.system.copied_integrators),
            is_discrete=bool(ladders.wiring.model.is_discrete),
            guess_times=np.array([0.0, 1.0]),
            guess=np.zeros((1, remainders, 2)),
        )

    def _signals(self, record: StepRecord, stop: int) -> Signals:
        """The rows before `stop`. Where the output can jump, both sides of each step's end."""
        stop = max(stop, 2)
        times = record.times[1 : stop + 1]
        starts = record.starts[1:stop]
        ends = record.ends[1:stop]
        if self._jumps:
            both = np.stack([starts, ends], axis=1).reshape(2 * len(starts), -1)
            return Signals(times.repeat(2)[1:-1], both)
        signals = Signals(times, np.concatenate([starts, ends[-1:]]))
        return self._with_last_samples(signals, ends) if self.plant.timing.dt else signals

    def _with_last_samples(self, signals: Signals, ends: np.ndarray) -> Signals:
        """A held signal may jump after a step, so add the last sample of each long one."""
        times, values = signals
        model = self._ladders.wiring.model
        period = self._ladders.period
        steps = times[1:] - times[:-1]
        long = np.flatnonzero(steps > period)
        last = ends[long]
        if not model.is_discrete:
            y = slice(len(model.C))
            last[:, y] += (values[long, y] - last[:, y]) * (period / steps[long, None])
        order = np.argsort(np.append(np.arange(len(times)), long), kind="stable")
        times = np.append(times, times[long + 1] - period)
        return Signals(times[order], np.concatenate([values, last])[order])

    def _response(self, stimulus: Stimulus, signals: Signals, ending: Ending) -> Response:
        plant = self.plant
        controlled = self.controller.controlled
        t = signals.times * self._ladders.tick
        r = plant.y0[controlled] + stimulus.setpoint
        errors = -signals.values[:, controlled]
        response = Response(
            t,
            _squeezed(r),
            _squeezed(r - errors),
            _squeezed(self._controls(stimulus, t, signals.values)),
            scenario=stimulus.scenario,
            step=stimulus.size,
            u0=_squeezed(plant.u0),
            channel=stimulus.channel,
            ending=ending,
        )
        response.e = _squeezed(errors)  # In r - y, a large y0 would round a small error away.
        return response

    def _controls(self, stimulus: Stimulus, t: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The plant's inputs without their loads, as absolute values."""
        u0 = self.plant.u0
        first = len(self._ladders.wiring.model.C)
        if self._changes.size:
            u = values[:, first + len(u0) :][:, : len(u0)].copy()
        else:
            u = values[:, first : first + len(u0)] - stimulus.load
        if self.controller.ideal:
            soon = min(int(np.searchsorted(t, _IMPULSE_LAGS * self._instant)), len(t) - 1)
            u[0, np.abs(u[0]) > _IMPULSE_FALL * np.abs(u[soon])] *= np.inf
        u += u0
        return np.clip(u, *self._bounds[:, : len(u0)]) if self._changes.size else u


def _held_to(course: Course, tolerance: float, stillness: float) -> Course:
    return course._replace(tolerance=tolerance, stillness=stillness * tolerance)


def _squeezed(signal: np.ndarray) -> np.ndarray:
    """Without its last axis, if that holds a single channel."""
    return signal[..., 0] if signal.shape[-1] == 1 else signal
