"""Clock timestamps as numbers.

pandas reads the dates, but is not given whole stamps: it refuses or misreads times that loggers
and stopwatches write, such as 25:00:00, 10:05:60 and 05:07.3. Only differences matter, so a date
that never changes need not be understood.

A long log has few shapes of stamp, such as "00.00.0000 00:00:00". A pattern finds the fields of
each shape once, and their digits are then read from all stamps of that shape together.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .numbers import UnreadableCell, is_missing

if TYPE_CHECKING:
    from pandas import DatetimeIndex

MINUTE = 60.0
HOUR = 3_600.0
DAY = 86_400.0
_FAULT = "is not a time such as 10:05:07.3 or 2026-03-04 10:05:07."
_TO_SHAPE = str.maketrans("123456789", "000000000")
# The date may stand on both sides, as in "Wed Mar 4 10:05:07 2026".
_STAMP = re.compile(
    r"""
    \s*+ (?:\w+\#)?                                  # PLCs write DT#2026-03-04-10:05:07.
    (?P<before> (?:[^:]*[^:\d])? )
    (?P<hours>\d+) : (?P<minutes>\d\d?) (?: : (?P<seconds>\d\d?) )? (?:[.,:;] (?P<fraction>\d+) )?
    \s*+ (?: (?P<half>[ap]) \.?m\b\.? )?
    \s*+ (?: z | utc | gmt )?
    (?: (?P<sign>[+-]) (?P<zone_hours>\d\d) (?: :? (?P<zone_minutes>\d\d) )? (?![\d./-]) )?
    \s*+ (?: (?P<summer> [a-z]{1,2}dt | [cemw]es[tz] | bst )\b
           | (?P<winter> [a-z]{1,2}st | [cemw]e[tz] )\b )?
    (?P<after>[^:]*)
    """,
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
# Spreadsheets and databases write midnight as the date alone.
_BARE_DATE = re.compile(r"(?P<before>\d{1,4}([-/.])(?:\d\d?|[A-Za-z]{3})\2\d{1,4})", re.ASCII)
_YEAR_FIRST = re.compile(r"\d{4}\D")
# A stamp takes about 200 bytes while it is read, so only this many are read at a time.
_BLOCK_ROWS = 100_000


class Stamps(NamedTuple):
    """A column of timestamps.

    Attributes:
        wall: Shape (rows,): the seconds that the local clock shows since the midnight that starts
            the first date. NaN where a stamp is missing.
        utc_offset: Shape (rows,), in seconds. NaN where no zone is stated. A zone that is only
            named counts as 0 in winter and as an hour in summer.
        first_date: As it was written; "" if the stamps have no dates.
    """

    wall: np.ndarray
    utc_offset: np.ndarray
    first_date: str


class _Fields(NamedTuple):
    """Arrays of shape (rows,). The dates are text, and the times are seconds since midnight."""

    dates: np.ndarray
    times: np.ndarray
    utc_offsets: np.ndarray
    lack_hours: np.ndarray


def looks_like_stamp(cell: str) -> bool:
    """Whether the cell has a clock time or is a date."""
    return bool(_STAMP.fullmatch(cell) or _BARE_DATE.fullmatch(cell))


def read_stamps(cells: Sequence[str], *, minutes_first: bool = False) -> Stamps:
    """The stamps in these cells.

    Args:
        minutes_first: Take 05:07 for minutes and seconds, not for hours and minutes.

    Raises:
        UnreadableCell: For a cell that is no timestamp.
    """
    import pandas as pd

    starts = range(0, len(cells), _BLOCK_ROWS)
    blocks = [_read_block(cells, start, minutes_first) for start in starts]
    dates, wall, utc_offsets, lack_hours = map(np.concatenate, zip(*blocks, strict=True))
    rows = np.flatnonzero(np.isfinite(wall))
    if not len(rows):
        return Stamps(wall, utc_offsets, "")
    wall[lack_hours] = np.unwrap(wall[lack_hours], period=HOUR)
    codes, distinct_dates = pd.factorize(dates[rows])
    if len(distinct_dates) > 1:
        days = _day_numbers(distinct_dates.tolist())[codes]
        if np.isnan(days).any():
            raise UnreadableCell(int(rows[np.isnan(days).argmax()]), _FAULT)
        wall[rows] += DAY * days
    elif not distinct_dates[0]:  # Without a date, the clock starts again at midnight.
        wall[rows] = np.unwrap(wall[rows], period=DAY)
    return Stamps(wall, utc_offsets, distinct_dates[0])


def stamps_of(index: DatetimeIndex) -> Stamps:
    """The stamps of a DataFrame's column of datetimes."""
    second = np.timedelta64(1, "s")
    local = index.tz_localize(None).to_numpy()
    midnight = local[np.argmin(np.isnat(local))].astype("datetime64[D]")
    utc_offsets = np.full(len(local), np.nan)
    if index.tz is not None:
        utc_offsets = (local - index.tz_convert(None).to_numpy()) / second
    return Stamps((local - midnight) / second, utc_offsets, str(midnight))


def lacks_date(cells: Sequence[str]) -> bool:
    """Whether the first stamp has only the hours before its first colon."""
    first = next((cell for cell in cells if ":" in cell), "")
    hours, _, _ = first.strip().partition(":")
    return len(hours) <= 2


def with_dates(times: Sequence[str], dates: Sequence[str]) -> list[str]:
    """Stamps from a column of clock times and a column of their dates."""
    # A workbook or a DataFrame gives each date a time of its own, which is midnight.
    days = {text: re.sub(r"[ T]00:00:00[.0]*$", "", text) for text in set(dates)}
    pairs = zip(times, dates, strict=True)
    return [f"{days[day]} {time}" if ":" in time else time for time, day in pairs]


def possible_dates(text: str) -> set[date]:
    """What a date may mean, in any order of day, month and year."""
    return {reading[0].date() for reading in _readings([text]) if not reading.hasnans}


def _read_block(cells: Sequence[str], start: int, minutes_first: bool) -> _Fields:
    import pandas as pd

    cells = cells[start : start + _BLOCK_ROWS]
    text = "\0".join(cells)
    characters = np.frombuffer(f"\0{text}".encode("ascii", "replace"), np.uint8)
    first_characters = np.flatnonzero(characters == 0) + 1
    codes, shapes = pd.factorize(np.array(text.translate(_TO_SHAPE).split("\0"), dtype=object))

    count = len(cells)
    fields = _Fields(
        dates=np.full(count, "", dtype=object),
        times=np.full(count, np.nan),
        utc_offsets=np.full(count, np.nan),
        lack_hours=np.zeros(count, dtype=bool),
    )
    for code, shape in enumerate(shapes):
        rows = np.flatnonzero(codes == code)
        found = _STAMP.fullmatch(shape) or _BARE_DATE.fullmatch(shape)
        if found is None and (shape == "NaT" or is_missing(shape)):
            continue
        if found is None:
            raise UnreadableCell(start + int(rows[0]), _FAULT)
        alike = _SameShape(found, characters, first_characters[rows])
        lack_hours = alike.lacks_hours(minutes_first)
        fields.dates[rows] = alike.dates(cells, rows)
        fields.times[rows] = alike.times(lack_hours)
        fields.utc_offsets[rows] = alike.utc_offsets()
        fields.lack_hours[rows] = lack_hours
    return fields


class _SameShape:
    """Stamps whose fields stand in the same places.

    Args:
        found: The match of their shape.
        characters: A text that holds the stamps, a byte for each character.
        starts: Where each of the stamps starts in it.
    """

    def __init__(self, found: re.Match[str], characters: np.ndarray, starts: np.ndarray) -> None:
        self._shape = found.string
        self._texts = {name: text for name, text in found.groupdict().items() if text}
        self._spans = {name: found.span(name) for name in self._texts}
        self._characters = characters
        self._starts = starts

    def lacks_hours(self, minutes_first: bool) -> bool:
        """Excel shows 10:05:07.3 as 05:07.3, whose two fields are minutes and seconds."""
        return "seconds" not in self._texts and (minutes_first or "fraction" in self._texts)

    def times(self, lack_hours: bool) -> np.ndarray:
        """Seconds since midnight."""
        hours = self._number("hours")
        if "half" in self._texts:
            hours = hours % 12 + (12 if self._texts["half"].lower() == "p" else 0)
        times = HOUR * hours + MINUTE * self._number("minutes")
        if lack_hours:
            times /= 60
        fraction = self._number("fraction") / 10.0 ** len(self._texts.get("fraction", ""))
        return times + (self._number("seconds") + fraction)

    def utc_offsets(self) -> np.ndarray | float:
        """As in `Stamps`."""
        if "sign" in self._texts:
            offsets = HOUR * self._number("zone_hours") + MINUTE * self._number("zone_minutes")
            return -offsets if self._texts["sign"] == "-" else offsets
        if "summer" in self._texts:
            return HOUR
        is_utc = re.search(r"0 ?(z|utc|gmt)\b", self._shape, re.IGNORECASE)
        return 0.0 if is_utc or "winter" in self._texts else math.nan

    def dates(self, cells: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """The text of each date, which is cut from the first stamp that has its digits."""
        digits = self._number("before", "after")
        _, firsts, codes = np.unique(digits, return_index=True, return_inverse=True)
        spans = [slice(*self._spans[name]) for name in ("before", "after") if name in self._spans]
        texts = (" ".join(cells[row][span] for span in spans) for row in rows[firsts])
        return np.array([text.lstrip(" ,-").rstrip(" ,-T") for text in texts], dtype=object)[codes]

    def _number(self, *fields: str) -> np.ndarray:
        """The number that the digits of these fields spell in each stamp; 0 if there are none."""
        values = np.zeros(len(self._starts))
        for field in fields:
            for place in range(*self._spans.get(field, (0, 0))):
                if self._shape[place] == "0":
                    values = 10 * values + (self._characters[self._starts + place] - ord("0"))
        return values


def _readings(dates: list[str]) -> list[DatetimeIndex]:
    """The dates with the month, the day and the year first. 2026-03-04 has only one reading."""
    import pandas as pd

    orders = [{}] if _YEAR_FIRST.match(dates[0]) else [{}, {"dayfirst": True}, {"yearfirst": True}]
    return [pd.to_datetime(dates, format="mixed", errors="coerce", **order) for order in orders]


def _day_numbers(dates: list[str]) -> np.ndarray:
    """Days since the first date, in the order of day, month and year that spans the fewest.

    If no order suits all dates, NaN marks those that the month-first order cannot read.
    """
    readings = _readings(dates)
    days = [(reading - reading[0]).days.to_numpy() for reading in readings if not reading.hasnans]
    return min(days, key=np.ptp, default=np.where(readings[0].isna(), np.nan, 0))
