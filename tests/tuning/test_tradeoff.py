"""The trade-off, against separate tunings."""

import json
import math

import control as ct
import numpy as np
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from ctrlopt.cli.app import app
from ctrlopt.tuning import (
    IAE,
    IE,
    PI,
    PID,
    Bandwidth,
    LowPass,
    Ms,
    NoiseGain,
    Notch,
    P,
    PhaseMargin,
    Plant,
    evaluate,
    tradeoff,
    tune,
)

s = ct.tf("s")
PLANT = Plant(1 / (8 * s + 1), delay=1)
LOAD = IAE("load")
SPEC_FILE = """
minimize = "IAE(load)"
subject_to = ["Ms <= 1.3"]
plant = {gain = 1, time_constants = [8], delay = 1}
controller = {type = "PI"}
current = {kc = 1, ti = 8}
tradeoff = {against = "Ms", limits = [1.4, 2]}
"""


@pytest.fixture(scope="module")
def curve():
    limits = [1.7, 1.3, 1.5, 1.9, 1.4]
    return tradeoff(PLANT, PI(), LOAD, against=Ms(), limits=limits, x0={"kp": 1, "ki": 0.1})


def test_each_row_is_the_separate_tuning_for_its_limit(curve):
    assert curve.table["limit"].tolist() == [1.7, 1.3, 1.5, 1.9, 1.4]
    separate = [tune(PLANT, PI(), LOAD, [Ms() <= limit]) for limit in curve.limits]
    assert curve.table["cost"].tolist() == pytest.approx([x.cost for x in separate], rel=0.005)
    assert (curve.table["Ms"] <= curve.table["limit"]).all()
    assert curve.at(1.5).params["kp"] == curve.table["kp"][2]


def test_the_published_optimum_lies_on_the_curve():
    found = tradeoff(1 / (s + 1) ** 3, PI(), IE("load"), limits=[1.4, 1.5, 1.6, 1.7])
    assert found.table["ki"][0] == pytest.approx(0.3253, rel=0.005)
    assert found.at(1.4).evaluations < found.at(1.7).evaluations / 2


def test_the_plot_marks_todays_gains(curve):
    today = evaluate(PLANT, PI(1, 0.1), LOAD)
    axes, responses = curve.plot(Figure()).axes
    (star,) = (line for line in axes.lines if line.get_marker() == "*")
    assert star.get_xydata()[0] == pytest.approx([today.value(Ms()), today.cost])
    assert len(responses.lines) == 6


def test_a_margin_gets_lower_limits_and_replaces_the_users_own():
    found = tradeoff(
        PLANT, PI(), LOAD, ["PhaseMargin > 70"], against="PhaseMargin", limits=[50, 60]
    )
    assert [x.value(PhaseMargin()) for x in found.designs] == pytest.approx([50, 60], rel=2e-3)


def test_a_limit_that_cannot_be_met_has_no_cost():
    found = tradeoff(
        PLANT, PI(), LOAD, [Ms() <= 1.5], against=Bandwidth(), limits=[0.2, 2, 3], budget=200
    )
    assert found.table["success"].tolist() == [True, False, False]
    assert np.isnan(found.table["cost"][1:]).all()
    assert "Bandwidth() >= 3" in found.at(3).message
    assert "At 2 and 3: No controller was found" in str(found)


def test_default_limits_on_noise_gain_span_a_falling_curve():
    table = tradeoff(PLANT, PI(), LOAD, against=NoiseGain()).table
    assert table["success"].all()
    assert table["limit"].iloc[-1] > 4 * table["limit"][0]
    assert (np.diff(table["cost"]) < 0).all()


def test_a_default_cost_is_the_same_for_all_rows():
    found = tradeoff(PLANT, PI(), limits=[1.3, 1.8])
    assert len({design.goal.cost.text for design in found.designs}) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"limits": []}, "from 1 to 100"),
        ({"limits": [1.5, math.nan]}, "finite"),
        ({"limits": ["1,5"]}, "must be a number"),
        ({"against": Ms() <= 2}, "must be a metric"),
        ({"against": "Mss"}, "no metric named"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        tradeoff(PLANT, PI(), LOAD, **options)


def test_the_command_takes_a_table_of_the_file_and_flags(tmp_path):
    path = tmp_path / "loop.toml"
    path.write_text(SPEC_FILE)

    def shown(*flags):
        return json.loads(CliRunner().invoke(app, ["tune", str(path), "--json", *flags]).stdout)

    from_file = shown()
    assert [point["limit"] for point in from_file["points"]] == [1.4, 2]
    assert from_file["points"][1]["cost"] < 0.5 * from_file["points"][0]["cost"]
    assert from_file["today"]["params"] == {"kp": 1, "ki": 0.125}
    from_flags = shown("--against", "NoiseGain", "--at", "1.5,2")
    assert from_flags["against"] == "NoiseGain()"
    assert [point["limit"] for point in from_flags["points"]] == [1.5, 2]


def test_an_offset_is_integrated_over_one_window_in_all_rows():
    found = tradeoff(PLANT, P(), None, ["PeakControl < 99"], limits=[1.4, 2])
    assert len({design.bench.setup.window for design in found.designs}) == 1
    assert "The error does not die away" in str(found)
    assert "At " not in str(found)


def test_a_series_follows_its_basins_to_the_separate_tunings():
    axis = Plant((s**2 + 0.03 * s + 0.5) / (s**2 * (s**2 + 0.04 * s + 1)), delay=0.3)
    series = PID(n=10) * Notch() * LowPass()
    curve = tradeoff(axis, series, -Bandwidth(), limits=[1.5, 1.6, 1.7, 1.8, 2.0])
    assert curve.table["success"].all()
    assert sum(design.evaluations for design in curve.designs[1:-1]) < 30
    for limit in (1.6, 1.8):
        separate = tune(axis, series, -Bandwidth(), [Ms() <= limit])
        assert curve.at(limit).cost < 0.99 * separate.cost
