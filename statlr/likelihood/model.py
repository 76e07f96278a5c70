"""A family joined to columns: everything that needs both the row mathematics and the design."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statlr.arrays import Array, spread_rows
from statlr.caching import cached_property
from statlr.errors import StatlrError
from statlr.families.base import TIE, Family
from statlr.families.multinomial import Multinomial
from statlr.likelihood.layout import Layout
from statlr.matrix.block import GRAMS_AT_ONCE, Block
from statlr.matrix.linalg import triangle_of
from statlr.matrix.matrix import Matrix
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

    def check_rows_independent(self, purpose: str) -> None:
        if not self.rows_independent:
            raise StatlrError(
                f"{purpose} has no meaning in a conditional model, which does not estimate the "
                "strata's own risks, and whose rows are not independent."
            )

    @property
    def can_cross(self) -> bool:
        """Whether some coefficients would give a row a negative probability of some outcome."""
        return False

    def worst_crossings(self, rows: Rows, theta: Array) -> Array:
        """Return the gradients of the most negative gaps between cut points, one to a row."""
        return np.zeros((0, len(theta)))

    def edge_rows(self, rows: Rows, theta: Array) -> Array:
        """Flag the rows in which two cut points meet, and leave an outcome no probability."""
        return np.zeros(len(rows), dtype=bool)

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

    def coefficient_index(self, names: Sequence[str], labels: Sequence[Any]) -> "pd.Index[Any]":
        """Name the coefficients, given the names of the design's columns and of the outcomes."""
        terms: pd.Index[Any] = pd.Index([names[column] for column in self.columns], name="term")
        if not isinstance(self.family, Multinomial):
            return terms
        outcomes = [labels[at] for at in self.family.others]
        return pd.MultiIndex.from_product([outcomes, terms], names=["outcome", "term"])

    def slope_weights(
        self, changes: Array, labels: Sequence[Any]
    ) -> Iterator[tuple[Any, int, Array]]:
        """For each change of a design row, yield its log odds ratios as weights on the coefficients.

        Each comes with its outcome or cut point, if it has one, and the number of its change.
        """
        by_slot = changes[:, self.columns[self.layout.column]]
        outcomes = self.family.others if isinstance(self.family, Multinomial) else [None]
        for pattern, outcome in enumerate(outcomes):
            for at, weights in enumerate(by_slot):
                yield (
                    None if outcome is None else labels[outcome],
                    at,
                    weights * (self.layout.pattern == pattern),
                )

    def identified(self, rows: Rows, eta: Array) -> Array:
        """Remove from linear predictors, in place, whatever the likelihood does not depend on."""
        return eta

    def prepare(self, rows: Rows) -> Rows:
        """Return the rows as this model reads them."""
        return rows

    def outcome_totals(self, rows: Rows) -> Array:
        return rows.outcome_totals(self.family.outcomes)

    def start(self, totals: Array, intercept: bool) -> Array:
        """Return the coefficients of the model with an intercept alone."""
        expanded = np.zeros((self.layout.predictors, self.layout.width))
        if intercept:
            expanded[:, 0] = self.family.start(totals)
        return self.layout.extract(expanded)

    def units(self, rows: Rows) -> Array | None:
        """Return the independent unit of each row, or None if each row is its own."""
        return None

    def subset(self, rows: Rows, units: Array) -> Rows:
        return rows.take(units)

    def pilot(self, rows: Rows, wanted: int, totals: Array) -> Rows | None:
        """Return a weighted subsample whose likelihood approximates that of all rows."""
        # Neighbours come from memory together, so with many columns they are taken in runs.
        chosen = spread_rows(len(rows), wanted, 8 if len(rows.matrix.parts) > 64 else 2)
        weights = np.full(len(chosen), len(rows) / len(chosen))
        # Rare outcomes carry most of the information, so more of their rows are taken.
        is_rare = totals * len(totals) < totals.sum() / 4
        for outcome in np.flatnonzero(is_rare & (rows.trials is None and len(totals) <= 32)):
            own, others = np.flatnonzero(rows.y == outcome), rows.y[chosen] != outcome
            taken = own[spread_rows(len(own), wanted // len(totals))]
            chosen = np.r_[chosen[others], taken]
            weights = np.r_[weights[others], np.full(len(taken), len(own) / max(len(taken), 1))]
        sample = rows.take(chosen)
        return replace(
            sample, weights=weights if sample.weights is None else weights * sample.weights
        )

    def predictor(self, rows: Rows, theta: Array) -> Predictor:
        """Return the function that gives a block's linear predictors."""
        coefficients = rows.matrix.wide.widen(self.layout.expand(theta))
        drift = (
            None
            if self.direction is None
            else rows.matrix.wide.widen(self.layout.expand(self.direction))
        )

        def predict(block: Block, at: slice) -> Array:
            eta = block.times(coefficients)
            if rows.offset is not None:
                eta += self.offset_sign * rows.offset[at]
            return eta if drift is None else self.family.limit(eta, block.times(drift))

        return predict

    def linear_predictors(self, rows: Rows, theta: Array) -> Array:
        return rows.matrix.map_blocks(self.predictor(rows, theta), self.family.predictors)

    def link_labels(self, labels: Sequence[Any]) -> list[Any]:
        """Name the rows of `links`, given the outcomes' labels."""
        return list(labels if isinstance(self.family, Multinomial) else labels[-1:])

    def links(self, rows: Rows, theta: Array, reported: Array) -> Array:
        """Return the linear predictors as they are reported, never taken to the limit."""
        eta = self.with_direction(None).linear_predictors(rows, theta)
        return self.family.with_reference(eta) if isinstance(self.family, Multinomial) else eta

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
            terms = self.family.terms(
                predict(block, at),
                rows.y[at],
                part(rows.weights, at),
                order,
                self.expected_information,
            )
            score = NOTHING if terms.score is None else block.transposed_times(terms.score)
            return terms.loglik, score, gram_pieces(block, terms.curvature)

        loglik, score, pieces = rows.matrix.sum_blocks(visit, self.family.outcomes)
        if not order:
            return Derivatives(loglik)
        information = self.assemble(rows.matrix, pieces) if order == 2 else None
        return Derivatives(loglik, self.layout.pull(rows.matrix.wide.narrow(score)), information)

    def information_root(self, rows: Rows, theta: Array) -> Array:
        """Return R, where R'R is the information, by a weighted QR: it keeps twice the digits."""
        predict, weights = self.predictor(rows, theta), np.sqrt(rows.each_weight)

        def visit(block: Block, at: slice) -> list[Array]:
            columns = rows.matrix.block_columns(block) * weights[at]
            roots = self.family.curvature_roots(
                predict(block, at), rows.y[at], self.expected_information
            )
            return [triangle_of(self.layout.by_row(root, columns).T for root in roots)]

        depth = self.layout.size + self.family.outcomes**2
        return triangle_of(rows.matrix.sum_blocks(visit, depth))

    def assemble(self, matrix: Matrix, pieces: dict[tuple[int, int], Any]) -> Array:
        """Turn summed `gram_pieces` into one matrix over the coefficients."""
        if self.layout.predictors == 1 and pieces:
            return self.layout.pull_matrix(matrix.wide.narrow_gram(pieces[0, 0])[None, :, None])
        full = np.zeros((self.layout.predictors, matrix.width) * 2)
        while pieces:
            (a, b), own = pieces.popitem()
            full[a, :, b] = full[b, :, a] = matrix.wide.narrow_gram(own)
        return self.layout.pull_matrix(full)

    def row_scores(self, rows: Rows, theta: Array) -> Array:
        """Return the derivative of the log-likelihood in each row's predictors."""
        predict = self.predictor(rows, theta)

        def score(block: Block, at: slice) -> Array:
            terms = self.family.terms(
                predict(block, at), rows.y[at], part(rows.weights, at), 1, False
            )
            return np.asarray(terms.score)

        return rows.matrix.map_blocks(score, self.family.predictors)

    def predictor_covariance(self, matrix: Matrix, covariance: Array) -> Callable[[Block], Array]:
        """Return the function that gives, for each row of a block, its predictors' covariance."""
        count, expanded = self.layout.predictors, self.layout.expand_matrix(covariance)
        forms = {
            (a, b): matrix.wide.widen_form((expanded[a, :, b] + expanded[b, :, a]) / 2)
            for a in range(count)
            for b in range(a, count)
        }

        def by_row(block: Block) -> Array:
            result = np.empty((count, count, block.dense.shape[1]))
            for (a, b), form in forms.items():
                result[a, b] = result[b, a] = block.quadratic(form)
            return result

        return by_row

    def margins(self, rows: Rows, direction: Array) -> Array:
        """Return how far `direction` moves each row towards its outcome and from each rival."""
        return self._margins(rows.matrix.times(self.layout.expand(direction)), rows.y)

    def _margins(self, drift: Array, y: Array) -> Array:
        return self.family.margins(drift, y)

    def separated_rows(self, rows: Rows) -> Array:
        """Flag the rows for which the limit rules some outcome out."""
        assert self.direction is not None
        return np.asarray((self.margins(rows, self.direction) > TIE).any(axis=0))

    def constraints(self, rows: Rows, directions: Array, tie: float = TIE) -> Array:
        """Return the distinct non-zero margins of these directions, one direction to a column."""
        moved = rows.matrix.times(self.layout.expand(irregular(len(directions)) @ directions))
        active = rows.take(np.flatnonzero((np.abs(moved) > tie / 100).any(axis=0)))
        wide = [active.matrix.wide.widen(self.layout.expand(direction)) for direction in directions]

        def visit(block: Block, at: slice) -> list[Array]:
            margins = [self._margins(block.times(own), active.y[at]).ravel() for own in wide]
            return [distinct_constraints(np.array(margins).T, tie)]

        depth = len(directions) * self.family.outcomes
        return distinct_constraints(np.vstack(active.matrix.sum_blocks(visit, depth)), tie)


def gram_pieces(
    block: Block, entries: Iterable[tuple[int, int, Array]]
) -> dict[tuple[int, int], Any]:
    pieces: dict[tuple[int, int], Any] = {}
    remaining = iter(entries)
    while batch := list(itertools.islice(remaining, GRAMS_AT_ONCE)):
        grams = block.grams([weights for _, _, weights in batch])
        pieces.update(zip(((a, b) for a, b, _ in batch), grams, strict=True))
    return pieces


def irregular(count: int) -> Array:
    """Return fixed multipliers with no rational relation, so that no sum cancels by design."""
    return np.random.default_rng(0).uniform(1, 2, count)


def distinct_constraints(margins: Array, tie: float = TIE) -> Array:
    """Drop the rows that are zero or repeat another, to rounding."""
    margins = np.where(np.abs(margins) > tie / 10, margins, 0)
    margins = margins[margins.any(axis=1)]
    margins = margins[np.argsort(margins @ irregular(margins.shape[1]))]
    differs = (np.abs(np.diff(margins, axis=0, prepend=np.inf)) > tie / 100).any(axis=1)
    return np.asarray(margins[differs])
