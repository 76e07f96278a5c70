"""Intraclass correlations on the latent scale, and median odds ratios."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.arrays import Array
from statlr.errors import StatlrError
from statlr.formula.design import INTERCEPT
from statlr.inference.estimates import labelled_table
from statlr.inference.group_structure import group_structure, random_columns
from statlr.inference.intervals import IntervalMethod, MethodChoice, Percentiles, percentiles
from statlr.inference.variance_components import Component, Variation, chosen_method


def icc(analysis: Analysis, level: float, method: MethodChoice) -> pd.DataFrame:
    random, link = require(analysis.fitted.random_effects, "icc"), analysis.specification.link
    if np.isinf(link.variance):
        raise StatlrError(
            f"An intraclass correlation has no meaning under the {link.name} link, whose latent "
            "errors have no finite variance. See variance_components()."
        )
    effects, groupings = random.effects, analysis.recipe.random
    outcomes = list(dict.fromkeys(effect.outcome for effect in effects))
    has_one_variance = len(effects) == len(outcomes)
    chosen = chosen_method(analysis, method or (None if has_one_variance else "wald"), level)
    if chosen.name == "profile" and not has_one_variance:
        raise StatlrError(
            "A profile interval is not available for an intraclass correlation that depends on "
            "several variances. Use method='wald' or method='bootstrap'."
        )
    variation, (within, products) = Variation(analysis, random), group_structure(analysis)
    columns = [(grouping.name, term) for grouping, term in random_columns(analysis.recipe)]
    places = [columns.index((effect.group, effect.term)) for effect in effects]
    by_effect = products[np.ix_(places, places)]
    rows: list[dict[str, Any]] = []
    for grouping, is_outer in zip(groupings, within, strict=True):
        outer = [other.name for other, flag in zip(groupings, is_outer, strict=True) if flag]
        for outcome in outcomes:
            moves = np.array([effect.outcome == outcome for effect in effects])
            shared = moves & [effect.group in outer for effect in effects]
            weights = (by_effect * np.outer(flags, flags) for flags in (shared, moves & ~shared))
            row = {"group": grouping.name} | ({} if outcome is None else {"outcome": outcome})
            share, ratios = _share(variation, chosen, level, *weights), np.full(3, np.nan)
            if link.ratio and grouping.effects == (INTERCEPT,):
                own = np.argmax(moves & [effect.group == grouping.name for effect in effects])
                ratios = _median_odds_ratio(variation, chosen, level, int(own))
            names = "icc", "conf_low", "conf_high", "median_odds_ratio", "mor_low", "mor_high"
            rows.append(row | dict(zip(names, [*share, *ratios], strict=True)))
    table = {name: [row[name] for row in rows] for name in rows[0]}
    return labelled_table(table, None, level, chosen.name)


def _share(
    variation: Variation, method: IntervalMethod, level: float, shared: Array, rest: Array
) -> list[float]:
    """Return a share of the latent variance and its limits, given weights on the covariance."""
    analysis, covariance = variation.analysis, variation.random.covariance
    residual = analysis.specification.link.variance

    def parts(covariances: Array) -> tuple[Array, Array]:
        return np.tensordot(covariances, shared), np.tensordot(covariances, rest) + residual

    between, within = parts(covariance)
    if isinstance(method, Percentiles):
        odds = percentiles(np.divide(*parts(variation.draws(method))), level)
    elif method.name == "profile":
        at = int(np.argmax(shared.diagonal()))
        odds = (
            variation.limits([Component(at, at)], method, level)[0] ** 2 * shared[at, at] / within
        )
    elif between > 0:
        reach = variation.reach(shared / between - rest / within, level)
        with np.errstate(over="ignore"):
            odds = between / within * np.exp(reach)
    else:
        odds = np.array([0, np.nan])
    with np.errstate(divide="ignore"):
        return list(1 / (1 + 1 / np.r_[between / within, odds]))


def _median_odds_ratio(
    variation: Variation, method: IntervalMethod, level: float, at: int
) -> Array:
    sd = Component(at, at)
    sds = np.r_[sd.value(variation.random.covariance), variation.limits([sd], method, level)[0]]
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(np.sqrt(2) * scipy.special.ndtri(0.75) * sds))
