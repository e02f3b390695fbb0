"""From the words of a command line to a ring and its policies."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from numpy.typing import ArrayLike

from ctrlopt.core.formatting import format_list
from sring.building import DEFAULT_CARS, DEFAULT_P, DEFAULT_SITES, sites_of
from sring.model import POLICY_NAMES
from sring.policies import Policy, Window
from sring.policies.saved import read_policy
from sring.ring import Ring
from sring.traffic import STEADY, named_traffic

from .files import read_arrivals

POLICY_FORMS = "greedy, balance, optimal, weights such as 1,0,-2,..., or a file from `tune --save`."


def _option(text: str, *, default: object = None, **options: Any) -> Any:
    """An option in the help's "Ring" panel. `default` is what leaving out the option means."""
    shown = True if default is None else str(default)
    return typer.Option(help=text, show_default=shown, rich_help_panel="Ring", **options)


@dataclass(frozen=True)
class RingOptions:
    """The options that every command has. None stands for one that was left out."""

    sites: Annotated[int | None, _option("Places on the ring.", default=DEFAULT_SITES)] = None
    floors: Annotated[int | None, _option("Instead of sites: f floors are 2f - 2.")] = None
    cars: Annotated[int, _option("Elevator cars.")] = DEFAULT_CARS
    p: Annotated[
        str | None,
        _option("Arrival probability: one, or one a site with commas.", default=DEFAULT_P),
    ] = None
    traffic: Annotated[
        list[str] | None,
        _option(
            "steady, up-peak, lunch or down-peak; except for simulate, also several with commas. "
            "A peak rises from p (then 0.1 by default) and falls back.",
            default=STEADY,
        ),
    ] = None
    importance: Annotated[str | None, _option("Cost of waiting at each site, with commas.")] = None
    # A float, so that people can write 1e6.
    steps: Annotated[
        float | None, _option("Length of the day.", default="1,000 a site, at least 10,000")
    ] = None
    seed: Annotated[int, _option("Chooses the day, and the search.", min=0)] = 0
    arrivals: Annotated[
        Path | None, _option("A recorded day: a text of 0 and 1, or a CSV column 'arrival'.")
    ] = None
    customers: Annotated[
        str | None,
        _option("Who waits when the record starts, such as 010010.", default="nobody"),
    ] = None

    def build_ring(self) -> Ring:
        """The ring, with the first of the traffic patterns."""
        sites = self._site_count()
        importance = None
        if self.importance is not None:
            importance = _parse_numbers("--importance", self.importance)
        p = self._arrival_probability(self._pattern_names()[0], sites)
        if self.arrivals is None:
            return self._random_ring(sites, p, importance)
        return self._recorded_ring(self.arrivals, sites, p, importance)

    def patterns(self) -> dict[str, Any] | None:
        """`traffic` for the ring's experiments, or None if the ring's own is the only pattern."""
        names = self._pattern_names()
        if len(names) == 1:
            return None
        if self.arrivals is not None:
            raise ValueError("A recorded day has one traffic pattern; give --traffic only one.")
        sites = self._site_count()
        patterns = {name: self._arrival_probability(name, sites) for name in names}
        return {name: DEFAULT_P if p is None else p for name, p in patterns.items()}

    def _pattern_names(self) -> list[str]:
        names = " ".join(self.traffic or []).replace(",", " ").lower().split()
        return list(dict.fromkeys(names)) or [STEADY]

    def _site_count(self) -> int:
        if self.floors is not None:
            sites = sites_of(self.floors)
            if self.sites not in (None, sites):
                raise ValueError(f"{self.floors} floors are {sites} sites, not {self.sites}.")
            return sites
        if self.sites is not None:
            return self.sites
        return len(self.customers) if self.customers else DEFAULT_SITES

    def _arrival_probability(self, pattern: str, sites: int) -> ArrayLike | None:
        """`p` as a ring takes it, from --p and a pattern's name. None if neither gives one."""
        p: float | list[float] | None = None
        if self.p is not None:
            numbers = _parse_numbers("--p", self.p)
            p = numbers[0] if len(numbers) == 1 else numbers
        if pattern == STEADY:
            return p
        if isinstance(p, list):
            raise ValueError(f"--traffic {pattern} needs a single --p, from which its peaks rise.")
        return named_traffic(pattern, sites, base=p)

    def _random_ring(self, sites: int, p: ArrayLike | None, importance: ArrayLike | None) -> Ring:
        if self.customers is not None:
            raise ValueError("--customers belongs to a recorded day; give --arrivals too.")
        if p is None:
            p = DEFAULT_P
        steps: Any = self.steps
        return Ring(sites, self.cars, p, steps, self.seed, importance=importance)

    def _recorded_ring(
        self, path: Path, sites: int, p: ArrayLike | None, importance: ArrayLike | None
    ) -> Ring:
        if self.steps is not None:
            raise ValueError("A recorded day has its own length; leave out --steps.")
        customers = "0" * sites if self.customers is None else self.customers
        if self.customers is not None and len(customers) != sites:
            raise ValueError(f"--customers needs {sites} bits, one a site; got {len(customers)}.")
        return Ring.from_arrivals(
            self.cars,
            customers=customers,
            arrivals=read_arrivals(path),
            p=p,
            seed=self.seed,
            importance=importance,
        )


def parse_policy(text: str, ring: Ring) -> Policy:
    """A policy in any of the `POLICY_FORMS`."""
    text = text.strip()
    if text.lower() in POLICY_NAMES:
        return ring.policy(text)
    has_separator = "," in text or " " in text
    if has_separator and not text.endswith(".json"):
        return ring.policy(_parse_numbers("weights", text))
    if not Path(text).is_file():
        raise ValueError(f"There is no policy or file {text!r}. Use {POLICY_FORMS}")
    saved = read_policy(Path(text), ring.sites)
    if not isinstance(saved.policy, Window):  # A window is made to be carried over.
        _note_other_settings(text, saved.ring_settings, ring)
    return saved.policy


def _note_other_settings(file_name: str, tuned_on: dict[str, Any], ring: Ring) -> None:
    """Say so if a saved policy was tuned for another ring. Another day of the same ring is fine."""
    current = ring.settings()
    changed = []
    for name in ("cars", "p", "importance"):
        if name in tuned_on and tuned_on[name] != current[name]:
            changed.append("the traffic" if name == "p" else name)
    if changed:
        print(
            f"Note: {file_name} was tuned with other settings for {format_list(changed)}. "
            "To judge it on that ring, give the ring's options again.",
            file=sys.stderr,
        )


def _parse_numbers(name: str, text: str) -> list[float]:
    """Numbers between commas or spaces, with or without the brackets of a printed list."""
    parts = text.strip("[]").replace(",", " ").split()
    try:
        return [float(part) for part in parts]
    except ValueError:
        raise ValueError(f"{name} must be numbers separated by commas; got {text!r}.") from None
