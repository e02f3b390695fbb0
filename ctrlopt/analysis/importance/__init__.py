"""Which parameters matter, and how far each can move.

`analyse` runs these steps and returns an `Importance` (in `record`):

1. `evaluations` takes the finished trials. `probing` adds further ones, if it may.
2. `survey` tries one `region` after another, from the whole box inwards, until `kriging` is sure of
   one and a `second_opinion` agrees. `sample` thins its trials, and `transform` keeps its worst
   costs from drowning the rest.
3. `cross_validation` fits and scores each surrogate that `models` names.
4. `measures` reads Sobol indices and permutation importances from them, and `directions` the stiff
   and free combinations.
5. `ranges` finds the acceptable ranges, from a model of the best point's `neighbourhood` and the
   trials on the `lines` through it.
6. `verdict` and `caveats` say what the figures show, and how far they can be trusted.
"""
