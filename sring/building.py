"""What the simulators and the exact methods need to know of a ring, apart from its day."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctrlopt.core.checks import whole_number
from ctrlopt.core.formatting import format_count, format_number

MAX_SITES = 1000
# The paper's case, which is the ring that users get by default.
DEFAULT_SITES = 6
DEFAULT_CARS = 2
DEFAULT_P = 0.3
DEFAULT_STEPS = 10_000

# A car moves one site a lap, so in a tall building it hardly gets round in the paper's day.
_LAPS_A_DAY = 1000
_TRAFFIC_DIGITS = 6


def default_steps(sites: int) -> int:
    """The length of a day that grows with the building."""
    return max(DEFAULT_STEPS, _LAPS_A_DAY * sites)


def sites_of(floors: int) -> int:
    """Each floor has a site for going up and one for going down, except the two ends."""
    return 2 * whole_number("floors", floors, least=2, most=MAX_SITES // 2 + 1) - 2


def floors_of(sites: int) -> int | None:
    """The inverse of `sites_of`. An odd number of sites has no floors."""
    return None if sites % 2 else sites // 2 + 1


@dataclass(frozen=True, eq=False)
class Building:
    """A ring's sites, cars and traffic, as checked values.

    A pointer visits one site a step, backwards round the ring from site 0. A *lap* is the `sites`
    steps in which it visits each site once.

    Attributes:
        traffic: The arrival probabilities, shape (periods, sites). None if they are unknown, as
            for a recorded day.
        importance: The cost of a waiting customer at each site, shape (sites,).
    """

    sites: int
    cars: int
    traffic: np.ndarray | None
    importance: np.ndarray

    @property
    def floors(self) -> int | None:
        return floors_of(self.sites)

    @property
    def site_labels(self) -> list[str]:
        """The floor and direction of each site, where floor 0 is the lobby."""
        if self.floors is None:
            return [f"site {site}" for site in range(self.sites)]
        top = self.floors - 1
        going_up = [f"floor {floor} up" for floor in range(top)]
        going_down = [f"floor {floor} down" for floor in range(top, 0, -1)]
        return going_up + going_down

    @property
    def initial_cars(self) -> np.ndarray:
        """Where the cars stand at the start of a day, a bit a site."""
        return (np.arange(self.sites) < self.cars).view(np.uint8)

    def visited_sites(self, start: int, stop: int) -> np.ndarray:
        """The site that each of the steps from `start` up to `stop` visits."""
        return -np.arange(start, stop) % self.sites

    @property
    def first_visits(self) -> np.ndarray:
        """The step in which each site is first visited, shape (sites,)."""
        return -np.arange(self.sites) % self.sites

    @cached_property
    def is_weighted(self) -> bool:
        """Whether a waiting customer costs anything but 1 at some site."""
        return bool((self.importance != 1).any())

    @cached_property
    def sites_differ(self) -> bool:
        """Whether importance or the known traffic differs between sites."""
        if np.ptp(self.importance) > 0:
            return True
        return self.traffic is not None and bool(np.ptp(self.traffic, axis=1).any())

    @property
    def traffic_changes(self) -> bool:
        """Whether the traffic is known to change over the day."""
        return self.traffic is not None and len(self.traffic) > 1

    @property
    def p(self) -> float | np.ndarray | None:
        """The traffic without the axes along which it is constant, as a user would give it."""
        if self.traffic is None or self.traffic_changes:
            return self.traffic
        by_site = self.traffic[0]
        return by_site if np.ptp(by_site) > 0 else float(by_site[0])

    def known_traffic(self, purpose: str) -> np.ndarray:
        """`traffic`, or an error that says that `purpose`, a plural, needs it."""
        if self.traffic is None:
            raise ValueError(
                f"{purpose} need the arrival probability, which a recorded day does not give. "
                "Pass p along with the arrivals."
            )
        return self.traffic

    def describe(self, steps: int, traffic: str | None = None) -> str:
        """The ring in one line, for a day of this length. `traffic` replaces the words for its own.

        A stored study knows its problem by these words, so they must not change.
        """
        sites = f"{self.sites} sites"
        if self.floors is not None:
            sites += f" ({self.floors} floors)"
        traffic = traffic or self._describe_traffic()
        parts = [f"S-Ring of {sites}", format_count(self.cars, "car"), traffic]
        if self.is_weighted:
            parts.append("sites weighted")
        parts.append(f"{steps:,} steps")
        return ", ".join(parts)

    def _describe_traffic(self) -> str:
        if self.traffic is None:
            return "recorded arrivals"
        lowest = format_number(self.traffic.min(), _TRAFFIC_DIGITS)
        highest = format_number(self.traffic.max(), _TRAFFIC_DIGITS)
        if self.traffic_changes:
            return f"p = {lowest} to {highest} by time of day"
        if np.ptp(self.traffic) > 0:
            return f"p = {lowest} to {highest} by site"
        return f"p = {lowest}"
