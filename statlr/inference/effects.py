"""Effects on the probability scale: predict, contrast, average, and apply the delta method."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.columns import joint_codes
from statlr.data.frames import Table
from statlr.errors import StatlrError, check_choice, checked_name, warn
from statlr.estimators.analysis import Analysis
from statlr.inference import variables
from statlr.inference.averages import Population, no_slope
from statlr.inference.covariance import covariance, standard_errors
from statlr.inference.prediction import probability_limits
from statlr.inference.variables import Setting, Variable, shown
from statlr.inference.wald import COLUMNS, critical_value, labelled_table, wald_columns
from statlr.model_frame.recipe import ModelFrame
from statlr.parallel import on_this_thread, single_threaded_blas, sum_over_blocks

Quantity = Callable[[Population], Array]
# Its labels, and the places of its quantity and of the one that it is measured from.
_Effect = tuple[Setting, int, int | None]
SCALES = ("difference", "ratio")
_MOST_GROUPS, _BLOCK_VALUES = 1000, 2**17
_OWN_COLUMNS = {"variable", "contrast", "outcome", *COLUMNS}


def marginal_effects(
    analysis: Analysis, requested: Any, at: Any, by: Any, scale: str, level: float
) -> pd.DataFrame:
    check_choice("scale", scale, SCALES)
    return effects_on_scales(analysis, requested, at, by, (scale,), level)[0]


def effects_on_scales(
    analysis: Analysis, requested: Any, at: Any, by: Any, scales: Sequence[str], level: float
) -> list[pd.DataFrame]:
    """Return a table for each scale, from one pass over the rows."""
    if not isinstance(requested, Mapping):
        names = (
            analysis.recipe.design.variables if requested is None else variables.as_list(requested)
        )
        requested = dict.fromkeys(names)
    if not requested:
        raise StatlrError("There is no variable whose effect could be found.")
    # Every step starts from the rows as observed, which are then predicted only once.
    places: dict[Quantity, int] = {}
    effects: list[_Effect] = []
    for name, change in requested.items():
        base, others = _changes(variables.variable(analysis, name), change, "ratio" in scales)
        reference = places.setdefault(base, len(places)) if base else None
        for contrast, quantity in others:
            own = places.setdefault(quantity, len(places))
            effects.append(({"variable": name, "contrast": contrast}, own, reference))
    averaged = _averages(analysis, list(places), at, by)
    return [_effects_table(analysis, effects, averaged, scale, level) for scale in scales]


def _effects_table(
    analysis: Analysis,
    effects: Sequence[_Effect],
    averaged: Sequence[tuple[Setting, Array]],
    scale: str,
    level: float,
) -> pd.DataFrame:
    descriptions, results = [], []
    for description, own, reference in effects:
        # Even a slope that is estimated as zero has a gradient, unless the term is flat in every row.
        if reference is None and not any(averages[own].any() for _, averages in averaged):
            raise no_slope(description["variable"])
        for condition, averages in averaged:
            descriptions.append((description, condition))
            high, low = (
                _logarithm(a) if scale == "ratio" else a
                for a in (averages[own], averages[reference or 0])
            )
            with np.errstate(invalid="ignore"):
                results.append(high if reference is None else high - low)
    labels, values, errors = _by_outcome(analysis, descriptions, results)
    columns = wald_columns(values, errors, level, covariance(analysis).df)
    if scale == "ratio":
        with np.errstate(over="ignore"):
            columns |= {own: np.exp(columns[own]) for own in ("estimate", "conf_low", "conf_high")}
        columns["std_error"] = errors * columns["estimate"]
    table = labelled_table(labels | columns, None, level, "wald")
    table.attrs["scale"] = scale
    return table


def margins(analysis: Analysis, requested: Any, at: Any, by: Any, level: float) -> pd.DataFrame:
    fixed: dict[str, list[Any]] = {}
    if isinstance(requested, Mapping):
        fixed = variables.checked_values(analysis, requested)
    elif requested is not None:
        for own in (variables.variable(analysis, name) for name in variables.as_list(requested)):
            fixed[own.name] = (
                own.typical if own.levels else np.linspace(own.low, own.high, 5).tolist()
            )
    averaged = _averages(
        analysis, [Population.risks], fixed | variables.checked_values(analysis, at), by
    )
    descriptions: list[tuple[Setting, Setting]] = [({}, condition) for condition, _ in averaged]
    labels, risks, errors = _by_outcome(analysis, descriptions, [own[0] for _, own in averaged])
    risks = np.clip(risks, 0, 1)
    low, high = probability_limits(
        risks, 1 - risks, errors * critical_value(level, covariance(analysis).df)
    )
    columns = {"estimate": risks, "std_error": errors, "conf_low": low, "conf_high": high}
    return labelled_table(labels | columns, None, level, "wald")


def _changes(
    own: Variable, change: Any, needs_step: bool
) -> tuple[Quantity | None, list[tuple[str, Quantity]]]:
    """Return what a variable's effects are measured from, and each with its label."""

    def set_to(value: Any) -> Quantity:
        own.column(value, 0)
        return lambda rows: rows.with_columns(
            {own.name: own.column(value, len(rows.table))}
        ).risks()

    def moved(rows: Population) -> Array:
        column = rows.table[own.name]
        return rows.with_columns(
            {own.name: replace(column, values=column.values + np.float64(step))}
        ).risks()

    levels = own.levels
    if np.ndim(change):
        levels = {shown(value): value for value in change}
    elif change is not None and (levels is not None or isinstance(change, str)):
        raise StatlrError(f"Give the values of {own.name!r} to compare as a pair, not {change!r}.")
    if levels is not None:
        if len(levels) < 2:
            raise StatlrError(
                f"{own.name!r} has no two values that the model tells apart. If only its being "
                "missing matters, make that a column; or name the other variables."
            )
        (reference, low), *others = levels.items()
        return set_to(low), [(f"{label} vs {reference}", set_to(value)) for label, value in others]
    if change is None and not needs_step:
        return None, [("slope", lambda rows: rows.slopes(own))]
    step = 1 if change is None else change
    return Population.risks, [(f"{step:+g}", moved)]


