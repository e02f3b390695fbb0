"""A loop under any signals, in fixed steps that are far shorter than anything in it."""

import control as ct
import numpy as np


def lines(t, values, hold=False):
    """A signal as a function of time that is 0 before the start, and new at a jump."""
    t, values = np.asarray(t, float), np.asarray(values, float)

    def signal(time):
        time = np.asarray(time) + 1e-9
        if hold:
            return np.where(time < 0, 0, values[np.searchsorted(t, time) - 1])
        return np.interp(time, t, values, left=0.0)

    return signal


def nothing(time):
    return np.zeros_like(time)


def forced(system, delay, signal, t):
    """python-control's response at even times, to the signal's value in the middle of each step."""
    step = t[1]
    held = ct.c2d(ct.ss(system), step)
    response = ct.forced_response(held, t, signal(t + step / 2 - delay)).outputs
    return response + held.D.item() * (signal(t - delay) - signal(t + step / 2 - delay))


def follow(plant, delay, law, t, setpoint=nothing, load=nothing, added=0, noise=nothing, **timing):
    """The error and the control at the even times t. `law(k, r, y)` gives u at every so manyth."""
    step = t[1]
    every = round(timing.get("dt", step) / step)
    lag = round((delay + timing.get("computing_delay", 0)) / step)
    held = ct.c2d(ct.ss(plant), step)
    A, B, C = held.A, held.B[:, 0], held.C[0]
    r, d, n = setpoint(t), load(t + step / 2 - delay), noise(t)
    y, u, x = added + np.zeros(len(t)), np.zeros(len(t)), np.zeros(len(A))
    for k in range(len(t)):
        y[k] += C @ x
        u[k] = law(k, r[k], y[k] + n[k]) if k % every == 0 else u[k - 1]
        x = A @ x + B * ((u[k - lag] if k >= lag else 0.0) + d[k])
    return r - y, u


def law_of(pid):
    def law(k, r, y):
        u = pid.output(r, y)
        pid.update()
        return u

    return law
