"""The study that holds a rig: how it is created, and the settings that it keeps."""

from __future__ import annotations

import os
from typing import Any

from ctrlopt.engine.study import Study
from ctrlopt.files.settings import validated
from ctrlopt.methods.base import Method
from ctrlopt.methods.careful import Careful
from ctrlopt.methods.model_based import ModelBased

from .limits import RigLimits
from .scoring.goal import check_horizon, goal_of
from .settings import RigSettings

PathLike = str | os.PathLike[str]
# The key of the rig's settings in the study's document.
_SETTINGS = "rig"


def holds_rig(study: Study) -> bool:
    document = study.document
    return isinstance(document, dict) and _SETTINGS in document


def settings_of(study: Study) -> RigSettings:
    """Those that a rig stored. Any other study can be driven by hand too, with typed costs."""
    if holds_rig(study):
        stored = study.document[_SETTINGS]
    else:
        stored = {"parameters": {}, "method": "", "repeats": 0, "noisy": study.noisy}
    if study.budget is not None:
        stored = {"budget": study.budget} | stored
    return validated(RigSettings, stored)


def new_study(settings: RigSettings, store: PathLike) -> Study:
    """Check what the settings ask of a run, and only then create the file."""
    goal = goal_of(settings)
    check_horizon(goal, settings.horizon)
    method: Method | str = settings.method
    steps: dict[str, Any] = settings.model_dump(include={"max_change", "margin"})
    specs = RigLimits(goal.limits).spec_constraints
    if settings.uses_model:
        from .model.law import check_table

        check_table(settings)
        method = ModelBased(**steps, specs=specs, model_change=settings.model_change)
    elif settings.careful:
        method = Careful(**steps, specs=specs)
    # The budget may change, so the study alone keeps it.
    stored = settings.model_dump(exclude_none=True, exclude={"budget"})
    return Study(
        settings.space,
        x0=settings.start or None,
        budget=settings.budget,
        method=method,
        noisy=settings.noisy or settings.uses_model,  # Its last run is a repeat.
        seed=settings.seed,
        store=store,
        document={_SETTINGS: stored},
    )


def refuse_other_settings(stored: RigSettings, given: RigSettings, store: PathLike) -> None:
    stored_values = stored.model_dump()
    for key, value in given.model_dump(exclude={"budget"}).items():
        if value != stored_values[key]:
            raise FileExistsError(
                f"{store} holds a study with another {key}. Choose a new file; the old "
                "runs can be exported and imported into it."
            )
