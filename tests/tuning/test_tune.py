"""Whole searches: reference optima, the example jobs, defaults and bad input."""

import functools
import runpy
from pathlib import Path

import control as ct
import numpy as np
import pytest

from ctrlopt import StoreError
from ctrlopt.tuning import (
    IAE,
    IE,
    PI,
    PID,
    Cascade,
    Custom,
    Decentralised,
    LeadLag,
    ModelMatch,
    Ms,
    Mt,
    NoiseGain,
    NonlinearPlant,
    Overshoot,
    P,
    PhaseMargin,
    Plant,
    SettlingTime,
    Structure,
    evaluate,
    tune,
)

s = ct.tf("s")
LAG = Plant(1 / (8 * s + 1), 1)
FOUR_LAGS = 1 / ((s + 1) * (1 + 0.2 * s) * (1 + 0.04 * s) * (1 + 0.008 * s))


@pytest.mark.parametrize(
    ("plant", "controller", "cost", "specs", "optimum"),
    [
        (1 / (s + 1) ** 3, PI(), IE("load"), [Ms() <= 1.4], 1 / 0.3253),
        (1 / (s * (s + 1) ** 2), PI(), IE("load"), [Ms() <= 2], 1 / 0.04167),
        (FOUR_LAGS, PI(), IE("load"), [Ms() <= 1.4], 1 / 2.585),
        (1 / ((s - 1) * (1 + 0.1 * s)), PI(), IE("load"), [Ms() <= 1.4, Mt() <= 1.4], 1 / 1.761),
        (1 / (s + 1) ** 3, PID(tf=0), IAE("load"), [Ms() <= 1.4], 0.521),
        (Plant(ct.tf(1, 1), 1), PI(), (IAE() + IAE("load")) / 3.22, [Ms() <= 1.59], 1.0),
    ],
)
def test_reference_optima(plant, controller, cost, specs, optimum):
    design = tune(plant, controller, cost, specs)
    assert design.success
    assert design.cost == pytest.approx(optimum, rel=0.01)
    assert design.result.fun == pytest.approx(design.cost, rel=0.01)


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = Path(__file__).parents[2] / "examples"
    return lambda number: runpy.run_path(str(next(examples.glob(f"job{number:02}_*.py"))))


def beats(design, plant, witness, **options):
    known = evaluate(plant, witness, design.goal.cost, **options)
    return design.success and design.cost < known.cost


def test_job_1_dead_time(job):
    design = job(1)["design"]
    assert design.success and design.cost == pytest.approx(1.23, rel=0.01)
    assert design.baseline_name == "SIMC"
    assert design.baseline.params == pytest.approx({"kp": 4, "ki": 0.5})
    assert Path("dead_time.png").stat().st_size > 10_000


def test_job_2_saturation(job):
    found = job(2)
    witness = PI(kc=7, ti=140, limits=(0, 100), dt=1)
    assert beats(found["design"], found["oven"], witness, step=40)
    assert not found["wound_up"].success


def test_job_3_export(job):
    found = job(3)
    assert found["design"].success and found["gap"] < 1e-9
    assert all(value == float(f"{value:.3g}") for value in found["design"].gains().values())


def test_job_4_sampled(job):
    found = job(4)
    witness = PI(15, 30, dt=0.05, computing_delay=0.05, limits=(-24, 24))
    assert beats(found["design"], found["motor"], witness)
    _, margin, _, _ = ct.margin(ct.c2d(found["motor"], 0.05) * found["design"].controller)
    assert margin == pytest.approx(found["design"].value(PhaseMargin()), abs=0.01)


def test_job_5_noise(job):
    assert beats(job(5)["design"], 1 / (s + 1) ** 3, PID(1.5, 0.5, 1.2, 0.2))


def test_job_7_family(job):
    found = job(7)
    assert beats(found["design"], found["family"], PI(kc=0.7, ti=8))
    assert found["design"].limiting_plant == "K=2.5 T=8 L=2"


def test_job_8_cascade(job):
    found = job(8)
    assert beats(found["frozen"], found["plant"], Cascade(PI(kc=2.4, ti=2), PI(kc=1.3, ti=20)))
    assert found["frozen"].params["inner.kp"] == 2.4
    assert beats(found["design"], found["plant"], found["frozen"])


