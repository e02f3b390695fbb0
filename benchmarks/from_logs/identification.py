"""How a fit compares with the plant that made its log."""

import numpy as np
import pandas as pd

from .plants import DrawnCase

# A PI loop with the usual margins crosses over near where the plant and its hold lag by this much.
CROSSOVER_PHASE = -120
GAIN_TOLERANCE = 0.1


def judge_fit(case: DrawnCase, fit) -> dict[str, object]:
    """One row of the results."""
    plant = case.plant
    omega = plant.frequency_at(CROSSOVER_PHASE, case.dt)
    phases = fit.ensemble.phase_interval(omega)[:, 0]
    magnitudes = fit.ensemble.magnitude_interval(omega)[:, 0]
    low, high = fit.gain_interval
    # A gain of the other kind, a slope for a static gain or the reverse, counts as wrong.
    is_comparable = plant.integrates == (fit.kind == "integrating")
    return {
        "verdict": fit.verdict,
        "kind": fit.kind,
        "gain error": abs(fit.params["gain"] / plant.gain - 1) if is_comparable else np.inf,
        "gain inside": is_comparable and low <= plant.gain <= high,
        "phase inside": phases[0] <= plant.phase(omega) <= phases[1],
        "magnitude inside": magnitudes[0] <= plant.magnitude(omega) <= magnitudes[1],
    }


def summarise_fits(rows: pd.DataFrame) -> dict[str, str]:
    good = rows[rows["verdict"] == "good"]
    return {
        "Rated good": f"{len(good) / len(rows):.1%}",
        "Rated poor": f"{(rows['verdict'] == 'poor').mean():.1%}",
        "Called good with the gain 10 % off": f"{(good['gain error'] > GAIN_TOLERANCE).sum()}",
        "True gain inside its interval": f"{rows['gain inside'].mean():.1%}",
        "True phase at crossover inside": f"{rows['phase inside'].mean():.1%}",
        "True magnitude at crossover inside": f"{rows['magnitude inside'].mean():.1%}",
        "CPU seconds a fit, median": f"{rows['seconds'].median():.2f}",
    }
