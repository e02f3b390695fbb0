"""An oven whose heater saturates on a 40 K step, and the same gains without anti-windup."""

import control as ct

from ctrlopt.tuning import PI, Ms, Overshoot, Plant, SettlingTime, evaluate, tune

oven = Plant(ct.tf(0.6, [150, 1]), delay=15)
specs = [Overshoot() < 2, SettlingTime() < 250, Ms() <= 1.6]
design = tune(oven, PI(limits=(0, 100), dt=1), subject_to=specs, step=40)
print(design)

plain = PI(**design.params, limits=(0, 100), dt=1, anti_windup=False)
wound_up = evaluate(oven, plain, subject_to=specs, step=40)
print(f"\nWithout anti-windup it overshoots by {wound_up.value(Overshoot()):.0f} %.")
