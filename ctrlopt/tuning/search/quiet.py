"""The noise gain up to which an actuator stays quiet under the noise that a log has shown."""

from __future__ import annotations

import math

import numpy as np

from ctrlopt.core.formatting import significant
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.plants.base import PlantModel

# As shares of the actuator's travel: the standard deviation that noise may give it, and how far one
# step of a coarse sensor may move it.
_JITTER = 0.05
_KICK = 0.1
# An actuator with known limits has at least this share of their span for its travel.
_LEAST_SHARE_OF_SPAN = 0.5
# Integral action has a noise gain of 1 / G(0) at least, so no cap is below these multiples of that:
# for the nominal model, and for the weakest plausible plant.
_LEAST_CAP = 2.0
_LEAST_CAP_IF_WEAKEST = 1.3


def quiet_cap(plant: PlantModel, controller: Controller) -> float:
    """Infinite unless the plant's input was logged. The travel is how far it moved then."""
    driven = (plant.parts or [plant])[0].uncertainty
    if driven is None:
        return math.inf
    travel = float(np.ptp(driven.input_range))
    span = float(np.ptp(controller.bounds()[:, 0]))
    if span < math.inf:
        travel = min(max(travel, _LEAST_SHARE_OF_SPAN * span), span)
    disturbance = max(max(f.noise / _JITTER, f.resolution / _KICK) for f in plant.uncertainties)
    if not disturbance:
        return math.inf
    least = 0.0 if plant.static_gain is None else _LEAST_CAP / np.abs(plant.static_gain).min()
    weakest = math.prod(np.abs(fit.ensemble.gains).min() for fit in plant.uncertainties)
    return significant(max(travel / disturbance, least, _LEAST_CAP_IF_WEAKEST / weakest), 2)
