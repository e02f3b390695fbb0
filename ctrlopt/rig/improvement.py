"""What the runs prove about the best settings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from ctrlopt.core.formatting import format_number, format_with_error

# The upper end of a two-sided 95 % interval.
_UPPER_QUANTILE = 0.975
# A difference of two means of a few runs is never known to more digits.
_DIGITS = 3


@dataclass(frozen=True)
class Improvement:
    """By how much the best settings lower the cost, as measured.

    Attributes:
        baseline, best: The mean costs, of `baseline_runs` and `best_runs` runs.
        stderr: The standard error of their difference. NaN until both have been repeated,
            unless a model gives their scatter.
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
    def of(
        cls, baseline: Sequence[float], found: Sequence[float], fresh: Sequence[float]
    ) -> Improvement:
        """From the costs of the runs at the present and at the best settings.

        Args:
            found: The runs for which the best was chosen. They were partly lucky, so once there
                are repeats they count for the scatter but not for the mean.
            fresh: The later repeats of the best.
        """
        averaged = fresh or found
        baseline_mean = float(np.mean(baseline))
        best_mean = float(np.mean(averaged))
        difference = baseline_mean - best_mean
        stderr, half_width = _welch([baseline, [*found, *fresh]], [len(baseline), len(averaged)])
        return cls(
            baseline=baseline_mean,
            best=best_mean,
            baseline_runs=len(baseline),
            best_runs=len(averaged),
            stderr=stderr,
            low=difference - half_width,
            high=difference + half_width,
            confirmed=bool(fresh) and difference > half_width,
        )

    def with_scatter(self, baseline: float, best: float, *, is_fresh: bool) -> Improvement:
        """With the interval that follows from known standard deviations of the runs' costs.

        Args:
            is_fresh: Whether the best has been repeated since it was chosen.
        """
        stderr = math.sqrt(baseline**2 / self.baseline_runs + best**2 / self.best_runs)
        half_width = float(ndtri(_UPPER_QUANTILE)) * stderr
        return replace(
            self,
            stderr=stderr,
            low=self.difference - half_width,
            high=self.difference + half_width,
            confirmed=is_fresh and self.difference > half_width,
        )

    @property
    def difference(self) -> float:
        return self.baseline - self.best

    def __str__(self) -> str:
        means = (
            f"{format_number(self.best)} (mean of {self.best_runs}) against "
            f"{format_number(self.baseline)} (mean of {self.baseline_runs})"
        )
        # A percentage means something only for costs that count from 0.
        in_percent = self.baseline > 0 and self.best > 0
        scale = 100 / self.baseline if in_percent else 1.0
        unit = " %" if in_percent else ""
        size = abs(self.difference) * scale
        way = "lower" if self.difference >= 0 else "higher"
        if math.isnan(self.stderr):
            change = format_number(size, _DIGITS)
            return f"{means}: {change}{unit} {way}, not yet confirmed by repeats."
        change = format_with_error(size, self.stderr * scale, _DIGITS)
        low = format_number(self.low * scale, _DIGITS)
        high = format_number(self.high * scale, _DIGITS)
        verdict = "confirmed" if self.confirmed else "not confirmed"
        return f"{means}: {change}{unit} {way} (95 % interval {low} to {high}{unit}), {verdict}."


def _welch(samples: Sequence[Sequence[float]], averaged: Sequence[int]) -> tuple[float, float]:
    """The standard error of a difference of two means, and the half-width of its interval.

    Each sample of n runs gives a variance s², and its mean of m runs has the variance v = s² / m.
    The difference has the variance Σ v. Its degrees of freedom are (Σ v)² / Σ (v² / (n - 1)),
    which is the Welch-Satterthwaite equation.

    Args:
        averaged: The m of each sample.
    """
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2:
        return math.nan, math.nan
    variances = np.array([np.var(sample, ddof=1) for sample in samples]) / averaged
    stderr = math.sqrt(variances.sum())
    if stderr == 0:
        return 0.0, 0.0
    shares = variances / variances.sum()
    degrees_of_freedom = 1 / (shares**2 / (sizes - 1)).sum()
    return stderr, float(stdtrit(degrees_of_freedom, _UPPER_QUANTILE)) * stderr
