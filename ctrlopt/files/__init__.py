"""Files in and out: one reader for logs and earlier data, one CSV writer, and TOML settings.

- Any table: `reader` opens it, through `text` or `workbook`. `header` and `layout` find its parts,
  with `instruments` for scopes and LabVIEW, and `delimited` has pandas parse its rows. `table`
  gives the columns by name, with the spellings in `names` and `numbers`.
- A log: `recording` gives it a column for each signal and a time for each row. `time_columns` finds
  the times, `times` reads them with `time_units`, `clock` and `daylight`, and `order` sorts them.
  `historian` regroups tags that have their own times, and `quality` reads their marks.
"""

from .reader import read_table
from .table import Table
from .writer import write_csv

__all__ = ["Table", "read_table", "write_csv"]
