"""What a study's history says: importance, plots, the report, and comparisons of methods."""
