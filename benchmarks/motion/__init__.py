"""Tuning motion systems from measured frequency responses."""
