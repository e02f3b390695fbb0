"""P, PI and PID controllers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self, final

import numpy as np

from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.export.difference import DifferenceEquation
from ctrlopt.tuning.export.forms import FORMS, Gains, check_form, terms_in_use
from ctrlopt.tuning.export.routine import Routine
from ctrlopt.tuning.export.series import Series, converted_weight
from ctrlopt.tuning.export.units import LoopUnits, Units
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.metrics.base import Spec

from . import pid_settings, pid_shapes
from .actuator import RateLimit, Windup, checked_windup, tracking_rate
from .base import Controller
from .block import OutputLimits, Setting
from .filter_limit import filter_limit
from .pid_equations import METHODS, arguments_of, continuous_system, sampling_lag, transfer_function
from .pid_settings import BESIDE_GAINS
from .rules import simc
from .shaped import LoopShape, ShapedBlock
from .start import Aims, SeenPlant, Start, Values, worst_peak

# The SIMC rule is the start if it keeps Ms and noise gain within these multiples of the aims.
_RULE_MS = 1.5
_RULE_NOISE_GAIN = 3


class PID(ShapedBlock):
    """u = kp (b r - y) + ki/s (r - y) + kd s/(tf s + 1) (c r - y).

    Each parameter is a number to fix it, a range (low, high) to tune it within, or, for the
    gains, left out to tune it in a range that suits the plant.

    Args:
        kp, ki, kd: The gains of the parallel form.
        tf: The derivative filter's time constant; 0 for none. If left out, it is tuned.
        kc, ti, td, n: The standard form, instead of any of those: kp = kc, ki = kc/ti,
            kd = kc td, tf = td/n.
        form: That of the real controller, to which the search then keeps. "standard" and "band"
            have gains of one sign. With "series", kc, ti, td and tf are those of
            u = kc (1 + 1/(ti s)) (r - y + (td - tf) s/(tf s + 1) (c r - y)) - kc (1 - b) r.
        b, c: The set-point's weights. With c=0 a set-point step gives no derivative kick.
        limits: (low, high) of the output. None leaves a side open.
        rate_limit: The most that the output changes in a unit of time, or (-fall, rise).
        anti_windup: True for back-calculation, in which (u - v)/tt unwinds the integral while a
            limit keeps the output u from the wanted v. "clamp" stops the integral for as long as
            it would widen that gap. False lets it wind up.
        tt: The time constant of back-calculation. By default ti, or √(ti td) with a derivative.
        velocity: Whether a sampled controller adds a change to its last output. That needs no
            other anti-windup, but loses what a limit cuts off a proportional or derivative kick.
        dt: The sample time. By default, continuous or that of a discrete plant. True is the latter.
        computing_delay: The time from a measurement to the change of the output.
        method: How a sampled integral is computed: "backward", "tustin" or "forward". The
            derivative is a backward difference, except with "tustin".
    """

    _gain_names: tuple[str, ...] = ("kp", "ki", "kd", "tf")

    def __init__(
        self,
        kp: Setting = None,
        ki: Setting = None,
        kd: Setting = None,
        tf: Setting = None,
        *,
        kc: Setting = None,
        ti: Setting = None,
        td: Setting = None,
        n: Setting = None,
        form: str | None = None,
        b: Setting = 1.0,
        c: Setting = 1.0,
        limits: OutputLimits = None,
        rate_limit: RateLimit = None,
        anti_windup: bool | str = True,
        tt: Setting = None,
        velocity: bool = False,
        dt: float | None = None,
        computing_delay: float = 0.0,
        method: str = "backward",
    ) -> None:
        gains = {"kp": kp, "kc": kc, "ki": ki, "ti": ti, "kd": kd, "td": td, "tf": tf, "n": n}
        self.form = form or "parallel"
        check_form(self.form)
        # Without a derivative, the series form is the standard one.
        self._is_series = form == "series" and "kd" in self._gain_names
        if self._is_series:
            settings = pid_settings.series_settings(gains)
        else:
            settings = pid_settings.gain_settings(gains, self._gain_names, type(self).__name__)
        for name, value, default in (("b", b, 1), ("c", c, 1), ("tt", tt, None)):
            if value != default and value is not None:
                settings[name] = value
        if method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}; got {method!r}.")
        super().__init__(settings, limits, dt, computing_delay, rate_limit)
        self._windup = checked_windup(anti_windup, velocity=velocity, has_tt=tt is not None)
        self.method = method
        if self.limits is not None and self.limits.shape[1] != 1:
            raise ValueError(f"limits must be one pair (low, high); got {limits!r}.")
        for name, setting in self.settings.items():
            pid_settings.check_lowest(name, getattr(setting, "low", setting))
        if not self._has_derivative and "tf" in self.free:
            self.settings["tf"] = 0.0
        if velocity and not self.integrates:
            raise ValueError(
                "The velocity form needs integral action, or each limit would shift its bias for "
                "good. Use a PI or PID, or leave velocity out."
            )

    @classmethod
    def from_form(
        cls, form: str, *, span: float = 1.0, units: Units | None = None, **arguments: Any
    ) -> PID:
        """A controller with fixed gains, given in any form of `Gains`.

        PID.from_form("band", pb=14, ti=140, span=2, limits=(0, 100))
        PID.from_form("standard", kc=7, repeats=0.43, units=Units(time="min"))
        """
        in_units = LoopUnits(units, [""], arguments.get("dt") or 0.0)
        in_units.check_span(span)
        arguments = in_units.to_model(arguments)
        of_some_form = {name for names in FORMS.values() for name in names}
        values = {name: arguments.pop(name) for name in list(arguments) if name in of_some_form}
        gains = Gains.from_form(form, span=span, **values)
        if form == "series" and (values.get("td") or values.get("tf")):
            series: dict[str, Any] = {"ti": math.inf, "td": 0.0, "tf": 0.0} | values
            return PID(form=form, **series, **arguments)
        if gains.kd:
            return PID(gains.kp, gains.ki, gains.kd, gains.tf, **arguments)
        return PI(gains.kp, gains.ki, **arguments) if gains.ki else P(gains.kp, **arguments)

    @classmethod
    def from_difference_equation(cls, equation: DifferenceEquation) -> PID:
        """The controller whose `difference_equation` this is."""
        return cls.from_form("parallel", **arguments_of(equation))

    # Its parameters.

    @cached_property
    def gains(self) -> Gains:
        self._require_fixed()
        if not self._is_series:
            return pid_settings.gains_of(self.settings)
        series = self._series()
        return Gains(*series.to_parallel(self._skew(np.max(series.tf))))

    def _series(self) -> Series:
        """Its own values if it is in series form, and otherwise those that equal its gains."""
        if not self._is_series:
            return self.gains.to_series(self._skew(self.gains.tf))
        values = self.settings
        tf = values["td"] / values["n"] if "n" in values else values["tf"]
        return Series(values["kc"], values["ti"], values["td"], tf)

    def _weight(self, proportional_gain: float | None = None) -> float:
        """b in a form with this proportional gain: by default, in the parallel form."""
        own_gain = self.settings["kc" if self._is_series else "kp"]
        return converted_weight(
            self.settings.get("b", 1.0),
            self.settings.get("c", 1.0),
            own_gain,
            self.gains.kp if proportional_gain is None else proportional_gain,
        )

    def _changed_weight(self, proportional_gain: float | None = None) -> dict[str, float]:
        """That b, if it is not the controller's own."""
        b = self._weight(proportional_gain)
        return {} if b == self.settings.get("b", 1.0) else {"b": b}

    @property
    def params(self) -> dict[str, Any]:
        """The parallel gains, and any of b, c and tt that were given or that those gains need."""
        gains = self.gains
        parallel = {name: getattr(gains, name) for name in self._gain_names}
        return parallel | self._beside_gains() | self._changed_weight()

    def _beside_gains(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name in BESIDE_GAINS}

    def settings_for(self, gains: Gains) -> dict[str, float]:
        if self.form != "parallel":
            gains = gains.of_one_sign()
        values = pid_settings.under_every_name(gains)
        if self._is_series and gains.kp:
            series = Series.nearest(gains.kp, gains.ki, gains.kd, gains.tf, self._skew(gains.tf))
            values |= series._asdict()
            values["n"] = series.td / series.tf if series.tf else math.inf
        return {name: values[name] for name in self.settings if name in values}

    def given(self, values: Mapping[str, Any]) -> PID:
        values = dict(values)
        fixed = {name: value for name, value in self.settings.items() if name not in self.free}
        options = self._options()
        options |= {name: values.pop(name, fixed.get(name)) for name in BESIDE_GAINS}
        own_form = options.pop("form", "parallel")
        form = values.pop("form", _form_of_names(values, own_form))
        if form == own_form == "series":
            return PID(form=form, **pid_settings.completed(values, fixed), **options)
        if form in ("parallel", "standard"):  # Their names may be mixed.
            gains = PID(**pid_settings.completed(values, fixed)).gains
            options |= gains.to_form("parallel")
            return PID.from_form("parallel", **options)
        return PID.from_form(form, **values, **options)

    def timed(self, dt: float | None) -> Self:
        timed = super().timed(dt)
        if self._windup is Windup.VELOCITY and not timed.dt:
            raise ValueError("Only a sampled controller has a velocity form. Give it dt.")
        return timed

    # What a search needs to know.

    def start_on(self, seen: SeenPlant, aims: Aims) -> Start:
        return self._start_by_rule(seen, aims) or super().start_on(seen, aims)

    def _start_by_rule(self, seen: SeenPlant, aims: Aims) -> Start | None:
        """The SIMC gains of the plant that needs the weakest, if they come near the aims."""
        if not (self.free and seen.is_direct and "ki" in self._gain_names):
            return None
        hold_and_computing = self.dt / 2 + self.computing_delay
        rules = [
            simc(plant, derivative="kd" in self._gain_names, extra_delay=hold_and_computing)
            for plant in seen.paths.plants
        ]
        if not all(rules):
            return None
        ruled = min(filter(None, rules), key=lambda rule: abs(rule.ki))
        values = self.values_for(ruled)
        views = seen.close(values)
        if not worst_peak(views) < _RULE_MS * aims.ms:
            return None
        if not worst_peak(views, Sensitivity.CS) <= _RULE_NOISE_GAIN * aims.noise_gain:
            return None
        # Fixed settings and the user's ranges may have moved the gains off the rule's.
        used = self.fixed_at(values).gains
        if np.allclose((used.kp, used.ki, used.kd), (ruled.kp, ruled.ki, ruled.kd), atol=0):
            return Start(values, "SIMC")
        return Start(values)

    @property
    def _takes_any_shape(self) -> bool:
        are_free = all(self.settings.get(name, 0) is None for name in self._gain_names)
        return are_free and self.form == "parallel"

    def _shapes(self, seen: SeenPlant, crossovers: np.ndarray) -> list[LoopShape]:
        notches = pid_shapes.notch_shapes(seen.paths.plants[0].poles, crossovers)
        return pid_shapes.pid_shapes(crossovers) + notches

    def _kinds_of_shape(self, seen: SeenPlant, crossovers: np.ndarray) -> list[list[LoopShape]]:
        if not self._has_derivative:
            return pid_shapes.kinds_of_pi(crossovers)
        return pid_shapes.kinds_of_pid(seen.paths.plants[0].poles, crossovers)

    def _unusual_shapes(self, lowest: float, highest: float) -> np.ndarray:
        if "ki" not in self._gain_names:
            return super()._unusual_shapes(lowest, highest)
        without_range = {name for name, given_range in self.free.items() if given_range is None}
        return pid_shapes.random_shapes(
            lowest,
            highest,
            derivative="kd" in self._gain_names,
            mixed_signs={"kp", "ki"} <= without_range,
        )

    def values_near(self, other: Controller) -> Values:
        own_values = other.stated_values if other.title == self.title else other.params
        return self._usable(self.settings_for(other.gains) | own_values)

    def own_limits(self, prefix: str) -> list[Spec]:
        return [filter_limit(prefix)] if self._has_our_timing and self.optional_filters else []

    @property
    def term_gains(self) -> list[str]:
        return ["td"] if self._is_series else ["kp", "ki", "kd"]

    @property
    def optional_filters(self) -> list[str]:
        left_out = "tf" in self.settings and self.settings["tf"] is None
        return ["tf"] if left_out else []

    @property
    def has_ideal_derivative(self) -> bool:
        has_no_filter = self.settings.get("tf") == 0 or self.settings.get("n") == math.inf
        return has_no_filter and self._has_derivative and not self.dt

    @property
    def _has_derivative(self) -> bool:
        return self.settings.get("td", self.settings.get("kd", 0)) != 0

    # Its equations.

    @cached_property
    def windup(self) -> Windup:
        integrates = self.integrates if self.free else self.gains.ki
        return self._windup if integrates else Windup.UNCHECKED

    @property
    def proportional_gain(self) -> float:
        return self.gains.kp

    @final  # The exports and `given` know these equations alone. Others need a `Block`.
    def _build(self) -> System:
        if self.dt:
            return self.difference_equation().system()
        return continuous_system(self.gains, self._weight(), self.settings.get("c", 1.0))

    def _unwinding(self) -> np.ndarray:
        return self._tracking(self.gains) * np.eye(self.system.order, 1)

    def _tracking(self, gains: Gains) -> float:
        """The share of u - v that goes to the integral, in a sample or in a unit of time."""
        if self.windup is not Windup.TRACKING:
            return float(self.windup is Windup.VELOCITY)
        rate = tracking_rate(gains, self.settings.get("tt"))
        return min(self.dt * rate, 1.0) if self.dt else rate

    def _skew(self, tf: float) -> float:
        """By how much the derivative's rule lags behind the integral's, as `Series` takes it."""
        return sampling_lag(self.method, self.dt, tf) - METHODS[self.method] * self.dt

    # Its exports.

    def difference_equation(self) -> DifferenceEquation:
        """The equations of the sampled controller."""
        if not self.dt:
            raise ValueError(
                "A continuous controller has no difference equation. Give it a sample time, as in "
                "PID(dt=0.1), so that the specs are checked for the sampled loop."
            )
        gains = self.gains
        dt = self.dt
        lag = gains.tf + sampling_lag(self.method, dt, gains.tf)
        (limits,) = self._output_ranges()
        return DifferenceEquation(
            dt=dt,
            kp=gains.kp,
            b=self._weight(),
            now=METHODS[self.method] * gains.ki * dt,
            integral=gains.ki * dt,
            unwind=self._tracking(gains) if limits.is_limited else 0.0,
            c=self.settings.get("c", 1.0),
            derivative=gains.kd / lag,
            decay=1 - dt / lag,
            computing_delay=self.computing_delay,
            clamp=self.windup is Windup.CLAMP,
            velocity=self.windup is Windup.VELOCITY,
            **limits._asdict(),
        )

    def routine(self) -> Routine:
        return self.difference_equation().routine()

    def _undelayed(self) -> Any:
        return transfer_function(self.system)

    @property
    def familiar_values(self) -> dict[str, float]:
        """ti and td of the standard form, if the gains have one."""
        gains = self.gains
        if self._is_series or gains.kp * gains.ki <= 0 or gains.kp * gains.kd < 0:
            return {}
        standard = gains.in_use("standard")
        return {name: standard[name] for name in ("ti", "td") if name in standard}

    @property
    def title(self) -> str:
        return f"series {super().title}" if self._is_series else super().title

    @property
    def stated_values(self) -> dict[str, Any]:
        if not self._is_series:
            return self.params
        values = self._series()._asdict()
        if values["ti"] == math.inf:  # JSON has no infinity.
            del values["ti"]
            values["ki"] = 0.0
        return values | self._beside_gains()

    def values_in(self, form: str | None, span: float) -> dict[str, float]:
        form = form or self.form
        if form != "series":
            return self.gains.in_use(form, span=span) | self._changed_weight()
        series = self._series()
        return terms_in_use(series._asdict()) | self._changed_weight(series.kc)

    def typed_values(self, form: str | None, span: float) -> dict[str, Any]:
        return self._beside_gains() | self.values_in(form, span)

    def form_labels(self, form: str | None, span: float) -> dict[str, Any]:
        form = form or self.form
        return {"form": form, "span": span} if form == "band" else {"form": form}

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        if self._is_series:
            options["form"] = self.form
        options |= self._windup.arguments
        if self.method != "backward":
            options["method"] = self.method
        return options


class PI(PID):
    """u = kp (b r - y) + ki/s (r - y). The arguments are those of `PID`."""

    _gain_names = ("kp", "ki")

    def _shapes(self, seen: SeenPlant, crossovers: np.ndarray) -> list[LoopShape]:
        return pid_shapes.pi_shapes(crossovers)


class P(PID):
    """u = kp (b r - y). The arguments are those of `PID`."""

    _gain_names = ("kp",)

    def _shapes(self, seen: SeenPlant, crossovers: np.ndarray) -> list[LoopShape]:
        return pid_shapes.p_shapes(crossovers)


def _form_of_names(values: Mapping[str, Any], own_form: str) -> str:
    """The form of values that do not say. kc, ti and td are in the controller's own."""
    if "pb" in values:
        return "band"
    return "parallel" if values.keys() & {"kp", "ki", "kd"} else own_form
