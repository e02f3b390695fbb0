"""The one place where a user's bytes become text, for tables, TOML and JSON alike."""

import math
import os
from pathlib import Path

# No TOML or JSON file of ours comes near this.
MAX_SETTINGS_BYTES = 1_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: str | os.PathLike[str], max_bytes: int = MAX_SETTINGS_BYTES) -> str:
    """A file in UTF-8, UTF-16 or Windows-1252, with every kind of line end as a line feed."""
    from charset_normalizer import from_bytes

    check_size(path, max_bytes)
    # These options switch off the judging of prose, so that the first encoding in which all bytes
    # are valid wins. Judged as prose, a table of numbers and units is often refused or misread.
    match = from_bytes(
        Path(path).read_bytes(),
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    text = str(match)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def check_size(path: str | os.PathLike[str], max_bytes: int) -> None:
    """Refuse a file that is too large, before any of it is read."""
    size = Path(path).stat().st_size
    if size > max_bytes:
        raise ValueError(f"{path} has {size:,} bytes; the limit is {max_bytes:,}.")
