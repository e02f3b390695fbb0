"""A frequency response as it was measured: checked, sorted, and with its repeats averaged."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d

from ctrlopt.core.formatting import format_count, format_number

# Fewer frequencies cannot tell noise from shape.
MIN_FREQUENCIES = 12
MAX_FREQUENCIES = 200_000
# Coherence gives an error only with the number of averages behind it. This many are usual.
USUAL_AVERAGES = 10
# A coherence of 0 would give an infinite error, and this one already leaves the phase unknown.
_LEAST_COHERENCE = 1e-3
# Frequencies and coherences are often saved with about six digits.
_ROUNDING = 1e-6
# A few repeats give a rough variance, so it is pooled over this many frequencies.
_POOLED = 7


@dataclass(frozen=True, eq=False)
class Measurement:
    """The arrays have shape (n,).

    Attributes:
        omega: In radians per unit of time.
        error: The standard error of each complex value as a share of its size; 0 if not stated.
        dt: The sample time, or 0.
        in_hz: Whether the user speaks of frequencies in Hz.
        notes: What was assumed or left out.
    """

    omega: np.ndarray
    response: np.ndarray
    error: np.ndarray
    dt: float = 0.0
    in_hz: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def of_frd(cls, frd: Any) -> Measurement:
        """From python-control's `FrequencyResponseData`."""
        if (frd.ninputs, frd.noutputs) != (1, 1):
            raise ValueError(
                f"A measured plant has one input and one output; got {frd.ninputs} and "
                f"{frd.noutputs}. Give one channel, as in data[0, 0]."
            )
        if frd.dt is True:
            raise ValueError("The data are discrete with no period (dt=True). Give them their dt.")
        response = np.ravel(frd.frdata if hasattr(frd, "frdata") else frd.fresp).astype(complex)
        omega = np.asarray(frd.omega, dtype=float)
        return cls(omega, response, np.zeros(len(omega)), float(frd.dt or 0.0))

    @classmethod
    def joined(cls, repeats: Sequence[Measurement]) -> Measurement:
        """All their values. `cleaned` then averages those that share a frequency."""
        if len({each.dt for each in repeats}) != 1:
            raise ValueError("Give at least one measurement, and repeats with one sample time.")
        return replace(
            repeats[0],
            omega=np.concatenate([each.omega for each in repeats]),
            response=np.concatenate([each.response for each in repeats]),
            error=np.concatenate([each.error for each in repeats]),
            notes=tuple(dict.fromkeys(note for each in repeats for note in each.notes)),
        )

    def with_coherence(self, coherence: ArrayLike, averages: int | None) -> Measurement:
        """With the error of an average over so many records: its square is (1 - γ²) / (n γ²)."""
        squared = np.ravel(np.asarray(coherence, dtype=float))
        if len(squared) not in (1, len(self.omega)):
            raise ValueError(
                f"coherence needs a value for each of {len(self.omega)} frequencies; "
                f"got {len(squared)}."
            )
        if len(outside := squared[(squared < 0) | (squared > 1 + _ROUNDING)]):
            raise ValueError(f"A coherence lies from 0 to 1; got {outside[0]:g}.")
        squared = np.nan_to_num(squared).clip(_LEAST_COHERENCE, 1)
        count = averages or USUAL_AVERAGES
        error = np.sqrt((1 - squared) / (count * squared))
        note = f"The coherence is taken to come from {format_count(count, 'average')}."
        return replace(self, error=np.maximum(self.error, error), notes=(*self.notes, note))

    def cleaned(self) -> Measurement:
        """With one usable value for each frequency, rising."""
        if len(self.omega) > MAX_FREQUENCIES:
            raise ValueError(
                f"A response may have {MAX_FREQUENCIES:,} values; got {len(self.omega):,}. "
                "Leave some out, but none near a resonance."
            )
        if np.any(self.omega < 0):
            raise ValueError("Some frequencies are negative. Give the positive ones alone.")
        has_value = np.isfinite(self.omega) & np.isfinite(self.response) & (self.response != 0)
        usable = self._only(has_value, "with no value, or a gain of 0")
        usable = usable._only(usable.omega > 0, "at frequency 0")
        if self.dt:
            is_below = usable.omega * self.dt <= math.pi * (1 + _ROUNDING)
            usable = usable._only(is_below, "above the Nyquist frequency")
        if (count := len(np.unique(usable.omega))) < MIN_FREQUENCIES:
            raise ValueError(
                f"A response needs at least {MIN_FREQUENCIES} frequencies above 0 with a value; "
                f"got {count}."
            )
        return usable._averaged()

    def frequency_text(self, omega: float) -> str:
        """A frequency in the user's unit."""
        if self.in_hz:
            return f"{format_number(omega / math.tau, 3)} Hz"
        return f"{format_number(omega, 3)} rad/s"

    def _only(self, kept: np.ndarray, which: str) -> Measurement:
        if kept.all():
            return self
        note = f"Left out {format_count(int(np.sum(~kept)), 'point')} {which}."
        return replace(
            self,
            omega=self.omega[kept],
            response=self.response[kept],
            error=self.error[kept],
            notes=(*self.notes, note),
        )

    def _averaged(self) -> Measurement:
        """The mean at each frequency. The scatter of repeats gives its standard error."""
        order = np.argsort(self.omega, kind="stable")
        omega = self.omega[order]
        response = self.response[order]
        firsts = np.flatnonzero(np.diff(omega, prepend=0) > _ROUNDING * omega)
        counts = np.diff(firsts, append=len(omega))
        means = np.add.reduceat(response, firsts) / counts
        if not means.all():
            raise ValueError("The repeats cancel each other. Check their signs.")
        stated = np.add.reduceat(self.error[order] ** 2, firsts) / counts**2
        deviations = np.abs(response / np.repeat(means, counts) - 1)
        scatter = np.add.reduceat(deviations**2, firsts) / (counts * np.maximum(counts - 1, 1))
        pooled = uniform_filter1d(scatter, _POOLED, mode="reflect")
        notes = self.notes
        if counts.max() > 1:
            notes += (f"Averaged up to {counts.max()} repeats at each frequency.",)
        error = np.sqrt(np.maximum(stated, pooled))
        return replace(self, omega=omega[firsts], response=means, error=error, notes=notes)
