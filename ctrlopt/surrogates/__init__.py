"""Cheap models of a costly objective."""
