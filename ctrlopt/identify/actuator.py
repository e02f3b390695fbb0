"""From the logged input to what drives the linear plant: a rate limit, backlash, ends, a curve."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .kernels import move_valve
from .parameters import Parameter, Scales, Values
from .records import Held, Record
from .structures import Extra

# The priors are log-normal: backlash around this share of the input's range, and the time to cross
# that range around so many samples.
_USUAL_BACKLASH = 0.03
_BACKLASH_RANGE = (1e-3, 0.5)
_USUAL_TRAVEL_IN_PERIODS = 10
_PRIOR_WIDTH = 1.5
# The share of the input's usual range that a floor or a ceiling cuts off. Below 0, it cuts peaks.
_ENDS = {
    Extra.FLOOR: Parameter("floor", 0.1, 0.3, -1.0, 0.9),
    Extra.CEILING: Parameter("ceiling", 0.1, 0.3, -1.0, 0.9),
}


def actuator_parameters(extras: Extra, scales: Scales) -> list[Parameter]:
    """ln(backlash), ln(rate limit), the floor and the ceiling, where the structure has them."""
    low, high = scales.inputs
    size = math.log(high - low)
    parameters = []
    if Extra.BACKLASH in extras:
        usual, least, most = size + np.log([_USUAL_BACKLASH, *_BACKLASH_RANGE])
        parameters.append(Parameter("backlash", usual, _PRIOR_WIDTH, least, most))
    if Extra.RATE_LIMIT in extras:
        travel_times = [_USUAL_TRAVEL_IN_PERIODS * scales.period, scales.span, scales.period]
        usual, least, most = size - np.log(travel_times)
        parameters.append(Parameter("rate_limit", usual, _PRIOR_WIDTH, least, most))
    return parameters + [parameter for extra, parameter in _ENDS.items() if extra in extras]


def actuator_ends(values: Mapping[str, Any], scales: Scales) -> dict[str, Any]:
    """The floor and the ceiling in the input's units, where the values have them."""
    low, high = scales.inputs
    spans = {"floor": (low, high - low), "ceiling": (high, low - high)}
    return {
        name: end + values[name] * span for name, (end, span) in spans.items() if name in values
    }


def valve_position(values: Values, record: Record, scales: Scales) -> Held:
    """For each model, as the change from that at rest."""
    moved = _moved(values, record)
    ends = {name: end[:, None] - record.u0 for name, end in actuator_ends(values, scales).items()}
    if not ends:
        return moved
    bounds = ends.get("floor", -np.inf), ends.get("ceiling", np.inf)
    return Held(moved.knots, np.clip(moved.levels, *bounds) - np.clip(0.0, *bounds))


def _moved(values: Values, record: Record) -> Held:
    """Behind the rate limit and the backlash. The valve starts in the middle of its play."""
    if "backlash" not in values and "rate_limit" not in values:
        return record.control
    never = np.full(len(values["dead_time"]), np.inf)
    rate = record.tick * np.exp(values.get("rate_limit", never))
    backlash = np.exp(values.get("backlash", -never))
    knots, levels = record.control_by_block
    return Held(knots, move_valve(rate, backlash, knots, levels[0]))


def curve(position: Held, record: Record, scales: Scales) -> Held:
    """A parabola in the input, whose slope runs from -1 to 1 over the input's usual range."""
    low, high = scales.inputs

    def parabola(u: np.ndarray | float) -> np.ndarray:
        inside = np.clip(u, low, high)
        return (inside - low) * (inside - high) / (high - low)

    return Held(position.knots, parabola(record.u0 + position.levels) - parabola(record.u0))
