"""Tune a simulated noisy oven through the command line, from messy logs, in 24 runs.

python -m benchmarks.rigs.oven [--seeds 10] [--first 0]

The oven is 0.6 exp(-15 s)/(150 s + 1) with a heater of 0 to 100 %. In each study one run trips,
and one is run with other gains than those asked for. Every command opens the study afresh; for
the first seed each is a process of its own, and is timed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from typer.testing import CliRunner

from ctrlopt.cli.app import app
from ctrlopt.cli.console import print_table
from ctrlopt.rig import example

# The oven, sampled once a second. Temperatures are in °C, and the heater is in per cent.
GAIN = 0.6
TIME_CONSTANT = 150
DELAY = 15
AMBIENT = 22.0
HEATER_LIMITS = (0.0, 100.0)
GAIN_SCATTER = 0.02  # From run to run, as a share of the gain.
SENSOR_NOISE = 0.15
# A draught is white noise of this size through a first-order filter with this pole.
DRAUGHT_NOISE = 0.05
DRAUGHT_POLE = 0.98

# The study, as in the example's settings.
STEP = 40.0
HORIZON = 600
RUNS = 24
SPECS = ["Overshoot < 2", "SettlingTime < 250"]
TRIPS_AFTER = 200

LOG_HEADER = ["Ofen 3, Halle B", "", "Zeit;Sollwert;Istwert;Stellwert", ";°C;°C;%"]
LOG_GAPS = 3
CLOCK_JITTER = 0.1

# Takes the words of a command line, and gives what it prints with --json.
Command = Callable[..., Any]


def careful_example() -> str:
    """The example's settings without what needs a model."""
    text = re.sub(r"(?m)^# What the parameters mean.*\n(.+\n)+\n", "", example())
    return 'method = "careful"\n' + text.replace(', "Ms <= 1.8"', "")


def write_log(path: Path, kc: float, ti: float, rng: np.random.Generator, trip: int = 0) -> None:
    """One run as a German PLC would save it. It trips `trip` seconds after the step, if at all."""
    step_time = int(rng.integers(10, 40))
    gain = GAIN * (1 + GAIN_SCATTER * rng.standard_normal())
    start = datetime(2026, 3, 4, 8) + timedelta(days=float(rng.uniform(0, 3)))
    duration = step_time + (trip or HORIZON + int(rng.integers(5, 60)))
    unlogged: set[int] = set()
    for first in rng.integers(duration, size=LOG_GAPS):
        unlogged.update(range(first, first + rng.integers(2, 12)))

    pole = np.exp(-1 / TIME_CONSTANT)
    above_ambient = 0.0
    integral = 0.0
    draught = 0.0
    heater = [0.0] * DELAY  # Its past, so that entry k is the one that acts at second k.
    lines = list(LOG_HEADER)
    for second in range(duration):
        setpoint = AMBIENT + STEP if second >= step_time else AMBIENT
        measured = round(AMBIENT + above_ambient + SENSOR_NOISE * rng.standard_normal(), 1)
        proportional = kc * (setpoint - measured)
        wanted = proportional + integral
        output = min(max(wanted, HEATER_LIMITS[0]), HEATER_LIMITS[1])
        integral += (proportional + output - wanted) / ti  # Anti-windup by back-calculation.
        heater.append(output)
        draught = DRAUGHT_POLE * draught + DRAUGHT_NOISE * rng.standard_normal()
        above_ambient = pole * above_ambient + (1 - pole) * (gain * heater[second] + draught)
        if second not in unlogged:
            jitter = float(rng.uniform(-CLOCK_JITTER, CLOCK_JITTER))
            moment = start + timedelta(seconds=second + jitter)
            lines.append(_log_line(moment, [setpoint, measured, output]))
    path.write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")


def _log_line(moment: datetime, values: list[float]) -> str:
    stamp = f"{moment:%d.%m.%Y %H:%M:%S},{moment.microsecond // 1000:03d}"
    cells = [f"{value:.1f}".replace(".", ",") for value in values]
    return ";".join([stamp, *cells])


def in_process(*arguments: object) -> Any:
    answer = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(answer.stdout)


