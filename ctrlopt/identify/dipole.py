"""The model-error model: a pair of poles and a pair of zeros, which multiply any structure.

    1 + (a T² s² + b 2 ζ T s) / (T² s² + 2 ζ T s + 1)

The gain at rest stays as it is. With little damping ζ this is a resonance beside an anti-resonance,
and with much it is a smooth error of magnitude and phase. Where the logs show such an error, it is
fitted. Where they have not stirred the plant, its prior remains, and widens the plausible plants.
"""

import math

import numpy as np

from .kernels import high_pass
from .parameters import Parameter, Scales, Values

# The standard deviations of a and b, which enter linearly.
SIZES = np.array([0.5, 0.5])
# The prior of T is log-normal around this share of the span, and this many e-folds wide.
_USUAL_TIME_IN_SPANS = 0.005
_TIME_PRIOR_WIDTH = 1.5
# A faster pair is lost between the samples, and a slower one is drift.
_SHORTEST_IN_GAPS = 1.0
_LONGEST_IN_SPANS = 0.1
_DAMPING = Parameter("dipole_damping", math.log(0.3), 1.0, math.log(0.02), math.log(0.95))
# The search starts with this damping, at frequencies that are about as far apart as it is wide.
_FIRST_DAMPING = 0.15


def dipole_parameters(scales: Scales) -> list[Parameter]:
    """ln T and ln ζ."""
    usual = math.log(_USUAL_TIME_IN_SPANS * scales.span)
    return [Parameter("dipole_time", usual, _TIME_PRIOR_WIDTH, *_time_bounds(scales)), _DAMPING]


def dipole_grid(scales: Scales) -> list[dict[str, float]]:
    shortest, longest = _time_bounds(scales)
    times = np.arange(shortest, longest + _FIRST_DAMPING, _FIRST_DAMPING)
    return [{"dipole_time": time, "dipole_damping": math.log(_FIRST_DAMPING)} for time in times]


def dipole_columns(values: Values, t: np.ndarray, responses: np.ndarray) -> list[np.ndarray]:
    """What a and b multiply, given each model's response without them: shape (models, points)."""
    damping = np.exp(values["dipole_damping"])[:, None]
    unit_pole = -damping + 1j * np.sqrt(1 - damping**2)
    passed = high_pass(unit_pole[:, 0] * np.exp(-values["dipole_time"]), t, responses)
    passed /= unit_pole.imag
    return [(unit_pole * passed).imag, 2 * damping * passed.imag]


def dipole_factors(values: Values, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numerators and the denominators for these rows of a and b, the highest power first."""
    time = np.exp(values["dipole_time"])
    den = np.column_stack(
        [time**2, 2 * np.exp(values["dipole_damping"]) * time, np.ones(len(time))]
    )
    return den * (1 + np.pad(sizes, ((0, 0), (0, 1)))), den


def _time_bounds(scales: Scales) -> tuple[float, float]:
    shortest = _SHORTEST_IN_GAPS * scales.gap
    return math.log(shortest), math.log(max(_LONGEST_IN_SPANS * scales.span, 2 * shortest))
