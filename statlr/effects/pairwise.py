"""Odds ratios between all pairs of a factor's levels, adjusted for their number."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.arrays import Array
from statlr.effects import variables
from statlr.effects.baselines import are_comparisons
from statlr.effects.odds import (
    NO_RATIO,
    Comparison,
    LogRatios,
    as_odds_ratios,
    check_has_odds,
    design_changes,
    under_conditions,
)
from statlr.errors import StatlrError, check_choice
from statlr.inference.conditioning import labelled
from statlr.inference.distributions import critical_value, two_sided_p
from statlr.inference.intervals import MethodChoice, interval_method

_MOST_COMPARED_LEVELS = 100


def contrasts(
    analysis: Analysis,
    name: str,
    adjust: str | None,
    at: Mapping[str, Any] | None,
    level: float,
    method: MethodChoice,
) -> pd.DataFrame:
    """Compare all pairs of levels. Each outcome and condition is its own family of tests."""
    check_has_odds(analysis)
    require(analysis.fitted.information, "contrasts")
    check_choice("adjust", adjust, ("tukey", "holm", "bonferroni", "none", None))
    variables.check_is_fixed(analysis, name)
    levels = variables.variable(analysis, name).levels
    fixed = variables.checked_values(analysis, at)
    if levels is None or not 2 <= len(levels) <= _MOST_COMPARED_LEVELS:
        raise StatlrError(
            f"contrasts compares 2 to {_MOST_COMPARED_LEVELS} levels of a factor, which {name!r} "
            "is not. For a number, use odds_ratios(units=...)."
        )
    if idle := set(fixed) - set(variables.partners(analysis.recipe.design, name)):
        raise StatlrError(f"at= changes nothing: {min(idle)!r} does not interact with {name!r}.")
    pairs = [
        Comparison(f"{later} vs {earlier}", "", {name: levels[earlier]}, {name: levels[later]})
        for earlier, later in itertools.combinations(levels, 2)
    ]
    comparisons = under_conditions(analysis, name, pairs, fixed)
    changes = design_changes(analysis, comparisons)
    if not are_comparisons(analysis, changes).all():
        raise StatlrError(NO_RATIO.format(repr(name)))
    chosen = interval_method(analysis, method)
    df, adjusted_level = analysis.variance.record.df if chosen.name == "wald" else np.inf, level
    critical_value(level)
    if adjust == "tukey":
        adjusted_level = 1 - float(two_sided_p(_range(len(levels), df).ppf(level) / np.sqrt(2), df))
    elif adjust in ("holm", "bonferroni"):
        adjusted_level = 1 - (1 - level) / len(pairs)
    log_ratios = LogRatios.of(analysis, [pair.label for pair in comparisons], changes)
    columns = log_ratios.inferred(chosen, adjusted_level)
    table = log_ratios.estimates.table(adjusted_level, chosen.name, columns)
    p_values = table["p_value"].to_numpy()
    if adjust == "tukey":
        # A bootstrap p-value has no statistic, so the range is taken at its normal score.
        scores = table["statistic"].fillna(scipy.special.ndtri(table["p_value"] / 2))
        statistics = np.sqrt(2) * np.abs(scores.to_numpy())
        # The range's tail is integrated to about 1e-11, so far out Bonferroni's bound is the better.
        bound = np.minimum(p_values * len(pairs), 1)
        tail = np.minimum(_range(len(levels), df).sf(statistics), bound)
        p_values = np.where(bound < 1e-8, bound, tail)
    elif adjust == "bonferroni":
        p_values = np.minimum(p_values * len(pairs), 1)
    elif adjust == "holm":
        outcome = (
            table.index.get_level_values(0) if table.index.nlevels > 1 else np.zeros(len(table))
        )
        family = [outcome, np.array(log_ratios.places) // len(pairs)]
        p_values = table["p_value"].groupby(family).transform(_holm).to_numpy()
    columns["p_value"] = p_values
    result = as_odds_ratios(log_ratios.exponentiated(adjusted_level, chosen, columns))
    result[["estimate", "std_error", "statistic"]] = table[["estimate", "std_error", "statistic"]]
    result.attrs.update(level=level, adjust=adjust or "none")
    # Holm's tests have no two-sided intervals of their own, and reject more than these do.
    named = "holm (intervals: bonferroni)" if adjust == "holm" else adjust or "none"
    kind = str(table.columns.name).split()[-1]
    result.columns.name = f"{100 * level:g}% {kind}, adjustment: {named}"
    result = labelled(analysis, result, "within")
    return result.set_axis(result.index.set_names([*result.index.names[:-1], name]))


def _range(means: int, df: float) -> Any:
    from scipy.stats import studentized_range

    return studentized_range(means, df)


def _holm(p_values: "pd.Series[float]") -> Array:
    order = np.argsort(p_values.to_numpy())
    stepped = np.maximum.accumulate(p_values.to_numpy()[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(stepped, 1)[np.argsort(order)])
