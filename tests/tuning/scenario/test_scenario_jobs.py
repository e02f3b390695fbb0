"""Scenarios as users state them: in arrays, files and spec files, and in a tuning."""

import control as ct
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Cascade,
    ControlNoise,
    Feedforward,
    ModelMatch,
    Ms,
    NonlinearPlant,
    Overshoot,
    PeakError,
    Plant,
    RiseTime,
    Scenario,
    SmithPredictor,
    evaluate,
    tune,
)
from ctrlopt.tuning.scenario.profile import Profile
from ctrlopt.tuning.specfile import examples, read_spec

PLANT = Plant(ct.tf(1.5, [8, 1]), 1.3)
RAMP = Scenario([0, 20, 60], [0, 2, 2], name="ramp")
WINDING_UP = {"rate_limit": 0.6, "dt": 0.1, "anti_windup": False}


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 2)), min_size=2, max_size=12),
    st.booleans(),
)
def test_a_profile_drops_only_points_that_change_nothing(points, hold):
    gaps, values = np.array(points, dtype=float).T
    t = np.cumsum(gaps)
    probes = np.arange(-1, t[-1] + 2, 0.25) + 0.125
    expected = np.interp(probes, t, values, left=0)
    if hold:
        expected = np.append(0, values)[np.searchsorted(t, probes)]
    assert Profile.of(t, values[:, None], hold=hold).at(probes)[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Scenario([0, 5, 4], 1), "must not fall, but goes from 5 to 4"),
        (lambda: Scenario([0, 5]), "Nothing happens"),
        (lambda: Scenario([0, 5, 6], [1, 2]), "each of the 3 times"),
        (lambda: Scenario([0, 5, 6], np.ones((2, 3))), "Transpose"),
        (lambda: Scenario([0, 5], load=[0, np.nan]), "not at index 1"),
        (lambda: Scenario([0, 5], 1, through=PLANT), "give the load too"),
        (lambda: Scenario([0, 5], load=1, through=([1], [1, -1])), "is unstable"),
        (lambda: Scenario([0, 5], 1, name="Load"), "standard step"),
        (lambda: Overshoot(RAMP), "Overshoot .* cannot take the scenario ramp"),
        (lambda: RiseTime(RAMP), "RiseTime .* cannot take the scenario ramp"),
        (lambda: ModelMatch(([1], [1, 1]), RAMP), "ModelMatch .* the scenario ramp"),
        (lambda: ControlNoise(RAMP), "needs a scenario with noise"),
    ],
)
def test_a_mistake_is_named_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("plant", "cost", "message"),
    [
        (PLANT, IAE(Scenario([0, 9], [[1, 2]], name="two")), "two: the set-point has 2 columns"),
        (PLANT, IAE(Scenario([0, 9], noise=0.1)), "white noise needs a period"),
        (PLANT, IAE(RAMP) + IAE(Scenario([0, 9], 1, name="ramp")), "Two different scenarios"),
        (PLANT, IAE(Scenario([0, 9], 90, settled=True)), "takes the input 60, outside"),
        (NonlinearPlant(lambda x, u: u - x**3, 1), IAE(Scenario([0, 9], 2, settled=True)), "rests"),
    ],
)
def test_a_scenario_that_does_not_fit_the_loop_is_refused(plant, cost, message):
    with pytest.raises(ValueError, match=message):
        tune(plant, PI(limits=(-5, 5)), cost)


def test_a_log_is_replayed_with_each_value_held_from_a_settled_start(tmp_path):
    path = tmp_path / "March 4.csv"
    rows = ["10:00:00;60,5;12", "10:00:30;;14,5", "10:01:00;62;", "10:04:00;62;Bad"]
    path.write_text("\n".join(["Shift report", "Time;TIC1.SP;Feed", *rows]))
    day = Scenario.read(path, setpoint="SP", load="feed")
    same = Scenario([0, 30, 60, 240], [0, 0, 1.5, 1.5], [0, 2.5, 2.5, 2.5], hold=True)
    design = evaluate(PLANT, PI(2, 0.3, dt=0.5), IAE(day))
    assert design.cost == pytest.approx(design.value(IAE(same)), rel=1e-9)
    assert design.response("March_4").y[0] == 60.5
    assert "Its load is 'Feed'" in str(design)

    part = Scenario.read(path, window=("10:00:45", "10:03"), model_time="min")
    assert part.load is None
    assert part.t.tolist() == [0, 0.25, 2.25]
    assert part.setpoint.ravel().tolist() == [60.5, 62, 62]


def test_a_tuning_on_scenarios_beats_a_grid_and_takes_the_worst_plant():
    feed = Scenario([0, 60], load=1, through=Plant(ct.tf(1, [4, 1]), 2), name="feed")
    cost = IAE(RAMP) + 2 * IAE(feed)
    family = {"light": PLANT, "heavy": Plant(ct.tf(1.2, [10, 1]), 1.5)}
    design = tune(family, PI(dt=0.25), cost, [Ms() <= 1.5, PeakError(feed) <= 0.6])
    assert design.success
    worst = max(evaluate(each, design, cost).cost for each in family.values())
    assert design.cost == pytest.approx(worst, rel=1e-6)
    for kp in (0.97, 1.03):
        for ki in (0.97, 1.03):
            near = PI(kp * design.params["kp"], ki * design.params["ki"], dt=0.25)
            other = evaluate(family, near, cost, design.goal.specs)
            assert not other.success or other.cost > design.cost
    assert {"IAE(ramp)", "PeakError(ramp)", "PeakError(feed)"} <= set(design.table.index)


