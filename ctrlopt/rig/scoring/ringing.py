"""How close a logged loop is to instability, without a model."""

import numpy as np

from ctrlopt.tuning.response import Response

# The name of the value in tables, notes and limits.
RINGING = "Ringing"

# The error is resampled to this many even samples, since an autocorrelation needs even ones.
_SAMPLES = 1_000
# The first move is the peak of the error and its return. The peak lies in the first quarter.
_PEAK_BY = _SAMPLES // 4
# That move is over when the error is back within this share of its peak.
_RETURNED = 0.1
# If it never is, the second half of the record is searched for swings all the same.
_RETURNED_BY = _SAMPLES // 2
# A change is taken over this many samples, so that a slow swing shows above the noise.
_CHANGE_SAMPLES = 8
# A ripple of up to this share of the peak error does no harm. Pumps, stirrers and relays cause one.
_HARMLESS_RIPPLE = 0.015
# Nor do swings of up to this share, if they are down to a ripple by this sample.
_HARMLESS_DYING_SWING = 0.05
_DIED_AWAY_BY = _SAMPLES // 2
# Swings of the controller's output count from this share of its range. A harmless ripple stays
# below it, even through derivative action.
_HARMLESS_CONTROL_SWING = 0.25
# An output that is at one of its two ends for this share of the time is switched on and off.
_SWITCHED_SHARE = 0.95
# Changes below this share of the signal's size do not count.
_NEGLIGIBLE_CHANGE = 0.002


def ringing(response: Response, *, knows_margins: bool = False) -> float:
    """About the ratio of each swing to the one before: 0 without swings, near 1 if they last.

    A saturated actuator can keep an unstable loop's swings too small for any limit on overshoot,
    and even as small as a ripple. So those of the controller's output count too.

    Args:
        knows_margins: Whether a model guards against instability. Small swings that die away, as
            those of a flexible shaft do, are then not needed as a warning.
    """
    times = np.linspace(0, response.t[-1], _SAMPLES)
    error = np.interp(times, response.t, response.e)
    peak = int(np.argmax(np.abs(error[:_PEAK_BY])))
    tail = slice(_end_of_first_move(error, peak), None)
    size = abs(error[peak])
    if knows_margins:
        lasting = _swing_ratio(error[_DIED_AWAY_BY:], size, _HARMLESS_RIPPLE)
        ratio = max(lasting, _swing_ratio(error[tail], size, _HARMLESS_DYING_SWING))
    else:
        ratio = _swing_ratio(error[tail], size, _HARMLESS_RIPPLE)
    if response.u is None or _is_switched(response.u):
        return ratio
    control = np.interp(times, response.t, response.u)
    return max(ratio, _swing_ratio(control[tail], np.ptp(response.u), _HARMLESS_CONTROL_SWING))


def _swing_ratio(signal: np.ndarray, size: float, harmless_share: float) -> float:
    """The ratio for the swings whose amplitude exceeds this share of the size.

    With the signal's changes d, and their autocorrelation R(k) = Σ d(i) d(i + k), it is
    -min R(k) / R(0). If each swing is q times the one before, then d(i + k) = -q d(i) at half a
    period, so the result is q. Noise and drift have no period, so they hardly count.
    """
    play = harmless_share * size
    rise = (signal - np.minimum.accumulate(signal)).max()
    fall = (np.maximum.accumulate(signal) - signal).max()
    if min(rise, fall) <= play:  # It moves one way only, as most of a model's responses do.
        return 0.0
    swings = _through_backlash(signal, play)
    changes = swings[_CHANGE_SAMPLES:] - swings[:-_CHANGE_SAMPLES]
    autocorrelation = np.correlate(changes, changes, "full")[len(changes) - 1 :]
    # Without this floor, swings that barely pass the backlash would count in full.
    floor = len(changes) * (_NEGLIGIBLE_CHANGE * size) ** 2
    energy = autocorrelation[0] + floor
    if energy == 0:
        return 0.0
    return float(max(0.0, -autocorrelation.min() / energy))


def _through_backlash(signal: np.ndarray, play: float) -> np.ndarray:
    """The signal as a part follows it that is this loose either way: without its smaller swings."""
    position = float(signal[0])
    positions = []
    for lowest, highest in zip((signal - play).tolist(), (signal + play).tolist(), strict=True):
        if position < lowest:
            position = lowest
        elif position > highest:
            position = highest
        positions.append(position)
    return np.array(positions)


def _is_switched(control: np.ndarray) -> bool:
    """Whether it is the state of a relay, which swings by design."""
    at_an_end = (control == control.min()) | (control == control.max())
    return bool(at_an_end.mean() >= _SWITCHED_SHARE)


def _end_of_first_move(error: np.ndarray, peak: int) -> int:
    """The first sample after the peak at which the error has returned, or has changed its sign."""
    remaining = error[peak:_RETURNED_BY] * np.sign(error[peak])
    returned = np.flatnonzero(remaining < _RETURNED * abs(error[peak]))
    return peak + int(returned[0]) if len(returned) else _RETURNED_BY
