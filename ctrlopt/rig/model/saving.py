"""A rig's model as a plant for `tune`, and as a spec file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ctrlopt.engine.study import Study
from ctrlopt.rig.runs import read_notes
from ctrlopt.rig.settings import RigSettings
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.plants.uncertainty import toml_value
from ctrlopt.tuning.scenario import SETPOINT_STEP

from .fit import RigFit
from .knowledge import learned, read_logged
from .law import Law


def plant_of(study: Study, settings: RigSettings) -> Plant:
    return _law_and_fit(study, settings)[1].plant


def save_spec(
    path: Path, study: Study, settings: RigSettings, best: Mapping[str, Any], *, overwrite: bool
) -> None:
    """The gains are left for `tune` to find, and the best ones stand as the current ones."""
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Name another file.")
    law, fit = _law_and_fit(study, settings)
    steps = next((note.steps for note in read_notes(study).values() if note.steps), {})
    goal = settings.model_dump(include={"minimize", "subject_to", "horizon"})
    goal["step"] = steps.get(SETPOINT_STEP)
    parts = [
        f"# From the logs of a rig: {fit.formula}, in seconds.\n{_entries(goal)}",
        fit.plant.to_toml(),
    ]
    if best:
        controller = law.sampled(fit.uncertainty.period).controller(best)
        table = {"type": type(controller).__name__} | law.sampled(fit.uncertainty.period).table
        table.pop("span", None)
        parts.append(f"[controller]\n{_entries(table)}")
        parts.append(f"[current]\n{_entries(law.converted(best))}")
    path.write_text("\n".join(parts), encoding="utf-8")


def _law_and_fit(study: Study, settings: RigSettings) -> tuple[Law, RigFit]:
    if not settings.uses_model:
        raise ValueError("This study fits no model. Export its logs, and give them to a fit.")
    knowledge = learned(settings, *read_logged(study))
    if knowledge.law is None or knowledge.fit is None:
        raise ValueError(f"There is no model, since {knowledge.why_no_model}.")
    return knowledge.law, knowledge.fit


def _entries(table: Mapping[str, Any]) -> str:
    given = {key: value for key, value in table.items() if value is not None}
    return "".join(f"{key} = {toml_value(value)}\n" for key, value in given.items())
