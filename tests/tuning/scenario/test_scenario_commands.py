"""Scenarios on the command line."""

import json

import pytest
from typer.testing import CliRunner

from ctrlopt.cli.app import app
from ctrlopt.tuning import IAE, PI, Plant, Scenario, evaluate

SPEC = "[plant]\ngain = 2\ntime_constants = [20]\n[controller]\ntype = 'PI'\ndt = 1\n"


def test_flags_add_a_replayed_log_whose_iae_is_the_default_cost(tmp_path):
    (tmp_path / "loop.toml").write_text(SPEC)
    (tmp_path / "day.csv").write_text("t,Feed\n0,5\n10,7\n200,7\n")
    keys = ["day.load=Feed", "day.through.gain=-1", "day.through.time_constants=8,2"]
    flags = [f"--scenario={each}" for each in (tmp_path / "day.csv", *keys)]
    command = ["check", str(tmp_path / "loop.toml"), "kp=1", "ki=0.1", "--json", *flags]
    printed = json.loads(CliRunner().invoke(app, command).stdout)
    day = Scenario([0, 10, 10, 200], load=[0, 0, 2, 2], through=([-1], [16, 10, 1]))
    expected = evaluate(Plant(([2], [20, 1])), PI(1, 0.1, dt=1), IAE(day)).cost
    assert printed["cost"] == pytest.approx(expected, rel=1e-9)
