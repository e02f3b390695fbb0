"""The tunings of one plant, and what the checker finds wrong with each."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

import control as ct
import numpy as np

from ctrlopt import tuning

from .exports import wrong_exports
from .frequency import FrequencyCheck, Pid, winds
from .plants import Model, draw, kind_of
from .referee import refereed
from .rival import Rival
from .stepping import in_time

JOBS = ("PI", "PID", "PI+specs", "PID+specs")

_METRICS = {
    "Ms": tuning.Ms(),
    "NoiseGain": tuning.NoiseGain(),
    "Overshoot": tuning.Overshoot(),
    "SettlingTime": tuning.SettlingTime(),
    "IAE": tuning.IAE(),
    "IAE_load": tuning.IAE("load"),
}
_TIMES = ("SettlingTime", "IAE", "IAE_load")
_FREQUENCIES = 60_000
_TIME_STEPS = 200_000
_FIRST_HORIZON = 100.0
# A stated value may be off by this share, and an overshoot by so many points more.
_VALUE_TOLERANCE = 0.01
_OVERSHOOT_TOLERANCE = 0.05
# The checker has an error too, so a design and the rival may exceed a limit by these shares.
_SPEC_TOLERANCE = 0.002
_RIVALS_TOLERANCE = 0.005
_LARGEST_GAP = 0.05
# Where ctrlopt finds no stable loop, one with this Ms counts as a solution.
_BARELY_STABLE_MS = 10


@dataclass
class Row:
    """One tuning.

    Attributes:
        faults: What is wrong, by kind: "verdict", "value", "export", "exception", "miss", "gap".
        gap: The share by which the cost exceeds that of the rival.
        refereed: Whether the third method had to settle a difference.
    """

    seed: int
    plant: int
    kind: str
    job: str
    success: bool = False
    cpu: float = np.nan
    evaluations: int = 0
    params: dict[str, float] = field(default_factory=dict)
    specs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    gap: float | None = None
    refereed: bool = False


def check_plant(seed: int, index: int, jobs: tuple[str, ...] = JOBS) -> list[Row]:
    """A job with specs takes them from the default design of its controller, if that settles."""
    model = draw(index, seed)
    designs: dict[str, tuning.Design] = {}
    rows = []
    for job in jobs:
        rng = np.random.default_rng([seed, index, JOBS.index(job)])
        controller, _, has_specs = job.partition("+")
        if has_specs and controller not in designs:
            continue
        row = Row(seed, index, kind_of(index), job)
        rows.append(row)
        try:
            with np.errstate(all="ignore"):
                if not isinstance(model, Model):
                    _check_two_by_two(row, model)
                    continue
                specs = _specs_near(designs[controller], rng) if has_specs else []
                design = _tuned(row, plant_of(model), getattr(tuning, controller)(), specs)
                if np.isfinite(design.value(tuning.SettlingTime())):
                    designs[job] = design
                _SingleLoop(row, model, design).check(rng)
        except Exception as error:
            row.faults["exception"] = repr(error)
    return rows


def plant_of(model: Model) -> tuning.Plant:
    system = ct.tf(*model.in_user_time(), model.dt * model.scale)
    return tuning.Plant(system, delay=model.delay * model.scale)


def _specs_near(design: tuning.Design, rng: np.random.Generator) -> list[tuning.Spec]:
    """Some of them cannot be met."""
    ms = float(rng.choice([1.4, 1.8, 2.0, 2.5]))
    overshoot = design.value(tuning.Overshoot()) * rng.uniform(0.3, 1)
    settling_time = design.value(tuning.SettlingTime()) * rng.uniform(0.7, 2)
    return [
        tuning.Ms() <= ms,
        tuning.Overshoot() <= max(round(overshoot), 1),
        tuning.SettlingTime() <= float(f"{settling_time:.3g}"),
    ]


def _tuned(row: Row, plant: tuning.Plant, controller: Any, specs: list[Any]) -> tuning.Design:
    began = time.process_time()
    design = tuning.tune(plant, controller, subject_to=specs, progress=False)
    row.success = design.success
    row.cpu = time.process_time() - began
    row.evaluations = design.evaluations
    row.params = design.params
    row.specs = list(map(str, design.goal.specs))
    row.notes = design.notes
    return design


class _SingleLoop:
    """Judges one design, in the model's unit of time."""

    def __init__(self, row: Row, model: Model, design: tuning.Design) -> None:
        self._row = row
        self._model = model
        self._design = design
        self._pid = Pid.of(design.params, model.scale)
        self._frequency = FrequencyCheck(model, _FREQUENCIES)
        self._stated = {
            name: design.value(metric) / self._unit(name) for name, metric in _METRICS.items()
        }
        named = [(type(spec.metric).__name__, spec.limit) for spec in design.goal.specs]
        self._limits = {name: limit / self._unit(name) for name, limit in named}
        self._horizon = _FIRST_HORIZON
        if np.isfinite(self._stated["SettlingTime"]):
            self._horizon = 4 * self._stated["SettlingTime"] + 5 * model.delay

    def _unit(self, name: str) -> float:
        return self._model.scale if name in _TIMES else 1.0

    def check(self, rng: np.random.Generator) -> None:
        measured = self._measured(self._pid)
        if (measured is not None) != self._design.stable:
            self._row.faults["verdict"] = f"stable is said to be {self._design.stable}"
        elif measured is not None:
            self._check_values(measured)
        if not any("no minimum" in note for note in self._design.notes):
            self._compare_with_rival(rng)

    def _measured(self, pid: Pid) -> dict[str, float] | None:
        peaks = self._frequency.peaks(pid)
        return peaks and peaks | in_time(self._model, pid, self._horizon, _TIME_STEPS)

    def _refereed(self, pid: Pid, measured: dict[str, float]) -> dict[str, float]:
        """With the values in time by the third method. Sampled responses are exact already."""
        if self._model.dt:
            return measured
        self._row.refereed = True
        return measured | refereed(self._model, pid, measured["SettlingTime"])

    def _check_values(self, measured: dict[str, float]) -> None:
        disputed = [name for name, value in measured.items() if self._differences({name: value})]
        if disputed:
            settled = self._refereed(self._pid, measured)
            self._row.faults |= self._differences({name: settled[name] for name in disputed})
        if wrong := list(wrong_exports(self._design, self._model, self._pid)):
            self._row.faults["export"] = ", ".join(wrong)

    def _differences(self, measured: dict[str, float]) -> dict[str, str]:
        faults = {}
        for name, value in measured.items():
            stated = self._stated[name]
            one_sample = self._model.dt if name == "SettlingTime" else 0.0
            slack = _OVERSHOOT_TOLERANCE if name == "Overshoot" else one_sample
            if np.isfinite(stated) and abs(stated - value) > _VALUE_TOLERANCE * value + slack:
                faults["value"] = f"{name} is {value:.5g}, not {stated:.5g}"
            limit = self._limits.get(name, np.inf)
            if self._design.success and value > (1 + _SPEC_TOLERANCE) * limit + one_sample:
                faults["verdict"] = f"{name} is {value:.5g}, above {limit:.5g}"
        return faults

    def _rival(self) -> Rival:
        limits = self._limits
        weights = {"IAE": 1.0, "IAE_load": 1.0}
        if not self._design.stable:
            limits = {"Ms": limits["Ms"] if "specs" in self._row.job else _BARELY_STABLE_MS}
        elif self._design.goal.cost is not None:
            terms = zip(weights, self._design.goal.cost.terms(), strict=True)
            weights = {name: weight * self._model.scale for name, (weight, _) in terms}
        return Rival(self._model, "PID" in self._row.job, limits, weights, self._horizon)

    def _compare_with_rival(self, rng: np.random.Generator) -> None:
        rival = self._rival()
        pid = rival.best(rng, self._pid)
        measured = pid and self._measured(pid)
        if not measured:
            return
        if any(measured[k] > (1 + _RIVALS_TOLERANCE) * limit for k, limit in rival.limits.items()):
            return
        params = pid.in_user_time(self._model.scale)
        if not self._design.success:
            self._row.faults["miss"] = f"{params} meets the specs"
            return
        self._row.gap = self._design.cost / rival.cost(measured) - 1
        if self._row.gap > _LARGEST_GAP:  # The checker may have cut the rival's tail short.
            self._row.gap = self._design.cost / rival.cost(self._refereed(pid, measured)) - 1
        if self._row.gap > _LARGEST_GAP:
            self._row.faults["gap"] = f"{self._row.gap:.0%} above {params}"


