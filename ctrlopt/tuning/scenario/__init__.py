"""The experiments on a closed loop that metrics in time are read from.

A `Scenario` is what a user states. For one plant it gives a `Stimulus` for each simulation: a step,
or a `Timeline` of `Profile`s. `signals` checks a user's arrays, and `recorded` reads a file's.
"""

from .base import LOAD_STEP, SETPOINT_STEP, STANDARD_SCENARIOS, Scenario, ScenarioLike
from .stimulus import LoopSite, StepSizes, Stimulus

__all__ = [
    "LOAD_STEP",
    "SETPOINT_STEP",
    "STANDARD_SCENARIOS",
    "LoopSite",
    "Scenario",
    "ScenarioLike",
    "StepSizes",
    "Stimulus",
]
