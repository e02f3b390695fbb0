"""The rigs. Develop a method on `practice`, and report on `race` and `held-out`."""

import numpy as np

from .simulator import SimulatedRig, Valve


def lags(*times: float) -> list[float]:
    """The polynomial Π (T s + 1)."""
    return list(np.poly([-1 / time for time in times]) * np.prod(times))


def integrating(*times: float) -> list[float]:
    """The polynomial s Π (T s + 1)."""
    return [*lags(*times), 0]


def mode(frequency: float, damping: float) -> list[float]:
    """The polynomial s² / ω² + 2 ζ s / ω + 1."""
    return [1 / frequency**2, 2 * damping / frequency, 1]


def product(first: list[float], second: list[float]) -> list[float]:
    return list(np.polymul(first, second))


RACE = {
    "oven": SimulatedRig(
        num=[0.6],
        den=lags(150, 6),
        delay=12,
        dt=1,
        horizon=700,
        step=15,
        present={"kc": 2, "ti": 220},
        u0=30,
        grain=0.1,
    ),
    "heater": SimulatedRig(
        num=[0.7],
        den=lags(160, 22, 5),
        delay=5,
        dt=1,
        horizon=700,
        step=10,
        present={"kc": 3, "ti": 260, "td": 5},
        u0=25,
        grain=0.32,
        noise=0.01,
        load=1,
        valve=Valve(curve=-0.006),
    ),
    "belt": SimulatedRig(
        num=[1.3],
        den=lags(6, 2),
        delay=24,
        dt=0.5,
        horizon=400,
        step=10,
        present={"kc": 0.08, "ti": 9},
        noise=0.02,
        load=0.3,
    ),
    "level": SimulatedRig(
        num=[0.01],
        den=integrating(12),
        delay=6,
        dt=1,
        horizon=1200,
        step=5,
        present={"kc": 1.0, "ti": 900},
        overshoot=15,
        noise=0.02,
        load=0.4,
    ),
    "flow": SimulatedRig(
        num=[1.1],
        den=lags(3, 1.2),
        delay=1,
        dt=0.1,
        horizon=70,
        step=12,
        present={"kc": 0.25, "ti": 5},
        noise=0.025,
        valve=Valve(backlash=0.8, curve=0.025),
    ),
    "drive": SimulatedRig(
        num=[30 * 0.35, 30 * 22, 30 * 90_000],
        den=product(lags(0.25, 0.004), [1, 30, 90_000]),
        delay=0.002,
        dt=0.001,
        horizon=0.8,
        step=60,
        present={"kc": 0.08, "ti": 0.3},
        y0=1200,
        noise=0.008,
        valve=Valve(backlash=0.1),
    ),
    "boiler": SimulatedRig(
        num=[-0.9 * 14, 0.9],
        den=lags(45, 20, 4),
        delay=3,
        dt=0.5,
        horizon=700,
        step=8,
        present={"kc": 0.45, "ti": 80, "td": 4},
        noise=0.004,
        load=0.4,
    ),
    "four_lags": SimulatedRig(
        num=[2],
        den=lags(10, 10, 10, 10),
        delay=0,
        dt=0.5,
        horizon=400,
        step=10,
        present={"kc": 0.2, "ti": 35, "td": 3},
        noise=0.004,
        scatter=0.04,
    ),
}

