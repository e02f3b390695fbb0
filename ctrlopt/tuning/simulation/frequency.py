"""One closed loop over frequency: its stability, peaks, margins and speed."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.case import GainCrossover, LoopName, Sensitivity, Weighting
from ctrlopt.tuning.linear.stacks import magnitude, product, sensitivity

from .disks import LoopDisks
from .ensemble_view import EnsembleView
from .interfaces import Feedback, OpenLoop, Spectrum
from .kernels import band_peaks
from .poles import closed_loop_poles
from .refinement import follow_dead_time, resolve_curves
from .samples import LoopSamples, coarse_points
from .spectrum import near_resonances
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
# For the poles, an ideal derivative gets a filter that lags by this many radians at most.
_INSTANT = 1e-6


class Speeds(NamedTuple):
    """The frequencies at which a closed loop starts to lag, and has all but stopped acting."""

    slow: float
    fast: float


class FrequencyView:
    """The `FrequencyCase` of a controller around a plant's spectrum.

    A fitted plant's loop is stable only if it is so with all plausible plants, and its peaks are
    the highest of them all. The same holds for a measured or identified plant and all responses in
    its disks, whose `rims` each count as a loop for the margins.

    Args:
        edges: Peaks are reported for each band between these frequencies.

    Attributes:
        plausible: The loops around the plausible plants, if there are any.
        disks: Where the loop around such a plant may lie.
    """

    def __init__(
        self, spectrum: Spectrum, controller: Feedback, edges: np.ndarray | None = None
    ) -> None:
        self.spectrum = spectrum
        self.controller = controller
        self.edges = np.empty(0) if edges is None else edges
        self._read_loops: dict[tuple[LoopName, bool], list[OpenLoop]] = {}
        self._sizes: dict[tuple[Sensitivity, LoopName], list[np.ndarray]] = {}
        with np.errstate(all="ignore"):
            self.samples = LoopSamples(spectrum, controller)
            is_final_check = spectrum.density > 1
            if is_final_check:
                follow_dead_time(self.samples)
            self.stable = is_stable(self.samples)
            if self.stable and is_final_check:
                resolve_curves(self.samples)
            self.disks = LoopDisks(self.samples, self._is_coarse) if spectrum.has_disks else None
            if self.stable and self.disks is not None:
                self.stable = self.disks.decide
            self.plausible: EnsembleView | None = None
            if self.stable and spectrum.plausible is not None:
                self.plausible = EnsembleView(spectrum.plausible, self.samples, self.edges)
                self.stable = bool(self.plausible.stable.all())

    def open_loops(self, loop: LoopName = None, *, one_at_a_time: bool) -> list[OpenLoop]:
        """The controller's `open_loops` on this grid."""
        return self.controller.open_loops(
            self.samples.G, self.samples.K, loop, one_at_a_time=one_at_a_time
        )

    @property
    def omega(self) -> np.ndarray:
        return self.samples.omega

    def sizes(self, function: Sensitivity, loop: LoopName = None) -> list[np.ndarray]:
        """The magnitude, or the largest singular value, of each loop on the grid."""
        function = Sensitivity(function)  # A user's metric may give the name.
        if (function, loop) not in self._sizes:
            self._sizes[function, loop] = self._worst_sizes(function, loop)
        return self._sizes[function, loop]

    def _worst_sizes(self, function: Sensitivity, loop: LoopName) -> list[np.ndarray]:
        if self.disks is None:
            return list(map(magnitude, self._closed(function, loop)))
        if loop is not None:
            self.open_loops(loop, one_at_a_time=False)  # It refuses a loop that is not there.
        return [self.disks.size(function)]

    def _closed(self, function: Sensitivity, loop: LoopName) -> list[np.ndarray]:
        _, outputs, inputs = self.samples.G.shape
        if function is Sensitivity.GS:
            (opened,) = self.read_loops("input", one_at_a_time=False)  # Its L is transposed.
            G = self.samples.G[:, self.controller.controlled]
            return [product(G, sensitivity(opened.L).swapaxes(1, 2))]
        if function is Sensitivity.CS and loop is None and outputs == inputs > 1:
            loop = "input"  # Both sides have the same noise gain.
        return [_closed(each, function) for each in self.read_loops(loop, one_at_a_time=False)]

    def peaks(self, function: Sensitivity, loop: LoopName = None) -> list[float]:
        """The peak in each band of each loop."""
        function = Sensitivity(function)
        found = []
        for size in self.sizes(function, loop):
            peaks = self._band_peaks(self.omega, size, self._is_coarse)
            if self.plausible is not None and function is not Sensitivity.GS:
                peaks = np.maximum(peaks, self.plausible.peaks(function).max(axis=0))
            may_be_unbounded = function is Sensitivity.CS and self.controller.ideal
            if may_be_unbounded and size[-1] > _STILL_GROWING * size[-2]:
                peaks[-1] = math.inf
            found += peaks.tolist()
        return found

    def weighted_peaks(
        self, function: Sensitivity, weighting: Weighting, loop: LoopName = None
    ) -> list[float]:
        """The grid gets the ends of the band, and the weight's own resonances."""
        low, high, _, denominator = weighting
        if low > self.omega[-1]:
            raise ValueError(
                f"The band starts at {low:g}, but the loop ends at {self.omega[-1]:g}."
            )
        ends = np.clip([low, high], self.omega[0], self.omega[-1])
        near = near_resonances(np.roots(denominator), self.spectrum.density)
        omega = np.unique(np.concatenate([self.omega, near, ends]).clip(*ends))
        positions = np.log(omega), np.log(self.omega)
        is_coarse = np.interp(*positions, self._is_coarse) > 0
        found = []
        for size in self.sizes(function, loop):
            weighted = weighting.gain(omega) * np.exp(np.interp(*positions, np.log(size + 1e-300)))
            found += self._band_peaks(omega, weighted, is_coarse).tolist()
        return found

    def disk_peaks(self, loop: LoopName = None) -> list[float]:
        """The peak of |S - 1/2| in each band of each loop."""
        loops = self.read_loops(loop, one_at_a_time=True)
        sizes = [magnitude(sensitivity(opened.L) - 0.5) for opened in loops]
        if self.disks is not None:
            sizes = [self.disks.farthest_sensitivity(0.5)]
        return np.ravel([self._band_peaks(self.omega, x, self._is_coarse) for x in sizes]).tolist()

    def highest(self, size: np.ndarray) -> float:
        """The peak of a curve that is given on the first points of the grid."""
        count = len(size)
        return self._band_peaks(self.omega[:count], size, self._is_coarse[:count]).max()

    def _band_peaks(self, omega: np.ndarray, size: np.ndarray, is_coarse: np.ndarray) -> np.ndarray:
        peaks = np.zeros(len(self.edges) + 1)
        band_peaks(omega, size, is_coarse, self.edges, peaks)
        return peaks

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
        found = []
        for log in self._logarithms(loop):
            frequencies, phases = _gain_crossovers(self.omega, log)
            margins = np.abs(np.angle(np.exp(1j * phases), deg=True))
            crossovers = map(GainCrossover, margins.tolist(), frequencies.tolist())
            found.append(min(crossovers, default=GainCrossover(math.inf, math.nan)))
        return found

    def delay_margins(self, loop: LoopName = None, sign: int = 1) -> list[float]:
        """For each loop, the least dead time, added or taken away, that makes a crossover -1."""
        margins = []
        for log in self._logarithms(loop):
            frequencies, phases = _gain_crossovers(self.omega, log)
            least = np.min(sign * phases % math.tau / frequencies, initial=math.inf)
            if log.real[-1] >= 0:  # The gain never falls below 1, so any dead time is too much.
                least = 0.0
            margins.append(float(least))
        return margins

    def peaks_with_delay_error(self, error: float, loop: LoopName = None) -> list[float]:
        """The peak of |S| in each band of each loop, with a dead time up to this far off."""
        found = []
        for log in self._logarithms(loop):
            nearest_phase = np.maximum(np.abs(log.imag) - self.omega * error, 0.0)
            size = 1 / np.abs(1 - np.exp(log.real + 1j * nearest_phase))
            found += self._band_peaks(self.omega, size, self._is_coarse).tolist()
        return found

    @cached_property
    def poles(self) -> np.ndarray:
        """Those of the closed loop that count, in the upper s-plane."""
        instant = _INSTANT / self.speeds.fast if self.controller.ideal else 0.0
        law = self.controller.rational_law(instant)
        return closed_loop_poles(self.spectrum.rational, law, self.spectrum.delay)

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
        return coarse_points(self.omega, self.spectrum.delay)

    def read_loops(self, loop: LoopName, *, one_at_a_time: bool) -> list[OpenLoop]:
        """The open loops, at their worst wherever the data or the grid leave them open."""
        key = loop, one_at_a_time and not self.samples.is_single_loop
        if key not in self._read_loops:
            loops = self.open_loops(loop, one_at_a_time=one_at_a_time)
            if self.disks is not None:
                loops = [OpenLoop(self.disks.nearest[:, None, None], C) for _, C in loops]
            elif self.spectrum.delay and self.samples.is_single_loop:
                # Between such points the curve passes the negative axis, so count it as there.
                coarse = self._is_coarse[:, None, None]
                loops = [OpenLoop(np.where(coarse, -np.abs(L), L), C) for L, C in loops]
            self._read_loops[key] = loops
        return self._read_loops[key]

    def _logarithms(self, loop: LoopName) -> list[np.ndarray]:
        """log(-L): its real part is 0 at a gain crossover, its imaginary part at a phase one."""
        curves = [opened.L[:, 0, 0] for opened in self.read_loops(loop, one_at_a_time=True)]
        if self.disks is not None:
            curves = list(self.disks.rims)
        return [np.log(1e-300 - L) for L in curves]  # Finite even for L = 0.


def _closed(opened: OpenLoop, function: Sensitivity) -> np.ndarray:
    S = sensitivity(opened.L)
    if function is Sensitivity.S:
        return S
    return product(opened.L if function is Sensitivity.T else opened.C, S)


def _gain_crossovers(omega: np.ndarray, log: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From log(-L): the frequencies at which |L| = 1, and the phase of -L there."""
    k, share = _sign_changes(log.real)
    turn = np.angle(np.exp(log[k + 1] - log[k]))
    return omega[k] * (omega[k + 1] / omega[k]) ** share, log.imag[k] + share * turn


def _sign_changes(
    values: np.ndarray, allowed: np.ndarray | bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The allowed intervals in which values change sign, and how far along each they do."""
    k = np.flatnonzero((values[1:] * values[:-1] < 0) & allowed)
    return k, values[k] / (values[k] - values[k + 1])
