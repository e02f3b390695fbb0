"""The search for a Pareto front. The objectives are a study's metrics, and all are minimised."""
