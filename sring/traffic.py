"""Arrival probabilities, and the days of traffic that follow from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import one_of

from .building import DEFAULT_P, floors_of, sites_of
from .checks import finite_numbers

# A day is handed out in pieces of at most this many steps, so that memory stays constant and
# Python gets to see Ctrl-C between two pieces.
PIECE_STEPS = 2**18
# A random day of up to this many steps (16 MB) is kept. A longer one is drawn anew on each pass.
_MAX_KEPT_STEPS = 2**24
# All arrivals at once take a byte a step, and twice that while they are drawn.
_MAX_LISTED_STEPS = 10**8
# The waits of single passengers take up to 400 MB on a day of this length.
MAX_STEPS_WITH_PASSENGERS = 10**7
# Periods times sites, at 8 bytes each.
_MAX_PROBABILITIES = 10**7
# How far a rush hour has risen from the base to the peak, in each of the day's nine periods.
_RUSH_PROFILE = (0, 0.25, 0.5, 0.75, 1, 0.75, 0.5, 0.25, 0)
# At lunch people first go down, and come back up while the last are still leaving.
_LEAVING_PROFILE = (0, 0.5, 1, 0.75, 0.5, 0.25, 0, 0, 0)
_RETURNING_PROFILE = _LEAVING_PROFILE[::-1]


def probabilities(p: ArrayLike, sites: int) -> np.ndarray:
    """Any form of `p` as shape (periods, sites), with one period if traffic never changes."""
    given = finite_numbers("p", p)
    is_steady = given.shape in ((), (sites,))
    has_periods = given.ndim == 2 and len(given) > 0 and given.shape[1] in (1, sites)
    if not (is_steady or has_periods):
        raise ValueError(
            f"p must be one number, one for each of the {sites} sites, or of shape "
            f"(periods, {sites}); got shape {given.shape}. A building of f floors has 2f - 2 sites."
        )
    if has_periods and len(given) * sites > _MAX_PROBABILITIES:
        raise ValueError(
            f"p may have up to {_MAX_PROBABILITIES // sites:,} periods on {sites} sites; "
            f"got {len(given):,}."
        )
    outside = given[(given < 0) | (given > 1)]
    if outside.size:
        raise ValueError(f"p is a probability and must lie in [0, 1]; got {outside[0]}.")
    table = np.atleast_2d(given) * np.ones(sites)
    if (table == table[0]).all():
        table = table[:1]
    table.flags.writeable = False
    return table


def up_peak(floors: int, *, base: float = 0.1, peak: float = 0.8) -> np.ndarray:
    """A morning, as `p` for a ring: calls at the lobby rise from `base` to `peak` and fall back."""
    return _rush_hours(base, peak, np.outer(_RUSH_PROFILE, _is_lobby(floors)))


def down_peak(floors: int, *, base: float = 0.1, peak: float = 0.5) -> np.ndarray:
    """An evening, as `p` for a ring: calls to go down rise from `base` to `peak` and fall back."""
    return _rush_hours(base, peak, np.outer(_RUSH_PROFILE, _leads_down(floors)))


def lunch(floors: int, *, base: float = 0.1, down: float = 0.3, up: float = 0.6) -> np.ndarray:
    """Midday, as `p` for a ring: calls to go down rise to `down`, then the lobby's to `up`."""
    leaving = np.outer(_LEAVING_PROFILE, _leads_down(floors))
    returning = np.outer(_RETURNING_PROFILE, _is_lobby(floors))
    return _rush_hours(base, np.where(_is_lobby(floors), up, down), leaving + returning)


# The patterns that users can name. Each is called as `pattern(floors)` or with `base=`.
RUSH_HOURS: dict[str, Callable[..., np.ndarray]] = {
    "up-peak": up_peak,
    "lunch": lunch,
    "down-peak": down_peak,
}
STEADY = "steady"


def named_traffic(name: str, sites: int, base: float | None = None) -> ArrayLike:
    """`p` for "steady" or one of the `RUSH_HOURS`. `base` is the probability outside the peaks."""
    pattern = one_of("traffic", name, {STEADY: None, **RUSH_HOURS})
    if pattern is None:
        return DEFAULT_P if base is None else base
    floors = floors_of(sites)
    if floors is None:
        raise ValueError(f"{name} needs a building with floors, which {sites} sites are not.")
    return pattern(floors) if base is None else pattern(floors, base=base)


