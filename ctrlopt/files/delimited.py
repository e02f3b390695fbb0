"""The rows of a CSV file, which pandas parses whatever the file's size.

pandas converts a column of plain numbers itself. Any other column is taken as the text that
stands in the file, so that "01" stays "01" and "1.023,25" reaches `numbers.parse_column`.
"""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .instruments import stated_period
from .layout import NOTE_MARK, CsvLayout
from .numbers import BOTH_MARKS, decimal_marks, is_missing, is_value, looks_numeric
from .table import Table
from .writer import unescaped

if TYPE_CHECKING:
    from pandas import DataFrame

# The usual cells for which `is_missing` holds. Told of them, pandas still converts their column.
_USUALLY_MISSING = ["", "-", "Bad", "BAD", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "NULL", "null"]
# pandas pads every row to the longest. This much padding takes about 500 MB.
_MAX_PADDING_CELLS = 20_000_000
# pandas needs about six times the size of a text to parse it, so it gets this much at a time.
_BLOCK_CHARACTERS = 4_000_000
# A table with more rows than this is no cover sheet.
_FEW_ROWS = 10
_LONG_ROW_ERROR = re.compile(r"Expected \d+ fields in line \d+, saw (?P<cells>\d+)")
# Here the mark of a note is a number sign, as in "# 1".
_NUMBERED_LABEL = re.compile(rf"{NOTE_MARK}\d+")


