"""A perceptron on a ring of up to 63 sites: jump from car to car, on bit masks.

**The masks.** The cars are one 64-bit mask and the customers another. Bit k is the site k ahead of
the site that was visited last, so it was visited k steps ago. Where no car stands, a step can only
add a customer. So j steps at once are a rotation of both masks by j bits, and an OR of the last j
arrivals into the lowest j bits. Cars never overtake, so the pointer meets them in a fixed order.

**The score.** The weights are summed in advance for each value of each byte of the two masks, in
fixed point. A score is then two look-ups for every eight sites. If it is so near zero that rounding
could change its sign, it is summed again in floating point, in the order that defines the policy.

**The cost.** Whoever is left behind by a visit is counted in each of the n steps of the next lap:

    Σ waiting = due(first state) + n·(visits that left a customer) − due(last state)

where due(state) = Σ_k customer[k]·(n − 1 − k) is the waiting that is still to come before each
site's next visit.

Indices in the kernels are unsigned, which spares Numba's test for a negative index. Helpers with
`inline="always"` are not compiled separately, which shortens the first call.
"""

import numpy as np

from ctrlopt.compiled import kernel
from sring.states import pack

# A mask is stored as a signed 64-bit integer.
MAX_SITES = 63

# In fixed point, the largest weight is this many units. A sum of 127 weights stays below 2^47.
_FIXED_POINT_SCALE = 2.0**40
# Truncation takes less than 1 unit from a weight, and the division before it far less than 1.
_ERROR_A_WEIGHT = 2
# The floating-point sum of 127 weights is off by less than 127²·2^-53·2^40 < 2 units.
_ERROR_OF_FLOAT_SUM = 2
# With a larger weight the floating-point sum may overflow, and no fixed-point score is trusted.
_LARGEST_SAFE_WEIGHT = 1e300
_BEYOND_ANY_SCORE = 2**62
_SMALLEST_FLOAT = 5e-324

u64 = np.uint64
_ONE = u64(1)
_BYTE_BITS = 8
_BYTE_VALUES = 256
# The rows of a state, and of each byte's table of sums. The weights are in the same order.
_CARS = 0
_CUSTOMERS = 1


def initial_state(cars: np.ndarray, customers: np.ndarray) -> np.ndarray:
    """The `states` of one policy at the start of a day, for a car and a customer bit a site."""
    # The first step visits site 0, so site 1 counts as the one visited last.
    from_site_1 = np.roll([cars, customers], -1, axis=1)
    return pack(from_site_1)[None]


@kernel
def advance(
    weights: np.ndarray,
    states: np.ndarray,
    totals: np.ndarray,
    arrivals: np.ndarray,
    own_site: bool | None,
    took: np.ndarray | None,
) -> None:
    """Run perceptrons through the arrivals.

    Numba compiles a version for each use of None, which is free of the code that None switches off.

    Args:
        weights: Shape (policies, 2·sites), or (policies, 3·sites) with `own_site`.
        states: Shape (policies, 2): the masks of the cars and of the customers. Updated.
        totals: Shape (policies,). The waiting customers of each step are added to it.
        arrivals: A bit a step, beginning with the pointer on site 0.
        own_site: True if the weights end in one for each site, and otherwise None.
        took: None, or zeros of shape (steps,) for a single policy. They become 1 where a car takes.
    """
    sites = weights.shape[1] // (2 if own_site is None else 3)
    steps = len(arrivals)
    all_sites = (_ONE << u64(sites)) - _ONE
    recent_arrivals = _arrival_masks(arrivals)
    mask_bytes = (sites - 1) // _BYTE_BITS + 1
    byte_sums = np.empty((mask_bytes, 2, _BYTE_VALUES), np.int64)
    flat_sums = byte_sums.ravel()
    site_units = np.zeros(sites, np.int64)
    next_visits = np.empty(sites, np.int64)

    for policy in range(len(weights)):
        policy_weights = weights[policy]
        error_bound = _fill_sums(policy_weights, byte_sums, site_units)
        cars = u64(states[policy, _CARS])
        customers = u64(states[policy, _CUSTOMERS])
        totals[policy] += _waiting_due(customers, sites)
        car_count = _fill_next_visits(cars, next_visits)

        car = u64(0)
        last_visit = -1
        customers_left = np.int64(0)
        while True:
            # Jump to the next car, or to the last step if that comes first.
            visit = min(next_visits[car], steps - 1)
            jump = u64(visit - last_visit)
            wrap = u64(sites) - jump
            visited = (_ONE << jump) - _ONE
            cars = (cars << jump | cars >> wrap) & all_sites
            customers = (customers << jump | customers >> wrap) & all_sites
            customers |= recent_arrivals[u64(visit)] & visited
            if next_visits[car] >= steps:
                break

            # `takes`, `is_free` and `moves` are 0 or 1, so that the action needs no branch.
            takes = customers & _ONE
            is_free = ~cars >> _ONE & _ONE
            if takes & is_free:
                score = _fixed_point_score(flat_sums, cars, customers)
                if own_site is not None:
                    score += site_units[u64(-visit % sites)]
                takes = u64(score > 0)
                if abs(score) <= error_bound:
                    ordered_score = _ordered_score(policy_weights, sites, cars, customers)
                    if own_site is not None:
                        ordered_score += policy_weights[2 * sites + -visit % sites]
                    takes = u64(ordered_score > 0)
            if took is not None:
                took[u64(visit)] = takes
            moves = is_free & ~takes
            customers ^= takes
            cars += moves  # The carry takes the car from bit 0 to bit 1.
            customers_left += _count_bits(customers & visited)

            # The pointer runs against the cars, so it meets one that has moved a step sooner.
            next_visits[car] = visit + sites - np.int64(moves)
            last_visit = visit
            car = car + _ONE if car + _ONE < car_count else u64(0)

        customers_left += _count_bits(customers & visited)
        totals[policy] += sites * customers_left - _waiting_due(customers, sites)
        states[policy, _CARS] = cars
        states[policy, _CUSTOMERS] = customers


