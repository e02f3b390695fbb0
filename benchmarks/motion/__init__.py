"""Tuning motion systems from measured frequency responses. See docs/frequency-response.md."""
