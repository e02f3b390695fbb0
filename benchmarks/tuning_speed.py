"""Simulation and tuning, in CPU time, against python-control and SciPy.

python -m benchmarks.tuning_speed
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import control as ct
import numpy as np
from scipy.optimize import NonlinearConstraint, minimize
from threadpoolctl import threadpool_limits

from ctrlopt import problems
from ctrlopt.cli.console import print_table
from ctrlopt.tuning import IAE, PI, Goal, Ms, Plant, Scenario, evaluate, tune
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.setup import set_up
from ctrlopt.tuning.scenario import SETPOINT_STEP
from ctrlopt.tuning.simulation.interfaces import Simulation

Row = tuple[str, float, float, float, str]

OVEN = ct.tf(0.6, [150, 1])
# python-control has no ideal rate limit, so its valve has a lag, in s. A shorter one slows it down.
PEERS_VALVE_LAG = 0.5


def seconds(function: Callable[[], Any], calls: int = 1) -> tuple[float, Any]:
    """The least CPU time of a call over five tries, after one to warm up, and its result."""
    result, least = function(), np.inf
    for _ in range(5):
        start = time.process_time()
        for _ in range(calls):
            function()
        least = min(least, (time.process_time() - start) / calls)
    return least, result


def row(name: str, ours: float, theirs: float, agreement: str) -> Row:
    return name, 1e3 * ours, 1e3 * theirs, theirs / ours, agreement


def paper_cost() -> list[Row]:
    problem, t = problems.paper_controller(), np.arange(200) * 0.025
    points = np.random.default_rng(0).uniform(0.1, [1.5, 12, 3], (10_000, 3))
    G, reference = ct.tf(10, [1, 11, 10]), ct.step_response(ct.tf(9, [1, 4.2, 9]), t).outputs

    def peer(k: float, p1: float, p2: float) -> float:
        K = ct.tf([k, k * (p1 + p2), k * p1 * p2], [1, 4.2, 0])
        return np.sum((reference - ct.step_response(ct.feedback(G * K), t).outputs) ** 2)

    theirs, expected = seconds(lambda: [peer(*x) for x in points[:50]])
    single, _ = seconds(lambda: [problem.cost(x) for x in points[:2000]])
    batch, costs = seconds(lambda: problem.cost(points))
    agreement = f"V within {np.abs(costs[:50] / expected - 1).max():.0e}"
    return [
        row("V(θ), one call", single / 2000, theirs / 50, agreement),
        row("V(θ), in a batch", batch / len(points), theirs / 50, agreement),
    ]


def peer_loop(dt: float, rate_limit: float | None) -> Any:
    """The oven under a PI with anti-windup. The PI's states are its integral and its output."""

    def signals(x: np.ndarray, inputs: np.ndarray) -> tuple[float, float, float]:
        """The error, the wanted output, and the same within the limits of level."""
        error = inputs[0] - inputs[1]
        wanted = (7 + 0.05 * dt) * error + x[0]
        return error, wanted, min(max(wanted, 0), 100)

    def output(t: float, x: np.ndarray, inputs: np.ndarray, params: Any) -> float:
        _, _, limited = signals(x, inputs)
        if rate_limit is None:
            return limited
        return min(max(limited, x[1] - rate_limit * dt), x[1] + rate_limit * dt)

    def update(t: float, x: np.ndarray, inputs: np.ndarray, params: Any) -> list[float]:
        error, wanted, limited = signals(x, inputs)
        u = limited if rate_limit is None else output(t, x, inputs, params)
        rate = 0.05 * error + (u - wanted) / 140
        if dt:
            return [x[0] + dt * rate, u][: len(x)]
        if rate_limit is None:
            return [rate]
        return [rate, min(max((limited - u) / PEERS_VALVE_LAG, -rate_limit), rate_limit)]

    if dt:
        model = ct.c2d(OVEN, dt) * ct.tf(1, [1] + [0] * 15, dt)
    else:
        model = ct.ss(OVEN) * ct.ss(ct.tf(*ct.pade(15, 3)))
    states = 1 if rate_limit is None else 2
    parts = [
        ct.ss(model, inputs="u", outputs="y"),
        ct.nlsys(update, output, inputs=["r", "y"], outputs="u", states=states, dt=dt),
    ]
    return ct.interconnect(parts, inputs="r", outputs="y")


