"""The raw signals that a rig keeps of each run."""

import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ctrlopt as co
from ctrlopt.engine.store.file import FileLog
from ctrlopt.rig.recording import MOST_ROWS

STORES = Path(__file__).parents[1] / "engine" / "store" / "released"


@pytest.fixture
def rig():
    settings = {"parameters": {"kc": 3, "ti": 200}, "horizon": 30, "abort": ["Overshoot < 15"]}
    return co.Rig.create(store="rig.db", **settings)


def test_a_later_process_gets_every_sample_as_it_was_logged(rig, step_log):
    noise = np.random.default_rng(0).normal(0, 0.01, (2, 130))
    log = step_log(5, op=40 + noise[0], load=7.0)
    log[["sp", "pv"]] += 273.15
    log["pv"] += noise[1]
    rig.ask()
    rig.tell(log)
    recording = co.Rig.open("rig.db", readonly=True).recordings()[0]
    assert recording.t.tolist() == (log.t - log.t[0]).tolist()
    roles = {"setpoint": "sp", "measurement": "pv", "control": "op", "load": "load"}
    np.testing.assert_equal(recording.signals, {role: log[roles[role]].values for role in roles})
    assert recording.step_times == {"setpoint": 1.25}


def test_failures_keep_their_signals_typed_costs_have_none_and_undo_drops_them(rig, step_log):
    rig.ask()
    rig.tell(step_log(5))
    rig.tell(step_log(6)[:40], applied={"kc": 4, "ti": 200}, failed="alarm")
    rig.tell(2.0, applied={"kc": 2, "ti": 200})
    rig.ask()
    rig.tell(step_log(7))
    assert {n: len(each.t) for n, each in rig.recordings().items()} == {0: 130, 1: 40, 3: 130}
    rig.undo()
    assert list(rig.recordings()) == [0, 1]
    rig.tell(step_log(8))
    assert rig.recordings()[3].signals["measurement"].tolist() == step_log(8).pv.tolist()


def test_a_result_and_its_signals_are_written_together_or_not_at_all(rig, step_log, monkeypatch):
    write = FileLog._write

    def fail_at_the_signals(self, table, key, value):
        if table == "signals" and key < 0:
            raise KeyboardInterrupt
        return write(self, table, key, value)

    rig.ask()
    monkeypatch.setattr(FileLog, "_write", fail_at_the_signals)
    with pytest.raises(KeyboardInterrupt):
        rig.tell(step_log(5))
    assert [run.state for run in co.Rig.open("rig.db").runs()] == ["pending"]


def test_signals_that_have_gone_missing_are_reported_as_damage(rig, step_log):
    rig.tell(step_log(5), applied=rig.present)
    file = sqlite3.connect("rig.db", isolation_level=None)
    file.execute("DELETE FROM signals WHERE id < 0")
    file.close()
    with pytest.raises(co.StoreError, match="damaged"):
        rig.recordings()


def test_a_long_log_is_kept_around_its_step_in_block_means(rig):
    t = np.arange(-200_000, 200_000) / 4096
    y = 1 - np.exp(-np.maximum(t, 0) / 3)
    noise = np.random.default_rng(0).normal(0, 0.01, len(t))
    rig.tell({"t": t, "sp": 1.0 * (t >= 0), "pv": y + noise}, applied=rig.present)
    recording = rig.recordings()[0]
    since_step = recording.t - recording.step_times["setpoint"]
    assert MOST_ROWS / 2 < len(since_step) <= MOST_ROWS
    assert since_step[[0, -1]] == pytest.approx([-7.5, 30], abs=0.01)
    assert recording.signals["setpoint"].tolist() == (since_step >= 0).tolist()
    residuals = recording.signals["measurement"] - np.interp(since_step, t, y)
    assert residuals.std() == pytest.approx(0.01 / np.sqrt(recording.averaged), rel=0.05)
    assert Path("rig.db").stat().st_size < 1e6


def test_an_export_holds_the_signals(rig, step_log):
    rig.tell(step_log(5), applied=rig.present)
    rig.tell(2.0, applied={"kc": 2, "ti": 200})
    rig.export("runs.csv")
    logged, typed = pd.read_csv("runs.csv").signals_file
    signals = np.genfromtxt(logged, delimiter=",", names=True, encoding="utf-8-sig")
    assert signals["measurement"].tolist() == step_log(5).pv.tolist()
    assert pd.isna(typed)


@pytest.mark.parametrize("format_name", ["format-1", "format-2"])
def test_an_earlier_store_keeps_the_signals_of_its_new_runs(format_name, step_log):
    Path("old.db").write_bytes((STORES / format_name / "rig.db").read_bytes())
    rig = co.Rig.open("old.db")
    assert rig.recordings() == {}
    number = rig.ask().number
    log = step_log(1, size=rig.study.note(0)["steps"]["setpoint"])
    rig.tell(log.assign(t=25 * log.t))
    assert list(co.Rig.open("old.db").recordings()) == [number]


def test_a_study_without_a_store_keeps_attachments_too():
    study = co.Study({"x": (0, 1)})
    study.add([0.5], 1.0, attachment={"frames": np.arange(3)})
    study.add([0.6], 2.0)
    assert study.attachment(0)["frames"].tolist() == [0, 1, 2]
    assert study.attachment(1) is None
