"""The default method. docs/methods/optimiser.md explains it.

    method     which kind of step to take
    start      the first d + 1 points
    descent    the trust-region loop: model, subproblem, ratio and radius update
    probing    what a step does instead if it would repeat a point
    campaign   when a descent ends, and where the next begins
    wide       steps that look far afield, and steps on plateaus
    noisy      steps when repeats differ

Its models are in `methods.models`.
"""

from .method import Auto

__all__ = ["Auto"]
