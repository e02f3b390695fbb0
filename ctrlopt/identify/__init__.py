"""From logs to models, with their uncertainty and a verdict. Nothing here knows of controllers.

`fit.fit_model` takes these steps, and returns a `model.IdentifiedModel` for `plots` to draw:

- `log` reads the signals. `experiment` tells how they were taken, with `noise`, `glitches` and a
  historian's `compression`.
- `problem` condenses the logs to `records`.
- `likelihood` joins the `actuator`, the `curves`, one of the `structures`, a `dipole` and the
  `disturbances`, with the loops in `kernels`. All that is searched over is one of the `parameters`.
- `selection` finds the `mode` of each structure from `guesses`, and weighs it by its evidence.
- `posterior` draws an `ensemble` of plausible plants from those with weight, by `sampling`.
- `nominal` picks the one model to show, and `estimates` gives its numbers.
- `diagnosis` finds faults of the log, and `verdict` says whether the fit is good enough to tune on.
"""
