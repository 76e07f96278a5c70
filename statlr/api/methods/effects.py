"""Odds ratios, and effects on the probabilities."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.effects import marginal as effects
from statlr.effects import odds, pairwise
from statlr.sampling.bootstrap import Bootstrap


class EffectMethods:
    __slots__ = ()
    _analysis: Analysis

    def odds_ratios(
        self,
        *,
        level: float = 0.95,
        method: str | Bootstrap | None = None,
        units: Mapping[str, Any] | None = None,
        at: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Return `odds_ratio, conf_low, conf_high, p_value` for each slope.

        `units={"age": 10}` reports a step of ten, and `units={"age": (20, 30)}` the change from
        one value to another. `at={"age": [20, 40]}` reports the variables that interact with age
        at those ages. With either, every variable in an interaction is reported at values of its
        partners. A `contrast` column says what is compared, and marks any row that is not a plain
        odds ratio, such as one that holds only at `age=0`.
        """
        return odds.odds_ratios(self._analysis, level, method, units, at)

    def contrasts(
        self,
        variable: str,
        *,
        adjust: str | None = "tukey",
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        method: str | Bootstrap | None = None,
    ) -> pd.DataFrame:
        """Return the odds ratio for every pair of a factor's levels.

        `adjust` is "tukey", "holm", "bonferroni" or "none". It applies to p-values and intervals;
        Holm's intervals are Bonferroni's. A factor in an interaction is compared at each value in
        `at`, or else at each level or the mean, of the variables it interacts with.
        """
        return pairwise.contrasts(self._analysis, variable, adjust, at, level, method)

    def marginal_effects(
        self,
        variables: Any = None,
        *,
        at: Any = None,
        by: Any = None,
        scale: str = "difference",
        compare: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return each variable's average effect on the probabilities, through the formula.

        A number gets its slope, and a factor or 0/1 column its change from the reference level.
        A dict of variables chooses the change: `{"age": 10}` or `{"age": (20, 30)}`. `at` sets
        variables to given values in every row, and `by` averages within groups of rows.
        `scale="ratio"` gives risk ratios, for which a number rises by one.
        """
        return effects.marginal_effects(self._analysis, variables, at, by, scale, compare, level)

    def margins(
        self,
        variables: Any = None,
        *,
        at: Any = None,
        by: Any = None,
        compare: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return adjusted risks: the average probability with every row set to each level."""
        return effects.margins(self._analysis, variables, at, by, compare, level)
