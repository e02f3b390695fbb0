"""Time and peak memory of every feature, through Python and both command lines.

    python -m benchmarks.everything [--large] [--cpu] [WORD ...]

Each run is a process of its own, so its time includes Python's start and all imports. A cold run
has an empty Numba cache; if it fills the cache, a warm run follows, which must compile nothing.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Case:
    """`job` is a command line or a call in `workloads`, where {n} stands for the size."""

    name: str
    job: str
    usual: int | None = None
    large: int | None = None
    prepare: str = ""

    def size(self, large: bool) -> int | None:
        return (self.large or 10 * self.usual) if large and self.usual else self.usual


def command_case(job: str, what: str = "", *sizes: int, prepare: str = "") -> Case:
    words = " ".join(job.split()[:2])
    return Case(f"`{words}`{what and ': '}{what}", job, *sizes, prepare=prepare)


START_UP = [
    Case("`import scipy.optimize`, the yardstick", "python -c 'import scipy.optimize'"),
    Case("`import ctrlopt`", "python -c 'import ctrlopt'"),
    Case("`import sring`", "python -c 'import sring'"),
    command_case("ctrlopt --help"),
    command_case("sring --help"),
]
RUNS, STUDY, SPEC = "write_runs({n})", "write_study({n})", "write_spec({n})"
LOG, RIG = "write_log({n})", "write_rig({n})"
FEATURES = [
    *(
        Case(f"`minimize`, {method}: evaluations", f"search({{n}}, method='{method}')", 100)
        for method in ("auto", "bo", "nnsgo", "spo", "random")
    ),
    Case("`minimize`, SPO with a forest: evaluations", "search_with_forest({n})", 50),
    Case("`minimize`, careful: evaluations", "search({n}, method='careful', x0=[1] * 6)", 30),
    Case("`minimize`, noisy: evaluations", "search_with_noise({n})", 100),
    Case("`minimize`, signal and constraints: evaluations", "search_with_signal({n})", 60),
    Case("`minimize`, 100 evaluations: parameters", "search(100, dimension={n})", 10),
    Case("`minimize`, 2 workers: evaluations", "search({n}, workers=2)", 50),
    Case("`minimize`, 20 more: earlier rows", "search(20, data='runs.csv')", 1000, prepare=RUNS),
    Case("Store, write: trials", STUDY, 1000),
    Case("Store, reopen: trials", "reopen_study({n})", 1000, prepare=STUDY),
    Case("`importance`: rows", "importance({n})", 200, prepare=RUNS),
    Case("`report`: trials", "report({n})", 100, prepare=STUDY),
    Case("`compare`, 3 methods: repeats", "compare({n})", 3),
    Case("Read a log: rows", "read_log({n})", 1_000_000, prepare=LOG),
    Case("`tune`, PID: order of the plant", "tune_high_order({n})", 8),
    Case("`tune`, coupled PIs: loops", "tune_coupled({n})", 2, 6),
    Case("`tune`, nonlinear: operating points", "tune_nonlinear({n})", 3),
    Case("`tune`, family: plants", "tune_family({n})", 50, 200),
    Case("`tune`, `Structure`: order of the plant", "tune_structure({n})", 4),
    Case("`Ring.cost`: policies", "ring_costs({n})", 10_000),
    Case("`exact_cost` and `optimal_policy`: sites", "ring_exact({n})", 9, 12),
    command_case("ctrlopt demo --budget {n}", "evaluations", 100),
    command_case("ctrlopt tune loop.toml", "plants", 1, prepare=SPEC),
    command_case("ctrlopt check loop.toml", "plants", 1, prepare=SPEC),
    command_case("ctrlopt fit log.csv", "rows", 10_000, prepare=LOG),
    command_case("ctrlopt ask rig.db", "earlier runs", 24, prepare=RIG),
    command_case(
        "ctrlopt tell rig.db log.csv --applied kc=2 --applied ti=160",
        "rows",
        100_000,
        prepare="write_rig_and_log({n})",
    ),
    command_case("ctrlopt status rig.db", "runs", 24, prepare=RIG),
    command_case("ctrlopt report runs.csv", "rows", 200, prepare=RUNS),
    command_case("sring simulate balance --p 0.27 --steps {n}", "steps", 100_000),
    command_case("sring tune --p 0.27 --budget {n}", "evaluations", 200),
    command_case("sring compare greedy balance optimal --p 0.27 --days {n}", "days", 100),
]


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float


def measure(job: str, folder: Path, cache: Path, options: argparse.Namespace) -> Usage:
    program, *arguments = shlex.split(job)
    if "(" in program:
        command = [sys.executable, "-c", f"from benchmarks.workloads import *; {job}"]
    else:
        command = [str(Path(sys.executable).with_name(program)), *arguments]
    env = {**os.environ, "NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(ROOT)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
        deadline = threading.Timer(options.timeout, process.kill)
        deadline.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            deadline.cancel()
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if seconds >= options.timeout:
            raise ChildProcessError(f"over {options.timeout:g} s")
        if process.returncode:
            output.seek(0)
            print(output.read(), file=sys.stderr)
            raise ChildProcessError(f"exit status {process.returncode}")
    units_per_megabyte = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Usage(cpu_seconds if options.cpu else seconds, usage.ru_maxrss / units_per_megabyte)


def cold_and_warm(case: Case, scratch: Path, options: argparse.Namespace) -> list[str]:
    size = case.size(options.large)
    inputs, cache = scratch / "inputs", scratch / "cache"
    inputs.mkdir()
    if case.prepare:
        try:
            measure(case.prepare.format(n=size), inputs, scratch / "other cache", options)
        except ChildProcessError as error:
            raise ChildProcessError(f"making the input: {error}") from error

    def run() -> Usage:
        folder = shutil.copytree(inputs, tempfile.mkdtemp(dir=scratch), dirs_exist_ok=True)
        return measure(case.job.format(n=size), Path(folder), cache, options)

    def compiled() -> set[Path]:
        return set(cache.rglob("*.nbc"))

    cold = warm = run()
    if case in START_UP:
        warm = min(run(), run(), key=lambda usage: usage.seconds)
    elif after_cold := compiled():
        warm = run()
        if compiled() != after_cold:
            raise ChildProcessError("the second run compiled")
    first = f"{cold.seconds:.1f}" if compiled() else ""
    return [f"{warm.seconds:.2f}", first, f"{warm.megabytes:.0f}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose name has one of these")
    parser.add_argument("--large", action="store_true", help="ten times the usual size")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each run")
    options = parser.parse_args()

    print("| Job | Size | Warm, s | Cold, s | Peak, MB |\n|---|--:|--:|--:|--:|")
    failed = False
    for case in FEATURES if options.large else START_UP + FEATURES:
        if options.words and not any(word in case.name for word in options.words):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            try:
                cells = cold_and_warm(case, Path(scratch), options)
            except ChildProcessError as error:
                cells, failed = [str(error), "", ""], True
        size = f"{case.size(options.large):,}" if case.usual else ""
        print("|", " | ".join([case.name, size, *cells]), "|", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
