"""Effects on the probability scale: predict, average, contrast, and apply the delta method."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.variance import Gradients
from statlr.arrays import Array, as_list
from statlr.effects import variables
from statlr.effects.averages import Population, Quantity, averages, no_slope
from statlr.effects.variables import Setting, Variable, shown
from statlr.errors import StatlrError, check_choice, warn
from statlr.families.links import LINKS
from statlr.inference.conditioning import labelled
from statlr.inference.estimates import COLUMNS, BackTransform, Estimates, RowLabels

SCALES = ("difference", "ratio")
_MOST_COMPARISONS = 20_000
_OWN_COLUMNS = {"variable", "contrast", "outcome", *COLUMNS}


def marginal_effects(
    analysis: Analysis,
    requested: Any,
    at: Any,
    by: Any,
    scale: str,
    compare: str | None,
    level: float,
) -> pd.DataFrame:
    check_choice("scale", scale, SCALES)
    check_choice("compare", compare, (None, "reference", "pairwise"))
    (effects,) = effects_on_scales(analysis, requested, at, by, (scale,), compare)
    table = effects.table(level)
    table.attrs["scale"] = scale
    return labelled(analysis, table, "average")


def effects_on_scales(
    analysis: Analysis,
    requested: Any,
    at: Any,
    by: Any,
    scales: Sequence[str],
    compare: str | None = None,
) -> list[Estimates]:
    """Return the effects on each scale, from one pass over the rows."""
    if not isinstance(requested, Mapping):
        every = variables.names(analysis.recipe)
        requested = dict.fromkeys(every if requested is None else as_list(requested))
    if not requested:
        raise StatlrError("There is no variable whose effect could be found.")
    # Every step starts from the rows as observed, which are then predicted only once.
    places: dict[Quantity, int] = {}
    descriptions, ends = [], []
    for name, change in requested.items():
        base, others = _changes(variables.variable(analysis, name), change, "ratio" in scales)
        reference = places.setdefault(base, len(places)) if base else -1
        for contrast, quantity in others:
            descriptions.append({"variable": name, "contrast": contrast})
            ends.append((places.setdefault(quantity, len(places)), reference))
    conditions, sums = averages(analysis, list(places), at, by)
    for description, (place, reference) in zip(descriptions, ends, strict=True):
        # Even a slope that is estimated as zero has a gradient, unless the term is flat in every row.
        is_fixed = description["variable"] in analysis.recipe.design.variables
        if reference < 0 and is_fixed and not sums[place].any():
            raise no_slope(description["variable"])
    means = _as_estimates(analysis, sums[:, :, analysis.recipe.response.reported])
    # The places of each effect's two means, for every condition and outcome.
    numbers = np.arange(len(means.values)).reshape(len(sums), -1)
    high, low = (np.where(end[:, None] < 0, -1, numbers[end]).ravel() for end in np.array(ends).T)
    labels = _labels(analysis, descriptions, conditions)
    effects = []
    for scale in scales:
        changes = (means.logarithms() if scale == "ratio" else means).differences(labels, high, low)
        changes = _checked(analysis, changes)
        effects.append(_compared(analysis, changes, descriptions, conditions, compare))
    return effects


def margins(
    analysis: Analysis, requested: Any, at: Any, by: Any, compare: str | None, level: float
) -> pd.DataFrame:
    check_choice("compare", compare, (None, "reference", "pairwise"))
    fixed: dict[str, list[Any]] = {}
    if isinstance(requested, Mapping):
        fixed = variables.checked_values(analysis, requested)
    elif requested is not None:
        for name in as_list(requested):
            variable = variables.variable(analysis, name)
            spread = np.linspace(variable.low, variable.high, 5).tolist()
            fixed[name] = variable.typical if variable.levels else spread
    fixed |= variables.checked_values(analysis, at)
    conditions, (sums,) = averages(analysis, [Population.risks], fixed, by)
    reported = analysis.recipe.response.reported
    risks = _as_estimates(analysis, sums[:, reported])
    risks = replace(risks, labels=_labels(analysis, [{}], conditions))
    risks = _compared(analysis, _checked(analysis, risks), [{}], conditions, compare)
    if compare:
        return labelled(analysis, risks.table(level), "average")
    # Intervals on a link's scale keep the limits between 0 and 1.
    link = analysis.specification.link if analysis.recipe.response.is_binary else LINKS["logit"]
    rest = (sums[..., 0] @ (1 - np.eye(sums.shape[1])))[:, reported].ravel()
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        eta = link.of_chance(risks.values, rest)
        linked = risks.transformed(eta, 1 / link.pdf(eta), BackTransform(link.cdf, link.pdf))
    table = linked.table(level, shown=("estimate", "std_error", "conf_low", "conf_high"))
    return labelled(analysis, table, "average")


def _changes(
    variable: Variable, change: Any, needs_step: bool
) -> tuple[Quantity | None, list[tuple[str, Quantity]]]:
    """Return what a variable's effects are measured from, and each with its label."""
    name, levels = variable.name, variable.levels

    def set_to(value: Any) -> Quantity:
        variable.column(value, 0)
        return lambda rows: rows.with_columns(
            {name: variable.column(value, len(rows.table))}
        ).risks()

    def moved(rows: Population) -> Array:
        column = rows.table[name]
        return rows.with_columns({name: replace(column, values=column.values + step)}).risks()

    if np.ndim(change):
        levels = {shown(value): value for value in change}
    elif change is not None and (levels is not None or isinstance(change, str)):
        raise StatlrError(f"Give the values of {name!r} to compare as a pair, not {change!r}.")
    if levels is not None:
        if len(levels) < 2:
            raise StatlrError(
                f"{name!r} has no two values that the model tells apart. If only its being "
                "missing matters, make that a column; or name the other variables."
            )
        (reference, low), *others = levels.items()
        return set_to(low), [(f"{label} vs {reference}", set_to(value)) for label, value in others]
    if change is None and not needs_step:
        return None, [("slope", lambda rows: rows.slopes(variable))]
    step = np.float64(1 if change is None else change)
    return Population.risks, [(f"{step:+g}", moved)]


