"""A design's figures."""

from .design import DesignPlot

__all__ = ["DesignPlot"]
