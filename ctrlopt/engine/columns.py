"""A study's trials as one array for each property, so that many trials stay cheap."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.core.space import Space

from .trials import State

# The arrays grow by half and by this many rows, so that each row is copied only a few times.
_SPARE_ROWS = 64


@dataclass
class TrialColumns:
    """A row for each trial number. The attributes not listed here are those of `Trials`.

    A change of shape gives a new object, so that Ctrl-C never leaves columns that disagree.

    Attributes:
        points: Shape (n, dimension): the codes as points of the unit cube.
        asked: Shape (n,): the revision that asked for the trial, or 0.
        told: Shape (n,): the revision that gave its result, or 0.
        has_signal: Shape (n,): whether that result has residuals.
    """

    codes: np.ndarray
    points: np.ndarray
    inside: np.ndarray
    given: np.ndarray
    state: np.ndarray
    cost: np.ndarray
    constraints: np.ndarray
    metrics: np.ndarray
    stderr: np.ndarray
    asked: np.ndarray
    told: np.ndarray
    has_signal: np.ndarray
    constraint_names: tuple[str, ...]
    metric_names: tuple[str, ...]

    @classmethod
    def blank(
        cls,
        space: Space,
        count: int,
        constraint_names: tuple[str, ...] = (),
        metric_names: tuple[str, ...] = (),
    ) -> TrialColumns:
        """Room for `count` trials and some more. Only what a snapshot may lack is set."""
        size = count + count // 2 + _SPARE_ROWS
        return cls(
            codes=np.empty((size, len(space.names))),
            points=np.empty((size, space.dimension)),
            inside=np.empty(size, dtype=bool),
            given=np.empty(size, dtype=bool),
            state=np.empty(size, dtype=np.int8),
            cost=np.empty(size),
            constraints=np.empty((size, len(constraint_names))),
            metrics=np.empty((size, len(metric_names))),
            stderr=np.full(size, np.nan),
            asked=np.empty(size, dtype=np.int32),
            told=np.empty(size, dtype=np.int32),
            has_signal=np.empty(size, dtype=bool),
            constraint_names=constraint_names,
            metric_names=metric_names,
        )

    def __len__(self) -> int:
        return len(self.state)

    def arrays(self) -> dict[str, np.ndarray]:
        """The columns by name."""
        return {name: item for name, item in vars(self).items() if isinstance(item, np.ndarray)}

    def head(self, count: int) -> TrialColumns:
        """The first rows, as views that copy nothing."""
        return TrialColumns(
            self.codes[:count],
            self.points[:count],
            self.inside[:count],
            self.given[:count],
            self.state[:count],
            self.cost[:count],
            self.constraints[:count],
            self.metrics[:count],
            self.stderr[:count],
            self.asked[:count],
            self.told[:count],
            self.has_signal[:count],
            self.constraint_names,
            self.metric_names,
        )

    def fill(self, arrays: dict[str, np.ndarray]) -> None:
        """Copy arrays into the first rows of the columns with their names."""
        for name, values in arrays.items():
            getattr(self, name)[: len(values)] = values

    def place(self, rows: slice, codes: np.ndarray, space: Space) -> None:
        """Set the points of these trials from their codes (rows, parameters)."""
        self.codes[rows] = codes
        self.points[rows] = space.to_unit(codes)
        self.inside[rows] = space.holds(codes)

    def clear(self, rows: slice, state: State) -> None:
        """Leave these trials without a result."""
        self.state[rows] = state
        self.cost[rows] = np.nan
        self.constraints[rows] = np.nan
        self.metrics[rows] = np.nan
        self.stderr[rows] = np.nan
        self.told[rows] = 0
        self.has_signal[rows] = False

    def with_figures(
        self, rows: int | slice, constraints: Mapping[str, Any], metrics: Mapping[str, Any]
    ) -> TrialColumns:
        """With these values, or columns of them, in these rows. A new name adds a column."""
        if not constraints and not metrics:
            return self
        constraint_table = _with_values(self.constraints, self.constraint_names, rows, constraints)
        metric_table = _with_values(self.metrics, self.metric_names, rows, metrics)
        return self._with_tables(constraint_table, metric_table)

    def without_unreported(self, count: int) -> TrialColumns:
        """Less the constraints and metrics that none of the first `count` trials reports."""
        return self._with_tables(
            _reported(self.constraints, self.constraint_names, count),
            _reported(self.metrics, self.metric_names, count),
        )

    def _with_tables(self, constraints: _NamedTable, metrics: _NamedTable) -> TrialColumns:
        if constraints.values is self.constraints and metrics.values is self.metrics:
            return self
        return replace(
            self,
            constraints=constraints.values,
            constraint_names=constraints.names,
            metrics=metrics.values,
            metric_names=metrics.names,
        )


class _NamedTable(NamedTuple):
    values: np.ndarray
    names: tuple[str, ...]


def _with_values(
    table: np.ndarray, names: tuple[str, ...], rows: int | slice, values: Mapping[str, Any]
) -> _NamedTable:
    column_of = {name: column for column, name in enumerate(dict.fromkeys([*names, *values]))}
    if added := len(column_of) - len(names):
        table = np.pad(table, ((0, 0), (0, added)), constant_values=np.nan)
    if values:
        table[rows, [column_of[name] for name in values]] = np.transpose(list(values.values()))
    return _NamedTable(table, tuple(column_of))


def _reported(table: np.ndarray, names: tuple[str, ...], count: int) -> _NamedTable:
    is_reported = ~np.isnan(table[:count]).all(axis=0)
    if is_reported.all():
        return _NamedTable(table, names)
    kept = np.ascontiguousarray(table[:, is_reported])
    return _NamedTable(kept, tuple(compress(names, is_reported)))
