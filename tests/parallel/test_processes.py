"""Trials in other processes: local workers, a process pool and a Dask cluster."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
import pytest

import ctrlopt as co
from ctrlopt.parallel import spread

BOX = [(0, 1)]
QUICK = {"method": "random", "seed": 0}


def gone(pid):
    try:
        for _ in range(200):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.05)
    except psutil.NoSuchProcess:
        return True
    return False


def test_a_closure_over_a_plant_gives_the_serial_costs():
    import control as ct

    plant = ct.tf(1, [8, 1])

    def objective(kp):
        return abs(ct.feedback(kp * plant).dcgain() - 0.8)

    history = co.minimize(objective, {"kp": (1, 9)}, budget=5, timeout=60, **QUICK).history
    assert history.cost.to_numpy() == pytest.approx(abs(history.kp / (1 + history.kp) - 0.8))


def test_a_crash_an_exit_and_a_hang_cost_one_trial_each(tmp_path):
    class Odd(Exception):
        def __init__(self, code, text):
            super().__init__(text)

    def objective(act):
        if act == "crash":
            os._exit(3)
        if act == "exit":
            sys.exit(4)
        if act == "raise":
            raise Odd(1, "no licence")
        if act == "hang":
            simulator = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
            (tmp_path / "pid").write_text(str(simulator.pid))
            simulator.wait()
        return 1.0

    space = {"act": co.Choice(["crash", "exit", "raise", "hang", "a", "b", "c"])}
    result = co.minimize(objective, space, budget=7, workers=2, timeout=2, **QUICK)
    reasons = result.history.set_index("act").reason
    assert "died" in reasons["crash"]
    assert "exit(4)" in reasons["exit"]
    assert "no licence" in reasons["raise"]
    assert "time limit of 2 s" in reasons["hang"]
    assert result.history.cost.count() == 3
    assert gone(int((tmp_path / "pid").read_text()))


def test_a_typo_in_a_worker_comes_with_its_traceback():
    def misspelt(x):
        return x.mena()

    with pytest.raises(AttributeError, match=r"(?s)In the worker.*misspelt"):
        co.minimize(misspelt, BOX, budget=30, workers=2, **QUICK)


def test_an_objective_that_cannot_travel_is_refused_at_once():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent to another process"):
        co.minimize(lambda x: lock.locked(), BOX, budget=5, workers=2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("stop", ["Ctrl-C", "kill"])
def test_workers_end_with_the_run_and_their_trials_are_offered_again(stop, tmp_path):
    script = f"""
import os, signal, time, ctrlopt as co
signal.signal(signal.SIGINT, signal.default_int_handler)
def objective(x):
    if x[0] != 0.5:
        os.write(1, b"%d\\n" % os.getpid())
        time.sleep(60)
    return 1.0
result = co.minimize(objective, {BOX}, budget=3, x0=[0.5], workers=2, store="s.db", **{QUICK})
print(result.interrupted, result.nfev)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as child:
        workers = [int(child.stdout.readline()) for _ in range(2)]
        if stop == "kill":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGINT)
            output, errors = child.communicate(timeout=30)
            assert output == "True 1\n"
            assert "Traceback" not in errors
    assert all(map(gone, workers))
    history = co.minimize(sum, BOX, budget=3, store=tmp_path / "s.db").history
    assert list(history.state) == ["done"] * 3


def test_a_crash_in_a_standard_pool_costs_one_trial(tmp_path):
    fatal = co.minimize(sum, BOX, budget=2, **QUICK).history.x0[1]

    def objective(x):
        if x[0] == fatal:
            os._exit(1)
        time.sleep(0.3)
        return float(os.path.samefile(".", tmp_path))

    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, spawn, os.chdir, (tmp_path,)) as executor:
        history = co.minimize(objective, BOX, budget=4, executor=executor, **QUICK).history
    assert list(history.state) == ["done", "failed", "done", "done"]
    assert history.cost.sum() == 3


def test_spread_keeps_the_order_and_raises_errors():
    assert list(spread(lambda n: n + 1, range(3))) == [1, 2, 3]
    values = spread(lambda n: time.sleep(0.2 * (n == 0)) or 6 // (3 - n), range(3), workers=2)
    assert list(values) == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        list(spread(lambda n: 1 / n, [1, 0]))


def test_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    cluster = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with distributed.Client(n_workers=1, **cluster) as client:
        options = {"executor": client.get_executor(), **QUICK}
        # Equal calls must not be merged into one.
        noise = co.minimize(
            lambda x: np.random.default_rng().random(),
            [co.Integer(0, 1)],
            budget=6,
            noisy=True,
            **options,
        )
        assert noise.history.cost.nunique() == 6

        def objective(act):
            return os._exit(1) if act == "crash" else time.sleep(60 * (act == "hang")) or 1.0

        space = {"act": co.Choice(["crash", "hang", "work"])}
        history = co.minimize(objective, space, budget=3, timeout=1, **options).history
    kinds = history.set_index("act").reason.str.partition(":")[0].to_dict()
    assert kinds == {"crash": "WorkerCrashed", "hang": "TimeoutError", "work": ""}
