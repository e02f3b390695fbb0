import pandas as pd
import pytest

import ctrlopt as co
from ctrlopt.engine.store.file import FileLog
from ctrlopt.rig.importing.earlier import ImportSummary


def test_a_tag_is_not_taken_for_a_gain_and_a_name_is_checked(rig, log, folder):
    path = folder / log(4, 150, "kc4_ti150.csv")
    path.write_text("Trend of TI-204\n" + path.read_text("utf-8-sig"))
    rig.ask()
    with pytest.raises(ValueError, match="says kc = 4, ti = 150"):
        rig.tell(path)
    rig.import_runs(path)
    assert rig.runs()[1].params == {"kc": 4, "ti": 150}
    assert rig.tell(log(3, 200, "TI-204.csv")).state == "done"
    path.write_text("Ti = 90\n" + path.read_text())
    with pytest.raises(ValueError, match="against its name"):
        rig.import_runs(path)


def test_costs_of_another_metric_are_not_imported(rig, log, folder):
    for name in ("a.csv", "b.csv"):
        rig.tell(log(*rig.ask().params.values(), name))
    rig.export("runs.csv")
    (folder / "b.csv").unlink()
    (folder / "runs_signals").rename("moved")
    imported = co.Rig.create("oven.toml", "other.db", minimize="ISE").import_runs("runs.csv")
    assert imported.added == 1 and "its cost is IAE over 600 s" in imported.skipped[0]


def test_a_folder_of_logs_is_imported_once_and_undone_at_once(rig, log, folder, cli):
    log(4, 150, "old/Kc4_Ti150.csv")
    log(5.5, 160, "old/monday.csv")
    log(6, 150, "old/unknown.csv")
    (folder / "old/index.csv").write_text("Kc;Ti;Log\n5,5;160;monday.csv\n")
    imported = rig.import_runs("old")
    assert imported.added == 2 and ["unknown.csv" in text for text in imported.skipped] == [True]
    assert rig.import_runs("old").added == 0
    assert rig.import_runs("old/Kc4_Ti150.csv") == ImportSummary(0, known=1, skipped=[], failed=[])
    assert (rig.status().best, rig.status().left) == ({"kc": 5.5, "ti": 160}, 24)
    assert len(rig.undo()) == 2 and rig.status().best == {}
    short = log(7, 140, "kc7_ti140.csv", trip=100)
    assert "Counts as bad" in cli("import", "oven.db", short).stdout


def test_an_export_is_safe_and_comes_back(rig, log, folder):
    for name, failed in (("a.csv", None), ("b.csv", None), ("c.csv", "smoke")):
        rig.tell(log(*rig.ask().params.values(), name), failed=failed, comment="=cmd|x")
    rig.ask()
    rig.export("runs.csv")
    assert pd.read_csv("runs.csv").comment[0] == "'=cmd|x"
    log(9, 300, "b.csv")  # The logger has written over this one since.
    other = co.Rig.create("oven.toml", "other.db")
    assert other.import_runs("runs.csv").added == 3
    costs = [sorted(r.cost for r in each.runs() if r.state == "done") for each in (rig, other)]
    assert costs[0] == costs[1]
    for kept in ("oven.db", "a.csv"):
        with pytest.raises(FileExistsError):
            rig.export(kept)


def test_an_import_of_costs_and_logs_is_one_write_and_one_undo(rig, log, folder, monkeypatch):
    (folder / "costs.csv").write_text("kc,ti,cost\n2,100,5000\n3,300,6000\n")
    sources = ["costs.csv", log(4, 150, "kc4_ti150.csv"), log(5, 160, "kc5_ti160.csv")]
    rig.import_runs(log(6, 170, "kc6_ti170.csv"))
    append = FileLog.append

    def interrupted_at_the_last_log(file, events):
        append(file, events)
        if any(event.trial == 4 for event in events):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FileLog, "append", interrupted_at_the_last_log)
        rig.import_runs(*sources)
    rig = co.Rig.open("oven.db")
    assert len(rig.runs()) == 1
    assert rig.import_runs(*sources).added == 4
    assert [run.number for run in rig.undo()] == [1, 2, 3, 4]
    assert rig.status().best == {"kc": 6, "ti": 170}


def test_an_export_names_its_costs_and_values_as_every_release_has(step_log):
    settings = {"minimize": "1e6 * ISE", "abort": ["PeakError(setpoint) < 2"], "horizon": 30}
    rig = co.Rig.create(store="a.db", parameters={"kc": 3}, step=1, **settings)
    rig.tell(step_log(5), applied={"kc": 3})
    rig.export("runs.csv")
    row = pd.read_csv("runs.csv").iloc[0]
    assert row["scored_as"] == "1e+06 * ISE over 30 s after a step of 1"
    assert row["PeakError"] == pytest.approx(1, abs=0.01)
    assert row['constraint:PeakError("setpoint") < 2'] < 0


def test_an_export_carries_the_signals_of_logs_that_are_gone(step_log):
    settings = {"parameters": {"kc": 3}, "horizon": 30, "abort": ["Overshoot < 15"]}
    settings["log"] = {"measurement": "TT-104"}
    old = co.Rig.create(store="old.db", **settings)
    for kc, log in [(3, step_log(5)), (4, step_log(40)[:60])]:
        old.tell(log.rename(columns={"pv": "TT-104"}), applied={"kc": kc})
    old.export("runs.csv")
    assert old.import_runs("runs.csv").added == 0

    new = co.Rig.create(store="new.db", minimize="ISE", **settings)
    assert new.import_runs("runs.csv").added == 2
    assert [(run.done, run.broken) for run in new.runs()] == [
        (True, []),
        (False, ["Overshoot < 15"]),
    ]
    assert new.recordings()[0].signals["measurement"] == pytest.approx(step_log(5).pv.values)
    new.undo()
    assert new.recordings() == {}
