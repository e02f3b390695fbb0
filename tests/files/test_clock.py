from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctrlopt.files import read_table
from ctrlopt.files.times import read_times


def seconds(stamps):
    return read_times(read_table({"time": stamps}, []), [0]).seconds


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%d.%m.%Y %H:%M:%S,%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d/%m/%Y %H:%M:%S.%f",
        "%d %b %Y %H:%M:%S.%f",
        "DT#%Y-%m-%d-%H:%M:%S.%f",
        "%A, %d %B %Y %H:%M:%S:%f",
        "%a %b %d %H:%M:%S.%f %Y",
        "TOD#%H:%M:%S.%f",
        "%H:%M:%S.%f",
    ],
)
@given(
    start=st.sampled_from([datetime(2026, 3, 4, 23, 59), datetime(2026, 1, 31, 23, 59)])
    | st.datetimes(datetime(2000, 1, 1), datetime(2040, 1, 1)),
    steps=st.lists(st.integers(1, 600_000), min_size=1, max_size=8),
)
def test_timestamps_give_the_time_that_passed(layout, start, steps):
    passed = np.cumsum([0, *steps]) / 1000
    stamps = [(start + timedelta(seconds=s)).strftime(layout) for s in passed]
    np.testing.assert_allclose(seconds(stamps), passed, atol=1e-6)


@pytest.mark.parametrize(
    ("stamps", "passed"),
    [
        (["2026-03-29T01:59:59+01:00", "2026-03-29T03:00:00+02:00"], [0, 1]),
        (["10:00 -0530", "15:31Z"], [0, 60]),
        (["23:59:59", "25:00:00"], [0, 3601]),
        (["10:05:59.5", "10:05:60.000"], [0, 0.5]),
        (["59:58.5", "00:01.0"], [0, 2.5]),  # Excel leaves out the hours.
        (["59:58.5", "1:00:01.0"], [0, 2.5]),  # So does a stopwatch, in its first hour.
        (["11:59 a.m.", "12:01 p.m."], [0, 120]),
        (["04 Mär 2026 10:00:00", "04 Mär 2026 10:00:01"], [0, 1]),
        (["10:00:00", "", "Bad", None, pd.NA, pd.NaT, "10:00:06"], [0, *[np.nan] * 5, 6]),
    ],
)
def test_clocks_as_loggers_write_them(stamps, passed):
    np.testing.assert_allclose(seconds(stamps), passed)


def test_a_long_log_and_a_fault_near_its_end():
    stamps = pd.date_range("2026-03-04", periods=120_000, freq="s").strftime("%d.%m.%Y %X").tolist()
    np.testing.assert_array_equal(seconds(stamps), np.arange(120_000))
    for fault in ("soon", "31.02.2026 10:00:00"):
        with pytest.raises(ValueError, match=f"row 120001, column 'time': '{fault}' is not a time"):
            seconds([*stamps, fault])


def test_dates_in_their_own_column():
    table = read_table({"date": ["04.03.2026", "06.03.2026"], "time": ["9:00:00", "10:00:01"]}, [])
    assert read_times(table, [1], dates=0).seconds.tolist() == [0, 49 * 3600 + 1]


def test_a_frame_with_a_clock_as_its_index():
    frame = pd.DataFrame({"pv": [1, 2]}, index=pd.date_range("2026", periods=2, freq="90s"))
    for stamped in (frame, frame.tz_localize("Europe/Berlin")):
        table = read_table(stamped, [])
        assert read_times(table, [table.find("time")]).seconds.tolist() == [0, 90]