def _is_lobby(floors: int) -> np.ndarray:
    return np.arange(sites_of(floors)) == 0


def _leads_down(floors: int) -> np.ndarray:
    sites = sites_of(floors)
    return np.arange(sites) >= sites // 2


def _rush_hours(base: float, peak: float | np.ndarray, level: np.ndarray) -> np.ndarray:
    """Traffic that is `base` where `level`, of shape (periods, sites), is 0, and `peak` at 1."""
    return probabilities((1 - level) * base + level * peak, level.shape[1])


class Day(ABC):
    """The customers of one day, which are the same under every policy.

    Attributes:
        customers: Who waits at the start, a bit a site.
        steps: The length of the day.
    """

    def __init__(self, customers: np.ndarray, steps: int) -> None:
        self.customers = customers
        self.steps = steps

    @property
    @abstractmethod
    def arrivals(self) -> np.ndarray:
        """Whether a customer arrives at the visited site, a bit a step."""

    @abstractmethod
    def origin(self) -> tuple[np.ndarray, ...]:
        """The arrays that the day follows from, which tell it from other days."""

    def require_at_most(self, steps: int, purpose: str) -> None:
        """Refuse a day that is too long for something that holds all of it in memory."""
        if self.steps > steps:
            raise ValueError(
                f"{purpose} needs a day of at most {steps:,} steps; this one has {self.steps:,}. "
                "Use a shorter day, and more of them."
            )

    def require_passengers_fit(self) -> None:
        self.require_at_most(MAX_STEPS_WITH_PASSENGERS, "Following each passenger's wait")

    def pieces(self) -> Iterator[np.ndarray]:
        """The arrivals, in pieces that each begin with the pointer on site 0."""
        for start, stop in self._piece_bounds():
            yield self.arrivals[start:stop]

    def _piece_bounds(self) -> Iterator[tuple[int, int]]:
        sites = len(self.customers)
        length = PIECE_STEPS // sites * sites
        for start in range(0, self.steps, length):
            yield start, min(start + length, self.steps)


class RecordedDay(Day):
    """A day that is given bit by bit."""

    def __init__(self, customers: np.ndarray, arrivals: np.ndarray) -> None:
        super().__init__(customers, len(arrivals))
        self._arrivals = arrivals

    @property
    def arrivals(self) -> np.ndarray:
        return self._arrivals

    def origin(self) -> tuple[np.ndarray, ...]:
        return self.customers, self.arrivals


class RandomDay(Day):
    """A day that follows from arrival probabilities, of shape (periods, sites), and a seed."""

    def __init__(self, traffic: np.ndarray, steps: int, seed: np.random.SeedSequence) -> None:
        self._traffic = traffic
        self._seed = seed
        super().__init__(self._draw_customers(np.random.default_rng(seed)), steps)

    @cached_property
    def arrivals(self) -> np.ndarray:
        self.require_at_most(_MAX_LISTED_STEPS, "A list of all arrivals")
        return np.concatenate(list(self._draw_pieces()))

    def origin(self) -> tuple[np.ndarray, ...]:
        return self._traffic, self._seed.generate_state(2)

    def pieces(self) -> Iterator[np.ndarray]:
        return super().pieces() if self.steps <= _MAX_KEPT_STEPS else self._draw_pieces()

    def _draw_customers(self, rng: np.random.Generator) -> np.ndarray:
        p = self._traffic[0]
        return (rng.random(len(p)) < p).view(np.uint8)

    def _draw_pieces(self) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(self._seed)
        rng.random(len(self.customers))  # Skips the numbers that drew the first customers.
        for start, stop in self._piece_bounds():
            p = self._step_probabilities(start, stop)
            yield (rng.random(stop - start) < p).view(np.uint8)

    def _step_probabilities(self, start: int, stop: int) -> np.ndarray | float:
        """The arrival probability in each step of a piece, or one number for all of them."""
        if np.ptp(self._traffic) == 0:
            return self._traffic[0, 0]
        periods, sites = self._traffic.shape
        # A period consists of whole laps, and the day's last lap may be cut short.
        laps_in_day = (self.steps - 1) // sites + 1
        laps = np.arange(start // sites, (stop - 1) // sites + 1)
        period_of_lap = (laps * float(periods) / laps_in_day).astype(int)
        in_visiting_order = self._traffic[:, -np.arange(sites)]
        return in_visiting_order.take(period_of_lap, axis=0).ravel()[: stop - start]
