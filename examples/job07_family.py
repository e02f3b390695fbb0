"""One PI for all eight corners of an uncertain plant."""

from itertools import product

import control as ct

from ctrlopt.tuning import IAE, PI, Ms, Plant, tune

family = [
    Plant(ct.tf(gain, [lag, 1]), delay, name=f"K={gain} T={lag} L={delay}")
    for gain, lag, delay in product((1.5, 2.5), (8, 12), (1, 2))
]
design = tune(family, PI(), minimize=IAE("setpoint"), subject_to=[Ms() <= 1.6])
print(design)
