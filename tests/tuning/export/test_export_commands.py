"""Actuators, units and code from a spec file and the command line."""

import json

import pytest
from typer.testing import CliRunner

from ctrlopt.cli.app import app

OVEN = """
step = 40
[plant]
gain = 0.6
time_constants = 150
delay = 15
[controller]
type = "PI"
limits = [0, 100]
dt = 5
"""
IN_MINUTES = "units = { time = 'min', repeats = true }\n[current]\nkc = 3\nrepeats = 0.3\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(command, text, *arguments):
        (tmp_path / "loop.toml").write_text(text)
        result = CliRunner().invoke(app, [command, "loop.toml", "--json", *arguments])
        if isinstance(result.exception, ValueError):
            raise result.exception
        return json.loads(result.stdout)

    return invoke


def test_the_code_has_the_gains_that_are_shown(run, tmp_path):
    settings = ["--set", "rate-limit=5", "--set", "anti_windup=clamp", "--digits", "3"]
    files = ["--export", "oven.c", "--export", "Oven 2.ST", "--precision", "float"]
    found = run("tune", OVEN + IN_MINUTES, *settings, *files)
    kc, repeats = found["standard"].values()
    assert repeats == float(f"{repeats:.3g}")
    assert found["params"] == pytest.approx({"kp": kc, "ki": kc * repeats / 60})
    code = (tmp_path / "oven.c").read_text()
    assert f"OVEN_KP = {kc}f;" in code and "OVEN_MAX_RISE = 25.0f;" in code and "clamping" in code
    assert "FUNCTION_BLOCK FB_Oven_2" in (tmp_path / "Oven 2.ST").read_text()
    run("check", OVEN + IN_MINUTES, "--export", "oven.c")
    assert "OVEN_KP = 3.0;" in (tmp_path / "oven.c").read_text()


def test_the_flag_sets_the_units_of_the_command_line_alone(run):
    from_file = run("check", OVEN + IN_MINUTES, "--units", "time=sample")
    assert from_file["parallel"] == pytest.approx({"kp": 3, "ki": 3 * 5 / 200})
    typed = run("check", OVEN + IN_MINUTES, "kc=3", "ti=0.05", "--units", "time=h")
    assert typed["params"] == pytest.approx({"kp": 3, "ki": 3 / 180})
    with pytest.raises(ValueError, match="unclear"):
        run("tune", OVEN, "--units", "time=min", "--set", "ti=3")


def test_a_cascade_shares_its_times_but_not_its_spans(run):
    text = """
    plant = { inner = { gain = 1, time_constants = 6 }, outer = { gain = 1, time_constants = 60 } }
    [controller]
    units.time = "min"
    inner = { kc = 2, ti = 0.1 }
    outer = { pb = 50, ti = 1, units = { measurement_span = 200, output_span = 50 } }
    """
    found = run("check", text)
    assert found["params"]["outer.kp"] == 0.5 and found["params"]["inner.ki"] == pytest.approx(
        1 / 3
    )
    spans = ["--units", "inner.measurement_span=50", "--units", "inner.output_span=100"]
    stated = run("check", text, "--units", "time=ms", *spans)["standard"]
    assert stated == {"inner.kc": 1, "inner.ti": 6000, "outer.kc": 0.5, "outer.ti": 60_000}


def test_a_file_of_the_users_own_is_kept(run, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    with pytest.raises(ValueError, match="did not write it"):
        run("tune", OVEN, "--export", "main.c")
    with pytest.raises(ValueError, match=r"ends in \.c or \.st"):
        run("tune", OVEN, "--export", "main.txt")
