"""Two PIDs on Wood and Berry's distillation column, and which of the six gains matter."""

import control as ct

from ctrlopt.tuning import IAE, PID, Decentralised, Ms, Mt, NoiseGain, Plant, tune

lags = ct.tf(
    [[[12.8], [-18.9]], [[6.6], [-19.4]]],
    [[[16.7, 1], [21, 1]], [[10.9, 1], [14.2, 1]]],
)
column = Plant(lags, delay=[[1, 3], [7, 3]])
design = tune(
    column,
    Decentralised([PID(tf=0.3), PID(tf=0.3)]),
    minimize=IAE("setpoint"),
    subject_to=[Ms("output") <= 1.4, Mt("output") <= 1.4, NoiseGain() <= 0.738],
)
print(design, end="\n\n")
print(design.importance().verdict, end="\n\n")
print("Per cent worse if one gain is 10 % off:")
print(design.sensitivity(0.1).round(1))
