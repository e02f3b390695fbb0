"""The workflow of the NNSGO paper's drag study: a table of 324 designs, then 20 evaluations.

Uwadukunze, Bombois, Gilson and Albisser, "Neural networks smart grid based optimisation for
expensive functions", section IV-B. Its simulator is not public, so `drag` is a stand-in with no
physics in it. With --full: five seeds.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd

import ctrlopt as co

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--full", action="store_true")
seeds = 5 if parser.parse_args().full else 1

box = {  # Table I.
    "total_length": (10, 25),
    "nose_angle": (10, 34.5),
    "fin_height": (0.5, 2.5),
    "fin_width": (0.5, 1.72),
    "fin_position": (0, 1),
}
low, high = np.array(list(box.values())).T


def drag(**design):
    """Smooth and rising in each input, from the paper's 0.24 at the lowest corner."""
    share = (np.array([design[name] for name in box]) - low) / (high - low)
    return 0.24 * np.prod(1 + np.array([0.3, 0.9, 0.35, 0.15, 0.05]) * (share + share**2) / 2)


# A factorial table that stops short of the corner, as the paper's did.
levels = [np.linspace(0.17, 1, count) for count in (4, 3, 3, 3, 3)]
table = pd.DataFrame(low + (high - low) * np.array(list(product(*levels))), columns=list(box))
table["cost"] = [drag(**row) for row in table.to_dict("records")]
print(f"Best of the {len(table)} designs: {table.cost.min():.3f}. The optimum is 0.240.")

methods = {
    "NNSGO, paper's settings": (co.NNSGO.paper(), 20, table),
    "BO, paper's settings": (co.BO.paper(kernel="matern", beta=2), 20, table),
    "NNSGO, defaults": ("nnsgo", 20, table),
    "BO, defaults": ("bo", 20, table),
    "60 random designs": ("random", 60, None),
}
for name, (method, budget, data) in methods.items():
    runs = [
        co.minimize(drag, box, budget=budget, method=method, data=data, seed=seed)
        for seed in range(seeds)
    ]
    found = sum(np.allclose(run.x, low, atol=1e-6) for run in runs)
    median = np.median([run.fun for run in runs])
    print(f"{name:24} {median:.3f}   at the corner in {found} of {seeds} runs")
