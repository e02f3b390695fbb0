import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import ctrlopt as co
from benchmarks.rigs.oven import study
from ctrlopt.rig.improvement import Improvement
from ctrlopt.rig.notes import RunNote
from ctrlopt.tuning import IAE, Overshoot


def test_the_oven_is_tuned_through_the_command_line(folder, cli):
    status = study(folder, seed=100)
    assert status["success"] and status["gain"]["confirmed"]
    assert (status["left"], status["violations"], status["failures"]) == (0, 0, 1)
    assert status["gain"]["best"] < 1.1 * 3315  # The optimum that tune finds with the model.
    assert [run["purpose"] for run in status["runs"][-4:]] == ["confirm", "baseline"] * 2
    assert cli("ask", "100.db").exit_code == 1
    assert "Run 24" in cli("ask", "100.db", "--budget", "30").stdout
    assert co.Rig.open("100.db").status().budget == 30
    result = co.Rig.open("100.db").result()
    assert result.params == status["best"]
    assert "confirmed" in result.summary()


def test_a_pending_run_survives_a_reboot_and_an_undo(rig, log):
    assert rig.ask().params == {"kc": 3, "ti": 200}
    rig.tell(log(3, 200))
    asked = rig.ask()
    assert co.Rig.create("oven.toml").ask().params == asked.params
    told = rig.tell(log(4.05, 180), applied={"KC": 4.05, "ti": 180})
    assert told.params == rig.status().best == {"kc": 4.05, "ti": 180}
    rig.ask()
    assert [run.number for run in rig.undo()] == [1]
    assert [trial.params for trial in rig.study.pending] == [asked.params]


def test_a_tripped_run_is_bad_however_low_its_error(rig, log):
    rig.ask()
    rig.tell(log(3, 200))
    run = rig.tell(log(7, 140, trip=30), applied={"kc": 7, "ti": 140})
    assert run.state == "failed" and "ends after" in run.reason
    assert rig.status().best == {"kc": 3, "ti": 200}


def test_violations_are_counted_and_never_best(rig, log):
    rig.ask()
    rig.tell(log(3, 200))
    assert rig.tell(log(1, 20), applied={"kc": 1, "ti": 20}).broken == ["Overshoot < 15"]
    # Saturation keeps this unstable loop's overshoot within the limit.
    assert rig.tell(log(35, 200), applied={"kc": 35, "ti": 200}).broken == ["Ringing <= 0.6"]
    assert (rig.status().violations, rig.status().best) == (2, {"kc": 3, "ti": 200})


@pytest.mark.parametrize("failed", [None, "alarm"])
def test_a_run_that_tripped_past_a_limit_is_a_violation(rig, log, failed):
    run = rig.tell(log(1, 20, trip=400), applied={"kc": 1, "ti": 20}, failed=failed)
    assert (run.state, run.broken) == ("failed", ["Overshoot < 15"])
    rig.tell(failed="alarm", applied={"kc": 1, "ti": 21}, measured={"overshoot": 30})
    rig.tell(log(3, 200, trip=400), applied={"kc": 3, "ti": 200}, failed=failed)
    assert (rig.status().violations, rig.status().failures) == (2, 3)


def test_an_old_file_is_no_repeat(rig, log):
    present = rig.ask().params
    rig.tell(log(3, 200))
    with pytest.raises(ValueError, match="is the log of run 0"):
        rig.tell("run.csv", applied=present)


def test_the_status_names_the_limits_that_were_never_checked(rig, log):
    rig.ask()
    rig.tell(4000, measured={"Overshoot": 1})
    assert "for lack of a value: SettlingTime." in repr(rig.status())
    rig.tell(log(3, 200), applied=rig.present)
    assert rig.status().unchecked == []


def test_a_larger_budget_in_the_settings_extends_the_study(rig):
    co.Rig.create("oven.toml", budget=30)
    assert co.Rig.create("oven.toml").status().budget == 30


def test_present_gains_that_break_a_limit_are_no_start(log):
    rig = co.Rig.create("oven.toml", present={"kc": 1, "ti": 20})
    rig.ask()
    rig.tell(log(1, 20))
    with pytest.raises(ValueError, match="no footing"):
        rig.ask()


def test_a_stale_log_or_one_of_other_gains_is_refused(rig, log, folder):
    rig.ask()
    rig.tell(log(3, 200))
    rig.ask()
    with pytest.raises(ValueError, match="is the log of run 0"):
        rig.tell("run.csv")
    path = folder / log(9, 90)
    path.write_text("Kc;9,0\nTi;90\n" + path.read_text("utf-8-sig"))
    with pytest.raises(ValueError, match="says kc = 9, ti = 90"):
        rig.tell(path)
    assert len(rig.study.pending) == 1


