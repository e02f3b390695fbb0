"""Fronts of objective values (n, m), and the regions that they divide."""

from __future__ import annotations

import numpy as np


def undominated_rows(values: np.ndarray) -> np.ndarray:
    """The rows that no other beats, by the first objective. Of equal rows, the first."""
    left = np.lexsort(values.T[::-1])
    rows = []
    while len(left):  # In this order, a row can only be beaten by an earlier one.
        rows.append(left[0])
        left = left[(values[left] < values[left[0]]).any(axis=1)]
    return np.array(rows, dtype=int)


def open_boxes(values: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper corners (b, m) of boxes that tile all that could improve the front.

    That is what lies below the reference point (m,), and is beaten by no row. The region is cut
    into slabs along the first objective, and each slab is the same problem with one fewer.
    """
    values = values[(values < reference).all(axis=1)]
    if len(reference) == 1:
        return np.full((1, 1), -np.inf), np.full((1, 1), values.min(initial=reference[0]))
    front = values[undominated_rows(values)]
    edges = np.r_[-np.inf, front[:, 0], reference[0]]
    lower = []
    upper = []
    for slab in np.flatnonzero(np.diff(edges) > 0):
        low, high = open_boxes(front[:slab, 1:], reference[1:])
        lower.append(np.insert(low, 0, edges[slab], axis=1))
        upper.append(np.insert(high, 0, edges[slab + 1], axis=1))
    return np.vstack(lower), np.vstack(upper)


def hypervolume(values: np.ndarray, reference: np.ndarray) -> float:
    """The volume that the rows beat, up to the reference point."""
    ideal = np.minimum(values.min(axis=0, initial=np.inf), reference)
    lower, upper = open_boxes(values, reference)
    open_volume = np.maximum(upper - np.maximum(lower, ideal), 0).prod(axis=1).sum()
    return float(np.prod(reference - ideal) - open_volume)
