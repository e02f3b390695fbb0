"""A rig's limits, with the names that they have in its file and for the engineer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from ctrlopt.core.formatting import format_exact
from ctrlopt.tuning.metrics.base import Metric
from ctrlopt.tuning.metrics.limit import Limit, LimitKind
from ctrlopt.tuning.scenario import SETPOINT_STEP

T = TypeVar("T")


def measure_name(metric: Metric) -> str:
    """The name under which a metric's value is shown, typed in, noted with a run and exported.

    Files hold it, so it follows from the metric's key and must never change. On a rig, the
    set-point step goes without saying.
    """
    return metric.key.replace(f'("{SETPOINT_STEP.name}")', "").replace("()", "").replace('"', "")


def limit_label(limit: Limit) -> str:
    """A limit as the engineer reads it, as in "Overshoot < 15"."""
    spec = limit.spec
    return f"{measure_name(spec.metric)} {spec.relation} {format_exact(spec.limit)}"


class RigLimits:
    """The limits of a goal, and the constraints under which the study holds them.

    Args:
        stored_names: By a limit's name, the constraints that stand for it in a file that does not
            use that name alone.

    Attributes:
        specs, aborts: What the result must meet, and what no run should break.
        measures: The names of the values that have a limit.
    """

    def __init__(
        self, limits: Sequence[Limit], stored_names: Mapping[str, list[str]] | None = None
    ) -> None:
        self.all = list(limits)
        self.specs = [limit for limit in limits if limit.kind is LimitKind.SPEC]
        self.aborts = [limit for limit in limits if limit.kind is LimitKind.ABORT]
        self.measures = list(dict.fromkeys(measure_name(limit.spec.metric) for limit in limits))
        self._stored_names = stored_names or {}

    def stored_names(self, name: str) -> list[str]:
        """The names that the study has for the constraint that the goal calls `name`."""
        return self._stored_names.get(name, [name])

    def as_stored(self, constraints: Mapping[str, T]) -> dict[str, T]:
        """The goal's constraints, under the names that the study has for them."""
        return {
            stored: value
            for name, value in constraints.items()
            for stored in self.stored_names(name)
        }

    @property
    def spec_constraints(self) -> tuple[str, ...]:
        """The study's constraints that a run may miss without harm."""
        return tuple(name for limit in self.specs for name in self.stored_names(limit.name))

    @property
    def peak_aborts(self) -> list[Limit]:
        """The abort limits that cap a peak, which a part of a response can already break."""
        return [limit for limit in self.aborts if limit.spec.metric.is_peak and limit.spec.sign > 0]

    def owner(self, constraint: str) -> Limit | None:
        """The limit behind one of the study's constraints. None if it came with earlier data."""
        for limit in self.all:
            if limit.name in self._stored_names:
                if constraint in self._stored_names[limit.name]:
                    return limit
            elif limit.owns(constraint):
                return limit
        return None

    def is_abort(self, constraint: str) -> bool:
        return self.owner(constraint) in self.aborts

    def labels(self, constraints: Iterable[str]) -> list[str]:
        """The limits behind these constraints, each once. A name without a limit stays as it is."""
        labels = []
        for constraint in constraints:
            limit = self.owner(constraint)
            labels.append(constraint if limit is None else limit_label(limit))
        return list(dict.fromkeys(labels))
