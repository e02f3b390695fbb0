"""How a fit compares with the plant that made its log."""

import numpy as np
import pandas as pd

from .plants import DrawnCase

# A PI loop with the usual margins crosses over near where the plant and its hold lag by this much.
CROSSOVER_PHASE = -120
# Ms of the PI designs that show whether the intervals are needlessly wide.
MS = 1.6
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

    frequencies = np.geomspace(omega / 300, np.pi / case.dt, 250)
    s = 1j * frequencies
    hold = np.sign(plant.gain) * np.exp(-s * case.dt / 2)
    true = np.polyval(plant.num, s) / np.polyval(plant.den, s) * np.exp(-plant.delay * s) * hold
    scale = 1 / plant.magnitude(omega)
    kp, ki = _best_pi(fit.ensemble.response(frequencies)[:60] * hold, s, scale, omega)
    return {
        "verdict": fit.verdict,
        "kind": fit.kind,
        "gain error": abs(fit.params["gain"] / plant.gain - 1) if is_comparable else np.inf,
        "gain inside": is_comparable and low <= plant.gain <= high,
        "phase inside": phases[0] <= plant.phase(omega) <= phases[1],
        "magnitude inside": magnitudes[0] <= plant.magnitude(omega) <= magnitudes[1],
        "ki ratio": ki / _best_pi(true[None], s, scale, omega)[1],
        "true Ms": 1 / np.abs(1 + true * (kp + ki / s)).min(),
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
        "Median ki on the ensemble, against the true plant": f"{rows['ki ratio'].median():.2f}",
        "Those PIs with true Ms <= 2": f"{(rows['true Ms'] <= 2).mean():.1%}",
    }


def _best_pi(
    responses: np.ndarray, s: np.ndarray, scale: float, omega: float
) -> tuple[float, float]:
    """The PI of most integral action that keeps `MS` on all these plants.

    For each integral time the gain rises from 0 until a Nyquist curve touches the Ms circle, which
    is the smaller root k of |1 + k L|² = 1 / Ms².
    """
    best = (0.0, 0.0)
    for integral_time in np.geomspace(0.05, 100, 50) / omega:
        loop = scale * responses * (1 + 1 / (integral_time * s))
        square = np.abs(loop) ** 2
        discriminant = loop.real**2 - square * (1 - MS**-2)
        touches = (discriminant > 0) & (loop.real < 0)
        roots = (-loop.real - np.sqrt(np.abs(discriminant))) / square
        kp = scale * roots[touches].min(initial=1e3)
        best = max(best, (kp, kp / integral_time), key=lambda gains: gains[1])
    return best
