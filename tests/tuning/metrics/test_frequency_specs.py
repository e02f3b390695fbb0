"""Bandwidth, bounds, margins and damping, against python-control and closed forms."""

import math

import control as ct
import numpy as np
import pytest
from scipy.special import lambertw

from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Bandwidth,
    Cascade,
    Decentralised,
    DelayMargin,
    DiskMargin,
    LeastDamping,
    Notch,
    P,
    PeakGain,
    Plant,
    evaluate,
    tune,
)
from ctrlopt.tuning.case import BUMP_POWER
from ctrlopt.tuning.metrics.parse import as_text, parse_spec

s = ct.tf("s")
G = (s**2 + 0.2 * s + 9) / (s * (s + 0.5) * (s**2 + 0.3 * s + 16) * (0.05 * s + 1))
C = 6 + 1 / s + 5 * s / (0.05 * s + 1)
FUNCTIONS = {"S": 1 / (1 + G * C), "T": ct.feedback(G * C), "CS": ct.feedback(C, G)}
FUNCTIONS["GS"] = ct.feedback(G, C)


@pytest.fixture(scope="module")
def design():
    return evaluate(G, PID(6, 1, 5, 0.05))


def test_the_bandwidth_of_an_integrator_is_its_gain():
    found = evaluate(1 / s, P(7))
    assert found.value(Bandwidth()) == pytest.approx(7, rel=1e-4)
    assert found.value(Bandwidth(unit="Hz")) == pytest.approx(7 / math.tau, rel=1e-4)


def test_the_bandwidth_is_the_first_crossing_of_several(design):
    omega = np.geomspace(0.1, 30, 50_000)
    is_above = np.abs(FUNCTIONS["S"](1j * omega)) > math.sqrt(0.5)
    assert np.count_nonzero(np.diff(is_above)) > 1
    assert design.value(Bandwidth()) == pytest.approx(omega[np.argmax(is_above)], rel=1e-3)


def test_a_weak_loop_has_no_bandwidth():
    assert evaluate(1 / (s + 1), P(0.2)).value(Bandwidth()) == 0


def test_the_stand_in_has_no_jump_where_the_bandwidth_has():
    bench = evaluate(1 / s, P(1)).bench
    depths = np.geomspace(0.02, 0.15, 150)
    loops = [bench.loops(P(20) * Notch(1, depth, 0.5))[0] for depth in depths]
    values = np.log([Bandwidth().value(loop) for loop in loops])
    stand_ins = np.log([Bandwidth().stand_in(loop) for loop in loops])
    assert np.abs(np.diff(values)).max() > 2
    assert np.abs(np.diff(stand_ins)).max() < BUMP_POWER * math.log(depths[1] / depths[0])
    assert np.all(stand_ins <= values + 1e-12)
    assert stand_ins[[0, -1]] == pytest.approx(values[[0, -1]])


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("band", [(1e-4, 1e4), (0.013, 0.41), (3.1, 3.9), (17, 300)])
def test_a_peak_over_a_band(design, name, band):
    expected = np.abs(FUNCTIONS[name](1j * np.geomspace(*band, 20_000))).max()
    metric = PeakGain(name, above=band[0] / math.tau, below=band[1] / math.tau, unit="Hz")
    assert design.value(metric) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "weight", [(s / 2 + 1) / (s + 0.01), 1 / s, (s**2 + s + 0.5) / (s**2 + 1e-3 * s + 0.5)]
)
def test_a_weighted_peak(design, weight):
    omega = np.append(np.geomspace(1e-4, 1e4, 20_000), math.sqrt(0.5))
    expected = np.abs((weight * FUNCTIONS["S"])(1j * omega)).max()
    assert design.value(PeakGain("S", weight)) == pytest.approx(expected, rel=1e-3)


def test_the_peak_from_loads_to_outputs_of_two_loops():
    plant = ct.ss(ct.append(ct.ss(1 / (s + 1)), ct.ss(2 / (3 * s + 1)))) * np.array(
        [[1, 2], [0, 1]]
    )
    found = evaluate(plant, Decentralised([PI(1, 2), PI(3, 0.5)]))
    K = ct.append(ct.ss(1 + 2 / s), ct.ss(3 + 0.5 / s))
    GS = ct.feedback(plant, K)(1j * np.geomspace(0.01, 100, 2000)).transpose(2, 0, 1)
    expected = np.linalg.svd(GS, compute_uv=False).max()
    assert found.value(PeakGain("GS")) == pytest.approx(expected, rel=1e-3)


