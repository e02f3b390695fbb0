import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctrlopt.files import read_table, write_csv
from ctrlopt.files.settings import read_toml
from ctrlopt.files.times import read_times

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
    time = read_times(table, [table.find("time")]).seconds
    values = table.numbers([table.find("pv", tags=True)])[:, 0]
    np.testing.assert_allclose(np.column_stack([time - time[0], values]), VALUES, atol=1e-6)


def test_a_first_row_with_gaps_is_no_row_of_units(read):
    np.testing.assert_array_equal(read("time,pv\nn/a,1\n1,0\n2,3").numbers([1])[:, 0], [1, 0, 3])
    assert read("A long title here\npv\n1\n2\n").numbers([0]).tolist() == [[1], [2]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@given(names=st.lists(st.text("aµ²€ößñ[]%", min_size=1).map("x{}x".format), min_size=1, max_size=4))
def test_each_encoding_gives_the_same_names(tmp_path_factory, encoding, names):
    path = tmp_path_factory.mktemp("csv") / "log.csv"
    names = ["time", "PV [°C]", *names]
    path.write_bytes(f"{';'.join(names)}\r\n0;22,5\r\n".encode(encoding))
    assert read_table(path, ["time"]).names == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("time,pv\n0,22,5\n", "line 2 has 3 cells.*decimal commas"),
        ("time,pv\n0,1\n\n1,hot\n", "line 4, column 'pv': 'hot' is not a number"),
        ("time\tpv\n0\t1,234\n", "decimal mark or a thousands separator"),
        ("time,pv\n10:00:00,1\nlater,2\n", "line 3, column 'time': 'later' is not a time"),
        ("time,pv\n46085.41667,1\n46085.41668,2\n", "spreadsheet date or seconds"),
        ("time,PV,Pv\n0,1,2\n", "several columns that may be 'pv'"),
        ('time,pv,note\n0,1,"a\n1,2,b\n', "quote that is never closed"),
        ("time,pv\n0,1,,,9\n1,2\n", "line 2 has 5 cells, and the header 2"),
        ('time,pv,note\n0,1,"a\n\nb"\n# a note\n,,\n1,hot,c\n', "line 7, column 'pv'"),
        ("t\0i\0m\0e\0", "UTF-16"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        table = read(text)
        table.numbers([table.find("pv")])
        read_times(table, [0])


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


def test_a_quoted_line_break_in_the_header(read):
    table = read('"A title with a stray quote\n"Time\n[min]","PV\r\n[°C]"\n0,22.5\n1,hot\n')
    assert read_times(table, [table.find("time")]).seconds.tolist() == [0, 60]
    with pytest.raises(ValueError, match="line 6"):
        table.numbers([table.find("pv")])


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("# 1,5\n# a note\n# 2,6\n# 1,", ["# 1", "# 2", "# 1"]),
        ("none,5\n# 1,6\n# pump, valve", ["none", "# 1"]),
        ("pi,5\n# pi,6\npid,7", ["pi", "pid"]),  # A row that is commented out.
        ("1,5\n# 2,6\n3,7", ["1", "3"]),
        ("monday,5\n# tuesday,6\nfriday,7", ["monday", "friday"]),
        ("# monday,5\n# tuesday,6", []),
        (",5\n# gain,2\n,7", ["", ""]),
    ],
)
def test_a_label_that_starts_like_a_note_is_data(read, rows, kept):
    assert read(f"mode,pv\n{rows}\n").cells(0).tolist() == kept


def test_a_whole_number_keeps_the_sign_of_its_zero(read):
    """A rig knows a log by the bits of its samples, and a logger may print -0.3 as -0."""
    values = read("time,pv\n0,-0\n1,0\n2,3\n").numbers([1])[:, 0]
    assert values.tobytes() == np.array([-0.0, 0.0, 3.0]).tobytes()


def test_a_row_of_missing_values_is_kept_and_an_empty_one_is_not(read):
    values = read("time;pv\n0;1\n;\nBad;Bad\n \n2;3\n").numbers([0, 1])
    np.testing.assert_array_equal(values, [[0, 1], [np.nan, np.nan], [2, 3]])


@given(lengths=st.lists(st.sampled_from([1, 1, 1, 2, 20, 25]), min_size=1, max_size=60))
def test_rows_may_be_short_or_end_in_empty_cells(tmp_path_factory, lengths):
    path = tmp_path_factory.mktemp("csv") / "ragged.csv"
    header = ["time", *"abcdefghijklmnopqrs"]
    rows = [["1"] * min(length, 20) + [""] * (length - 20) for length in lengths]
    path.write_text("\n".join(",".join(row) for row in [header, *rows]))
    values = read_table(path, ["time"]).numbers(range(20))
    assert np.nansum(values, axis=1).tolist() == [min(length, 20) for length in lengths]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_settings_are_read_in_each_encoding(tmp_path, encoding):
    (tmp_path / "rig.toml").write_bytes('control = "Stellgröße"\r\n'.encode(encoding))
    assert read_toml(tmp_path / "rig.toml") == {"control": "Stellgröße"}
