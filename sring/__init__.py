"""The S-Ring: a laboratory for elevator policies, with exact answers."""

from .experiments.costs import WaitCost
from .policies import MLP, Balance, DecisionTable, Greedy, Perceptron, Policy, Rule, Window
from .presets import hotel, paper_problem
from .ring import Ring
from .traffic import down_peak, lunch, up_peak

__all__ = [
    "MLP",
    "Balance",
    "DecisionTable",
    "Greedy",
    "Perceptron",
    "Policy",
    "Ring",
    "Rule",
    "WaitCost",
    "Window",
    "down_peak",
    "hotel",
    "lunch",
    "paper_problem",
    "up_peak",
]
