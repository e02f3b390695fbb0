"""From the logged input to what drives the linear plant: a rate limit, backlash, ends, a curve."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .curves import curved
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


def plant_input(values: Values, record: Record, scales: Scales) -> Held:
    """For each model, as the change from that at rest."""
    opening, at_rest = _opening(values, record, scales)
    if "curvature" not in values:
        return Held(opening.knots, opening.levels - at_rest)

    def flow(change: np.ndarray) -> np.ndarray:
        curvature, shape = values["curvature"][:, None], values["curve_shape"][:, None]
        return curved(curvature, shape, record.u0 + change, scales.inputs)

    return Held(opening.knots, flow(opening.levels) - flow(at_rest))


def _opening(values: Values, record: Record, scales: Scales) -> tuple[Held, np.ndarray]:
    """The valve's opening less the input at rest, over time and at rest.

    The valve starts in the middle of its play.
    """
    ends = actuator_ends(values, scales)
    if not ends and "backlash" not in values and "rate_limit" not in values:
        return record.control, np.zeros(1)
    never = np.full(len(values["dead_time"]), np.inf)
    rate = record.tick * np.exp(values.get("rate_limit", never))
    backlash = np.exp(values.get("backlash", -never))
    floor = ends.get("floor", -never) - record.u0
    ceiling = ends.get("ceiling", never) - record.u0
    knots, *samples = record.samples
    levels = move_valve(rate, backlash, floor, ceiling, *samples)
    return Held(knots, levels.T.copy()), np.clip(0.0, floor, ceiling)[:, None]
