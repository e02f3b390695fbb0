"""Importance against known answers: `after_search` for an optimiser's trials, and `uniform`."""
