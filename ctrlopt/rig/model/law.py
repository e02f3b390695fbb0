"""What a rig's parameters mean: the controller that any values of them make."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ctrlopt.files.settings import validated
from ctrlopt.rig.settings import RigSettings
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.export.units import UnitSizes
from ctrlopt.tuning.specfile import ControllerTable


class NoModel(Exception):
    """No model explains the logs. The message says why."""


@dataclass(frozen=True)
class Law:
    """The keys of a `[controller]` table. Each parameter fills in the key of its own name.

    The fields' names are part of the file format.

    Attributes:
        time_unit: The seconds in one unit of the parameters' times.
        is_band: Whether the parameter that is named as a gain is a proportional band.
        gain_unit: The controller's gain for a parameter of 1.
        findings: How the logs have shown it to differ from the table that the user wrote.
    """

    table: dict[str, Any]
    time_unit: float = 1.0
    is_band: bool = False
    gain_unit: float = 1.0
    findings: list[str] = field(default_factory=list)

    def controller(self, params: Mapping[str, Any]) -> Controller:
        keys = self.table | self.converted(params)
        if keys.keys() & {"kd", "td"} and not keys.keys() & {"tf", "n"}:
            keys["tf"] = 0.0
        keys.pop("span", None)
        return ControllerTable.model_validate(keys).build()

    def with_keys(self, keys: Mapping[str, Any]) -> Law:
        """With these keys in its table. A value of None takes its key out."""
        merged = {**self.table, **keys}
        return replace(self, table={key: each for key, each in merged.items() if each is not None})

    def sampled(self, period: float, least: float = 0.0) -> Law:
        """With this sample time unless it has its own, and with none shorter than `least`."""
        if "units" in self.table and self.table.get("dt"):  # Its gains may be stated per sample.
            return self
        return self.with_keys({"dt": max(self.table.get("dt", period), least)})

    def converted(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """In seconds and in the log's units, with a gain in place of a band."""
        values = {name.lower(): value for name, value in params.items()}
        for name in values.keys() & ({"pb", "kc", "kp"} if self.is_band else {"pb"}):
            values["kc"] = 100 / (values.pop(name) * self.table.get("span", 1.0))
        return UnitSizes(self.gain_unit, self.time_unit, self.time_unit).to_model(values)


def stated_law(settings: RigSettings) -> Law:
    """That of the table or, without one, the plainest with the parameters' names."""
    return Law(dict(settings.controller or {}))


def check_table(settings: RigSettings) -> None:
    """Refuse a table that does not make one fixed controller of the present values."""
    table = settings.controller or {}
    names = [name.lower() for name in settings.parameters]
    if twice := sorted(table.keys() & set(names)):
        raise ValueError(
            f"{', '.join(twice)} stands in both [controller] and [parameters]. Keep it in "
            "[parameters] to tune it, or in [controller] to fix it."
        )
    validated(ControllerTable, table, "[controller]")
    if unknown := [name for name in names if name not in ControllerTable.model_fields]:
        raise ValueError(
            f"[controller] gives no meaning to {', '.join(unknown)}. Name each parameter as a key "
            "of that table, such as kc, ti and td, or leave the table out."
        )
    controller = stated_law(settings).controller(settings.start)
    if controller.free:
        raise ValueError(
            f"The {controller.title} of [controller] also has {', '.join(controller.free)}. Give "
            "each as a number there, or as a parameter."
        )
    if len(controller.blocks) > 1:
        raise ValueError("A rig tunes one loop, so [controller] takes one block, such as a PID.")
