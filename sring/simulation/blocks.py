"""Spreading a batch of policies over threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np


def run_in_blocks(
    advance: Callable[[np.ndarray, slice], None],
    pieces: Iterable[np.ndarray],
    policies: int,
    block_size: int,
    threads: int | None,
) -> None:
    """Call `advance(arrivals, block)` for each piece of the day and each block of policies."""
    blocks = [slice(start, start + block_size) for start in range(0, policies, block_size)]
    if len(blocks) <= 1 or threads == 1:
        for arrivals in pieces:
            for block in blocks:
                advance(arrivals, block)
        return
    from joblib import cpu_count  # Unlike os.cpu_count, it knows a container's quota.

    with ThreadPoolExecutor(threads or cpu_count()) as pool:
        for arrivals in pieces:
            # Every block must finish this piece before any begins the next.
            list(pool.map(partial(advance, arrivals), blocks))