PRACTICE = {
    # Dead time dominates, and the load drifts.
    "paper_machine": SimulatedRig(
        num=[0.8],
        den=lags(15),
        delay=60,
        dt=1,
        horizon=900,
        step=6,
        present={"kc": 0.2, "ti": 40},
        noise=0.01,
        load=0.4,
    ),
    # An inverse response, and gains that are too aggressive.
    "column": SimulatedRig(
        num=[-1.5 * 200, 1.5],
        den=lags(600, 240),
        delay=30,
        dt=5,
        horizon=6000,
        step=-4,
        present={"kc": 1.05, "ti": 1700},
        y0=82,
        noise=0.01,
        load=0.15,
    ),
    # Reverse acting, with a slow valve.
    "chiller": SimulatedRig(
        num=[-0.35],
        den=lags(80, 15),
        delay=10,
        dt=1,
        horizon=800,
        step=-5,
        present={"kc": -2.5, "ti": 140},
        y0=12,
        grain=0.1,
        valve=Valve(rate=0.6),
    ),
    # Integrating, with an inverse response.
    "tank": SimulatedRig(
        num=[-0.004 * 10, 0.004],
        den=integrating(15),
        delay=4,
        dt=1,
        horizon=1500,
        step=4,
        present={"kc": 2.5, "ti": 1400},
        overshoot=15,
        noise=0.015,
        load=0.3,
    ),
    # A lightly damped mode.
    "crane": SimulatedRig(
        num=[0.05],
        den=product(lags(1.5), mode(3, 0.15)),
        delay=0.1,
        dt=0.02,
        horizon=25,
        step=1,
        present={"kc": 2, "ti": 1.6},
        y0=0,
        noise=0.006,
    ),
    # The step saturates the burner, and the sensor is coarse.
    "kiln": SimulatedRig(
        num=[9],
        den=lags(1800, 200),
        delay=120,
        dt=10,
        horizon=12_000,
        step=250,
        present={"kc": 0.2, "ti": 3000, "td": 40},
        u0=35,
        y0=600,
        grain=5,
        noise=0.004,
    ),
    # No linear model fits these three. The valve sticks.
    "sticky_flow": SimulatedRig(
        num=[1.4],
        den=lags(5, 1.5),
        delay=1.5,
        dt=0.1,
        horizon=90,
        step=15,
        present={"kc": 0.3, "ti": 9},
        noise=0.01,
        valve=Valve(stiction=0.6),
    ),
    # The gain grows fourfold over the step.
    "neutraliser": SimulatedRig(
        num=[0.1],
        den=lags(30, 8),
        delay=8,
        dt=0.5,
        horizon=600,
        step=3,
        present={"kc": 1.0, "ti": 45},
        y0=5,
        noise=0.008,
        valve=Valve(curve=0.1),
    ),
    # The output below rest would cool, but nothing does.
    "hot_plate": SimulatedRig(
        num=[4],
        den=lags(900, 25),
        delay=10,
        dt=1,
        horizon=1200,
        step=12,
        present={"kc": 1.2, "ti": 700},
        u0=50,
        y0=22,
        grain=0.1,
        valve=Valve(floor=50),
    ),
    # Nearly pure dead time, reverse acting.
    "pipeline": SimulatedRig(
        num=[-2.2],
        den=lags(4),
        delay=45,
        dt=0.5,
        horizon=600,
        step=20,
        present={"kc": -0.04, "ti": 14},
        y0=300,
        noise=0.012,
        load=0.3,
    ),
    # Unstable without control.
    "reactor": SimulatedRig(
        num=[1.2],
        den=product([120, -1], lags(4)),
        delay=3,
        dt=0.5,
        horizon=500,
        step=3,
        present={"kc": 5, "ti": 400},
        overshoot=35,
        y0=140,
        noise=0.01,
    ),
    # A strong inverse response, behind a rate limit.
    "turbine": SimulatedRig(
        num=[-1.1 * 2, 1.1],
        den=lags(6, 1),
        delay=0.2,
        dt=0.05,
        horizon=80,
        step=8,
        present={"kc": 0.35, "ti": 9},
        load=0.3,
        valve=Valve(rate=4),
    ),
    # A fast axis with a resonance, and gains that are too aggressive.
    "stage": SimulatedRig(
        num=[12],
        den=product(integrating(0.004), mode(120, 0.08)),
        delay=0.002,
        dt=0.0005,
        horizon=1.5,
        step=5,
        present={"kc": 1.1, "ti": 2.5},
        overshoot=15,
        u0=50,
        y0=0,
        noise=0.003,
    ),
    # A very noisy sensor.
    "pressure": SimulatedRig(
        num=[0.04],
        den=lags(9, 3),
        delay=2,
        dt=0.1,
        horizon=120,
        step=0.5,
        present={"kc": 10, "ti": 18},
        y0=6,
        noise=0.06,
        load=0.5,
    ),
    # Three gains, dead time, drift and a sensor with ten steps to the step.
    "dryer": SimulatedRig(
        num=[-0.25],
        den=lags(200, 60),
        delay=150,
        dt=2,
        horizon=3600,
        step=-3,
        present={"kc": -1.0, "ti": 330, "td": 15},
        y0=14,
        grain=0.3,
        noise=0.02,
        load=0.6,
    ),
    # No linear model fits these three. The valve sticks and has play.
    "sticky_steam": SimulatedRig(
        num=[0.9],
        den=lags(70, 12),
        delay=9,
        dt=1,
        horizon=800,
        step=16,
        present={"kc": 0.9, "ti": 130},
        y0=110,
        valve=Valve(backlash=0.5, stiction=1.0),
    ),
    # The gain falls to a quarter over the step.
    "damper": SimulatedRig(
        num=[3],
        den=lags(12, 4),
        delay=3,
        dt=0.2,
        horizon=260,
        step=-45,
        present={"kc": 0.1, "ti": 16},
        u0=70,
        y0=200,
        noise=0.01,
        valve=Valve(curve=0.05),
    ),
    # A barrel that is heated and not cooled.
    "extruder": SimulatedRig(
        num=[6],
        den=lags(1500, 90, 20),
        delay=15,
        dt=2,
        horizon=3000,
        step=20,
        present={"kc": 0.6, "ti": 1500, "td": 15},
        u0=20,
        y0=180,
        grain=0.2,
        valve=Valve(floor=20),
    ),
    # The gain grows fourfold with the output itself, which no curve of the valve describes.
    "titration": SimulatedRig(
        num=[0.08],
        den=lags(50, 10),
        delay=10,
        dt=0.5,
        horizon=700,
        step=2,
        present={"kc": 2.0, "ti": 80},
        y0=4,
        noise=0.008,
        bend=1.5,
    ),
    # A heater that starts from cold, so that its output rests at its lower limit.
    "bath": SimulatedRig(
        num=[2.5],
        den=lags(1200, 60),
        delay=20,
        dt=2,
        horizon=2400,
        step=25,
        present={"kc": 1.2, "ti": 1100},
        u0=0,
        y0=20,
        grain=0.1,
    ),
}

