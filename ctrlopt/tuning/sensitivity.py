"""Which gains matter near a design. A model is cheap, so each is simply moved and simulated."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import pandas as pd

from .goal import Check

if TYPE_CHECKING:
    from .design import Design


def sensitivity_table(design: Design, change: float) -> pd.DataFrame:
    if not 0 < change < 1:
        raise ValueError(f"change is a share of each value, such as 0.1; got {change}.")
    if not design.stable:
        raise ValueError("The loop is unstable, so it has no cost or specs to compare.")
    bench, goal = design.loops[0].bench, design.goal
    items = [*([] if goal.cost is None else [goal.cost]), *(spec.metric for spec in goal.specs)]
    names = [*([] if goal.cost is None else ["cost"]), *map(repr, items[goal.cost is not None :])]
    if not items:
        raise ValueError("Give the design a cost or a spec, to say what matters.")
    base = [design.value(item) for item in items]
    blocks = design.tuned.blocks.items()
    fixed = {prefix + name: v for prefix, block in blocks for name, v in block.settings.items()}
    rows = {}
    for name, value in (design.values or fixed).items():
        if not isinstance(value, float):
            continue
        worst = [-math.inf] * len(items)
        for factor in (1 - change, 1 + change):
            loops = bench.loops(design.tuned.fixed_at({name: value * factor}))
            stable = all(loop.stable for loop in loops)
            for i, item in enumerate(items):
                gap = Check.of(item, loops).value - base[i] if stable else math.inf
                gap = -gap if stable and item.larger_is_better else gap
                worst[i] = max(worst[i], 100 * gap / abs(base[i]) if base[i] else gap)
        rows[name] = worst
    table = pd.DataFrame.from_dict(rows, orient="index", columns=names)
    return table.iloc[(-table.max(axis=1)).argsort()]
