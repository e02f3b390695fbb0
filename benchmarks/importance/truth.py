"""The true Sobol indices and ranges of a `Known` problem, from its own function alone."""

import numpy as np

import ctrlopt as co

PAIRS = 2_048
# Shares of the way from the best value to a bound, at which a range's true end is sought.
STEPS = np.unique(np.r_[np.geomspace(1e-6, 1, 150), np.linspace(0, 1, 250)])


def draw(kind, row, rng):
    """Uniform values of one parameter, within its row of `Importance.region`."""
    if isinstance(kind, co.Choice):
        return rng.choice(row.options, PAIRS).astype(float)
    if isinstance(kind, co.Integer):
        return rng.integers(row.lower, row.upper + 1, PAIRS).astype(float)
    if kind.log:
        return np.exp(rng.uniform(np.log(row.lower), np.log(row.upper), PAIRS))
    return rng.uniform(row.lower, row.upper, PAIRS)


def total_sobol(known, found):
    """Jansen's estimator in the region and on the scale that are named. Failures are left out."""
    rng = np.random.default_rng(0)
    rows = list(zip(found.space.parameters.values(), found.region.itertuples(), strict=True))
    a, b = (np.array([draw(kind, row, rng) for kind, row in rows]) for _ in range(2))

    def response(columns):
        return found.transform.forward(known.cost(*columns))

    at_a = response(a)
    squares = []
    for index in range(len(a)):
        mixed = a.copy()
        mixed[index] = b[index]
        squares.append(np.nanmean((response(mixed) - at_a) ** 2))
    return np.array(squares) / (2 * np.nanvar(at_a))


def costs_along(known, best, index, values):
    """With one parameter moved. Infinite where the trial fails or misses the constraint."""
    columns = np.tile(np.array(best, dtype=float)[:, None], len(values))
    columns[index] = values
    costs = np.nan_to_num(known.cost(*columns), nan=np.inf)
    if known.constraint is None:
        return costs
    allowed = max(known.constraint(*np.array(best, dtype=float)), 0) + 1e-3
    return np.where(known.constraint(*columns) <= allowed, costs, np.inf)


def true_end(known, best, index, kind, bound, limit):
    """The last value on the way to the bound before the first that is not acceptable."""
    values = best[index] + (bound - best[index]) * STEPS
    if isinstance(kind, co.Integer):
        values = np.rint(values)
    refused = np.flatnonzero(costs_along(known, best, index, values) > limit)
    return values[max(refused[0] - 1, 0)] if len(refused) else bound
