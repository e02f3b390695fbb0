"""How many evaluations a cheap model saves. Run it with `python -m benchmarks.guided`."""
