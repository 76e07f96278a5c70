"""What a report tabulates for each variable: its description, and its crude and adjusted effects."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array, weighted_quantiles
from statlr.effects import variables
from statlr.effects.baselines import are_comparisons
from statlr.effects.odds import (
    NO_RATIO,
    Comparison,
    LogRatios,
    design_changes,
    steps_of,
    under_conditions,
)
from statlr.effects.variables import Setting, Variable
from statlr.errors import StatlrError
from statlr.formula.functions.transforms import quantile_sketch
from statlr.inference.coefficients import INTERVAL
from statlr.inference.intervals import interval_method
from statlr.model_frame.frame import ModelFrame

Interval = tuple[float, float, float]


class Effect(NamedTuple):
    """One change of a variable, on the scale of the coefficients."""

    variable: str
    low: Any
    high: Any
    # The values of the variables that it interacts with; None on a row that is crude only.
    condition: Setting | None
    outcome: Any
    crude: Interval | None
    adjusted: Interval | None


def reported_change(analysis: Analysis, variable: Variable, units: Mapping[str, Any]) -> Any:
    """Return the caller's units; else one unit of a line, or the quartiles of a curve.

    Where one unit is far too short or too long a step for the data, take a power of ten.
    """
    if variable.levels is not None or variable.name in units:
        return units.get(variable.name)
    if variables.is_linear(analysis.recipe.design, variable.name):
        return (
            1
            if 0.1 <= variable.sd < 1000 or not variable.sd
            else 10.0 ** math.floor(math.log10(variable.sd))
        )

    def sketch(frame: ModelFrame) -> list[tuple[Array, Array]]:
        values = frame.table[variable.name].values.astype(np.float64)
        return [
            quantile_sketch(values[~np.isnan(values)], frame.rows.each_weight[~np.isnan(values)])
        ]

    values, weights = map(np.concatenate, zip(*analysis.sample.frames().total(sketch), strict=True))
    low, high = weighted_quantiles(values, weights, np.array([0.25, 0.75]))
    if low == high:
        low, high = (
            max(variable.mean - variable.sd, variable.low),
            min(variable.mean + variable.sd, variable.high),
        )
    return rounded(variable, low, high - low), rounded(variable, high, high - low)


def rounded(variable: Variable, value: float, spread: float) -> float:
    """Round a value to two digits of itself or of `spread`, and more if it would leave the data."""
    size = min((abs(number) for number in (value, spread) if number), default=1.0)
    # A mean that is zero but for rounding is zero.
    size = size if size > 1e-9 * spread or variable.low > 0 else spread
    first = 1 - math.floor(math.log10(size))
    tried = (round(float(value), decimals) + 0.0 for decimals in range(first, first + 16))
    return next(
        (number for number in tried if variable.low <= number <= variable.high), float(value)
    )


def effects_of(
    analysis: Analysis, variable: Variable, change: Any, method: str, *, with_crude: bool
) -> Iterator[Effect]:
    design, name = analysis.recipe.design, variable.name
    steps = list(steps_of(analysis, variable, {} if change is None else {name: change}, {}))
    others = variables.partners(design, name)
    held = {
        other: [rounded(partner, partner.mean, partner.sd)]
        for other in others
        if (partner := variables.variable(analysis, other)).levels is None
    }
    comparisons = under_conditions(analysis, name, steps, held)
    changes = design_changes(analysis, comparisons)
    if not are_comparisons(analysis, changes).all():
        raise StatlrError(NO_RATIO.format(repr(name)))
    alone = [
        column
        for term, columns in zip(design.terms, design.term_columns, strict=True)
        for column in columns
        if all(design.factors[factor].expression.columns == (name,) for factor in term.factors)
    ]
    crude = {}
    if with_crude and len(alone) > 1:
        unadjusted = analysis.without(set(range(len(design.names))) - set(alone))
        crude = _intervals(unadjusted, design_changes(analysis, steps), method)
    for (outcome, at), interval in crude.items() if others else ():
        yield Effect(name, steps[at].low[name], steps[at].high[name], None, outcome, interval, None)
    for (outcome, at), interval in _intervals(analysis, changes, method).items():
        step: Comparison = comparisons[at]
        condition = {
            other: variables.variable(analysis, other).label(step.low[other]) for other in others
        }
        its_crude = None if others else crude.get((outcome, at))
        yield Effect(name, step.low[name], step.high[name], condition, outcome, its_crude, interval)


def _intervals(analysis: Analysis, changes: Array, method: str) -> dict[tuple[Any, int], Interval]:
    if not len(changes):
        return {}
    chosen = interval_method(analysis, method)
    ratios = LogRatios.of(analysis, [""] * len(changes), changes)
    table = ratios.estimates.table(0.95, chosen.name, ratios.limits(chosen, 0.95))[INTERVAL]
    keys = zip(ratios.equations, ratios.places, strict=True)
    return dict(zip(keys, table.itertuples(index=False, name=None), strict=True))


def describe_by_outcome(
    analysis: Analysis, variable: Variable, groups: Sequence[int | None]
) -> tuple[Array, Array]:
    """Describe a variable for each outcome code in `groups`, where None is all rows.

    Return the count at each level and its weighted share; or, for a number, the observations in
    the group, with the weighted mean and standard deviation.
    """
    design, levels = analysis.recipe.design, variable.levels

    def sums(frame: ModelFrame) -> Array:
        rows = frame.rows
        shares = [
            1 if k is None else rows.y == k if rows.trials is None else abs(1 - k - rows.y)
            for k in groups
        ]
        both = (rows.unweighted().each_weight, rows.each_weight)
        if levels is not None:
            codes, count = variables.level_codes(design, variable, frame.table) + 1, len(levels) + 1
            return np.array(
                [[np.bincount(codes, w * share, count)[1:] for share in shares] for w in both]
            )
        centred = frame.table[variable.name].values - np.float64(variable.mean)
        powers = np.nan_to_num([centred * 0 + 1, centred, centred**2])
        moments = [[powers @ (w * share) for share in shares] for w in both]
        # A row of many trials is still one value of the variable.
        present = [[powers @ (rows.each_frequency * (share > 0)) for share in shares]]
        return np.array(moments + present)

    counted, weighted, *present = analysis.sample.frames("Describing the rows").total(sums)
    if levels is not None:
        return counted, weighted / np.maximum(weighted.sum(axis=1, keepdims=True), 1e-300)
    count, (weight, first, second) = counted[:, 0], weighted.T
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = (second / weight - (first / weight) ** 2) * count / (count - 1)
        return present[0][:, 0], np.column_stack(
            [variable.mean + first / weight, np.sqrt(np.maximum(variance, 0))]
        )
