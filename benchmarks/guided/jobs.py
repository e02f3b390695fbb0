"""The race's problems, each with cheap models that are wrong in several ways.

The constants of the guided search were chosen on `PRACTICE`. `HELD_OUT` only reports.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import ctrlopt as co
from benchmarks.race import more_problems, problems
from benchmarks.race.constrained import CONSTRAINED, delayed, rational
from benchmarks.race.more_problems import cascade, delayed_loop, rational_loop
from benchmarks.race.scoring import TARGETS, targets

KINDS = ["shifted", "biased", "missing", "useless", "misleading"]
SHIFT = 0.08
# A biased plant has this much more gain, and its lags are shorter by the same factor.
BIAS = 1.2
# A biased test function is tilted by this share of its gap across each side of the box.
TILT = 0.3
# With constraints, the targets lie these shares above the best feasible cost.
CONSTRAINED_TARGETS = np.array([0.1, 0.01, 0.003])

RACE = problems.PROBLEMS | more_problems.PRACTICE | more_problems.HELD_OUT
Function = Callable[[np.ndarray], co.Outcome]


@dataclass(frozen=True)
class Job:
    """`models` has those that know the plant. The other kinds are made from `truth`."""

    bounds: list[tuple[float, float]]
    truth: Function
    targets: np.ndarray
    tracks: tuple[str, ...]
    models: dict[str, Function] = field(default_factory=dict)

    def model(self, kind: str, seed: int) -> Function | None:
        """None if the job has no model of this kind."""
        low, high = np.transpose(self.bounds)
        rng = np.random.default_rng([seed, 2])
        if kind == "shifted":
            shift = SHIFT * (high - low) * rng.choice([-1, 1], len(low))
            return lambda x: self.truth(x + shift)
        if kind == "misleading":  # Everything lies on the opposite side of the box.
            return lambda x: self.truth(low + high - x)
        if kind == "useless":
            unrelated = _unrelated(self.truth((low + high) / 2), len(low), rng)
            return lambda x: unrelated((x - low) / (high - low))
        return self.models.get(kind)


def _unrelated(like: co.Outcome, dimension: int, rng: np.random.Generator) -> Function:
    """A smooth function of the unit cube, with a signal and constraints like this outcome's."""
    samples = 20 if like.signal is None else len(like.signal)
    waves = np.cos(np.outer(np.linspace(0, np.pi, samples), np.arange(dimension + 1)))
    turn = rng.normal(size=(dimension, dimension))
    optimum = rng.random(dimension)
    normals = rng.normal(size=(len(like.named_constraints), dimension))

    def outcome(point: np.ndarray) -> co.Outcome:
        signal = waves @ np.append(0.3, np.tanh(turn @ (point - optimum)))
        return co.Outcome(residuals=signal, power=like.power, constraints=normals @ (point - 0.5))

    return outcome


def _loop(name: str, *, log: bool, biased: Callable, missing: Callable) -> Job:
    """`biased` and `missing` give the error signal from the gains themselves."""
    problem = RACE[name]

    def outcome(signal: Callable, log: bool) -> Function:
        return lambda x: co.Outcome(residuals=signal(np.exp(x) if log else x), power=problem.power)

    models = {"biased": outcome(biased, log), "missing": outcome(missing, log)}
    truth = outcome(problem.signal, log=False)
    return Job(problem.bounds, truth, targets(name), ("cost", "signal"), models)


def _quicker(polynomial) -> np.ndarray:
    """p(s / BIAS): every time constant is shorter by that factor."""
    return np.divide(polynomial, BIAS ** np.arange(len(polynomial))[::-1])


def _rational(name: str, *, log: bool, num, den, reduced, dt: float, load: float) -> Job:
    loop = partial(rational_loop, dt=dt, load=load)
    biased = partial(loop, num=BIAS * _quicker(num), den=_quicker(den))
    return _loop(name, log=log, biased=biased, missing=partial(loop, num=num, den=reduced))


def _delayed(name: str, *, log: bool, lags, delay: int, limit: float, effort: float) -> Job:
    """What is missing is the actuator's limit, and the last lag, half of which becomes delay."""

    def signal(values, *, lags, delay, limit, gain=1.0):
        gains = np.array([1.0, 0.0, 0.0, 1.0])
        gains[: len(values)] = values
        gains[:3] *= gain
        return delayed_loop(gains, np.array(lags, float), delay, limit * gain, effort / gain)

    biased = partial(signal, lags=np.divide(lags, BIAS), delay=delay, limit=limit, gain=BIAS)
    reduced = [*lags[:-2], lags[-2] + lags[-1] / 2] if len(lags) > 1 else [lags[0] / 2]
    missing = partial(signal, lags=reduced, delay=delay + round(5 * lags[-1]), limit=np.inf)
    return _loop(name, log=log, biased=biased, missing=missing)


