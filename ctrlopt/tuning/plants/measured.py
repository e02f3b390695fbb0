"""Plants that are known by a measured frequency response."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import real_number, whole_number
from ctrlopt.core.formatting import format_count, format_list, format_number
from ctrlopt.identify.frf.columns import ResponseFormat, read_measurement
from ctrlopt.identify.frf.curve import ResponseCurve
from ctrlopt.identify.frf.ends import MOST_INTEGRATORS
from ctrlopt.identify.frf.excess_phase import shows_unstable_poles
from ctrlopt.identify.frf.measurement import Measurement
from ctrlopt.identify.frf.rational import fit_rational
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.simulation.interfaces import Simulator, Spectrum, Timing
from ctrlopt.tuning.simulation.measured_spectrum import MeasuredSpectrum

from .base import PlantModel
from .linear import Plant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_UNSTABLE_POLES = 8
# An uncertainty below this share is not worth a sentence.
_NOTICEABLE = 1e-3


class MeasuredPlant(PlantModel):
    """A plant with one input and one output, from its measured frequency response.

        plant = MeasuredPlant("axis.csv")
        plant = MeasuredPlant(control.frd(response, omega), coherence=coherence, averages=20)

    Stability and the metrics in frequency come from the data, and allow for their uncertainty.
    Metrics in time come from `model`.

    Args:
        data: python-control's `FrequencyResponseData`, the path of a table, or a DataFrame. A list
            holds repeats of one measurement, whose scatter gives the uncertainty.
        integrators: By default, the slope at the lowest frequencies gives them.
        unstable_poles: How many poles lie in the right half plane. By default none, and no
            design passes if the phase says otherwise.
        coherence: γ² at each frequency, unless a table has a column for it.
        averages: The number of records behind the coherence; by default 10.
        dt: The sample time, if the data were taken through the controller's own hold.
        delay: A dead time that the loop has besides the measured response.
        columns: For a table whose header does not say, the role of each column: "frequency",
            "real", "imag", "gain", "phase", "coherence", or "-" to skip it.
        frequency_unit, gain_unit, phase_unit: For a table that does not say: "Hz", "kHz" or
            "rad/s"; "dB" or "linear"; "deg" or "rad".
        sheet: That of a workbook, by name or by number from 1.
        in_hz: Whether tables and plots show Hz. By default they do if the data were in Hz.
        name, u0, y0: As for a `Plant`.
    """

    inputs = 1
    outputs = 1

    def __init__(
        self,
        data: Any,
        *,
        integrators: int | None = None,
        unstable_poles: int | None = None,
        coherence: ArrayLike | None = None,
        averages: int | None = None,
        dt: float | None = None,
        delay: float = 0.0,
        columns: Sequence[str] | None = None,
        frequency_unit: str | None = None,
        gain_unit: str | None = None,
        phase_unit: str | None = None,
        sheet: str | int | None = None,
        in_hz: bool | None = None,
        name: str = "",
        u0: float = 0.0,
        y0: float = 0.0,
    ) -> None:
        self.name = str(name)
        self.u0 = np.array([real_number("u0", u0)])
        self.y0 = np.array([real_number("y0", y0)])
        self._integrators_are_given = integrators is not None
        if integrators is not None:
            integrators = whole_number("integrators", integrators, least=0, most=MOST_INTEGRATORS)
        self._unstable = whole_number(
            "unstable_poles", unstable_poles or 0, least=0, most=_MOST_UNSTABLE_POLES
        )
        if averages is not None:
            averages = whole_number("averages", averages, least=1)
        layout = ResponseFormat(
            columns=columns,
            frequency_unit=frequency_unit,
            gain_unit=gain_unit,
            phase_unit=phase_unit,
            sheet=sheet,
        )
        sources = data if isinstance(data, list | tuple) else [data]
        repeats = [_measurement(source, layout, averages) for source in sources]
        if coherence is not None:
            repeats = [each.with_coherence(coherence, averages) for each in repeats]
        if in_hz is not None:
            repeats = [replace(each, in_hz=in_hz) for each in repeats]
        self.measured: ResponseCurve = ResponseCurve(
            _timed(Measurement.joined(repeats), dt, delay).cleaned(),
            integrators,
            is_unstable=self._unstable > 0,
        )
        self.may_be_unstable = unstable_poles is None and shows_unstable_poles(self.measured)
        self._fit = _LazyFit(self.measured, self._unstable)

    @property
    def integrators(self) -> int:
        """As given or counted. It is negative if the plant differentiates."""
        return self.measured.integrators

    @property
    def frd(self) -> Any:
        """The data, with repeats averaged, as python-control's `FrequencyResponseData`."""
        import control

        data = self.measured.data
        return control.frd(data.response, data.omega, data.dt)

    @property
    def model(self) -> Plant:
        """A rational model with dead time. It is fitted to the data when it is first needed."""
        model = copy.copy(self._fit.plant)
        model.name = self.name
        model.u0 = self.u0
        model.y0 = self.y0
        return model

    def plot(self, figure: Figure | None = None, *, model: bool = False) -> Figure:
        """The data with the smoothed curve and its uncertainty, and if asked the fitted model."""
        from ctrlopt.identify.frf.plots import plot_curve

        def fitted(omega: np.ndarray) -> np.ndarray:
            return self._fit.spectrum(Timing(self.dt)).at(omega)[:, 0, 0]

        return plot_curve(self.measured, fitted if model else None, figure)

    def spectrum(self, timing: Timing, around: Sequence[float] = (), density: int = 1) -> Spectrum:
        return MeasuredSpectrum(
            self.measured, self._unstable, self._fit.spectrum, timing, around, density
        )

    def simulator(self, timing: Timing) -> Simulator:
        return self.model.simulator(timing)

    def channel(self, output: int, input: int) -> MeasuredPlant:
        return self

    @property
    def corners(self) -> np.ndarray:
        return self.measured.corners

    @property
    def static_gain(self) -> np.ndarray | None:
        if self.integrators > 0:
            return None
        return np.exp(self.measured.low.log_at(np.array([[1e-9 * self.measured.band[0]]]))).real

    @property
    def dt(self) -> float:
        return self.measured.data.dt

    @property
    def dead_times(self) -> list[float]:
        return [self.measured.delay]

    def basis(self) -> list[str]:
        """Sentences on the data, and on what is assumed beyond them."""
        curve = self.measured
        low, high = map(curve.data.frequency_text, curve.band)
        measured = f"Measured at {len(curve.omega):,} frequencies from {low} to {high}"
        if curve.usual_radius > _NOTICEABLE:
            usual = format_number(100 * curve.usual_radius, 2)
            measured += f"; each limit allows for their uncertainty, as a rule {usual} %"
        source = (
            "as given"
            if self._integrators_are_given
            else f"from the slope of {-curve.low.fall:z.1f}"
        )
        unstable = format_count(self._unstable, "unstable pole") + ", as given"
        assumed = (
            f"Assumed: {format_count(max(self.integrators, 0), 'integrator')}, {source}; "
            f"{unstable if self._unstable else 'no unstable poles'}; no resonance outside the data."
        )
        sentences = [f"{measured}.", assumed, *curve.data.notes]
        if peaks := list(map(curve.data.frequency_text, curve.unresolved_peaks)):
            sentences.append(
                f"The frequencies lie too far apart to show the height of a resonance near "
                f"{format_list(peaks)}. A finer measurement there may allow a faster loop."
            )
        return sentences

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        return "\n".join([f"MeasuredPlant{name}", *self.basis()])


