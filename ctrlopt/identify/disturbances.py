"""The noise model: what the measurement does that the inputs do not explain.

    v = w + c + d,    d' = r

w is white. The coloured noise c and the drift's rate r are first-order Gauss-Markov processes. So
the drift d is a random walk behind a lag: a wandering load at the plant's output if the lag is
short, one at its input if the lag is the plant's, and a steady ramp if it is long. The model shares
no parameter with the plant, as in a Box-Jenkins model.
"""

import math

import numpy as np

from .parameters import Parameter, Scales, Values

# The priors of the sizes and times are log-normal, and these are their widths in e-folds.
_WIDE = 3.0
_NARROW = 2.0
# A disturbance this far below the least noise is none, and none is this far above the swing.
_NEGLIGIBLE = 0.01
_OVERWHELMING = 100.0
_SHORTEST_IN_PERIODS = 0.3
# Slower noise is drift.
_LONGEST_COLOUR_IN_SPANS = 0.1
_LONGEST_DRIFT_IN_SPANS = 10.0
_USUAL_COLOUR_IN_PERIODS = 3.0
_USUAL_DRIFT_IN_SPANS = 0.05


def noise_parameters(scales: Scales) -> list[Parameter]:
    """Logarithms of the standard deviations (the drift's over the span), and of the two times."""
    noise = math.log(scales.noise)
    least = math.log(scales.least_noise)
    none = least + math.log(_NEGLIGIBLE)
    most = math.log(_OVERWHELMING * scales.swing)
    shortest = math.log(_SHORTEST_IN_PERIODS * scales.period)
    return [
        Parameter("white", noise, _NARROW, least, most),
        Parameter("colour", noise - 1, _NARROW, none, most),
        Parameter("drift", noise, _WIDE, none, most),
        Parameter(
            "colour_time",
            math.log(_USUAL_COLOUR_IN_PERIODS * scales.period),
            _NARROW,
            shortest,
            math.log(_LONGEST_COLOUR_IN_SPANS * scales.span),
        ),
        Parameter(
            "drift_time",
            math.log(_USUAL_DRIFT_IN_SPANS * scales.span),
            _NARROW,
            shortest,
            math.log(_LONGEST_DRIFT_IN_SPANS * scales.span),
        ),
    ]


def filter_settings(values: Values, scales: Scales) -> np.ndarray:
    """The noise model as `kernels.whiten` takes it, shape (models, 5)."""
    drift_time = np.exp(values["drift_time"])
    # Over a time X τ, the integral of r has the variance 2 var(r) τ² (X - 1 + exp(-X)).
    span = scales.span / drift_time
    rate_variance = np.exp(2 * values["drift"]) / (2 * drift_time**2 * (span + np.expm1(-span)))
    return np.column_stack(
        [
            np.exp(2 * values["white"]),
            np.exp(2 * values["colour"]),
            rate_variance,
            np.exp(values["colour_time"]),
            drift_time,
        ]
    )
