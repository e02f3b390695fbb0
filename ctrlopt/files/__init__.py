"""Tables in and out: one reader for logs and earlier data, and one CSV writer."""

from .reader import read_table
from .table import Table
from .writer import write_csv

__all__ = ["Table", "read_table", "write_csv"]
