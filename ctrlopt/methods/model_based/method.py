"""The model-based method's settings, and its fall-back on careful steps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ctrlopt.core.checks import real_number
from ctrlopt.core.history import History
from ctrlopt.methods.careful import Careful
from ctrlopt.methods.careful.steps import step_lengths
from ctrlopt.methods.memo import Memo

if TYPE_CHECKING:
    from .search import Guidance
    from .twin import Twin


@dataclass(frozen=True, kw_only=True)
class ModelBased(Careful):
    """Step to the best settings that a model of the plant says are safe.

    A subclass supplies the model, as `Rig` does. While there is none that explains the runs, the
    steps are those of `Careful`.

    Args:
        model_change: The largest step on a model, as for `max_change`: 2 allows a factor of 3.
    """

    model_change: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("model_change", self.model_change, least=0.001)

    def guidance(self, history: History) -> Guidance | None:
        """That of a model, as from `guidance_of`. It must follow from the stored study."""
        return None

    def guidance_of(self, twin: Twin, history: History) -> Guidance | None:
        """None unless the twin explains the runs."""
        from .belief import Belief  # Imported late, since they load SciPy's optimisers.
        from .search import Guidance

        if history.best is None:
            return None
        step = step_lengths(history.space, history.points[history.best], self.model_change)
        is_abort = np.array([name not in self.specs for name in history.constraint_names], bool)
        belief = Belief(twin, history, step, is_abort)
        return Guidance(belief, self.margin) if belief.explains_the_runs else None

    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        guidance = self.guidance(history)
        point = None if guidance is None else guidance.next_point
        return super().propose(history, memo, rng) if point is None else point
