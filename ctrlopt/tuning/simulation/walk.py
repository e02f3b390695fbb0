"""A closed loop's ladders, built as they are needed, and one run on them."""

from __future__ import annotations

import math

import numpy as np

from ctrlopt.tuning.scenario import Stimulus

from .drive import NO_PIECES, Drive
from .equations import Equations, Wiring
from .interfaces import Accuracy
from .ladder import LEVELS, Ladder, build, fastest_rate
from .limiters import Limiters
from .marching import march
from .record import NEEDS_RUNG, OUT_OF_ROWS, RING, SWITCHED, Course, StepRecord

# A dead time that no power of two divides is rounded to this share of the longest, or of a sample.
_DELAY_ROUNDING = 2.0**-24
# A ratio within this of a whole number is one, so that 0.3 / 0.1 is 3.
_WHOLE = 1e-7
# Far from its operating point, a nonlinear plant may be this many times faster.
_NONLINEAR_SPEED_UP = 16
# A tick covers at most this much of the fastest mode, if a limiter has one that is an instant.
_RADIANS_OF_AN_INSTANT = 0.25
# A small loop's rungs cost less than a return to Python, so so many are built at once.
_RUNGS_AT_ONCE = 20
_SMALL_LOOP = 30
# A return to Python costs as much as twenty steps, so `march` is given so many ladders.
_AT_HAND = 4


class Ladders:
    """One law around one plant, with a ladder for each set of limiters that act.

    Attributes:
        tick: The shortest step. It divides the sample time and every dead time.
        period, lags: The sample time, and the dead times that are not 0, in ticks.
        pieces: Those of the timeline that drives the loop.
        at_hand: The ladders that were last asked for.
    """

    def __init__(
        self, wiring: Wiring, limiters: Limiters, accuracy: Accuracy, drive: Drive | None = None
    ) -> None:
        self.wiring = wiring
        self._limiters = limiters
        layout = wiring.layout
        self.lines = layout.a.stop - layout.a.start
        self.signals = layout.Y1.stop - layout.Y1.start
        self.limited = layout.limits.stop - layout.limits.start

        free = np.zeros(self.limited, dtype=np.int64)
        equations = wiring.closed(limiters.free, free)
        rate = max(fastest_rate(equations.flow, layout.setpoints.start), accuracy.speed)
        if self.limited and not wiring.timing.dt:  # At a limit, plant and law run on their own.
            rate = max(rate, _fastest_at_limits(limiters), wiring.plants_rate)
        if self.lines > len(wiring.dead_times):
            rate *= _NONLINEAR_SPEED_UP
        # A limit is reached a tick late at most, which is an error of the square of this.
        longest = math.sqrt(accuracy.tolerance) / (2 * rate)
        if drive and limiters.lags_by_an_instant:  # An instant is itself too short to matter.
            longest = max(longest, _RADIANS_OF_AN_INSTANT / rate)
        resolution = drive.resolution(accuracy) if drive else math.inf
        self.tick = _tick(wiring, min(longest, resolution), drive.unit if drive else 0.0)

        self.period = float(round(wiring.timing.dt / self.tick))
        self.lags = np.maximum((wiring.dead_times / self.tick).round(), 1.0)
        plants_lags = self.lags[: len(wiring.lagging)]
        self.computing_lag = float(math.ceil(wiring.timing.computing_delay / self.tick - 0.5))
        if wiring.timing.computing_delay:
            self.computing_lag = min(max(self.computing_lag, 1.0), plants_lags.min())
        self.arrivals = np.concatenate([self.lags, plants_lags - self.computing_lag])
        self.pieces = NO_PIECES
        if drive is not None:
            self.pieces = drive.pieces(self.tick, resolution, self.computing_lag * self.tick)
        if wiring.echo and self.period:
            equations = wiring.closed(limiters.free, free, self.period)
        mode = self._mode(equations, free)
        self._modes = {free.tobytes(): mode}
        self.at_hand = (mode.ladder,) * _AT_HAND

    def holding(self, sides: np.ndarray) -> _GrowingLadder:
        """The ladder on which the limiters stay on these sides. Both limits share one."""
        key = np.abs(sides).tobytes()
        if key not in self._modes:
            equations = self.wiring.closed(self._limiters.at_limits, sides, self.period)
            self._modes[key] = self._mode(equations, np.abs(sides))
        return self._modes[key]

    def fetch(self, sides: np.ndarray) -> None:
        """Have that ladder at hand, in place of the oldest."""
        self.at_hand = (self.holding(sides).ladder, *self.at_hand[:-1])

    def _mode(self, equations: Equations, sides: np.ndarray) -> _GrowingLadder:
        wiring = self.wiring
        layout = wiring.layout
        size = layout.Y2.stop
        flow = equations.flow.T.copy()
        flow[:, : layout.setpoints.start] *= self.tick  # The lines and integrals count in ticks.
        ladder = Ladder(
            sides=sides,
            built=np.zeros(1, dtype=np.int64),
            rungs=np.empty((LEVELS, size, size)),
            gains=np.empty((LEVELS, self.lines, self.signals)),
            lasting=np.empty(LEVELS),
            jump=equations.jump.T.copy(),
            readout=equations.readout,
            period=self.period,
            lags=self.lags,
            sources=wiring.sources,
            moving=layout.setpoints.start,
            first_line=layout.a.start,
        )
        return _GrowingLadder(ladder, flow)


