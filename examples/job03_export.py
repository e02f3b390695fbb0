"""The oven's gains, rounded and checked again, in each form that a controller may want."""

import control as ct

from ctrlopt.tuning import PI, Ms, Overshoot, Plant, SettlingTime, tune

oven = Plant(ct.tf(0.6, [150, 1]), delay=15)
specs = [Overshoot() < 2, SettlingTime() < 250, Ms() <= 1.6]
design = tune(oven, PI(limits=(0, 100), dt=1), subject_to=specs, step=40).rounded(3, "standard")
print(design.message)

for form in ("parallel", "standard", "series"):
    print(form, design.gains(form))
print("band", design.gains("band", span=200 / 100))  # The sensor spans 200 K, the heater 100 %.
print(design.to_dict()["controller"])  # design.to_json() has this and the table.
print(design.controller)

equation = design.difference_equation()
print(equation)
sampled = design.response().at_samples(equation.dt)
gap = abs(equation.replay(sampled.r, sampled.y) - sampled.u).max()
print(f"\nThese equations replay the simulated heater to within {gap:.0e} %.")
