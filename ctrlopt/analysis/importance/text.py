"""An importance analysis as text, for the terminal, the notebook and the report alike."""

from __future__ import annotations

import math
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np
import pandas as pd

from ctrlopt.core.formatting import (
    MISSING,
    format_number,
    format_options,
    format_with_error,
    significant,
)
from ctrlopt.core.space import Space
from ctrlopt.engine.tables import searched_range

from .ranges import BOUND, UNTRIED, AcceptableRange
from .region import Region
from .surface import ResponseSurface

# The columns of `measures_table` that are always shown.
MAIN_MEASURES = ["total Sobol", "permutation", "θ"]

# --- Constants of the display ---
# A share of the variance is read against 1, so smaller digits say nothing.
_SHARE_DECIMALS = 3
# θ and p-values are known only roughly.
_ROUGH_DIGITS = 2
_SMALLEST_P_VALUE = 0.001
# The limit may lie just above the best cost, and must not read the same.
_LIMIT_DIGITS = 5
# Digits of a range's ends: for a single value, and at most, beyond which there is only rounding.
_SINGLE_VALUE_DIGITS = 6
_MAX_END_DIGITS = 12
# Constraints that leave a range narrower than this share of the value pin the parameter.
_PINNED_WIDTH = 1e-3


def format_share(value: float, error: float) -> str:
    """A figure of the order of 1 with its standard error, which is never rounded down to 0.

    Both have the same decimals, so that a column of them lines up.
    """
    if math.isnan(value):
        return MISSING
    if error > 0:
        error = max(error, 10.0**-_SHARE_DECIMALS)
    return f"{value:z.{_SHARE_DECIMALS}f} ± {error:.{_SHARE_DECIMALS}f}"


def summary_table(ranked: pd.DataFrame, ranges: dict[str, str], limit: float) -> pd.DataFrame:
    """The main measures of a table in the order of rank, and the texts of `range_texts`."""
    table = measures_table(ranked)[MAIN_MEASURES]
    heading = f"cost ≤ {format_number(limit, _LIMIT_DIGITS)} for"
    return table.assign(**{heading: [ranges[name] for name in ranked.index]})


def measures_table(ranked: pd.DataFrame) -> pd.DataFrame:
    """Every measure of a table in the order of rank, each with its standard error."""
    rows = [
        {
            "total Sobol": format_share(row.sobol, row.sobol_std),
            "permutation": format_share(row.permutation, row.permutation_std),
            "forest": format_share(row.forest, row.forest_std),
            "θ": format_with_error(row.theta, row.theta_std, _ROUGH_DIGITS),
            "coefficient": format_share(row.coefficient, row.coefficient_std),
            "p-value": _p_value_text(row.p_value),
        }
        for row in ranked.itertuples()
    ]
    return pd.DataFrame(rows, index=list(ranked.index))


def range_texts(space: Space, table: pd.DataFrame, ranges: pd.DataFrame) -> dict[str, str]:
    """Each parameter's acceptable range, from `Importance.table` and `Importance.ranges`."""
    texts = {}
    for name, kind in space.parameters.items():
        row = AcceptableRange(**ranges.loc[name])
        is_unexplored = math.isnan(table.at[name, "lower"])
        if isinstance(row.options, list):
            texts[name] = format_options(row.options)
        elif is_unexplored or not kind.width:
            texts[name] = MISSING
        else:
            texts[name] = _interval_text(row)
    return texts


def region_texts(region: Region) -> pd.Series:
    """The span of each parameter in the region."""
    return pd.Series({name: searched_range(kind) for name, kind in region.space.parameters.items()})


def basis_sentences(surface: ResponseSurface, agreement: pd.DataFrame) -> list[str]:
    """The surrogate, the agreement between the measures, the transform and the region."""
    r2 = format_share(surface.fit.r2, surface.fit.r2_std)
    sentences = [f"Surrogate: {surface.surrogate}, cross-validated R² = {r2}."]
    if surface.survey.model_name != "kriging":
        sentences.append("θ is from plain Kriging, which fits these trials less well.")
    correlations = agreement.to_numpy()[np.triu_indices(len(agreement), 1)]
    correlations = correlations[np.isfinite(correlations)]
    if len(correlations):
        mean = format_number(round(correlations.mean(), _ROUGH_DIGITS))
        sentences.append(f"The measures agree with a mean rank correlation of {mean}.")
    sentences.append(f"Transform of the {surface.of}: {surface.transform.description}.")
    sentences.append(f"Region: {_box_text(surface.survey.region.space)}.")
    return sentences


def _p_value_text(p_value: float) -> str:
    if p_value < _SMALLEST_P_VALUE:
        return f"< {format_number(_SMALLEST_P_VALUE)}"
    return format_number(p_value, _ROUGH_DIGITS)


def _box_text(space: Space) -> str:
    """Parameters with the same range are named together."""
    names_by_range: dict[str, list[str]] = {}
    for name, kind in space.parameters.items():
        names_by_range.setdefault(searched_range(kind), []).append(name)
    if len(names_by_range) == 1 < len(space.names):
        return f"every parameter: {next(iter(names_by_range))}"
    return "; ".join(f"{', '.join(names)}: {text}" for text, names in names_by_range.items())


def _interval_text(row: AcceptableRange) -> str:
    """As in "1.8 to 4.9 (constraint Ms)"."""
    width = row.upper - row.lower
    magnitude = max(abs(row.lower), abs(row.upper))
    causes = list(dict.fromkeys(map(_cause_text, [row.lower_limit, row.upper_limit])))
    between_constraints = all(cause.startswith("constraint") for cause in causes)
    if between_constraints and width < _PINNED_WIDTH * magnitude:
        return f"{format_number(row.best)} only ({', '.join(causes)})"

    if causes == [BOUND]:
        return "any value"

    digits = _digits_to_resolve(width, magnitude)
    lower = format_number(_inwards(row.lower, row, digits), _MAX_END_DIGITS)
    upper = format_number(_inwards(row.upper, row, digits), _MAX_END_DIGITS)
    if causes == [UNTRIED] and lower != upper:
        return f"{lower} to {upper} ({UNTRIED} both)"
    lower = _with_cause(lower, row.lower_limit)
    upper = _with_cause(upper, row.upper_limit)
    return f"{lower} only" if lower == upper else f"{lower} to {upper}"


def _digits_to_resolve(width: float, magnitude: float) -> int:
    """The digits that both ends of a range share, and two or three that tell them apart."""
    if not width:
        return _SINGLE_VALUE_DIGITS
    shared = math.log10(magnitude / width)
    return min(2 + math.ceil(shared + 0.5), _MAX_END_DIGITS)


def _inwards(end: float, row: AcceptableRange, digits: int) -> float:
    """The end with about so many digits, never rounded out of the range."""
    rounding = ROUND_CEILING if end == row.lower else ROUND_FLOOR
    if row.lower == row.upper:
        return significant(end, digits)
    # The round trip through the unit cube must not turn 2 into 2.01.
    exact = Decimal(f"{end:.{_MAX_END_DIGITS}g}")
    return float(Context(digits, rounding).plus(exact))


def _with_cause(end: str, cause: str) -> str:
    return end if cause == "cost" else f"{end} ({_cause_text(cause)})"


def _cause_text(cause: str) -> str:
    """A search splits some specs into numbered parts, which mean nothing to the user."""
    return re.sub(r" \(\d+\)$", "", cause)
