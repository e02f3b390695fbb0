"""A frequency response from a log with a chirp, a multisine or noise in it.

This is the local polynomial method (Pintelon and Schoukens, "System Identification: A Frequency
Domain Approach"). Over the whole record, the transforms of an excitation R and any signal Y obey

    Y(k) = H(k) R(k) + T(k) + noise

where the transient T holds all leakage. H and T are smooth, so each is a parabola over a few
neighbouring k, and least squares separates them. The plant is H for the measurement over H for the
control. In a closed loop that ratio is free of bias, since R does not depend on the noise.
"""

from __future__ import annotations

import math

import numpy as np

from ctrlopt.identify.log import Log

from .measurement import MIN_FREQUENCIES, Measurement

MIN_SAMPLES = 256
MAX_SAMPLES = 4_000_000
_TERMS = 3
# A window reaches so many lines to each side, or this share of its frequency if that is more.
_LEAST_REACH = 6
_REACH = 0.003
# There is one estimate in each stretch of so many lines, or of this share of its frequency.
_LEAST_STRIDE = 3
_STRIDE = 0.003
# An integrator's pole at k = 0 spoils the parabolas. Up to so many are removed, as these first
# windows call for.
_MOST_DIFFERENCES = 2
_FIRST_WINDOWS = 12
# Times may stray from an even grid by this share of a sample.
_MOST_JITTER = 0.3
# The band starts where most of so many neighbouring estimates have less than this error.
_NEIGHBOURS = 9
_MOST_ERROR = 0.1
# Where the control's own H is less sure than this, the ratio may be that of the controller's answer
# to noise, which is -1 / C with no scatter at all.
_WEAK_EXCITATION = 0.2
# H is unknown, which this error stands for, if it takes up more than this of the other terms.
_UNKNOWN = 10.0
_MOST_CROSS_TALK = 1e-5
# A line with less than this share of the excitation of one nearby lies between a multisine's.
_UNEXCITED = 0.03
_NEARBY = 0.1


