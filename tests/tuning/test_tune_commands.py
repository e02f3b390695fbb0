import json

import pytest
from typer.testing import CliRunner

from ctrlopt.cli.app import app
from ctrlopt.tuning import Plant
from ctrlopt.tuning.specfile import examples, read_spec

PLANT = "[plant]\ngain = 1\ntime_constants = 8\ndelay = 1\n"


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture
def spec(tmp_path):
    return tmp_path / "loop.toml"


def test_check_then_tune_then_check(spec, tmp_path):
    spec.write_text(run("example", "oven").stdout)
    today = run("check", spec)
    assert today.exit_code == 1 and "FAIL" in today.stdout

    tuned = run("tune", spec, "--json", "--form", "standard", "--digits", 3, "--code")
    assert tuned.exit_code == 0
    found = json.loads(tuned.stdout)
    assert "u = min(max(v, 0), 100)" in found["code"]
    (tmp_path / "design.json").write_text(tuned.stdout)
    typed = [f"{name}={value}" for name, value in found["standard"].items()]
    for gains in (typed, ["--design", tmp_path / "design.json"]):
        again = run("check", spec, *gains, "--json")
        assert again.exit_code == 0
        assert json.loads(again.stdout)["params"] == pytest.approx(found["params"])


@pytest.mark.parametrize(
    ("name", "gains"),
    [
        ("motor", "kp=15 ki=30"),
        ("family", "pb=143 ti=8"),
        ("cascade", "inner.kc=2.4 inner.ti=2 outer.kc=1.3 outer.ti=20"),
        (
            "column",
            "loop0.kp=.14 loop0.ki=.02 loop0.kd=.16 loop1.kp=-.06 loop1.ki=-.01 loop1.kd=-.15",
        ),
    ],
)
def test_the_examples_pass_with_known_gains(spec, name, gains):
    spec.write_text(examples()[name])
    assert run("check", spec, *gains.split()).exit_code == 0


def test_a_plant_reads_back_however_it_was_saved(spec):
    plant = Plant(([2], [8, 1]), 1.5, name='Ofen "Süd"', u0=30)
    text = plant.to_toml().replace("delay", "Delay").replace("\n", "\r\n")
    spec.write_bytes(text.encode("utf-8-sig"))
    assert read_spec(spec).arguments()["plant"][0].to_toml() == plant.to_toml()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLANT.replace("delay", "dealy"), "'dealy'. Did you mean delay"),
        (PLANT + "step = 4", "top of the file"),
        (PLANT.replace("= 8", "= 8,5"), "decimal point"),
        (PLANT.replace("= 8", '= "8 s"'), "time_constants"),
        (PLANT + "num = [1]", "needs num and den; or gain"),
        (PLANT + "[controller]\ntype = 'PIX'", "PIX"),
        (PLANT + "[controller]\ntype = 'PI'\nlead = 1", "lead"),
        (PLANT + "[controller]\nkp = [3, 1]", "low 3.0 above high 1.0"),
        ("subject_to = 'Mss <= 2'\n" + PLANT, "Did you mean Ms"),
        ("step = 1", "plant: this is missing"),
    ],
)
def test_a_bad_file_is_named(spec, text, message):
    spec.write_text(text)
    error = run("tune", spec).exception
    assert isinstance(error, ValueError) and message in str(error)


def test_the_command_shows_a_designs_notes(spec):
    spec.write_text('[plant]\nnum = [1]\nden = [1, 0]\n[controller]\ntype = "PI"\n')
    assert "no lag or dead time" in " ".join(run("tune", spec).stdout.split())
    assert "no lag or dead time" in json.loads(run("tune", spec, "--json").stdout)["notes"][0]