HELD_OUT = {
    # A transport delay between two lags, reverse acting, under a drifting load.
    "blender": SimulatedRig(
        num=[-0.7],
        den=lags(40, 9),
        delay=35,
        dt=1,
        horizon=1000,
        step=5,
        present={"kc": -0.3, "ti": 70},
        y0=30,
        noise=0.015,
        load=0.4,
    ),
    # Three gains on three lags, behind a slow valve, with a coarse sensor.
    "exchanger": SimulatedRig(
        num=[0.45],
        den=lags(60, 25, 8),
        delay=6,
        dt=0.5,
        horizon=600,
        step=6,
        present={"kc": 1.5, "ti": 110, "td": 5},
        y0=70,
        grain=0.1,
        load=0.3,
        valve=Valve(rate=2.5),
    ),
    # A speed loop with a flexible shaft and play in its gears.
    "winder": SimulatedRig(
        num=[8 * 0.5, 8 * 12, 8 * 6400],
        den=product(lags(1.2, 0.02), [1, 14, 6400]),
        delay=0.01,
        dt=0.004,
        horizon=4,
        step=25,
        present={"kc": 0.5, "ti": 1.5},
        y0=400,
        noise=0.006,
        valve=Valve(backlash=0.15),
    ),
    # Integrating, with much dead time, and gains that are too aggressive.
    "silo": SimulatedRig(
        num=[0.002],
        den=integrating(30),
        delay=60,
        dt=2,
        horizon=4000,
        step=-3,
        present={"kc": 3.4, "ti": 2500},
        overshoot=15,
        noise=0.015,
        load=0.2,
    ),
    # No linear model fits these four. The valve sticks.
    "sticky_gas": SimulatedRig(
        num=[0.5],
        den=lags(20, 4),
        delay=3,
        dt=0.25,
        horizon=250,
        step=10,
        present={"kc": 1.0, "ti": 35},
        u0=30,
        noise=0.008,
        valve=Valve(stiction=0.8),
    ),
    # The valve's gain grows fourfold over the step.
    "fuel_valve": SimulatedRig(
        num=[0.4],
        den=lags(25, 6),
        delay=4,
        dt=0.25,
        horizon=400,
        step=20,
        present={"kc": 0.4, "ti": 40},
        u0=20,
        noise=0.006,
        valve=Valve(curve=0.06),
    ),
    # The gain falls to a quarter with the output itself, as a purity's does.
    "stripper": SimulatedRig(
        num=[0.6],
        den=lags(300, 50),
        delay=40,
        dt=2,
        horizon=5000,
        step=5,
        present={"kc": 1.2, "ti": 450},
        y0=92,
        noise=0.006,
        bend=-0.15,
    ),
    # A mould that is heated and not cooled.
    "mould": SimulatedRig(
        num=[3.5],
        den=lags(700, 50, 10),
        delay=8,
        dt=1,
        horizon=1500,
        step=15,
        present={"kc": 1.0, "ti": 800, "td": 8},
        u0=30,
        y0=60,
        grain=0.1,
        valve=Valve(floor=30),
    ),
}

SETS = {"race": RACE, "practice": PRACTICE, "held-out": HELD_OUT}
RIGS = RACE | PRACTICE | HELD_OUT
