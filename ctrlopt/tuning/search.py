"""Rounds of `minimize`, until the best controller is inside its box and its grids are adequate."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..history import History
from ..outcome import Outcome
from ..parameters import Integer, Real
from ..problem import Problem
from ..result import Result
from ..run import minimize
from .controllers import Controller
from .design import Design
from .goal import Goal
from .loop import Bench
from .structures import Structure

_REACH = 6.0  # A box that we choose spans this factor each way, and more each time it moves.
_WIDENINGS = 3
_REFINEMENTS = 2
_SETTLED = 0.012, 2e-3  # As a share of the box, and of the cost.
_AGREEMENT = 3e-3  # How far the cost may move on the finer grids.


class Box:
    """The user's ranges, and log ranges around a centre for the other parameters.

    A log scale needs positive numbers, so the optimiser sees a negative gain kp as "-kp".
    """

    def __init__(self, controller: Controller, centre: Mapping[str, Any], reach: float) -> None:
        self.space, self._names, self._ours = dict[str, Any](), dict[str, str](), list[str]()
        for name, parameter in controller.free.items():
            label = name
            if parameter is None:
                label, size = f"-{name}" if centre[name] < 0 else name, abs(centre[name])
                parameter = Real(size / reach, size * reach, log=True)
                self._ours.append(label)
            self.space[label], self._names[label] = parameter, name

    def values(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """From the optimiser's names and signs to the controller's."""
        return {
            n: point[label] if n == label else -point[label] for label, n in self._names.items()
        }

    def point(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {label: values[n] if n == label else -values[n] for label, n in self._names.items()}

    def edges(self, point: Mapping[str, Any]) -> dict[str, int]:
        """The parameters on a bound that we chose: 1 for the upper one, -1 for the lower."""
        sides = {
            label: (point[label] > 0.97 * box.high) - (point[label] < 1.03 * box.low)
            for label, box in self.space.items()
            if label in self._ours
        }
        return {self._names[label]: side for label, side in sides.items() if side}


@dataclass
class Search:
    """Runs the optimiser within one budget, for one goal after another.

    Attributes:
        design_of: Makes the design for a goal and fixed controller, on a bench.
        options: Those of `minimize`.
    """

    controller: Controller
    design_of: Callable[[Goal, Controller, Bench], Design]
    options: dict[str, Any]
    evaluations: int = 0
    stopped: bool = False
    _began: float = field(default_factory=time.monotonic)

    def best(self, goal: Goal, bench: Bench, values: Mapping[str, Any]) -> Design:
        """The best design for a goal, starting from these values on a bench made for them."""
        # A stored study has one space, so it gets one round in a wide box.
        once = self.options.get("store") is not None
        widenings = refinements = 0
        design, cost_before = None, math.inf
        while True:
            box = Box(self.controller, values, _REACH**2 if once else _REACH * (1 + widenings))
            result = self._run(goal, bench, box, values, caution=3.0**refinements)
            self.stopped |= once
            values = box.values(result.params) if result.params else values
            fixed = self.controller.fixed_at(values)
            previous, design = design, self.design_of(goal, fixed, bench)
            design.result, design.values = result, dict(values)
            edges = box.edges(result.params) if result.params else {}
            gaining = not result.success or design.cost < cost_before - 1e-3 * abs(design.cost)
            gaining = gaining and self._matter(goal, bench, values, edges)
            misled = (result.success and not design.success) or not math.isclose(
                design.cost, result.fun, rel_tol=_AGREEMENT, abs_tol=1e-4 * self._first_cost(result)
            )
            if not self.stopped and edges and gaining and widenings < _WIDENINGS:
                widenings += 1
            elif not self.stopped and misled and refinements < _REFINEMENTS:
                refinements += 1
                bench = replace(bench, density=2 * bench.density)
            elif previous is not None and previous.success and not design.success:
                return previous
            else:
                design.notes += _edge_notes(edges, gaining and result.success)
                return design
            cost_before = design.cost if design.success else math.inf
            bench = bench.made_for(fixed, goal.scenarios)

    def _matter(
        self, goal: Goal, bench: Bench, values: Mapping[str, Any], edges: Mapping[str, int]
    ) -> bool:
        """Whether going past these bounds changes the cost, or a constraint that is nearly met."""
        if not edges:
            return False
        beyond = {**values, **{name: values[name] * 3.0**side for name, side in edges.items()}}
        here, there = (bench.loops(self.controller.fixed_at(v)) for v in (values, beyond))
        if not all(loop.stable for loop in here + there):
            return True
        first, second = goal.outcome(here), goal.outcome(there)
        limits = (np.array([*each.named_constraints.values()]) for each in (first, second))
        moved = np.abs(np.subtract(*(np.maximum(each, -0.02) for each in limits)))
        return not math.isclose(first.total, second.total, rel_tol=1e-3) or bool(
            np.any(moved > 2e-3)
        )

    @staticmethod
    def _first_cost(result: Result) -> float:
        return float(np.nan_to_num(abs(result.trials.cost[:1].sum())))

    def _run(
        self, goal: Goal, bench: Bench, box: Box, values: Mapping[str, Any], caution: float
    ) -> Result:
        controller, design_of = self.controller, self.design_of

        def fixed_at(x: np.ndarray) -> Controller:
            point = dict(zip(box.space, x.tolist(), strict=True))
            for name, parameter in box.space.items():
                if isinstance(parameter, Integer):
                    point[name] = int(point[name])
            return controller.fixed_at(box.values(point))

        def objective(x: np.ndarray) -> Outcome | float:
            loops = bench.loops(fixed_at(x))
            if not all(loop.stable for loop in loops):
                return math.nan
            return goal.outcome(loops, caution)

        problem = Problem(
            box.space,
            objective,
            name="Controller tuning",
            x0=box.point(values),
            describe=lambda x: design_of(goal, fixed_at(x), bench).sections(),
        )
        options = dict(self.options)
        users_callback, total = options.pop("callback", None), options.pop("budget", None)
        if options.get("max_time") is not None:
            options["max_time"] = max(options["max_time"] - (time.monotonic() - self._began), 1e-3)
        # The loop shapes of the built-in controllers have one basin; a user's may have several.
        local = not any(isinstance(block, Structure) for block in controller.blocks.values())
        converged = False

        def callback(study: Any, trial: Any) -> bool:
            nonlocal converged
            self.stopped = bool(users_callback is not None and users_callback(study, trial))
            converged = local and (study.converged or _settled(study.history()))
            return self.stopped or converged

        budget = 60 + 50 * len(box.space) if total is None else total - self.evaluations
        result = minimize(problem, budget=budget, callback=callback, **options)
        self.evaluations += result.nfev
        cut_short = not converged and result.nfev < budget
        self.stopped |= cut_short or (total is not None and self.evaluations >= total)
        return result


def _settled(history: History) -> bool:
    """Whether the last trials crowd around the best, so that more would only polish it.

    With more than two parameters that also happens part way along a narrow valley.
    """
    last = slice(-history.dimension - 1, None)
    if (
        history.best is None
        or history.dimension > 2
        or len(history.costs) < 4 * history.dimension + 3
    ):
        return False
    best = history.best
    return bool(
        np.all(history.constraints[best] <= 0)
        and np.abs(history.points[last] - history.points[best]).max() < _SETTLED[0]
        and np.abs(history.costs[last] - history.costs[best]).max()
        < _SETTLED[1] * abs(history.costs[best])
    )


def _edge_notes(edges: Mapping[str, int], gaining: bool) -> list[str]:
    rising = [name for name, side in edges.items() if side > 0]
    falling = [name for name, side in edges.items() if side < 0]
    filters = [name for name in falling if name.endswith(("tf", "lag"))]
    if gaining and (rising or filters):
        moves = [f"{name} grows" for name in rising] + [f"{name} shrinks" for name in filters]
        return [
            f"The cost has no minimum in reach: it keeps falling as {' and '.join(moves)}, so "
            "these values are arbitrary. A limit on the control effort is missing. Add "
            "NoiseGain() <= ... or PeakControl() <= ..., or give the plant its dead time."
        ]
    if gaining and falling:
        return [
            f"The cost has no minimum in reach: it keeps falling as {' and '.join(falling)} "
            "shrinks. A demand on speed is missing, such as SettlingTime() <= ... or "
            'IAE("load") in the cost.'
        ]
    if idle := [name for name in falling if name.endswith(("kp", "ki", "kd"))]:
        return [f"The best {' and '.join(idle)} is next to 0: that term does not help here."]
    return []