def test_job_9_nonlinear(job):
    found = job(9)
    assert beats(found["design"], found["tank"], PI(4, 0.2, limits=(0, 10), tt=1))
    assert "locally stable" in str(found["design"])


def test_job_10_two_by_two(job):
    found = job(10)
    witness = [PID(0.1535, 0.021, 0.1714, 0.3), PID(-0.0692, -0.0136, -0.1725, 0.3)]
    assert beats(found["design"], found["column"], Decentralised(witness))


@functools.cache
def default_design(gain, unit):
    return tune(Plant(ct.tf(gain, [5 * unit, 1]), unit), PI())


@pytest.mark.parametrize(("gain", "unit"), [(-300, 1e-6), (1e-4, 3600)])
def test_defaults_do_not_depend_on_units_or_sign(gain, unit):
    design, plain = default_design(gain, unit), default_design(1, 1)
    assert design.success and design.value(Ms()) == pytest.approx(1.6, abs=0.01)
    rescaled = PI(design.params["kp"] * gain, design.params["ki"] * gain * unit)
    same = evaluate(Plant(ct.tf(1, [5, 1]), 1), rescaled, plain.goal.cost)
    assert same.cost == pytest.approx(plain.cost, rel=0.004)  # The optimum is flat.
    assert str(design).count("(default)") == 2


def test_a_search_does_not_stop_part_way_along_a_limit():
    design = tune(LAG, PI())  # The cost falls by only 0.6 % from ki = 0.53 to its minimum.
    assert design.cost < 1.002 * evaluate(LAG, PI(3.86, 0.672), design.goal.cost).cost


def test_default_limits_give_way_on_an_unstable_plant(tmp_path):
    design = tune(Plant(1 / (s - 1), 0.4), PI(), store=tmp_path / "loop.db")
    assert design.success and 2 < design.value(Ms()) < 4
    assert "relaxed" in str(design)


def test_an_unstable_controller_is_never_a_success():
    design = tune(Plant(1 / (s - 1), 1.5), PI())
    assert not design.success and "No stable controller" in str(design)


def test_a_double_integrator_in_any_coordinates():
    plain = ct.ss(1 / (s**2 * (0.1 * s + 1)))
    mixed = ct.similarity_transform(plain, np.random.default_rng(0).normal(size=(3, 3)))
    starts = [tune(plant, PID(), budget=1).baseline.params for plant in (plain, mixed)]
    assert starts[1] == pytest.approx(starts[0], rel=0.3)


def test_impossible_specs_give_the_closest_miss():
    design = tune(LAG, PI(), subject_to=[SettlingTime() < 1.5, Ms() <= 1.4], budget=25)
    assert design.stable and not design.success and design.evaluations <= 25
    assert "closest" in design.message


def test_a_cost_without_a_minimum_names_the_missing_limit():
    design = tune(1 / (s + 1) ** 2, PID(tf=0), IAE("load"), [Ms() <= 1.4])
    assert "NoiseGain" in design.notes[0]


def test_a_short_horizon_cannot_fake_a_pass():
    design = evaluate(LAG, PI(2, 1), IAE(), [Overshoot() <= 5], horizon=2)
    assert not design.success
    assert design.cost == pytest.approx(1.87, abs=0.02)


def test_a_response_that_is_cut_short_cannot_fake_a_pass(monkeypatch):
    plant, specs = 1 / (30 * s + 1) ** 2, [Overshoot() < 1]
    assert evaluate(plant, PI(1, 0.08)).value(Overshoot()) > 10
    monkeypatch.setattr("ctrlopt.tuning.simulation.adaptive._MOST_STEPS", 1)
    design = evaluate(plant, PI(1, 0.08), subject_to=specs)
    assert design.stable and not design.success and "could not be followed" in str(design)
    assert evaluate(plant, PI(1, 0.08), subject_to=Ms() < 9).success


