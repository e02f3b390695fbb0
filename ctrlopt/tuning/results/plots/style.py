"""The lines that mean the same in each of a design's plots."""

from ctrlopt.identify.frf.plots import Style

BASELINE: Style = {"color": "0.55", "linestyle": "--", "linewidth": 1.1}
OTHER_PLANTS: Style = {"alpha": 0.3, "linewidth": 0.8}
GUIDE: Style = {"color": "0.2", "linestyle": ":", "linewidth": 0.9}
