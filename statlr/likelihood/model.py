"""A family joined to columns: everything that needs both the row mathematics and the design."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.families.base import TIE, Family
from statlr.likelihood.crossing import CutPointOrder
from statlr.likelihood.layout import Layout, gram_pieces
from statlr.matrix.block import Block
from statlr.matrix.linalg import triangle_of
from statlr.model_frame.rows import Rows, part
from statlr.solvers.objective import NOTHING, Derivatives

Predictor = Callable[[Block, slice], Array]


@dataclass(frozen=True, eq=False)
class Model:
    """A model whose rows are independent, with a coefficient for each predictor and column."""

    family: Family
    # Which columns of the design the matrix holds.
    columns: Array
    # If set, the model is its own limit as the coefficients run off in this direction.
    direction: Array | None = None
    expected_information: bool = False

    offset_sign = 1.0
    # Whether the first column, if it is the intercept, may absorb the others' centres.
    uses_intercept = True
    rows_independent = True
    needs_every_outcome = False
    # Whether one outcome has no coefficients, and the others are measured from it.
    has_reference = False

    @property
    def cut_point_order(self) -> CutPointOrder | None:
        """The conditions for valid probabilities, if some coefficients would break them."""
        return None

    def on(self, columns: Array) -> Self:
        return replace(self, columns=columns, direction=None)

    def with_direction(self, direction: Array | None) -> Self:
        return replace(self, direction=direction)

    @cached_property
    def layout(self) -> Layout:
        return Layout.separate(self.family.predictors, len(self.columns))

    def solving_order(self) -> Array:
        """Return the columns so that each may be combined with those before it."""
        return self.columns

    def identified(self, rows: Rows, eta: Array) -> Array:
        """Remove from linear predictors, in place, whatever the likelihood does not depend on."""
        return eta

    def prepare(self, rows: Rows) -> Rows:
        """Return the rows as this model reads them."""
        return rows

    def predictor(self, rows: Rows, theta: Array) -> Predictor:
        """Return the function that gives a block's linear predictors."""
        widen, expand = rows.matrix.wide.widen, self.layout.expand
        coefficients = widen(expand(theta))
        drift = None if self.direction is None else widen(expand(self.direction))

        def predict(block: Block, at: slice) -> Array:
            eta = block.times(coefficients)
            if rows.offset is not None:
                eta += self.offset_sign * rows.offset[..., at]
            return eta if drift is None else self.family.limit(eta, block.times(drift))

        return predict

    def linear_predictors(self, rows: Rows, theta: Array) -> Array:
        return rows.matrix.map_blocks(self.predictor(rows, theta), self.family.predictors)

    def links(self, rows: Rows, theta: Array, reported: Array) -> Array:
        """Return the linear predictors as they are reported, never taken to the limit."""
        return self.with_direction(None).linear_predictors(rows, theta)

    def probabilities(self, rows: Rows, theta: Array) -> Array:
        """Return outcomes by rows."""
        predict = self.predictor(rows, theta)
        return rows.matrix.map_blocks(
            lambda block, at: self.family.probabilities(predict(block, at)), self.family.outcomes
        )

    def fitted(self, rows: Rows, theta: Array) -> Array:
        """Return the probabilities that the observed outcomes are to be held against."""
        return self.probabilities(rows, theta)

    def evaluate(self, rows: Rows, theta: Array, order: int) -> Derivatives:
        predict = self.predictor(rows, theta)

        def visit(block: Block, at: slice) -> tuple[float, Array, dict[tuple[int, int], Any]]:
            eta, weights = predict(block, at), part(rows.weights, at)
            terms = self.family.terms(eta, rows.y[at], weights, order, self.expected_information)
            score = NOTHING if terms.score is None else block.transposed_times(terms.score)
            return terms.loglik, score, gram_pieces(block, terms.curvature)

        loglik, score, pieces = rows.matrix.sum_blocks(visit, self.family.outcomes)
        if not order:
            return Derivatives(loglik)
        information = self.layout.assemble(rows.matrix, pieces) if order == 2 else None
        return Derivatives(loglik, self.layout.pull(rows.matrix.wide.narrow(score)), information)

    def information_root(self, rows: Rows, theta: Array) -> Array:
        """Return R, where R'R is the information, by a weighted QR: it keeps twice the digits."""
        predict, weights = self.predictor(rows, theta), np.sqrt(rows.each_weight)

        def visit(block: Block, at: slice) -> list[Array]:
            columns = rows.matrix.block_columns(block) * weights[at]
            eta = predict(block, at)
            roots = self.family.curvature_roots(eta, rows.y[at], self.expected_information)
            return [triangle_of(self.layout.by_row(root, columns).T for root in roots)]

        depth = self.layout.size + self.family.outcomes**2
        return triangle_of(rows.matrix.sum_blocks(visit, depth))

    def row_scores(self, rows: Rows, theta: Array) -> Array:
        """Return the derivative of the log-likelihood in each row's predictors."""
        predict = self.predictor(rows, theta)

        def score(block: Block, at: slice) -> Array:
            eta, weights = predict(block, at), part(rows.weights, at)
            terms = self.family.terms(eta, rows.y[at], weights, 1, False)
            return np.asarray(terms.score)

        return rows.matrix.map_blocks(score, self.family.predictors)

    def _margins(self, drift: Array, y: Array) -> Array:
        """Return how far a drift moves each row towards its outcome and from each rival."""
        margins = self.family.margins(drift, y)
        # Cut points that are free to cross must also keep their order, in every row.
        return np.vstack([margins, np.diff(drift, axis=0)]) if self.cut_point_order else margins

    def separated_rows(self, rows: Rows) -> Array:
        """Flag the rows for which the limit rules some outcome out."""
        assert self.direction is not None
        drift = rows.matrix.times(self.layout.expand(self.direction))
        return np.asarray((self._margins(drift, rows.y) > TIE).any(axis=0))

    def constraints(self, rows: Rows, directions: Array, tie: float = TIE) -> Array:
        """Return the distinct non-zero margins of these directions, one direction to a column."""
        moved = rows.matrix.times(
            self.layout.expand(generic_multipliers(len(directions)) @ directions)
        )
        active = rows.take(np.flatnonzero((np.abs(moved) > tie / 100).any(axis=0)))
        wide = [active.matrix.wide.widen(self.layout.expand(direction)) for direction in directions]

        def visit(block: Block, at: slice) -> list[Array]:
            margins = [self._margins(block.times(way), active.y[at]).ravel() for way in wide]
            return [distinct_constraints(np.array(margins).T, tie)]

        depth = len(directions) * self.family.outcomes
        return distinct_constraints(np.vstack(active.matrix.sum_blocks(visit, depth)), tie)


def generic_multipliers(count: int) -> Array:
    """Return fixed multipliers with no rational relation, so that no sum cancels by design."""
    return np.random.default_rng(0).uniform(1, 2, count)


def distinct_constraints(margins: Array, tie: float = TIE) -> Array:
    """Drop the rows that are zero or repeat another, to rounding."""
    margins = np.where(np.abs(margins) > tie / 10, margins, 0)
    margins = margins[margins.any(axis=1)]
    margins = margins[np.argsort(margins @ generic_multipliers(margins.shape[1]))]
    differs = (np.abs(np.diff(margins, axis=0, prepend=np.inf)) > tie / 100).any(axis=1)
    return np.asarray(margins[differs])
