import numpy as np
import pandas as pd
import pytest

import ctrlopt as co
from ctrlopt.analysis.importance.table import result_of_table
from ctrlopt.core.space import Space
from ctrlopt.engine.prior_data import read_data

SPACE = {"kp": co.Real(0.1, 50, log=True), "n": co.Integer(1, 9), "mode": co.Choice([2, "b", None])}


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"index": False}, None])
@pytest.mark.parametrize("extra", [{}, {"cost": (0, 1), "state": (0, 1)}])
def test_a_saved_history_comes_back(tmp_path, options, extra):
    study = co.Study(SPACE | extra, method="random", seed=1)
    trials = [study.ask() for _ in range(9)]
    study.tell(trials[0], RuntimeError('tripped, "hot"\nat 3 s'))
    study.abandon(trials[1])
    for trial in trials[3:]:
        study.tell(trial, co.Outcome(trial.params["kp"], constraints={"Peak u": -trial.number}))
    data = study.result().history
    if options is not None:
        data.to_csv(tmp_path / "runs.csv", **options)
        data = tmp_path / "runs.csv"
    before, after = study.result().trials, read_data(data, study.space)
    kept = [0, *range(3, 9)]
    np.testing.assert_array_equal(after.codes, before.codes[kept])
    np.testing.assert_array_equal(after.costs, before.cost[kept])
    np.testing.assert_array_equal(after.constraints["Peak u"], before.constraints[kept, 0])


def test_columns_are_matched_by_name_in_any_case_and_order():
    frame = pd.DataFrame({"Mode": ["B"], "COST": [3.0], "note": ["x"], "N": [4], "Kp [%/K]": [2.0]})
    for data in (frame, (frame, [3.0]), ([{"n": 4, "mode": "b", "kp": 2}], [3.0])):
        found = read_data(data, Space(SPACE))
        assert (found.codes.tolist(), found.costs.tolist()) == ([[2, 4, 1]], [3])


def test_names_that_differ_only_in_case_stay_apart():
    space = Space({"K": (0, 9), "k": (0, 9)})
    assert read_data({"k": [1], "K": [2], "cost": [0]}, space).codes.tolist() == [[2, 1]]
    with pytest.raises(ValueError, match="no column 'K'"):
        read_data({"k": [1], "cost": [0]}, space)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kp,n,cost\n1,2,3\n", "no column 'mode'; its columns are"),
        ("kp,n,mode,time\n1,2,b,3\n", "no column 'cost'"),
        ("kp,n,mode,cost\n1,2,b,3\n0,2,b,3\n", "line 3: 'kp' is on a log scale"),
        ("kp,n,mode,cost\n1,,b,3\n", "line 2: 'n' has no value, and no row has"),
        ("kp,n,mode,cost\n1,2,c,3\n", "line 2: 'mode' must be one of"),
    ],
)
def test_bad_data_names_the_cell(tmp_path, text, message):
    (tmp_path / "runs.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        co.Study(SPACE, data=tmp_path / "runs.csv")


def test_arrays_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match=r"shape \(3, 2\); got \(2, 3\)"):
        read_data((np.zeros((2, 3)), np.zeros(3)), Space.of([(0, 1), (0, 1)]))


def test_data_with_another_value_of_a_constant_visits_no_point():
    space = {"a": (1, 1), "b": co.Choice([0, 1])}
    result = co.minimize(lambda a, b: a + b, space, budget=4, data=([[0, 0], [0, 1]], [0, 1]))
    assert (result.nfev, result.params) == (2, {"a": 1, "b": 0})


def test_a_row_that_lacks_a_parameter_is_left_out_and_named(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("kp,mode,cost\n1,a,5\nn/a,b,6\n3,,7\n4,NA,8\n")
    space = Space.of({"kp": (0, 9), "mode": co.Choice(["a", "b", "NA"])})
    with pytest.warns(UserWarning, match="2 rows.*line 3: 'kp' has no value.*line 4: 'mode'"):
        assert read_data(path, space).costs.tolist() == [5, 8]


@pytest.mark.parametrize("saved", [False, True])
def test_optunas_trials_are_read(tmp_path, saved):
    x, value = np.random.default_rng(0).random((2, 30))
    trials = pd.DataFrame({"number": range(30), "value": 5 * x + 0.1 * value})
    trials["datetime_start"] = pd.date_range("2026", periods=30, freq="s")
    trials["duration"] = pd.to_timedelta(x, "s")
    trials = trials.assign(params_x=x, params_value=value, params_mode=["a", "b"] * 15)
    trials["user_attrs_peak"] = 2 * x
    trials["state"] = ["FAIL", "PRUNED", "RUNNING", *["COMPLETE"] * 27]
    trials.loc[[0, 2], "value"] = np.nan
    trials.to_csv(tmp_path / "trials.csv")
    data = tmp_path / "trials.csv" if saved else trials

    space = {"x": (0, 1), "value": (0, 1), "mode": co.Choice(["a", "b"])}
    history = co.Study(space, method="random", data=data).result().history
    kept = trials.drop([1, 2])
    np.testing.assert_array_equal(history["cost"], kept["value"])
    np.testing.assert_array_equal(history["value"], kept["params_value"])
    inferred = result_of_table(data).history
    np.testing.assert_array_equal(inferred["cost"], kept["value"])
    assert set(inferred) == set(history)
