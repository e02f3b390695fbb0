"""What a fit searches over: parameters with their priors, and the scales that set those."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Parameters by name, each of shape (models,), in the coordinates in which they are searched.
Values = Mapping[str, np.ndarray]


class Parameter(NamedTuple):
    """A coordinate of the search, with a normal prior that is cut off at `low` and `high`."""

    name: str
    mean: float
    std: float
    low: float
    high: float


@dataclass(frozen=True)
class Scales:
    """The sizes of a set of logs.

    Attributes:
        period, span: The sample period, and the length of the longest log, in seconds.
        gap: The usual time between two measurements. Compression makes it longer than the period.
        timing: How much earlier than its samples show the input may have moved.
        swing: The range of the measurement.
        noise: A first estimate of the standard deviation of its noise.
        least_noise: What the sensor's resolution alone gives, or a floor for exact logs.
        inputs, outputs: The usual range of the input, and the range of the measurement.
        blind_time: Half the longest block of samples that was averaged or dropped under feedback.
    """

    period: float
    span: float
    gap: float
    timing: float
    swing: float
    noise: float
    least_noise: float
    inputs: tuple[float, float]
    outputs: tuple[float, float]
    blind_time: float
