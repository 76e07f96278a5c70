"""Average probabilities and slopes over rows, with their analytic gradients in the coefficients.

Each function returns, for every outcome, the weighted sum followed by its gradient in `theta`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.data.columns import Column
from statlr.data.frames import Table
from statlr.errors import StatlrError
from statlr.estimators.maximum import Maximum
from statlr.estimators.problem import KEPT_FOR_REFITS
from statlr.families.base import TIE
from statlr.formula.design import Values
from statlr.formula.factors import Factor, as_columns
from statlr.inference.variables import Variable
from statlr.matrix.matrix import Matrix
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.rows import Rows


@dataclass(frozen=True, eq=False)
class Population:
    """Rows to average over, perhaps with some variables set to other values."""

    recipe: Recipe
    estimate: Maximum
    table: Table
    weights: Array
    # The same rows as they were observed, if these differ.
    observed: "Population | None" = None

    def with_columns(self, columns: Mapping[str, Column]) -> "Population":
        if not columns:
            return self
        return replace(self, table=self.table.assign(columns), observed=self.observed or self)

    @cached_property
    def _values(self) -> Values:
        return self.recipe.design.known_values(self.table)

    @cached_property
    def _design_rows(self) -> Rows:
        return self.recipe.predictors(self.table, self._values)

    @cached_property
    def _rows(self) -> Rows:
        rows = self.estimate.working_rows(self._design_rows)
        return rows.with_matrix(rows.matrix.keep_filled(KEPT_FOR_REFITS))

    @cached_property
    def _eta(self) -> Array:
        return self.estimate.model.linear_predictors(self._rows, self.estimate.theta)

    @cached_property
    def _selectors(self) -> list[Array]:
        """For each outcome but the first, which follows from the others, its indicator."""
        return [row[:, None] for row in np.eye(self.estimate.model.family.outcomes)[1:]]

    @cached_property
    def _is_estimable(self) -> bool:
        return self.estimate.inestimable(self._design_rows) is None

    @cached_property
    def _ruled_out(self) -> Array:
        return np.asarray(self.estimate.model.family.probabilities(self._eta) == 0)

    def _with_first_outcome(self, sums: Array, is_estimable: bool = True) -> Array:
        first = -sums.sum(axis=0)
        # Where the others cancel, as they do if the first is certain, only rounding is left.
        first[np.abs(first) < 1e-13 * np.abs(sums).max()] = 0
        result = np.vstack([first, sums])
        separated = self.observed if self.estimate.separation is not None else None
        if separated is not None and (self._ruled_out & ~separated._ruled_out).any():
            # The delta method would take an infinite coefficient as known exactly.
            result[:, 1:] = np.nan
        return np.where(is_estimable and self._is_estimable, result, np.nan)

    def _gradient(self, by_row: Array) -> Array:
        return self.estimate.model.layout.pull(
            self._rows.matrix.transposed_times(by_row * self.weights)
        )

    def risks(self) -> Array:
        family = self.estimate.model.family
        totals = family.probabilities(self._eta) @ self.weights
        gradients = [self._gradient(family.pullback(self._eta, own)) for own in self._selectors]
        sums = self._with_first_outcome(np.column_stack([totals[1:], gradients]))
        # Taken directly, since the first outcome's risk may be tiny.
        sums[0, 0] = totals[0] if self._is_estimable else np.nan
        return sums

    def slopes(self, variable: Variable) -> Array:
        """Differentiate each probability in a numeric variable, through every term it is in."""
        estimate, family = self.estimate, self.estimate.model.family
        coordinates, changes = estimate.coordinates, self._design_derivatives(variable)
        layout, columns = coordinates.full.layout, coordinates.full.columns

        def along(theta: Array) -> Array:
            expanded = np.zeros((layout.predictors, len(self.recipe.design.names)))
            expanded[:, columns] = layout.expand(coordinates.to_reported(theta))
            return np.asarray(sum(matrix.times(expanded[:, own]) for own, matrix in changes))

        speed, rows, is_estimable = along(estimate.theta), [], True
        for selector in self._selectors:
            pulled, change = family.pullback_with_change(self._eta, selector, speed)
            pulled *= self.weights
            direct = np.zeros((layout.predictors, len(self.recipe.design.names)))
            for own, matrix in changes:
                direct[:, own] += matrix.transposed_times(pulled)
            reported = layout.pull(direct[:, columns])
            is_estimable = is_estimable and bool(coordinates.estimable(reported))
            indirect = self._gradient(change)
            rows.append(
                np.r_[np.vdot(pulled, speed), reported @ coordinates.functionals + indirect]
            )
        if estimate.separation is not None:
            # Across a separating boundary the probability jumps, and has no slope.
            drift = along(estimate.separation.direction) * variable.sd
            is_estimable = is_estimable and bool(np.abs(drift).max() <= TIE)
        return self._with_first_outcome(np.array(rows), is_estimable)

    def _design_derivatives(self, variable: Variable) -> list[tuple[Array, Matrix]]:
        """Apply the product rule: for each numeric factor, its columns with it differentiated."""
        design, result = self.recipe.design, []
        derivatives: list[Array] = []
        for number, factor in enumerate(design.factors):
            if variable.name in factor.expression.columns and factor.levels is None:
                values = [*self._values]
                values[number] = _derivatives(factor, self.table, variable, values[number])
                derivatives += values[number]
                terms = zip(design.terms, design.term_columns, strict=True)
                columns = np.array(
                    [c for term, own in terms if number in term.factors for c in own]
                )
                result.append((columns, design.matrix(values, len(self.table)).select(columns)))
        in_offset = any(variable.name in offset.columns for offset in self.recipe.offsets)
        if in_offset or not result or not all(np.isfinite(own).all() for own in derivatives):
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
        value = factor.expression.evaluate(
            table.assign({variable.name: replace(column, values=moved)})
        )
        there = np.array([own.values for own in as_columns(value, factor.label, table)])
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
