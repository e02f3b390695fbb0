"""Tuning problems with 4 to 8 gains, each drawn from a seed: plant, cost, form and box."""

from functools import partial

import numpy as np
from numba import njit
from scipy.linalg import expm, solve_discrete_are

from .more_problems import cascade
from .problems import Problem

SAMPLES_PER_STEP = 120


@njit(cache=True)
def interacting_loops(gains, gain, lag, delay, limit, effort):
    """Limited PIDs (loops, 3) on a square plant of two lags and a delay in each element.

    Each set-point steps in turn, and then a load. It gives the errors and the weighted moves.
    """
    loops = len(gains)
    samples = SAMPLES_PER_STEP * (loops + 1)
    lead_in = delay.max()
    u = np.zeros((lead_in + samples, loops))
    first, second = np.zeros((loops, loops)), np.zeros((loops, loops))
    integral, slope, last = np.zeros(loops), np.zeros(loops), np.zeros(loops)
    signal = np.empty((2, loops, samples))
    share = 1 - np.exp(-1 / lag)
    for k in range(samples):
        now = lead_in + k
        for i in range(loops):
            y = second[i].sum()
            error = 1.0 * (k >= i * SAMPLES_PER_STEP) - y
            slope[i] += 0.5 * (y - last[i] - slope[i])
            last[i] = y
            demand = gains[i, 0] * error + integral[i] - gains[i, 2] * slope[i]
            u[now, i] = min(limit, max(-limit, demand))
            integral[i] += gains[i, 1] * error + 0.2 * (u[now, i] - demand)
            signal[0, i, k] = error
            signal[1, i, k] = effort * (u[now, i] - u[now - 1, i])
        load = 0.7 * (k >= loops * SAMPLES_PER_STEP)
        for i in range(loops):
            for j in range(loops):
                drive = gain[i, j] * (u[now - delay[i, j], j] - load)
                first[i, j] += share[0, i, j] * (drive - first[i, j])
                second[i, j] += share[1, i, j] * (first[i, j] - second[i, j])
    return signal.ravel()


@njit(cache=True)
def state_feedback(gains, a, b, first_state, weights, limit):
    """The weighted states and the force of a sampled regulator."""
    state = first_state.copy()
    signal = np.empty((len(state) + 1, 200))
    for k in range(200):
        force = min(limit, max(-limit, -gains @ state))
        signal[:-1, k] = weights[:-1] * state
        signal[-1, k] = weights[-1] * force
        state = a @ state + b * force
    return signal.ravel()


def _log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _in_a_box(rng, signal, guess):
    """A box that an engineer might draw around rough positive gains, mostly on a log scale."""
    power = int(rng.integers(1, 3))
    if rng.random() < 1 / 3:
        high = guess * _log_uniform(rng, 2, 6, len(guess))
        return Problem([(top / 100, top) for top in high], signal=signal, power=power)
    low = np.log(guess / _log_uniform(rng, 3, 20, len(guess)))
    high = np.log(guess * _log_uniform(rng, 3, 12, len(guess)))
    return Problem(
        list(zip(low, high, strict=True)), signal=lambda z: signal(np.exp(z)), power=power
    )


def _multiloop(rng, loops, terms):
    own = np.eye(loops, dtype=bool)
    gain = np.where(own, 1.0, rng.uniform(-0.9, 1.1, own.shape) / loops)
    lag = np.array([_log_uniform(rng, 6, 40, own.shape), _log_uniform(rng, 0.5, 6, own.shape)])
    delay = rng.integers(1, 9, own.shape)
    limit = rng.choice([2.5, 5.0, np.inf])
    effort = rng.choice([0.0, 0.05, 0.2])
    in_times = rng.random() < 0.5

    def signal(x):
        gains = np.zeros((loops, 3))
        gains[:, :terms] = np.reshape(x, (loops, terms))
        if in_times:
            kc, ti, td = gains.T
            gains = np.column_stack([kc, kc / ti, kc * td])
        return interacting_loops(gains, gain, lag, delay, limit, effort)

    ti = lag[0][own]
    td = lag[1][own]
    kc = 0.45 * ti / (delay[own] + td)
    guess = np.column_stack([kc, ti, td] if in_times else [kc, kc / ti, kc * td])
    return _in_a_box(rng, signal, guess[:, :terms].ravel())


def _cascade(rng):
    inner_lag = _log_uniform(rng, 1, 4)
    outer_lag = _log_uniform(rng, 8, 30)
    guess = np.array([0.6 * inner_lag, 0.6, 0.1 * outer_lag, 0.1, 0.2 * outer_lag])
    return _in_a_box(rng, lambda x: cascade(np.log(x), inner_lag, outer_lag), guess)


def _regulator(rng, masses):
    """A force on the first of some masses that springs join."""
    joints = np.diff(np.eye(masses), axis=0)
    stiffness = joints.T @ np.diag(_log_uniform(rng, 0.5, 4, masses - 1)) @ joints
    order = 2 * masses
    block = np.zeros((order + 1, order + 1))
    block[:masses, masses:order] = np.eye(masses)
    block[masses:order, :order] = -np.hstack([stiffness, 0.1 * stiffness])
    block[masses, order] = 1
    held = expm(0.15 * block)
    a, b = held[:order, :order].copy(), held[:order, order].copy()
    weights = _log_uniform(rng, 0.2, 2, order + 1)
    cost_to_go = solve_discrete_are(a, b[:, None], np.diag(weights[:-1] ** 2), weights[-1] ** 2)
    guess = b @ cost_to_go @ a / (weights[-1] ** 2 + b @ cost_to_go @ b)
    first_state = rng.normal(size=order)
    limit = rng.choice([3.0, np.inf])

    def signal(x):
        return state_feedback(np.sign(guess) * x, a, b, first_state, weights, limit)

    return _in_a_box(rng, signal, np.abs(guess))


_FAMILIES = {
    "two_pi": partial(_multiloop, loops=2, terms=2),
    "two_masses": partial(_regulator, masses=2),
    "cascade": _cascade,
    "two_pid": partial(_multiloop, loops=2, terms=3),
    "three_pi": partial(_multiloop, loops=3, terms=2),
    "three_masses": partial(_regulator, masses=3),
    "four_pi": partial(_multiloop, loops=4, terms=2),
}


def drawn(draws: range) -> dict[str, Problem]:
    """A problem of each family for each of these numbers."""
    return {
        f"{name}_{draw}": family(np.random.default_rng([draw, index]))
        for index, (name, family) in enumerate(_FAMILIES.items())
        for draw in draws
    }
