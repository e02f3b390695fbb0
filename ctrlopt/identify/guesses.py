"""Where the search for a structure's mode begins. Each guess is a set of parameters by name."""

import math
from collections.abc import Mapping
from itertools import product

import numpy as np

from .dipole import dipole_grid
from .parameters import Scales
from .records import Record
from .structures import Core, Extra

Guess = dict[str, float]

_GRID_LAGS = 6
_GRID_DEAD_TIMES = 8
_GRID_DAMPINGS = (0.15, 0.7)
_GRID_ZEROS = (0.2, 1.0)  # As shares of the lag.
# A new minor lag takes these shares of the dead time, which takes these of the dominant lag.
_LAG_SHARES = (0.2, 0.6, 0.9)
_TAKEN_SHARES = (0.0, 0.1, 0.3)
# An inverse response looks like dead time. Its zero takes these shares of that.
_ZERO_SHARES = (0.3, 0.6)
# A slow tail or an overshoot is a zero beside a slower lag, at these multiples of the dominant lag,
# most of which becomes a minor one.
_ZEROS_AND_LAGS = ((2.5, 3.0), (0.5, 1.3), (4.0, 2.0))
_DEMOTED_SHARE = 0.8
# A resonance is sought with this damping, at frequencies that are as far apart as it is wide. A
# slower one than these would dominate the output's changes, and so be on the grid.
_RESONANCE_DAMPING = 0.1
_FASTEST_RESONANCE_IN_PERIODS = 1.0
_SLOWEST_RESONANCE_IN_DEAD_TIMES = 3.0
# A floor or a ceiling cuts these shares off the input's usual range.
_CUT_SHARES = (0.0, 0.05, 0.15, 0.3, 0.5)


def grid(core: Core, record: Record, scales: Scales, around: Mapping[str, float]) -> list[Guess]:
    """Over all lags and dead times, with the other values of `around`."""
    input_changes, output_changes, step = _changes(record)
    dead_times = np.linspace(0, math.asinh(scales.span / 2 / scales.period), _GRID_DEAD_TIMES)
    # With a fast input, the best delay is a narrow dip that the grid would miss.
    correlated = step * _correlation_lag(input_changes, output_changes)
    axes = {"dead_time": [*dead_times, math.asinh(correlated / scales.period)]}
    if core is not Core.INTEGRATOR:
        axes["lag"] = list(np.log(np.geomspace(2 * scales.period, scales.span, _GRID_LAGS)))
    if core is Core.PAIR:
        # A light damping must start near its own frequency.
        axes["lag"].append(math.log(step / _dominant_frequency(output_changes)))
        axes["damping"] = list(np.log(_GRID_DAMPINGS))
    points = (dict(zip(axes, point, strict=True)) for point in product(*axes.values()))
    return [{**around, **point} for point in points]


def inverse_grid(record: Record, scales: Scales) -> list[Guess]:
    """The grid of a lag, with zeros in the right half-plane."""
    starts = []
    for guess, size in product(grid(Core.LAG, record, scales, {}), _GRID_ZEROS):
        dead_time, lag = _times(guess, scales)
        # The minor lag is the shorter one, and leaves half of the dead time.
        lag_share = lag / 2 / max(dead_time, lag)
        zero = -math.asinh(size * lag / scales.period)
        starts.append(guess | {"lag_share": lag_share, "zero": zero})
    return starts


def with_another_lag(values: Guess, scales: Scales) -> list[Guess]:
    """Near a model that has fewer lags."""
    dead_time, lag = _times(values, scales)
    return [values] + [
        values | _shape(dead_time + taken * lag, (1 - taken) * lag, share, scales)
        for share, taken in product(_LAG_SHARES, _TAKEN_SHARES)
    ]


def with_a_zero(values: Guess, scales: Scales) -> list[Guess]:
    """Near a model that has none."""
    dead_time, lag = _times(values, scales)
    lag_share = values.get("lag_share", _DEMOTED_SHARE)
    shapes = [
        (-share * dead_time, _shape((1 - share) * dead_time, lag, lag_share, scales))
        for share in _ZERO_SHARES
    ]
    shapes += [(-size * lag, _shape(dead_time / 2, lag, lag_share, scales)) for size in _GRID_ZEROS]
    demoted = _DEMOTED_SHARE * lag
    longer = dead_time + demoted
    for zero, slower in _ZEROS_AND_LAGS:
        shapes.append((zero * lag, _shape(longer, slower * lag, demoted / longer, scales)))
    return [values | shape | {"zero": math.asinh(zero / scales.period)} for zero, shape in shapes]


