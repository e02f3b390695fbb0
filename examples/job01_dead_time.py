"""A PI for a lag with dead time, beside the SIMC rule. Writes dead_time.png."""

import control as ct

from ctrlopt.tuning import IAE, PI, Ms, Plant, tune

plant = Plant(ct.tf(1, [8, 1]), delay=1.0)
# 2.17 and 1.13 are the least IAE that a PI can reach for each step alone.
cost = (IAE("setpoint") / 2.17 + IAE("load") / 1.13) / 2
design = tune(plant, PI(), minimize=cost, subject_to=[Ms() <= 1.59])
print(design)
design.plot().savefig("dead_time.png")
