"""The Smith predictor.

With a model M exp(-L s) of the plant, a controller C reads y + M (u - u delayed by L). If the model
is right, that is the output which the plant will have one dead time later. From y to u that makes

    K = C / (1 + C M (1 - exp(-L s)))
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ctrlopt.core.checks import real_number
from ctrlopt.core.formatting import format_number, significant
from ctrlopt.tuning.export.routine import Routine
from ctrlopt.tuning.export.structures import with_predictor
from ctrlopt.tuning.linear.hold import held
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.metrics.dead_time import LeastDeadTime, MostDeadTime, RobustMs
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.scenario import Scenario
from ctrlopt.tuning.simulation.interfaces import SideInput, Timing
from ctrlopt.tuning.simulation.poles import with_rational_delays

from .augmented import Augmented, Part, connected, from_rows
from .pid import PID
from .start import Aims, Start, closed_loops, worst_peak

# By default, Ms stays below the textbooks' limit while the dead time is this share off.
_DELAY_ERROR = 0.2
_MOST_ROBUST_MS = 2.0
# A start is tuned as if the model kept one of these shares of its dead time, the boldest first.
_KEPT_SHARES = 2.0 ** np.arange(-2, 9)
# Its Ms may be this multiple of the aim.
_START_MS = 1.1


class Predictor(Part):
    """The model M, and its dead time.

    Attributes:
        model: None until it is taken from the plant.
    """

    def __init__(self, model: Plant | None, delay: float | None) -> None:
        super().__init__({})
        self.model = model
        if delay is None and model is not None:
            delay = model.delay
        if delay is not None:
            self.settings["delay"] = real_number("The predictor's delay", delay, above=0)
        # Copies share this, since a search would otherwise sample the model for each candidate.
        self._systems: dict[float, System] = {}

    @property
    def plant(self) -> Plant:
        if self.model is None:
            raise ValueError("The predictor has no model yet. Give it one, or tune it on a plant.")
        return self.model

    def _build(self) -> System:
        """Sampled, it is behind a hold, as the plant is."""
        if self.dt not in self._systems:
            system = self.plant.model
            if system.is_discrete and system.dt != self.dt:
                raise ValueError(
                    f"The predictor's model has the sample time {system.dt}, so the controller "
                    f"needs the same; it has {self.dt:g}."
                )
            is_timed = system.is_discrete or not self.dt
            self._systems[self.dt] = system if is_timed else held(system, self.dt, [0.0])[0]
        return self._systems[self.dt]

    @property
    def title(self) -> str:
        return "Smith predictor"

    @property
    def familiar_values(self) -> dict[str, float]:
        lags = self.plant.lag_model()
        if lags is None or lags.inverse_response:
            return {"gain": float(np.ravel(self.plant.static_gain)[0])}  # type: ignore[arg-type]
        return {"gain": lags.gain} | {f"lag {n}": lag for n, lag in enumerate(lags.lags, 1)}

    def typed_values(self, form: str | None, span: float) -> dict[str, Any]:
        """A model is not rounded."""
        return {}

    def to_dict(self) -> dict[str, Any]:
        import control

        system = self.plant.model
        num, den = (np.ravel(part).tolist() for part in control.tfdata(self.plant.system))
        return {"num": num, "den": den} | self.params | ({"dt": system.dt} if system.dt else {})


class SmithPredictor(Augmented):
    """A P, PI or PID that acts on a prediction of the output, one dead time ahead.

    The prediction reads the output after its limits, so it stays right through saturation. Unless a
    spec limits a dead time's effect, Ms is held to 2 while the dead time is up to 20 % off.

    Args:
        model: A stable single-loop `Plant` with a lag and a dead time. By default the plant itself
            or, of a family, the one with the middle dead time.
        delay: The dead time, in place of the model's. The controller's computing delay is added,
            and the sum is rounded to whole samples.
    """

    name = "smith"
    part: Predictor

    def __init__(self, controller: PID, model: Any = None, *, delay: float | None = None) -> None:
        if not isinstance(controller, PID):
            raise TypeError(
                f"A Smith predictor holds a P, PI or PID, as in SmithPredictor(PI()); got "
                f"{controller!r}."
            )
        plant = None if model is None else _checked_model(model, delay)
        super().__init__(controller, Predictor(plant, delay))

    def _with(self, inner: Any, part: Part) -> Self:
        if inner.has_ideal_derivative:
            raise ValueError("In a Smith predictor, a continuous derivative needs a filter, tf.")
        return super()._with(inner, part)

    def prepared_for(self, family: Family, scenarios: Sequence[Scenario]) -> Self:
        prepared = self
        if self.part.model is None:
            by_delay = sorted(family.plants, key=lambda plant: plant.dead_times[-1])
            delay = self.part.settings.get("delay")
            model = _checked_model(by_delay[len(by_delay) // 2], delay)
            prepared = self._with(self.inner, Predictor(model, delay))
        if prepared.side_input.delay <= 0:
            raise ValueError("The dead time is below half a sample, so it needs no predictor.")
        prepared.part.system  # noqa: B018  It refuses a model with another sample time.
        return prepared

    # What a search needs to know.

    def start(self, family: Family, aims: Aims) -> Start:
        """The fastest of the controller's own starts for the model with a shorter dead time."""
        timing = Timing(self.dt)
        for share in _KEPT_SHARES:
            delay = share * self.side_input.delay
            delay = self.dt * max(round(delay / self.dt), 1) if self.dt else delay
            shortened = Family([Plant(self.part.plant.model, delay)], timing)
            values = self.inner.start(shortened, aims).values
            views = closed_loops(family.spectra, self, values)
            if views is not None and worst_peak(views) <= _START_MS * aims.ms:
                peaks = (view.peaks_with_delay_error(self._delay_error) for view in views)
                if max(map(max, peaks)) <= _MOST_ROBUST_MS:
                    break
        return Start(values)

    @property
    def _delay_error(self) -> float:
        return significant(_DELAY_ERROR * self.part.settings["delay"], 2)

    def default_limits(self, metrics: Sequence[Metric]) -> list[Spec]:
        limits = super().default_limits(metrics)
        if any(isinstance(each, RobustMs | LeastDeadTime | MostDeadTime) for each in metrics):
            return limits
        return [*limits, Spec(RobustMs(self._delay_error), "<=", _MOST_ROBUST_MS, "default")]

    @property
    def shown_metrics(self) -> list[Metric]:
        return [LeastDeadTime(), MostDeadTime()]

    # Its equations.

    @property
    def side_input(self) -> SideInput:
        delay = self.part.settings["delay"] + self.computing_delay
        return SideInput(self.samples_in(delay) * self.dt if self.dt else delay)

    def law(self, instant: float, *, unwinds: bool = True) -> System:
        inner = self.inner.law(instant, unwinds=unwinds)
        model = self.part.system
        order = inner.order + model.order
        x, own_x, (r, delayed, y, u) = np.split(np.eye(order + 4), [inner.order, order])
        own_states, to_come = connected(model, np.vstack([own_x, u - delayed]))
        states, wanted = connected(inner, np.vstack([x, r, y + to_come, u]))
        return from_rows([states, own_states], wanted, self.dt)

    def rational_law(self, instant: float) -> System:
        law = self.law(instant, unwinds=False)
        from_r_y_u = np.eye(3)[[0, 2, 1, 2]]
        return with_rational_delays(law, np.array([0, self.side_input.delay, 0, 0]), from_r_y_u)

    def inner_loop(self, points: np.ndarray) -> np.ndarray:
        return self.inner.feedback(points)[:, 0, 0] * self.part.system.at(points)[:, 0, 0]

    def return_difference(self, points: np.ndarray) -> np.ndarray:
        s = 1j * np.angle(points) / self.dt if self.dt else points
        return 1 - self.inner_loop(points) * np.expm1(-self.side_input.delay * s)

    def feedback(self, points: np.ndarray) -> np.ndarray:
        return self.inner.feedback(points) / self.return_difference(points)[:, None, None]

    # Its exports.

    def routine(self) -> Routine:
        samples = self.samples_in(self.side_input.delay)
        return with_predictor(self.inner.routine(), self.part.system, samples)

    def to_control(self) -> Any:
        """A continuous dead time becomes Padé's approximation, since python-control has none."""
        return -self.to_control_law()[0, 1]

    def to_control_law(self) -> Any:
        law = self.rational_law(0.0)
        # Away from the limits, the law's last input is its own output.
        fed_back = law.B[:, 2:]
        A = law.A + fed_back @ law.C
        B = law.B[:, :2] + fed_back @ law.D[:, :2]
        closed = System(A, B, law.C, law.D[:, :2], law.dt).to_control()
        closed = self.inner._with_computing_delay(closed)
        closed.update_names(inputs=["r", "y"])
        return closed

    def __repr__(self) -> str:
        if self.part.model is None:
            return f"SmithPredictor({self.inner!r})"
        described = {**self.part.familiar_values, **self.part.params}
        words = ", ".join(f"{name} {format_number(value, 6)}" for name, value in described.items())
        return f"SmithPredictor({self.inner!r}, a model with {words})"


def _checked_model(given: Any, delay: float | None) -> Plant:
    """The linear model in whatever a user gives, or in a plant of any kind."""
    model: Any = given if isinstance(given, PlantModel) else Plant(given)
    if not isinstance(model, Plant):
        model = getattr(model, "model", None)  # Other kinds have one that was fitted to them.
    if not isinstance(model, Plant) or model.delays.size > 1:
        raise ValueError("A Smith predictor needs a linear single-loop model. Give it model=.")
    if len(model.unstable_poles):
        raise ValueError(
            "A Smith predictor needs a stable model. It cannot stabilise an unstable plant, and "
            "around an integrator it leaves an offset after a load. Use a PID."
        )
    if model.has_feedthrough:
        raise ValueError("A Smith predictor's model needs a lag. Give it a short one, in model=.")
    if not (model.delay or delay):
        raise ValueError(
            "The model has no dead time to predict. Give one, as in Plant(G, delay=10), or delay=."
        )
    return model
