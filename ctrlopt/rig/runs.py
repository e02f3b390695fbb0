"""A rig's runs as the engineer sees them, and what their repeats prove."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from scipy.special import stdtrit


def settings_text(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value_text(value)}" for name, value in params.items())


def value_text(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _short(value: float) -> str:
    if value == math.inf:
        return "never"
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.{3 + (abs(value) >= 1)}g}"


@dataclass(frozen=True)
class Run:
    """One experiment.

    Attributes:
        purpose: "baseline" (the present gains), "search", "confirm" (a repeat of the best),
            "manual" (not asked for) or "imported".
        state: "pending", "done", "failed" or "abandoned".
        measured: The values that have a limit, by name.
        constraints: Each limit as the optimiser sees it, met at <= 0.
        missed, broken: The specs that it missed, and the abort limits that it broke.
        reason: Why it failed.
        log, checksum: The file that it was scored from, and a fingerprint of its samples.
    """

    number: int
    params: dict[str, Any]
    purpose: str
    state: str
    cost: float = math.nan
    measured: dict[str, float] = field(default_factory=dict)
    constraints: dict[str, float] = field(default_factory=dict)
    missed: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    reason: str = ""
    remarks: list[str] = field(default_factory=list)
    comment: str = ""
    log: str = ""
    checksum: int | None = None
    time: datetime | None = None

    @property
    def verdict(self) -> str:
        broke = f"BROKE {', '.join(self.broken)}" if self.broken else ""
        if self.state != "done":
            state = f"{self.state}: {self.reason}" if self.reason else self.state
            return f"{state}; {broke}" if broke else state
        if broke:
            return broke
        return f"misses {', '.join(self.missed)}" if self.missed else "ok"

    def __repr__(self) -> str:
        values = {"cost": self.cost, **self.measured} if self.state == "done" else {}
        shown = "".join(f"{name} {_short(value)}, " for name, value in values.items())
        head = f"Run {self.number} ({settings_text(self.params)}): {shown}{self.verdict}"
        return "\n".join([head, *self.remarks])


@dataclass(frozen=True)
class Gain:
    """By how much the best gains lower the cost, from measurements alone.

    Attributes:
        baseline, best: The mean costs, of `baseline_runs` and `best_runs` runs.
        stderr: The standard error of their difference. NaN until both have been repeated.
        low, high: The 95 % interval of the difference, by Welch's method.
        confirmed: Whether fresh repeats of the best put that interval above 0.
    """

    baseline: float
    best: float
    baseline_runs: int
    best_runs: int
    stderr: float
    low: float
    high: float
    confirmed: bool

    @classmethod
    def of(cls, baseline: Sequence[float], found: Sequence[float], fresh: Sequence[float]) -> Gain:
        """`found` are the runs for which the best was chosen, and `fresh` its later repeats.

        The former were partly lucky, so they count for the scatter but not for the mean.
        """
        groups, best = (baseline, [*found, *fresh]), fresh or found
        means = float(np.mean(baseline)), float(np.mean(best))
        stderr = width = math.nan
        if min(map(len, groups)) > 1:
            shares = np.array([np.var(g, ddof=1) for g in groups]) / [len(baseline), len(best)]
            stderr = width = math.sqrt(shares.sum())
            if stderr:
                freedom = 1 / ((shares / shares.sum()) ** 2 / [len(g) - 1 for g in groups]).sum()
                width = float(stdtrit(freedom, 0.975)) * stderr
        low, high = means[0] - means[1] - width, means[0] - means[1] + width
        return cls(*means, len(baseline), len(best), stderr, low, high, bool(fresh) and low > 0)

    @property
    def difference(self) -> float:
        return self.baseline - self.best

    def __str__(self) -> str:
        # A share means something only for costs that count from 0.
        scale, unit = (100 / self.baseline, " %") if min(self.baseline, self.best) > 0 else (1, "")
        way = "lower" if self.difference >= 0 else "higher"
        size = f"{abs(self.difference) * scale:.3g}"
        means = (
            f"{self.best:.4g} (mean of {self.best_runs}) against {self.baseline:.4g} "
            f"(mean of {self.baseline_runs})"
        )
        if math.isnan(self.stderr):
            return f"{means}: {size}{unit} {way}, not yet confirmed by repeats."
        interval = f"{self.low * scale:.3g} to {self.high * scale:.3g}{unit}"
        return (
            f"{means}: {size} ± {self.stderr * scale:.2g}{unit} {way} (95 % interval {interval}), "
            f"{'confirmed' if self.confirmed else 'not confirmed'}."
        )


@dataclass(frozen=True)
class Status:
    """Where a study stands.

    Attributes:
        left: Runs of the budget that have not been asked for.
        best: The recommended settings; empty if no run has succeeded.
        success: Whether they meet every limit.
        unchecked: What has a limit, but was never measured at them.
        violations, failures: How many of the study's own runs broke an abort limit, and failed.
    """

    name: str
    budget: int
    left: int
    present: dict[str, Any]
    best: dict[str, Any]
    success: bool
    missed: list[str]
    unchecked: list[str]
    gain: Gain | None
    violations: int
    failures: int
    runs: list[Run]

    def table(self, cost_name: str, measures: list[str]) -> tuple[list[str], list[list[Any]]]:
        """The header, and a row of text for each run that counts."""
        names = list(self.runs[0].params) if self.runs else []
        rows = []
        for run in (run for run in self.runs if run.state != "abandoned"):
            values = [run.cost, *(run.measured.get(name, math.nan) for name in measures)]
            shown = ["" if math.isnan(value) else _short(value) for value in values]
            verdict = "BROKE A LIMIT" if run.broken else "off spec" if run.missed else "ok"
            if run.state != "done":
                verdict = f"{run.state}, {verdict}" if run.broken else run.state
            if run.state == "done" and run.params == self.best and self.success:
                verdict = "best" if verdict == "ok" else f"best, {verdict}"
            purpose = [] if run.purpose == "search" else [run.purpose]
            settings = map(value_text, run.params.values())
            rows.append([run.number, *settings, *shown, ", ".join([*purpose, verdict])])
        return ["run", *names, cost_name, *measures, "verdict"], rows

    def __repr__(self) -> str:
        pending = [run for run in self.runs if run.state == "pending"]
        lines = [
            f"{self.budget - self.left - len(pending)} of {self.budget} runs are done; "
            f"{self.violations} broke an abort limit and {self.failures} failed."
        ]
        if not self.best:
            lines.append("No run has a result yet.")
        elif not self.success:
            lines.append(
                f"No settings meet every limit yet. The closest, {settings_text(self.best)}, "
                f"miss {', '.join(self.missed)}."
            )
        elif self.best == self.present:
            lines.append(f"Nothing has beaten the present settings, {settings_text(self.best)}.")
        else:
            lines.append(f"Best: {settings_text(self.best)}")
        if self.best and self.unchecked:
            lines.append(f"Not checked there, for lack of a value: {', '.join(self.unchecked)}.")
        if self.gain is not None:
            lines.append(f"Cost, best against present: {self.gain}")
        lines += [f"Run {run.number} is pending: {settings_text(run.params)}" for run in pending]
        return "\n".join(lines)
