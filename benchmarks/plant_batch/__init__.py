"""Tune a seeded batch of plants, and check each verdict with code that shares nothing with ctrlopt.

Only `jobs.py` and `__main__.py` import ctrlopt.
"""
