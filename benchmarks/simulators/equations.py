"""Nonlinear plants in plain Python, so that an FMU and a Numba twin can share their equations.

Each gives the rates of four states for an input. The output is the first state.
"""

import math


def tank(x, u):
    """A level behind a valve that moves by at most 4 % a second, and a sensor's lag."""
    sensor, level, valve, _ = x
    inflow = 0.08 * valve
    travel = min(max((u - valve) / 1.5, -4.0), 4.0)
    return (level - sensor) / 2, (inflow - 2 * math.sqrt(max(level, 0.0))) / 20, travel, 0.0


def exchanger(x, u):
    """An outlet temperature, with an equal-percentage steam valve and a wall."""
    sensor, outlet, wall, valve = x
    steam = 120 * 30 ** (valve / 100 - 1)
    return (outlet - sensor) / 3, (wall - outlet) / 8, (20 + steam - wall) / 25, (u - valve) / 2


def furnace(x, u):
    """A load that its heater warms by radiation, in hundreds of kelvin."""
    sensor, load, heater, _ = x
    radiated = 4e-3 * (heater**4 - load**4)
    lost = 0.5 * (load - 3)
    return (load - sensor) / 6, (radiated - lost) / 60, (0.05 * u - radiated) / 40, 0.0


def drum(x, u):
    """A level in a cone, which integrates what a pump adds to a constant draw."""
    sensor, level, pump, _ = x
    return (level - sensor) / 1.5, 0.004 * (pump - 40) / (0.3 + level**2 / 4), (u - pump) / 4, 0.0


def reactor(x, u):
    """Van de Vusse's reactions, whose product first answers a change of feed the wrong way."""
    sensor, product, feed, flow = x
    return (
        (product - sensor) / 0.1,
        5 / 6 * feed - 5 / 3 * product - flow * product,
        flow * (10 - feed) - 5 / 6 * feed - feed**2 / 6,
        (u - flow) / 0.05,
    )


def axis(x, u):
    """A position, with a limit on the current, and drag that grows with the speed."""
    _, speed, current, _ = x
    drag = 2 * speed + 0.4 * speed * abs(speed)
    return speed, 12 * current - drag, (3 * math.tanh(u / 3) - current) / 0.02, 0.0


def neutraliser(x, u):
    """A pH, whose gain is highest at 7."""
    sensor, excess, mixed, dosing = x
    ph = 7 + 1.5 * math.asinh(excess)
    return (ph - sensor) / 4, (mixed - excess) / 30, (0.1 * (dosing - 50) - mixed) / 6, (u - dosing)


def pipeline(x, u):
    """A pressure that swings, behind a quick-opening valve."""
    sensor, pressure, rate, valve = x
    supply = math.sqrt(max(valve, 0.0))
    swing = (supply - pressure) / 4 - 0.35 * rate * (1 + abs(rate))
    return (pressure - sensor) / 0.5, rate, swing, min(max(u - valve, -15.0), 15.0)


def blower(x, u):
    """An air flow behind a drive with a ramp, a fan whose pressure goes with its speed squared."""
    sensor, flow, speed, _ = x
    ramp = min(max((u - speed) / 0.8, -6.0), 6.0)
    return (flow - sensor) / 1.2, (speed**2 / 100 - flow * abs(flow) / 4) / 15, ramp, 0.0


def jacket(x, u):
    """An exothermic batch, unstable on its own, whose input is the valve of a cooling jacket."""
    sensor, batch, wall, valve = x
    heat = 0.25 * math.exp((batch - 60) / 40)
    cooling = 0.002 * valve * (wall - 15)
    exchange = 0.02 * (batch - wall)
    return (batch - sensor) / 4, heat - exchange, 8 * exchange - cooling, (u - valve) / 3


def advanced(rates, x, u, h):
    """The states after one step of the classical Runge-Kutta method."""
    a = rates(x, u)
    b = rates(
        (x[0] + h / 2 * a[0], x[1] + h / 2 * a[1], x[2] + h / 2 * a[2], x[3] + h / 2 * a[3]), u
    )
    c = rates(
        (x[0] + h / 2 * b[0], x[1] + h / 2 * b[1], x[2] + h / 2 * b[2], x[3] + h / 2 * b[3]), u
    )
    d = rates((x[0] + h * c[0], x[1] + h * c[1], x[2] + h * c[2], x[3] + h * c[3]), u)
    return (
        x[0] + h / 6 * (a[0] + 2 * b[0] + 2 * c[0] + d[0]),
        x[1] + h / 6 * (a[1] + 2 * b[1] + 2 * c[1] + d[1]),
        x[2] + h / 6 * (a[2] + 2 * b[2] + 2 * c[2] + d[2]),
        x[3] + h / 6 * (a[3] + 2 * b[3] + 2 * c[3] + d[3]),
    )
