"""Small steps from a known good point, for a rig that a bad trial could harm.

method   the settings, and the recommendation
search   the choice of the next run
steps    how far a run may go at most
safety   how far it may go near an abort limit, from each limit's `slack`
trend    how a signal changes, for a forecast of the limits
runs     the models of the runs so far, built from `methods.models`
"""

from .method import Careful

__all__ = ["Careful"]