def test_a_store_resumes_and_notices_a_change_that_the_start_does_not_show(tmp_path):
    def run(last):
        job = Scenario([0, 30, 60], [1, 1, last], name="job")
        return tune(PLANT, PI(dt=0.5), IAE(), [PeakError(job) <= 2], store=tmp_path / "loop.db")

    first = run(1.0)
    assert run(1.0).params == first.params
    with pytest.raises(ValueError, match="Controller tuning job"):
        run(1.1)


def test_a_spec_file_names_its_scenarios_and_finds_their_files(tmp_path):
    (tmp_path / "day.csv").write_text("t,SP\n0,70\n50,72\n300,72\n")
    text = examples()["feed"].replace("IAE(ramp) +", "IAE(Day) + IAE(ramp) +")
    (tmp_path / "loop.toml").write_text(text + '[scenario.day]\nfile = "day.csv"\n')
    arguments = read_spec(tmp_path / "loop.toml").arguments()
    design = evaluate(**arguments | {"controller": PI(2, 0.03, limits=(0, 100), dt=1)})

    path = Plant(ct.tf(-0.9, [45, 1]), 20)
    same = [
        Scenario([0, 50, 50, 300], [70, 70, 72, 72]),
        Scenario([0, 200, 600], [70, 90, 90]),
        Scenario([0, 20, 20, 600], load=[0, 0, 10, 10], through=path, noise=0.05),
    ]
    assert design.cost == pytest.approx(design.value(sum(map(IAE, same))), rel=1e-9)
    titles = {axes.get_title() for axes in design.plot().axes}
    assert {"Scenario day", "Scenario ramp", "Scenario feed"} <= titles


@pytest.mark.parametrize(
    ("plant", "controller", "small", "large"),
    [
        (Plant(ct.tf(1, [5, 1, 0]), 0.3), PID(1, 0.1, 2, 0.2, **WINDING_UP), 0.1, 400),
        (ct.tf(1, [10, -1]), PI(4, 0.4, limits=(-2, 2)), 1, 3),
    ],
    ids=["swings", "runs away"],
)
def test_a_scenario_that_upsets_a_limited_loop_for_good_fails_it(plant, controller, small, large):
    def checked(size):
        job = Scenario([0, 40], size, name="move")
        return evaluate(plant, controller, IAE(job), step=0.05, load=0.01)

    assert checked(small).success
    assert not checked(large).success
    assert "After the scenario move" in checked(large).message


def test_a_swing_that_is_slower_than_the_horizon_fails_a_loop_too():
    error, integral, controls, peaks = 30.0, 0.0, [0.0] * 11, []
    for _ in range(30_000):
        wanted = 0.50625 * error + integral
        u = min(max(wanted, controls[-1] - 0.005), controls[-1] + 0.005)
        integral += (0.5 * error + u - wanted) / 80
        controls.append(u)
        error -= 0.1 * controls[-11]
        peaks.append(abs(error))
    assert max(peaks[-5000:]) > 2 * max(peaks[:5000])

    level, valve = Plant(ct.tf(1, [1, 0]), 1), PI(kc=0.5, ti=8, dt=0.1, rate_limit=0.05)
    job = Scenario([0, 100], 30)
    assert not evaluate(level, valve, IAE(job), step=0.01, load=0.01).success


def test_a_slow_return_behind_a_rate_limit_passes():
    valve = PI(kc=1, ti=10, dt=1, rate_limit=0.01, velocity=True)
    job = Scenario([0, 50], 30)
    assert evaluate(Plant(ct.tf(1, [10, 1]), 1), valve, IAE(job), step=0.01, load=0.01).success


def test_a_scenario_outside_the_goal_is_checked_like_one_in_it():
    plant = Plant(ct.tf(1, [10, 1]), 1)
    feedback = PI(kc=1, ti=10, dt=1, limits=(-5, 5))
    design = evaluate(plant, Feedforward(feedback, k=1, lead=0, lag=0, column=1))
    with pytest.raises(ValueError, match="outside the limits"):
        design.value(IAE(Scenario([0, 50], [9, 8], settled=True)))
    with pytest.raises(ValueError, match="column 1"):
        design.response(Scenario([0, 50], load=1))


def test_a_cascade_cannot_start_settled_beyond_its_outer_limits():
    plant = Plant.cascade(Plant(ct.tf(4, [2, 1])), Plant(ct.tf(1, [20, 1]), 4))
    cascade = Cascade(PI(kc=0.5, ti=2, limits=(-5, 5)), PI(kc=2, ti=20, limits=(-5, 5)))
    with pytest.raises(ValueError, match="inner set-point 2, 8, outside the limits"):
        evaluate(plant, cascade, IAE(Scenario([0, 50], [8, 4], settled=True)))


@pytest.mark.parametrize(
    "added", [SmithPredictor, lambda pi: Feedforward(pi, "setpoint", k=1, lead=0, lag=0)]
)
def test_a_plain_pids_preset_refuses_a_part_that_it_lacks(added):
    design = evaluate(Plant(ct.tf(1, [10, 1]), 30), added(PI(kc=0.2, ti=20, dt=1)))
    with pytest.raises(ValueError, match="is a plain PID"):
        design.gains(units="cmsis-dsp")
