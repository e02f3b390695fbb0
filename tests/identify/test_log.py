"""One experiment, saved in many ways, always gives the same log."""

import shlex
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from ctrlopt.identify.log import LogFormat, read_log

T = 2 * np.arange(40.0)
U = 1.0 * (T >= 10)
Y = 20.25 + np.sqrt(T).round(2)
START = datetime(2026, 3, 4, 23, 59, 30)
CLOCK = [START + timedelta(seconds=t) for t in T]
SERIAL = (START - datetime(1899, 12, 30)) / timedelta(days=1) + T / 86400
UNIX = (START - datetime(1970, 1, 1)).total_seconds() + T
REAL_LOGS = Path(__file__).parents[3] / "shared" / "logs"


def read(source, **layout):
    return read_log(source, LogFormat(**layout), ("setpoint", "control", "load"), keep_gaps=True)


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return tmp_path / "log.csv"

    return saved


def rows(pattern, keep=slice(None)):
    """The experiment as lines, each made from the pattern."""
    fields = zip(T, U, Y, CLOCK, SERIAL, UNIX, strict=True)
    lines = [
        pattern.format(
            t=t,
            u=u,
            y=y,
            clock=clock,
            k=t / 2,
            min=t / 60,
            ms=1e3 * t,
            word="ON" if u else "off",
            wincc=1e6 * serial,
            unix=unix,
            filetime=int(unix + 11_644_473_600) * 10**7,
        )
        for t, u, y, clock, serial, unix in fields
    ]
    return "".join(line + "\n" for line in np.array(lines)[keep])


def assert_is_the_experiment(log):
    np.testing.assert_allclose(log.t, T, atol=1e-3)
    np.testing.assert_array_equal(log.signals["control"], U)
    np.testing.assert_allclose(log.y, Y)
    assert log.usable.all()


