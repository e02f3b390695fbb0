"""A PID with a notch for a two-mass servo axis, from a noisy frequency response."""

import control as ct
import numpy as np

from ctrlopt.tuning import PID, Bandwidth, LowPass, MeasuredPlant, Ms, Notch, tune

# This stands in for the measurement. MeasuredPlant("axis.csv") reads a real one.
omega = 2 * np.pi * np.geomspace(2, 1500, 800)
s = 1j * omega
axis = (50 / s**2 + 30 / (s**2 + 25 * s + 900**2)) * np.exp(-0.0008 * s)
noise = np.random.default_rng(0).normal(0, 0.01, (len(omega), 2)) @ [1, 1j]
plant = MeasuredPlant(ct.frd(axis * (1 + noise), omega), in_hz=True)

design = tune(plant, PID(n=10) * Notch() * LowPass(), minimize=-Bandwidth(), subject_to=[Ms() <= 2])
print(design)
