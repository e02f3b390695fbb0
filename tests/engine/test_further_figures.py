"""Metrics, known standard errors and a program's error output."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ctrlopt as co

SPACE = {"a": (0, 1), "b": (0, 1)}


def with_metrics(a, b):
    return co.Outcome((a - 0.3) ** 2 + (b - 0.6) ** 2, metrics={"effort": 5 * b, "ends": [a, b]})


def test_metrics_are_kept_in_the_history_and_the_store(tmp_path):
    path = tmp_path / "study.db"
    # There are enough events for a snapshot, and for the columns to grow.
    result = co.minimize(with_metrics, SPACE, budget=80, method="random", store=path, seed=0)
    assert result.history["metric:effort"].tolist() == (5 * result.history.b).tolist()
    assert result.metrics == with_metrics(**result.params).metrics
    pd.testing.assert_frame_equal(co.Study.open(path).result().history, result.history)


def test_importance_and_the_report_take_a_metric(tmp_path):
    def named_oddly(a, b):
        return co.Outcome(a + 0.1 * b, metrics={"<b>": np.sin(3 * b)})

    result = co.minimize(named_oddly, SPACE, budget=20, method="random", seed=0)
    assert result.importance(of="<b>").ranking[0] == "b"
    page = result.report(tmp_path / "page.html", of="metric:<b>").read_text(encoding="utf-8")
    assert "metric:&lt;b&gt;" in page and "metric <b>" not in page


def test_a_saved_history_brings_its_figures(tmp_path):
    study = co.Study(SPACE)
    study.add([0.1, 0.2], co.Outcome(1.0, metrics={"x": 2.0}, stderr=0.5))
    study.add([0.3, 0.4], co.Outcome(np.nan, metrics={"y": 3.0}))
    study.result().history.to_csv(tmp_path / "history.csv")
    again = co.Study(SPACE, data=tmp_path / "history.csv").result()
    figures = again.history[["stderr", "metric:x", "metric:y"]].fillna(-1).to_numpy().tolist()
    assert figures == [[0.5, 2, -1], [-1, -1, 3]] and again.noisy


def test_a_column_of_error_output_is_no_standard_error():
    data = pd.DataFrame({"a": [0.1], "b": [0.2], "cost": [1.0], "stderr": ["warning: stiff"]})
    assert not co.Study(SPACE, data=data).result().noisy


def test_undo_takes_the_figures_back():
    study = co.Study(SPACE)
    study.add([0.1, 0.2], 1.0)
    study.add([0.3, 0.4], co.Outcome(0.5, metrics={"x": 2.0}, stderr=0.1))
    study.undo()
    result = study.result()
    assert not result.noisy and not {"stderr", "metric:x"} & set(result.history)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"metrics": [1.0]}, "must be a dict"),
        ({"metrics": {"mode": "fast"}}, "Metric mode must be one real number"),
        ({"stderr": -1.0}, "cannot be negative"),
    ],
)
def test_bad_figures_are_refused(fields, message):
    with pytest.raises((TypeError, ValueError), match=message):
        co.Outcome(1.0, **fields)


@pytest.mark.parametrize("text", [False, True])
def test_a_failure_ends_with_the_programs_error_output(text):
    program = "import sys; print('x' * 9000, file=sys.stderr); sys.exit('mesh too coarse')"
    with pytest.raises(subprocess.CalledProcessError) as raised:
        subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=text)
    study = co.Study(SPACE)
    study.tell(study.ask(), raised.value)
    (reason,) = study.result().history.reason
    assert "exit status 1" in reason and reason.endswith("mesh too coarse") and len(reason) < 2001
