"""The cumulative model: shared slopes, cut points, and any terms freed to differ by cut point."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.families.base import TIE, push_out
from statlr.families.cumulative import END, Cumulative, IntervalTerms
from statlr.likelihood.crossing import CutPointOrder
from statlr.likelihood.layout import Layout
from statlr.likelihood.model import Model, Predictor
from statlr.matrix.block import Block, Indicators
from statlr.model_frame.rows import Rows, part
from statlr.solvers.objective import NOTHING, Derivatives


@dataclass(frozen=True, eq=False)
class OrdinalModel(Model):
    """Predictor k is cut point k less x'b. The first column is the intercept, and holds the cuts."""

    family: Cumulative
    # The design columns that have their own slope at each cut point.
    freed: frozenset[int] = frozenset()

    offset_sign = -1.0
    needs_every_outcome = True

    @cached_property
    def _varies(self) -> Array:
        """Flags the matrix's columns that differ by cut point: the intercept and the freed."""
        return np.isin(self.columns, [0, *self.freed])

    @cached_property
    def layout(self) -> Layout:
        cuts = self.family.predictors
        patterns = np.vstack([-np.ones(cuts), -np.eye(cuts), np.eye(cuts)])
        slots = [
            (pattern, at)
            for at in range(1, len(self.columns))
            for pattern in (range(1, cuts + 1) if self._varies[at] else [0])
        ]
        slots += [(pattern, 0) for pattern in range(cuts + 1, 2 * cuts + 1)]
        pattern, column = np.array(slots).T
        return Layout(len(self.columns), patterns, pattern, column)

    @cached_property
    def _cut_and_sign(self) -> tuple[Array, Array]:
        """Each coefficient's cut point, or -1 if all share it, and the sign with which it enters."""
        pattern, cuts = self.layout.pattern, self.family.predictors
        return np.where(pattern == 0, -1, (pattern - 1) % cuts), np.where(pattern > cuts, 1, -1)

    def solving_order(self) -> Array:
        return np.concatenate([self.columns[self._varies], self.columns[~self._varies]])

    def links(self, rows: Rows, theta: Array, reported: Array) -> Array:
        """Return x'b, without the cut points: one row, unless it differs by cut point."""
        shown = slice(None if self.freed else 1)
        cuts = reported[-self.family.predictors :][shown, None]
        links = cuts - rows.matrix.times(self.layout.expand(theta)[shown])
        return np.asarray(links if rows.offset is None else links + rows.offset)

    @cached_property
    def cut_point_order(self) -> CutPointOrder | None:
        can_cross = self.family.predictors > 1 and self._varies[1:].any()
        return CutPointOrder(self.layout, self.direction) if can_cross else None

    def predictor(self, rows: Rows, theta: Array) -> Predictor:
        predict = super().predictor(rows, theta)

        def closed(block: Block, at: slice) -> Array:
            """Curves that the fit holds together differ by rounding, of either sign."""
            eta = predict(block, at)
            for below, above in itertools.pairwise(eta):
                np.copyto(above, below, where=np.abs(above - below) < TIE)
            return eta

        return closed if self.cut_point_order else predict

    def _ends(
        self, rows: Rows, theta: Array, end: float
    ) -> Callable[[Block, Array, Array], tuple[Array, Array]]:
        """Return the function that gives a block's predictors just above and below its outcomes."""
        expanded = self.layout.expand(theta)
        shared = rows.matrix.wide.widen(expanded[:1] * ~self._varies)
        by_cut = np.pad(expanded[:, self._varies], ((1, 1), (0, 0))).T
        by_cut[0, [0, -1]] = -end, end

        def ends(block: Block, varying: Array, y: Array) -> tuple[Array, Array]:
            common = block.times(shared)[0]
            upper = common + (by_cut[:, 1:].take(y, axis=1) * varying).sum(axis=0)
            lower = common + (by_cut.take(y, axis=1) * varying).sum(axis=0)
            return np.where(y == self.family.predictors, end, upper), np.where(y == 0, -end, lower)

        return ends

    def evaluate(self, rows: Rows, theta: Array, order: int) -> Derivatives:
        """Visit only the two predictors that bound each row's outcome, however many there are."""
        if self.expected_information and order == 2:
            return super().evaluate(rows, theta, order)
        matrix, family, is_concave = rows.matrix, self.family, self.family.is_concave
        ends = self._ends(rows, theta, END)
        drifts = None if self.direction is None else self._ends(rows, self.direction, 0)
        picked = matrix.wide.widen(np.eye(matrix.width)[self._varies][1:])

        def visit(block: Block, at: slice) -> tuple[float, Array, Array, tuple[Any, ...]]:
            y = rows.y[at].astype(np.intp)
            varying = np.vstack([np.ones(len(y)), block.times(picked)])
            upper, lower = ends(block, varying, y)
            if rows.offset is not None:
                upper, lower = upper - rows.offset[at], lower - rows.offset[at]
            if drifts is not None:
                drift = np.array(drifts(block, varying, y))
                upper, lower = push_out(np.array([upper, lower]), drift, family.link.far)
            loglik, terms = family.interval_terms(upper, lower, part(rows.weights, at), order)
            if not order:
                return loglik, NOTHING, NOTHING, ()
            outcome = Indicators(y, family.outcomes)
            by_cut = [
                _by_cut(outcome.sums(z * terms.upper), outcome.sums(z * terms.lower))
                for z in varying
            ]
            shared = block.transposed_times((terms.upper + terms.lower)[None])
            sums = _curvature_sums(block, outcome, varying, terms, is_concave) if order == 2 else ()
            return loglik, shared, np.array(by_cut), sums

        loglik, shared, by_cut, sums = matrix.sum_blocks(visit, 8)
        if not order:
            return Derivatives(loglik)
        (cut, sign), column = self._cut_and_sign, self.layout.column
        place = (np.cumsum(self._varies) - 1)[column]
        score = sign * np.where(cut < 0, matrix.wide.narrow(shared)[0, column], by_cut[place, cut])
        if order == 1:
            return Derivatives(loglik, score)
        gram, across, same_cut, next_cut = sums
        across = np.array([matrix.wide.narrow(wide) for wide in across])[place, cut][:, column]
        pair, apart = place[:, None] * len(by_cut) + place, cut - cut[:, None]
        between = np.where(apart == 0, same_cut[pair, cut], 0)
        between += np.where(np.abs(apart) == 1, next_cut[pair, np.maximum(cut, cut[:, None])], 0)
        is_shared = cut < 0
        information = np.select(
            [is_shared[:, None] & is_shared, is_shared[None], is_shared[:, None]],
            [matrix.wide.narrow_gram(gram)[np.ix_(column, column)], across, across.T],
            between,
        )
        information *= np.outer(sign, sign)
        return Derivatives(loglik, score, self.layout.declared(matrix, information))


