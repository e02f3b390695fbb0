"""A motor with 50 ms sampling, one sample of computing delay and a supply of ±24 V."""

import control as ct

from ctrlopt.tuning import PI, Overshoot, PhaseMargin, SettlingTime, tune

s = ct.tf("s")
motor = 0.01 / ((0.01 * s + 0.1) * (0.5 * s + 1) + 0.0001)
controller = PI(dt=0.05, computing_delay=0.05, limits=(-24, 24))
design = tune(
    motor, controller, subject_to=[Overshoot() < 5, SettlingTime() < 2, PhaseMargin() >= 55]
)
print(design)
