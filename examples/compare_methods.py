"""Race the default method against two metaheuristics, and write comparison.png."""

import numpy as np

import ctrlopt as co


def branin(x):
    valley = x[1] - 5.1 * x[0] ** 2 / (4 * np.pi**2) + 5 * x[0] / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10


compared = co.compare(branin, ["auto", "de", "gsa"], [20, 40], 4, space=[(-5, 10), (0, 15)])
print(compared)
compared.plot().figure.savefig("comparison.png")
