"""Fit the logs of drawn plants, and judge each fit on the plant that made its log.

    python -m benchmarks.from_logs [--seed 102] [--plants 200] [--details]

Seeds below 102 have been used in development. Report on the others.
"""

import argparse
import time
import warnings

import pandas as pd

from ctrlopt.tuning import fit_plant

from .identification import judge_fit, summarise_fits
from .plants import draw_case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=102)
    parser.add_argument("--plants", type=int, default=200)
    parser.add_argument("--rows", type=int, help="Of each log. By default, from 200 to 2,000.")
    parser.add_argument("--details", action="store_true", help="Print a row for each plant.")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The fit is poor")
    fit_plant(draw_case(0, 0).log)  # Loads the compiled loops.

    rows = []
    for index in range(options.plants):
        case = draw_case(options.seed, index, options.rows)
        started = time.process_time()
        fit = fit_plant(case.log)
        seconds = time.process_time() - started
        rows.append(judge_fit(case, fit) | {"seconds": seconds, "traits": case.traits})

    results = pd.DataFrame(rows)
    if options.details:
        print(results.to_string(float_format="{:.3g}".format))
    summary = summarise_fits(results)
    seconds = results["seconds"]
    summary["CPU seconds a fit, median and most"] = f"{seconds.median():.2f}, {seconds.max():.2f}"
    print(pd.Series(summary).to_string())


if __name__ == "__main__":
    main()
