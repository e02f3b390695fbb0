"""A cascade of two PIs: first with the inner one frozen, then with both free."""

import control as ct

from ctrlopt.tuning import IAE, PI, Cascade, Ms, Plant, tune

s = ct.tf("s")
plant = Plant.cascade(
    inner=Plant(1 / (2 * s + 1), delay=0.3),
    outer=Plant(1 / ((20 * s + 1) * (5 * s + 1)), delay=4),
)
cost = IAE("setpoint") + 10 * IAE("load")
specs = [Ms("inner") <= 1.7, Ms("outer") <= 1.7]

frozen = tune(plant, Cascade(inner=PI(kc=2.4, ti=2), outer=PI()), cost, specs)
print(frozen, end="\n\n")
design = tune(plant, Cascade(inner=PI(), outer=PI()), cost, specs, x0=frozen)
print(design)
