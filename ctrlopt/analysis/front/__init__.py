"""`pareto`: the best trade-offs between two or three objectives."""
