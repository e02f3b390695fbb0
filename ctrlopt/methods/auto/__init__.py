"""The default method."""

from .method import Auto

__all__ = ["Auto"]
