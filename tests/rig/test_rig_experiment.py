"""A whole study in one call."""

import pytest

import ctrlopt as co


def press(store="press.db", **settings):
    defaults = {"parameters": {"speed": 20}, "abort": ["force <= 90"], "budget": 6}
    return co.Rig.create(store=store, **defaults | settings)


def stroke(speed):
    return 600 / speed, {"force": 40 + speed}


def logged_rig():
    return press(horizon=30, abort=["Overshoot < 15"], budget=3)


def settings_run(status):
    return [run.params for run in status.runs]


def test_it_makes_the_runs_that_ask_and_tell_would():
    by_hand = press("by_hand.db")
    for _ in range(6):
        cost, measured = stroke(**by_hand.ask().params)
        by_hand.tell(cost, measured=measured)
    status = press().run(stroke)
    assert settings_run(status) == settings_run(by_hand.status())
    assert status.left == 0 and status.best["speed"] > 20


def test_it_takes_logs_and_bare_costs(step_log):
    status = logged_rig().run(lambda speed: step_log(5, frequency=speed / 20))
    assert [run.measured["Overshoot"] for run in status.runs] == pytest.approx([5] * 3, abs=0.1)
    assert press("bare.db", abort=[]).run(lambda speed: 1 / speed).left == 0


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("call", [3, 6])
def test_after_an_error_it_goes_on_as_if_unbroken(error, call):
    calls = []

    def failing(speed):
        calls.append(speed)
        if len(calls) == call:
            raise error
        return stroke(speed)

    with pytest.raises(error):
        press().run(failing)
    assert settings_run(press().run(failing)) == settings_run(press("whole.db").run(stroke))
    assert len(calls) == 7


def test_ctrl_c_while_a_result_is_scored_does_not_lose_it(monkeypatch):
    rig = press()

    def interrupt_once(*arguments):
        monkeypatch.delattr(rig.judge, "of_cost")
        raise KeyboardInterrupt

    monkeypatch.setattr(rig.judge, "of_cost", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        rig.run(stroke)
    assert [run.cost for run in rig.runs()] == [30]


def test_a_log_that_is_refused_comes_with_the_error(step_log):
    log = step_log(5).drop(columns="sp")
    rig = logged_rig()
    with pytest.raises(ValueError) as refusal:
        rig.run(lambda speed: log)
    assert refusal.value.result is log and len(rig.study.pending) == 1


def test_it_stops_at_a_violation_and_goes_on_when_called_again(caplog):
    forces = iter([50, 95, 50, 50, 50, 50])
    status = press().run(lambda speed: (1.0, {"force": next(forces)}))
    assert (status.left, status.violations) == (4, 1)
    assert "Stopped after run 1: BROKE force <= 90" in caplog.text
    assert press().run(lambda speed: (1.0, {"force": next(forces)})).left == 0


def test_present_settings_that_break_a_limit_are_run_only_once():
    assert len(press(abort=["force <= 50"]).run(stroke).runs) == 1
    with pytest.raises(ValueError, match="no footing"):
        press(abort=["force <= 50"]).run(stroke)


def test_a_trip_is_a_failure_whose_log_may_show_a_violation(step_log):
    def trip(speed):
        raise co.Tripped("breaker", log=step_log(40)[:40])

    (run,) = logged_rig().run(trip).runs
    assert run.verdict == "failed: breaker; BROKE Overshoot < 15"


def test_it_does_not_go_on_without_the_values_of_its_abort_limits():
    with pytest.raises(ValueError, match=r'return \(cost, {"force": ...}\)'):
        press().run(lambda speed: 1.0)
    assert [run.state for run in press().runs()] == ["done"]


def test_a_function_that_lacks_a_parameter_is_refused_before_any_run():
    with pytest.raises(TypeError, match=r"f\(speed=...\)"):
        press().run(lambda gain: 1.0)
    assert press().runs() == []