class CsvTable(Table):
    """A table in a text file. Its rows are parsed when they are first needed.

    Args:
        options: Texts that are data, even if they start like a note.
    """

    def __init__(self, label: str, text: str, layout: CsvLayout, options: Collection[str]) -> None:
        super().__init__(label, layout.names, layout.units)
        self.preamble = layout.preamble
        self.has_header = layout.has_header
        self.period = stated_period(layout.preamble, layout.names, layout.units)
        self.is_long = len(layout.sample) >= _FEW_ROWS
        self._layout = layout
        self._options = options
        self._blocks = [_cleaned(block, layout.separator) for block in _blocks(text, layout.body)]
        self._cells: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return int(np.count_nonzero(self._data_rows))

    def cells(self, column: int) -> np.ndarray:
        if column not in self._cells:
            texts = self._typed[column].to_numpy()
            if column not in self._text_columns:
                texts = self._parse_as_text(usecols=[column])[column].to_numpy()
            cells = list(map(str.strip, texts[self._data_rows].tolist()))
            if self._contains(b"'"):
                cells = [unescaped(cell) for cell in cells]
            self._cells[column] = np.array(cells, dtype=object)
        return self._cells[column]

    def texts(self, column: int, rows: np.ndarray | None = None) -> list[str]:
        cells = self.cells(column)
        return (cells if rows is None else cells[rows]).tolist()

    def place(self, row: int) -> str:
        return f"{self.label}, line {self._line_numbers[row]}"

    def sample(self, column: int) -> np.ndarray:
        cells = [row[column].strip() for row in self._layout.sample if column < len(row)]
        return np.array(cells, dtype=object)

    def column(self, column: int) -> np.ndarray:
        if not self._is_converted(column):
            return super().column(column)
        values = self._typed[column].to_numpy(float)
        return values if self._data_rows.all() else values[self._data_rows]

    def _is_converted(self, column: int) -> bool:
        return self._typed[column].dtype.kind == "f"

    def _decimal_mark(self) -> str:
        return self._layout.decimal_mark

    def _contains(self, text: bytes) -> bool:
        return any(text in block for block in self._blocks)

    @cached_property
    def _text_columns(self) -> list[int]:
        """The columns that pandas is not asked to convert."""
        return [column for column in range(len(self.names)) if not self._may_convert(column)]

    def _may_convert(self, column: int) -> bool:
        sample = [cell for cell in self.sample(column) if not is_missing(cell)]
        # In a file with both decimal marks, 1.234 is ambiguous unless its own column settles it.
        if self._decimal_mark() == BOTH_MARKS and decimal_marks(sample) != ".":
            return False
        return all(map(looks_numeric, sample))

    @cached_property
    def _typed(self) -> DataFrame:
        """Every row but the empty lines, with the columns of plain numbers converted."""
        converted = set(range(len(self.names))) - set(self._text_columns)
        return self._parse(
            dtype=dict.fromkeys(self._text_columns, object),
            na_values=dict.fromkeys(converted, _USUALLY_MISSING),
            decimal="," if self._decimal_mark() == "," else ".",
            **_exact_float_options(),
        )

    @cached_property
    def _data_rows(self) -> np.ndarray:
        """Whether each row of `_typed` holds data, and is neither empty nor a note."""
        is_data = self._typed.select_dtypes("number").notna().any(axis=1).to_numpy()
        # The search for one byte is the faster by far, and settles most files.
        may_have_notes = self._contains(b"#") and self._contains(NOTE_MARK.encode())
        # Parsing all cells as text is slow, and in most files each row has a number and no note.
        if may_have_notes or not is_data.all():
            is_data = _holds_data(self._parse_as_text(), self._options)
        self._refuse_long_rows(is_data)
        return is_data

    @cached_property
    def _line_numbers(self) -> np.ndarray:
        """The line of the file on which each row of data ends."""
        texts = self._parse_as_text(skip_blank_lines=False)
        lines_taken = np.ones(len(texts), dtype=int)
        if self._contains(b'"'):  # Only a quoted cell can hold a line break.
            for _, column in texts.items():
                lines_taken += column.str.count("\n").to_numpy(int)
        is_data = _holds_data(texts, self._options)
        return self._layout.lines_above_body + np.cumsum(lines_taken)[is_data]

    def _refuse_long_rows(self, is_data: np.ndarray) -> None:
        """Cells beyond the header are harmless only if they are empty."""
        width = len(self.names)
        lengths = np.zeros(len(self._typed), dtype=int)
        for column in range(width, self._typed.shape[1]):
            cells = self._typed[column].to_numpy(object)
            filled = [row for row in np.flatnonzero(cells != "") if str(cells[row]).strip()]
            lengths[filled] = column + 1
        lengths = lengths[is_data]
        if lengths.any():
            row = int(np.argmax(lengths > 0))
            raise _long_row_error(self.place(row), lengths[row], width)

    def _parse_as_text(self, **options: Any) -> DataFrame:
        return self._parse(dtype=object, na_filter=False, **options)

    def _parse(self, **options: Any) -> DataFrame:
        """The body through `pandas.read_csv`, with as many columns as its longest row has cells."""
        import pandas as pd

        separator = self._layout.separator
        width = max([len(self.names), *map(len, self._layout.sample)])
        while True:
            try:
                frames = [_read_csv(block, separator, width, options) for block in self._blocks]
                return pd.concat(frames, ignore_index=True)
            except pd.errors.ParserError as error:
                width = self._width_after(str(error), width)

    def _width_after(self, error: str, width: int) -> int:
        """The width to try next if a row was too long. Any other error is the user's to mend."""
        if "EOF inside string" in error:
            raise ValueError(f"{self.label} has a quote that is never closed.") from None
        long_row = _LONG_ROW_ERROR.search(error)
        if long_row is None:
            raise ValueError(f"{self.label} is not a CSV table: {error.strip()}") from None
        cells = int(long_row["cells"])
        # The padding at least doubles, so that rows of rising length need few attempts.
        padding = max(cells - len(self.names), 2 * (width - len(self.names)))
        if padding * sum(block.count(b"\n") for block in self._blocks) > _MAX_PADDING_CELLS:
            raise _long_row_error(f"{self.label}: a row", cells, len(self.names)) from None
        return len(self.names) + padding


