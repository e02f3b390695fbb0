"""A real FMU, built with PythonFMU, against the same equations as a `NonlinearPlant`."""

import json
import zipfile

import numpy as np
import pytest
from typer.testing import CliRunner

from ctrlopt.cli.app import app
from ctrlopt.tuning import FMU, IAE, PI, NonlinearPlant, Overshoot, SimulatedPlant, evaluate, tune

pytest.importorskip("fmpy")
pythonfmu = pytest.importorskip("pythonfmu")

SOURCE = """
from pythonfmu import Fmi2Causality as Causality, Fmi2Slave, Fmi2Variability, Real

class Tank(Fmi2Slave):
    def __init__(self, **options):
        super().__init__(**options)
        self.valve, self.spill, self.Area, self.level, self.shown = 2.0, 0.0, 1.0, 4.0, 4.0
        self.register_variable(Real("valve", causality=Causality.input))
        self.register_variable(Real("spill", causality=Causality.input))
        self.register_variable(Real("shown", causality=Causality.output))
        fixed = Fmi2Variability.fixed
        self.register_variable(Real("Area", causality=Causality.parameter, variability=fixed))

    def do_step(self, time, h):
        def rates(level, shown):
            return (self.valve - level**0.5) / self.Area, (level - shown) / 5

        a = rates(self.level, self.shown)
        b = rates(self.level + h / 2 * a[0], self.shown + h / 2 * a[1])
        self.level += h * b[0]
        self.shown += h * b[1]
        return True
"""
SPEC = """
minimize = "IAE(setpoint) + IAE(load)"
subject_to = ["Overshoot <= 10"]
load = 0.2

[plant]
fmu = "Tank.fmu"
control = "valve"
operating_points = 5
parameters = { Area = 6 }

[controller]
type = "PI"
dt = 0.5
limits = [0, 4]
"""
JOB = {"minimize": IAE() + IAE("load"), "subject_to": [Overshoot() <= 10], "load": 0.2}
OPTIONS = {"dt": 0.5, "limits": (0, 4)}
EQUATIONS = NonlinearPlant(
    lambda x, u: [(x[1] - x[0]) / 5, (u[0] - np.sqrt(x[1])) / 6], 5, x0=[5, 5], u0=2
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fmu")
    (folder / "tank_for_tuning.py").write_text(SOURCE)
    return pythonfmu.FmuBuilder.build_FMU(folder / "tank_for_tuning.py", folder)


def test_a_spec_file_tunes_an_fmu(path):
    (path.parent / "loop.toml").write_text(SPEC)
    printed = CliRunner().invoke(app, ["tune", str(path.parent / "loop.toml"), "--json"])
    design = json.loads(printed.stdout)
    checked = evaluate(EQUATIONS, PI(**design["params"], **OPTIONS), **JOB)
    assert design["success"]
    assert design["cost"] == pytest.approx(checked.cost, rel=3e-3)
    assert design["cost"] < 1.02 * tune(EQUATIONS, PI(**OPTIONS), **JOB).cost
    sources = {row["metric"]: row["source"] for row in design["metrics"]}
    assert (sources["Ms"], sources["Overshoot"]) == ("model", "simulator")


def test_flags_name_the_variables_of_an_fmu(path):
    flags = "--control valve --plant parameters.Area=6 --plant operating_points=5 --budget 1"
    command = ["tune", str(path), *flags.split(), "--type=PI", "--sample-time=0.5", "--json"]
    design = json.loads(CliRunner().invoke(app, command).stdout)
    iae = next(row["value"] for row in design["metrics"] if row["metric"] == "IAE(setpoint)")
    checked = evaluate(EQUATIONS, PI(**design["params"], dt=0.5))
    assert iae == pytest.approx(checked.value(IAE()), rel=5e-3)


def test_an_input_is_clipped_to_its_range_and_the_design_warns_of_windup(path, tmp_path):
    bounded = tmp_path / "Bounded.fmu"
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(bounded, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b'start="2"', b'start="2" max="2.6"'))
    plant = SimulatedPlant(FMU(bounded, "valve", parameters={"Area": 6}), 5)
    winding = evaluate(plant, PI(1.5, 0.1, dt=0.5))
    limited = PI(1.5, 0.1, dt=0.5, limits=(None, 2.6), anti_windup=False)
    assert winding.value(IAE()) == pytest.approx(
        evaluate(EQUATIONS, limited).value(IAE()), rel=0.01
    )
    assert "wind up" in " ".join(str(winding).split())
    assert "wind up" not in " ".join(str(evaluate(plant, limited)).split())


@pytest.mark.slow
def test_workers_each_load_the_fmu_under_a_time_limit(path):
    plant = SimulatedPlant(FMU(path, "valve", parameters={"Area": 6}), 5)
    design = tune(plant, PI(**OPTIONS), workers=2, timeout=60, budget=6, **JOB)
    assert design.success
    assert design.cost < 1.1 * tune(EQUATIONS, PI(**OPTIONS), **JOB).cost


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Name the control of Tank.fmu. Its real inputs are: valve and spill"),
        ({"control": "vlave"}, "no variable 'vlave'. Did you mean valve?"),
        ({"control": "shown"}, "is no input"),
        ({"control": "valve", "parameters": {"area": 2}}, "Did you mean Area?"),
        ({"control": "valve", "parameters": {"shown": 2}}, "computes 'shown' itself"),
        ({"control": "valve", "parameters": {"Area": "big"}}, "must be a number"),
    ],
)
def test_a_wrong_variable_is_named(path, arguments, message):
    with pytest.raises(ValueError, match=message):
        FMU(path, **arguments)


def test_an_fmu_that_cannot_run_here_is_refused(path, tmp_path):
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "bare.fmu", "w") as bare:
        bare.writestr("modelDescription.xml", whole.read("modelDescription.xml"))
    (tmp_path / "text.fmu").write_text("no archive")
    for name, message in [("bare", "has no binary for"), ("text", "cannot be read as an FMU")]:
        with pytest.raises(ValueError, match=message):
            tune(tmp_path / f"{name}.fmu", PI(dt=1))
