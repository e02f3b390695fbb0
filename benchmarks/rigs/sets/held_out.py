"""Rigs that the method was not developed on. Only the first lies within its model structures."""

from benchmarks.rigs.simulator import SimulatedRig, Valve

from .polynomials import integrating, lags, mode, product

HELD_OUT = {
    # Three gains, a noisy sensor and a short log.
    "cooler": SimulatedRig(
        num=[-0.5],
        den=lags(90, 30),
        delay=20,
        dt=2,
        horizon=700,
        step=-6,
        present={"kc": -1.2, "ti": 170, "td": 6},
        noise=0.025,
        load=0.3,
    ),
    # A recycle stream adds a slow tail to three lags.
    "recycle": SimulatedRig(
        num=[1.2 * 150, 1.2],
        den=lags(220, 30, 12, 5),
        delay=8,
        dt=1,
        horizon=1200,
        step=8,
        present={"kc": 0.4, "ti": 80},
        noise=0.008,
        load=0.2,
    ),
    # Heat diffuses along a bar, which has a lag for each of its modes.
    "bar": SimulatedRig(
        num=[1.5],
        den=lags(400, 44, 16, 8, 5, 3),
        delay=0,
        dt=1,
        horizon=1500,
        step=8,
        present={"kc": 1.2, "ti": 500, "td": 6},
        u0=20,
        grain=0.05,
    ),
    # A roll on a soft shaft, whose anti-resonance lies just above the crossover.
    "calender": SimulatedRig(
        num=[5 * each for each in mode(14, 0.08)],
        den=product(lags(2.5, 0.06, 0.02), mode(19, 0.1)),
        delay=0.04,
        dt=0.01,
        horizon=10,
        step=15,
        present={"kc": 0.5, "ti": 3},
        y0=120,
        noise=0.006,
    ),
    # A cylinder with the modes of its oil column and of its valve.
    "ram": SimulatedRig(
        num=[4],
        den=product(integrating(0.005), product(mode(45, 0.2), mode(160, 0.5))),
        delay=0.004,
        dt=0.002,
        horizon=4,
        step=6,
        present={"kc": 0.5, "ti": 5},
        overshoot=15,
        u0=50,
        y0=0,
        noise=0.004,
    ),
    # A level with a wave that sloshes.
    "basin": SimulatedRig(
        num=[0.006 * each for each in mode(0.3, 0.15)],
        den=product(integrating(8), mode(0.22, 0.12)),
        delay=4,
        dt=0.5,
        horizon=1200,
        step=4,
        present={"kc": 1.5, "ti": 1000},
        overshoot=15,
        noise=0.01,
        load=0.2,
    ),
    # A curved valve that sticks and is slow.
    "old_valve": SimulatedRig(
        num=[0.8],
        den=lags(14, 5, 1),
        delay=2,
        dt=0.2,
        horizon=200,
        step=14,
        present={"kc": 0.5, "ti": 25},
        noise=0.008,
        valve=Valve(rate=6, stiction=0.7, curve=-0.02),
    ),
    # Radiation halves the gain as the temperature rises.
    "furnace": SimulatedRig(
        num=[5],
        den=lags(600, 80, 20),
        delay=20,
        dt=4,
        horizon=5000,
        step=60,
        present={"kc": 0.2, "ti": 800},
        u0=30,
        y0=700,
        grain=0.5,
        bend=-0.5 / 60,
    ),
    # The gain grows 2.5-fold with the output itself, under a drifting load.
    "dosing": SimulatedRig(
        num=[0.3],
        den=lags(25, 12),
        delay=15,
        dt=0.5,
        horizon=600,
        step=5,
        present={"kc": 0.4, "ti": 50},
        y0=20,
        noise=0.012,
        load=0.2,
        bend=0.3,
    ),
    # An inverse response behind four lags and a valve with play.
    "reboiler": SimulatedRig(
        num=[-0.8 * 25, 0.8],
        den=lags(120, 40, 15, 6),
        delay=5,
        dt=1,
        horizon=1600,
        step=-7,
        present={"kc": 0.5, "ti": 220, "td": 8},
        u0=55,
        noise=0.006,
        valve=Valve(backlash=0.6),
    ),
}
