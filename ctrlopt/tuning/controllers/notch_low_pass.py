"""The notch and the low-pass, which shape a loop in series with a controller."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.core.parameters import Real
from ctrlopt.tuning.linear.sections import Biquad, prewarped
from ctrlopt.tuning.plants.base import PlantModel

from .block import Block, Setting
from .chain import Chainable
from .filter import Place, log_uniform
from .rules import fastest_loop
from .start import Aims, Reach, SeenPlant, Start, Values

# Our ranges end at this share of the Nyquist frequency, where a filter has all but no effect.
_BELOW_NYQUIST = 0.95
# A probe beyond that is held at this share, where prewarping is still finite.
_AT_NYQUIST = 1 - 1e-9
# A continuous filter has no effect at this multiple of the highest frequency that a loop can use.
_ABOVE_THE_LOOP = 100
# A notch of 40 dB is deeper than a resonance is known. At the widest, its poles lie a decade apart.
_DEPTHS = Reach(0.01, 1.0)
_WIDTHS = Reach(0.02, 2.0)
# About the least damping at which a low-pass has no peak.
_USUAL_DAMPING = 0.7
# Guesses: of a notch,
_GUESSED_DEPTHS = (0.1, 0.7)
_GUESSED_WIDTHS = (0.08, 2.0)
# of one for phase lead, whose zeros have to be well damped,
_LEADING_DEPTHS = (0.12, 0.3)
_LEADING_WIDTHS = (1.5, 2.0)
# and a low-pass's frequency as a multiple of the crossover's.
_LOW_PASS_PER_CROSSOVER = (3, 200)
_GUESSED_DAMPINGS = (0.3, 1.0)


class _AtAFrequency(Chainable):
    """A filter with a gain of 1 at rest, whose first setting is its frequency: omega or hz.

    With a sample time it is discretised by Tustin's rule, prewarped so that it keeps its gain and
    phase at that frequency.
    """

    def __init__(
        self, omega: Setting, hz: Setting, others: Mapping[str, Setting], dt: float | None
    ) -> None:
        if omega is not None and hz is not None:
            raise ValueError("Give omega or hz, not both.")
        frequency = {"omega": omega} if hz is None else {"hz": hz}
        super().__init__({**frequency, **others}, None, dt, 0.0)
        self._fastest_loop = math.inf
        self._check()

    def _check(self) -> None:
        for name, setting in self.settings.items():
            if setting is None:
                continue
            if not isinstance(setting, Real | float):
                raise ValueError(f"{name} must be a finite number or a range; got {setting!r}.")
            lowest = setting.low if isinstance(setting, Real) else setting
            if not (0 < lowest < math.inf or (name == "depth" and lowest == 0)):
                hint = " It is a factor, not in dB: -20 dB is 0.1." if name == "depth" else ""
                raise ValueError(f"{name} must be above 0; got {lowest:g}.{hint}")
        name, setting = next(iter(self.settings.items()))
        if self.dt and not self.takes_any_period and setting is not None:
            nyquist = math.pi / self.dt / (math.tau if name == "hz" else 1)
            if (highest := getattr(setting, "high", setting)) >= nyquist:
                raise ValueError(
                    f"A {self.title} that is sampled every {self.dt:g} needs {name} below the "
                    f"Nyquist frequency, {format_number(nyquist)}; got {highest:g}."
                )

    def given(self, values: Mapping[str, Any]) -> Block:
        frequency, *others = self.settings
        if {"omega", "hz"} - {frequency} <= set(values):  # It is given in the other unit.
            renamed = {"hz" if frequency == "omega" else "omega": None}
            kept = {name: self.settings[name] for name in others}
            return self._changed(_settings=renamed | kept).given(values)
        fixed = super().given({name: float(value) for name, value in values.items()})
        assert isinstance(fixed, _AtAFrequency)
        fixed._check()
        return fixed

    def start_on(self, seen: SeenPlant, aims: Aims) -> Start:
        raise ValueError(
            f"A {self.title} has no gain to tune. Put it in series, as in PID() * {self.title}()."
        )

    def values_near(self, other: Any) -> Values:
        return self._usable(other.familiar_values | other.params)

    def timed(self, dt: float | None) -> Self:
        timed = super().timed(dt)
        timed._check()
        return timed

    def suited_to(self, plant: PlantModel) -> Self:
        return super().suited_to(plant)._changed(_fastest_loop=fastest_loop(plant))

    @property
    def reaches(self) -> dict[str, Reach]:
        if self.dt:
            return {"omega": Reach(0.0, _BELOW_NYQUIST * math.pi / self.dt)}
        return {"omega": Reach(0.0, _ABOVE_THE_LOOP * self._fastest_loop)}

    def _omega(self, values: Mapping[str, Any]) -> Any:
        """The frequency for a `Biquad`."""
        omega = math.tau * values["hz"] if "hz" in values else values["omega"]
        if not self.dt:
            return omega
        return prewarped(np.minimum(omega, _AT_NYQUIST * math.pi / self.dt), self.dt)

    @property
    def familiar_values(self) -> dict[str, float]:
        """The frequency in the other unit."""
        if "hz" in self.settings:
            return {"omega": math.tau * self.settings["hz"]}
        return {"hz": self.settings["omega"] / math.tau}


class Notch(_AtAFrequency):
    """(s² + 2 depth width ω s + ω²) / (s² + 2 width ω s + ω²), as in `PID() * Notch()`.

    Each parameter is a number to fix it, a range (low, high), or left out to be tuned freely.

    Args:
        omega, hz: Its centre, in radians or in cycles per unit of time. Sampling does not move it.
        depth: Its gain there, as a factor: 0.1 is -20 dB.
        width: The damping ratio of its poles. A deep notch is 2 width ω wide at -3 dB.
    """

    takes_a_resonance = True

    def __init__(
        self,
        omega: Setting = None,
        depth: Setting = None,
        width: Setting = None,
        *,
        hz: Setting = None,
        dt: float | None = None,
    ) -> None:
        super().__init__(omega, hz, {"depth": depth, "width": width}, dt)

    @property
    def reaches(self) -> dict[str, Reach]:
        return super().reaches | {"depth": _DEPTHS, "width": _WIDTHS}

    def biquad(self, values: Mapping[str, Any]) -> Biquad:
        omega = self._omega(values)
        a2 = omega**-2
        a1 = 2 * values["width"] / omega
        return Biquad(a2, values["depth"] * a1, 1.0, a2, a1)

    def guesses(
        self, crossovers: np.ndarray, place: Place, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        count = len(crossovers)
        omega = (place.omega or crossovers) * log_uniform(rng, place.multiples, count)
        depths = _LEADING_DEPTHS if place.gives_lead else _GUESSED_DEPTHS
        widths = _LEADING_WIDTHS if place.gives_lead else _GUESSED_WIDTHS
        return {
            "omega": omega,
            "hz": omega / math.tau,
            "depth": log_uniform(rng, depths, count),
            "width": log_uniform(rng, widths, count),
        }


class LowPass(_AtAFrequency):
    """ω² / (s² + 2 damping ω s + ω²), or ω / (s + ω), as in `PID() * LowPass()`.

    Each parameter is a number to fix it, a range (low, high), or None to be tuned freely.

    Args:
        omega, hz: Its corner, in radians or in cycles per unit of time. Sampling does not move it.
        damping: The damping ratio of a second-order one.
        order: 1 or 2.
    """

    rolls_off = True

    def __init__(
        self,
        omega: Setting = None,
        damping: Setting = _USUAL_DAMPING,
        *,
        hz: Setting = None,
        order: int = 2,
        dt: float | None = None,
    ) -> None:
        if order not in (1, 2):
            raise ValueError(f"order must be 1 or 2; got {order!r}. Put two in series for more.")
        self.order = int(order)
        if order == 1 and damping != _USUAL_DAMPING:
            raise ValueError("A low-pass of the first order has no damping.")
        super().__init__(omega, hz, {"damping": damping} if order == 2 else {}, dt)

    @property
    def reaches(self) -> dict[str, Reach]:
        return super().reaches | {"damping": _WIDTHS}

    def biquad(self, values: Mapping[str, Any]) -> Biquad:
        omega = self._omega(values)
        if self.order == 1:
            return Biquad(0.0, 0.0, 1.0, 0.0, 1 / omega)
        return Biquad(0.0, 0.0, 1.0, omega**-2, 2 * values["damping"] / omega)

    def guesses(
        self, crossovers: np.ndarray, place: Place, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        omega = crossovers * log_uniform(rng, _LOW_PASS_PER_CROSSOVER, len(crossovers))
        damping = log_uniform(rng, _GUESSED_DAMPINGS, len(crossovers))
        return {"omega": omega, "hz": omega / math.tau, "damping": damping}

    def _options(self) -> dict[str, Any]:
        return super()._options() | ({"order": 1} if self.order == 1 else {})
