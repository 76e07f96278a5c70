"""Intraclass correlations on the latent scale, and median odds ratios."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.arrays import Array
from statlr.caching import is_remembered, remembered
from statlr.errors import ConvergenceError, StatlrError
from statlr.formula.design import INTERCEPT
from statlr.inference import cost
from statlr.inference.distributions import critical_value
from statlr.inference.estimates import labelled_table
from statlr.inference.group_structure import group_structure, random_columns
from statlr.inference.intervals import IntervalMethod, MethodChoice, Percentiles, percentiles
from statlr.inference.variance_components import (
    STORED_LEVEL,
    Component,
    Variation,
    chosen_method,
    is_quick_to_store,
    profile_limits,
)
from statlr.model_frame.groupings import Grouping


class _Share(NamedTuple):
    """The latent variance of one outcome, split by whether the rows of a group have it in common."""

    grouping: Grouping
    outcome: Any
    # The place of the grouping's first effect for this outcome.
    effect: int
    # What multiplies each entry of the effects' covariance, in the two parts.
    shared: Array
    rest: Array
    residual: float

    @property
    def is_lone(self) -> bool:
        """Whether it depends on one variance only, whose profile then serves."""
        return bool(np.count_nonzero(self.shared + self.rest) == 1)

    def parts(self, covariance: Array) -> tuple[Array, Array]:
        between, others = (np.tensordot(covariance, part) for part in (self.shared, self.rest))
        return between, others + self.residual


def _shares(analysis: Analysis) -> list[_Share]:
    effects, groupings = (
        require(analysis.fitted.random_effects, "icc").effects,
        analysis.recipe.random,
    )
    (within, products), shares = group_structure(analysis), []
    columns = [(grouping.name, term) for grouping, term in random_columns(analysis.recipe)]
    places = [columns.index((effect.group, effect.term)) for effect in effects]
    by_effect, residual = products[np.ix_(places, places)], analysis.specification.link.variance
    for grouping, is_outer in zip(groupings, within, strict=True):
        outer = [other.name for other, flag in zip(groupings, is_outer, strict=True) if flag]
        for outcome in dict.fromkeys(effect.outcome for effect in effects):
            moves = np.array([effect.outcome == outcome for effect in effects])
            is_shared = moves & [effect.group in outer for effect in effects]
            shared, rest = (by_effect * np.outer(on, on) for on in (is_shared, moves & ~is_shared))
            own = int(np.argmax(moves & [effect.group == grouping.name for effect in effects]))
            shares.append(_Share(grouping, outcome, own, shared, rest, residual))
    return shares


def icc(analysis: Analysis, level: float, method: MethodChoice) -> pd.DataFrame:
    random, link = require(analysis.fitted.random_effects, "icc"), analysis.specification.link
    if np.isinf(link.variance):
        raise StatlrError(
            f"An intraclass correlation has no meaning under the {link.name} link, whose latent "
            "errors have no finite variance. See variance_components()."
        )
    variation, chosen = Variation(analysis, random), _chosen_method(analysis, method, level)
    shares = _shares(analysis)
    if chosen.name == "profile":
        limits = _profile_odds(analysis, level)
    elif isinstance(chosen, Percentiles):
        variation.warn_of_lost_draws(chosen)
        draws = variation.draws(chosen)
        limits = np.array([percentiles(np.divide(*s.parts(draws)), level) for s in shares])
    else:
        limits = np.array([_wald_odds(variation, share, level) for share in shares])
    odds = np.c_[[np.divide(*share.parts(random.covariance)) for share in shares], limits]
    ratios = [_median_odds_ratio(variation, share, chosen, level) for share in shares]
    with np.errstate(divide="ignore"):
        values = np.c_[1 / (1 + 1 / odds), ratios].T
    columns: dict[str, Any] = {"group": [share.grouping.name for share in shares]}
    if shares[0].outcome is not None:
        columns["outcome"] = [share.outcome for share in shares]
    names = "icc", "conf_low", "conf_high", "median_odds_ratio", "mor_low", "mor_high"
    return labelled_table(columns | dict(zip(names, values, strict=True)), None, level, chosen.name)


def _chosen_method(analysis: Analysis, method: MethodChoice, level: float) -> IntervalMethod:
    return chosen_method(analysis, method, level, was_stored=analysis.stored.icc_odds is not None)


def to_store(analysis: Analysis) -> Array | None:
    """Return the default table's limits, as odds, if they are profiles that are at hand.

    They are of use only beside the limits of the variance components, which are found first.
    """
    has_icc = analysis.recipe.random and np.isfinite(analysis.specification.link.variance)
    if not has_icc or _chosen_method(analysis, None, STORED_LEVEL).name != "profile":
        return None
    refits = cost.VARIANCE_PROFILE * sum(not share.is_lone for share in _shares(analysis))
    if is_remembered(_profile_odds, analysis, STORED_LEVEL) or is_quick_to_store(analysis, refits):
        return _profile_odds(analysis, STORED_LEVEL)
    return None


@remembered
def _profile_odds(analysis: Analysis, level: float) -> Array:
    if (stored := analysis.stored.icc_odds) is not None and level == STORED_LEVEL:
        return np.array(stored)
    random, critical = require(analysis.fitted.random_effects, "icc"), critical_value(level)
    analysis.check_likelihood(purpose := "A profile interval")

    def limits(share: _Share) -> Array:
        if share.is_lone:
            sds = profile_limits(analysis, Component(share.effect, share.effect), level)
            return np.asarray(np.square(sds) * share.shared.sum() / share.residual)
        with suppress(ConvergenceError):
            return np.array(
                random.ratio_limits((share.shared, share.rest), share.residual, critical)
            )
        return np.full(2, np.nan)

    return np.array(analysis.sample.each_refit(limits, _shares(analysis), purpose))


def _wald_odds(variation: Variation, share: _Share, level: float) -> Array:
    between, within = share.parts(variation.random.covariance)
    if not between > 0:
        return np.array([0, np.nan])
    reach = variation.reach(share.shared / between - share.rest / within, level)
    with np.errstate(over="ignore"):
        return np.asarray(between / within * np.exp(reach))


def _median_odds_ratio(
    variation: Variation, share: _Share, method: IntervalMethod, level: float
) -> Array:
    if not (variation.analysis.specification.link.ratio and share.grouping.effects == (INTERCEPT,)):
        return np.full(3, np.nan)
    sd = Component(share.effect, share.effect)
    sds = np.r_[sd.value(variation.random.covariance), variation.limits([sd], method, level)[0]]
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(np.sqrt(2) * scipy.special.ndtri(0.75) * sds))
