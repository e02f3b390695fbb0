"""Tuning on FMUs, and gain schedules, each against a long differential evolution."""
