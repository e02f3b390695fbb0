"""One PI for a tank that drains through an orifice, at three levels."""

import numpy as np

from ctrlopt.tuning import PI, NonlinearPlant, Overshoot, RiseTime, SettlingTime, tune


def filling(level, inflow):
    return (5 * inflow - 2 * np.sqrt(level)) / 20


tank = NonlinearPlant(filling, operating_points=[1, 10, 18])
specs = [RiseTime() < 2.5, SettlingTime() < 20, Overshoot() < 5]
design = tune(tank, PI(limits=(0, 10)), subject_to=specs)
print(design)