def saturated_loop(
    name: str, dt: float, rate_limit: float | None = None, profile: np.ndarray | None = None
) -> list[Row]:
    """That loop for 600 s after a step or under a profile, without and with closing it."""
    t = np.arange(601.0)
    scenario = SETPOINT_STEP if profile is None else Scenario(t, profile)
    controller = PI(kc=7, ti=140, limits=(0, 100), rate_limit=rate_limit, dt=dt)
    setup, fixed = set_up(Plant(OVEN, 15), controller, Goal(), 40, None, None)
    simulator = setup.family.plants[0].simulator(setup.family.timing)
    (stimulus,) = setup.stimuli(0, scenario)
    accuracy = Bench(setup).made_for(fixed, []).loops(fixed)[0].grids.accuracy

    def close() -> Simulation:
        return simulator.closed_by(fixed.fixed_at({"kp": 7.0}), accuracy)

    def run_peer(loop: Any) -> np.ndarray:
        return ct.input_output_response(loop, t, 40 if profile is None else profile).outputs

    closed, peers = close(), peer_loop(dt, rate_limit)
    ours, response = seconds(lambda: closed.run(stimulus, 600), 200)
    theirs, expected = seconds(lambda: run_peer(peers))
    gap = np.abs(np.interp(t, response.t, response.y) - expected).max()
    ours_anew, _ = seconds(lambda: close().run(stimulus, 600), 100)
    theirs_anew = theirs + seconds(lambda: peer_loop(dt, rate_limit))[0]
    return [
        row(name, ours, theirs, f"y within {gap:.0e} K"),
        row("  with closing it", ours_anew, theirs_anew, ""),
    ]


def saturated_loops() -> list[Row]:
    ramps = np.interp(np.arange(601), [0, 60, 250, 260, 400, 600], [0, 40, 40, 15, 15, 35])
    waves = ramps + 5 * np.sin(np.arange(601) / 15)
    return [
        *saturated_loop("Saturated loop, sampled", 1.0),
        *saturated_loop("Rate limit too, sampled", 1.0, 2.0),
        *saturated_loop("Saturated loop, continuous", 0.0),
        *saturated_loop("Rate limit too, continuous", 0.0, 2.0),
        *saturated_loop("Ramps, both limits, sampled", 1.0, 2.0, ramps),
        *saturated_loop("Waves, both limits, sampled", 1.0, 2.0, waves),
        *saturated_loop("Ramps, both limits, continuous", 0.0, 2.0, ramps),
        *saturated_loop("Waves, both limits, continuous", 0.0, 2.0, waves),
    ]


def whole_tune() -> list[Row]:
    """A PI for exp(-s)/(8 s + 1). The peer starts from the same SIMC gains, in the same log box."""
    G, cost = ct.tf(1, [8, 1]), (IAE("setpoint") / 2.17 + IAE("load") / 1.13) / 2
    plant, specs = Plant(G, delay=1), [Ms() <= 1.59]
    t, omega = np.linspace(0, 80, 2001), np.geomspace(0.01, 100, 500)

    def peer() -> PI:
        model, start = G * ct.tf(*ct.pade(1, 5)), np.log([4, 0.5])

        def objective(x: np.ndarray) -> float:
            K = ct.tf(np.exp(x), [1, 0])
            paths = ct.feedback(1, model * K), ct.feedback(model, K)
            areas = [np.trapezoid(np.abs(ct.step_response(path, t).outputs), t) for path in paths]
            return np.log((areas[0] / 2.17 + areas[1] / 1.13) / 2)

        def peak(x: np.ndarray) -> float:
            return np.abs(ct.feedback(1, model * ct.tf(np.exp(x), [1, 0]))(1j * omega)).max()

        found = minimize(
            objective,
            start,
            method="COBYQA",
            bounds=[(x - np.log(10), x + np.log(10)) for x in start],
            constraints=NonlinearConstraint(peak, -np.inf, 1.59),
        )
        return PI(*np.exp(found.x))

    ours, design = seconds(lambda: tune(plant, PI(), cost, specs, progress=False))
    theirs, controller = seconds(peer)
    other = evaluate(plant, controller, cost, specs)
    agreement = " against ".join(f"{d.cost:.4f} at Ms {d.value(Ms()):.4f}" for d in (design, other))
    return [row("Whole tune, dead time", ours, theirs, agreement)]


def main() -> None:
    with threadpool_limits(1):
        rows = [*paper_cost(), *saturated_loops(), *whole_tune()]
    print_table(["", "ctrlopt, ms", "peer, ms", "times faster", "results"], rows)


if __name__ == "__main__":
    main()
