"""The rigs. Develop a method on all but `held-out`, and run that set only to report on it."""

from .held_out import HELD_OUT
from .nonlinear import NONLINEAR
from .practice import PRACTICE
from .race import RACE

SETS = {"race": RACE, "practice": PRACTICE, "nonlinear": NONLINEAR, "held-out": HELD_OUT}
RIGS = RACE | PRACTICE | NONLINEAR | HELD_OUT
