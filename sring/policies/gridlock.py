"""Whether a policy can stop serving for good once someone waits everywhere.

In light traffic no simulated day gets that full, so tuning cannot see the fault. In the long run
the ring does fill up, and then stays full.

While all cars pass, each moves once in n − 1 steps, so they keep a *formation*: m places on a
ring of n − 1 sites. The car that decides sees one more site directly in front of it, because the
car ahead has just moved. There is gridlock if, in some formation, no car takes at any site.
"""

from functools import lru_cache
from itertools import combinations

import numpy as np

from sring.building import Building

from .base import Policy


def can_gridlock(policy: Policy, building: Building) -> bool:
    """For a ring that is small enough to list its states, and whose traffic is known."""
    sites = building.sites
    cars = _views_of_formations(sites, building.cars)
    has_calls = building.known_traffic("Checks for gridlock").any(axis=0)
    deciding_sites = np.flatnonzero(has_calls)
    if has_calls.all() and not policy.sees_site(sites):
        deciding_sites = deciding_sites[:1]  # Every site looks the same.

    is_stuck = np.ones(len(cars) // building.cars, bool)
    for site in deciding_sites.tolist():
        customers = np.broadcast_to(np.roll(has_calls, -site), cars.shape)
        takes = policy.takes(cars, customers, site)
        is_stuck &= ~takes.reshape(-1, building.cars).any(axis=1)
        if not is_stuck.any():
            return False
    return bool(has_calls.any())


@lru_cache(maxsize=4)
def _views_of_formations(sites: int, cars: int) -> np.ndarray:
    """The car bits that each car of each formation sees, shape (formations · cars, sites)."""
    places = np.array([(0, *others) for others in combinations(range(1, sites - 1), cars - 1)])
    ahead = (places[:, None, :] - places[:, :, None]) % (sites - 1)
    ahead = ahead.reshape(-1, cars)
    ahead += ahead > 0
    views = np.zeros((len(ahead), sites), np.uint8)
    np.put_along_axis(views, ahead, 1, axis=1)
    return views
