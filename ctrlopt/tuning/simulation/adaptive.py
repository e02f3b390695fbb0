"""A response in steps that widen and narrow, for any loop, however far apart its time scales lie.

`equations` writes the loop as a linear system, `ladder` squares its transition matrix, and
`marching` chooses the steps. Each set of limiters that act has its own ladder.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

import numpy as np

from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.response import Ending
from ctrlopt.tuning.scenario import Stimulus

from .drive import Drive
from .equations import Wiring
from .interfaces import Accuracy
from .ladder import LEVELS
from .limiters import Limiters
from .pace import point_spacing
from .record import AT_END, AT_REST, DIVERGED, OUT_OF_ROWS, PEAK, Course, StepRecord
from .trajectory import STILLNESS, Trajectory, earliest_rest, without_noise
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
# A nonlinear plant's iteration leaves more noise than rounding does, so this is its `STILLNESS`.
_NONLINEAR_STILLNESS = 1e-2
# A timeline may take so many more steps for each of its pieces, up to a limit in all.
_STEPS_PER_PIECE = 400
_MOST_ROWS = 6_000_000
# The first step after a timeline's corner covers at most so many radians at the loop's speed.
_ONSET = 0.25
# A response grows if its peak is this many times that of its first half.
_GROWTH = 100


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


class AdaptiveLoop:
    """One law around one plant."""

    def __init__(
        self,
        wiring: Wiring,
        limiters: Limiters,
        accuracy: Accuracy,
        nonlinearity: Nonlinearity | None,
        drive: Drive | None = None,
    ) -> None:
        self._drive = drive
        self._limiters = limiters
        self._accuracy = accuracy
        self._nonlinearity = nonlinearity
        self._ladders = Ladders(wiring, limiters, accuracy, drive)
        self._jumps = not wiring.model.is_discrete and bool(wiring.system.rational.D.any())

    def run(self, stimulus: Stimulus, end: float) -> Trajectory:
        walk = self._walk(stimulus, end / self._ladders.tick)
        record = walk.record
        if walk.status != AT_REST:
            return self._unfinished(stimulus, self._signals(record, walk.row), walk.status)

        times, values = self._signals(record, walk.last_moved + 1)
        # The record goes on at rest for as long again, so that it shows that it has settled.
        resting = record.ends[walk.row - 1].copy()
        outputs = slice(walk.course.outputs)
        peak = record.sizes[PEAK, outputs].max()
        resting[outputs] = without_noise(resting[outputs], peak, walk.course.stillness)
        signals = Signals(np.append(times, 2 * times[-1]), np.concatenate([values, [resting]]))
        trajectory = self._trajectory(stimulus.load, signals, Ending.AT_REST)
        return trajectory._replace(tolerance=walk.course.tolerance)

    def run_evenly(self, stimulus: Stimulus, end: float, spacing: float) -> Trajectory:
        tick = self._ladders.tick
        level = self._level_of(spacing)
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

    def follow(self, stimulus: Stimulus) -> Trajectory:
        """The response to the timeline that it was made for, up to its end."""
        walk = self._walk_along(stimulus)
        record = walk.record
        layout = self._ladders.wiring.layout
        stop = max(walk.row, 2)
        times = record.times[1 : stop + 1]
        both = np.stack([record.starts[1:stop], record.ends[1:stop]], axis=1)
        driven = self._ladders.pieces.along(times, layout.loads.stop - layout.setpoints.start)
        signals = Signals(times.repeat(2)[1:-1], both.reshape(2 * len(both), -1))
        rows: slice | np.ndarray = slice(-1 if walk.status == AT_END else None)
        times = signals.times[rows]
        if self._ladders.wiring.model.is_discrete:
            rows, times = _at_samples(signals.times)
        signals = Signals(times, signals.values[rows])
        setpoints = driven[rows, : len(stimulus.setpoint)]
        loads = driven[rows, len(stimulus.setpoint) :]
        ending = {AT_END: Ending.UNKNOWN, DIVERGED: Ending.DIVERGED}.get(walk.status)
        if ending is Ending.DIVERGED:
            signals.values[-1] = np.nan
        trajectory = self._trajectory(loads, signals, ending or Ending.CUT_SHORT)
        return trajectory._replace(tolerance=walk.course.tolerance, setpoints=setpoints)

    def _walk_along(self, stimulus: Stimulus) -> Walk:
        """A recording has a least step and learns its sizes as it goes. Others have a pilot run."""
        drive = self._drive
        assert drive is not None
        ladders = self._ladders
        accuracy = self._accuracy
        breaks = ladders.pieces.breaks
        onset_level = self._level_of(_ONSET / accuracy.speed)
        course = self._pilot_course(breaks[-1])._replace(
            earliest_rest=math.inf, onset_level=onset_level, leap_level=onset_level
        )
        most = self._most_steps() + _STEPS_PER_PIECE * len(breaks)
        if drive.is_dense:
            gap = drive.timeline.end / len(breaks)
            rate = self._limiters.fastest_filter
            least_level = self._level_of(point_spacing(drive.timeline, accuracy, rate, gap))
            course = course._replace(least_level=least_level)
            course = course._replace(onset_level=max(course.onset_level, least_level))
            most += int(breaks[-1] / 2**least_level)
        walk = Walk(ladders, course, stimulus, min(most, _MOST_ROWS))
        if drive.is_dense and self._nonlinearity is None:
            walk.restart(_held_to(course, accuracy.tolerance, STILLNESS))
            walk.advance()
            return walk

        walk.advance()
        course = course._replace(is_pilot=walk.status != AT_END or _grows(walk))
        if self._nonlinearity is not None:
            tolerance = max(accuracy.tolerance, _FINEST_NONLINEAR)
            walk.restart(_held_to(course, tolerance, _NONLINEAR_STILLNESS))
            self._nonlinearity.solve(walk)
        elif walk.status == AT_END:
            self._affordably(walk, course, walk.row / most)
        return walk

    def _level_of(self, time: float) -> int:
        """That of the longest step within this time."""
        return max(math.floor(math.log2(time / self._ladders.tick)), 0)

    def _unfinished(self, stimulus: Stimulus, signals: Signals, status: int) -> Trajectory:
        if status != DIVERGED:
            return self._trajectory(stimulus.load, signals, Ending.CUT_SHORT)
        signals.values[-1] = np.nan
        return self._trajectory(stimulus.load, signals, Ending.DIVERGED)

    def _walk(self, stimulus: Stimulus, end: float, even_level: int | None = None) -> Walk:
        """A pilot run of the linear model, and then the run itself."""
        nonlinearity = self._nonlinearity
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
            tolerance = max(self._accuracy.tolerance, _FINEST_NONLINEAR)
            walk.restart(_held_to(course, tolerance, _NONLINEAR_STILLNESS))
            nonlinearity.solve(walk)
        return walk

    def _affordably(self, walk: Walk, course: Course, pilots_share: float) -> None:
        """Run with a looser tolerance than was asked for, if the rows would not suffice."""
        # The count of steps grows as the root of the tolerance falls.
        affordable = _PILOT_TOLERANCE * (pilots_share / _PLANNED_SHARE) ** 2
        tolerance = max(self._accuracy.tolerance, min(affordable, self._accuracy.loosest))
        while True:
            walk.restart(_held_to(course, tolerance, STILLNESS))
            walk.advance()
            if walk.status != OUT_OF_ROWS or tolerance >= self._accuracy.loosest:
                return
            tolerance = min(_LOOSENING * tolerance, self._accuracy.loosest)

    def _most_steps(self) -> int:
        usual = _MOST_STEPS if self._nonlinearity is None else _MOST_NONLINEAR_STEPS
        if self._accuracy.effort > 1:
            usual = usual * _FEW_SIGNALS // max(self._ladders.signals, _FEW_SIGNALS)
        return usual * self._accuracy.effort

    def _pilot_course(self, end: float) -> Course:
        ladders = self._ladders
        remainders = ladders.lines - len(ladders.lags)
        limited = slice(ladders.limited)
        return Course(
            tolerance=_PILOT_TOLERANCE,
            stillness=_PILOT_TOLERANCE * STILLNESS,
            is_pilot=True,
            earliest_rest=earliest_rest(ladders.wiring.under_way, self._accuracy) / ladders.tick,
            end=end,
            top_level=LEVELS,
            arrivals=ladders.arrivals,
            bounds=np.ascontiguousarray(self._limiters.bounds[:, limited]),
            kinds=self._limiters.kinds[limited],
            owners=self._limiters.owners[limited],
            order=self._limiters.order[limited],
            outputs=len(ladders.wiring.model.C),
            inert=int(ladders.wiring.system.copied_integrators),
            is_discrete=bool(ladders.wiring.model.is_discrete),
            guess_times=np.array([0.0, 1.0]),
            guess=np.zeros((1, remainders, 2)),
            breaks=ladders.pieces.breaks,
            pieces=ladders.pieces.lines,
            onset_level=LEVELS,
            leap_level=0,
            least_level=-1,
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
        return self._with_last_samples(signals, ends) if self._ladders.period else signals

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

    def _trajectory(self, loads: np.ndarray, signals: Signals, ending: Ending) -> Trajectory:
        wiring = self._ladders.wiring
        inputs = wiring.system.inputs
        controls = signals.values[:, len(wiring.model.C) :]
        if wiring.is_limited:
            wanted = controls[:, -wiring.controls :]
            u = np.clip(wanted[:, :inputs], *self._limiters.bounds[:, :inputs])
        else:
            u = controls[:, :inputs] - loads
        errors = -signals.values[:, wiring.controlled]
        return Trajectory(signals.times * self._ladders.tick, errors, u, ending)


def _grows(walk: Walk) -> bool:
    """Whether a pilot's late signals are so large that their sizes would swamp the early ones."""
    record = walk.record
    middle = np.searchsorted(record.times[: walk.row], record.times[walk.row] / 2)
    early = np.abs(record.ends[1 : middle + 1, : walk.course.outputs]).max()
    return bool(record.sizes[PEAK, : walk.course.outputs].max() > _GROWTH * early)


def _at_samples(both_ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the times of the first and the last sample in each step of a discrete plant."""
    times = both_ends - np.arange(len(both_ends)) % 2
    rows = np.flatnonzero(np.append(True, times[1:] > times[:-1]))
    return rows, times[rows]


def _held_to(course: Course, tolerance: float, stillness: float) -> Course:
    return course._replace(tolerance=tolerance, stillness=stillness * tolerance)