def _as_estimates(analysis: Analysis, sums: Array) -> Estimates:
    """Flatten averages whose last axis is a value and then its gradient."""
    flat = sums.reshape(-1, sums.shape[-1])
    values, jacobian = flat[:, 0], Gradients(flat[:, 1:])
    return Estimates(pd.RangeIndex(len(flat)), values, jacobian, analysis.variance)


def _labels(
    analysis: Analysis, descriptions: Sequence[Setting], conditions: Sequence[Setting]
) -> RowLabels:
    """Describe each quantity under each condition, for each outcome if there are several."""
    response = analysis.recipe.response
    outcomes = [{}] if response.is_binary else [{"outcome": label} for label in response.labels]
    records = [
        description
        | outcome
        | {f"{name}_" if name in _OWN_COLUMNS else name: value for name, value in condition.items()}
        for description, condition, outcome in itertools.product(descriptions, conditions, outcomes)
    ]
    return {name: [record[name] for record in records] for name in records[0]}


def _compared(
    analysis: Analysis,
    estimates: Estimates,
    descriptions: Sequence[Setting],
    conditions: Sequence[Setting],
    compare: str | None,
) -> Estimates:
    """Subtract earlier conditions from later ones, for each quantity and outcome."""
    if compare is None:
        return estimates
    count = len(conditions)
    if count < 2:
        raise StatlrError("compare= needs two or more rows to compare: give by=, or values in at=.")
    size = len(estimates.values) * (count - 1) // (count if compare == "reference" else 2)
    if size > _MOST_COMPARISONS:
        raise StatlrError(f"compare= makes {size:,} rows, and the limit is {_MOST_COMPARISONS:,}.")
    pairs = itertools.combinations(range(count), 2)
    wanted = itertools.islice(pairs, count - 1) if compare == "reference" else pairs
    earlier, later = np.array(list(wanted)).T
    # A variable with one value throughout keeps its column.
    first = conditions[0]
    held = {name: first[name] for name in first if all(c[name] == first[name] for c in conditions)}
    varied = [name for name in first if name not in held]
    named = [", ".join(variables.as_text(name, c[name]) for name in varied) for c in conditions]
    texts = (f"{named[b]} vs {named[a]}" for a, b in zip(earlier, later, strict=True))
    held = {f"{name}_" if name == "comparison" else name: value for name, value in held.items()}
    comparisons = [{"comparison": text} | held for text in texts]
    numbers = np.arange(len(estimates.values)).reshape(len(descriptions), count, -1)
    labels = _labels(analysis, descriptions, comparisons)
    # Means over different rows are rounded differently, even where the model makes them equal.
    return estimates.differences(
        labels, numbers[:, later].ravel(), numbers[:, earlier].ravel(), 1e-10
    )


def _checked(analysis: Analysis, estimates: Estimates) -> Estimates:
    """Warn of what has no estimate, and give no standard error to what separation makes certain."""
    if np.isnan(estimates.values).any():
        warn(f"Some effects are NaN: they {why_undefined(analysis)}.")
    if not analysis.fitted.is_separated:
        return estimates
    slopes = np.where(estimates.std_errors == 0, np.nan, 1)
    return estimates.transformed(estimates.values, slopes, estimates.back_transform)


def why_undefined(analysis: Analysis) -> str:
    """Say what can leave an effect of this fit without an estimate."""
    fitted, is_freed = analysis.fitted, analysis.specification.nonproportional
    causes = {
        "depend on aliased coefficients": fitted.parameters.aliased.any(),
        "are slopes across a separating boundary, or ratios of two risks of zero": fitted.is_separated,
        "take a row to where the freed cumulative curves cross": is_freed,
    }
    found = ", or ".join(cause for cause, applies in causes.items() if applies)
    return found or "are ratios of probabilities too small to hold"