def test_a_sharp_peak_cannot_fake_a_pass():
    G, omega = 1 / (s**2 + 1.44) / (0.74 * s + 1), np.linspace(1.21, 1.4, 20_000)
    design = evaluate(Plant(G, 0.28), PID(3e-5, 0.155, 0.213, 0.0254))
    L = (G * design.controller)(1j * omega) * np.exp(-0.28j * omega)
    assert design.value(Ms()) == pytest.approx(np.abs(1 / (1 + L)).max(), rel=5e-5)


def test_a_loop_that_saturation_loses_is_no_success():
    controller = PI(4, 2, limits=(-1, 1))
    assert evaluate(1 / (s - 1), controller, step=0.2, load=0.2).success
    design = evaluate(1 / (s - 1), controller, step=0.2, load=0.95)
    assert design.stable and not design.success and "small signals" in design.message


def test_a_loop_that_stays_on_a_limit_is_no_success():
    tank = NonlinearPlant(lambda x, u: (5 * u - 2 * np.sqrt(x)) / 20, [4])  # u = 1 holds 6.25.
    assert evaluate(tank, PI(4, 0.2, limits=(0, 1)), step=1).success
    design = evaluate(tank, PI(4, 0.2, limits=(0, 1)), step=5)
    assert not design.success and "stays on a limit" in design.message


def test_a_pid_puts_its_zeros_on_a_resonance():
    plant = Plant(50 / (s**2 + 0.3 * s + 25) / (0.1 * s + 1), 0.02)
    design = tune(plant, PID())
    assert design.success and design.value(IAE()) < 1  # The best PI has 7.4.


def test_a_store_resumes_its_own_job_and_no_other(tmp_path):
    job = {"plant": LAG, "controller": PI(kp=(1, 8), ki=(0.1, 2)), "store": tmp_path / "loop.db"}
    job |= {"minimize": IAE(), "subject_to": Ms() <= 1.6}
    first = tune(**job, budget=3)
    again = tune(**job, budget=5)
    assert again.result.nfev == 5 and again.result.fun <= first.result.fun
    for change in (
        {"plant": Plant(1 / (8 * s + 1), 1.01)},
        {"minimize": IAE("load")},
        {"subject_to": Ms() <= 1.5},
        {"step": 2},
        {"controller": PI(kp=(1, 8), ki=(0.1, 2), limits=(0, 50))},
    ):
        with pytest.raises(StoreError, match="new file"):
            tune(**job | change, budget=6)


def test_a_structure_matches_the_papers_model():
    def controller(k, p1, p2):
        return np.poly([-p1, -p2]) * k, [1, 4.2, 0]

    G, V = 10 / ((s + 10) * (s + 1)), ModelMatch(9 / (s**2 + 4.2 * s + 9), np.arange(200) * 0.025)
    assert evaluate(G, controller(2, 5, 3), V).cost == pytest.approx(4.674042, rel=1e-6)
    structure = Structure(controller, {"k": (0.1, 5), "p1": (0.1, 15), "p2": (0.1, 15)})
    design = tune(G, structure, V, target=1e-3)
    assert design.cost <= 1e-3 and isinstance(design.controller, ct.TransferFunction)


def test_lead_lag_with_a_users_metric():
    travel = Custom(lambda response: -response.u.min(), name="Reverse")
    specs = [PhaseMargin() >= 50, NoiseGain() <= 20, travel <= 1]
    design = tune(1 / (s * (s + 1)), LeadLag(), IAE(), specs, budget=30)
    assert design.success and not design.before.success
    assert design.table.loc["Reverse", "value"] == -design.response().u.min()


def test_sensitivity_against_a_closed_form():
    table = evaluate(LAG, PI(3, 0.5), IE("load")).sensitivity(0.1)  # The cost is 1 / ki.
    assert table["cost"].to_dict() == pytest.approx({"ki": 100 / 9, "kp": 0}, abs=0.01)
    assert table.index[0] == "ki"


def test_importance_against_a_closed_form():
    found = evaluate(LAG, PI(2, 0.2), IE("load")).importance(1.5)  # The cost is 1 / ki.
    assert found.reliable
    assert found.table["sobol"].to_dict() == pytest.approx({"kp": 0, "ki": 1}, abs=0.1)


