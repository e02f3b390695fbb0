"""Tune an oven in a few runs, from the logs of its controller.

`run_the_oven` stands for the real thing: type in the gains, step the set-point, export the log.
"""

from pathlib import Path

import numpy as np

import ctrlopt as co

rng = np.random.default_rng(0)


def run_the_oven(kc: float, ti: float) -> str:
    """A gain of 0.6 K/% and a time constant of 150 s, under a PI with anti-windup."""
    temperature = 22.0
    integral = 0.0
    heat = [0.0] * 15  # The dead time, in seconds.
    lines = ["Oven 3", "Time [s];SP;PV;OP"]
    for second in range(640):
        setpoint = 22.0 if second < 20 else 62.0
        reading = temperature + 0.1 * rng.standard_normal()
        wanted = kc * (setpoint - reading) + integral
        heat.append(min(max(wanted, 0.0), 100.0))
        integral += (kc * (setpoint - reading) + heat[-1] - wanted) / ti
        temperature += (22 + 0.6 * heat[second] - temperature) / 150
        if rng.random() > 0.02:  # The logger drops a sample now and then.
            time = second + rng.uniform(0, 0.1)
            lines.append(f"{time:.2f};{setpoint};{reading:.1f};{heat[-1]:.1f}".replace(".", ","))
    Path("oven_run.csv").write_text("\n".join(lines))
    return "oven_run.csv"


# Run this again after an interruption, and it carries on where it stopped.
rig = co.Rig.create(
    store="oven_rig.db",
    name="Oven 3",
    parameters={
        "kc": {"present": 3, "resolution": 0.1},
        "ti": {"present": 200, "resolution": 1},
    },
    controller={"type": "PI", "limits": [0, 100]},
    horizon=600,
    subject_to=["Overshoot < 2", "SettlingTime < 250", "Ms <= 1.8"],
    abort=["Overshoot < 15"],
    budget=24,
)
print(rig.run(run_the_oven))
rig.export("oven_runs.csv")
