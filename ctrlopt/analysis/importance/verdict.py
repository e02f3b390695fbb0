"""Whether a ranking can be trusted, and what it shows beyond its errors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from ctrlopt.core.formatting import format_list

from .record import Importance
from .text import format_share

# --- Thresholds of the verdict ---
# Every claim holds by this many standard errors.
_STANDARD_ERRORS = 2
# A surrogate that may explain less of the variance than this is no better than the mean.
_MIN_R2 = 0.1
# With more of the box's variance being Kriging's own uncertainty, the ranking is mostly a guess.
_MAX_POSTERIOR_VARIANCE_SHARE = 0.5
# That does not bind a model with this R², which has found the cost's true form.
_EXACT_R2 = 0.999
# With a larger standard error, two of them either way span the whole range of a Sobol index.
_MAX_SOBOL_STD = 0.25
# A Sobol index below the first is as good as none. One that may be above the second is mentioned.
_NEGLIGIBLE_INDEX = 0.01
_NOTABLE_INDEX = 0.1
# From this R² on, what the surrogate misses is too little to hide a parameter's effect.
_COMPLETE_R2 = 0.98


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


def reason_to_distrust(importance: Importance, posterior_variance_share: float) -> str | None:
    """Why the ranking cannot be trusted, or None if it can.

    Cross-validation speaks only for regions with trials, and a search avoids the costly ones.
    Kriging's `posterior_variance_share` speaks for the rest of the box.
    """
    lowest_plausible_r2 = importance.r2 - _STANDARD_ERRORS * importance.r2_std
    if np.isnan(lowest_plausible_r2) or lowest_plausible_r2 < _MIN_R2:
        r2 = format_share(importance.r2, importance.r2_std)
        return f"the surrogate's cross-validated R² is only {r2}"
    if posterior_variance_share > _MAX_POSTERIOR_VARIANCE_SHARE and importance.r2 < _EXACT_R2:
        return "most of the box lies too far from any trial"
    if importance.table["sobol_std"].max() > _MAX_SOBOL_STD:
        return "the ranking changes when a few trials are left out"
    return None


def unreliable_verdict(reason: str, partly_covered: list[str], *, cautious: bool) -> str:
    """The verdict on a ranking that is only a hint. A cautious one advises no further trial."""
    sentences = [too_little_information(reason)]
    if not cautious:
        sentences.append('More trials over the whole box (method="random") would help.')
    if partly_covered:
        sentences.append(f"The trials cover only part of {format_list(partly_covered)}.")
    return " ".join(sentences)


def reliable_verdict(importance: Importance, partly_covered: list[str]) -> str:
    """The ranking in words."""
    tiers = _tiers(importance.table.loc[importance.varied])
    sentences = [_ranking_sentence(importance.of, tiers)]
    if tiers.unclear:
        sentences.append(f"The effect of {format_list(tiers.unclear)} is unclear.")
    if tiers.negligible:
        sentences.append(_negligible_sentence(tiers.negligible, importance.r2))
    if partly_covered:
        names = format_list(partly_covered)
        sentences.append(f"The trials cover only part of {names}; the rest is extrapolated.")
    return " ".join(sentences)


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


def _ranking_sentence(of: str, tiers: _Tiers) -> str:
    text = f"Over the whole box, the {of} depends most on {format_list(tiers.leading)}"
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
