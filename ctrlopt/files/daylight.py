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
    if stamps.wall[rows[0]] > stamps.wall[rows[-1]] + HOUR or _falls(stamps.wall[rows]):
        rows = rows[::-1]
    wall = stamps.wall[rows]
    seconds = stamps.wall.copy()
    notes = []
    for hour in _night_hours(wall, stamps.first_date):
        clock_time = f"{hour % DAY / HOUR:02.0f}:00"
        if _is_skipped(wall, hour):
            seconds[rows[wall >= hour]] -= HOUR
            notes.append(f"The clock skips the hour from {clock_time}")
        elif (second_pass := _second_pass(wall, hour, f"{label}: the hour from {clock_time}")) > 0:
            seconds[rows[second_pass:]] += HOUR
            notes.append(f"The clock repeats the hour from {clock_time}")
    return seconds, [f"{note}, which is taken for a change of daylight saving." for note in notes]


def _falls(wall: np.ndarray) -> bool:
    """Whether the newest row comes first."""
    return bool(np.sign(np.diff(wall)).sum() < 0)


def _night_hours(wall: np.ndarray, first_date: str) -> list[float]:
    """The start of each hour within the log that a change may have skipped or repeated.

    Times without a date may be a stopwatch's, so none of them counts.
    """
    first_dates = possible_dates(first_date) if first_date else set()
    earliest = wall.min()
    latest = wall.max()
    hours = []
    for day in np.unique(wall // DAY):
        dates = [first + timedelta(days=day) for first in first_dates]
        if any(date.weekday() == _SUNDAY and date.month in _MONTHS for date in dates):
            hours += [DAY * day + HOUR * hour for hour in _CHANGED_HOURS]
    return [hour for hour in hours if earliest - HOUR < hour < latest]


def _is_skipped(wall: np.ndarray, hour: float) -> bool:
    """Whether the log has no row in this hour, and goes on as usual if the hour is taken out."""
    before = wall[wall < hour]
    after = wall[wall >= hour + HOUR]
    if len(before) + len(after) < len(wall) or not len(before) or not len(after):
        return False
    step = after.min() - before.max() - HOUR
    other_steps = np.concatenate([np.diff(np.sort(before)), np.diff(np.sort(after))])
    longest = other_steps.max()
    return bool(step <= _STEP_TOLERANCE * longest and np.median(other_steps) < HOUR)


def _second_pass(wall: np.ndarray, hour: float, subject: str) -> int:
    """The row at which the clock starts this hour again, or 0 if it does not."""
    inside = (wall >= hour) & (wall < hour + HOUR)
    steps = np.diff(wall)
    # With two or more rows an hour, the step back is at least half an hour.
    steps_back = steps <= -HOUR / 2
    restarts = np.flatnonzero(steps_back & inside[:-1] & inside[1:])
    if len(restarts) and np.count_nonzero(steps_back) == 1:
        return int(restarts[0]) + 1
    # The rows may be sorted by their local time, or by tag, and so mix the two passes.
    if len(restarts) or _rows_per_time(wall[inside]) > _DOUBLED * _rows_per_time(wall[~inside]):
        raise ValueError(
            f"{subject} occurs twice, as when daylight saving ends, and the rows do not show "
            "which is which. Export the log in UTC, or cut it before or after that hour."
        )
    return 0


def _rows_per_time(wall: np.ndarray) -> float:
    return len(wall) / len(np.unique(wall)) if len(wall) else np.nan
