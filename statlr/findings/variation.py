"""How much the groups differ: for a report's section, and for the caterpillar plot."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Effect, require
from statlr.arrays import Array
from statlr.errors import StatlrError, listing
from statlr.findings.plan import ReportPlan
from statlr.inference.distributions import critical_value
from statlr.inference.group_effects import group_labels
from statlr.inference.group_structure import group_structure
from statlr.inference.intraclass import icc
from statlr.inference.variance_components import variance_components

_MOST_NAMED, _MOST_INTERVALS, _MOST_PLOTS = 40, 150, 4


class RankedEffects(NamedTuple):
    """One effect in every group or, if there are many, in those at evenly spaced ranks."""

    effect: Effect
    groups: int
    level: float
    # From 1, for the lowest.
    ranks: Array
    # The drawn groups, by the estimate and its two limits.
    values: Array
    # None if the groups are not to be named.
    labels: list[Any] | None


class GroupVariation(NamedTuple):
    components: pd.DataFrame
    icc: pd.DataFrame | None
    ranked: list[RankedEffects]
    # Groupings by groupings: whether each group of the first lies in one of the second.
    within: Array


def chosen_effect(analysis: Analysis, **wanted: Any) -> int:
    """Return the place of the first effect with the `group`, `term` and `outcome` that are given."""
    effects = require(analysis.fitted.random_effects, "A plot of random effects").effects
    places = list(range(len(effects)))
    for part, value in wanted.items():
        known = [getattr(effects[at], part) for at in places]
        if value is not None and known[0] is None:
            raise StatlrError("outcome= is for mnlogit, in which each outcome has its own effects.")
        if value is not None and value not in known:
            raise StatlrError(f"{part}={value!r} is not among {listing(dict.fromkeys(known))}.")
        places = [at for at, name in zip(places, known, strict=True) if value in (None, name)]
    return places[0]


def ranked_effects(analysis: Analysis, at: int, level: float, *, named: bool) -> RankedEffects:
    random, critical = require(analysis.fitted.random_effects, "This"), critical_value(level)
    effect, (values, sds) = random.effects[at], (part[at] for part in random.modes())
    count = len(values)
    ranks = np.linspace(0, count - 1, min(count, _MOST_INTERVALS)).round().astype(np.intp)
    drawn, labels = np.argsort(values, kind="stable")[ranks], None
    if named and count <= _MOST_NAMED:
        labels = group_labels(analysis, effect.group)[drawn].tolist()
    intervals = values[drawn, None] + critical * sds[drawn, None] * [0, -1, 1]
    return RankedEffects(effect, count, level, ranks + 1, intervals, labels)


def group_variation(plan: ReportPlan) -> GroupVariation | None:
    analysis = plan.analysis
    if not (random := analysis.fitted.random_effects):
        return None
    method = "profile" if plan.uses_profiles else "wald"
    components = variance_components(analysis, 0.95, method)
    shares = plan.attempt("Intraclass correlations are", icc, analysis, 0.95, method)
    varying = np.flatnonzero(random.covariance.diagonal())
    if len(varying) > _MOST_PLOTS:
        plan.omissions.append(
            f"Plots of random effects after the first {_MOST_PLOTS} of {len(varying)} are not drawn."
        )
    # A group's label can identify a person.
    ranked = [ranked_effects(analysis, at, 0.95, named=False) for at in varying[:_MOST_PLOTS]]
    return GroupVariation(components, shares, ranked, group_structure(analysis).within)
