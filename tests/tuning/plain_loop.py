"""Sampled controllers written out as a textbook has them, to compare simulations with."""

import math

import numpy as np


class PlainPID:
    """A backward-difference PID in changes from rest."""

    def __init__(self, kp, ki=0, kd=0, tf=0, *, dt, b=1, c=1, limits=None, **options):
        self.kp, self.ki, self.kd, self.tf, self.dt, self.b, self.c = kp, ki, kd, tf, dt, b, c
        self.low, self.high = limits or (-math.inf, math.inf)
        rate = options.get("rate_limit", math.inf)
        self.fall, self.rise = rate if isinstance(rate, tuple) else (-rate, rate)
        self.kind = "velocity" if options.get("velocity") else options.get("anti_windup", True)
        self.tt = ki and (math.sqrt(kd / ki) if kd else kp / ki)
        self.i = self.p = self.d = self.x = self.u = 0.0

    def output(self, r, y):
        p, x = self.kp * (self.b * r - y), self.c * r - y
        d = (self.tf * self.d + self.kd * (x - self.x)) / (self.tf + self.dt)
        self.increment = self.ki * self.dt * (r - y)
        if self.kind == "velocity":
            v = self.u + (p - self.p) + self.increment + (d - self.d) + self.i
            self.i = 0.0
        else:
            v = p + self.i + self.increment + d
        lowest = max(self.low, self.u + self.fall * self.dt)
        highest = min(self.high, self.u + self.rise * self.dt)
        self.p, self.d, self.x, self.u = p, d, x, min(max(v, lowest), highest)
        self.excess = v - self.u
        return self.u

    def update(self, inner=None):
        """With the inner controller of a cascade, if that one's limits count too."""
        holds = self.kind == "clamp" and self.increment * self.excess > 0
        excess = self.excess
        if inner and self.kind is True and inner.kind != "velocity":
            excess += inner.excess / inner.kp
        elif inner and self.kind:
            holds |= self.increment * inner.excess * inner.kp > 0
        if self.kind == "velocity":
            self.i = -self.increment if holds else 0.0
            return
        self.i += 0.0 if holds else self.increment
        if self.kind is True and self.ki:
            self.i -= min(self.dt / self.tt, 1) * excess


def run(advance, states, controllers, step, samples, lag=0, across=True):
    """y and u at each sample. The last state is y, and the first is a cascade's inner one."""
    *outers, inner = controllers
    x, y, u = np.zeros(states), [], []
    for k in range(samples):
        y.append(x[-1])
        if outers:
            u.append(inner.output(outers[0].output(step, x[-1]), x[0]))
            outers[0].update(inner if across else None)
        else:
            u.append(inner.output(step, x[-1]))
        inner.update()
        x = advance(x, u[k - lag] if k >= lag else 0.0)
    return np.array(y), np.array(u)
