import json

import pytest
from typer.testing import CliRunner

from ctrlopt.cli.app import app


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_the_example_log_gives_back_its_plant_and_its_controller(tmp_path):
    log = tmp_path / "loop.csv"
    assert run("example", "log", "-o", log).exit_code == 0
    assert "simulated" in log.read_text().splitlines()[0]

    tuned = run("tune", log, "--type", "PI", "--json")
    fit = json.loads(tuned.stdout)["fit"]
    assert tuned.exit_code == 0
    assert fit["params"]["gain"] == pytest.approx(0.8, rel=0.01)
    assert fit["params"]["delay"] == pytest.approx(20, abs=2)
    assert (fit["current"]["kp"], fit["current"]["ki"]) == pytest.approx((1, 1 / 240), rel=0.01)


def test_an_example_does_not_replace_the_users_file(tmp_path):
    spec = tmp_path / "loop.toml"
    for _ in range(2):
        assert run("example", "oven", "-o", spec).exit_code == 0
    spec.write_text("mine")
    assert "exists" in str(run("example", "oven", "-o", spec).exception)
    assert spec.read_text() == "mine"
