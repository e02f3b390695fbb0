"""A closed loop as one autonomous linear system, for as long as no limit is reached or left.

Its state is

    q = [plant, controller, held signals, set-points, loads, limits, a, b, Y₁, Y₂]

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
from ctrlopt.tuning.linear.system import System

from .interfaces import Timing
from .record import SLIDING


class Layout(NamedTuple):
    """Where each part lies in q."""

    plant: slice
    law: slice
    held_outputs: slice
    held_controls: slice
    held_wanted: slice
    setpoints: slice
    loads: slice
    limits: slice
    a: slice
    b: slice
    Y1: slice
    Y2: slice


class Equations(NamedTuple):
    """Matrices that act on q.

    Attributes:
        readout: It gives the signals: [outputs less their set-points, inputs with their loads],
            and then what enters each limiter, if anything is limited.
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

    @cached_property
    def delays(self) -> np.ndarray:
        """Of each tap, with the time for computing."""
        return np.array([tap.delay + self.timing.computing_delay for tap in self.system.taps])

    @cached_property
    def lagging(self) -> np.ndarray:
        """The taps that have a dead time. Each has a line, and the remainder's lines follow."""
        return np.flatnonzero(self.delays)

    @cached_property
    def lagging_inputs(self) -> np.ndarray:
        return np.array([self.system.taps[j].input for j in self.lagging], dtype=np.int64)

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
        return float(self.delays.max() + lags[:-1].sum()) + samples * self.timing.dt

    @cached_property
    def layout(self) -> Layout:
        outputs, inputs = self.model.D.shape
        lines = inputs - len(self.delays) + len(self.lagging)
        held = self.controls if self.timing.dt else 0
        limits = self.controls if self.is_limited else 0
        signals = outputs + self.system.inputs + limits
        sizes = [
            self.model.order,
            self.law_order,
            outputs if self.model.is_discrete else 0,
            held,
            min(held, limits),
            len(self.controlled),
            self.system.inputs,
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
        inputs[is_line] = lines
        by_states = np.vstack([model.A, model.C]) @ identity[layout.plant]
        return by_states + np.vstack([model.B, model.D]) @ inputs

    @cached_property
    def _law_reads(self) -> np.ndarray:
        """From [q; u] to the controller's [states, set-points, measurements, controls]."""
        layout = self.layout
        identity = np.eye(self._u.shape[1])
        measurements = self._plant_rows(self._u)[self.model.order :][: self.measured]
        return np.vstack([identity[layout.law], identity[layout.setpoints], measurements, self._u])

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
        signals = np.vstack([outputs, inputs, identity[layout.held_wanted]])
        readout[: len(signals)] = signals
        readout[list(self.controlled)] -= identity[layout.setpoints]
        flow[layout.a] = identity[layout.b]
        flow[layout.Y2] = identity[layout.Y1]
        return rows

    def closed(self, law: System, sides: np.ndarray) -> Equations:
        """The loop under this law, with its limiters on these sides."""
        layout = self.layout
        size = layout.Y2.stop
        reads = self._law_reads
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