def with_inverse_zero(values: Guess, scales: Scales) -> list[Guess]:
    """The same, and with any zero moved right. No search takes a zero through infinity."""
    if "zero" not in values:
        return [values]
    _, lag = _times(values, scales)
    zeros = (-math.asinh(share * lag / scales.period) for share in _GRID_ZEROS)
    return [values, *(values | {"zero": zero} for zero in zeros)]


def with_a_resonance(values: Guess, scales: Scales) -> list[Guess]:
    """Near a model of lags. The dominant lag becomes the minor one of a much faster pair."""
    dead_time, lag = _times(values, scales)
    fastest = _FASTEST_RESONANCE_IN_PERIODS * scales.period
    slowest = min(max(_SLOWEST_RESONANCE_IN_DEAD_TIMES * dead_time, fastest), lag)
    count = 1 + math.ceil(max(math.log(slowest / fastest), 0) / _RESONANCE_DAMPING)
    return [
        values
        | _shape(dead_time + lag, time_constant, lag / (dead_time + lag), scales)
        | {"damping": math.log(_RESONANCE_DAMPING)}
        for time_constant in np.geomspace(fastest, slowest, count)
    ]


def integrating_with_a_resonance(values: Guess, scales: Scales) -> list[Guess]:
    """Near a pair, whose minor lag becomes the integrator, or near an integrator with lags."""
    dead_time, _ = _times(values, scales)
    if "damping" in values:
        delay = dead_time * (1 - values.get("lag_share", 0.0))
        return [values | {"dead_time": math.asinh(delay / scales.period)}]
    return [each | {"dead_time": values["dead_time"]} for each in with_a_resonance(values, scales)]


def with_pair_as_dipole(values: Guess, scales: Scales) -> Guess:
    """Near a model with a resonance. Its minor lag, if it has one, becomes the dominant one."""
    dead_time, lag = _times(values, scales)
    minor_lag = dead_time * values.get("lag_share", 0.0)
    shape = _shape(dead_time - minor_lag, minor_lag or lag, _LAG_SHARES[1], scales)
    return values | shape | {"dipole_time": values["lag"], "dipole_damping": values["damping"]}


def with_extra(extra: Extra, values: Guess, scales: Scales) -> list[Guess]:
    """Near a model that lacks it. A limit that never acts has no gradient, so try several."""
    if extra in (Extra.FLOOR, Extra.CEILING):
        name = "floor" if extra is Extra.FLOOR else "ceiling"
        return [values | {name: share} for share in _CUT_SHARES]
    if extra is Extra.DIPOLE:
        return [values, *(values | start for start in dipole_grid(scales))]
    if extra is not Extra.RATE_LIMIT:
        return [values]
    dead_time, lag = _times(values, scales)
    travel_times = np.geomspace(scales.period, dead_time + lag, _GRID_LAGS)
    return [values] + [
        values
        | {"rate_limit": math.log(np.ptp(scales.inputs) / travel_time)}
        | {"dead_time": math.asinh(max(dead_time - travel_time / 2, 0) / scales.period)}
        for travel_time in travel_times
    ]


def _times(values: Guess, scales: Scales) -> tuple[float, float]:
    """The dead time and the dominant lag in seconds. An integrator's is as long as the log."""
    lag = math.exp(values["lag"]) if "lag" in values else scales.span
    return scales.period * math.sinh(values["dead_time"]), lag


def _shape(dead_time: float, lag: float, lag_share: float, scales: Scales) -> Guess:
    return {
        "dead_time": math.asinh(dead_time / scales.period),
        "lag": math.log(lag),
        "lag_share": lag_share,
    }


def _changes(record: Record) -> tuple[np.ndarray, np.ndarray, float]:
    """Those of the input and the measurement on an even grid, and its step."""
    times = np.linspace(record.t[0], record.t[-1], 2 * len(record.t) - 1)
    held = np.searchsorted(record.control.knots * record.tick, times, "right") - 1
    y = np.interp(times, record.t, record.y)
    return np.diff(record.control.levels[0, held]), np.diff(y), times[1] - times[0]


def _correlation_lag(earlier: np.ndarray, later: np.ndarray) -> int:
    correlation = np.correlate(later, earlier, "full")[len(earlier) - 1 :]
    return int(np.abs(correlation[: len(correlation) // 2]).argmax())


def _dominant_frequency(signal: np.ndarray) -> float:
    """In radians a step."""
    cycles = max(int(np.abs(np.fft.rfft(signal - signal.mean())).argmax()), 1)
    return 2 * math.pi * cycles / len(signal)
