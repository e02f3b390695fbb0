"""The model structures: transfer functions of up to third order, with dead time."""

import math
from dataclasses import dataclass
from enum import Enum, Flag, IntEnum, auto
from typing import NamedTuple

import numpy as np

from .kernels import MAX_ORDER
from .parameters import Parameter, Scales, Values

_LONGEST_DEAD_TIME_IN_SPANS = 0.9
# The shortest lag that the simulation resolves.
_LEAST_MINOR_LAG_IN_PERIODS = 1 / 256
# The priors of times are log-normal around these shares of the span, and this many e-folds wide.
_USUAL_LAG_IN_SPANS = 0.1
_USUAL_DEAD_TIME_IN_SPANS = 0.02
_TIME_PRIOR_WIDTH = 2.0
# A logarithm. Above 1 the poles are real, and so a core of one lag with a minor one.
_DAMPING = Parameter("damping", math.log(0.6), 1.0, math.log(0.005), 0.0)
# The minor lags' share of the dead time, and the shorter one's share of that. Both are nearly flat.
_LAG_SHARE = Parameter("lag_share", 0.5, 0.4, 0.0, 1.0)
_THIRD_SHARE = Parameter("third_share", 0.25, 0.2, 0.0, 0.5)
# The logarithm of the gain's standard deviation between logs, as a share of the gain.
_GAIN_SPREAD = Parameter("gain_spread", math.log(0.03), 1.0, math.log(0.003), math.log(0.5))


class Core(Enum):
    """The dominant dynamics, as a factor of the denominator."""

    LAG = "T s + 1"
    PAIR = "T² s² + 2 damping T s + 1"
    INTEGRATOR = "s"
    UNSTABLE = "T s - 1"


# The shortest T in sample periods, and the longest in spans. Beyond them a log cannot tell one lag
# from another, a pair from its alias, or slow growth from an integrator with a drifting load.
_LAG_BOUNDS = {Core.LAG: (0.05, 20), Core.PAIR: (1 / math.pi, 20), Core.UNSTABLE: (3, 0.4)}


class InitialState(IntEnum):
    """How a log begins."""

    AT_REST = 0
    OTHER_INPUT = 1  # At rest, but with another input than its first.
    MOVING = 2


class Extra(Flag):
    """Departures from a plain structure, each of which a model has only if the logs show it."""

    GAIN_BY_LOG = auto()  # The gain differs from log to log.
    CURVE = auto()  # The gain changes with the input.
    BACKLASH = auto()
    RATE_LIMIT = auto()
    FLOOR = auto()  # A lower input does no more than this one, as when a heater cannot cool.
    CEILING = auto()
    BEND = auto()  # The gain changes with the measurement.
    DIPOLE = auto()  # A further pair of poles, with a pair of zeros.


NO_EXTRAS = Extra(0)


class Dynamics(NamedTuple):
    """A batch of models of unit gain. Coefficients have the lowest power first.

    Attributes:
        num, den, delay: Shapes (models, 3), (models, 4) and (models,).
    """

    num: np.ndarray
    den: np.ndarray
    delay: np.ndarray


