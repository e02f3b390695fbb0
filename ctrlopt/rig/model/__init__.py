"""The model-based method on a rig.

- `law` turns the parameters into a controller, and `check` compares that with the logged output.
- `fit` identifies the plant from the logs, and `doubt` adds what a fit cannot know of itself.
  `knowledge` keeps the law and the fit with each run.
- `plants` closes loops around the plausible plants, and `simulation` runs them in time. `goal` adds
  what only a model shows, and `twin` predicts it for `methods.model_based`.
- `guide` joins these for one state of the study, and `advice` is what the engineer is told.
- `saving` hands the model on to `tune`.
"""
