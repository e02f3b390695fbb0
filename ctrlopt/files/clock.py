"""Clock timestamps to elapsed seconds.

Only differences matter, so the order of day and month matters only if the date changes. Cells
that differ in their digits alone share a layout, which is worked out once and read by position.
"""

import re
from collections.abc import Sequence

import numpy as np

DAY = 86_400.0
MAX_WIDTH = 48
_MAX_LAYOUTS = 500
_STAMP = re.compile(
    r"(?P<before>[^:]*?)(?P<hours>\d+):(?P<minutes>\d\d?)(:(?P<seconds>\d\d?))?"
    r"([.,:](?P<fraction>\d+))?\s*((?P<half>[ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?((?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
    r"(?P<after>[^:]*)",
    re.IGNORECASE,
)


class BadStamp(ValueError):
    """The cell in row `args[0]` is no timestamp."""


def elapsed(cells: Sequence[str] | np.ndarray) -> np.ndarray:
    """Seconds since the first timestamp, with NaN for empty cells."""
    stamps = np.ascontiguousarray(cells, dtype=str)
    letters = stamps.view(np.uint32).reshape(len(stamps), -1)[:, :MAX_WIDTH].astype(np.uint8)
    digits = letters - np.uint8(ord("0"))
    layouts = (letters - digits * (digits < 10)).view(f"V{letters.shape[1]}").ravel()
    seconds, dates = np.full(len(stamps), np.nan), np.full(len(stamps), -1)
    known: dict[str, int] = {}
    left = np.flatnonzero(letters[:, 0])
    for _ in range(_MAX_LAYOUTS):
        if not len(left):
            break
        if (layout := _STAMP.fullmatch(str(stamps[left[0]]))) is None:
            raise BadStamp(int(left[0]))
        alike = layouts[left] == layouts[left[0]]
        rows, left = left[alike], left[~alike]
        own = digits if len(rows) == len(digits) else digits[rows]
        seconds[rows] = _time_of_day(layout, own)
        before, after = slice(*layout.span("before")), slice(*layout.span("after"))
        date = np.hstack([own[:, before], own[:, after]])
        starts = np.flatnonzero(np.r_[True, (date[1:] != date[:-1]).any(axis=1)])
        texts = [f"{s[before]} {s[after]}".strip(" ,-T") for s in stamps[rows[starts]].tolist()]
        indices = [known.setdefault(text, len(known)) for text in texts]
        dates[rows] = np.repeat(indices, np.diff(starts, append=len(rows)))
    if len(left):
        raise BadStamp(int(left[0]))
    if not (timed := dates >= 0).any():
        return seconds
    if len(known) > 1:
        seconds[timed] += DAY * _days(list(known), dates)[dates[timed]]
    elif "" in known:  # Without a date, the clock starts again at midnight.
        seconds[timed] = np.unwrap(seconds[timed], period=DAY)
    return seconds - seconds[timed][0]


def _time_of_day(layout: re.Match[str], digits: np.ndarray) -> np.ndarray:
    def field(name: str) -> np.ndarray:
        value = np.zeros(len(digits))
        for position in range(*layout.span(name)):
            value = 10 * value + digits[:, position]
        return value

    hours, fraction = field("hours"), field("fraction") / 10 ** len(layout["fraction"] or "")
    if layout["fraction"] and not layout["seconds"]:  # Excel shows 10:05:07.3 as 05:07.3.
        return np.unwrap(60 * hours + field("minutes") + fraction, period=3600)
    if layout["half"]:
        hours = hours % 12 + 12 * (layout["half"] in "pP")
    zone = (3600 * field("zone_hours") + 60 * field("zone_minutes")) * (
        -1 if layout["sign"] == "-" else 1
    )
    return 3600 * hours + 60 * field("minutes") + field("seconds") + fraction - zone


def _days(texts: list[str], dates: np.ndarray) -> np.ndarray:
    """Each date's day number, in the order of day, month and year that spans the fewest days."""
    import pandas as pd

    texts = [re.sub(r"^\w+#", "", text) for text in texts]  # PLCs write DT#2026-03-04-10:00:00.
    readings = [
        pd.to_datetime(texts, format="mixed", dayfirst=day, yearfirst=year, errors="coerce")
        for day, year in ((False, False), (True, False), (False, True))
    ]
    if not (whole := [reading for reading in readings if not reading.hasnans]):
        raise BadStamp(int(np.argmax(dates == readings[0].isna().argmax())))
    return min(((days - days[0]).days.to_numpy() for days in whole), key=np.ptp)
