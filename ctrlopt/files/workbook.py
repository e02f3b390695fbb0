"""The sheets of a workbook as CSV text, so that titles and units are found as in any file."""

from __future__ import annotations

import csv
import io
import zipfile
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .text import check_size

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_BYTES = 100_000_000
# A full sheet of a million rows and ten columns is about this large, and takes 1 GB of memory.
MAX_UNPACKED_BYTES = 500_000_000
# Empty cells count too, up to the last row and the last column that hold anything.
MAX_CELLS = 20_000_000
# .xlsx, .xlsm, .xlsb and .ods are ZIP archives, and .xls is a compound file. The name is no guide,
# since loggers call their text files .xls.
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_workbook(path: Path) -> bool:
    """Whether the file starts as a workbook does."""
    with path.open("rb") as file:
        return file.read(len(_SIGNATURES[0])) in _SIGNATURES


def sheet_texts(path: Path, sheet: str | int | None) -> dict[str, str]:
    """The text of one sheet, given by name or by number from 1, or of all that are not empty."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_sizes(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names if sheet is None else [_sheet_name(book.sheet_names, sheet, path)]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        texts = {each.name: _as_csv(each, path) for each in sheets}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be opened as a workbook: {error}.") from None
    return {name: text for name, text in texts.items() if text}


def _check_sizes(path: Path) -> None:
    check_size(path, MAX_BYTES)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"{path} unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}. "
            "Save the sheet as CSV."
        )


def _sheet_name(names: list[str], sheet: str | int, path: Path) -> str:
    by_spelling = {str(number): name for number, name in enumerate(names, start=1)}
    if isinstance(sheet, str):
        by_spelling |= {name.casefold(): name for name in names}
    if str(sheet).casefold() not in by_spelling:
        raise ValueError(f"{path} has no sheet {sheet!r}; its sheets are {names}.")
    return by_spelling[str(sheet).casefold()]


def _as_csv(sheet: CalamineSheet, path: Path) -> str:
    if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_CELLS:
        raise ValueError(
            f"{path}, sheet {sheet.name!r} reaches to row {sheet.total_height + 1:,} and column "
            f"{sheet.total_width + 1:,}; the limit is {MAX_CELLS:,} cells. Save it as CSV."
        )
    text = io.StringIO()
    rows = (map(_as_shown, row) for row in sheet.to_python(skip_empty_area=False))
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _as_shown(cell: Any) -> Any:
    """A whole number without its ".0", and a duration as a clock, such as 25:00:01.5."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 6), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return cell