def _cascade(name: str, inner: float, outer: float) -> Job:
    """What is missing is most of the inner loop's lag."""
    return _loop(
        name,
        log=True,
        biased=lambda gains: cascade(np.log(gains), inner / BIAS, outer / BIAS),
        missing=lambda gains: cascade(np.log(gains), inner / 2, outer),
    )


def _function(name: str) -> Job:
    """Its biased model is on another scale, and tilted."""
    problem = RACE[name]
    low, high = np.transpose(problem.bounds)
    best, typical = TARGETS.loc[name]
    slope = TILT * (typical - best) * (-1.0) ** np.arange(len(low)) / (high - low)
    models = {"biased": lambda x: co.Outcome(50 * (problem.cost(x) + slope @ x) + 7)}
    return Job(
        problem.bounds, lambda x: co.Outcome(problem.cost(x)), targets(name), ("cost",), models
    )


def _constrained(name: str, **models: Callable) -> Job:
    problem = CONSTRAINED[name]

    def outcome(evaluate: Callable) -> Function:
        def function(x: np.ndarray) -> co.Outcome:
            cost, constraints = evaluate(x)
            return co.Outcome(cost, constraints=constraints)

        return function

    wanted = problem.best * (1 + CONSTRAINED_TARGETS)
    outcomes = {kind: outcome(evaluate) for kind, evaluate in models.items()}
    return Job(problem.bounds, outcome(problem.evaluate), wanted, ("constraints",), outcomes)


def _robust(name: str, *, den, reduced, **limits: float) -> Job:
    return _constrained(
        name,
        biased=partial(rational, den=_quicker(den) / BIAS, **limits),
        missing=partial(rational, den=reduced, **limits),
    )


_CUBIC = [1, 3, 3, 1]
PRACTICE = {
    "pi_zero": _rational(
        "pi_zero", log=False, num=[-1, 1], den=_CUBIC, reduced=[2.25, 3, 1], dt=0.2, load=1
    ),
    "pid_resonant": _rational(
        "pid_resonant",
        log=True,
        num=[1],
        den=[0.5, 1.2, 0.9, 1],
        reduced=[1.2, 0.5, 1],
        dt=0.1,
        load=2,
    ),
    "pid_integrator": _rational(
        "pid_integrator",
        log=False,
        num=[1],
        den=[0.2, 1.2, 1, 0],
        reduced=[1.2, 1, 0],
        dt=0.1,
        load=1,
    ),
    "pid_delay": _delayed("pid_delay", log=True, lags=[4, 1], delay=10, limit=9.0, effort=0.01),
    "pid_weight": _delayed(
        "pid_weight", log=False, lags=[2, 1, 0.5], delay=6, limit=3.0, effort=0.05
    ),
    "cascade": _cascade("cascade", 1.5, 12.0),
    **{name: _function(name) for name in ["branin", "rosenbrock2", "sector3", "ellipsoid5"]},
    "hartmann6": _function("hartmann6"),
    "three_lags": _robust("three_lags", den=_CUBIC, reduced=[2.25, 3, 1], ms=1.4),
    "integrator": _robust("integrator", den=[1, 2, 1, 0], reduced=[2, 1, 0], ms=2),
    "three_lags_pid": _robust("three_lags_pid", den=_CUBIC, reduced=[0.5, 2.6, 3, 1], ms=1.4),
}
HELD_OUT = {
    "pi_delay": _delayed("pi_delay", log=True, lags=[1], delay=20, limit=9.0, effort=0.0),
    "pid_unstable": _rational(
        "pid_unstable",
        log=True,
        num=[1],
        den=[0.03, 0.37, 0.6, -1],
        reduced=[0.4, 0.6, -1],
        dt=0.05,
        load=3,
    ),
    "pid_fifth": _rational(
        "pid_fifth",
        log=False,
        num=[1],
        den=[1, 5, 10, 10, 5, 1],
        reduced=np.poly([-0.8] * 4) / 0.8**4,
        dt=0.25,
        load=1,
    ),
    "pid_limited": _delayed("pid_limited", log=True, lags=[6, 2], delay=4, limit=2.0, effort=0.02),
    "cascade_slow": _cascade("cascade_slow", 2.5, 20.0),
    **{
        name: _function(name)
        for name in ["beale", "ellipsoid3_bounds", "styblinski3", "ridge4", "rosenbrock6"]
    },
    "unstable": _robust("unstable", den=[0.1, 0.9, -1], reduced=[1, -1], ms=1.4, mt=1.4),
    "lag_and_delay": _constrained(
        "lag_and_delay", biased=partial(delayed, lag=8 / BIAS, references=(2.17, 1.13), ms=1.59)
    ),
}
SETS = {"practice": PRACTICE, "held-out": HELD_OUT}
