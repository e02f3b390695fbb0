"""Whether a ranking can be trusted, and what it shows beyond its errors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from ctrlopt.core.formatting import format_list, format_number
from ctrlopt.engine.result import Result

from .caveats import failure_sentences, untried_option_sentences
from .directions import direction_sentences
from .record import Importance
from .text import format_share

# --- Thresholds of the verdict ---
# Every claim holds by this many standard errors.
_STANDARD_ERRORS = 2
# A surrogate that may explain less of the variance than this is no better than the mean.
_MIN_R2 = 0.1
# Without noise, one that explains less of a search's trials has missed the cost's shape, and may
# put the rest down to any parameter. Among many parameters, a smaller error reverses some pair.
_MIN_R2_AFTER_SEARCH = 0.5
_MIN_R2_OF_MANY_AXES = 0.85
_MANY_AXES = 6
# A narrow region's model is to describe a smooth minimum, and should reach this.
_CONVINCING_R2 = 0.8
# The survey's uncertainty does not bind another kind of model with this R², which has found the
# cost's true form. A GP reaches it on any smooth cost, if the trials lie close together.
_EXACT_R2 = 0.999
# With a larger standard error, even one either way spans most of the range of a Sobol index.
_MAX_SOBOL_STD = 0.35
# A Sobol index below the first is as good as none. One that may be above the second is mentioned.
_NEGLIGIBLE_INDEX = 0.01
_NOTABLE_INDEX = 0.1
# From this R² on, what the surrogate misses is too little to hide a parameter's effect.
_COMPLETE_R2 = 0.98
# The usual size of a first design, for each axis and once more.
_ADVISED_PER_AXIS = 10


class _Tiers(NamedTuple):
    """The parameters, grouped by what their total Sobol indices show beyond their errors.

    Attributes:
        leading: Cannot be told from the first in rank.
        following: Have an effect, but a smaller one.
        unclear: May have a notable effect, or none.
        negligible: Have next to no effect.
    """

    leading: list[str]
    following: list[str]
    unclear: list[str]
    negligible: list[str]


def too_little_information(reason: str) -> str:
    """The verdict without a ranking."""
    return f"There is too little information to rank the parameters: {reason}."


def reason_to_distrust(importance: Importance) -> str | None:
    """Why the ranking cannot be trusted, or None if it can.

    Cross-validation speaks only for regions with trials, and a search avoids the costly ones.
    The survey's uncertainty speaks for the rest of the region.
    """
    survey = importance.survey
    assert survey is not None
    if survey.collinear:
        names = format_list(survey.collinear)
        return f"{names} moved together, so their effects cannot be told apart"
    # A narrow region holds so few clusters that the error of R² is large for any model.
    errors = _STANDARD_ERRORS if survey.region.width == 1 else 0
    lowest_plausible_r2 = importance.r2 - errors * importance.r2_std
    may_be_rough = survey.is_ample or survey.sample.is_even or importance.data.noisy
    has_many_axes = survey.region.space.dimension >= _MANY_AXES
    least_r2 = _MIN_R2_OF_MANY_AXES if has_many_axes else _MIN_R2_AFTER_SEARCH
    misses_shape = not may_be_rough and importance.r2 < least_r2
    if np.isnan(lowest_plausible_r2) or lowest_plausible_r2 < _MIN_R2 or misses_shape:
        r2 = format_share(importance.r2, importance.r2_std)
        return f"the surrogate's cross-validated R² is only {r2}"
    is_exact = importance.r2 >= _EXACT_R2 and importance.surrogate not in ("kriging", "bowl")
    if not survey.is_usable and not is_exact:
        return "the trials cover neither the box nor a region around the best point"
    if importance.table["sobol_std"].max() > _MAX_SOBOL_STD:
        return "the ranking changes when a few trials are left out"
    return None


def is_convincing(importance: Importance) -> bool:
    """Whether a ranking is trusted, and another region need not be tried for a better one."""
    if reason_to_distrust(importance) is not None:
        return False
    return importance.extent.width == 1 or importance.data.noisy or importance.r2 >= _CONVINCING_R2


def advice(result: Result) -> str:
    """How to get more information. None is given where an untried point might do harm."""
    if result.cautious:
        return ""
    if result.can_evaluate:
        count = _ADVISED_PER_AXIS * (result.space.dimension + 1)
        return f"More trials would help: importance(evaluations={count}) makes them."
    return 'More trials over the whole box (method="random") would help.'


def reliable_verdict(importance: Importance) -> str:
    """The ranking in words."""
    tiers = _tiers(importance.table.loc[importance.varied])
    region = importance.extent
    sentences = [_ranking_sentence(region.name, importance.of, tiers)]
    if tiers.unclear:
        sentences.append(f"The effect of {format_list(tiers.unclear)} is unclear.")
    if tiers.negligible:
        sentences.append(_negligible_sentence(tiers.negligible, importance.r2))
    sentences += direction_sentences(
        importance.directions, is_accurate=importance.r2 >= _CONVINCING_R2
    )
    for name in region.held:
        value = format_number(importance.ranges.at[name, "best"])
        sentences.append(f"The trials cover only part of {name}, so it is held at {value}.")
    sentences += untried_option_sentences(importance.data)
    if region.width < 1:
        sentences.append("The trials do not speak for the rest of the box.")
    return " ".join([*sentences, *failure_sentences(importance.data)])


def _tiers(ranked: pd.DataFrame) -> _Tiers:
    index = ranked["sobol"]
    error = _STANDARD_ERRORS * ranked["sobol_std"]
    highest_plausible = index + error
    first_index = index.iloc[0]
    error_of_gap = np.maximum(np.hypot(error, error.iloc[0]), _NEGLIGIBLE_INDEX)
    # However uncertain the first one is, an index that cannot reach half of it is no rival.
    leading = (index >= first_index - error_of_gap) & (highest_plausible >= first_index / 2)
    following = ~leading & (index > np.maximum(error, _NEGLIGIBLE_INDEX))
    unclear = ~leading & ~following & (highest_plausible > _NOTABLE_INDEX)
    negligible = ~leading & (highest_plausible < _NEGLIGIBLE_INDEX)
    names = ranked.index
    return _Tiers(
        leading=list(names[leading]),
        following=list(names[following]),
        unclear=list(names[unclear]),
        negligible=list(names[negligible]),
    )


def _ranking_sentence(scope: str, of: str, tiers: _Tiers) -> str:
    text = f"{scope.capitalize()}, the {of} depends most on {format_list(tiers.leading)}"
    if len(tiers.leading) > 1:
        text += " (in no clear order)"
    if tiers.following:
        text += f", then on {format_list(tiers.following)}"
    return f"{text}."


def _negligible_sentence(names: list[str], r2: float) -> str:
    listed = format_list(names)
    if r2 < _COMPLETE_R2:
        return (
            f"The surrogate, which explains {round(100 * r2)} % of the variance, "
            f"shows no effect of {listed}."
        )
    if len(names) > 1:
        listed = f"each of {listed}"
    return f"Under {round(100 * _NEGLIGIBLE_INDEX)} % of its variance is due to {listed}."
