"""The controller that ran during a closed-loop log, to compare a design with."""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.pid import PID
from ctrlopt.tuning.plants.family import Family


def todays_controller(family: Family, tuned: Controller) -> Controller | None:
    """It gets the limits of the tuned one, so that both are judged on the same steps."""
    fits = (plant.uncertainty for plant in family.plants)
    law = next((fit.controller for fit in fits if fit and fit.controller), None)
    if law is None:
        return None
    limits = tuple(tuned.bounds()[:, 0].tolist()) if tuned.is_limited else None
    if np.isfinite(rates := tuned.rate_limits()[:, 0]).any():
        law = {**law, "rate_limit": tuple(rates.tolist())}
    return PID.from_form("parallel", **{**law, "limits": limits})
