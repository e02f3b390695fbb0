"""Evaluate a function here, in local processes or on an executor."""

from .calls import Done
from .pool import Pool, PoolBroken, spread

__all__ = ["Done", "Pool", "PoolBroken", "spread"]
