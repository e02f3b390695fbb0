"""A model that was fitted to a log, as a plant that `tune` takes."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ctrlopt.core.checks import one_of, real_number
from ctrlopt.core.formatting import significant
from ctrlopt.identify.fit import fit_model
from ctrlopt.identify.log import LogFormat, read_log
from ctrlopt.identify.model import IdentifiedModel
from ctrlopt.identify.structures import KINDS

from .linear import Plant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A plant keeps this many digits: more than any log supports, and few enough for a spec file.
_DIGITS = 6
_MODEL_OPTIONS = {"auto": KINDS} | {kind: (kind,) for kind in KINDS}


class PlantFit(Plant):
    """A plant that was fitted to a log. Times are in seconds.

    Attributes:
        kind: "first_order", "second_order" or "integrating".
        params, stderr: By name: gain, delay and, if the model has them, time_constant and damping.
        explained: The share of the measurement's variance that the model reproduces (R²).
        rms, noise: The size of the model's errors, and of the sensor noise among them.
        verdict: "good", "fair" or "poor", with the reasons in `remarks`.
        log, predicted: The samples, and the model's output at their times.
        identified: The record from `ctrlopt.identify` that all of these come from.
    """

    def __init__(self, identified: IdentifiedModel) -> None:
        super().__init__(
            _transfer_function(identified),
            _rounded(identified.params["delay"]),
            u0=_rounded(identified.u0),
            y0=_rounded(identified.y0),
        )
        self.identified = identified
        self.kind = identified.structure.kind
        self.params = identified.params
        self.stderr = identified.stderr
        self.explained = identified.quality.explained
        self.rms = identified.quality.rms
        self.noise = identified.quality.noise
        self.verdict = identified.quality.verdict
        self.remarks = identified.remarks
        self.log = identified.log
        self.predicted = identified.predicted

    @property
    def plant(self) -> Plant:
        """The model alone, without the log."""
        return Plant(_transfer_function(self.identified), self.delay, u0=self.u0, y0=self.y0)

    @property
    def formula(self) -> str:
        """The transfer function as text."""
        return self.identified.formula

    def plot(self, figure: Figure | None = None) -> Figure:
        """The measurement with the model, the model's errors, and the input."""
        from ctrlopt.identify.plots import FIGURE_SIZE, draw_fit

        if figure is None:
            import matplotlib.pyplot as plt

            figure = plt.figure(figsize=FIGURE_SIZE, layout="constrained")
        return draw_fit(figure, self.identified)

    def __repr__(self) -> str:
        return str(self.identified)


def fit_plant(
    log: Any,
    u: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    model: str = "auto",
    u0: float | None = None,
    **layout: Any,
) -> PlantFit:
    """Fit a model with dead time to an open-loop test: one step, several, or any input.

    first_order:  gain exp(-delay s) / (T s + 1)
    second_order: gain exp(-delay s) / (T² s² + 2 damping T s + 1)
    integrating:  gain exp(-delay s) / (s (T s + 1)), where T may be 0

    Args:
        log: A CSV path or a DataFrame; or the times, followed by the arrays `u` and `y`.
        model: One of the three, or "auto" for the simplest that fits as well as any.
        u0: The input before the log began. By default, its first value.
        layout: How to read the log; see `LogFormat`.
    """
    kinds = one_of("model", str(model).replace("-", "_"), _MODEL_OPTIONS)
    if u0 is not None:
        u0 = real_number("u0", u0)
    if (u is None) != (y is None):
        raise TypeError("Give fit_plant a file or DataFrame alone, or three arrays: t, u and y.")
    source = log if u is None else {"t": log, "u": u, "y": y}
    # The set-point is not used, but finding it keeps its column from being taken for another role.
    samples = read_log(source, LogFormat(**layout), ("setpoint", "control"), keep_gaps=True)
    fit = PlantFit(fit_model(samples, kinds, u0))
    if fit.verdict == "poor":
        warnings.warn(f"The fit is poor. {' '.join(fit.remarks)}", stacklevel=2)
    return fit


def _transfer_function(identified: IdentifiedModel) -> tuple[list[float], list[float]]:
    """The coefficients of the numerator and the denominator."""
    gain, _delay, *lag_parameters = map(_rounded, identified.params.values())
    denominator = identified.structure.denominator(*lag_parameters)
    return [gain], [_rounded(coefficient) for coefficient in denominator]


def _rounded(value: float) -> float:
    return significant(value, _DIGITS)
