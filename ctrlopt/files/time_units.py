"""The unit of a column of times that are plain numbers."""

import re
import unicodedata
from typing import NamedTuple

from .clock import DAY, HOUR, MINUTE

_SPELLINGS = {
    1e-9: "ns nsec nanos nanosecond nanosekunde",
    1e-6: "us μs usec μsec micros microsec microsecond mikrosekunde",
    1e-3: "ms msec msek millis millisec millisecond millisekunde milliseconde",
    1.0: "s sec sek seg second sekunde seconde segundo secondi",
    MINUTE: "min minute minuto minuti",
    HOUR: "h hr hour std stunde heure hora",
    DAY: "d day tage jour",
}
# A word of two or more letters may be in the plural, as in "hrs" and "Minuten". "ms" may not.
_SECONDS_PER_UNIT = {
    word + ending: seconds
    for seconds, words in _SPELLINGS.items()
    for word in words.split()
    for ending in (["", "s", "n"] if len(word) > 1 and not word.endswith("s") else [""])
}
# In a column's name, these say that it counts something that is no known unit of time.
_COUNT = re.compile(r"(tick|sample|cycle|scan|count|frame|step|week|month|year)s?|index|counter|m")
# The unit of "Time in Takten" is no known one, and neither is that of "Time_100ms".
_UNIT_PHRASE = re.compile(r"(?<= in )\w+$|\d[\d.,]* ?(?:[mµun]?s|sec|min)$", re.IGNORECASE)
# In the place of a unit, these only say where the count starts, or nothing at all.
_NO_UNIT = ("", "-", "utc", "unix", "epoch", "posix", "filetime")
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")


class Epoch(NamedTuple):
    """A way to count time since a fixed date, with its counts in the years 2000 and 2100."""

    name: str
    seconds_per_tick: float
    low: float
    high: float


def _since(name: str, year: int, seconds_per_tick: float) -> Epoch:
    ticks_per_year = 365.25 * DAY / seconds_per_tick
    low = (2000 - year) * ticks_per_year
    return Epoch(name, seconds_per_tick, low, low + 100 * ticks_per_year)


# The ranges do not overlap, so the size of a count shows what it is.
EPOCHS = (
    _since("Unix time in seconds", 1970, 1.0),
    _since("Unix time in ms", 1970, 1e-3),
    _since("Unix time in µs", 1970, 1e-6),
    _since("Unix time in ns", 1970, 1e-9),
    _since("Windows FILETIME", 1601, 1e-7),
    _since(".NET ticks", 1, 1e-7),
)
# These could as well be a time since a machine was switched on, so only a clock can confirm them.
SPREADSHEET_DATE = _since("a spreadsheet date", 1900, DAY)
WINCC_DATE = _since("WinCC's days times a million", 1900, DAY / 1e6)
# Every size of tick that a column beside a clock may have.
TICKS = (*_SPELLINGS, 1e-7, WINCC_DATE.seconds_per_tick)


def seconds_per(unit: str) -> float | None:
    """The length of a unit such as "ms", "min." or "in Stunden", or None if it is unknown."""
    spelling = unicodedata.normalize("NFKC", unit).casefold().strip(" .")
    return _SECONDS_PER_UNIT.get(spelling.removeprefix("in "))


def counts_from_a_date(number: float) -> bool:
    """Whether a time has the size of Unix time or the like."""
    return any(epoch.low < number < epoch.high for epoch in EPOCHS)


def name_words(name: str) -> list[str]:
    """["time", "ms"] from "Time_ms", "timeMs" or "TIME, ms"."""
    return [word.casefold() for word in _WORD.findall(unicodedata.normalize("NFKC", name))]


def stated_unit(name: str, unit: str) -> str:
    """What a column states as its unit, known or not: beside its name, or as a word of it."""
    if unit.casefold() not in _NO_UNIT:
        return unit
    if phrase := _UNIT_PHRASE.search(name):
        return phrase[0]
    words = name_words(name)
    # A single letter is a unit only at the end, unlike that of "d_time".
    candidates = [word for word in words[:-1] if len(word) > 1] + words[-1:]
    units = [word for word in candidates if seconds_per(word)]
    counts = [word for word in candidates if _COUNT.fullmatch(word)]
    if words[-1:] == ["time"]:  # "Sample time" and "Step time" are times.
        counts = []
    return (units or counts or [""])[-1]
