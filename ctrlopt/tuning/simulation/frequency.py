"""One closed loop over frequency: its stability, peaks, margins and speed."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.case import GainCrossover, LoopName, Sensitivity
from ctrlopt.tuning.linear.stacks import magnitude, product, sensitivity

from .ensemble_view import EnsembleView
from .interfaces import Feedback, OpenLoop, Spectrum
from .kernels import band_peaks
from .refinement import follow_dead_time, resolve_curves
from .samples import LoopSamples
from .stability import is_stable

# |C S| has no bound if it still grows by this factor between the last two points of the grid.
_STILL_GROWING = 1.5
# At an end of the grid, a phase within this many radians of -180° is a crossover.
_ON_THE_AXIS = 1e-4
# A gain margin whose logarithm exceeds this comes from the grid's far tail, and is infinite.
_LARGEST_LOG_MARGIN = 13
# The loop starts to lag where S has moved by this share, and stops acting where this share is left.
_LAGGING = 0.5
_ACTING = 0.2
# A loop with dead time whose gain stays above this never stops acting.
_LASTING_GAIN = 0.05


class Speeds(NamedTuple):
    """The frequencies at which a closed loop starts to lag, and has all but stopped acting."""

    slow: float
    fast: float


class FrequencyView:
    """The `FrequencyCase` of a controller around a plant's spectrum.

    A fitted plant's loop is stable only if it is so with all plausible plants, and its peaks are
    the highest of them all.

    Args:
        edges: Peaks are reported for each band between these frequencies.

    Attributes:
        plausible: The loops around the plausible plants, if there are any.
    """

    def __init__(
        self, spectrum: Spectrum, controller: Feedback, edges: np.ndarray | None = None
    ) -> None:
        self.spectrum = spectrum
        self.controller = controller
        self.edges = np.empty(0) if edges is None else edges
        self._read_loops: dict[tuple[LoopName, bool], list[OpenLoop]] = {}
        with np.errstate(all="ignore"):
            self.samples = LoopSamples(spectrum, controller)
            is_final_check = spectrum.density > 1
            if is_final_check:
                follow_dead_time(self.samples)
            self.stable = is_stable(self.samples)
            if self.stable and is_final_check:
                resolve_curves(self.samples)
            self.plausible: EnsembleView | None = None
            if self.stable and spectrum.plausible is not None:
                self.plausible = EnsembleView(spectrum.plausible, self.samples, self.edges)
                self.stable = bool(self.plausible.stable.all())

    def open_loops(self, loop: LoopName = None, *, one_at_a_time: bool) -> list[OpenLoop]:
        """The controller's `open_loops` on this grid."""
        return self.controller.open_loops(
            self.samples.G, self.samples.K, loop, one_at_a_time=one_at_a_time
        )

    def peaks(self, function: Sensitivity, loop: LoopName = None) -> list[float]:
        """The peak in each band of each loop."""
        function = Sensitivity(function)  # A user's metric may give the name.
        _, outputs, inputs = self.samples.G.shape
        if function is Sensitivity.CS and loop is None and outputs == inputs > 1:
            loop = "input"  # Both sides have the same noise gain.
        found = []
        for opened in self._loops_for_metrics(loop, one_at_a_time=False):
            size = magnitude(_closed(opened, function))
            peaks = np.zeros(len(self.edges) + 1)
            band_peaks(self.samples.omega, size, self._is_coarse, self.edges, peaks)
            if self.plausible is not None:
                peaks = np.maximum(peaks, self.plausible.peaks(function).max(axis=0))
            may_be_unbounded = function is Sensitivity.CS and self.controller.ideal
            if may_be_unbounded and size[-1] > _STILL_GROWING * size[-2]:
                peaks[-1] = math.inf
            found += peaks.tolist()
        return found

    def gain_margins(self, loop: LoopName = None) -> list[float]:
        """For each loop, the least factor up or down that brings it to -1."""
        margins = []
        for log in self._logarithms(loop):
            # The phase also changes sign where it wraps from -π to π.
            unwrapped = np.abs(np.diff(log.imag)) < math.pi
            k, share = _sign_changes(log.imag, unwrapped)
            between_points = log.real[k] + share * (log.real[k + 1] - log.real[k])
            on_the_axis = log.imag == 0
            on_the_axis[[0, -1]] = np.abs(log.imag[[0, -1]]) < _ON_THE_AXIS
            at_points = log.real[on_the_axis]
            nearest = np.abs(np.append(between_points, at_points)).min(initial=math.inf)
            margins.append(math.exp(nearest) if nearest < _LARGEST_LOG_MARGIN else math.inf)
        return margins

    def crossovers(self, loop: LoopName = None) -> list[GainCrossover]:
        """For each loop, the crossover with the least phase margin."""
        omega = self.samples.omega
        found = []
        for log in self._logarithms(loop):
            k, share = _sign_changes(log.real)
            turn = np.angle(np.exp(log[k + 1] - log[k]))
            phase = log.imag[k] + share * turn
            margins = np.abs(np.angle(np.exp(1j * phase), deg=True))
            frequencies = omega[k] * (omega[k + 1] / omega[k]) ** share
            crossovers = map(GainCrossover, margins.tolist(), frequencies.tolist())
            found.append(min(crossovers, default=GainCrossover(math.inf, math.nan)))
        return found

    @cached_property
    def speeds(self) -> Speeds:
        """The range of frequencies that a simulation has to resolve."""
        each = [self._speeds_of(opened.L) for opened in self.open_loops(one_at_a_time=False)]
        return Speeds(min(speeds.slow for speeds in each), max(speeds.fast for speeds in each))

    def _speeds_of(self, L: np.ndarray) -> Speeds:
        omega = self.samples.omega
        S = sensitivity(L)
        lag = magnitude(S - S[0])
        slow = float(omega[np.argmax(lag > _LAGGING * min(lag.max(), 1))])
        delay = self.spectrum.delay
        if delay and not self.spectrum.dt and magnitude(L[-1:])[0] > _LASTING_GAIN:
            return Speeds(slow, max(6 / delay, slow))  # About one turn of the dead time's phase.
        action = magnitude(S - S[-1])
        acting = action > _ACTING * min(action.max(), 1)
        return Speeds(slow, float(omega[::-1][np.argmax(acting[::-1])]))

    @cached_property
    def _is_coarse(self) -> np.ndarray:
        """For each point, whether the grid skips turns of the dead time on both sides of it."""
        skips = self.samples.skips_turns()
        return np.concatenate([[False], skips[:-1] & skips[1:], skips[-1:]])

    def _loops_for_metrics(self, loop: LoopName, *, one_at_a_time: bool) -> list[OpenLoop]:
        """The open loops, at their worst phase wherever the grid cannot follow the dead time."""
        key = loop, one_at_a_time and not self.samples.is_single_loop
        if key not in self._read_loops:
            loops = self.open_loops(loop, one_at_a_time=one_at_a_time)
            if self.spectrum.delay and self.samples.is_single_loop:
                # Between such points the curve passes the negative axis, so count it as there.
                coarse = self._is_coarse[:, None, None]
                loops = [OpenLoop(np.where(coarse, -np.abs(L), L), C) for L, C in loops]
            self._read_loops[key] = loops
        return self._read_loops[key]

    def _logarithms(self, loop: LoopName) -> list[np.ndarray]:
        """log(-L): its real part is 0 at a gain crossover, its imaginary part at a phase one."""
        loops = self._loops_for_metrics(loop, one_at_a_time=True)
        return [np.log(1e-300 - opened.L[:, 0, 0]) for opened in loops]  # Finite even for L = 0.


def _closed(opened: OpenLoop, function: Sensitivity) -> np.ndarray:
    S = sensitivity(opened.L)
    if function is Sensitivity.S:
        return S
    return product(opened.L if function is Sensitivity.T else opened.C, S)


def _sign_changes(
    values: np.ndarray, allowed: np.ndarray | bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The allowed intervals in which values change sign, and how far along each they do."""
    k = np.flatnonzero((values[1:] * values[:-1] < 0) & allowed)
    return k, values[k] / (values[k] - values[k + 1])
