"""Rigs that no linear model fits."""

from benchmarks.rigs.simulator import SimulatedRig, Valve

from .polynomials import lags

NONLINEAR = {
    # The valve sticks.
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
    # The valve sticks and has play.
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
    # The valve sticks.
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