def test_the_delay_margin_of_an_integrator():
    found = evaluate(Plant(1 / s, delay=0.1), P(4))
    assert found.value(DelayMargin()) == pytest.approx(math.pi / 8 - 0.1, rel=1e-4)


def test_the_delay_margin_is_where_several_crossovers_first_lose_stability(design):
    margin = design.value(DelayMargin())
    for factor in (0.99, 1.01):
        closed = ct.feedback(G * C * ct.tf(*ct.pade(factor * margin, 6)))
        assert (closed.poles().real.max() < 0) == (factor < 1)


def test_a_gain_that_never_falls_has_no_delay_margin():
    assert evaluate((s + 2) / (s + 1), P(3)).value(DelayMargin()) == 0


def test_the_disk_margin_is_python_controls(design):
    expected, _, _ = ct.disk_margins(G * C, np.geomspace(1, 50, 1000))
    assert design.value(DiskMargin()) == pytest.approx(expected, rel=1e-3)


def least_damping(closed):
    return ct.damp(closed, doprint=False)[1].min()


def test_the_least_damping_is_python_controls(design):
    assert design.value(LeastDamping()) == pytest.approx(least_damping(ct.feedback(G * C)))
    ideal = evaluate(G, PID(6, 1, 5, 0)).value(LeastDamping())
    assert ideal == pytest.approx(least_damping(ct.feedback(G * (6 + 1 / s + 5 * s))), rel=1e-4)


def test_the_least_damping_of_a_sampled_loop():
    found = evaluate(Plant(1 / (s + 1), delay=0.1), PI(2, 4, dt=0.1))
    L = found.controller * ct.c2d(1 / (s + 1), 0.1) * ct.tf(1, [1, 0], 0.1)
    assert found.value(LeastDamping()) == pytest.approx(least_damping(ct.feedback(L)))


def test_the_least_damping_of_a_cascade():
    found = evaluate(Plant.cascade(1 / (s + 1), 1 / s), Cascade(PI(2, 3), P(2)))
    closed = ct.feedback(2 * ct.feedback((2 + 3 / s) / (s + 1)) / s)
    assert found.value(LeastDamping()) == pytest.approx(least_damping(closed))


def test_the_least_damping_with_a_dead_time_is_lamberts():
    pole = lambertw(-0.9)  # s + k exp(-s) = 0
    found = evaluate(Plant(1 / s, delay=1), P(0.9))
    assert found.value(LeastDamping()) == pytest.approx(-pole.real / abs(pole), rel=1e-4)


def test_a_resonance_counts_behind_a_notch_and_beyond_the_dead_time():
    plant = Plant(1 / (s + 1) / (s**2 / 400 + 0.02 * s / 20 + 1), delay=1)
    found = evaluate(plant, PI(0.5, 0.4) * Notch(20, 0.02, 0.5))
    assert found.value(LeastDamping()) == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        'Bandwidth(unit="Hz") >= 0.09',
        'PeakGain("T", above=3) <= 0.1',
        'PeakGain("S", weight=([0.7, 0.3], [1, 0])) <= 1',
        "DelayMargin() >= 1.5",
        "DiskMargin() >= 1",
        "LeastDamping() >= 0.9",
    ],
)
def test_each_can_be_written_as_text_and_holds_a_search(text):
    spec = parse_spec(text)
    assert as_text(spec) == text
    cost = "NoiseGain" if text.startswith("Bandwidth") else IAE("load")
    found = tune(Plant(1 / (4 * s + 1), delay=0.5), PI(), cost, [spec], progress=False)
    assert found.success
    assert found.value(spec.metric) == pytest.approx(spec.limit, rel=0.01)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("PeakGain(L) <= 1", "function must be one of"),
        ("PeakGain(S, above=5, below=2) <= 1", "below must be above 5"),
        ("PeakGain(S, weight=3) <= 1", "numerator"),
        ("Bandwidth(unit=rpm) >= 1", "Hz"),
    ],
)
def test_a_mistake_is_named(text, words):
    with pytest.raises(ValueError, match=words):
        parse_spec(text)
