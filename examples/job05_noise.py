"""A PID and its derivative filter, with a limit on how much sensor noise reaches the valve."""

import control as ct

from ctrlopt.tuning import IAE, PID, Ms, NoiseGain, tune

s = ct.tf("s")
design = tune(
    1 / (s + 1) ** 3, PID(), minimize=IAE("load"), subject_to=[Ms() <= 1.5, NoiseGain() <= 10]
)
print(design)
