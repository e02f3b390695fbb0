"""The CPU time of `ask` and `tell` as commands, in a study on a model that has many long logs."""

import argparse
import resource
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import ctrlopt as co

from .sets import RIGS
from .studies import model_settings

# The earlier runs lie within this many e-folds of the present gains.
_SCATTER = 0.5


def cpu_seconds(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=20)
    parser.add_argument("--rows", type=int, default=10_000)
    options = parser.parse_args()
    oven = RIGS["oven"]
    rig = replace(oven, dt=oven.horizon / options.rows)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = folder / "rig.db"
        study = co.Rig.create(store=store, **model_settings(rig))
        (folder / "logs").mkdir()
        for _ in range(options.logs - 2):
            gains = rig.scaled_gains(rng.uniform(-_SCATTER, _SCATTER, 2))
            kc, ti = (round(float(gain), 2) for gain in gains.values())
            log = rig.log({"kc": kc, "ti": ti}, rng)
            log.to_csv(folder / "logs" / f"kc{kc}_ti{ti}.csv", index=False)
        study.import_runs(folder / "logs")
        study.tell(rig.log(rig.present, rng), applied=rig.present)
        ask = cpu_seconds("ctrlopt", "ask", store)
        rig.log(study.ask().params, rng).to_csv(folder / "run.csv", index=False)
        tell = cpu_seconds("ctrlopt", "tell", store, folder / "run.csv")
        imports = cpu_seconds("python", "-c", "import numba, pandas, scipy.optimize")
    print(f"ask {ask:.1f} s, tell {tell:.1f} s; importing Numba, pandas and SciPy {imports:.1f} s")


if __name__ == "__main__":
    main()
