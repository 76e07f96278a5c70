"""Average probabilities and slopes over the fitted rows, with their exact gradients."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Risks, require
from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.data.columns import Column, joint_codes
from statlr.data.frames import Table
from statlr.effects import variables
from statlr.effects.variables import Setting, Variable
from statlr.errors import StatlrError, checked_name
from statlr.formula.design import Design, FactorValues
from statlr.formula.factors import Factor, as_columns
from statlr.matrix.matrix import Matrix
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.rows import Rows
from statlr.parallel import on_this_thread, single_threaded_blas, sum_over_blocks

# Gives, for each outcome, a weighted sum over the rows followed by its gradient.
Quantity = Callable[["Population"], Array]
# Some columns of a design, by their numbers, and their derivatives.
_Changes = list[tuple[Array, Matrix]]
_MOST_GROUPS, _BLOCK_VALUES = 1000, 2**17
_PURPOSE = "An effect on the probability scale"


def averages(
    analysis: Analysis, quantities: Sequence[Quantity], at: Any, by: Any
) -> tuple[list[Setting], Array]:
    """Return each setting and group, and quantities by those by outcomes by (value, gradient)."""
    recipe, is_separated = analysis.recipe.without_groups(), analysis.fitted.is_separated
    risks_of = require(analysis.fitted.risks, _PURPOSE)
    settings = variables.grid(variables.checked_values(analysis, at))
    fixed = {name: variables.variable(analysis, name) for name in settings[0]}
    grouping = by if isinstance(by, list | tuple) else [by]
    names = [] if by is None else list(map(checked_name, grouping))
    if clash := set(names) & set(fixed):
        raise StatlrError(f"{min(clash)!r} cannot both be set to a value and group the rows.")

    def sums(frame: ModelFrame) -> dict[tuple[Any, ...], tuple[float, Array]]:
        whole, every_weight = frame.with_columns(names).table, frame.rows.each_weight

        def visit(at: slice) -> dict[tuple[Any, ...], tuple[float, Array]]:
            result, block = {}, whole.take(at)
            for group, rows in _groups(block, names):
                table, weights = block.take(rows), every_weight[at][rows]
                observed = Population(recipe, risks_of, is_separated, table, weights)
                for number, setting in enumerate(settings):
                    population = observed.with_columns(
                        {name: fixed[name].column(setting[name], len(table)) for name in setting}
                    )
                    found = np.array([quantity(population) for quantity in quantities])
                    result[number, group] = weights.sum(), found
            return result

        block_rows = max(_BLOCK_VALUES // len(recipe.response.labels), 1000)
        # A caller's own function may not be safe on another thread.
        with on_this_thread() if recipe.captured else nullcontext():
            return sum_over_blocks(visit, len(whole), block_rows)

    with single_threaded_blas():
        totals = analysis.sample.frames(_PURPOSE, names).total(sums)
    keys = sorted(totals)
    conditions = [
        {name: fixed[name].label(value) for name, value in settings[number].items()}
        | {name: label for name, (_, label) in zip(names, group, strict=True)}
        for number, group in keys
    ]
    return conditions, np.stack([totals[key][1] / totals[key][0] for key in keys], axis=1)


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
            is_listed = given.kind in ("category", "ordered")
            order = given.levels.index(label) if is_listed and label is not None else label
            key.append(((code < 0, order if code >= 0 else 0), label))
        yield tuple(key), np.asarray(rows)


@dataclass(frozen=True, eq=False)
class Population:
    """Rows to average over, perhaps with some variables set to other values."""

    recipe: Recipe
    risks_of: Callable[[Rows], Risks]
    is_separated: bool
    table: Table
    weights: Array
    # The same rows as they were observed, if these differ.
    observed: "Population | None" = None

    def with_columns(self, columns: Mapping[str, Column]) -> "Population":
        if not columns:
            return self
        return replace(self, table=self.table.assign(columns), observed=self.observed or self)

    @cached_property
    def _values(self) -> FactorValues:
        return self.recipe.design.known_values(self.table)

    @cached_property
    def _predicted(self) -> Risks:
        return self.risks_of(self.recipe.predictors(self.table, self._values))

    @cached_property
    def _ruled_out(self) -> Array:
        return np.asarray(self._predicted.probabilities() == 0)

    @cached_property
    def _is_estimable(self) -> bool:
        return self._predicted.inestimable() is None

    def _as_far_as_known(self, totals: Array) -> Array:
        observed = self.observed if self.is_separated else None
        if observed is not None and (self._ruled_out & ~observed._ruled_out).any():
            # The delta method would take an infinite coefficient as known exactly.
            totals[:, 1:] = np.nan
        return np.where(self._is_estimable, totals, np.nan)

    def risks(self) -> Array:
        return self._as_far_as_known(self._predicted.totals(self.weights))

    def slopes(self, variable: Variable) -> Array:
        """Differentiate each probability in a numeric variable, through every term it is in."""
        fixed, *random = (self._design_derivatives(d, variable) for d in self.recipe.designs)
        in_offset = any(variable.name in offset.columns for offset in self.recipe.offsets)
        if in_offset or not (fixed or any(random)):
            raise no_slope(variable.name)
        moving = self._as_random_columns(random) if any(random) else None
        totals = self._predicted.slope_totals(self.weights, fixed, moving)
        return self._as_far_as_known(totals / (variable.sd or 1.0))

    def _as_random_columns(self, changes: Sequence[_Changes]) -> Array:
        """Return the derivative of `Rows.random`, given those of the random terms' designs."""
        parts = [np.zeros((len(d.names), len(self.table))) for d in self.recipe.designs[1:]]
        for part, change in zip(parts, changes, strict=True):
            for columns, matrix in change:
                part[columns] += matrix.to_columns()
        return np.vstack(parts)

    def _design_derivatives(self, design: Design, variable: Variable) -> _Changes:
        """Apply the product rule: for each numeric factor, its columns with it differentiated.

        The derivatives are for one standard deviation of the variable, which frees them of its units.
        """
        result = []
        derivatives: list[Array] = []
        for number, factor in enumerate(design.factors):
            if variable.name in factor.expression.columns and factor.levels is None:
                values = [
                    *(
                        self._values
                        if design is self.recipe.design
                        else design.known_values(self.table)
                    )
                ]
                values[number] = _derivatives(factor, self.table, variable, values[number])
                values[number] = [slope * (variable.sd or 1.0) for slope in values[number]]
                derivatives += values[number]
                terms = zip(design.terms, design.term_columns, strict=True)
                columns = np.array(
                    [c for term, span in terms if number in term.factors for c in span]
                )
                result.append((columns, design.matrix(values, len(self.table)).select(columns)))
        if not all(np.isfinite(slope).all() for slope in derivatives):
            raise no_slope(variable.name)
        return result


