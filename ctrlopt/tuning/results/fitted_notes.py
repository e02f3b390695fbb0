"""What a design for a fitted plant says beside its table."""

from __future__ import annotations

from ctrlopt.core.formatting import format_number
from ctrlopt.tuning.metrics.frequency import Ms, NoiseGain

from .assessment import Assessment


def on_noise(found: Assessment) -> list[str]:
    """How far the measured noise can move the actuator."""
    noise = max((fit.noise for fit in found.bench.setup.family.uncertainties), default=0.0)
    if not (noise and found.stable):
        return []
    jitter = noise * found.value(NoiseGain())
    return [
        f"The sensor's noise of {format_number(noise, 2)} moves the control signal by at most "
        f"{format_number(jitter, 2)}, as a standard deviation."
    ]


def on_todays_gains(before: Assessment, name: str) -> list[str]:
    """Their column has only nominal values, which may flatter them."""
    if before.survey is None or not before.nominal.stable:
        return []
    if before.stable:
        return [f"With the {name} gains, the worst Ms is {format_number(before.value(Ms()), 3)}."]
    return [f"The {name} gains are unstable with {len(before.survey.unstable)} plausible plants."]
