"""A spec in force: it has a name of its own among a goal's limits, and a kind."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from ctrlopt.tuning.case import Case

from .base import Spec
from .parse import is_data

# The usual error of a metric on a search's grids, as a share of its limit.
_GRID_ERROR_IN_TIME = 1e-3
_GRID_ERROR_IN_FREQUENCY = 1e-4


class LimitKind(Enum):
    SPEC = "spec"  # The result must meet it.
    ABORT = "abort"  # No run should break it, so the result must meet it too.


@dataclass(frozen=True, eq=False)
class Limit:
    """One limit of a goal.

    Attributes:
        name: Its identity. No other limit of the goal has it, and its constraints are stored under
            it. It is the spec's `key`, numbered if different specs share that.
    """

    name: str
    spec: Spec
    kind: LimitKind

    def constraints(self, cases: Sequence[Case], back_off: float = 0.0) -> dict[str, float]:
        """One for each case and part, met at <= 0. `Goal.outcome` explains `back_off`."""
        in_time = self.spec.metric.reads_response
        margin = back_off * (_GRID_ERROR_IN_TIME if in_time else _GRID_ERROR_IN_FREQUENCY)
        constraints = {}
        for case in cases:
            name = f"{self.name} on {case.name}" if len(cases) > 1 else self.name
            excesses = self.spec.excesses(case, margin)
            if len(excesses) == 1:
                constraints[name] = excesses[0]
            else:
                for part, excess in enumerate(excesses, 1):
                    constraints[f"{name} ({part})"] = excess
        return constraints

    def owns(self, constraint: str) -> bool:
        """Whether this is the name of one of its constraints."""
        return constraint == self.name or constraint.startswith(
            (f"{self.name} on ", f"{self.name} (")
        )


def limits_of(specs: Iterable[Spec], aborts: Iterable[Spec] = ()) -> list[Limit]:
    """The specs and then the abort limits, each once. One that is both is an abort limit."""
    distinct_aborts = {_identity(spec): spec for spec in aborts}
    distinct_specs = {_identity(spec): spec for spec in specs}
    entries = [
        (spec, LimitKind.SPEC)
        for identity, spec in distinct_specs.items()
        if identity not in distinct_aborts
    ]
    entries += [(spec, LimitKind.ABORT) for spec in distinct_aborts.values()]

    # Two unnamed functions with the same limit have the same key.
    uses = Counter(spec.key for spec, _ in entries)
    return [
        Limit(spec.key if uses[spec.key] == 1 else f"{spec.key} [{number}]", spec, kind)
        for number, (spec, kind) in enumerate(entries, 1)
    ]


def _identity(spec: Spec) -> Hashable:
    """Equal for two specs only if they surely demand the same."""
    metric = spec.metric.text if is_data(spec.metric) else id(spec.metric)
    return metric, spec.relation, spec.limit