ON_CHANGE = [0, 5]
BY_NUMBER = {"control": 2, "measurement": 3}
CHANNELS = {"control": "CH1", "measurement": "CH2"}
LABVIEW = "LabVIEW Measurement\t\nSeparator\tTab\nTime\t09:51:39,197\n***End_of_Header***\t\n\t\n"
SEGMENT = (
    "Channels\t2\t\t\nDate\t2026/03/04\t2026/03/04\t\nTime\t09:51:40,7\t09:51:40,7\t\n"
    "Y_Unit_Label\tVolts\tVolts\t\nX_Dimension\tTime\tTime\t\nDelta_X\t2,000E+0\t2,000E+0\t\n"
    "***End_of_Header***\t\t\t\nX_Value\tCH1\tCH2\tComment\n"
)
WINCC_ROW = '"{tag}";"{{clock:%d.%m.%Y %X}}";{{{field}}};1;{{wincc:.4f}}'
FORMS = {
    "no header": (rows("{t},{u},{y}"), {"time": 1, **BY_NUMBER}),
    "no header, decimal commas": (rows("{t};{u};{y}").replace(".", ","), BY_NUMBER),
    "no header, empty rows": (rows("{t},{u},{y}") + ",,\n,,\n", BY_NUMBER),
    "no header, spaces": (rows("  {t:e}   {u:e}   {y:e}"), BY_NUMBER),
    "no header, from pandas": ("0,1,2\n" + rows("{t},{u},{y}"), BY_NUMBER),
    "no header, a clock": (rows("{clock:%X}\t{word}\t{y}"), {"control": "2"}),
    "a serial monitor": (
        "Starting, please wait\n.25\n" + rows("{ms},{u},{y}"),
        {"time_unit": "ms", **BY_NUMBER},
    ),
    "a serial monitor's clock": (rows("{clock:%X}.125 -> {u} {y}"), BY_NUMBER),
    "a serial plotter": ("Ready\n" + rows("{clock:%X}.125 -> OP:{u}, PV: {y}"), {}),
    "labels and units": (rows("Time: {ms} ms, Temp: {y} °C PWM={u}%"), {}),
    "JSON lines": (rows('{{"time": {t}, "pv": {y}, "op": {u}}}'), {}),
    "units in the cells": ("t;OP;PV\n" + rows("{min} min;{u}%;{y} °C").replace(".", ","), {}),
    "units in a tag's cells": ("t,Tag,Value\n" + rows("{t},PV,{y} °C\n{t},OP,{u} %"), {}),
    "units between spaces": ("Time (ms) OP [%] PV Load\n" + rows("{ms} {u} {y} 0"), {}),
    "names with spaces": ("Time in ms  Heater 1  PV\n" + rows("{ms} {u} {y}"), {"control": 2}),
    "from ROS": ("%time,field.control,field.measurement\n" + rows("{unix},{u},{y}"), {}),
    "a Rockwell trend": (
        "Start Time:,3/4/2026,23:59:30;250\nHeader:,Date,Time,PID.CV,PID.PV\n"
        + rows("Data,{clock:%x},{clock:%X};250,{u},{y}"),
        {},
    ),
    "Ignition": (
        "tagid,intvalue,floatvalue,stringvalue,dataintegrity,t_stamp\n"
        + rows("1,NULL,{y},NULL,192,{unix}\n2,{u:.0f},NULL,NULL,192,{unix}"),
        {"measurement": "1", "control": "tag 2"},
    ),
    "InfluxDB": (
        ",result,table,_time,_value,_field,_measurement\n"
        + rows(",,0,{clock}Z,{y},pv,oven\n,,1,{clock}Z,{u},op,oven"),
        {},
    ),
    "from NumPy": ("# t u y\n" + rows("{t} {u} {y}"), {}),
    "seconds beside dates": ("Date,time,OP,PV\n" + rows("{clock:%F},{t},{u},{y}"), {}),
    "a note with a clock": ("t,u,y,note\n0,0,20.25,at 9:05\n" + rows("{t},{u},{y},ok", T > 0), {}),
    "no time": ("PV;CV\n" + rows("{y};{u}"), {"dt": 2}),
    "no header and no time": (rows("{y} {u}"), {"dt": 2000, "time_unit": "ms", "control": 2}),
    "words": ("time,heater,temp\n" + rows("{t},{word},{y}"), {}),
    "millis": ("millis,OP,PV\n" + rows("{ms},{u},{y}"), {}),
    "TimeMs": ("TimeMs,OP,PV\n" + rows("{ms},{u},{y}"), {}),
    "Minuten": ("Zeit [Minuten];Stellgröße;Istwert\n" + rows("{min};{u};{y}"), {}),
    "min.": ("Zeit [min.];OP;PV\n" + rows("{min};{u};{y}"), {}),
    "mm:ss": ("Time (mm:ss),OP,PV\n" + rows("{clock:%M:%S},{u},{y}"), {}),
    "FILETIME": ("Time,OP,PV\n" + rows("{filetime},{u},{y}"), {}),
    "Unix time": ("timestamp,OP,PV\n" + rows("{unix},{u},{y}"), {}),
    "two units": ("Time_s,Time_min,OP,PV\n" + rows("{t},{min},{u},{y}"), {}),
    "a counter beside a clock": ("time,Stamp,OP,PV\n" + rows("{k},{clock},{u},{y}"), {}),
    "ms beside a coarse clock": ("Clock,time,OP,PV\n" + rows("{clock:%R},{ms},{u},{y}"), {}),
    "T is a temperature": ("Clock,OP,T\n" + rows("{clock},{u},{y}"), {"measurement": "T"}),
    "date and time": ("Date,Time,OP,PV\n" + rows("{clock:%x},{clock:%X},{u},{y}"), {}),
    "gaps": ("t,OP,PV\n0,0,20.25\n" + rows("{t},,{y}", slice(1, 5)) + rows("{t},1,{y}", U > 0), {}),
    "Keysight": ("x-axis,1,2\nsecond,Volt,Volt\n" + rows("{t:+E},{u:+E},{y:+E}"), BY_NUMBER),
    "Keysight, by channel": (
        "x-axis,1,2\nsecond,Volt,Volt\n" + rows("{t},{u},{y}"),
        {"control": "1", "measurement": "2"},
    ),
    "Rigol": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-1e+01,2.0e+00\n" + rows("{k},{u},{y},"),
        CHANNELS,
    ),
    "Siglent": (
        "Record Length,Analog:40\nSource,CH1,CH2\nSecond,Value,Value\n" + rows("{t},{u},{y}"),
        CHANNELS,
    ),
    "Tektronix": (
        "Model,MSO2024\nSample Interval,2,\nLabel,,\nTIME,CH1,CH2\n" + rows("{t},{u},{y}"),
        CHANNELS,
    ),
    "Tektronix TDS": (
        "Record Length,40,,0,0,20.25,\nVertical Position,0,,2,0,21.66,\n"
        + rows(",,,{t},{u},{y},", slice(2, None)),
        {"time": 4, "control": 5, "measurement": 6},
    ),
    "LabVIEW": (LABVIEW + SEGMENT + rows("{t}\t{u}\t{y}"), CHANNELS),
    "LabVIEW without times": (LABVIEW + SEGMENT + rows("\t{u}\t{y}").replace(".", ","), CHANNELS),
    "LabVIEW in segments": (
        LABVIEW + "\t\n".join(SEGMENT + rows("{t}\t{u}\t{y}", part) for part in (T < 30, T >= 30)),
        CHANNELS,
    ),
    "tags in turn": (
        "Timestamp,Tag,Value\n" + rows("{clock},TIC1.OP,{word}\n{clock},TIC1.PV,{y}"),
        {},
    ),
    "tag by tag, newest first": (
        "Tag,Time,Value\n" + rows("PV,{t},{y}", slice(None, None, -1)) + rows("OP,{t},{u}", [5, 0]),
        {},
    ),
    "tags without a header": (rows("PV;{clock};{y}") + rows("OP;{clock};{u}", ON_CHANGE), {}),
    "tags of two loops": (
        "Tag,Time,Value\n"
        + rows("A.PV,{t},1\nA.OP,{t},2\nA.MODE,{t},Auto\nB.PV,{t},{y}\nB.OP,{t},{u}\nC,{min},1"),
        {"measurement": "B.PV"},
    ),
    "WinCC": (
        '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"\n'
        + rows(WINCC_ROW.format(tag="Oven_PV", field="y"))
        + rows(WINCC_ROW.format(tag="Oven_OP", field="u"), ON_CHANGE)
        + '"$RT_COUNT$";43;;;;\n',
        {},
    ),
    "WinCC's times": ("TimeString;Time_ms;OP;PV\n" + rows("{clock};{wincc};{u};{y}"), {}),
    "a time for each tag": (
        "PV Time;PV ValueY;SP Time;SP ValueY;OP Time;OP ValueY\n"
        f"{CLOCK[0]};{Y[0]};;;{CLOCK[0]};0\n{CLOCK[1]};{Y[1]};;;{CLOCK[5]};1\n"
        + rows("{clock};{y};;;;", slice(2, None)),
        {},
    ),
    "the same name for each time": ("Time,OP,Time,PV\n" + rows("{t},{u},{t},{y}"), {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_experiment(saved, form):
    text, layout = FORMS[form]
    assert_is_the_experiment(read(saved(text, "cp1252"), **layout))


@pytest.mark.parametrize(
    ("header", "times"),
    [
        (["Time [min]"], [[t / 60] for t in T]),
        (["Time"], [[stamp] for stamp in CLOCK]),
        (["Time"], [[timedelta(hours=23.99, seconds=t)] for t in T]),
        (["Date", "Time"], [[stamp.date(), stamp.time()] for stamp in CLOCK]),
    ],
)
def test_a_workbook_with_a_cover_sheet(tmp_path, header, times):
    book = Workbook()
    book.active.append(["Time", "Temperature", "Valve", "Set-point"])
    sheet = book.create_sheet("Run 1")
    for row in [["Oven 3"], [], [None, *header, "OP", "PV"]]:
        sheet.append(row)
    for cells, u, y in zip(times, U, Y, strict=True):
        sheet.append([None, *cells, bool(u), y])
    book.save(path := tmp_path / "log.xlsx")
    for name in (None, "run 1", 2):
        assert_is_the_experiment(read(path, sheet=name))
    with pytest.raises(ValueError, match=r"no sheet 3; its sheets are \['Sheet', 'Run 1'\]"):
        read(path, sheet=3)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="cannot be opened as a workbook"):
        read(path)


def test_a_stray_cell_far_out_in_a_workbook_is_refused(tmp_path):
    book = Workbook()
    book.active["AZ1000000"] = "note"
    book.save(path := tmp_path / "log.xlsx")
    with pytest.raises(ValueError, match="reaches to row 1,000,000 and column 52; the limit"):
        read(path)


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ("Zeit [Takte],OP,PV\n" + rows("{t},{u},{y}"), {}, "'Takte', which is no known unit"),
        ("time_ticks,OP,PV\n" + rows("{t},{u},{y}"), {"time": 1}, "'ticks', which is no known"),
        ("Time_100ms,OP,PV\n" + rows("{t},{u},{y}"), {}, "'100ms', which is no known unit"),
        ("0,0,1\n1,0,1\n2,0,x\n" + rows("3{t},{u},{y}"), BY_NUMBER, "line 3, column 'column 3'"),
        ("Time_ms,OP,PV\n" + rows("{wincc},{u},{y}"), {}, "may be WinCC's days"),
        ("Time_s,Time_ms,OP,PV\n" + rows("{t},{t},{u},{y}"), {}, "'Time_s' and 'Time_ms' disagree"),
        ("PV;CV\n" + rows("{y};{u}"), {"measurement": "PV"}, "--dt SECONDS"),
        (rows("{t},{u},{y}"), {}, "time=1, control=2, measurement=3, .* --time 1 --control 2"),
        (rows("{t},{u},{y}"), {"control": "OP"}, "no header. Give control as a number from 1 to 3"),
        (rows("{t},{u},{y}"), {"control": 0}, "at least 1"),
        (rows("{t},{u},{y}"), {"control": 3, "measurement": 3}, "given for both"),
        ("t,OP,PV\n" + rows("{t},{u},{y}"), {"window": (90, 99)}, "runs from 0 to 78"),
        ("t,OP,PV\n" + rows("{t},{u},{y}"), {"window": (9, 5)}, "start lies after the end"),
        ("t,OP,PV\n" + rows("{t},{u},{y}"), {"window": ("10:00", None)}, "has no clock"),
        ("t,OP,PV\n" + rows("{t},{u},{y}"), {"window": 60}, r"must be \(start, end\)"),
        ("t,OP,PV\n" + rows("{t},{u},{y}"), {"leave_out": (0, 70)}, "4 times .* in the part"),
        ("t,OP,PV\n" + rows("{t},{u},{y}") + "80,auto,3", {}, "line 42, column 'OP': 'auto'"),
        ("t,OP,PV\n" + rows("{t},{u} W,{y}") + "80,1 kW,3", {}, "line 42, column 'OP': '1 kW'"),
        ("Time in s u y z\n" + rows("{t} {u} {y} {y}"), {}, "no header for its 4 columns"),
        ("t,SP,Input,Output\n" + rows("{t},25,{y},{u}"), {}, "control Output --measurement Input"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(saved, text, layout, message):
    with pytest.raises(ValueError, match=message):
        read(saved(text), **layout)


def test_a_bare_time_is_said_to_be_seconds():
    assert "taken for seconds" in read({"time": T, "u": U, "y": Y}).notes[0]
    assert read({"time [s]": T, "u": U, "y": Y}).notes == ()


@pytest.mark.parametrize(
    ("times", "window"),
    [
        ({"time [min]": T / 60}, (20 / 60, 1)),
        ({"time": UNIX}, (UNIX[10], 60)),
        ({"time": CLOCK}, (20, 60)),
        ({"time": CLOCK}, ("23:59:50", time(0, 0, 30))),
        ({"time": [f"{stamp:%X}" for stamp in CLOCK]}, ("23:59:50", "00:00:30")),
        ({"time": [f"{stamp:%d.%m.%Y %X}" for stamp in CLOCK]}, (CLOCK[10], "05.03.2026 0:00:30")),
        ({"time": pd.DatetimeIndex(CLOCK, tz="Europe/Berlin")}, ("23:59:50", "23:00:30Z")),
    ],
)
def test_a_window_is_in_the_logs_own_times(times, window):
    log = read({**times, "u": np.where(np.isin(T, (0, 10)), U, np.nan), "y": Y}, window=window)
    np.testing.assert_allclose(log.t + log.start, T[10:31])
    assert log.signals["control"].tolist() == [1] * 21


def test_the_inputs_go_on_where_the_measurement_is_not_usable():
    y = np.where(T == 10, np.nan, Y)
    columns = {"a": U, "b": y, "feed": T % 3, "air": T % 4, "row": T, "mode": 0 * T}
    columns["b quality"] = np.where(T == 30, "Bad (sensor)", "Good")
    options = {"window": (4, 70), "leave_out": [(20, 22)], "inputs": ["feed"]}
    log = read(columns, control=1, measurement=2, dt=2, **options)
    np.testing.assert_array_equal(log.t + log.start, T[2:36])
    np.testing.assert_array_equal(log.signals["control"], U[2:36])
    assert (log.t + log.start)[~log.usable].tolist() == [10, 20, 22, 30]
    assert (list(log.inputs), list(log.others)) == (["feed"], ["air"])


@pytest.mark.parametrize(("name", "good", "bad"), [("Quality", 192, 24), ("Validity", 1, 0)])
def test_a_historians_bad_values_are_not_used(saved, name, good, bad):
    text = rows(f"PV,{{t}},{{y}},{good}\nOP,{{t}},{{u}},{good}")
    text = text.replace(f"PV,8.0,{Y[4]},{good}", f"PV,8.0,0,{bad}")
    log = read(saved(f"Tag,Time,Value,{name}\n{text}"))
    assert log.t[~log.usable].tolist() == [8]


def test_a_slow_sensors_repeats_are_held_and_a_coarse_ones_are_measured():
    t = np.arange(600.0)
    y = 30 * (1 - np.exp(-t / 150)) + np.random.default_rng(0).normal(0, 0.05, 600)
    slow = read({"t": t, "u": t > 0, "y": np.repeat(y[::5], 5).round(3)})
    np.testing.assert_array_equal(slow.usable, t % 5 == 0)
    assert read({"t": t, "u": t > 0, "y": np.sort(y).round()}).usable.all()


@given(
    start=st.sampled_from(["2026-03-28 22:00", "2026-10-24 22:00"]),
    minutes=st.sampled_from([1, 5, 15]),
    pattern=st.sampled_from(["%d.%m.%Y %X", "%F %X %Z", "%m/%d/%Y %r", "%X", None]),
    order=st.sampled_from([1, -1]),
)
def test_daylight_saving_does_not_stretch_the_time(start, minutes, pattern, order):
    stamps = pd.date_range(start, periods=480 // minutes, freq=f"{minutes}min", tz="Europe/Berlin")
    cells = stamps.tz_localize(None) if pattern is None else stamps.strftime(pattern)
    passed = 60.0 * minutes * np.arange(len(stamps))
    log = read({"time": cells[::order], "u": passed[::order] > 0, "y": passed[::order]})
    assert log.t.tolist() == log.y.tolist() == passed.tolist()


def test_an_hour_that_is_no_change_of_daylight_saving_is_named():
    stamps = pd.date_range("2026-10-25 00:00", periods=300, freq="min", tz="Europe/Berlin")
    signals = {"u": np.arange(300) > 9, "y": np.arange(300.0)}
    with pytest.raises(ValueError, match="the hour from 02:00 occurs twice"):
        read({"time": stamps.tz_localize(None).sort_values(), **signals})
    paused = pd.date_range("2026-03-04 00:00", periods=360, freq="min").delete(range(120, 180))
    assert "jumps by 3660 s" in read({"time": paused, **signals}).notes[0].replace(",", "")


def test_d_is_a_load_unless_it_is_the_controllers_term():
    columns = {"time": T, "SP": U, "PV": Y, "OP": U, "D": U}
    assert read(columns).columns["load"] == "D"
    assert "load" not in read({**columns, "P": Y, "I": Y}).columns


@pytest.mark.skipif(not REAL_LOGS.is_dir(), reason="Other people's logs are not in this project.")
@pytest.mark.parametrize(
    ("name", "flags", "control", "measurement"),
    [
        ("heater_step.csv", "--control Q1 --measurement T1", 6, 4),
        ("heater_no_header.txt", "--time 1 --control 2 --measurement 3", 1, 2),
        ("two_heaters.txt", "--control 'Heater 1' --measurement 'Temperature 1'", 1, 3),
        ("no_time_column.csv", "--dt SECONDS", 1, 0),
        ("box_step.csv", "--measurement 'box temp'", 1, 3),
        ("box_closed_loop.csv", "--measurement 'box temp'", 1, 3),
    ],
)
def test_a_real_log_is_read_with_the_flags_that_its_error_gives(name, flags, control, measurement):
    with pytest.raises(ValueError, match=f"(?m)command line: {flags}$"):
        read(REAL_LOGS / name)
    words = shlex.split(flags)
    layout = {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
    log = read(REAL_LOGS / name, **({"dt": 1} if "dt" in layout else layout))
    lines = (REAL_LOGS / name).read_text().replace(";", ",").splitlines()
    table = np.loadtxt(lines, delimiter=",", skiprows=int(log.table.has_header))
    np.testing.assert_array_equal(log.signals["control"], table[:, control])
    np.testing.assert_array_equal(log.y, table[:, measurement])
    assert log.usable.all() and "load" not in log.signals
