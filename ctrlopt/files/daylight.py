"""Changes of daylight saving in local clock times that state no zone.

Clocks go forward or back by an hour, at a full hour in the night before a Sunday in spring or in
autumn. A jump is taken for such a change only if it fits all of that.
"""

from datetime import timedelta

import numpy as np

from .clock import DAY, HOUR, Stamps, possible_dates

# The hour that is skipped or repeated starts at 1 in Britain, 2 in most places and 3 in Finland.
_CHANGED_HOURS = (1, 2, 3)
_MONTHS = (3, 4, 9, 10, 11)
_SUNDAY = 6
# A step across a change may be this many times the longest ordinary step, for jitter.
_STEP_TOLERANCE = 1.5
# An hour that is logged twice has twice the rows for each time, less a few that may be missing.
_DOUBLED = 1.9


def without_clock_changes(stamps: Stamps, label: str) -> tuple[np.ndarray, list[str]]:
    """Seconds that pass evenly, shape (rows,), and a sentence for each change that was undone."""
    if np.isfinite(stamps.utc_offset).any():
        return stamps.wall - np.nan_to_num(stamps.utc_offset), []
    rows = np.flatnonzero(np.isfinite(stamps.wall))
    if len(rows) < 3:
        return stamps.wall, []
    if np.sign(np.diff(stamps.wall[rows])).sum() < 0:  # The newest row comes first.
        rows = rows[::-1]
    clock = _LocalClock(stamps.wall[rows], stamps.first_date)
    seconds = stamps.wall.copy()
    notes = []
    for hour in clock.night_hours:
        subject = f"the hour from {hour % DAY / HOUR:02.0f}:00"
        if clock.skips(hour):
            seconds[stamps.wall >= hour] -= HOUR
            notes.append(f"The clock skips {subject}")
        elif clock.has_second_pass(hour):
            seconds[rows[clock.second_pass(hour, f"{label}: {subject}") :]] += HOUR
            notes.append(f"The clock repeats {subject}")
    return seconds, [f"{note}, which is taken for a change of daylight saving." for note in notes]


class _LocalClock:
    """The times that a clock showed, in the order of the file, oldest first.

    Attributes:
        night_hours: The start of each hour in the log that a change may have skipped or repeated.
    """

    def __init__(self, wall: np.ndarray, first_date: str) -> None:
        self._wall = wall
        self._sorted = np.sort(wall, kind="stable")
        self._steps = np.diff(self._sorted)
        self.night_hours = _night_hours(self._sorted, first_date)
        # With two or more rows an hour, a change sets the clock back by half an hour or more.
        self._restarts = np.flatnonzero(np.diff(wall) <= -HOUR / 2) + 1
        self._distinct_times = np.count_nonzero(self._steps) + 1

    def skips(self, hour: float) -> bool:
        """Whether the log has no row in this hour, and goes on as usual without the hour."""
        first, end = np.searchsorted(self._sorted, [hour, hour + HOUR])
        if first < end or first in (0, len(self._sorted)):
            return False
        ordinary = self._steps[self._steps < HOUR]
        if len(ordinary) < len(self._steps) / 2 or not ordinary.any():
            return False
        return bool(self._steps[first - 1] - HOUR <= _STEP_TOLERANCE * ordinary.max())

    def has_second_pass(self, hour: float) -> bool:
        """Whether the clock starts this hour again, or the hour has twice its share of rows."""
        if self._stay_within(hour).any():
            return True
        first, end = np.searchsorted(self._sorted, [hour, hour + HOUR])
        distinct = np.count_nonzero(self._steps[first : end - 1]) + 1
        if end - first < 2 or distinct < 2 or distinct == self._distinct_times:
            return False
        usual = (len(self._sorted) - (end - first)) / (self._distinct_times - distinct)
        return bool((end - first) / distinct > _DOUBLED * usual)

    def second_pass(self, hour: float, subject: str) -> int:
        """The row at which the clock starts this hour again."""
        rows = self._restarts[self._stay_within(hour)]
        at_night = np.any([self._stay_within(each) for each in self.night_hours], axis=0)
        # Rows that are sorted by their local time, or by tag, mix the two passes.
        if len(rows) != 1 or not at_night.all():
            raise ValueError(
                f"{subject} occurs twice, as when daylight saving ends, and the rows do not show "
                "which is which. Export the log in UTC, or cut it before or after that hour."
            )
        return int(rows[0])

    def _stay_within(self, hour: float) -> np.ndarray:
        """Whether each restart goes from this hour back to this hour."""
        before = self._wall[self._restarts - 1]
        return (self._wall[self._restarts] >= hour) & (before < hour + HOUR)


def _night_hours(times: np.ndarray, first_date: str) -> list[float]:
    """The hours that may be changed among sorted times. Without a known date, any night counts."""
    first_dates = possible_dates(first_date) if first_date else set()
    days = np.floor(times / DAY)
    hours = []
    for day in days[np.diff(days, prepend=np.nan) != 0]:
        dates = [first + timedelta(days=day) for first in first_dates]
        if not dates or any(date.weekday() == _SUNDAY and date.month in _MONTHS for date in dates):
            hours += [DAY * day + HOUR * hour for hour in _CHANGED_HOURS]
    return [hour for hour in hours if times[0] - HOUR < hour < times[-1]]