def _by_cut(as_upper: Array, as_lower: Array) -> Array:
    """Turn sums by outcome into sums by cut point: cut k is above outcome k and below k + 1."""
    return np.asarray(as_upper[:-1] + as_lower[1:])


def _curvature_sums(
    block: Block, outcome: Indicators, varying: Array, terms: IntervalTerms, is_concave: bool
) -> tuple[Any, ...]:
    """Sum the curvature among shared columns, across to varying ones, and among those by cut."""
    upper, lower = terms.upper_upper + terms.upper_lower, terms.lower_lower + terms.upper_lower
    across = [
        _by_cut(block.grouped(outcome, z * upper), block.grouped(outcome, z * lower))
        for z in varying
    ]
    same_cut, next_cut = [], []
    for z in itertools.starmap(np.multiply, itertools.product(varying, varying)):
        as_upper, as_lower = map(outcome.sums, (z * terms.upper_upper, z * terms.lower_lower))
        same_cut.append(_by_cut(as_upper, as_lower))
        next_cut.append(outcome.sums(z * terms.upper_lower))
    # Rounding leaves some weights just below zero, which would double the work of their Gram matrix.
    shared = np.maximum(upper + lower, 0) if is_concave else upper + lower
    return block.gram(shared), np.array(across), np.array(same_cut), np.array(next_cut)
