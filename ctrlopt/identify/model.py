"""The record of a model that was fitted to logs."""

from dataclasses import dataclass

import numpy as np

from ctrlopt.core.formatting import format_number, format_with_error

from .ensemble import PlantKnowledge
from .experiment import Experiment
from .nominal import formula
from .posterior import DrawnPlants
from .problem import Solution
from .verdict import FitQuality


@dataclass(frozen=True, kw_only=True, eq=False)
class IdentifiedModel:
    """A transfer function with dead time, and the evidence for it. Times are in seconds.

    Attributes:
        knowledge: The nominal model, the plausible plants and the conditions of the logs.
        params, stderr: The nominal model's parameters by name, and their standard errors.
        gain_interval: Holds the gain with a probability of 95 %.
        inputs: The gain, delay, time_constant and gain_stderr of each further input, by its name.
        experiments, predictions: The logs, and the model's output at the times of each.
        extras: What the nominal model has beyond its transfer function.
        plausible: The plants behind those of `knowledge`, each with its own extras.
        solution: The fits of the rival structures, with their `warm_start`.
        remarks: Sentences on what is doubtful about the fit, or was left out of it.
    """

    kind: str
    knowledge: PlantKnowledge
    params: dict[str, float]
    stderr: dict[str, float]
    gain_interval: tuple[float, float]
    inputs: dict[str, dict[str, float]]
    experiments: list[Experiment]
    predictions: list[np.ndarray]
    extras: dict[str, float]
    plausible: DrawnPlants
    solution: Solution
    quality: FitQuality
    remarks: list[str]

    @property
    def formula(self) -> str:
        """The transfer function as text."""
        return formula(self.kind, self.params)

    def __str__(self) -> str:
        columns = self.experiments[0].log.columns
        loop = ", in closed loop" if self.knowledge.closed_loop else ""
        lines = [
            f"{columns['control']} to {columns['measurement']}{loop}, times in seconds:",
            f"  G(s) = {self.formula}",
        ]
        for name, value in self.params.items():
            lines.append(f"  {name:13} {format_with_error(value, self.stderr[name])}")
        for name, params in self.inputs.items():
            gain = format_with_error(params["gain"], params["gain_stderr"])
            lines.append(f"  From {name}: {self._input_formula(params)}, with the gain {gain}")
        quality = self.quality
        lines.append(
            f"The fit is {quality.verdict}: R² = {format_number(quality.agreement.explained)}, "
            f"and the rms error is {format_number(quality.agreement.rms, 3)} "
            f"where the sensor noise is {format_number(self.knowledge.noise, 3)}."
        )
        if quality.validation:
            lines.append(
                f"On the validation log, R² = {format_number(quality.validation.explained)}."
            )
        notes = dict.fromkeys(note for e in self.experiments for note in e.log.notes)
        return "\n".join([*lines, *self.remarks, *notes])

    def _input_formula(self, params: dict[str, float]) -> str:
        if self.kind == "unstable":
            shared = {"time_constant": self.params["time_constant"], "lag": params["time_constant"]}
            return formula(self.kind, params | shared)
        return formula(self.kind, params)
