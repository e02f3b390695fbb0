"""A cheap model as the guide of a method. docs/reference/guided.md explains it.

    method       when a guided step is taken, and when the method takes its own
    corrected    the calibrated model plus its discrepancy, which a guided step minimises
    calibration  the shift and the gains that bring the model nearest to the results
    comparison   which results are compared with the model, and in which quantities
    quantities   the cost, the signal and a constraint, each on a scale that suits its errors
    model        the model as the user gave it, and its optimum

The discrepancy itself is `methods.models.discrepancy`.
"""

from .method import Guided

__all__ = ["Guided"]