def no_slope(name: str) -> StatlrError:
    return StatlrError(
        f"{name!r} has no slope to average: it enters through a step or an offset, or is infinitely "
        f"steep in some rows. Give a change, as in marginal_effects({{{name!r}: 1}}), or a pair of values."
    )


def _derivatives(
    factor: Factor, table: Table, variable: Variable, here: list[Array]
) -> list[Array]:
    """Differentiate a factor's columns by central differences, on one side at a jump or an edge."""
    if factor.expression.is_column:
        return [np.ones(len(table))]
    column = table[variable.name]
    x = column.values.astype(np.float64)
    # The step shrinks near zero, where logarithms and roots bend sharply.
    step = 1e-5 * np.minimum(variable.sd or 1.0, np.where(x == 0, np.inf, 10 * np.abs(x)))
    step = np.maximum(step, 1e-13 * np.abs(x))

    def difference(moved: Array) -> Array:
        shifted = table.assign({variable.name: replace(column, values=moved)})
        value = factor.expression.evaluate(shifted)
        there = np.array([part.values for part in as_columns(value, factor.label, table)])
        slope = (there - np.array(here)) / (moved - x)
        return np.where(np.isfinite(slope), slope, np.inf)

    forward, backward = difference(x + step), difference(x - step)
    if np.isinf(backward).any():
        # At the edge of its domain, as a root is at zero, a function may have no finite slope.
        unsettled = np.abs(forward) > 1.5 * np.abs(difference(x + 10 * step))
        forward[np.isinf(backward) & unsettled] = np.inf
    gentler = np.where(np.abs(forward) < np.abs(backward), forward, backward)
    spread = np.std(here, axis=1, keepdims=True) + np.abs(gentler) * (variable.sd or 1.0)
    is_abrupt = np.maximum(np.abs(forward), np.abs(backward)) * (variable.sd or 1.0) > 100 * spread
    result = np.where(is_abrupt | np.isinf(gentler), gentler, (forward + backward) / 2)
    return list(result if column.missing is None else np.where(column.missing, 0, result))
