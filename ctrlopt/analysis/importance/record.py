"""The result of an importance analysis."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ctrlopt.core.formatting import printable
from ctrlopt.core.space import Space

from .cross_validation import CrossValidation
from .evaluations import Evaluations
from .measures import MEASURES
from .question import Question
from .region import Region
from .surface import ResponseSurface
from .survey import RegionSurvey
from .text import basis_sentences, range_texts, region_texts, summary_table
from .transform import IDENTITY, CostTransform

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Importance:
    """Which parameters matter in a `region`, and how far each can move from the best point.

    Attributes:
        table: A row for each parameter. A column `<name>_std` is the standard error of `<name>`.
            `sobol`: the total Sobol index of the surrogate.
            `permutation`: its permutation importance on held-out trials, on the same scale.
            `forest`: the same for the random forest.
            `theta`: Kriging's activity, with the region as the unit cube.
            `coefficient`, `p_value`: of all second-order terms that hold the parameter.
            `lower`, `upper`: the acceptable range around the best point, in the user's units.
            `region_lower`, `region_upper`: the region that the measures are of.
        ranges: Those ranges with what ends each, and the acceptable `options` of a choice.
        directions: Combinations of the parameters, from the stiffest to the freest.
        evaluations: How many the analysis made.
        terms: The second-order model, term by term.
        scores: Each surrogate's cross-validated `r2`, with `r2_std`.
        surrogate: The one behind `sobol` and `permutation`.
        reliable: False if there is too little information to trust the ranking.
        verdict: The answer in words.
        notes: What else a reader should know.
        data, question: The trials with the further ones, and the options.
        survey, fitted: The region with its Kriging, and the surrogate's fit. Both are None if the
            trials allow no model.
    """

    table: pd.DataFrame
    ranges: pd.DataFrame
    verdict: str
    data: Evaluations
    question: Question
    evaluations: int
    reliable: bool = False
    surrogate: str = ""
    survey: RegionSurvey | None = None
    directions: pd.DataFrame = field(default_factory=pd.DataFrame)
    fitted: CrossValidation | None = None
    terms: pd.DataFrame = field(default_factory=pd.DataFrame)
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()

    @property
    def space(self) -> Space:
        """The box, whether given or inferred, without the options that were never tried."""
        return self.data.space

    @property
    def of(self) -> str:
        """What was ranked: "cost", or a constraint."""
        return self.question.label

    @property
    def limit(self) -> float:
        """The highest acceptable cost, at which the ranges end."""
        return self.question.limit

    @property
    def transform(self) -> CostTransform:
        """The scale on which the costs are compared."""
        return IDENTITY if self.survey is None else self.survey.transform

    @property
    def region(self) -> pd.DataFrame:
        """Where the ranking holds: each number's `lower` and `upper`, each choice's `options`."""
        return self.extent.table()

    @property
    def scope(self) -> str:
        """That region in a few words, after a warning if the ranking cannot be trusted."""
        name = self.extent.name
        return name if self.reliable else f"too little information; only a hint, {name}"

    @property
    def extent(self) -> Region:
        """The region as an object."""
        return Region(self.space, self.space, 1.0) if self.survey is None else self.survey.region

    @property
    def centre(self) -> np.ndarray:
        """The best point in the unit cube, through which slices are drawn."""
        return self.data.centre

    @property
    def ranking(self) -> list[str]:
        """The parameters by total Sobol index, the most important first."""
        return list(self.table["sobol"].sort_values(ascending=False, kind="stable").index)

    @property
    def varied(self) -> list[str]:
        """The ranking without the parameters that are constant in the region."""
        return [name for name in self.ranking if self.extent.space.parameters[name].width]

    @property
    def r2(self) -> float:
        """The share of the variance that the surrogate predicts at trials it has not seen."""
        return math.nan if self.fitted is None else self.fitted.r2

    @property
    def r2_std(self) -> float:
        """The standard error of `r2`."""
        return math.nan if self.fitted is None else self.fitted.r2_std

    @property
    def agreement(self) -> pd.DataFrame:
        """Spearman's rank correlation between each two measures."""
        return self.table.loc[self.varied, list(MEASURES)].corr("spearman")

    @property
    def surface(self) -> ResponseSurface | None:
        """The surrogate in the user's units, as the plots show it. None if there is none."""
        if self.fitted is None or self.survey is None:
            return None
        return ResponseSurface(
            self.data, self.survey, self.fitted, self.surrogate, self.of, self.scope
        )

    def paper(self) -> pd.DataFrame:
        """The forest's and Kriging's measures as Stork and others define them.

        Both use the raw costs of all trials, so they are of wherever those lie, not of `region`.

        Returns:
            A row for each parameter. `mse_increase`: the increase in a tree's out-of-bag squared
            error when the parameter's values are shuffled, averaged over 500 trees. `forest`: that
            divided by its standard error. `theta`, `power`: θ and p of the correlation
            exp(-Σ θ |Δx|^p) in the unit cube, by maximum likelihood.
        """
        from .stork import stork_measures

        return stork_measures(self.question.response(self.data), self.question.seed)

    def plot(self, ax: Axes | None = None) -> Axes:
        """A bar for each parameter."""
        from .plots import draw_bars

        return draw_bars(self.table.loc[self.ranking], self.reliable, self.scope, ax)

    def basis(self) -> list[str]:
        """What the ranking rests on, in sentences."""
        surface = self.surface
        if surface is None:
            return list(self.notes)
        return [*basis_sentences(surface, self.agreement), *self.notes]

    def __repr__(self) -> str:
        paragraphs = [self.verdict]
        if self.fitted is not None:
            paragraphs.append(self._summary().to_string(index_names=not self.reliable))
        basis = self.basis()
        if basis:
            paragraphs.append("\n".join(basis))
        return printable("\n\n".join(paragraphs))

    def _repr_html_(self) -> str:
        table = "" if self.fitted is None else self._summary().to_html()
        basis = "<br>".join(escape(sentence) for sentence in self.basis())
        return f"<div><p><b>{escape(self.verdict)}</b></p>{table}<p>{basis}</p></div>"

    def _summary(self) -> pd.DataFrame:
        ranges = range_texts(self.space, self.table, self.ranges)
        table = summary_table(self.table.loc[self.ranking], ranges, self.limit)
        if self.extent.width < 1:
            table.insert(len(table.columns) - 1, "ranked over", region_texts(self.extent))
        return table if self.reliable else table.rename_axis(columns="(only a hint)")
