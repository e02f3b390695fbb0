"""A study's file. docs/reference/long-studies.md describes the format."""