@kernel(inline="always")
def _arrival_masks(arrivals: np.ndarray) -> np.ndarray:
    """For each step t, a mask whose bit k is the arrival of step t - k."""
    masks = np.empty(len(arrivals), np.uint64)
    mask = u64(0)
    for step in range(u64(len(arrivals))):
        mask = (mask << _ONE) + u64(arrivals[step])
        masks[step] = mask
    return masks


@kernel(inline="always")
def _fill_next_visits(cars: np.uint64, next_visits: np.ndarray) -> np.uint64:
    """List the steps in which the pointer next meets the cars, in order. Returns their number."""
    sites = len(next_visits)
    count = u64(0)
    for step in range(sites):
        if cars >> u64(sites - 1 - step) & _ONE:
            next_visits[count] = step
            count += _ONE
    return count


@kernel(inline="always")
def _fill_sums(weights: np.ndarray, byte_sums: np.ndarray, site_units: np.ndarray) -> int:
    """Fill `byte_sums[byte, mask, value]` with the sum of the weights of the value's bits.

    Any weights for the car's own site go into `site_units`, of shape (sites,). Returns the distance
    from zero beyond which a fixed-point score has the right sign.
    """
    sites = len(site_units)
    largest = _SMALLEST_FLOAT  # Above zero, since it is a divisor.
    for weight in weights:
        largest = max(largest, abs(weight))
    for mask in range(2):
        for k in range(sites):
            units = int(weights[mask * sites + k] / largest * _FIXED_POINT_SCALE)
            sums = byte_sums[k // _BYTE_BITS, mask]
            # The values below this bit are known, and with it they are as many again.
            bit_value = u64(1 << k % _BYTE_BITS)
            sums[0] = 0
            for lower in range(bit_value):
                sums[bit_value + lower] = sums[lower] + units
    for site in range(len(weights) - 2 * sites):
        site_units[site] = int(weights[2 * sites + site] / largest * _FIXED_POINT_SCALE)
    if largest >= _LARGEST_SAFE_WEIGHT:
        return _BEYOND_ANY_SCORE
    return _ERROR_A_WEIGHT * len(weights) + _ERROR_OF_FLOAT_SUM


@kernel(inline="always")
def _fixed_point_score(flat_sums: np.ndarray, cars: np.uint64, customers: np.uint64) -> int:
    """The score from `byte_sums`, which is flat here so that its strides are constants."""
    lowest_byte = u64(_BYTE_VALUES - 1)
    score = 0
    for car_sums in range(u64(0), u64(len(flat_sums)), u64(2 * _BYTE_VALUES)):
        customer_sums = car_sums + u64(_BYTE_VALUES)
        score += flat_sums[car_sums + (cars & lowest_byte)]
        score += flat_sums[customer_sums + (customers & lowest_byte)]
        cars >>= u64(_BYTE_BITS)
        customers >>= u64(_BYTE_BITS)
    return score


@kernel(inline="always")
def _ordered_score(weights: np.ndarray, sites: int, cars: np.uint64, customers: np.uint64) -> float:
    """The score in floating point, summed in the order that defines it."""
    score = 0.0
    for k in range(sites):
        score += weights[k] * np.int64(cars >> u64(k) & _ONE)
    for k in range(sites):
        score += weights[sites + k] * np.int64(customers >> u64(k) & _ONE)
    return score


@kernel(inline="always")
def _waiting_due(customers: np.uint64, sites: int) -> int:
    """The steps that these customers will wait in all, until their sites' next visits."""
    due = 0
    for k in range(sites):
        due += (sites - 1 - k) * int(customers >> u64(k) & _ONE)
    return due


@kernel(inline="always")
def _count_bits(mask: np.uint64) -> np.int64:
    """The population count, by the usual parallel sum, which LLVM turns into one instruction."""
    pairs = mask - (mask >> _ONE & u64(0x5555555555555555))
    nibbles = (pairs & u64(0x3333333333333333)) + (pairs >> u64(2) & u64(0x3333333333333333))
    octets = (nibbles + (nibbles >> u64(4))) & u64(0x0F0F0F0F0F0F0F0F)
    return np.int64(octets * u64(0x0101010101010101) >> u64(56))
