"""A model that was fitted to logs, as a plant that `tune` takes."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import one_of, real_number
from ctrlopt.core.formatting import significant
from ctrlopt.core.problem import Section
from ctrlopt.identify.ensemble import Ensemble, rounded_for_file
from ctrlopt.identify.log import Log, LogFormat, read_log

from .limits import UNLIMITED, checked_limits
from .linear import Plant
from .uncertainty import Uncertainty

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ctrlopt.identify.model import IdentifiedModel
    from ctrlopt.tuning.law.estimate import LoggedLaw

# The period keeps all but the rounding of the time column's differences.
_PERIOD_DIGITS = 9
_KINDS = ("first_order", "second_order", "third_order", "integrating", "unstable")
_MODEL_OPTIONS = {"auto": None} | {kind: kind for kind in _KINDS}


class PlantFit(Plant):
    """A plant that was fitted to logs. Times are in seconds.

    Attributes:
        kind: "first_order", "second_order", "third_order", "integrating" or "unstable".
        params, stderr: By name: gain, delay and, if the model has them, time_constant, damping,
            lag, lead and the four of a dipole.
        gain_interval: Holds the gain with a probability of 95 %.
        ensemble: The plants that the logs leave plausible.
        explained: The share of the measurement's variance that the model reproduces (R²).
        rms, noise: The size of the model's errors, and of the sensor noise among them.
        verdict: "good", "fair" or "poor", with the reasons in `remarks`.
        log, predicted: The samples of the first log, and the model's output at their times.
        law: The PID that ran during the last closed-loop log, if one explains its output.
        uncertainty: What `tune` and `evaluate` allow for.
        identified: The record from `ctrlopt.identify` that all of these come from.
    """

    def __init__(self, identified: IdentifiedModel) -> None:
        knowledge = identified.knowledge
        num, den = ([*map(rounded_for_file, part)] for part in (knowledge.num, knowledge.den))
        super().__init__(
            (num, den),
            rounded_for_file(knowledge.delay),
            u0=rounded_for_file(knowledge.u0),
            y0=rounded_for_file(knowledge.y0),
        )
        self.identified = identified
        self.kind = identified.kind
        self.params = identified.params
        self.stderr = identified.stderr
        self.gain_interval = identified.gain_interval
        self.law, self._law_note = _todays_law(identified)
        self.uncertainty = _uncertainty(identified, self.law)
        self.ensemble = self.uncertainty.ensemble
        self.explained = identified.quality.agreement.explained
        self.rms = identified.quality.agreement.rms
        self.noise = knowledge.noise
        self.verdict = identified.quality.verdict
        self.remarks = identified.remarks
        self.log = identified.experiments[0].log
        self.predicted = identified.predictions[0]

    @property
    def plant(self) -> Plant:
        """The nominal model alone. `tune` takes that for the truth."""
        return Plant(self._source, self.delay, u0=self.u0, y0=self.y0)

    @property
    def formula(self) -> str:
        """The transfer function as text."""
        return self.identified.formula

    def plot(self, figure: Figure | None = None) -> Figure:
        """The measurement with the model, the model's errors, and the input."""
        from ctrlopt.identify.plots import FIGURE_SIZE, draw_fit

        if figure is None:
            import matplotlib.pyplot as plt

            figure = plt.figure()
        figure.set_size_inches(FIGURE_SIZE)
        figure.set_layout_engine("constrained")
        return draw_fit(figure, self.identified)

    def sections(self) -> list[Section]:
        return [Section(f"Fit {self.name}".strip(), str(self), draw=self.plot)]

    def __repr__(self) -> str:
        return f"{self.identified}\n{self._law_note}".rstrip()


