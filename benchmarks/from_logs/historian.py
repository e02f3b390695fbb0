"""Tune on closed-loop logs that a historian has compressed, and judge on the true plant.

    python -m benchmarks.from_logs.historian [--seed 120] [--plants 30] [--regulating]

Each log has 2,000 scans. In every other loop the set-point acts through the integral alone, so the
output has no kick. With --regulating the set-point stands still, and no design should pass.
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from ctrlopt.tuning import PI, fit_plant, tune

from .designs import true_ms
from .plants import DrawnCase, draw_case

SCANS = 2000
# The compression's deviation, as a share of each signal's range.
DEVIATIONS = (0.005, 0.05)
# A historian archives a point after so many scans, whatever the signal does.
LONGEST_GAP = 300
TIME = "time [s]"


def swinging_door(values: np.ndarray, deviation: float) -> np.ndarray:
    """The scans that are archived. Straight lines between them miss no value by the deviation."""
    kept = [0]
    low, high = -np.inf, np.inf
    for scan in range(1, len(values)):
        slope = (values[scan] - values[kept[-1]]) / (scan - kept[-1])
        if not low <= slope <= high or scan - kept[-1] > LONGEST_GAP:
            kept.append(scan - 1)
            low, high = -np.inf, np.inf
        rise, run = values[scan] - values[kept[-1]], scan - kept[-1]
        low, high = max(low, (rise - deviation) / run), min(high, (rise + deviation) / run)
    return np.array([*kept, len(values) - 1])


def dead_band(values: np.ndarray, deviation: float) -> np.ndarray:
    """The scans that differ from the last archived one by more than the deviation."""
    kept = [0]
    for scan in range(1, len(values)):
        if abs(values[scan] - values[kept[-1]]) > deviation or scan - kept[-1] >= LONGEST_GAP:
            kept.append(scan)
    return np.array(kept)


def archived(log: pd.DataFrame, compress: Callable, share: float) -> pd.DataFrame:
    """The log with NaN for each value that the historian drops."""
    signals = log.set_index(TIME)
    kept = signals.apply(lambda tag: tag.iloc[compress(tag.to_numpy(), share * np.ptp(tag))])
    return kept.reindex(signals.index).reset_index()


def exports(log: pd.DataFrame, share: float) -> dict[str, pd.DataFrame]:
    door = archived(log, swinging_door, share)
    band = archived(log, dead_band, share)
    return {
        "every scan": log,
        "swinging door, raw": door.dropna(thresh=2),
        "swinging door, interpolated": door.interpolate(),
        "dead band, raw": band.dropna(thresh=2),
        "dead band, held": band.ffill(),
    }


def draw_exports(
    seed: int, plant: int, *, regulates: bool = False
) -> tuple[DrawnCase, dict[str, pd.DataFrame]]:
    index = 3 * plant + 2  # Those in closed loop.
    case = draw_case(seed, index, SCANS, weight=plant % 2, regulates=regulates)
    share = np.exp(np.random.default_rng([seed, plant]).uniform(*np.log(DEVIATIONS)))
    return case, exports(case.log, share)


def judged(case: DrawnCase, export: pd.DataFrame) -> dict[str, float]:
    """Of the PI, if it passes. It runs at the true scan period, whatever the design assumed."""
    try:
        fit = fit_plant(export)
    except ValueError:  # Too few points are left.
        return {}
    if fit.verdict == "poor" or not (design := tune(fit, PI())).success:
        return {}
    return {"Ms": true_ms(case.plant, design.params, case.dt), "ki": design.params["ki"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=120)
    parser.add_argument("--plants", type=int, default=30)
    parser.add_argument("--regulating", action="store_true")
    parser.add_argument("--details", action="store_true", help="Print a row for each export.")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The fit is poor")

    rows = []
    for plant in range(options.plants):
        case, by_name = draw_exports(options.seed, plant, regulates=options.regulating)
        for name, export in by_name.items():
            rows.append({"plant": plant, "export": name} | judged(case, export))
            if options.details:
                print(rows[-1], flush=True)
    results = pd.DataFrame(rows, columns=["plant", "export", "Ms", "ki"]).set_index("plant")
    results["ki"] /= results.loc[results["export"] == "every scan", "ki"].reindex(results.index)
    summary = {
        "passed": ("Ms", "count"),
        "true Ms > 1.7": ("Ms", lambda ms: (ms > 1.7).sum()),
        "most Ms": ("Ms", "max"),
        "median ki against every scan": ("ki", "median"),
    }
    print(results.groupby("export", sort=False).agg(**summary).round(2).to_string())


if __name__ == "__main__":
    main()