def test_a_plain_study_takes_typed_costs_and_limits(folder, cli):
    (folder / "press.toml").write_text(
        'abort = ["peak force <= 90"]\n[parameters]\n'
        'speed = { present = 20 }\nmode = { present = "a", options = ["a", "b"] }\n'
    )
    cli("create", "press.toml")
    cli("ask", "press.db")
    assert "cost -1.5" in cli("tell", "press.db", "-1,5", "--measured", "Peak Force=70").stdout
    (folder / "old.csv").write_text("speed,mode,cost,peak force\n30,b,-9,95\n22,a,-2,75\n")
    cli("import", "press.db", "old.csv")
    status = json.loads(cli("status", "press.db", "--json").stdout)
    assert status["best"] == {"speed": 22, "mode": "a"}
    assert status["runs"][1]["broken"] == ["peak force <= 90"]


def test_any_study_can_be_driven_from_the_command_line(cli):
    co.Study({"x": (0, 1)}, method="random", store="any.db")
    x = json.loads(cli("ask", "any.db", "--json").stdout)["params"]
    cli("tell", "any.db", "2.5")
    assert co.Study.open("any.db").result().params == x
    assert "Best" in cli("status", "any.db").stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"subject_to": ["Ms <= 1.6"]}, r"Ms\(\) cannot be computed"),
        ({"abort": None}, "limits that no run should break"),
        ({"parameters": {"kc": (1, 9)}}, "present value of kc"),
        ({"parameters": {"kc": {"present": 30, "high": 9}}}, "outside its low and high"),
        ({"horizon": None}, "give horizon"),
        ({"horizon": 200}, "too short"),
        ({"horizont": 600}, "Did you mean horizon"),
        ({"log": {"budget": 3}}, "belongs at the top"),
        ({"log": {"time_unit": "fortnights"}}, "time_unit"),
    ],
)
def test_bad_settings_are_refused_before_a_file_exists(folder, change, message):
    with pytest.raises(ValueError, match=message):
        co.Rig.create("oven.toml", **change)
    assert not (folder / "oven.db").exists()


def test_python_objects_serve_as_settings_and_changed_ones_are_refused():
    settings = {"parameters": {"kc": co.Real(1, 9)}, "present": {"kc": 3}, "horizon": 600}
    co.Rig.create(store="a.db", minimize=2 * IAE(), abort=Overshoot() < 15, **settings)
    with pytest.raises(FileExistsError, match="another abort"):
        co.Rig.create(store="a.db", minimize=2 * IAE(), abort=Overshoot() < 20, **settings)


def test_the_interval_is_that_of_welch():
    baseline, best = [10.1, 9.4, 10.9], [7.0, 7.3, 6.9, 7.1]
    gain = Improvement.of(baseline, [], best)
    expected = stats.ttest_ind(baseline, best, equal_var=False).confidence_interval()
    assert (gain.low, gain.high) == pytest.approx(tuple(expected))
    assert Improvement.of(baseline, [1.0], best).best == gain.best  # The lucky run does not count.


def test_a_new_budget_is_the_study_s_own(rig):
    rig.ask(budget=30)
    assert co.Study.open("oven.db").budget == co.Rig.open("oven.db").settings.budget == 30


def test_a_confirmation_may_pass_the_budget_and_leaves_it_as_it_is(log):
    rig = co.Rig.create("oven.toml", budget=1)
    rig.tell(log(**rig.ask().params))
    with pytest.raises(co.StudyFinished, match="All 1 runs are done"):
        rig.ask()
    assert rig.ask(confirm=True).purpose == "baseline"
    assert co.Study.open("oven.db").budget == rig.study.budget == 1


def test_a_run_s_state_and_purpose_are_plain_text_to_users_and_in_the_file(rig, log):
    rig.ask()
    run = rig.tell(log(3, 200))
    assert json.dumps([run.state, run.purpose]) == '["done", "baseline"]'
    stored = rig.study.note(0)
    assert stored["steps"] == {"setpoint": 40}
    assert stored["curves"]["setpoint"].shape[0] == 4
    np.testing.assert_equal(RunNote.from_stored(stored).to_stored(), stored)


def test_the_notes_of_a_study_that_is_no_rig_may_say_anything():
    study = co.Study({"x": (0, 1)}, store="any.db")
    study.add([0.5], 1.0, note={"purpose": "curiosity", "steps": 1000, "curves": True})
    assert co.Rig.open("any.db").status().best == {"x": 0.5}


def libraries_loaded_by(*command_lines):
    script = (
        "import sys; from ctrlopt.cli.app import app\n"
        f"for line in {command_lines}: app(line.split(), standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    answer = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert answer.returncode == 0, answer.stderr
    return set(answer.stdout.splitlines()[-1].split())


def test_the_commands_load_no_heavy_library_but_pandas_to_read_a_log(rig, log):
    for _ in range(4):
        rig.tell(log(**rig.ask().params))
    heavy = {"control", "matplotlib", "sklearn", "scipy.stats", "numba", "pandas"}
    assert not heavy & libraries_loaded_by("ask oven.db", "undo oven.db", "status oven.db")
    assert heavy & libraries_loaded_by("tell oven.db run.csv") == {"pandas"}
