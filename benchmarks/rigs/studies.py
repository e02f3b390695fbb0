"""How ctrlopt is run on a simulated rig. It gets the logs, and nothing that they do not show."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import ctrlopt as co

from .scoring import BUDGET, MS, Claim, Course
from .simulator import FILTER_N, OUTPUT_LIMITS, SimulatedRig


def careful_settings(rig: SimulatedRig) -> dict[str, Any]:
    """The job without its limit on Ms, which the careful method cannot see."""
    return {
        "parameters": {
            name: {"present": rig.present[name], "low": low, "high": high}
            for name, (low, high) in rig.bounds.items()
        },
        "horizon": rig.horizon,
        "minimize": "IAE",
        "subject_to": [f"Overshoot < {rig.overshoot}"],
        "abort": [f"Overshoot < {rig.abort}"],
        "budget": BUDGET,
        "method": "careful",
    }


def model_settings(rig: SimulatedRig) -> dict[str, Any]:
    """The whole job, for a method that is told the controller's law and models the plant."""
    law = {"type": "PID", "c": 0, "n": FILTER_N} if "td" in rig.present else {"type": "PI"}
    settings = careful_settings(rig)
    del settings["method"]
    settings["controller"] = {**law, "limits": list(OUTPUT_LIMITS), "dt": rig.dt}
    settings["subject_to"].append(f"Ms <= {MS}")
    return settings


SETTINGS = {"careful": careful_settings, "model": model_settings}


@contextmanager
def temporary_study(settings: dict[str, Any], seed: int) -> Iterator[co.Rig]:
    with tempfile.TemporaryDirectory() as folder:
        yield co.Rig.create(store=Path(folder) / "rig.db", seed=seed, **settings)


def run_study(rig: SimulatedRig, settings: dict[str, Any], seed: int) -> Course:
    rng = np.random.default_rng(seed)
    course = Course()
    with temporary_study(settings, seed) as study:
        status = study.status()
        while status.left:  # A study that has finished early has no runs left.
            gains = study.ask().params
            run = study.tell(rig.log(gains, rng))
            status = study.status()
            ms = status.model and status.model.margins.get("Ms")
            course.ran.append(gains)
            course.advice.append(status.best)
            course.claims.append(Claim(status.success, (ms.low, ms.high) if ms else None))
            if run.expected is not None:
                cost = run.expected.values["cost"]
                course.as_expected.append(cost.low <= run.cost <= cost.high)
    if status.gain is not None:
        course.gain = status.gain.low, status.gain.high
    return course
