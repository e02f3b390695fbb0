"""A transfer function without what arithmetic and rounding have left in its polynomials.

Coefficients run from the highest power down.
"""

from __future__ import annotations

import math

import numpy as np

# A term below this share of its polynomial's largest, wherever the model has dynamics, is rounding.
NEGLIGIBLE = 1e-12
# Two roots that far apart may be a slow one and rounding, or rounding and a fast one. So dynamics
# are taken to reach at least this share of the unit frequency or, if there are no others, this
# multiple of it. A lag of a picosecond is still a lag.
LEAST_REACH = 1e-3
_LONE_REACH = 1e3
# A polynomial vanishes where its terms cancel to this share of their sum: some roundings' worth.
_VANISHES = 2e-14
# Fast sampling crowds distinct roots this near to z = 1, where both polynomials nearly vanish.
# There k roots are taken for z = 1 only if the next is further off by the k-th root of this factor.
_CROWDED = 1e-4
_APART = 1e4

Fraction = tuple[np.ndarray, np.ndarray]  # Numerator and denominator.


def cleaned(num: np.ndarray, den: np.ndarray, *, discrete: bool, unit: float = 1.0) -> Fraction:
    """The same transfer function in lowest terms, with no negligible coefficient at either end.

    Args:
        unit: A frequency that is known to matter, such as that of a dead time.
    """
    num, den = (_from_first_nonzero(polynomial) for polynomial in (num, den))
    if not len(num):
        return num, np.ones(1)
    if discrete:  # Everything happens on the unit circle.
        num, den = (polynomial[_negligible_terms(polynomial, 1.0) :] for polynomial in (num, den))
        for _ in range(min(_roots_at_one(num), _roots_at_one(den))):
            num, den = (_deflated(polynomial, 1.0).real for polynomial in (num, den))
        return _in_lowest_terms(num, den, spared=_CROWDED)
    num, den = _without_fast_roots(num, den, unit)
    return _in_lowest_terms(*_with_slow_roots_at_zero(num, den, unit))


def split_at_one(num: np.ndarray, den: np.ndarray) -> tuple[list[float], Fraction]:
    """The cₖ, highest k first, and the rest in num / den = Σ cₖ / (z - 1)ᵏ + rest."""
    integrators = _roots_at_one(den)
    for _ in range(integrators):
        den = _deflated(den, 1.0).real
    residues = []
    for _ in range(integrators):
        residues.append(num.sum() / den.sum())
        num = _deflated(np.polysub(num, residues[-1] * den), 1.0).real
    return residues, (num, den)


def _from_first_nonzero(polynomial: np.ndarray) -> np.ndarray:
    nonzero = polynomial.nonzero()[0]
    return polynomial[nonzero[0] if len(nonzero) else len(polynomial) :]


def _negligible_terms(polynomial: np.ndarray, frequency: float) -> int:
    """How many of the leading terms are negligible at this frequency."""
    sizes = _log_terms(polynomial, frequency)
    least = max(sizes) + math.log(NEGLIGIBLE)
    return next(k for k, size in enumerate(sizes) if size > least)


def _log_terms(polynomial: np.ndarray, frequency: float) -> list[float]:
    """The logarithm of each term's size there, but for a constant. Their powers could overflow."""
    step = math.log(frequency)
    return [
        math.log(abs(coefficient)) - k * step if coefficient else -math.inf
        for k, coefficient in enumerate(polynomial.tolist())
    ]


def _corners(polynomial: np.ndarray) -> list[float]:
    """The frequencies at which a higher term takes over, rising. They are near its roots' sizes."""
    terms = [(power, math.log(abs(c))) for power, c in enumerate(polynomial[::-1].tolist()) if c]
    corners = []
    while len(terms) > 1:
        (power, size), *higher = terms
        meetings = [(size - other) / (above - power) for above, other in higher]
        corners.append(math.exp(min(meetings)))
        terms = higher[meetings.index(min(meetings)) :]
    return corners


def _without_fast_roots(num: np.ndarray, den: np.ndarray, unit: float) -> Fraction:
    """Without the roots beyond the first gap so wide that nothing below it can feel them."""
    corners = sorted(_corners(num) + _corners(den))
    for below, above in zip([0.0, *corners], corners, strict=False):
        reach = max(below, LEAST_REACH * unit) if below else _LONE_REACH * unit
        if above <= reach:
            continue
        kept = [polynomial[_negligible_terms(polynomial, reach) :] for polynomial in (num, den)]
        if len(kept[0]) + len(kept[1]) == len(num) + len(den):
            break  # At higher frequencies the leading terms count for even more.
        if all(corner <= reach for polynomial in kept for corner in _corners(polynomial)):
            return kept[0], kept[1]
    return num, den


