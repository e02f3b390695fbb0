"""How gains from a log do on the plant that made it. The verdicts use nothing of ctrlopt."""

import numpy as np
import pandas as pd
from scipy.linalg import expm
from scipy.signal import tf2ss

from .plants import DrawnCase, DrawnPlant

SAFE_MS = 2.0
FREQUENCIES = 4000
DECADES = 7


def held(
    plant: DrawnPlant, dt: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """Φ, Γ₀, Γ₁, C and d in x[k+1] = Φ x[k] + Γ₀ u[k-d] + Γ₁ u[k-d-1], y = C x."""
    # Time is counted in the longest lag, which keeps the matrices well scaled.
    unit = plant.lags.max()
    num, den = (part / unit ** np.arange(len(part))[::-1] for part in (plant.num, plant.den))
    A, B, C, _ = tf2ss(num, den)
    whole, part = divmod(plant.delay, dt)

    def over(time: float) -> tuple[np.ndarray, np.ndarray]:
        both = expm(np.block([[A, B], [np.zeros((1, len(A) + 1))]]) * time / unit)
        return both[:-1, :-1], both[:-1, -1]

    late_transition, newer = over(dt - part)
    return over(dt)[0], newer, late_transition @ over(part)[1], C[0], int(whole)


def true_ms(plant: DrawnPlant, gains: dict[str, float], dt: float) -> float:
    """That of a PID with backward differences, sampled every dt. Infinite if it is unstable."""
    angle = np.pi * np.logspace(-DECADES, 0, FREQUENCIES)
    angle = np.union1d(angle, np.linspace(0, np.pi, FREQUENCIES + 20 * int(plant.delay / dt))[1:])
    z = np.exp(1j * angle)
    transition, newer, older, C, whole = held(plant, dt)
    drive = newer + older / z[:, None]
    states = np.linalg.solve(z[:, None, None] * np.eye(len(C)) - transition, drive[:, :, None])
    G = states[:, :, 0] @ C * z**-whole
    s = (1 - 1 / z) / dt
    K = gains["kp"] + gains["ki"] / s + gains.get("kd", 0) * s / (gains.get("tf", 0) * s + 1)
    distance = 1 + K * G
    # The plant has no unstable pole, so by Nyquist's criterion the phase of 1 + L has to rise from
    # -90° for each integrator to 0.
    phase = np.unwrap(np.angle(distance))
    expected_rise = (1 + plant.integrates) * np.pi / 2
    is_stable = abs(phase[-1] - phase[0] - expected_rise) < 1 and distance[-1].real > 0
    return float(1 / np.abs(distance).min()) if is_stable else np.inf


def judge_design(case: DrawnCase, design, ideal) -> dict[str, object]:
    """One row of the results. `ideal` is the default, continuous PI for the true plant."""
    return {
        "success": design.success,
        "true Ms": true_ms(case.plant, design.params, design.tuned.dt),
        "ki ratio": design.params["ki"] / ideal.params["ki"],
    }


def summarise_designs(rows: pd.DataFrame) -> dict[str, str]:
    """Over all designs, whether or not they were called a success."""
    is_unsafe = rows["true Ms"] > SAFE_MS
    seconds = rows["seconds"]
    return {
        "Called a success": f"{rows['success'].mean():.1%}",
        "Unstable": f"{np.isinf(rows['true Ms']).sum()}",
        "True Ms <= 2": f"{1 - is_unsafe.mean():.1%}",
        "Called a success with true Ms > 2": f"{(is_unsafe & rows['success']).sum()}",
        "True Ms, median and most": f"{rows['true Ms'].median():.2f}, {rows['true Ms'].max():.2f}",
        "Median ki against the true plant's PI": f"{rows['ki ratio'].median():.2f}",
        "CPU seconds in all, median and most": f"{seconds.median():.2f}, {seconds.max():.2f}",
    }
