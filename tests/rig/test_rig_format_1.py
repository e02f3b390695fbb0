"""The rigs that the release of format 1 wrote open whole, and go on.

`released/` holds what that release printed for them: `ctrlopt status --json`, and the rig's part of
the summary. Never rewrite those files.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import ctrlopt as co
from ctrlopt.tuning import IAE

PRINTED = Path(__file__).with_name("released")
STORES = Path(__file__).parents[1] / "engine" / "store" / "released" / "format-1"


def released(name):
    return co.Rig.open(shutil.copy(STORES / f"{name}.db", "."))


@pytest.mark.parametrize("name", ["rig", "rig_typed"])
def test_the_status_and_the_report_are_those_of_the_release(name, cli):
    rig = released(name)
    status = json.loads(cli("status", f"{name}.db", "--json").stdout)
    before = json.loads((PRINTED / f"{name}.json").read_text(encoding="utf-8"))
    runs = [run | {"expected": None, "closes": False} for run in before["runs"]]
    no_model = {"finished": False, "model": None, "why_no_model": "", "controller": ""}
    assert status == before | no_model | {"runs": runs, "unproven": []}
    printed = (PRINTED / f"{name}.txt").read_text(encoding="utf-8")
    assert rig.result().summary().endswith(printed.rstrip("\n"))
    assert Path(f"{name}.db").read_bytes() == (STORES / f"{name}.db").read_bytes()


def test_the_report_draws_the_old_responses():
    from matplotlib.figure import Figure

    rig = released("rig")
    figure = Figure()
    rig.result().sections()[1].draw(figure)
    old_response = rig.study.note(0)["curves"]["setpoint"][2]
    assert figure.axes[0].lines[0].get_ydata().tolist() == old_response.tolist()


def test_a_rig_of_logs_goes_on(step_log):
    def slow_log(overshoot, size=15, **gains):
        log = step_log(overshoot, size=size, **gains)
        return log.assign(t=25 * log.t)

    rig = released("rig")
    assert rig.ask().params == {"kc": 5.7, "ti": 194}
    with pytest.raises(ValueError, match="this study's is 15"):
        rig.tell(slow_log(1, size=30))
    assert rig.tell(slow_log(1)).constraints.keys() == rig.runs()[0].constraints.keys()
    assert rig.ask().number == 8
    assert rig.import_runs(slow_log(2, kc=4, ti=150), slow_log(30, kc=9, ti=90)).added == 2

    rig = co.Rig.open("rig.db")
    assert rig.runs()[10].broken == ["Overshoot < 25"]
    assert [run.number for run in rig.undo()] == [9, 10]
    assert [(run.number, run.state) for run in rig.undo()] == [(7, "pending")]


def test_a_rig_of_typed_costs_goes_on():
    rig = released("rig_typed")
    assert rig.ask().number == 5
    assert rig.tell(10.0, measured={"force": 95}).broken == ["force <= 90"]
    assert rig.import_runs(pd.DataFrame({"speed": [30], "cost": [20], "force": [70]})).added == 1
    assert [run.number for run in rig.undo()] == [6]
    assert (rig.status().violations, rig.status().left) == (1, 6)


def test_a_limit_named_twice_shows_its_violation_and_keeps_its_constraints(step_log):
    """The release saw no violation in run 2, at 38 %."""
    rig = released("rig_limit_twice")
    harmful = rig.runs()[2]
    assert (harmful.broken, harmful.missed) == (["Overshoot < 15"], [])
    assert rig.status().violations == 1

    assert rig.ask().params != harmful.params
    rig.tell(step_log(5, frequency=1.2))
    assert rig.ask().params != harmful.params
    assert rig.tell(3.0, measured={"Overshoot": 20}).broken == ["Overshoot < 15"]
    assert rig.tell(failed=True, applied={"kc": 9, "ti": 50}, measured={"Overshoot": 50}).broken
    rig.import_runs(pd.DataFrame({"kc": [8], "ti": [60], "cost": [0.1], "Overshoot": [30]}))

    rig = co.Rig.open("rig_limit_twice.db")
    status = rig.status()
    assert rig.study.trials().constraint_names == tuple(harmful.constraints)
    assert status.runs[7].broken == ["Overshoot < 15"]
    assert (status.violations, status.success, status.unchecked) == (3, True, [])
    assert not any(run.broken for run in status.runs if run.params == status.best)


def test_the_harmful_gains_that_the_release_asked_for_again_are_withdrawn(step_log):
    """The present gains overshot by 40 %, and are pending once more."""
    rig = released("rig_limit_twice_at_start")
    assert (rig.status().violations, rig.status().missed) == (1, ["Overshoot < 15"])
    with pytest.raises(ValueError, match="no footing"):
        rig.ask()
    assert not rig.study.pending
    rig.tell(step_log(5), applied={"kc": 2, "ti": 300})
    assert rig.ask().params != rig.present
    assert rig.status().best == {"kc": 2, "ti": 300}


def test_an_export_of_a_limit_named_twice_goes_into_a_new_rig():
    old = released("rig_limit_twice")
    old.export("runs.csv")
    new = co.Rig.create(store="new.db", **old.settings.model_dump(exclude_none=True))
    new.import_runs("runs.csv")
    assert [run.broken for run in new.runs()] == [[], [], ["Overshoot < 15"], []]


def test_a_spec_named_twice_stays_a_spec_under_each_of_its_names(step_log):
    """Its logs gave two numbered constraints, and its typed run one without a number."""
    rig = released("rig_imports")
    assert [run.missed for run in rig.runs()] == [["Overshoot < 2"]] * 6
    names = ("Overshoot() < 2 [1]", "Overshoot() < 2 [2]", "Overshoot() < 2")
    assert rig.study.method.specs == names
    rig.ask()
    assert rig.tell(step_log(1)).constraints.keys() == set(rig.study.trials().constraint_names)


def test_an_old_import_of_costs_and_logs_is_undone_as_one(step_log):
    rig = released("rig_imports")
    rig.import_runs(step_log(3, kc=4, ti=100))
    assert [run.number for run in rig.undo()] == [6]
    assert [run.number for run in rig.undo()] == [2, 3, 4, 5]
    assert [run.number for run in rig.undo()] == [1]


def test_a_budget_that_the_release_changed_holds_until_it_is_changed_again():
    rig = released("rig_imports")
    assert (co.Study.open("rig_imports.db").budget, rig.status().budget) == (8, 30)
    rig.ask(budget=12)
    assert co.Rig.open("rig_imports.db").status().budget == 12


def test_the_program_that_created_a_rig_still_resumes_it():
    """The release stored the weight 1 / 7 with six digits."""
    released("rig_imports")
    settings = {
        "parameters": {
            "kc": {"present": 3, "resolution": 0.1},
            "ti": {"present": 200, "resolution": 1},
        },
        "horizon": 30,
        "subject_to": ["Overshoot < 2", "Overshoot < 2"],
        "abort": ["Overshoot < 15"],
    }
    rig = co.Rig.create(store="rig_imports.db", minimize=IAE() / 3 + 1 / 7 * IAE(), **settings)
    assert (len(rig.runs()), rig.status().budget) == (6, 30)
    with pytest.raises(FileExistsError, match="another minimize"):
        co.Rig.create(store="rig_imports.db", minimize=IAE() / 3 + 1 / 8 * IAE(), **settings)
