"""The languages in which a sampled controller can be written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ctrlopt.core.checks import one_of

from .c_code import c_code
from .listing import Listing
from .python_code import python_code
from .st_code import st_code

LANGUAGES: dict[str, Callable[[Listing], str]] = {
    "c": c_code,
    "st": st_code,
    "python": lambda listing: python_code(listing.routine, listing.dt) + "\n",
}
# Whether each is single precision.
PRECISIONS = {"double": False, "float": True}


def written(listing: Listing, language: str) -> str:
    if listing.is_single:
        listing = replace(listing, routine=listing.routine.compensated())
    return one_of("The language", language, LANGUAGES)(listing)