@dataclass(frozen=True)
class ModelStructure:
    """The form of a model: G(s) = gain (z s + 1) exp(-delay s) / (core (T₂ s + 1)(T₃ s + 1)).

    A log shows the apparent dead time, delay + T₂ + T₃, far better than its parts. So that sum is
    one parameter and the lags' shares of it are others, which leaves the posterior nearly normal.

    Attributes:
        minor_lags: How many of T₂ and T₃ there are.
        resonance: Whether T₂ and T₃ are a pair of complex poles, as in a flexible position axis.
            They are then no part of the apparent dead time.
        lead: The output may move this long before the input, in seconds.
    """

    core: Core
    minor_lags: int = 0
    zero: bool = False
    resonance: bool = False
    start: InitialState = InitialState.AT_REST
    extras: Extra = NO_EXTRAS
    lead: float = 0.0

    @property
    def plain(self) -> "ModelStructure":
        """The transfer function alone, as in `STRUCTURES`."""
        return ModelStructure(self.core, self.minor_lags, self.zero, self.resonance)

    @property
    def is_simplest(self) -> bool:
        return not self.minor_lags and not self.zero

    @property
    def only_balances(self) -> bool:
        """Whether this is an integrator that is steady but for a ramp."""
        return self.core is Core.INTEGRATOR and self.start is InitialState.OTHER_INPUT

    @property
    def order(self) -> int:
        return self.minor_lags + (2 if self.core is Core.PAIR else 1)

    @property
    def settles(self) -> bool:
        return self.core in (Core.LAG, Core.PAIR)

    @property
    def kind(self) -> str:
        """The name that users see."""
        if self.settles:
            return ("first_order", "second_order", "third_order")[self.order - 1]
        return "integrating" if self.core is Core.INTEGRATOR else "unstable"

    @property
    def complexity(self) -> int:
        """The number of time constants and dampings."""
        return self.order + self.zero - (self.core is Core.INTEGRATOR)

    def to_data(self) -> list:
        """Plain data for a warm start, which needs no lead."""
        shape = [self.minor_lags, self.zero, self.resonance]
        return [self.core.name, *shape, int(self.start), self.extras.value]

    @classmethod
    def from_data(cls, data: list) -> "ModelStructure":
        core, minor_lags, zero, resonance, start, extras = data
        return cls(Core[core], minor_lags, zero, resonance, InitialState(start), Extra(extras))

    def parameters(self, scales: Scales) -> list[Parameter]:
        parameters = [dead_time_parameter("dead_time", scales)]
        if self.core is not Core.INTEGRATOR:
            parameters.append(lag_parameter("lag", scales, self.core))
        if self.core is Core.PAIR:
            parameters.append(_DAMPING)
        if self.resonance:
            parameters += [lag_parameter("lag", scales, Core.PAIR), _DAMPING]
        else:
            parameters += [_LAG_SHARE, _THIRD_SHARE][: self.minor_lags]
        if self.zero:
            longest = math.asinh(scales.span / scales.period)
            parameters.append(Parameter("zero", 0.0, longest / 2, -longest, longest))
        if Extra.GAIN_BY_LOG in self.extras:
            parameters.append(_GAIN_SPREAD)
        return parameters

    def dynamics(self, values: Values, scales: Scales, *, mirrored: bool = False) -> Dynamics:
        """The models at these values. `mirrored` turns an unstable pole into a stable one."""
        dead_time = scales.period * np.sinh(values["dead_time"])
        den = self._core_factor(values, mirrored)
        in_lags = dead_time * values.get("lag_share", 0.0)
        third = in_lags * values.get("third_share", 0.0)
        for lag in (in_lags - third, third)[: 0 if self.resonance else self.minor_lags]:
            den = _times_lag(den, lag + _LEAST_MINOR_LAG_IN_PERIODS * scales.period)
        delay = dead_time - in_lags - self.lead
        num = np.zeros((len(den), MAX_ORDER))
        num[:, 0] = 1.0
        if self.zero:
            num[:, 1] = scales.period * np.sinh(values["zero"])
            # A zero passes the input on at once. Within a block, that would fit the controller.
            delay += scales.blind_time
        return Dynamics(num, den, delay)

    def input_dynamics(self, values: Values, scales: Scales, index: int) -> Dynamics:
        """A further input has its own lag and delay, and shares a core that never settles."""
        delay = scales.period * np.sinh(values[f"dead_time {index}"])
        den = np.zeros((len(delay), MAX_ORDER + 1))
        den[:, 0] = 1.0
        num = den[:, :MAX_ORDER].copy()
        if not self.settles:
            den = ModelStructure(self.core)._core_factor(values, mirrored=True)
        return Dynamics(num, _times_lag(den, np.exp(values[f"lag {index}"])), delay)

    def _core_factor(self, values: Values, mirrored: bool) -> np.ndarray:
        den = np.zeros((len(values["dead_time"]), MAX_ORDER + 1))
        if self.core is Core.INTEGRATOR:
            den[:, 1] = 1.0
            if self.resonance:
                den[:, 2] = 2 * np.exp(values["damping"] + values["lag"])
                den[:, 3] = np.exp(2 * values["lag"])
            return den
        lag = np.exp(values["lag"])
        den[:, 0] = -1.0 if self.core is Core.UNSTABLE and not mirrored else 1.0
        den[:, 1] = lag
        if self.core is Core.PAIR:
            den[:, 1] *= 2 * np.exp(values["damping"])
            den[:, 2] = lag**2
        return den


def lag_parameter(name: str, scales: Scales, core: Core = Core.LAG) -> Parameter:
    """ln T."""
    periods, spans = _LAG_BOUNDS[core]
    usual = math.log(_USUAL_LAG_IN_SPANS * scales.span)
    shortest, longest = math.log(periods * scales.period), math.log(spans * scales.span)
    return Parameter(name, usual, _TIME_PRIOR_WIDTH, shortest, longest)


def dead_time_parameter(name: str, scales: Scales) -> Parameter:
    """asinh(dead time / period), which is linear below one sample and logarithmic above."""
    samples = scales.span / scales.period
    usual = math.asinh(_USUAL_DEAD_TIME_IN_SPANS * samples)
    longest = math.asinh(_LONGEST_DEAD_TIME_IN_SPANS * samples)
    return Parameter(name, usual, _TIME_PRIOR_WIDTH, 0.0, longest)


def _times_lag(den: np.ndarray, lag: np.ndarray) -> np.ndarray:
    """den(s) (lag s + 1)."""
    product = den.copy()
    product[:, 1:] += lag[:, None] * den[:, :-1]
    return product


# Each structure with the logarithm of its prior weight. Lags are the rule in process plants, and
# the rest needs evidence. A structure comes after the simpler ones that it extends.
STRUCTURES = {
    ModelStructure(Core.LAG): 0.0,
    ModelStructure(Core.LAG, 1): 0.0,
    ModelStructure(Core.LAG, 2): 0.0,
    ModelStructure(Core.INTEGRATOR): -1.0,
    ModelStructure(Core.INTEGRATOR, 1): -1.0,
    ModelStructure(Core.INTEGRATOR, 2): -1.0,
    ModelStructure(Core.PAIR): -1.0,
    ModelStructure(Core.PAIR, 1): -1.0,
    ModelStructure(Core.UNSTABLE): -8.0,
    ModelStructure(Core.UNSTABLE, 1): -8.0,
    ModelStructure(Core.LAG, 1, zero=True): -2.0,
    ModelStructure(Core.LAG, 2, zero=True): -2.0,
    ModelStructure(Core.PAIR, zero=True): -3.0,
    ModelStructure(Core.PAIR, 1, zero=True): -3.0,
    ModelStructure(Core.INTEGRATOR, 1, zero=True): -4.0,
    ModelStructure(Core.INTEGRATOR, 2, resonance=True): -2.0,
}
