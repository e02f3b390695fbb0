"""The form that is exported is the form that was simulated."""

import json

import control as ct
import numpy as np
import pytest
from typer.testing import CliRunner

from ctrlopt.cli.app import app
from ctrlopt.tuning import IAE, PID, Ms, Plant, evaluate, tune
from ctrlopt.tuning.api import as_controller

s = ct.tf("s")
PLANT = Plant(1 / ((10 * s + 1) * (5 * s + 1)), 1)
SERIES = {"kc": 5, "ti": 8, "td": 5, "tf": 0.5}
OMEGA = np.geomspace(0.01, 5, 12)


def paths(controller):
    """From r and from y to u."""
    points = np.exp(1j * OMEGA * controller.dt) if controller.dt else 1j * OMEGA
    return controller.system.at(points)[:, 0].T


@pytest.mark.parametrize("method", [None, "backward", "tustin", "forward"])
@pytest.mark.parametrize(("b", "c"), [(1, 0), (1, 1), (0.3, 0.6)])
def test_the_series_form_is_a_lead_and_then_a_pi(method, b, c):
    integral = derivative = 1j * OMEGA
    options = {}
    if method:
        z = np.exp(0.2j * OMEGA)
        rules = {"backward": 1 - 1 / z, "tustin": 2 * (z - 1) / (z + 1), "forward": z - 1}
        integral = rules[method] / 0.2
        derivative = rules["tustin" if method == "tustin" else "backward"] / 0.2
        options = {"dt": 0.2, "method": method}
    pi = 5 * (1 + 1 / (8 * integral))
    lead = (5 * derivative + 1) / (0.5 * derivative + 1)
    from_r, from_y = paths(PID.from_form("series", **SERIES, b=b, c=c, **options))
    assert from_y == pytest.approx(-pi * lead)
    assert from_r == pytest.approx(pi * (1 + c * (lead - 1)) - 5 * (1 - b))


def test_the_set_point_response_of_a_series_pid():
    G = 1 / ((10 * s + 1) * (5 * s + 1)) * ct.tf(*ct.pade(1, 6))
    closed = ct.feedback(5 * (1 + 1 / (8 * s)) * G, (5 * s + 1) / (0.5 * s + 1))
    t, y = ct.step_response(closed, np.linspace(0, 120, 6001))
    design = evaluate(PLANT, PID.from_form("series", **SERIES, c=0))
    assert design.value(IAE()) == pytest.approx(np.trapezoid(np.abs(1 - y), t), rel=2e-3)


@pytest.mark.parametrize("options", [{}, {"dt": 0.2}, {"dt": 0.2, "method": "forward"}], ids=str)
@pytest.mark.parametrize(
    "gains",
    [
        {"form": "series", **SERIES},
        {"form": "series", "kc": 2, "ti": 4, "td": 9, "tf": 1},
        {"form": "series", "kc": 2, "ki": 0, "td": 3, "n": 8},
        {"kp": 4, "ki": 0.3, "kd": 6, "tf": 0.3},
        {"kp": 4, "ki": 0.3, "kd": 6, "tf": 0},
    ],
    ids=str,
)
def test_every_export_has_both_paths(gains, options):
    options = options | {"c": 0}
    design = evaluate(PLANT, PID(**gains, **options))
    exports = [
        design.tuned.to_dict(),
        design.tuned.to_control_law(),
        PID(**options | design.params),
    ]
    for form in ("parallel", "standard", "series", "band"):
        exports.append(PID.from_form(form, **design.gains(form), **options))
        exports.append(next(design.tuned.rounded(11, form, 1.0)))
    if "dt" in options:
        exports.append(design.difference_equation())
    for export in exports:
        assert paths(as_controller(export)) == pytest.approx(paths(design.tuned), rel=1e-7)


def test_a_search_keeps_to_the_series_form():
    plant = 1 / (s + 1) ** 3
    free = tune(plant, PID(n=10, c=0), IAE("load"), [Ms() <= 1.4], progress=False)
    with pytest.raises(ValueError, match="Ti < 4 Td"):
        free.gains("series")
    design = tune(plant, PID(form="series", n=10, c=0), IAE("load"), [Ms() <= 1.4], progress=False)
    kc, ti, td, tf = design.gains("series").values()
    L = plant * kc * (1 + 1 / (ti * s)) * (td * s + 1) / (tf * s + 1)
    assert np.abs(1 / (1 + L(1j * np.geomspace(0.1, 10, 2000)))).max() == pytest.approx(1.4, 5e-3)
    assert design.success and free.cost < design.cost < 2 * free.cost


def test_the_command_keeps_to_the_series_form(tmp_path):
    spec = tmp_path / "loop.toml"
    spec.write_text("[plant]\ngain = 1\ntime_constants = [1, 1, 1]\n[controller]\nc = 0\n")
    tuned = CliRunner().invoke(app, ["tune", str(spec), "--form", "series", "--json"])
    found = json.loads(tuned.stdout)
    assert tuned.exit_code == 0 and list(found["series"]) == ["kc", "ti", "td", "tf"]
    typed = [f"{name}={value}" for name, value in found["series"].items()]
    again = CliRunner().invoke(app, ["check", str(spec), "form=series", *typed, "--json"])
    assert json.loads(again.stdout)["params"] == pytest.approx(found["params"])


def test_the_series_form_refuses_parallel_gains():
    with pytest.raises(ValueError, match="has no ki"):
        PID(form="series", ki=(0.1, 1))
