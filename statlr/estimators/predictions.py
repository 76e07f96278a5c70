"""What a maximum predicts for rows of the design. This implements `Predictions` and `Risks`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from statlr.analysis.variance import Covariance
from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.estimators.maximum import Maximum
from statlr.estimators.problem import KEPT_FOR_REFITS
from statlr.families.base import FAR, TIE
from statlr.matrix.block import Block
from statlr.matrix.matrix import Matrix
from statlr.model_frame.rows import Rows


@dataclass(frozen=True, eq=False)
class PredictedRows:
    maximum: Maximum
    given: Rows

    @cached_property
    def rows(self) -> Rows:
        return self.maximum.working_rows(self.given)

    def probabilities(self) -> Array:
        return self.maximum.model.probabilities(self.rows, self.maximum.theta)

    def expected(self) -> Array:
        return self.maximum.model.fitted(self.rows, self.maximum.theta)

    def links(self) -> Array:
        """Infinite where the rows are separated."""
        model, theta = self.maximum.model, self.maximum.theta
        to_reported = self.maximum.coordinates.to_reported
        links = model.links(self.rows, theta, to_reported(theta))
        if (direction := model.direction) is None:
            return links
        drift = model.links(replace(self.rows, offset=None), direction, to_reported(direction))
        return np.where(np.abs(drift) > TIE, np.copysign(np.inf, drift), links)

    def inestimable(self) -> Array | None:
        if not (basis := self.maximum.coordinates.basis).aliased:
            return None
        flagged = basis.inestimable(self.maximum.model.prepare(self.given).matrix)
        return flagged if flagged.any() else None

    def separated(self) -> Array:
        return self.maximum.model.separated_rows(self.rows)

    def count_at_edge(self) -> int:
        return self.maximum.count_edge_rows(self.rows)


class RowRisks(PredictedRows):
    def log_probabilities(self) -> Array:
        model, family = self.maximum.model, self.maximum.model.family
        predict = model.predictor(self.rows, self.maximum.theta)
        logs = self.rows.matrix.map_blocks(
            lambda block, at: family.log_probabilities(predict(block, at)), family.outcomes
        )
        if model.direction is not None:
            logs[logs < -FAR / 2] = -np.inf
        return logs

    def variances(self, parameters: Covariance, outcomes: slice = slice(None)) -> Array:
        family, matrix = self.maximum.model.family, self.rows.matrix
        predict = self.maximum.model.predictor(self.rows, self.maximum.theta)
        covariance = self.maximum.predictor_covariance(matrix, parameters)
        selectors = np.eye(family.outcomes)[outcomes, :, None]

        def by_outcome(block: Block, at: slice) -> Array:
            eta, spread, found = predict(block, at), covariance(block), []
            for selector in selectors:
                slope = family.pullback(eta, selector)
                used = np.flatnonzero(slope.any(axis=1))
                slope, part = slope[used], spread[np.ix_(used, used)]
                found.append(np.einsum("an,abn,bn->n", slope, part, slope))
            return np.asarray(np.maximum(found, 0))

        return matrix.map_blocks(by_outcome, len(selectors), family.predictors**2)

    def link_variances(self, parameters: Covariance) -> Array:
        covariance = self.maximum.predictor_covariance(self.rows.matrix, parameters)
        return self.rows.matrix.map_blocks(lambda block, _: covariance(block)[0].clip(0), 1)

    @cached_property
    def _matrix(self) -> Matrix:
        return self.rows.matrix.keep_filled(KEPT_FOR_REFITS)

    @cached_property
    def _eta(self) -> Array:
        rows = self.rows.with_matrix(self._matrix)
        return self.maximum.model.linear_predictors(rows, self.maximum.theta)

    def _gradient(self, by_row: Array) -> Array:
        return self.maximum.model.layout.pull(self._matrix.transposed_times(by_row))

    def _for_each_outcome(self, total: Callable[[Array], Array]) -> Array:
        """Apply a function to each outcome's indicator but the first's, which follows from them."""
        selectors = np.eye(self.maximum.model.family.outcomes)[1:, :, None]
        sums = np.array(list(map(total, selectors)))
        first = -sums.sum(axis=0)
        # Where the others cancel, as they do if the first is certain, only rounding is left.
        first[np.abs(first) < 1e-13 * np.abs(sums).max(initial=0)] = 0
        return np.vstack([first, sums])

    def totals(self, weights: Array) -> Array:
        family = self.maximum.model.family
        gradients = self._for_each_outcome(
            lambda selector: self._gradient(family.pullback(self._eta, selector) * weights)
        )
        return np.column_stack([family.probabilities(self._eta) @ weights, gradients])

    def _slopes(
        self, weights: Array, speed: Array, random: Array | None
    ) -> Callable[[Array], tuple[Array, Array]]:
        """For an outcome, give the weighted pullback, and the total slope with `speed` held."""
        family = self.maximum.model.family

        def terms(selector: Array) -> tuple[Array, Array]:
            pulled, change = family.pullback_with_change(self._eta, selector, speed)
            pulled *= weights
            return pulled, np.r_[np.vdot(pulled, speed), self._gradient(change * weights)]

        return terms

    def slope_totals(
        self, weights: Array, changes: Sequence[tuple[Array, Matrix]], random: Array | None = None
    ) -> Array:
        maximum, coordinates = self.maximum, self.maximum.coordinates
        layout, columns = coordinates.full.layout, coordinates.full.columns
        shape = layout.predictors, self.given.matrix.width

        def along(theta: Array) -> Array:
            expanded = np.zeros(shape)
            expanded[:, columns] = layout.expand(coordinates.to_reported(theta))
            parts = (matrix.times(expanded[:, moved]) for moved, matrix in changes)
            return np.asarray(sum(parts, np.zeros((layout.predictors, len(weights)))))

        def total(selector: Array) -> Array:
            pulled, sums = terms(selector)
            by_column = np.zeros(shape)
            for moved, matrix in changes:
                by_column[:, moved] += matrix.transposed_times(pulled)
            direct = layout.pull(by_column[:, columns])
            sums[1 : maximum.rank + 1] += direct @ coordinates.functionals
            return np.where(coordinates.estimable(direct), sums, np.nan)

        terms = self._slopes(weights, along(maximum.theta), random)
        sums = self._for_each_outcome(total)
        # Across a separating boundary the probability jumps, and has no slope.
        jumps = maximum.separation and np.abs(along(maximum.separation.direction)).max() > TIE
        return sums * np.nan if jumps or np.isnan(sums).any() else sums
