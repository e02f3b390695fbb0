"""Every state of a small ring, seen from the pointer, and the step between them."""

from functools import cached_property, lru_cache
from math import comb

import numpy as np

MAX_STATES = 2**21
PASS, TAKE = 0, 1


def count_states(sites: int, cars: int, with_pointer: bool = False) -> int:
    return comb(sites, cars) * 2**sites * (sites if with_pointer else 1)


def require_enumerable(sites: int, cars: int, with_pointer: bool = False) -> None:
    count = count_states(sites, cars, with_pointer)
    if count > MAX_STATES:
        size = f"{count:,}" if count < 10**15 else "over 10^15"
        raise ValueError(
            f"A ring of {sites} sites and {cars} cars has {size} states"
            f"{' with its pointer' if with_pointer else ''}; exact answers and decision tables "
            f"stop at {MAX_STATES:,}. Use a smaller ring, or estimate costs with ring.compare."
        )


def unpack(masks: np.ndarray, sites: int) -> np.ndarray:
    """Bit masks of shape (k,) as rows of bits, shape (k, sites)."""
    octets = masks.astype("<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(octets, axis=1, count=sites, bitorder="little")


def pack(bits: np.ndarray) -> np.ndarray:
    return bits @ (1 << np.arange(bits.shape[-1]))


class StateSpace:
    """A state is `car pattern's rank << sites | customers`.

    Bit k of a mask is the site k ahead of the pointer. So an arrival is `state | 1`, and the
    start, with the cars on sites 0..cars-1, is the mask of its customers.

    Attributes:
        patterns: The cars' masks, ascending.
        free_patterns: Those with a car at the pointer and none directly ahead.
        free_rank: For any mask, its place among `free_patterns`.
        decisions: The states in which the policy decides, ascending.
        successor: Shape (2, size). The state that follows PASS and TAKE, after the arrival.
    """

    def __init__(self, sites: int, cars: int) -> None:
        require_enumerable(sites, cars)
        self.sites = sites
        masks = np.arange(1 << sites, dtype=np.int32)
        self.patterns = masks[np.bitwise_count(masks) == cars]
        self.size = len(self.patterns) << sites
        free = self.patterns & 3 == 1
        self.free_patterns = self.patterns[free]
        self.free_rank = np.searchsorted(self.free_patterns, masks)
        self.decisions = (np.flatnonzero(free)[:, None] << sites | masks[1::2]).ravel()

        def turned(mask: np.ndarray) -> np.ndarray:
            return (mask << 1 | mask >> (sites - 1)) & masks[-1]

        def after(patterns: np.ndarray, customers: np.ndarray) -> np.ndarray:
            ranks = np.searchsorted(self.patterns, turned(patterns))
            return (ranks[:, None] << sites | turned(customers)).ravel()

        served = after(self.patterns, masks & ~1)
        moved = after(np.where(free, self.patterns ^ 3, self.patterns), masks)
        blocked = np.repeat(self.patterns & 3 == 3, len(masks))
        self.successor = np.tile(np.where(blocked, served, moved).astype(np.int32), (2, 1))
        self.successor[TAKE, self.decisions] = served[self.decisions]

    @cached_property
    def situations(self) -> tuple[np.ndarray, np.ndarray]:
        """The car bits and customer bits of `decisions`, each of shape (decisions, sites)."""
        cars = self.patterns[self.decisions >> self.sites]
        return unpack(cars, self.sites), unpack(self.decisions, self.sites)


@lru_cache(maxsize=4)
def state_space(sites: int, cars: int) -> StateSpace:
    return StateSpace(sites, cars)
