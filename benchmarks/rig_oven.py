"""Tune a simulated noisy oven through the command line, from messy logs, in 24 runs.

python -m benchmarks.rig_oven [--seeds 10] [--first 0]

The oven is 0.6 exp(-15 s)/(150 s + 1) with a heater of 0 to 100 %. In each study one run trips,
and one is run with other gains than those asked for. Every command opens the study afresh; for
the first seed each is a process of its own, and is timed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from typer.testing import CliRunner

from ctrlopt.cli.app import app
from ctrlopt.cli.console import print_table
from ctrlopt.rig import example

AMBIENT, STEP, HORIZON, DELAY = 22.0, 40.0, 600, 15
SPECS = ["Overshoot < 2", "SettlingTime < 250"]
Command = Callable[..., Any]


def write_log(path: Path, kc: float, ti: float, rng: np.random.Generator, trip: int = 0) -> None:
    """One run as a German PLC would save it. It trips `trip` seconds after the step, if at all."""
    before = int(rng.integers(10, 40))
    gain, decay = 0.6 * (1 + 0.02 * rng.standard_normal()), np.exp(-1 / 150)
    start = datetime(2026, 3, 4, 8) + timedelta(seconds=float(rng.uniform(0, 3 * 86_400)))
    count = before + (trip or HORIZON + int(rng.integers(5, 60)))
    gaps = {k + i for k in rng.integers(count, size=3) for i in range(rng.integers(2, 12))}
    lines = ["Ofen 3, Halle B", "", "Zeit;Sollwert;Istwert;Stellwert", ";°C;°C;%"]
    rise, integral, draught, heat = 0.0, 0.0, 0.0, [0.0] * DELAY
    for k in range(count):
        setpoint = AMBIENT + STEP * (k >= before)
        measured = round(AMBIENT + rise + 0.15 * rng.standard_normal(), 1)
        wanted = kc * (setpoint - measured) + integral
        heat.append(min(max(wanted, 0.0), 100.0))
        integral += (kc * (setpoint - measured) + heat[-1] - wanted) / ti
        draught = 0.98 * draught + 0.05 * rng.standard_normal()
        rise = decay * rise + (1 - decay) * (gain * heat[k] + draught)
        if k not in gaps:
            stamp = start + timedelta(seconds=k + float(rng.uniform(-0.1, 0.1)))
            values = f"{setpoint:.1f};{measured:.1f};{heat[-1]:.1f}".replace(".", ",")
            lines.append(f"{f'{stamp:%d.%m.%Y %H:%M:%S,%f}'[:-3]};{values}")
    path.write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")


def in_process(*arguments: object) -> Any:
    answer = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(answer.stdout)


def study(folder: Path, seed: int, command: Command = in_process) -> dict[str, Any]:
    """The final status of one study."""
    rng, store, log = np.random.default_rng(seed), folder / f"{seed}.db", folder / "run.csv"
    (folder / "oven.toml").write_text(f"seed = {seed}\n{example()}", encoding="utf-8")
    command("create", folder / "oven.toml", store)
    tripping, mistyped = rng.choice(np.arange(2, 20), 2, replace=False)
    for number in range(24):
        gains, applied = command("ask", store)["params"], []
        if number == mistyped:
            gains["ti"] = round(gains["ti"] * 1.1, -1)
            applied = ["--applied", f"ti={gains['ti']}"]
        write_log(log, gains["kc"], gains["ti"], rng, trip=200 * (number == tripping))
        command("tell", store, log, *applied)
    return command("status", store)


def main() -> None:
    from ctrlopt.tuning import IAE, PI, Ms, Plant, evaluate, tune

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--no-processes", action="store_true", help="skip the timed processes")
    options = parser.parse_args()
    seconds = defaultdict(list)

    def as_process(*arguments: object) -> Any:
        line = [sys.executable, "-c", "from ctrlopt.cli.app import main; main()"]
        start = np.array([time.perf_counter(), sum(os.times()[2:4])])
        answer = subprocess.run([*line, *map(str, arguments), "--json"], capture_output=True)
        seconds[arguments[0]].append([time.perf_counter(), sum(os.times()[2:4])] - start)
        answer.check_returncode()
        return json.loads(answer.stdout)

    oven, hardware = Plant(([0.6], [150, 1]), DELAY), {"limits": (0, 100), "dt": 1}
    # A loose limit on Ms replaces tune's own of 1.6, which a rig has no means to check.
    goal = {"minimize": IAE(), "subject_to": [*SPECS, Ms() <= 10], "step": STEP, "horizon": HORIZON}
    optimum = tune(oven, PI(**hardware), **goal)

    def judged(gains: dict[str, float]) -> Any:
        return evaluate(oven, PI(kp=gains["kc"], ki=gains["kc"] / gains["ti"], **hardware), **goal)

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.first, options.first + options.seeds):
            timed = seed == options.first and not options.no_processes
            status = study(Path(folder), seed, as_process if timed else in_process)
            best, gain = judged(status["best"]), status["gain"]
            unstable = sum(not judged(run["params"]).stable for run in status["runs"])
            true_gain = judged(status["present"]).cost - best.cost
            rows.append(
                [
                    *(seed, *status["best"].values(), best.cost / optimum.cost, best.success),
                    *(best.checks[-1].value, unstable, status["violations"]),
                    f"{gain['low']:.0f} to {gain['high']:.0f}",
                    round(true_gain),
                ]
            )
    header = ["Seed", "Kc", "Ti", "IAE/best", "Specs", "Ms", "Unstable", "Aborts", "Gain", "True"]
    print_table(header, rows, f"With the model, tune finds IAE {optimum.cost:.0f}")
    print(f"Median IAE over the optimum's: {np.median([row[3] for row in rows]):.3f}")
    for name, times in seconds.items():
        wall, cpu = np.median(times, axis=0)
        print(f"ctrlopt {name}: {wall:.2f} s, and {cpu:.2f} s of CPU (median of {len(times)})")


if __name__ == "__main__":
    main()