def _with_slow_roots_at_zero(num: np.ndarray, den: np.ndarray, unit: float) -> Fraction:
    """Reversing the coefficients turns s into 1/s, and so slow roots into fast ones."""
    kept = _without_fast_roots(num[::-1], den[::-1], 1 / unit)
    new_num = _times_power(kept[0][::-1], len(num) - len(kept[0]))
    return new_num, _times_power(kept[1][::-1], len(den) - len(kept[1]))


def _times_power(polynomial: np.ndarray, power: int) -> np.ndarray:
    return np.concatenate([polynomial, np.zeros(power)]) if power else polynomial


def _roots_at_one(polynomial: np.ndarray) -> int:
    """How many roots lie at z = 1, to within rounding."""
    count = 0
    rest = polynomial
    while len(rest) > 1 and _residuals(rest, np.ones(1)) < NEGLIGIBLE:
        rest = _deflated(rest, 1.0).real
        count += 1
    if count in (0, len(polynomial) - 1):
        return count
    distances = np.sort(np.abs(_roots(polynomial) - 1))
    return count if _APART ** (1 / count) * distances[count - 1] < distances[count] else 0


def _in_lowest_terms(num: np.ndarray, den: np.ndarray, spared: float = 0.0) -> Fraction:
    """Without each root at which both vanish to within rounding. A near miss is real, and stays.

    Args:
        spared: Roots nearer to 1 than this stay.
    """
    (num, num_power), (den, den_power) = (_without_roots_at_zero(each) for each in (num, den))
    while min(len(num), len(den)) > 1:
        # A repeated root is inexact, so it is best taken from the side that has it less often.
        roots = np.concatenate([_roots(num), _roots(den)])
        misses = np.maximum(_residuals(num, roots), _residuals(den, roots))
        misses[np.abs(roots - 1) < spared] = 1.0
        if not misses.min() < _VANISHES:
            break
        root = roots[np.argmin(misses)]
        if root.imag and min(len(num), len(den)) > 2 and _has_conjugate(num, den, root):
            num, den = (_deflated(_deflated(each, root), root.conjugate()) for each in (num, den))
        else:
            num, den = (_deflated(each, root.real) for each in (num, den))
        num, den = num.real, den.real
    common = min(num_power, den_power)
    return _times_power(num, num_power - common), _times_power(den, den_power - common)


def _without_roots_at_zero(polynomial: np.ndarray) -> tuple[np.ndarray, int]:
    """The other factor, and the power of the variable."""
    power = int(polynomial[::-1].nonzero()[0][0])
    return polynomial[: len(polynomial) - power], power


def _has_conjugate(num: np.ndarray, den: np.ndarray, root: complex) -> bool:
    """Whether a common root is one of a pair, and not a real one that rounding has moved."""
    real_part = np.array([root.real])
    return not max(_residuals(num, real_part), _residuals(den, real_part)) < _VANISHES


@np.errstate(all="ignore")
def _residuals(polynomial: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The relative change of the coefficients that would make each point a root."""
    terms = polynomial[::-1] * points[:, None] ** np.arange(len(polynomial))
    return np.fmin(np.abs(terms.sum(axis=1)) / np.abs(terms).sum(axis=1), 1.0)  # Never NaN.


def _roots(polynomial: np.ndarray) -> np.ndarray:
    """As `np.roots`, whose checks take longer than this for each candidate of a `Structure`."""
    if len(polynomial) == 2:
        return -polynomial[1:] / polynomial[0]
    companion = np.eye(len(polynomial) - 1, k=-1)
    companion[0] = -polynomial[1:] / polynomial[0]
    return np.linalg.eigvals(companion)


def _deflated(polynomial: np.ndarray, root: complex) -> np.ndarray:
    """polynomial / (s - root), by composite deflation.

    Division runs from both ends towards the largest term, so that no error grows (Peters and
    Wilkinson, "Practical problems arising in the solution of polynomial equations").
    """
    degree = len(polynomial) - 1
    largest = int(np.argmax(_log_terms(polynomial, abs(root))))
    quotient = np.zeros(degree + 1, dtype=complex)  # Its spare last entry stays 0.
    for k in range(largest):
        quotient[k] = polynomial[k] + root * quotient[k - 1]
    for k in range(degree, largest, -1):
        quotient[k - 1] = (quotient[k] - polynomial[k]) / root
    return quotient[:degree]
