"""The model-based method: long steps where a model of the plant is sure, and short ones elsewhere.

A domain supplies a `twin`. `belief` corrects what that predicts by what the runs showed, `search`
finds the best settings that are safe by that belief, and `method` steps carefully without one.
"""

from .method import ModelBased

__all__ = ["ModelBased"]