class _LazyFit:
    """Shared by all copies of a plant, so that its model is fitted once."""

    def __init__(self, curve: ResponseCurve, unstable_poles: int) -> None:
        self._curve = curve
        self._unstable_poles = unstable_poles

    @cached_property
    def plant(self) -> Plant:
        fit = fit_rational(self._curve, self._unstable_poles)
        return Plant(System(fit.A, fit.B, fit.C, np.zeros((1, 1)), self._curve.data.dt), fit.delay)

    def spectrum(self, timing: Timing) -> Spectrum:
        return self.plant.spectrum(timing)


def is_frd(data: Any) -> bool:
    """Whether this is python-control's `FrequencyResponseData`."""
    return hasattr(data, "omega") and hasattr(data, "ninputs")


def _measurement(source: Any, layout: ResponseFormat, averages: int | None) -> Measurement:
    if isinstance(source, Measurement):
        return source
    if is_frd(source):
        if layout != ResponseFormat():
            raise ValueError(
                "Columns and units are for tables. FrequencyResponseData are complex and in rad/s; "
                "to show them in Hz, give in_hz=True."
            )
        return Measurement.of_frd(source)
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "items")):
        raise TypeError(
            "A measured response is control.frd(response, omega), the path of a table, or a "
            f"DataFrame; got {type(source).__name__}."
        )
    return read_measurement(source, layout, averages)


def _timed(data: Measurement, dt: float | None, delay: float) -> Measurement:
    """With the user's sample time and further dead time."""
    if dt is not None:
        data = replace(data, dt=real_number("dt", dt, least=0))
    delay = real_number("delay", delay, least=0)
    if data.dt and not np.isclose(delay / data.dt, round(delay / data.dt)):
        raise ValueError(
            f"A discrete plant's delay must be a multiple of its sample time {data.dt:g}; "
            f"got {delay:g}."
        )
    return replace(data, response=data.response * np.exp(-1j * data.omega * delay))
