"""Exports in which each tag has times of its own, as a table with a column for each tag.

Tag,Time,Value                  PV Time,PV Value,OP Time,OP Value
PV,10:00:00,20.1                10:00:00,20.1,10:00:00,0
OP,10:00:00,0                   10:00:05,20.2,10:07:31,40
PV,10:00:05,20.2                10:00:10,20.1,,
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from .names import split_unit
from .numbers import SWITCH_WORDS, is_missing, is_value
from .order import rows_in_time_order
from .quality import bad_rows, quality_columns
from .table import SAMPLE_ROWS, Table
from .times import Times

TAG_NAMES = (
    *("tag", "tagname", "tagpath", "varname", "variable", "name", "point", "item"),
    *("signal", "sensor", "channel", "path", "field", "entity_id"),
)
VALUE_NAMES = ("value", "varvalue", "floatvalue", "val", "wert", "messwert", "reading")
# Ignition and FactoryTalk number their tags. Ignition has a column of its own for whole values.
TAG_NUMBER_NAMES = ("tagid", "tagindex")
_WHOLE_VALUE_NAME = "intvalue"
# A table with more tags has something else in that column, such as a row's number.
MAX_TAGS = 10_000
# WinCC calls the columns of a trend "PV Time" and "PV ValueY".
_VALUE_SUFFIX = re.compile(r"(?<=\w)[ ._]valuey?$", re.IGNORECASE)


class _Tag(NamedTuple):
    """Where the values of a tag stand: in a column of the export, in these of its rows.

    Attributes:
        time_rows: Where their times stand among all times that were read.
    """

    name: str
    column: int
    rows: np.ndarray
    time_rows: np.ndarray


class TagTable(Table):
    """A column for each tag, and a row for each time at which any tag has a value.

    Attributes:
        times: Those of its rows, which are in order.
    """

    def __init__(self, export: Table, tags: Sequence[_Tag], times: Times) -> None:
        super().__init__(export.label, [tag.name for tag in tags])
        self.preamble = export.preamble
        self.notes = export.notes
        self._export = export
        self._tags = [_in_time_order(tag, times, export) for tag in tags]
        self._bad_rows = {column: bad_rows(export, column) for column in {t.column for t in tags}}

        # A coarse clock may give a tag several values at one time. Each gets a row.
        seconds = [times.seconds[tag.time_rows] for tag in self._tags]
        repeats = [np.arange(len(each)) - np.searchsorted(each, each) for each in seconds]
        keys = np.concatenate(seconds) + 1j * np.concatenate(repeats)  # These sort as pairs do.
        _, firsts, rows = np.unique(keys, return_index=True, return_inverse=True)
        self._rows = np.split(rows, np.cumsum([len(each) for each in seconds])[:-1])
        self._export_rows = np.concatenate([tag.rows for tag in self._tags])[firsts]
        self.times = times.take(np.concatenate([tag.time_rows for tag in self._tags])[firsts])

    def __len__(self) -> int:
        return len(self._export_rows)

    def cells(self, column: int) -> np.ndarray:
        tag = self._tags[column]
        cells = np.full(len(self), "", dtype=object)
        cells[self._rows[column]] = self._export.cells(tag.column)[tag.rows]
        return cells

    def sample(self, column: int) -> np.ndarray:
        tag = self._tags[column]
        return self._export.cells(tag.column)[tag.rows[:SAMPLE_ROWS]]

    def column(self, column: int) -> np.ndarray:
        return self.signal(column)

    def signal(self, column: int, rows: np.ndarray | None = None) -> np.ndarray:
        tag = self._tags[column]
        values = self._export.signal(tag.column, tag.rows)
        if (bad := self._bad_rows[tag.column]) is not None:
            values[bad[tag.rows]] = np.nan
        spread = np.full(len(self), np.nan)
        spread[self._rows[column]] = values
        return spread if rows is None else spread[rows]

    def place(self, row: int) -> str:
        return self._export.place(int(self._export_rows[row]))


def tag_and_value_columns(
    table: Table, time_columns: Sequence[int], signals: Collection[int]
) -> tuple[int, int] | None:
    """The column of tags and that of values, if the table has a row for each value.

    Args:
        signals: Columns that are known to be signals. A list of tags has none but its values.
    """
    besides = [*time_columns, *quality_columns(table)]
    free = [column for column in range(len(table.names)) if column not in besides]
    labels = [column for column in free if _holds_labels(table, column)]
    others = [column for column in free if column not in labels]
    value = table.find(*VALUE_NAMES, besides=besides)
    tag = table.find(*TAG_NAMES, besides=besides + others)
    numbered = table.find(*TAG_NUMBER_NAMES)
    if tag is None and numbered is not None and value is not None:
        return (numbered, value) if _has_several(table, numbered) else None
    # If the names tell only one of the two, or there are none, nothing else may stand beside them.
    is_told = tag is not None or value is not None or not table.has_header
    if is_told and len(others) == 1 and len(labels) == 1:
        tag = labels[0]
        value = others[0]
    if tag is None or value is None or set(signals).intersection(others) - {value}:
        return None
    return (tag, value) if _has_several(table, tag) else None


def _has_several(table: Table, column: int) -> bool:
    return len(set(table.texts(column))) > 1


def from_rows(table: Table, tag_column: int, value_column: int, times: Times) -> TagTable:
    """The tags of a table that has a row for each value."""
    import pandas as pd

    labels = pd.Series(table.texts(tag_column), dtype=object)
    groups = labels.groupby(labels, sort=False).indices
    if len(groups) > MAX_TAGS:
        raise ValueError(f"{table.label} has {len(groups):,} tags; the limit is {MAX_TAGS:,}.")
    # A bare number would be taken for that of a column.
    prefix = "tag " if table.is_mostly_numeric(tag_column) else ""
    tags = [
        _Tag(prefix + name, _column_with_values(table, value_column, rows), rows, rows)
        for name, rows in groups.items()
    ]
    return TagTable(table, tags, times)


def _column_with_values(table: Table, value_column: int, rows: np.ndarray) -> int:
    whole = table.find(_WHOLE_VALUE_NAME)
    if whole is not None and np.isnan(table.signal(value_column, rows)).all():
        return whole
    return value_column


def from_columns(table: Table, time_columns: Sequence[int], times: Times) -> TagTable:
    """The tags of a table that has a time column before each. `times` has them all in turn."""
    rows = np.arange(len(times.seconds) // len(time_columns))
    besides = [*time_columns, *quality_columns(table)]
    tags = []
    for column, name in enumerate(table.names):
        if name and column not in besides:
            group = int(np.searchsorted(time_columns, column)) - 1
            name = _VALUE_SUFFIX.sub("", split_unit(name)[0])
            tags.append(_Tag(name, column, rows, group * len(rows) + rows))
    return TagTable(table, tags, times)


def _holds_labels(table: Table, column: int) -> bool:
    """Whether the first cells are mostly names, and neither values nor words such as on."""
    if table.is_mostly_numeric(column):
        return False
    texts = [str(cell) for cell in table.sample(column)]
    others = sum(
        is_value(text) or is_missing(text) or text.casefold() in SWITCH_WORDS for text in texts
    )
    return others < len(texts) / 2


def _in_time_order(tag: _Tag, times: Times, export: Table) -> _Tag:
    # A database may list dated rows in any order, and a ring buffer starts in the middle.
    is_dated = times.stamps is not None and bool(times.stamps.first_date)
    order = rows_in_time_order(
        times.seconds[tag.time_rows],
        lambda row: export.place(int(tag.rows[row])),
        may_jump_back=is_dated,
    )
    return tag._replace(rows=tag.rows[order], time_rows=tag.time_rows[order])
