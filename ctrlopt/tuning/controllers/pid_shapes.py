"""The loop shapes that a P, PI or PID tries for its start."""

from __future__ import annotations

import itertools
import math

import numpy as np

from .shaped import LoopShape

# Without integral action, a loop whose gain stays below 1 may be the best there is.
LOOP_GAINS_WITHOUT_INTEGRAL = (1, 0.3)

# ω ti, from nearly pure integral action to nearly none.
_INTEGRAL_TIMES = (0.001, 0.015, 0.15, 0.5, 1.5, 4, 10, 40, 200)
# A PID tries each PI with a derivative this many times too fast to matter,
_IDLE_DERIVATIVE = 20
# and these ω ti and ω td, which lift the phase at the crossover.
_LEADING_INTEGRAL_TIMES = (1.5, 4, 15, 100)
_LEADING_DERIVATIVE_TIMES = (0.15, 0.4, 0.7, 1.2, 3)
_FILTER_RATIO = 12

# The other kinds of start have no term so weak that a search on log scales would overlook it.
_SHORT_INTEGRAL_TIMES = (0.15, 0.5)
_SHORT_FILTER_TD = (0.4, 1.2, 3)
# A long filter time is this share of ti or of 1 / ω, whichever is less. td is a multiple of it.
_LONG_FILTER = 0.5
_LONG_FILTER_TD = (0.5, 2)

# Zeros that meet a resonance: their frequency as a share of its own, their damping besides its
# own, and the filter's time constant as a share of theirs.
_NOTCH_FREQUENCIES = np.array([0.5, 0.8, 1])
_NOTCH_DAMPINGS = (0.1, 0.3)
_LEAST_NOTCH_DAMPING = 0.01
_NOTCH_FILTERS = (0.05, 0.3)
# They are tried with the crossovers within this factor of them.
_NOTCH_REACH = 30

# Random shapes leave out the slowest crossovers, by this factor. Their other ranges follow.
_RANDOM_SHAPES = 2000
_ABOVE_SLOWEST = 30
_RANDOM_LOW = LoopShape(math.nan, loop_gain=0.1, omega_ti=0.03, omega_td=0.1, omega_tf=0.005)
_RANDOM_HIGH = LoopShape(math.nan, loop_gain=2, omega_ti=300, omega_td=30, omega_tf=0.1)


def p_shapes(crossovers: np.ndarray) -> list[LoopShape]:
    return [
        LoopShape(omega, loop_gain, math.inf, 0.0, 0.0)
        for omega in crossovers
        for loop_gain in LOOP_GAINS_WITHOUT_INTEGRAL
    ]


def pi_shapes(crossovers: np.ndarray) -> list[LoopShape]:
    return [LoopShape(omega, 1, ti, 0.0, 0.0) for omega in crossovers for ti in _INTEGRAL_TIMES]


def pid_shapes(crossovers: np.ndarray) -> list[LoopShape]:
    shapes = []
    for omega in crossovers:
        for ti in _INTEGRAL_TIMES:
            td = min(ti, 1) / _IDLE_DERIVATIVE
            shapes.append(LoopShape(omega, 1, ti, td, td))
        for ti, td in itertools.product(_LEADING_INTEGRAL_TIMES, _LEADING_DERIVATIVE_TIMES):
            shapes.append(LoopShape(omega, 1, ti, td, td / _FILTER_RATIO))
    return shapes


def kinds_of_pi(crossovers: np.ndarray) -> list[list[LoopShape]]:
    """Mostly integral and mostly proportional action."""
    return [
        [LoopShape(omega, 1, ti, 0.0, 0.0) for omega, ti in itertools.product(crossovers, times)]
        for times in (_SHORT_INTEGRAL_TIMES, _LEADING_INTEGRAL_TIMES)
    ]


def kinds_of_pid(poles: np.ndarray, crossovers: np.ndarray) -> list[list[LoopShape]]:
    """A derivative with a short filter, one with a long filter, and zeros on a resonance."""
    short_filter = [
        LoopShape(omega, 1, ti, td, td / _FILTER_RATIO)
        for omega in crossovers
        for ti, td in itertools.product(_LEADING_INTEGRAL_TIMES, _SHORT_FILTER_TD)
    ]
    long_filter = []
    for omega, ti in itertools.product(crossovers, _SHORT_INTEGRAL_TIMES + _LEADING_INTEGRAL_TIMES):
        tf = _LONG_FILTER * min(ti, 1)
        long_filter += [LoopShape(omega, 1, ti, share * tf, tf) for share in _LONG_FILTER_TD]
    return [short_filter, long_filter, notch_shapes(poles, crossovers)]


def notch_shapes(poles: np.ndarray, crossovers: np.ndarray) -> list[LoopShape]:
    """Shapes whose two zeros lie near the plant's first resonance.

    A local search cannot reach them from the others, which must keep the resonance's gain low.
    """
    resonant = poles[poles.imag > np.abs(poles.real)]
    if not len(resonant):
        return []
    pole = resonant[np.argmin(np.abs(resonant))]
    dampings = (max(abs(pole.real / pole), _LEAST_NOTCH_DAMPING), *_NOTCH_DAMPINGS)
    shapes = []
    for natural, damping, filter_share in itertools.product(
        abs(pole) * _NOTCH_FREQUENCIES, dampings, _NOTCH_FILTERS
    ):
        # The zeros of C are the roots of ti (td + tf) s² + (ti + tf) s + 1, which is to be
        # s² / natural² + 2 damping s / natural + 1.
        tf = filter_share / natural
        ti = 2 * damping / natural - tf
        if ti <= 0:
            ti = tf = damping / natural
        td = 1 / (natural**2 * ti) - tf
        is_near = (natural / _NOTCH_REACH < crossovers) & (crossovers < _NOTCH_REACH * natural)
        for omega in crossovers[is_near]:
            shapes.append(LoopShape(omega, 1, omega * ti, omega * td, omega * tf))
    return shapes


def random_shapes(
    lowest: float, highest: float, *, derivative: bool, mixed_signs: bool
) -> np.ndarray:
    """Rows for undamped and unstable plants, which may need an odd shape, even of mixed sign."""
    rng = np.random.default_rng(0)
    low = np.log10(_RANDOM_LOW._replace(omega=_ABOVE_SLOWEST * lowest))
    high = np.log10(_RANDOM_HIGH._replace(omega=highest))
    shapes = 10 ** rng.uniform(low, high, (_RANDOM_SHAPES, len(low)))
    _, _, omega_ti, omega_td, _ = shapes.T
    if mixed_signs:
        signs = rng.choice([1, 1, -1], (_RANDOM_SHAPES, 2))
        omega_ti *= signs[:, 0]
        omega_td *= signs[:, 1]
    if not derivative:
        omega_td[:] = 0.0
    return shapes
