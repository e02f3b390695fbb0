"""What a domain hands to the optimiser, and what it adds to a report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .checks import check_call
from .outcome import Outcome
from .space import Space, SpaceLike
from .vectors import flattened

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True)
class Section:
    """A domain's own part of a result's summary and report. `draw` fills an empty figure.

    Args:
        verdict: The domain's answer in a sentence or two. It heads the report, in place of the
            best cost.
        failed: Whether that answer is a warning, although the search may have succeeded.
    """

    title: str
    text: str = ""
    table: DataFrame | None = None
    draw: Callable[[Figure], object] | None = None
    verdict: str = ""
    failed: bool = False


class Problem:
    """An objective together with its space.

    Args:
        space: The parameters, in any form that `minimize` takes.
        objective: Takes x of shape (d,), in the space's order and units. Returns a number or an
            `Outcome`.
        name: The title of summaries and reports.
        batch: A faster way to the costs of points of shape (n, d).
        x0: The point to start from, unless the caller gives one.
        stochastic: The objective takes a `numpy.random.Generator` as its second argument. Each
            trial gets its own, from the study's seed, and the study is noisy.
        describe: Takes the best x and returns the domain's sections for summary and report.
        cheap: An evaluation takes milliseconds and does no harm, so `Result.importance` may make
            some hundreds unasked.
    """

    def __init__(
        self,
        space: SpaceLike,
        objective: Callable[..., float | Outcome],
        *,
        name: str = "",
        batch: Callable[[np.ndarray], np.ndarray] | None = None,
        x0: Any = None,
        stochastic: bool = False,
        describe: Callable[[np.ndarray], Sequence[Section]] | None = None,
        cheap: bool = False,
    ) -> None:
        self.space = Space.of(space)
        arguments = ["x", "rng"] if stochastic else ["x"]
        call = f"f({', '.join(arguments)})"
        rule = f"A Problem calls its objective as {call}, where x is one array even with names"
        check_call(objective, rule, arguments)
        self.objective = objective
        self.name = name
        self.batch = batch
        self.x0 = x0
        self.stochastic = stochastic
        self.describe = describe
        self.cheap = cheap

    def __call__(self, x: Any, rng: np.random.Generator | None = None) -> float | Outcome:
        """Evaluate one point: of shape (d,), or by name."""
        point = self.points(x)
        if point.ndim != 1:
            raise ValueError(f"Expected one point; got shape {point.shape}. Use cost() for many.")
        if self.stochastic:
            return self.objective(point, np.random.default_rng(rng))
        return self.objective(point)

    def points(self, x: Any) -> np.ndarray:
        """Shape (d,) or (n, d): from an array, or by name from a dict, Series or DataFrame."""
        names = self.space.names
        if hasattr(x, "keys"):
            x = flattened(x, self.space.vectors, "x")
        if hasattr(x, "keys") and any(name in x for name in names):
            if missing := [name for name in names if name not in x]:
                raise ValueError(f"x lacks {missing}. The parameters are {list(names)}.")
            x = np.array([x[name] for name in names], dtype=self.space.dtype).T
        points = np.asarray(x, dtype=self.space.dtype, order="C")
        size = len(names)
        if points.ndim not in (1, 2) or points.shape[-1] != size:
            raise ValueError(
                f"x must have shape ({size},) or (n, {size}), for {', '.join(names)}; "
                f"got {points.shape}."
            )
        return points

    def cost(self, x: Any) -> Any:
        """The cost: a float for x of shape (d,) or by name, an array for x of shape (n, d)."""
        points = self.points(x)
        if points.ndim == 1:
            return float(self._costs(points[None])[0])
        return self._costs(points)

    def _costs(self, points: np.ndarray) -> np.ndarray:
        if self.batch is not None:
            return self.batch(points)
        return np.array([Outcome.of(self(point)).total for point in points])

    def __repr__(self) -> str:
        return f"Problem({self.name!r}, parameters={list(self.space.names)})"