def fit_plant(
    log: Any,
    u: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    model: str = "auto",
    u0: float | None = None,
    validate: Any = None,
    limits: tuple[float | None, float | None] | None = None,
    **layout: Any,
) -> PlantFit:
    """Fit a model with dead time to logs of a plant, in open or closed loop.

    first_order:  gain exp(-delay s) / (T s + 1)
    second_order: gain exp(-delay s) / (T² s² + 2 damping T s + 1)
    third_order:  the same with a further lag, and a zero if the log shows one
    integrating:  gain exp(-delay s) / (s (T s + 1)), where T may be 0
    unstable:     gain exp(-delay s) / ((T s - 1)(lag s + 1)), where the lag may be 0

    Args:
        log: A path or a DataFrame, or a list of them; or the times, followed by `u` and `y`.
        model: One of these, or "auto" for the simplest that is as probable as any.
        u0: The input before the log began. By default, its first value.
        validate: Another log, on which the model is checked but not fitted.
        limits: (low, high) of the actuator, if the input was logged before them.
        layout: How to read the logs: time, control, measurement, setpoint, inputs, time_unit, dt,
            window, leave_out and sheet. A column is given by name, or by number from 1.
    """
    from ctrlopt.identify.fit import fit_model  # It loads Numba.

    kind = one_of("model", str(model).replace("-", "_"), _MODEL_OPTIONS)
    if u0 is not None:
        u0 = real_number("u0", u0)
    log_format = LogFormat(**layout)
    bounds = _bounds(limits)
    logs = [_read(source, log_format, bounds) for source in _sources(log, u, y)]
    validation = None
    if validate is not None:
        validation = _read(validate, replace(log_format, window=None, leave_out=()), bounds)
    fit = PlantFit(fit_model(logs, kind, u0, validation))
    if fit.verdict == "poor":
        warnings.warn(f"The fit is poor. {' '.join(fit.remarks)}", stacklevel=2)
    return fit


def _todays_law(identified: IdentifiedModel) -> tuple[LoggedLaw | None, str]:
    """The law of the last closed-loop log, and a sentence on it."""
    from ctrlopt.tuning.law.estimate import estimate_law  # It loads SciPy's filters.

    logs = [experiment.log for experiment in identified.experiments if experiment.closed_loop]
    if not logs:
        return None, ""
    if "setpoint" not in logs[-1].signals:
        return None, "Today's gains are unknown, since the log has no set-point."
    if law := estimate_law(logs[-1]):
        if logs[-1].scan_period:
            return law, f"As far as the compression shows, the logged output is that of {law}."
        return law, f"The logged output is that of {law}."
    return None, "No PID explains the logged output, so today's gains are unknown."


def _uncertainty(identified: IdentifiedModel, law: LoggedLaw | None) -> Uncertainty:
    """With the digits that a spec file keeps, so that the file gives the same design."""
    knowledge = identified.knowledge
    low, high = map(rounded_for_file, identified.solution.problem.usual_inputs)
    return Uncertainty(
        ensemble=Ensemble.from_data(knowledge.ensemble.to_data()),
        period=significant(knowledge.period, _PERIOD_DIGITS),
        noise=rounded_for_file(knowledge.noise),
        resolution=rounded_for_file(knowledge.resolution),
        input_range=(low, high),
        verdict=identified.quality.verdict,
        remarks=identified.remarks,
        controller=law.settings if law else None,
    )


def _sources(log: Any, u: ArrayLike | None, y: ArrayLike | None) -> list[Any]:
    if (u is None) != (y is None):
        raise TypeError("Give fit_plant files or DataFrames alone, or three arrays: t, u and y.")
    if u is not None:
        return [{"t": log, "u": u, "y": y}]
    sources = list(log) if isinstance(log, list | tuple) else [log]
    if not sources:
        raise ValueError("The list of logs is empty. Give fit_plant at least one.")
    return sources


def _bounds(limits: Any) -> np.ndarray:
    pairs = checked_limits(limits)
    if pairs is not None and pairs.shape != UNLIMITED.shape:
        raise ValueError(f"limits must be one pair, since a fit has one actuator; got {limits!r}.")
    return UNLIMITED if pairs is None else pairs


def _read(source: Any, log_format: LogFormat, bounds: np.ndarray) -> Log:
    log = read_log(source, log_format, ("setpoint", "control"), keep_gaps=True)
    return replace(log, signals=log.signals | {"control": log.signals["control"].clip(*bounds)})