def estimate_measurement(log: Log, *, open_loop: bool) -> Measurement:
    """The response from control to measurement. A closed loop has a set-point that excites it."""
    dt = _period(log)
    control = log.signals["control"]
    if not np.ptp(control) or not np.ptp(log.y):
        raise ValueError(f"{log.label}: the control or the measurement never moves.")
    excitation = control if open_loop else _injected(log)
    R, U, Y = (np.fft.rfft(signal - signal.mean()) for signal in (excitation, control, log.y))
    lines = _excited_lines(np.abs(R))
    difference = -np.expm1(-1j * math.tau * np.arange(len(R)) / len(control))

    def estimates(lines: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
        differenced = np.column_stack([U, Y * difference**order])
        found = np.array([_checked_ratio_at(line, R, differenced) for line in lines]).reshape(-1, 2)
        return found[:, 0] / difference[lines] ** order, found[:, 1].real

    first = lines[:_FIRST_WINDOWS]
    orders = range(_MOST_DIFFERENCES + 1 if open_loop else 1)
    order = min(orders, key=lambda order: np.median(estimates(first, order)[1]))
    response, error = estimates(lines, order)
    kept = _accurate_band(error, log)
    loop = "in open loop, as given"
    if not open_loop:
        loop = f"in closed loop, with {log.columns['setpoint']!r} as the excitation"
    note = f"Estimated from a log of {len(control):,} samples, {loop}."
    omega = math.tau * lines / (len(control) * dt)
    return Measurement(omega[kept], response[kept], error[kept], dt, True, (note, *log.notes))


def _injected(log: Log) -> np.ndarray:
    """Control and measurement alone do not show whether the loop was closed, so we do not guess."""
    if "setpoint" not in log.signals:
        fault = "no column is known to hold an injected signal"
    elif not np.ptp(log.signals["setpoint"]):
        fault = f"{log.columns['setpoint']!r} never moves"
    else:
        return log.signals["setpoint"]
    raise ValueError(
        f"{log.label}: {fault}. If the loop was open, give open_loop=True (in a command, --plant "
        "open_loop=true). If it was closed, log the injected signal and name it as the excitation "
        "(--setpoint). Without it, the estimate tends to -1/C wherever noise prevails."
    )


def _period(log: Log) -> float:
    count = len(log.t)
    if not MIN_SAMPLES <= count <= MAX_SAMPLES:
        raise ValueError(
            f"A response takes from {MIN_SAMPLES} to {MAX_SAMPLES:,} samples; {log.label} has "
            f"{count:,}. Choose a part of a long log with window=."
        )
    period = float(log.t[-1] - log.t[0]) / (count - 1)
    jitter = np.abs(log.t - log.t[0] - period * np.arange(count))
    has_gaps = not all(np.isfinite(signal).all() for signal in log.signals.values())
    if has_gaps or jitter.max() > _MOST_JITTER * period:
        raise ValueError(
            f"{log.label} has gaps or uneven times, and a response needs every sample. Choose an "
            "unbroken part with window=."
        )
    return float(f"{period:.7g}")


def _excited_lines(sizes: np.ndarray) -> np.ndarray:
    """The strongest line of each stretch, unless it lies between those of a multisine."""
    lines = []
    start = 2
    while start < len(sizes) - 1:
        end = min(start + max(_LEAST_STRIDE, round(_STRIDE * start)), len(sizes) - 1)
        line = start + int(np.argmax(sizes[start:end]))
        reach = max(_LEAST_REACH, round(_NEARBY * line))
        if sizes[line] > _UNEXCITED * sizes[max(line - reach, 1) : line + reach].max():
            lines.append(line)
        start = end
    return np.array(lines, dtype=int)


def _checked_ratio_at(line: int, R: np.ndarray, signals: np.ndarray) -> tuple[complex, float]:
    """With an error that also covers the estimate by cubics.

    Where R is smooth, as at the start of a chirp, H R looks like a transient. What the parabolas
    miss then leaves hardly any residual, and yet moves H far.
    """
    ratio, error = _ratio_at(line, R, signals, _TERMS)
    by_cubics, its_error = _ratio_at(line, R, signals, _TERMS + 1)
    bias = abs(by_cubics / ratio - 1) - its_error
    return ratio, max(error, bias)


def _ratio_at(line: int, R: np.ndarray, signals: np.ndarray, count: int) -> tuple[complex, float]:
    """The second signal's H over the first's, and the standard error as a share of that.

    Each polynomial has `count` terms.
    """
    reach = max(_LEAST_REACH, round(_REACH * line))
    start = min(max(line - reach, 1), len(R) - 2 * reach - 1)
    window = np.arange(start, start + 2 * reach + 1)
    powers = np.vander((window - line) / reach, count, increasing=True)
    terms = np.hstack([powers * (R[window] / R[line])[:, None], powers])
    inverse = np.linalg.pinv(terms, rcond=1e-9)
    fitted = inverse @ signals[window]
    control, measurement = fitted[0]
    # Past the end of a chirp, R is only leakage, so the fit cannot tell H R from the transient.
    if np.linalg.norm(inverse[0] @ terms[:, 1:]) > _MOST_CROSS_TALK:
        return measurement / control, _UNKNOWN
    residuals = (signals[window] - terms @ fitted) / fitted[0]
    scale = np.linalg.norm(inverse[0]) / math.sqrt(len(window) - 2 * count)
    error = scale * np.linalg.norm(residuals[:, 1] - residuals[:, 0])
    control_error = scale * np.linalg.norm(residuals[:, 0])
    if control_error > _WEAK_EXCITATION:
        error = max(error, control_error)
    return measurement / control, float(error)


def _accurate_band(error: np.ndarray, log: Log) -> np.ndarray:
    """From the first accurate stretch to the last accurate estimate, which may be a lone peak."""
    is_accurate = error < _MOST_ERROR
    around = np.convolve(is_accurate, np.ones(_NEIGHBOURS), mode="same")[: len(error)]
    good = np.flatnonzero(is_accurate & (around > 0.75 * _NEIGHBOURS))
    if len(good) < MIN_FREQUENCIES:
        raise ValueError(
            f"{log.label} shows the response at too few frequencies. Excite the plant with a "
            "chirp, a multisine or noise, well above the sensor's noise. For steps, use fit_plant."
        )
    return np.arange(good[0], np.flatnonzero(is_accurate)[-1] + 1)
