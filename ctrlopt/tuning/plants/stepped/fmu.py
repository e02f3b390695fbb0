"""A Functional Mock-up Unit for co-simulation, as a simulator."""

from __future__ import annotations

import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ctrlopt.core.checks import suggestion
from ctrlopt.core.formatting import format_list

_REAL_TYPES = ("Real", "Float64", "Float32")
# A message lists at most so many names.
_MOST_LISTED = 12


class FMU:
    """An FMU for co-simulation, of FMI 1, 2 or 3. Running it runs its code, so trust its source.

    Args:
        control: The name of the input that the controller drives. Other inputs keep their start
            values. It may be left out if there is only one.
        measurement: The name of the variable that is measured, likewise.
        parameters: Start values by name, of parameters, states or inputs.

    Attributes:
        start_input, input_range: The control's start value, and its min and max. A step clips the
            input to these, as the standard asks.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        control: str | None = None,
        measurement: str | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = Path(path).absolute()
        self._description = _read_description(self.path)
        self._variables = {each.name: each for each in self._description.modelVariables}
        self._input = self._signal("control", control, "input")
        self._output = self._signal("measurement", measurement, "output")
        if self._input.causality != "input":
            inputs = self._listed(self._names_of("input"))
            raise ValueError(f"{control!r} is no input of {self.path.name}. It has {inputs}.")
        self.parameters = dict(parameters or {})
        for name, value in self.parameters.items():
            self._check_start_value(name, value)
        self.start_input = float(self.parameters.get(self._input.name, self._input.start or 0))
        self.input_range = self._bound("min", -math.inf), self._bound("max", math.inf)
        self._loaded: _LoadedFMU | None = None

    def reset(self) -> float:
        """A new instance, since many FMUs lack a reset of their own or leave states behind."""
        from fmpy import simulate_fmu

        self._loaded = self._loaded or _LoadedFMU(self.path)
        self._instance = self._loaded.new_instance(self._description)
        experiment = self._description.defaultExperiment
        self._time = float((experiment and experiment.startTime) or 0)
        # A simulation of no length initialises it, whatever the version of the standard.
        simulate_fmu(
            self._loaded.folder,
            fmi_type="CoSimulation",
            start_time=self._time,
            stop_time=self._time,
            step_size=1.0,
            output_interval=1.0,
            start_values=self.parameters,
            output=[self._output.name],
            model_description=self._description,
            fmu_instance=self._instance,
            terminate=False,
            set_stop_time=False,
        )
        self._set = getattr(self._instance, f"set{self._input.type}")
        self._get = getattr(self._instance, f"get{self._output.type}")
        return self._get([self._output.valueReference])[0]

    def step(self, u: float, dt: float) -> float:
        low, high = self.input_range
        self._set([self._input.valueReference], [min(max(u, low), high)])
        flags = self._instance.doStep(self._time, dt)
        if isinstance(flags, tuple) and flags[1]:  # FMI 3's way to end a simulation.
            raise RuntimeError(f"{self.path.name} ended its simulation at t = {self._time:g}.")
        self._time += dt
        return self._get([self._output.valueReference])[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the file for itself."""
        return FMU, (self.path, self._input.name, self._output.name, self.parameters)

    def __repr__(self) -> str:
        return f"FMU({self.path.name!r}, {self._input.name!r}, {self._output.name!r})"

    def _signal(self, role: str, name: str | None, causality: str) -> Any:
        if name is None:
            names = self._names_of(causality)
            if len(names) != 1:
                raise ValueError(
                    f"Name the {role} of {self.path.name}. Its real {causality}s are: "
                    f"{self._listed(names)}."
                )
            (name,) = names
        variable = self._variable(name)
        if variable.type not in _REAL_TYPES or variable.shape:
            raise ValueError(f"The {role} must be one real number, and {name!r} is not.")
        return variable

    def _names_of(self, causality: str) -> list[str]:
        return [
            name
            for name, each in self._variables.items()
            if each.causality == causality and each.type in _REAL_TYPES
        ]

    def _variable(self, name: str) -> Any:
        if name not in self._variables:
            hint = suggestion(str(name), self._variables)
            if hint.startswith("Use"):
                hint = f"It has {self._listed(list(self._variables))}."
            raise ValueError(f"{self.path.name} has no variable {name!r}. {hint}")
        return self._variables[name]

    @staticmethod
    def _listed(names: list[str]) -> str:
        if len(names) > _MOST_LISTED:
            return f"{', '.join(names[:_MOST_LISTED])} and {len(names) - _MOST_LISTED} more"
        return format_list(names) if names else "none"

    def _check_start_value(self, name: str, value: Any) -> None:
        variable = self._variable(name)
        if variable.start is None or variable.variability == "constant":
            raise ValueError(f"{self.path.name} computes {name!r} itself, so it cannot be set.")
        is_number = variable.type not in ("String", "Boolean", "Binary") and not variable.shape
        if is_number and isinstance(value, str):
            raise ValueError(f"The parameter {name!r} must be a number; got {value!r}.")

    def _bound(self, side: str, default: float) -> float:
        stated = getattr(self._input, side) or getattr(self._input.declaredType, side, None)
        # Some tools write the largest float for no bound.
        return float(stated) if stated and abs(float(stated)) < _NO_BOUND else default


_NO_BOUND = 1e30


class _LoadedFMU:
    """The unpacked files and the one instance that is alive. Both go when this does."""

    def __init__(self, path: Path) -> None:
        from fmpy import extract

        self.folder = tempfile.mkdtemp(prefix="ctrlopt-fmu-")
        self._instances: list[Any] = []
        weakref.finalize(self, _unload, self._instances, self.folder)
        extract(path, self.folder)

    def new_instance(self, description: Any) -> Any:
        from fmpy import instantiate_fmu

        _free(self._instances)
        self._instances.append(instantiate_fmu(self.folder, description, "CoSimulation"))
        return self._instances[0]


def _free(instances: list[Any]) -> None:
    while instances:
        instances.pop().freeInstance()


def _unload(instances: list[Any], folder: str) -> None:
    _free(instances)
    shutil.rmtree(folder, ignore_errors=True)


def _read_description(path: Path) -> Any:
    """This runs none of the FMU's code."""
    try:
        import fmpy
    except ImportError:
        raise ImportError(
            'An FMU needs FMPy. Install it with pip install "ctrlopt[fmu]".'
        ) from None
    if not path.is_file():
        raise FileNotFoundError(f"There is no FMU at {path}.")
    try:
        description = fmpy.read_model_description(str(path), validate=False)
        platforms = fmpy.supported_platforms(str(path))
    except Exception as error:
        raise ValueError(f"{path.name} cannot be read as an FMU: {error}") from error
    if description.coSimulation is None:
        raise ValueError(f"{path.name} has no solver of its own. Export it for co-simulation.")
    if fmpy.platform not in platforms:
        raise ValueError(
            f"{path.name} has no binary for {fmpy.platform}, only {', '.join(platforms) or 'none'}"
            ". Export it for this platform or, if it has c-code, run `fmpy compile` on it."
        )
    return description
