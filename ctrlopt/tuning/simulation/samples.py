"""Plant and controller on one grid of frequencies, which can be refined."""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.linear.stacks import product

from .interfaces import Feedback, Spectrum
from .spectrum import near_resonances

# A dead time's phase cannot be followed if it turns by more than this between points, in radians.
FOLLOWED_TURN = 0.5
# The grid's ends stand for 0 and infinity once the loop's gain is this factor from 1, or level.
_FAR_FROM_CROSSOVER = 1e5
# A gain is not level if it changes by this factor from an end to its neighbour.
_SLOPING = 1.3
# Until then the grid grows by these factors, up to so many times.
_EXTENSION = np.logspace(0.25, 6, 24)
_MOST_EXTENSIONS = 8
# A search needs so many points between the top of a controller's resonance and its -3 dB.
_POINTS_IN_A_HALF_WIDTH = 2
# A dead time within the controller is followed in steps of so many radians, while a loop's gain is
# above the first share in a search and the second in the final check, for up to so many points.
_ECHO_STEP = 0.2
_NOTICEABLE_ECHO = 0.12
_FINAL_ECHO = 0.01
_MOST_ECHO_POINTS = 20_000


def coarse_points(omega: np.ndarray, delay: float) -> np.ndarray:
    """For each point, whether the grid skips turns of the dead time on both sides of it."""
    skips = (omega[1:] - omega[:-1]) * delay > FOLLOWED_TURN
    return np.concatenate([[False], skips[:-1] & skips[1:], skips[-1:]])


class LoopSamples:
    """The plant's grid, with points added for this controller.

    Attributes:
        omega, points: Shape (n,): the frequencies, rising, and the values of s or z.
        G: Shape (n, outputs, inputs): the plant.
        K: Shape (n, inputs, outputs): the controller, in u = -K y.
        echo: A dead time within the controller, or 0.
        echo_points: The frequencies that were added to follow its turns.
        follows_echo: Whether it took few enough.
    """

    def __init__(self, spectrum: Spectrum, controller: Feedback) -> None:
        self.spectrum = spectrum
        self.controller = controller
        self.omega = spectrum.omega
        self.points = spectrum.points
        self.G = spectrum.response
        self.K = controller.feedback(self.points)
        self._loop = product(self.K, self.G)
        self._extend()
        resonances = controller.resonances()
        if len(resonances) and (spectrum.density > 1 or not self._resolves(resonances)):
            near = near_resonances(resonances, spectrum.density)
            self._add(np.setdiff1d(near[near < self.omega[-1]], self.omega))
        self.echo = controller.side_input.echo if controller.side_input else 0.0
        self.echo_points = np.empty(0)
        self.follows_echo = not self.echo or self._follow_echo()

    @property
    def is_single_loop(self) -> bool:
        return self.G[0].size == 1

    def loop_gain(self) -> np.ndarray:
        """K G: the loop opened at the plant's input."""
        return self._loop

    def skips_turns(self) -> np.ndarray:
        """Shape (n - 1,): whether the dead time's phase turns too far to follow in an interval."""
        return (self.omega[1:] - self.omega[:-1]) * self.spectrum.delay > FOLLOWED_TURN

    def subdivide(self, intervals: np.ndarray, parts: int | np.ndarray) -> None:
        """Cut each of these intervals, given as a mask or as indices, into equal ratios."""
        low = self.omega[:-1][intervals, None]
        high = self.omega[1:][intervals, None]
        if len(low):
            shares = np.arange(1, np.max(parts)) / np.broadcast_to(parts, len(low))[:, None]
            self._add((low * (high / low) ** shares)[shares < 1])

    def _follow_echo(self) -> bool:
        """Add points for each turn of the dead times, for as long as the inner loop shows them."""
        inner_gain = np.abs(self.controller.inner_loop(self.points))
        least = _FINAL_ECHO if self.spectrum.density > 1 else _NOTICEABLE_ECHO
        shows = np.flatnonzero(np.maximum(inner_gain, np.abs(self._loop[:, 0, 0])) > least)
        last = shows[-1] + 1 if len(shows) else 0
        turns = np.diff(self.omega[: last + 1]) * max(self.echo, self.spectrum.delay)
        parts = np.ceil(turns / _ECHO_STEP)
        kept = np.flatnonzero(np.cumsum(parts) <= _MOST_ECHO_POINTS)
        beyond = inner_gain[len(kept) + 1 :]
        omega = self.omega
        spans = [
            np.linspace(omega[k], omega[k + 1], int(parts[k]) + 1)[1:-1]
            for k in kept[parts[kept] > 1]
        ]
        if spans:
            self.echo_points = np.concatenate(spans)
            self._add(self.echo_points)
        return bool(beyond.max(initial=0.0) <= _NOTICEABLE_ECHO)

    def _resolves(self, resonances: np.ndarray) -> bool:
        """Whether the grid is fine enough around these poles for a search."""
        above = np.searchsorted(self.omega[:-1], resonances.imag)
        spacing = self.omega[above] - self.omega[above - 1]
        return bool((_POINTS_IN_A_HALF_WIDTH * np.abs(spacing) < -resonances.real).all())

    def _extend(self) -> None:
        """The plant's grid suits its own corners, but a controller can cross over anywhere."""
        for _ in range(_MOST_EXTENSIONS):
            ends = np.abs(self._loop[[0, 1, -2, -1]]).sum(axis=(1, 2))
            first, second, last_but_one, last = ends.tolist()
            if _SLOPING * second < first < _FAR_FROM_CROSSOVER:
                self._add(self.omega[0] / _EXTENSION)
            elif not self.spectrum.dt and last_but_one / _SLOPING > last > 1 / _FAR_FROM_CROSSOVER:
                self._add(self.omega[-1] * _EXTENSION)
            else:
                return

    def _add(self, omega: np.ndarray) -> None:
        points = self.spectrum.points_at(omega)
        order = np.argsort(np.append(self.omega, omega))
        self.omega = np.concatenate([self.omega, omega])[order]
        self.points = np.concatenate([self.points, points])[order]
        self.G = np.concatenate([self.G, self.spectrum.at(omega)])[order]
        self.K = np.concatenate([self.K, self.controller.feedback(points)])[order]
        self._loop = product(self.K, self.G)
