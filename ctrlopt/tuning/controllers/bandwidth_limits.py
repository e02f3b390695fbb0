"""Default limits for a cost of bandwidth, which by itself cares nothing for loads."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ctrlopt.tuning.metrics.bandwidth import Bandwidth
from ctrlopt.tuning.metrics.base import Metric, NumberFormat, Spec

from .base import Controller
from .composite import unprefixed

# An integral only costs phase, so the widest bandwidth has none. With ti this many times
# 1 / bandwidth, it takes about one degree at the crossover.
MOST_INTEGRAL_TIME = 30
# The widest bandwidth of a mass has no proportional action either, and so no stiffness. A lead time
# this many times 1 / bandwidth already gives all but three degrees of the lead at the crossover.
MOST_LEAD_TIME = 10
# A notch below the bandwidth gives phase lead. But the closed loop has poles near its zeros, so a
# load rings for many periods unless those have this damping ratio.
_LEAST_DAMPING = 0.25


class IntegralTime(Metric):
    """The integral time of the `PID` whose parameters have this prefix."""

    needs_model = True

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix

    def parts(self, case: Any) -> list[float]:
        settings = case.controller.settings
        if ki := settings.get(self.prefix + "ki"):
            return [abs(settings[self.prefix + "kp"] / ki)]
        return [settings.get(self.prefix + "ti", math.inf)]

    def spelled(self, number: NumberFormat) -> str:
        return f"{self.prefix}ti"


class LeadTime(Metric):
    """The derivative time of a `PID`, or the lead of a `LeadLag`, by its parameter's name."""

    needs_model = True

    def __init__(self, name: str) -> None:
        self.name = name

    def parts(self, case: Any) -> list[float]:
        return [float(self.of(case.controller.settings))]

    def of(self, settings: Mapping[str, Any]) -> Any:
        """The settings may be arrays, and in either form of a PID."""
        prefix = self.name.removesuffix(self.name.rpartition(".")[2])
        if prefix + "kd" in settings:
            return abs(settings[prefix + "kd"]) / (abs(settings[prefix + "kp"]) + 1e-300)
        return settings.get(self.name, 0.0)

    def spelled(self, number: NumberFormat) -> str:
        return self.name


class NotchRinging(Metric):
    """`ringing` of the `Notch` whose parameters have this prefix."""

    needs_model = True

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def parts(self, case: Any) -> list[float]:
        notch = unprefixed(self.prefix, case.controller.settings)
        if "omega" not in notch:  # Today's controller may have none.
            return [0.0]
        return [float(ringing(notch, Bandwidth().finite_value(case)))]

    def spelled(self, number: NumberFormat) -> str:
        return f"{self.prefix}ringing"


def ringing(notch: Mapping[str, Any], bandwidth: Any) -> Any:
    """At most 1 if a notch lies above the bandwidth, or its zeros are well damped."""
    damping = notch["depth"] * notch["width"]
    return 1 / np.maximum(notch["omega"] / np.maximum(bandwidth, 1e-300), damping / _LEAST_DAMPING)


def _left_to_us(settings: Mapping[str, Any], *names: str) -> list[str]:
    """The prefixes of the blocks that have one of these parameters without a range."""
    split = (name.rpartition(".") for name, setting in settings.items() if setting is None)
    return [block + dot for block, dot, name in split if name in names]


def placed_notches(settings: Mapping[str, Any]) -> list[str]:
    """The prefixes of the notches whose frequency and depth were left without a range."""
    return [
        each for each in _left_to_us(settings, "depth") if each in _left_to_us(settings, "omega")
    ]


def endless_leads(settings: Mapping[str, Any]) -> list[LeadTime]:
    """Those that neither a range nor a ratio to their filter holds."""
    derivatives = [each for each in _left_to_us(settings, "kd", "td") if each + "n" not in settings]
    names = [prefix + "td" for prefix in derivatives]
    return list(map(LeadTime, names + [each + "lead" for each in _left_to_us(settings, "lead")]))


def bandwidth_limits(controller: Controller) -> list[Spec]:
    """One for each integral, lead and notch that was left without a range."""
    settings = controller.settings
    integrals = map(IntegralTime, _left_to_us(settings, "ki", "ti"))
    limits: list[tuple[Metric, float]] = [
        *((time * Bandwidth(), MOST_INTEGRAL_TIME) for time in integrals),
        *((time * Bandwidth(), MOST_LEAD_TIME) for time in endless_leads(settings)),
        *((NotchRinging(prefix), 1) for prefix in placed_notches(settings)),
    ]
    return [Spec(metric, "<=", limit, "default") for metric, limit in limits]