def _check_two_by_two(row: Row, table: list[list[Model]]) -> None:
    """Stability, and Ms on the worse side of the plant."""
    scale = table[0][0].scale
    nums, dens = ([[model.in_user_time()[k] for model in line] for line in table] for k in (0, 1))
    delays = [[model.delay * scale for model in line] for line in table]
    loops = [getattr(tuning, row.job)() for _ in table]
    design = _tuned(row, tuning.Plant(ct.tf(nums, dens), delays), tuning.Decentralised(loops), [])

    s = 1j * np.geomspace(1e-7, 1e5, 100_000)
    G = np.array([[model.response(s.imag) for model in line] for line in table]).transpose(2, 0, 1)
    K = np.column_stack([Pid.of(design.params, scale, f"loop{k}.").at(s) for k in range(2)])
    at_output = np.eye(2) + G * K[:, None, :]
    at_input = np.eye(2) + K[:, :, None] * G
    ms = 1 / np.linalg.svd([at_output, at_input], compute_uv=False).min()
    if winds(np.linalg.det(at_output) * (s / (s + 1)) ** 2) == design.stable:
        row.faults["verdict"] = f"stable is said to be {design.stable}"
    elif design.stable and abs(design.value(tuning.Ms()) / ms - 1) > _SPEC_TOLERANCE:
        row.faults["verdict"] = f"Ms is {ms:.5g}, not {design.value(tuning.Ms()):.5g}"
