"""Tune control loops from an engineer's own specs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..rig.fit import fit_plant as fit_plant
    from .api import evaluate as evaluate
    from .api import tune as tune
    from .design import Design as Design
    from .difference import DifferenceEquation as DifferenceEquation
    from .forms import Gains as Gains
    from .goal import Goal as Goal
    from .metrics import Metric as Metric
    from .metrics import Spec as Spec
    from .multiloop import Cascade as Cascade
    from .multiloop import Decentralised as Decentralised
    from .nonlinear import NonlinearPlant as NonlinearPlant
    from .pid import PI as PI
    from .pid import PID as PID
    from .pid import P as P
    from .plant import Plant as Plant
    from .response import Logged as Logged
    from .response import Response as Response
    from .robustness import Crossover as Crossover
    from .robustness import GainMargin as GainMargin
    from .robustness import Ms as Ms
    from .robustness import Mt as Mt
    from .robustness import NoiseGain as NoiseGain
    from .robustness import PhaseMargin as PhaseMargin
    from .structures import LeadLag as LeadLag
    from .structures import Structure as Structure
    from .time_metrics import IAE as IAE
    from .time_metrics import IE as IE
    from .time_metrics import ISE as ISE
    from .time_metrics import ITAE as ITAE
    from .time_metrics import Custom as Custom
    from .time_metrics import FinalError as FinalError
    from .time_metrics import ModelMatch as ModelMatch
    from .time_metrics import Overshoot as Overshoot
    from .time_metrics import PeakControl as PeakControl
    from .time_metrics import PeakError as PeakError
    from .time_metrics import RiseTime as RiseTime
    from .time_metrics import SettlingTime as SettlingTime
    from .time_metrics import TotalVariation as TotalVariation

# Names load on first use, so that scoring a log does not wait for the simulator.
_NAMES = {
    ".rig.fit": ("fit_plant",),
    "api": ("evaluate", "tune"),
    "structures": ("LeadLag", "Structure"),
    "design": ("Design",),
    "difference": ("DifferenceEquation",),
    "forms": ("Gains",),
    "goal": ("Goal",),
    "metrics": ("Metric", "Spec"),
    "multiloop": ("Cascade", "Decentralised"),
    "nonlinear": ("NonlinearPlant",),
    "pid": ("P", "PI", "PID"),
    "plant": ("Plant",),
    "response": ("Logged", "Response"),
    "robustness": ("Crossover", "GainMargin", "Ms", "Mt", "NoiseGain", "PhaseMargin"),
    "time_metrics": (
        "IAE",
        "IE",
        "ISE",
        "ITAE",
        "Custom",
        "FinalError",
        "ModelMatch",
        "Overshoot",
        "PeakControl",
        "PeakError",
        "RiseTime",
        "SettlingTime",
        "TotalVariation",
    ),
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(_HOMES)
