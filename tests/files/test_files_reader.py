import csv
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctrlopt.files import read_table, write_csv

VALUES = [[0, 22.5], [1, 1023.25], [2, -4.125]]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "log.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path, ["time", "pv"])

    return read


@pytest.mark.parametrize(
    "text",
    [
        "time,pv\n0,22.5\n1,1023.25\n2,-4.125",
        "\ufeffTIME ;PV [°C]\r\n0;22,5\r\n1;1023,25\r\n2;-4,125\r\n",
        "Oven 3, hall B\nTime;10:00\n\ntime;pv\ns;°C\n0;22,5\n\n1;1.023,25\n2;-4,125\n;\n",
        'pv,time\n"22.5",0\n"1,023.25",1\n−4.125,2\nTotal,3\n',
        "Time_ms\tTIC101.PV\t\n0\t22,5\t\n1000\t1 023,25\t\n2000\t-4,125\t\n",
        "sep=;\ntime;pv\n[min];\n0;22.5\n# a note\n0.016666666666666666;1023.25\n"
        "0.03333333333333333;-4.125\nEnd of log\n",
        "time   pv\n0   22.5\n1   1.02325e3\n2   -4.125\n",
        "time;pv\n1772618400000;22,5\n1772618401000;1023,25\n1772618402000;-4,125\n",
    ],
)
def test_every_way_of_saving_gives_the_same_values(read, text):
    table = read(text)
    time = table.seconds(table.find("time"))
    values = table.numbers([table.find("pv", tags=True)])[:, 0]
    np.testing.assert_allclose(np.column_stack([time - time[0], values]), VALUES, atol=1e-6)


def test_a_first_row_with_gaps_is_no_row_of_units(read):
    np.testing.assert_array_equal(read("time,pv\nn/a,1\n1,0\n2,3").numbers([1])[:, 0], [1, 0, 3])
    assert read("A long title here\npv\n1\n2\n").numbers([0]).tolist() == [[1], [2]]


def test_a_windows_code_page_only_blurs_the_unit(read):
    table = read("time;PV [°C]\n0;22,5\n", "cp1252")
    assert table.numbers([table.find("pv")]).tolist() == [[22.5]]


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%d.%m.%Y %H:%M:%S,%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d/%m/%Y %H:%M:%S.%f",
        "%d %b %Y %H:%M:%S.%f",
        "DT#%Y-%m-%d-%H:%M:%S.%f",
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
    np.testing.assert_allclose(read_table({"time": stamps}, []).seconds(0), passed, atol=1e-6)


def test_dates_in_their_own_column_and_a_change_of_zone(read):
    table = read("date;time;pv\n04.03.2026;9:00:00;1\n06.03.2026;10:00:01;2\n")
    assert table.seconds(1, date=0).tolist() == [0, 49 * 3600 + 1]
    table = read("time,pv\n2026-03-29T01:59:59+01:00,1\n2026-03-29T03:00:00+02:00,2\n")
    assert table.seconds(0).tolist() == [0, 1]


def test_a_frame_with_a_clock_as_its_index():
    frame = pd.DataFrame({"pv": [1, 2]}, index=pd.date_range("2026", periods=2, freq="90s"))
    for stamped in (frame, frame.tz_localize("Europe/Berlin")):
        table = read_table(stamped, [])
        assert table.seconds(table.find("time")).tolist() == [0, 90]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("0,1\n1,2\n", "has no header"),
        ("time,pv\n0,22,5\n", "line 2 has 3 cells.*decimal commas"),
        ("time,pv\n0,1\n\n1,hot\n", "line 4, column 'pv': 'hot' is not a number"),
        ("time\tpv\n0\t1,234\n", "decimal mark or a thousands separator"),
        ("time,pv\n10:00:00,1\nlater,2\n", "line 3, column 'time': 'later' is not a time"),
        ("time,pv\n46085.41667,1\n46085.41668,2\n", "spreadsheet date or seconds"),
        ("time,PV,Pv\n0,1,2\n", "several columns that may be 'pv'"),
        ('time,pv,note\n0,1,"a\n1,2,b\n', "quote that is never closed"),
        ("t\0i\0m\0e\0", "UTF-16"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        table = read(text)
        table.numbers([table.find("pv")])
        table.seconds(0)


def test_missing_values_and_a_frame_of_the_whole_file(read):
    frame = read("time;pv;mode\n0;Bad;auto\n1;2,5;hand\n2;3;\n3;4;x\n4\n").frame()
    np.testing.assert_array_equal(frame["pv"], [np.nan, 2.5, 3, 4, np.nan])
    assert frame["mode"].tolist() == ["auto", "hand", "", "x", ""]


@given(text=st.text("a1=+-@;,'\"\t\n ", min_size=1).map(lambda text: text.strip() + "z"))
def test_written_text_cannot_run_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("csv") / "out.csv"
    write_csv(path, ["time", "pv", "note"], [[0, 0.1, text]])
    for separator in ",;\t":
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip()[:1] in tuple("=+-@")]
    assert read_table(path, ["time", "pv"]).cells(2).tolist() == [text]


@pytest.mark.parametrize("odd", ["Bad", "1.023,25", "I/O Timeout", "1;2", "hot", "1\n;\n\n9;3"])
def test_large_and_small_files_are_read_alike(read, monkeypatch, odd):
    def outcome():
        try:
            return str(read(f"time;pv\ns;K\n0;22,5\n1;2\n2;{odd}\n3;4\n").numbers([0, 1]))
        except ValueError as error:
            return str(error)

    small = outcome()
    monkeypatch.setattr("ctrlopt.files.reader._LARGE", 0)
    assert outcome() == small