class _GrowingLadder:
    """A ladder, and what its further rungs are built from."""

    def __init__(self, ladder: Ladder, flow: np.ndarray) -> None:
        self.ladder = ladder
        self._flow = flow

    def extend(self) -> None:
        more = _RUNGS_AT_ONCE if len(self._flow) <= _SMALL_LOOP else 1
        start = int(self.ladder.built[0])
        stop = min(start + more, LEVELS)
        build(self.ladder, self._flow, start, stop, np.zeros((2, *self._flow.shape)))
        self.ladder.built[0] = stop


def _fastest_at_limits(limiters: Limiters) -> float:
    law = limiters.at_limits
    sliding = 1 / limiters.period if limiters.has_gates else 0.0
    return max(fastest_rate(law.A.copy(), law.order), sliding)


def _tick(wiring: Wiring, longest: float, given_unit: float) -> float:
    """The sample time, a timeline's unit or the longest dead time, halved until it will do."""
    if wiring.model.is_discrete:
        return wiring.timing.dt
    delays = [*wiring.delays.tolist(), wiring.echo]
    needed_unit = wiring.timing.dt or given_unit or max(delays)
    unit = needed_unit or 1.0

    def halved_to(most: float) -> float:
        halvings = math.ceil(math.log2(unit / most))
        return unit / 2.0 ** (max(halvings, 0) if needed_unit else halvings)

    def is_whole(ticks: float) -> bool:
        return abs(ticks - round(ticks)) <= _WHOLE * min(ticks, 1.0) + 1e-12 * ticks

    tick = halved_to(longest)
    if all(is_whole(delay / tick) for delay in [*delays, wiring.timing.computing_delay]):
        return tick
    return halved_to(min(longest, _DELAY_ROUNDING * max(unit, *delays)))


class Walk:
    """One response in the making.

    Attributes:
        row: The record's next row. A caller may set it back, by less than `RING`.
        status: Why `march` last returned.
    """

    def __init__(self, ladders: Ladders, course: Course, stimulus: Stimulus, steps: int) -> None:
        self.ladders = ladders
        self.course = course
        self._stimulus = stimulus
        layout = ladders.wiring.layout
        rows = steps + 1
        # One large block is reused by the next run, where several would be paged in afresh.
        starts, ends = np.empty((2, rows, ladders.signals))
        self.record = StepRecord(
            times=np.empty(rows + 1),
            starts=starts,
            ends=ends,
            sent=np.empty((rows, len(ladders.lags), 2)),
            states=np.empty((RING, layout.b.stop)),
            sides=np.empty((RING, ladders.limited), dtype=np.int64),
            levels=np.empty(RING, dtype=np.int64),
            moved=np.empty(RING, dtype=np.int64),
            weights=np.empty((RING, ladders.lines)),
            sizes=np.zeros((4, ladders.signals)),
            switches=np.zeros(1, dtype=np.int64),
            trial=np.empty((4, ladders.signals)),
            before=np.empty(layout.b.stop),
            after=np.empty(layout.Y2.stop),
            misfits=np.empty(len(ladders.lags)),
            heads=np.empty(len(ladders.lags), dtype=np.int64),
        )
        record = self.record
        record.times[:3] = -ladders.computing_lag, 0.0, 1.0
        record.ends[0] = 0.0
        record.starts[1] = record.ends[1] = np.nan  # In case the first step fails.
        # A load does not wait for the computer, so it is under way already.
        inputs = ladders.wiring.lagging_inputs
        record.sent[0] = 0.0
        record.sent[0, : len(inputs)] = stimulus.load[inputs, None]
        if stimulus.timeline is not None and ladders.computing_lag:
            lead = np.array([0.0, ladders.computing_lag * ladders.tick])
            early = stimulus.timeline.load.at(lead, before=lead > 0)
            record.sent[0, : len(inputs)] = early.T[inputs]
        self._start()

    def _start(self) -> None:
        layout = self.ladders.wiring.layout
        record = self.record
        self.row = 1
        self.status = OUT_OF_ROWS
        q = record.states[1]
        q[:] = 0.0
        q[layout.setpoints] = self._stimulus.setpoint
        q[layout.loads] = self._stimulus.load
        record.sides[1] = record.levels[1] = record.moved[1] = 0

    def restart(self, course: Course) -> None:
        """Begin again on another course, with the sizes that were found unless it is a pilot."""
        self.course = course
        if course.is_pilot:
            self.record.sizes[:] = 0.0
        self._start()

    @property
    def rows(self) -> int:
        """How many the record has room for."""
        return len(self.record.starts)

    @property
    def last_moved(self) -> int:
        """The last row in which a signal moved."""
        return int(self.record.moved[self.row % RING])

    def advance(self, steps: float = math.inf) -> None:
        """Take so many steps at most."""
        stop = int(min(self.row + steps, self.rows))
        ladders = self.ladders
        record = self.record
        record.switches[0] = 0
        while True:
            self.status, self.row = march(ladders.at_hand, self.course, record, self.row, stop)
            if self.status == NEEDS_RUNG:
                ladders.holding(record.sides[self.row % RING]).extend()
            elif self.status == SWITCHED:
                ladders.fetch(record.sides[self.row % RING])
            else:
                return