def _blocks(text: str, body: slice) -> Iterator[str]:
    """The body in at least one piece. Each ends with a line, outside any quoted cell."""
    start = end = body.start
    quotes = 0
    while (line_end := text.find("\n", end + _BLOCK_CHARACTERS, body.stop)) >= 0:
        quotes += text.count('"', end, line_end)
        end = line_end + 1
        if quotes % 2 == 0:
            yield text[start:end]
            start = end
    yield text[start : body.stop]


def _cleaned(block: str, separator: str) -> bytes:
    """The block as pandas is to see it, line for line."""
    # A row of nothing but separators becomes an empty line, which pandas skips at no cost.
    if '"' not in block:
        block = re.sub(rf"\n{re.escape(separator)}+(?=\n)", "\n", block)
    # pandas would end a cell at a NUL, and so read a damaged number as its first digits.
    return block.replace("\0", "\N{REPLACEMENT CHARACTER}").encode()


def _long_row_error(place: str, cells: int, width: int) -> ValueError:
    return ValueError(
        f"{place} has {cells} cells, and the header {width}. "
        "If its numbers have decimal commas, separate the cells with semicolons."
    )


def _read_csv(body: bytes, separator: str, width: int, options: dict[str, Any]) -> DataFrame:
    """Columns 0 to `width` - 1. Shorter rows are padded, and a longer one is a ParserError."""
    import pandas as pd

    # pandas takes the width from the first row, so a row of zeros sets it. They are floats, since
    # a column of integers would lose the sign of "-0" and so change a log's checksum.
    content = separator.join(["0e0"] * width).encode() + b"\n" + body

    def read(source: io.IOBase) -> DataFrame:
        frame = pd.read_csv(
            source,
            sep=separator,
            header=None,
            skipinitialspace=True,
            keep_default_na=False,
            low_memory=False,  # Otherwise each block of rows gets types of its own.
            **options,
        )
        return frame.iloc[1:]

    try:
        return read(io.BytesIO(content))
    except pd.errors.ParserError as error:
        if "Buffer overflow" not in str(error):
            raise
    return read(_LineByLine(content.decode()))


class _LineByLine(io.StringIO):
    """Text that pandas gets one line at a time.

    pandas 2.2 reserves room for a block of text, and runs out of it if it pads many short rows.
    """

    def read(self, size: int | None = -1, /) -> str:
        return self.readline()


def _exact_float_options() -> dict[str, str]:
    """What makes `read_csv` give the very float that was written.

    Earlier data is recognised by its values when a grown file is imported again. Before pandas 3.1
    the default converter may miss the last bit. Since then it is exact, and the option deprecated.
    """
    import pandas as pd

    version = tuple(int(part) for part in pd.__version__.split(".")[:2])
    return {"float_precision": "round_trip"} if version < (3, 1) else {}


def _holds_data(texts: DataFrame, options: Collection[str]) -> np.ndarray:
    """Whether each row of these text cells is neither empty nor a note."""
    leading = _first_filled_cells(texts)
    is_marked = np.array([cell.startswith(NOTE_MARK) for cell in leading], dtype=bool)
    is_data = (leading != "") & ~is_marked
    if is_marked.any():
        first_cells = texts[0].str.strip()
        labels = _numbered_labels(first_cells[is_marked].tolist(), first_cells[is_data].tolist())
        is_data |= is_marked & first_cells.isin([*options, *labels]).to_numpy()
    return is_data


def _first_filled_cells(texts: DataFrame) -> np.ndarray:
    """Each row's first cell that is not blank, or "" if it has none."""
    leading = np.full(len(texts), "", dtype=object)
    for _, column in texts.items():
        unfilled = leading == ""
        leading[unfilled] = [cell.lstrip() for cell in column.to_numpy()[unfilled]]
    return leading


def _numbered_labels(marked_cells: list[str], unmarked_cells: list[str]) -> list[str]:
    """Those of the first column's marked cells, such as "# 1", that are labels of data.

    In a column of numbers, such a cell starts a row that was commented out.
    """
    if any(map(is_value, unmarked_cells)):
        return []
    return [cell for cell in marked_cells if _NUMBERED_LABEL.fullmatch(cell)]
