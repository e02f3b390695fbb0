"""Loops that are stepped sample by sample, with the controller's own `Routine`.

- `simulator` has the interface, reset and step, and what a user says about such a plant. `fmu`
  gives an FMU that interface.
- `opaque` runs a plant of which no more is known, and `ode` one whose equations are at hand.
- Each is a `loop.StepwiseSimulator`, which repeats the `runs` of a `law` until `rest` ends them.
- `tape` turns a function into a list of operations, which `kernels` runs without Python.
"""
