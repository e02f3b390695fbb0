"""The race of the default method against its peers: `python -m benchmarks.race`."""
