"""Find good controller parameters in very few costly simulations or experiments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .analysis import plots as plots
    from .analysis.compare import compare as compare
    from .analysis.table import importance as importance
    from .methods.auto import Auto as Auto
    from .methods.base import StudyFinished as StudyFinished
    from .methods.bo import BO as BO
    from .methods.careful import Careful as Careful
    from .methods.nnsgo import NNSGO as NNSGO
    from .methods.random import Random as Random
    from .methods.spo import SPO as SPO
    from .outcome import Outcome as Outcome
    from .parameters import Choice as Choice
    from .parameters import Integer as Integer
    from .parameters import Real as Real
    from .problem import Problem as Problem
    from .problem import Section as Section
    from .result import Result as Result
    from .rig.fit import fit_plant as fit_plant
    from .rig.rig import Rig as Rig
    from .run import minimize as minimize
    from .store.database import StoreError as StoreError
    from .study import Study as Study
    from .study import Trial as Trial

# Names load on first use, so that importing the package costs next to nothing.
_HOMES = {
    "Auto": "methods.auto",
    "BO": "methods.bo",
    "Careful": "methods.careful",
    "Choice": "parameters",
    "Integer": "parameters",
    "NNSGO": "methods.nnsgo",
    "Outcome": "outcome",
    "Problem": "problem",
    "Random": "methods.random",
    "Real": "parameters",
    "Result": "result",
    "Rig": "rig.rig",
    "SPO": "methods.spo",
    "Section": "problem",
    "StoreError": "store.database",
    "Study": "study",
    "StudyFinished": "methods.base",
    "Trial": "study",
    "compare": "analysis.compare",
    "fit_plant": "rig.fit",
    "importance": "analysis.table",
    "minimize": "run",
}
_MODULES = ("problems", "tuning")
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(".analysis.plots", __name__)
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES, "plots"])
