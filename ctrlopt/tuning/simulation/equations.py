"""A closed loop as one autonomous linear system, for as long as no limit is reached or left.

Its state is

    q = [plant, controller, load's model, held signals, driven states, slopes, limits, a, b, Y₁, Y₂]

The driven states are the set-points and loads, and the further signals of a timeline. Under a
timeline each has a slope, and both are set anew for every step.

What leaves a dead time during a step is taken to lie on a line a + b t, and so is the remainder of
a nonlinear plant. With da/dt = b those inputs are states, as in a first-order hold (Åström and
Wittenmark, "Computer-Controlled Systems"). Y₁ and Y₂ are the first and second integral of each
signal, from which the line that fits it best follows. Between samples dq/dt = flow q, and at a
sample q changes by jump q.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.linear.dead_time import DelayedSystem
from ctrlopt.tuning.linear.system import System, routed

from .interfaces import SideInput, Timing
from .record import SLIDING


class Layout(NamedTuple):
    """Where each part lies in q."""

    plant: slice
    law: slice
    path: slice
    held_outputs: slice
    held_controls: slice
    held_wanted: slice
    setpoints: slice
    loads: slice
    measured_load: slice
    noise: slice
    path_inputs: slice
    slopes: slice
    limits: slice
    a: slice
    b: slice
    Y1: slice
    Y2: slice


class Driven(NamedTuple):
    """What a timeline adds to a loop: the model of its load, if it has one, and noise."""

    path: System | None
    has_noise: bool


class Equations(NamedTuple):
    """Matrices that act on q.

    Attributes:
        readout: It gives the signals: [outputs less their set-points, inputs with their loads],
            then the control that the law will read again, and what enters each limiter, if any.
    """

    flow: np.ndarray
    jump: np.ndarray
    readout: np.ndarray


@dataclass(frozen=True, eq=False)
class Wiring:
    """A plant and the sizes of a controller: all that the candidates of a search share.

    Attributes:
        model: The plant's rational part. Its inputs after the taps are a nonlinear remainder.
        measured: How many of its outputs the controller reads.
        controls: How many limiters the controller has. Those that drive the plant come first.
    """

    system: DelayedSystem
    model: System
    timing: Timing
    measured: int
    controlled: tuple[int, ...]
    law_order: int
    controls: int
    is_limited: bool
    side_input: SideInput | None = None
    driven: Driven | None = None

    @property
    def echo(self) -> float:
        """The dead time after which the law reads its own first output, or 0."""
        return self.side_input.echo if self.side_input else 0.0

    @property
    def measured_loads(self) -> int:
        return int(self.side_input is not None and self.side_input.load is not None)

    @cached_property
    def delays(self) -> np.ndarray:
        """Of each tap, with the time for computing."""
        return np.array([tap.delay + self.timing.computing_delay for tap in self.system.taps])

    @cached_property
    def lagging(self) -> np.ndarray:
        """The taps that have a dead time. Each has a line. Then come the echo and the remainder."""
        return np.flatnonzero(self.delays)

    @cached_property
    def lagging_inputs(self) -> np.ndarray:
        return np.array([self.system.taps[j].input for j in self.lagging], dtype=np.int64)

    @cached_property
    def dead_times(self) -> np.ndarray:
        """Those of the lagging taps, and of the echo."""
        return np.append(self.delays[self.lagging], [self.echo] * bool(self.echo))

    @cached_property
    def sources(self) -> np.ndarray:
        """The signal that enters each of those."""
        echoed = [self.system.inputs] * bool(self.echo)
        return len(self.model.C) + np.array([*self.lagging_inputs, *echoed], dtype=np.int64)

    @cached_property
    def _path(self) -> System:
        """From a timeline's `Disturbance` to the model's outputs, of which it moves the first."""
        outputs = len(self.model.C)
        path = self.driven and self.driven.path
        if path is None:
            return System(np.eye(0), np.eye(0), np.eye(outputs, 0), np.eye(outputs, 0))
        return routed(path, np.eye(outputs, len(path.C)), np.eye(path.D.shape[1]))

    @cached_property
    def plants_rate(self) -> float:
        """The size of the plant's fastest pole."""
        return float(np.abs(self.model.poles).max(initial=0.0))

    @cached_property
    def under_way(self) -> float:
        """How long a step may be under way in plant and controller before any signal shows it.

        Besides a dead time, each state of a sampled system can hold it back for a sample, and a
        chain of lags for their sum. The slowest lag is left out, since one lag alone shows at once.
        """
        model = self.model
        stable = model.poles[~model.is_unstable(model.poles)]
        lags = np.sort(1 / np.abs(model.in_s_plane(stable)))
        samples = model.order + self.law_order
        return float(max(self.delays.max(), self.echo) + lags[:-1].sum()) + samples * self.timing.dt

    @cached_property
    def layout(self) -> Layout:
        outputs, inputs = self.model.D.shape
        lines = inputs - len(self.delays) + len(self.dead_times)
        held = self.controls if self.timing.dt else 0
        limits = self.controls if self.is_limited else 0
        signals = outputs + self.system.inputs + bool(self.echo) + limits
        driven = [
            len(self.controlled),
            self.system.inputs,
            self.measured_loads,
            self.measured if self.driven and self.driven.has_noise else 0,
            self._path.D.shape[1],
        ]
        sizes = [
            self.model.order,
            self.law_order,
            self._path.order,
            outputs if self.model.is_discrete else 0,
            held,
            min(held, limits),
            *driven,
            sum(driven) if self.driven else 0,
            limits,
            lines,
            lines,
            signals,
            signals,
        ]
        return Layout(*(slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))))

    @cached_property
    def _u(self) -> np.ndarray:
        size = self.layout.Y2.stop
        return np.eye(self.controls, size + self.controls, size)

    def _plant_rows(self, u: np.ndarray) -> np.ndarray:
        """From [q; u] to the plant's [rates or next states; outputs], under these controls."""
        layout, model = self.layout, self.model
        identity = np.eye(u.shape[1])
        lines = identity[layout.a]
        if model.is_discrete:  # A time step is a sample, whose value is the line's in the middle.
            lines = lines + identity[layout.b] / 2
        inputs = np.zeros((model.D.shape[1], len(identity)))
        is_line = np.ones(len(inputs), dtype=bool)
        for j in np.flatnonzero(self.delays == 0):
            source = self.system.taps[j].input
            inputs[j] = u[source] + identity[layout.loads][source]
            is_line[j] = False
        inputs[is_line] = np.delete(lines, [len(self.lagging)] if self.echo else [], axis=0)
        by_states = np.vstack([model.A, model.C]) @ identity[layout.plant]
        rows = by_states + np.vstack([model.B, model.D]) @ inputs
        rows[model.order :, layout.path] = self._path.C
        rows[model.order :, layout.path_inputs] = self._path.D
        return rows

    @cached_property
    def _law_reads(self) -> np.ndarray:
        """From [q; u] to the law's [states, set-points, side input, measurements, controls]."""
        layout = self.layout
        identity = np.eye(self._u.shape[1])
        measurements = self._plant_rows(self._u)[self.model.order :][: self.measured]
        if layout.noise.stop > layout.noise.start:
            measurements = measurements + identity[layout.noise]
        side = identity[layout.measured_load]
        if self.echo:
            side = identity[[layout.a.start + len(self.lagging)]]
        known = [identity[layout.law], identity[layout.setpoints], side]
        return np.vstack([*known, measurements, self._u])

    def _with_echo_of_a_sample(self, reads: np.ndarray, period: float) -> np.ndarray:
        """A line that fits held controls has each one's value in the middle of its sample."""
        reads = reads.copy()
        row = self.law_order + len(self.controlled)
        reads[row, self.layout.b.start + len(self.lagging)] = period / 2
        return reads

    @cached_property
    def _without_law(self) -> np.ndarray:
        """[flow; jump; readout] on [q; u], with zeros where the controller's equations belong."""
        layout, order = self.layout, self.model.order
        identity = np.eye(self._u.shape[1])
        size = layout.Y2.stop
        rows = np.zeros((2 * size + layout.Y2.stop - layout.Y2.start, len(identity)))
        flow, jump, readout = np.split(rows, [size, 2 * size])

        acting = self._u
        if self.timing.dt:
            acting = identity[layout.held_controls]
            jump[layout.held_controls] = self._u - acting
        if self.model.is_discrete:
            plant = self._plant_rows(self._u)
            outputs = identity[layout.held_outputs]
            jump[layout.plant] = plant[:order] - identity[layout.plant]
            jump[layout.held_outputs] = plant[order:] - outputs
        else:
            flow[layout.plant], outputs = np.split(self._plant_rows(acting), [order])

        inputs = acting[: self.system.inputs] + identity[layout.loads]
        echoed = acting[: bool(self.echo)]
        signals = np.vstack([outputs, inputs, echoed, identity[layout.held_wanted]])
        readout[: len(signals)] = signals
        readout[list(self.controlled)] -= identity[layout.setpoints]
        flow[layout.path, layout.path] = self._path.A
        flow[layout.path, layout.path_inputs] = self._path.B
        if self.driven:
            flow[layout.setpoints.start : layout.slopes.start] = identity[layout.slopes]
        flow[layout.a] = identity[layout.b]
        flow[layout.Y2] = identity[layout.Y1]
        return rows

    def closed(self, law: System, sides: np.ndarray, period: float = 0.0) -> Equations:
        """The loop under this law, with its limiters on these sides. The period is in ticks."""
        layout = self.layout
        size = layout.Y2.stop
        reads = self._law_reads
        if self.echo and period:
            reads = self._with_echo_of_a_sample(reads, period)
        states = np.concatenate([law.A, law.B], axis=1) @ reads
        wanted = np.concatenate([law.C, law.D], axis=1) @ reads

        rows = self._without_law.copy()
        jump = rows[size : 2 * size]
        if self.timing.dt:
            jump[layout.law] = states - reads[: self.law_order]
        else:
            rows[layout.law] = states
        if self.is_limited:
            identity = np.eye(rows.shape[1])
            if self.timing.dt:
                jump[layout.held_wanted] = wanted - identity[layout.held_wanted]
            else:
                rows[-self.controls :] = wanted
            passed = np.where(sides[:, None], identity[layout.limits], wanted)
            for gate in np.flatnonzero(sides == SLIDING):
                passed[gate] = wanted[gate] + wanted[gate + 1]
            wanted = passed
        rows[layout.Y1] = rows[2 * size :]

        # u = F q + M u, where M is the feedthrough of a plant, or of a cascade's inner controller.
        u = wanted[:, :size]
        M = wanted[:, size:]
        if M.any():
            u = np.linalg.solve(np.eye(self.controls) - M, u)
        rows = rows[:, :size] + rows[:, size:] @ u
        return Equations(rows[:size], rows[size : 2 * size], rows[2 * size :])
