"""Settings in TOML, checked so that an error names the key and the fix."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ctrlopt.core.checks import suggestion

from .text import read_text

_SHOWN_VALUE_LENGTH = 60
# Keys are short, so a suggestion must be more alike than usual to be of use.
_SUGGESTION_CUTOFF = 0.7
_Model = TypeVar("_Model", bound=BaseModel)


class Settings(BaseModel):
    """A TOML table whose keys may be in any letter case.

    Attributes:
        top: The class of the whole file. In TOML, a key below a [table] belongs to that table,
            so an unknown key may be one of the file's own that stands too low.
    """

    model_config = ConfigDict(strict=True, allow_inf_nan=False)
    top: ClassVar[type[BaseModel] | None] = None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        entries = {str(key).lower(): value for key, value in given.items()}
        if len(entries) < len(given):
            raise ValueError("a key stands twice, in different letter case")
        unknown = sorted(entries.keys() - cls.model_fields.keys())
        if unknown:
            raise ValueError(f"unknown key {unknown[0]!r}. {cls._hint(unknown[0])}")
        return entries

    @classmethod
    def _hint(cls, unknown_key: str) -> str:
        if cls.top is not None and unknown_key in cls.top.model_fields:
            return "It belongs at the top of the file, before the first [table]."
        return suggestion(unknown_key, cls.model_fields, cutoff=_SUGGESTION_CUTOFF)


def validated(model: type[_Model], data: Any, source: str = "") -> _Model:
    """The model for `data`, or a ValueError about its first fault.

    Args:
        source: The file that the data came from, for the message.
    """
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in fault["loc"])
        parts = [part for part in (source, key, _reason(fault)) if part]
        raise ValueError(": ".join(parts)) from None


def _reason(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors in plain words."""
    if fault["type"] == "missing":
        return "this is missing"
    if fault["type"] == "value_error":  # Raised by a validator of ours, in its own words.
        return fault["msg"].removeprefix("Value error, ")
    return f"{fault['msg']}; got {repr(fault['input'])[:_SHOWN_VALUE_LENGTH]}"


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The file's keys and tables, not yet checked."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"{path} is not valid TOML: {error}. Numbers take a decimal point, and text quotes."
        ) from None
