"""Tune a four-parameter cost, ask which parameters matter, and write report.html."""

import numpy as np

import ctrlopt as co


def settling_time(kp, ti, filter_order, sensor):
    """A stand-in for an experiment. The sensor makes no difference."""
    return 12 + 4 * np.log(kp / 2.5) ** 2 + (ti - 6) ** 2 / 20 + 0.3 * filter_order


space = {
    "kp": co.Real(0.2, 20, log=True),
    "ti": (1, 20),
    "filter_order": co.Integer(1, 4),
    "sensor": co.Choice(["encoder", "resolver"]),
}
result = co.minimize(settling_time, space, budget=40, seed=0)
print(result, result.importance(), sep="\n\n")
print("\nWrote", result.report("report.html", title="Speed loop"))
