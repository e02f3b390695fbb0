"""Fit the logs of drawn plants and tune on the fits. Judge both on the plant that made each log.

    python -m benchmarks.from_logs [--seed 120] [--plants 200] [--details]

Seeds below 120 have been used in development. Report on the others.
"""

import argparse
import json
import time
import warnings

import pandas as pd

from ctrlopt.tuning import PI, PID, Plant, fit_plant, tune

from .designs import judge_design, summarise_designs
from .identification import judge_fit, summarise_fits
from .plants import DrawnCase, draw_case

CONTROLLERS = {"PI": PI, "PID": PID}


def run_case(case: DrawnCase) -> dict[str, dict[str, object]]:
    """A row for the fit, and one for each controller."""
    started = time.process_time()
    fit = fit_plant(case.log)
    fitting = time.process_time() - started
    rows = {"fit": judge_fit(case, fit) | {"seconds": fitting, "traits": case.traits}}
    truth = Plant((case.plant.num, case.plant.den), case.plant.delay)
    ideal = tune(truth, PI())
    for name, kind in CONTROLLERS.items():
        started = time.process_time()
        design = tune(fit, kind())
        seconds = fitting + time.process_time() - started
        rows[name] = judge_design(case, design, ideal) | {"seconds": seconds}
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=120)
    parser.add_argument("--plants", type=int, default=200)
    parser.add_argument("--rows", type=int, help="Of each log. By default, from 200 to 2,000.")
    parser.add_argument("--details", action="store_true", help="Print a row for each plant.")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The fit is poor")
    run_case(draw_case(0, 0))  # Loads the compiled loops.

    rows = []
    for index in range(options.plants):
        rows.append(run_case(draw_case(options.seed, index, options.rows)))
        if options.details:
            print(json.dumps({"plant": index} | rows[-1], default=float), flush=True)
    results = {name: pd.DataFrame([row[name] for row in rows]) for name in rows[0]}
    print(pd.Series(summarise_fits(results["fit"])).to_string())
    print(
        pd.DataFrame({name: summarise_designs(results[name]) for name in CONTROLLERS}).to_string()
    )


if __name__ == "__main__":
    main()
