"""The default method."""

from .random import Random as Auto

__all__ = ["Auto"]
