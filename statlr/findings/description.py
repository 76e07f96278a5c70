"""Each variable's distribution, in the whole sample and by outcome."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array
from statlr.effects.variables import Variable, level_codes
from statlr.findings.plan import ReportPlan
from statlr.model_frame.frame import ModelFrame

# The mean of one or two people would give their values away.
FEWEST_TO_SUMMARISE = 3
_MOST_GROUPS = 5


class LevelCounts(NamedTuple):
    """For each level, its observed count and weighted share in each group, the whole sample first."""

    levels: list[Any]
    counts: Array
    shares: Array


class GroupMeans(NamedTuple):
    """The weighted mean and standard deviation in each group. A mean that is withheld is NaN."""

    means: Array
    sds: Array
    overall_sd: float


class Description(NamedTuple):
    # The outcomes that have a group of their own, after the whole sample.
    outcomes: Sequence[Any]
    variables: dict[str, LevelCounts | GroupMeans]


def describe(plan: ReportPlan) -> Description:
    response = plan.analysis.recipe.response
    outcomes = () if response.fractional else response.labels
    if (count := len(outcomes)) > _MOST_GROUPS:
        outcomes = ()
        plan.omissions.append(
            f"The sample is not described by outcome, which has {count:,} values."
        )
    described = {v.name: _by_outcome(plan.analysis, v, len(outcomes)) for v in plan.variables}
    return Description(outcomes, described)


def _by_outcome(analysis: Analysis, variable: Variable, outcomes: int) -> LevelCounts | GroupMeans:
    design, levels = analysis.recipe.design, variable.levels

    def sums(frame: ModelFrame) -> Array:
        rows = frame.rows
        shares: list[Any] = [1]
        shares += [
            rows.y == k if rows.trials is None else abs(1 - k - rows.y) for k in range(outcomes)
        ]
        weights = [rows.unweighted().each_weight, rows.each_weight]
        if levels is not None:
            codes, count = level_codes(design, variable, frame.table) + 1, len(levels) + 1
            sums = [[np.bincount(codes, w * share, count) for share in shares] for w in weights]
            return np.array(sums)[..., 1:]
        centred = frame.table[variable.name].values - np.float64(variable.mean)
        powers = np.nan_to_num([centred * 0 + 1, centred, centred**2])
        moments = [[powers @ (w * share) for share in shares] for w in weights]
        # A row of many trials is still one value of the variable.
        present = [powers @ (rows.each_frequency * (share > 0)) for share in shares]
        return np.array([*moments, present])

    counted, weighted, *present = analysis.sample.frames("Describing the rows").total(sums)
    if levels is not None:
        totals = np.maximum(weighted.sum(axis=1), 1e-300)
        return LevelCounts(list(levels), counted.T, weighted.T / totals)
    count, (weight, first, second) = counted[:, 0], weighted.T
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = (second / weight - (first / weight) ** 2) * count / (count - 1)
        means = np.where(_withheld(present[0][:, 0]), np.nan, variable.mean + first / weight)
        return GroupMeans(means, np.sqrt(np.maximum(variance, 0)), variable.sd)


def _withheld(counts: Array) -> Array:
    """Flag the means to hide, given the size of the whole sample and then of each group.

    The whole less the shown groups gives the pooled mean of the hidden ones, so the smallest
    others are hidden with them until that pool is large enough.
    """
    hidden = counts < FEWEST_TO_SUMMARISE
    for at in 1 + np.argsort(counts[1:], kind="stable"):
        hidden[at] |= 0 < counts[1:][hidden[1:]].sum() < FEWEST_TO_SUMMARISE
    return hidden