def _logarithm(averages: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.column_stack([np.log(averages[:, 0]), averages[:, 1:] / averages[:, :1]])


def _averages(
    analysis: Analysis, quantities: Sequence[Quantity], at: Any, by: Any
) -> list[tuple[Setting, Array]]:
    """Return, for each setting and group, the quantities by outcomes by (value, gradient)."""
    recipe, estimate = analysis.recipe, analysis.estimate
    estimate.model.check_rows_independent("An effect on the probability scale")
    settings = variables.grid(variables.checked_values(analysis, at))
    set_variables = {name: variables.variable(analysis, name) for name in settings[0]}
    names = (
        [] if by is None else list(map(checked_name, by if isinstance(by, list | tuple) else [by]))
    )
    if clash := set(names) & set(set_variables):
        raise StatlrError(f"{min(clash)!r} cannot both be set to a value and group the rows.")

    def sums(sample: ModelFrame) -> dict[tuple[Any, ...], tuple[float, Array]]:
        every_weight = sample.rows.each_weight

        def visit(at: slice) -> dict[tuple[Any, ...], tuple[float, Array]]:
            result, block = {}, sample.table.take(at)
            for group, rows in _groups(block, names):
                table, weights = block.take(rows), every_weight[at][rows]
                for number, setting in enumerate(settings):
                    columns = {
                        n: set_variables[n].column(value, len(table))
                        for n, value in setting.items()
                    }
                    population = Population(recipe, estimate, table, weights).with_columns(columns)
                    result[number, group] = (
                        weights.sum(),
                        np.array([own(population) for own in quantities]),
                    )
            return result

        # A caller's own function may not be safe on another thread.
        with on_this_thread() if recipe.captured else nullcontext():
            return sum_over_blocks(
                visit, len(sample.rows), max(_BLOCK_VALUES // len(recipe.response.labels), 1000)
            )

    with single_threaded_blas():
        totals = analysis.samples_with(names, "An effect on the probability scale").total(sums)
    return [
        (
            {name: set_variables[name].label(value) for name, value in settings[number].items()}
            | {name: label for name, (_, label) in zip(names, group, strict=True)},
            total / weight,
        )
        for (number, group), (weight, total) in sorted(totals.items(), key=lambda item: item[0])
    ]


def _groups(table: Table, names: Sequence[str]) -> Iterator[tuple[tuple[Any, ...], Array | slice]]:
    """Yield each group's rows, under a key of (sort order, label) for each grouping column."""
    if not names:
        yield (), slice(None)
        return
    columns = [table[name].coded() for name in names]
    joint, _ = joint_codes([(column.values + 1, len(column.levels) + 1) for column in columns])
    members = pd.Series(joint).groupby(joint).indices
    if len(members) > _MOST_GROUPS:
        raise StatlrError(f"by= makes {len(members):,} groups, and the limit is {_MOST_GROUPS:,}.")
    for rows in members.values():
        key = []
        for name, column in zip(names, columns, strict=True):
            code, given = int(column.values[rows[0]]), table[name]
            label = column.levels[code] if code >= 0 else None
            order = (
                given.levels.index(label)
                if label is not None and given.kind in ("category", "ordered")
                else label
            )
            key.append(((code < 0, order if code >= 0 else 0), label))
        yield tuple(key), np.asarray(rows)


def why_undefined(analysis: Analysis) -> str:
    """Say what can leave an effect of this fit without an estimate."""
    estimate = analysis.estimate
    causes = {
        "depend on aliased coefficients": estimate.coordinates.aliased.any(),
        "are slopes across a separating boundary, where the probability jumps": estimate.separation,
        "take a row to where the freed cumulative curves cross": analysis.specification.nonproportional,
    }
    found = ", or ".join(cause for cause, applies in causes.items() if applies)
    return found or "are ratios of probabilities too small to hold"


def _by_outcome(
    analysis: Analysis, descriptions: Sequence[tuple[Setting, Setting]], results: Sequence[Array]
) -> tuple[dict[str, list[Any]], Array, Array]:
    """Return label columns, values and errors, with a row for each outcome if there are several."""
    response = analysis.recipe.response
    is_binary = response.scale == "binary"
    records = [
        description
        | ({} if is_binary else {"outcome": outcome})
        | {name + "_" * (name in _OWN_COLUMNS): value for name, value in condition.items()}
        for description, condition in descriptions
        for outcome in response.labels[is_binary:]
    ]
    stacked = np.vstack([own[is_binary:] for own in results])
    values = stacked[:, 0]
    if np.isnan(values).any():
        warn(f"Some effects are NaN: they {why_undefined(analysis)}.")
    errors = standard_errors(analysis, np.nan_to_num(stacked[:, 1:], posinf=0, neginf=0))
    errors[~np.isfinite(stacked).all(axis=1)] = np.nan
    if analysis.estimate.separation is not None:
        errors[errors == 0] = np.nan
    return {name: [record[name] for record in records] for name in records[0]}, values, errors
