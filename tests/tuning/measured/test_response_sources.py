"""Frequency responses from tables and from logs, and their plots."""

import json

import control as ct
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import signal
from typer.testing import CliRunner

from ctrlopt.cli.app import app
from ctrlopt.tuning import PI, MeasuredPlant, Ms, Plant, estimate_response, evaluate

HZ = np.geomspace(0.01, 10, 80)
OMEGA = 2 * np.pi * HZ
G = np.exp(-0.1j * OMEGA) / (1j * OMEGA + 1)
DB = 20 * np.log10(np.abs(G))
DEGREES = np.angle(G, deg=True)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Hz": HZ, "re": G.real, "im": G.imag}, {}),
        ({"Imaginary": G.imag, "Real": G.real, "omega_rad_s": OMEGA}, {}),
        ({"Frequency (kHz)": HZ / 1000, "MagDB": DB, "Phase [°]": DEGREES}, {}),
        ({"w [rad/sec]": OMEGA, "Gain [m/N]": abs(G), "phase_rad": np.unwrap(np.angle(G))}, {}),
        ({"f_Hz": HZ[::-1], "gain [dB re 1 V]": DB[::-1], "deg phase": DEGREES[::-1] % 360}, {}),
        (
            {"a": HZ, "b": HZ, "c": abs(G), "d": DEGREES},
            {"columns": "frequency,-,gain,phase", "frequency_unit": "Hz"}
            | {"gain_unit": "linear", "phase_unit": "deg"},
        ),
    ],
)
def test_each_layout_gives_the_same_response(columns, options, tmp_path):
    pd.DataFrame(columns).to_csv(tmp_path / "frf.csv", index=False, sep=";", decimal=",")
    data = MeasuredPlant(tmp_path / "frf.csv", **options).frd
    np.testing.assert_allclose(data.omega, OMEGA)
    np.testing.assert_allclose(data.frdata.ravel(), G)


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"freq": HZ, "re": G.real, "im": G.imag}, {}, "Hz or rad/s"),
        ({"Hz": HZ, "gain": DB, "phase [deg]": DEGREES}, {}, "dB or linear"),
        ({"Hz": HZ, "dB": DB, "phase": DEGREES}, {}, "deg or rad"),
        ({"Hz": HZ, "re": G.real, "im": G.imag}, {"frequency_unit": "rad/s"}, "hz and in rad/s"),
        ({"Hz": HZ, "gain": DB, "phase [deg]": DEGREES}, {"gain_unit": "linear"}, "negative"),
        ({"Hz": HZ, "dB": DB, "phase": DEGREES}, {"phase_unit": "rad"}, "leaps by 360"),
        ({"Hz": HZ, "dB": DB}, {}, "gain and phase"),
        ({"Hz": HZ, "re 1": HZ, "im 1": HZ, "re 2": HZ}, {}, "several columns"),
        ({"Hz": HZ[:5], "re": HZ[:5], "im": HZ[:5]}, {}, "at least 12"),
        ({"Hz": HZ, "re": G.real, "im": G.imag, "coh": 50 + HZ}, {}, "from 0 to 1"),
    ],
)
def test_what_is_unclear_is_refused(columns, options, words):
    with pytest.raises(ValueError, match=words):
        MeasuredPlant(columns, **options)


def excitation(kind, t, rng):
    if kind == "chirp":
        return signal.chirp(t, 0.2, t[-1], 150, method="log")
    if kind == "noise":
        return rng.normal(size=len(t))
    lines = np.unique(np.geomspace(1, 200, 120).round()) / 2
    return np.cos(2 * np.pi * (lines * t[:, None] + rng.random(len(lines)))).sum(axis=1) / 8


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize("kind", ["chirp", "multisine", "noise"])
def test_a_log_gives_the_plants_response_within_the_disks(kind, is_closed):
    rng = np.random.default_rng(0)
    dt = 0.002
    t = dt * np.arange(6000)
    s = ct.tf("s")
    plant = ct.c2d(50 / s * (s**2 + 8 * s + 100**2) / (s**2 + 12 * s + 140**2), dt)
    num, den = np.append(0, plant.num[0][0]), plant.den[0][0]
    injected = excitation(kind, t, rng)
    noise = rng.normal(0, 0.003, len(t))
    gain = 2.0 * is_closed
    u = signal.lfilter(den, den + gain * num, injected - gain * noise)
    log = {"t": t, "u": u, "y": signal.lfilter(num, den, u) + noise, "injected": injected}
    with pytest.raises(ValueError, match="open_loop=True"):
        estimate_response(log)
    found = estimate_response(
        log, excitation="injected" if is_closed else None, open_loop=not is_closed
    )

    omega = found.measured.omega
    true = plant(np.exp(1j * omega * dt))
    centres, radii = found.measured.disks(omega)
    assert (found.dt, found.integrators) == (dt, 1)
    assert found.band[0] < 15 and found.band[1] > 400
    assert np.median(np.abs(found.measured.at(omega) / true - 1)) < 0.015
    assert np.mean(np.abs(true - centres) < radii) > 0.97


@pytest.mark.parametrize("is_measured", [False, True])
def test_the_bode_plots_show_the_sensitivity_and_its_limit(is_measured):
    data = {"Hz": HZ, "re": G.real, "im": G.imag}
    plant = MeasuredPlant(data) if is_measured else Plant(ct.tf(1, [1, 1]), 0.1)
    figure = evaluate(plant, PI(kp=3, ki=4), subject_to=[Ms() <= 2]).plot(Figure())
    (axes,) = (each for each in figure.axes if each.get_title() == "Sensitivity S")
    curve, limit = axes.lines
    omega = curve.get_xdata() * (2 * np.pi if is_measured else 1)
    L = (3 + 4 / (1j * omega)) * np.exp(-0.1j * omega) / (1j * omega + 1)
    inside = (OMEGA[0] < omega) & (omega < 30)
    np.testing.assert_allclose(
        curve.get_ydata()[inside], -20 * np.log10(abs(1 + L))[inside], atol=0.05
    )
    np.testing.assert_allclose(limit.get_ydata(), 20 * np.log10(2))
    assert figure.axes[-1].get_xlabel().endswith("Hz" if is_measured else "rad/s")


def test_the_command_takes_a_response_or_a_spec_file_beside_it(tmp_path):
    pd.DataFrame({"f": HZ, "re": G.real, "im": G.imag}).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "a.toml").write_text('[plant]\nresponse = "a.csv"\nfrequency_unit = "Hz"\n')
    goal = ["--type", "PI", "--minimize=-Bandwidth", "--spec", "Ms <= 1.5", "--json"]

    def run(name, *flags):
        return CliRunner().invoke(app, ["tune", str(tmp_path / name), *goal, *flags])

    assert "Hz or rad/s" in str(run("a.csv").exception)
    design = json.loads(run("a.csv", "--plant", "frequency_unit=Hz").stdout)
    assert json.loads(run("a.toml").stdout)["params"] == design["params"]
    assert any("no unstable poles" in note for note in design["notes"])
    true = evaluate(Plant(ct.tf(1, [1, 1]), 0.1), design["params"])
    assert true.value(Ms()) == pytest.approx(1.5, rel=0.01)
