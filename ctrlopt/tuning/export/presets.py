"""Real controllers whose units have been checked against their makers' own manual or source."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

_DEFAULTS = {"b": 1.0, "c": 1.0, "tf": 0.0, "method": "backward"}
_OF_THE_DERIVATIVE = ("c", "tf")
# By the key of its table.
_ADDED_PARTS = {"smith": "Smith predictor", "ff": "feedforward"}


class Preset(NamedTuple):
    """Its form, its unit of time, and whether its signals are in per cent of their spans.

    Attributes:
        allows: The values that it has for a PID's other arguments, the usual one first.
    """

    form: str
    time: str
    in_per_cent: bool
    allows: Mapping[str, tuple[Any, ...]]

    def check(self, name: str, settings: Mapping[str, Any]) -> None:
        """Refuse a controller, given by its type and parallel values, that this one cannot run."""
        if settings["type"] not in ("P", "PI", "PID"):
            raise ValueError(f"{name} is a plain PID, and cannot run a {settings['type']}.")
        if added := [part for key, part in _ADDED_PARTS.items() if key in settings]:
            raise ValueError(
                f"{name} is a plain PID, and cannot run a {added[0]}. Use code() or, if you build "
                "that part yourself, give the units without the preset."
            )
        fixes = [
            f"{key}={values[0]!r}"
            for key, values in self.allows.items()
            if settings.get(key, _DEFAULTS[key]) not in values
            and (settings.get("kd") or key not in _OF_THE_DERIVATIVE)
        ]
        if fixes:
            raise ValueError(
                f"These gains would make another controller on {name}. Tune again with "
                f"{', '.join(fixes)}."
            )


# Rockwell Automation, publication 1756-RM006K-EN-P, pages 80 and 81. Its proportional and its
# derivative term each act on the error or on the measurement, and the gains have no filter.
_PIDE = {"b": (1, 0), "c": (0, 1), "tf": (0,)}

PRESETS = {
    "logix-pide": Preset("standard", "min", True, _PIDE),
    "logix-pide-independent": Preset("parallel", "min", True, _PIDE),
    # Arm's arm_pid_init_f32.c, with A0 = Kp + Ki + Kd, A1 = -Kp - 2 Kd and A2 = Kd.
    "cmsis-dsp": Preset(
        "parallel", "sample", False, {"b": (1,), "c": (1,), "tf": (0,), "method": ("backward",)}
    ),
}
