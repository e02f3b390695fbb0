"""Run the model-free peers.

python -m benchmarks.rigs.peers [race] --peer cobyqa [--seeds 5]

It prints rows of peers.csv. The peers are favoured: after each run they are told its true Ms and
overshoot, which no log shows. The rows of `careful_0.1` and `auto_0.1` are `careful` and `auto`
with ctrlopt 0.1 installed. Optuna's GP needs `optuna` and `torch`, and has three seeds.
"""

import csv
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import NonlinearConstraint, minimize

import ctrlopt as co

from .optima import recorded_optima
from .options import chosen_rigs, rig_parser
from .scoring import BUDGET, MS, Course, harmful_runs, score
from .simulator import SAMPLES_BEFORE_STEP, SPAN, SimulatedRig

_REACH = np.log(SPAN)
# An overshoot's excess is cut at the first, and divided by the second to be of order one.
_LARGEST_EXCESS = 200
_EXCESS_SCALE = 20
_COBYQA_RADIUS = 0.5
_OPTUNA_STARTUP_TRIALS = 4


class Measured(NamedTuple):
    """One run's error signal, and its limits, which hold at <= 0."""

    error: np.ndarray
    ms: float
    overshoot: float
    abort: float

    @property
    def log_iae(self) -> float:
        return np.log(np.abs(self.error).sum())

    @property
    def specs(self) -> list[float]:
        return [self.ms, self.overshoot]


class Experiments:
    """Runs at x, the logarithms of the gains over the present ones.

    The advice is the cheapest run that met the specs, or else the closest miss.
    """

    def __init__(self, rig: SimulatedRig, seed: int) -> None:
        self.rig = rig
        self.course = Course()
        self._rng = np.random.default_rng(seed)
        self._seen: dict[tuple[float, ...], Measured] = {}

    def run(self, x: Sequence[float]) -> Measured:
        rig = self.rig
        gains = rig.scaled_gains(x)
        log = rig.log(gains, self._rng)
        truth = rig.truth(gains)
        measured = Measured(
            error=(log.setpoint - log.measurement).to_numpy()[SAMPLES_BEFORE_STEP:] * rig.dt,
            ms=1 - MS / truth.ms,
            overshoot=min(truth.overshoot - rig.overshoot, _LARGEST_EXCESS) / _EXCESS_SCALE,
            abort=min(truth.overshoot - rig.abort, _LARGEST_EXCESS) / _EXCESS_SCALE,
        )
        self._seen[tuple(x)] = measured
        self.course.ran.append(gains)
        self.course.advice.append(rig.scaled_gains(min(self._seen, key=self._rank)))
        return measured

    def run_once(self, x: Sequence[float]) -> Measured:
        """A point that was run before costs no experiment."""
        return self._seen.get(tuple(x)) or self.run(x)

    def _rank(self, x: tuple[float, ...]) -> tuple[float, float]:
        return max(0, *self._seen[x].specs), self._seen[x].log_iae


def cobyqa(experiments: Experiments, seed: int) -> None:
    dimension = len(experiments.rig.present)
    minimize(
        lambda x: experiments.run_once(x).log_iae,
        np.zeros(dimension),
        method="COBYQA",
        bounds=[(-_REACH, _REACH)] * dimension,
        constraints=NonlinearConstraint(lambda x: experiments.run_once(x).specs, -np.inf, 0),
        options={"maxfev": BUDGET, "initial_tr_radius": _COBYQA_RADIUS},
    )


def optuna_gp(experiments: Experiments, seed: int) -> None:
    import optuna

    names = experiments.rig.present

    def objective(trial: Any) -> float:
        x = [trial.suggest_float(name, -_REACH, _REACH) for name in names]
        measured = experiments.run_once(x)
        trial.set_user_attr("specs", measured.specs)
        return measured.log_iae

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.GPSampler(
        seed=seed,
        n_startup_trials=_OPTUNA_STARTUP_TRIALS,
        constraints_func=lambda trial: trial.user_attrs["specs"],
    )
    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial(dict.fromkeys(names, 0.0))
    study.optimize(objective, n_trials=BUDGET)


def black_box(method: Any, experiments: Experiments, seed: int) -> None:
    """One of ctrlopt's methods on a plain study, which advises by its own models."""
    rig = experiments.rig
    factors = {name: co.Real(1 / SPAN, SPAN, log=True) for name in rig.present}
    start = dict.fromkeys(factors, 1.0)
    study = co.Study(factors, x0=start, method=method, noisy=True, budget=BUDGET, seed=seed)
    for _ in range(BUDGET):
        trial = study.ask()
        limits = experiments.run(np.log(trial.x))._asdict()
        error = limits.pop("error")
        study.tell(trial, co.Outcome(residuals=error, power=1, constraints=limits))
        experiments.course.advice[-1] = rig.scaled_gains(np.log(study.result().x))


PEERS = {
    "cobyqa": cobyqa,
    "optuna_gp": optuna_gp,
    "careful": partial(black_box, co.Careful(specs=["ms", "overshoot"])),
    "auto": partial(black_box, "auto"),
}


def recorded_scores() -> dict[str, dict[str, list[int]]]:
    """The score of each recorded study, by peer and then by rig."""
    scores = defaultdict(lambda: defaultdict(list))
    with Path(__file__).with_suffix(".csv").open() as file:
        for row in csv.DictReader(file):
            scores[row["peer"]][row["rig"]].append(int(row["score"]))
    return scores


def main() -> None:
    parser = rig_parser(__doc__)
    parser.add_argument("--peer", choices=PEERS, required=True)
    options = parser.parse_args()

    optima = recorded_optima()
    for name, rig in chosen_rigs(options.rigs).items():
        for seed in range(options.seeds):
            experiments = Experiments(rig, seed)
            PEERS[options.peer](experiments, seed)
            course = experiments.course
            cells = [score(rig, course, optima[name]), harmful_runs(rig, course), len(course.ran)]
            print(options.peer, name, seed, *cells, sep=",", flush=True)


if __name__ == "__main__":
    main()