class TimedProcesses:
    """Runs each command as a process of its own, and keeps its times by the command's name."""

    def __init__(self) -> None:
        self.wall: dict[object, list[float]] = defaultdict(list)
        self.cpu: dict[object, list[float]] = defaultdict(list)

    def __call__(self, *arguments: object) -> Any:
        program = [sys.executable, "-c", "from ctrlopt.cli.app import main; main()"]
        wall_before = time.perf_counter()
        cpu_before = _cpu_time_of_children()
        answer = subprocess.run(
            [*program, *map(str, arguments), "--json"], capture_output=True, check=True
        )
        self.wall[arguments[0]].append(time.perf_counter() - wall_before)
        self.cpu[arguments[0]].append(_cpu_time_of_children() - cpu_before)
        return json.loads(answer.stdout)

    def print_medians(self) -> None:
        for name, times in self.wall.items():
            wall = np.median(times)
            cpu = np.median(self.cpu[name])
            print(f"ctrlopt {name}: {wall:.2f} s, and {cpu:.2f} s of CPU (median of {len(times)})")


def _cpu_time_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def study(folder: Path, seed: int, command: Command = in_process) -> dict[str, Any]:
    """The final status of one study."""
    rng = np.random.default_rng(seed)
    settings = folder / "oven.toml"
    store = folder / f"{seed}.db"
    log = folder / "run.csv"
    settings.write_text(f"seed = {seed}\n{careful_example()}", encoding="utf-8")
    command("create", settings, store)
    # Both mishaps come in the search: after the first two runs, and before the four repeats.
    tripping, mistyped = rng.choice(np.arange(2, RUNS - 4), 2, replace=False)
    for number in range(RUNS):
        gains = command("ask", store)["params"]
        options = []
        if number == mistyped:
            gains["ti"] = round(gains["ti"] * 1.1, -1)
            options = ["--applied", f"ti={gains['ti']}"]
        trip = TRIPS_AFTER if number == tripping else 0
        write_log(log, gains["kc"], gains["ti"], rng, trip)
        command("tell", store, log, *options)
    return command("status", store)


class TrueOven:
    """Judges gains on the oven's model, which the rig never sees."""

    def __init__(self) -> None:
        from ctrlopt.tuning import IAE, PI, Ms, Plant, tune

        self._plant = Plant(([GAIN], [TIME_CONSTANT, 1]), DELAY)
        self._hardware = {"limits": HEATER_LIMITS, "dt": 1}
        # A loose limit on Ms replaces tune's own of 1.6, which a rig has no means to check.
        specs = [*SPECS, Ms() <= 10]
        self._goal = {"minimize": IAE(), "subject_to": specs, "step": STEP, "horizon": HORIZON}
        self.least_cost = tune(self._plant, PI(**self._hardware), **self._goal).cost

    def design(self, gains: dict[str, float]) -> Any:
        from ctrlopt.tuning import PI, evaluate

        controller = PI(kp=gains["kc"], ki=gains["kc"] / gains["ti"], **self._hardware)
        return evaluate(self._plant, controller, **self._goal)


class StudyScore(NamedTuple):
    """A row of the table, in the order of `HEADER`."""

    seed: int
    kc: float
    ti: float
    cost_ratio: float
    meets_specs: bool
    ms: float
    unstable_runs: int
    violations: int
    claimed_gain: str
    true_gain: int


HEADER = ["Seed", "Kc", "Ti", "IAE/best", "Specs", "Ms", "Unstable", "Aborts", "Gain", "True"]


def score(seed: int, status: dict[str, Any], oven: TrueOven) -> StudyScore:
    best = oven.design(status["best"])
    present = oven.design(status["present"])
    return StudyScore(
        seed=seed,
        kc=status["best"]["kc"],
        ti=status["best"]["ti"],
        cost_ratio=best.cost / oven.least_cost,
        meets_specs=best.success,
        ms=best.checks[-1].value,
        unstable_runs=sum(not oven.design(run["params"]).stable for run in status["runs"]),
        violations=status["violations"],
        claimed_gain=f"{status['gain']['low']:.0f} to {status['gain']['high']:.0f}",
        true_gain=round(present.cost - best.cost),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--no-processes", action="store_true", help="skip the timed processes")
    options = parser.parse_args()

    oven = TrueOven()
    processes = TimedProcesses()
    scores = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.first, options.first + options.seeds):
            timed = seed == options.first and not options.no_processes
            status = study(Path(folder), seed, processes if timed else in_process)
            scores.append(score(seed, status, oven))
    print_table(HEADER, scores, f"With the model, tune finds IAE {oven.least_cost:.0f}")
    median = np.median([each.cost_ratio for each in scores])
    print(f"Median IAE over the optimum's: {median:.3f}")
    processes.print_medians()


if __name__ == "__main__":
    main()