def test_every_export_reads_back():
    options = {"b": 0.7, "c": 0, "limits": (-1, 3), "dt": 0.1, "method": "tustin"}
    design = evaluate(LAG, PID(4, 0.6, 1, 0.05, **options), IAE() + IAE("load"))
    forms = [PID.from_form(f, **options | design.gains(f)) for f in ("standard", "series", "band")]
    for given in (*forms, design.to_json(), design.difference_equation(), design):
        assert evaluate(LAG, given, design.goal.cost).cost == pytest.approx(design.cost)
    assert evaluate(LAG, design.controller).value(Ms()) == pytest.approx(design.value(Ms()))


def test_the_printed_equations_replay_the_simulation():
    plant = Plant(1 / (8 * s + 1), 1, u0=30, y0=20)
    design = evaluate(plant, PID(4, 0.6, 1, 0.3, b=0.7, c=0.2, limits=(0, 40), dt=0.5), step=5)
    once, _, each_sample = str(design.difference_equation()).partition("# Every")
    response, state = design.response().at_samples(0.5), {"u0": 30, "y0": 20, "r": 25}
    exec(once, state)
    for y, u in zip(response.y, response.u, strict=True):
        state["y"] = y
        exec("#" + each_sample, state)
        assert state["u"] == pytest.approx(u, abs=1e-6)
    assert response.u.max() == 40


def test_rounding_is_checked_again():
    limit = evaluate(LAG, PI(3.46, 0.5)).value(Ms())
    design = evaluate(LAG, PI(3.46, 0.5), subject_to=Ms() <= limit)
    assert design.rounded(2).params == {"kp": 3.4, "ki": 0.5}  # 3.5 is nearer, but fails.
    tight = evaluate(LAG, PI(3.46, 0.5), subject_to=[Ms() <= limit, Ms() >= limit - 0.001])
    assert tight.success and not tight.rounded(2).success


def test_names_stay_text(tmp_path):
    design = tune({r"<b>$\x$</b>": LAG, "other": Plant(1 / (8 * s + 1), 0.5)}, P(), budget=4)
    assert "<b>" not in design._repr_html_()
    design.plot().savefig(tmp_path / "plot.png", dpi=30)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tune(s + 1), "improper"),
        (lambda: tune(ct.tf(1, 1), PID(tf=0)), "improper"),
        (lambda: tune(ct.frd(1 / (s + 1), [1, 2])), "at least 12 frequencies"),
        (lambda: tune(ct.tf(1, [1, -0.5], 0.1), PI(dt=0.2)), "Mismatched sample times"),
        (lambda: evaluate(ct.tf(1, [1, -0.5], 0.1), 1 / s), "Mismatched sample times"),
        (lambda: tune([LAG, ct.tf(1, [1, -0.5], 0.1)]), "mismatched sample times"),
        (lambda: Plant(1 / s, -1), "negative delay"),
        (lambda: PI(kp=(2, 1)), "'kp' has low 2 above high 1"),
        (lambda: PI(limits=(5, 5)), "empty range"),
        (lambda: PI(kd=1), "no kd"),
        (lambda: tune(LAG, budjet=5), "Did you mean budget"),
        (lambda: tune(LAG, PI(), x0={"kq": 1}), "kq"),
        (lambda: tune(LAG, PI(1, 1)), "evaluate"),
        (lambda: evaluate(LAG, PI(kp=1)), "Give ki"),
        (lambda: tune(ct.tf(0, [1, 1])), "gain is zero"),
        (lambda: tune(LAG, PI(limits=(4, 20))), "u0"),
        (lambda: tune(LAG, PI(limits=(0, 1)), step=2), "takes the input 2"),
        (lambda: tune(LAG, PI(limits=(0, 9)), load=2), "takes the input -2"),
        (lambda: tune(LAG, PI(), subject_to=Ms("inner") <= 2), "no loop 'inner'"),
        (lambda: tune(Plant.cascade(LAG, LAG), PI()), "Cascade"),
        (lambda: NonlinearPlant(lambda x, u: np.tanh(u) - x, [2]), "No state of rest"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
