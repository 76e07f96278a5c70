"""Each row's score and leverage. This implements `Scores` and `Influence`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from statlr.analysis.fitted import OneStep
from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.errors import DataError
from statlr.estimators.maximum import Maximum
from statlr.families.base import weigh
from statlr.likelihood.layout import gram_pieces
from statlr.matrix.block import Block, Indicators
from statlr.matrix.matrix import Matrix
from statlr.model_frame.rows import Rows

T = TypeVar("T")

_LOW_LEVERAGE = 0.01
_VALUES_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class RowScores:
    """A row with a frequency weight stands for one of its repeats."""

    maximum: Maximum
    given: Rows

    @cached_property
    def rows(self) -> Rows:
        return self.maximum.working_rows(self.given)

    def outer_products(self, leverage_power: float) -> Array:
        model, matrix, frequency = self.maximum.model, self.rows.matrix, self.rows.each_frequency
        count = model.family.predictors
        if leverage_power:
            scores = self._by_row(lambda hats: hats.inflated_score(leverage_power), count)
        else:
            scores = model.row_scores(self.rows, self.maximum.theta) / frequency
        if np.isnan(scores).any():
            raise DataError("A row has leverage 1, so HC2 and HC3 are undefined. Use HC0 or HC1.")

        def visit(block: Block, at: slice) -> dict[tuple[int, int], Any]:
            score = scores[:, at]
            together = (score != 0).astype(np.float32)
            pairs = np.argwhere(np.triu(together @ together.T)).tolist()
            products = ((a, b, score[a] * score[b] * frequency[at]) for a, b in pairs)
            return gram_pieces(block, products)

        return model.layout.assemble(matrix, matrix.sum_blocks(visit, count)).entries

    def by_group(self, codes: Array, groups: int) -> Iterator[tuple[slice, Array]]:
        model, whole = self.maximum.model, self.rows.matrix
        scores = model.row_scores(self.rows, self.maximum.theta)
        batch = max(_VALUES_AT_ONCE // (len(scores) * max(whole.wide.spans[-1].stop, 1)), 1)
        order = np.argsort(codes, kind="stable") if groups > batch else None
        edges = np.r_[0, np.cumsum(np.bincount(codes))]
        for first in range(0, groups, batch):
            end = min(first + batch, groups)
            at = slice(None) if order is None else order[edges[first] : edges[end]]
            matrix = whole if isinstance(at, slice) else whole.take(at)
            sums = _sums_by_group(matrix, Indicators(codes[at] - first, end - first), scores[:, at])
            yield slice(first, end), model.layout.pull(sums)

    def leverages(self) -> Array:
        return np.asarray(self._by_row(lambda hats: hats.hat, 1)[0])

    def one_step(self) -> OneStep:
        def step(hats: _HatMatrices) -> Array:
            score = hats.inflated_score(1.0)
            change = np.einsum("abn,bn->an", hats.variance, score)
            square, variance = (score * change).sum(axis=0), np.einsum("aan->n", hats.variance)
            return np.vstack([hats.hat, square, variance, np.abs(change).max(axis=0), score])

        found = self._by_row(step, self.maximum.model.family.predictors + 4)
        return OneStep(found[0], found[1], found[2], found[3], found[4:])

    def sum_gradients(
        self, scores: Array, function: Callable[[Array, slice], T], among: Array | None = None
    ) -> T:
        matrix, layout = self.rows.matrix, self.maximum.model.layout
        if among is not None:
            matrix, scores = matrix.take(among), scores[:, among]

        def visit(block: Block, at: slice) -> T:
            return function(layout.by_row(scores[:, at], matrix.block_columns(block)), at)

        return matrix.sum_blocks(visit, layout.size)

    def _by_row(self, function: Callable[["_HatMatrices"], Array], count: int) -> Array:
        """Gather a function of each block's hat matrices, which gives `count` values for a row."""
        maximum, rows, weights = self.maximum, self.rows, self.rows.single_weights
        model, predict = maximum.model, maximum.model.predictor(rows, maximum.theta)
        variance = maximum.predictor_covariance(rows.matrix, maximum.model_covariance)

        def visit(block: Block, at: slice) -> Array:
            eta, y = predict(block, at), rows.y[at]
            terms = model.family.terms(eta, y, weights[at], 1 if model.cut_point_order else 2, True)
            score = np.asarray(terms.score)
            curvature = np.zeros((len(score), *score.shape))
            for a, b, values in terms.curvature:
                curvature[a, b] = curvature[b, a] = values
            if model.cut_point_order:
                # The expected curvature has no bound where two cut points draw together.
                roots = model.family.curvature_roots(eta, y, False)
                curvature = weigh(np.einsum("ran,rbn->abn", roots, roots), weights[at])
            return function(_HatMatrices(score, curvature, variance(block)))

        return rows.matrix.map_blocks(visit, count, 3 * model.family.predictors**2)


def _sums_by_group(matrix: Matrix, groups: Indicators, scores: Array) -> Array:
    """Return groups by predictors by columns."""

    def visit(block: Block, at: slice) -> Array:
        members = Indicators(groups.codes[at], groups.levels)
        return np.array([block.grouped(members, weights[at]) for weights in scores])

    return np.stack([matrix.wide.narrow(wide) for wide in matrix.sum_blocks(visit)], axis=1)


class _HatMatrices(NamedTuple):
    """For each row of a block, along the last axis: the score s and the curvature W in its
    predictors, and the model-based covariance Q of those predictors. WQ is its hat matrix."""

    score: Array
    curvature: Array
    variance: Array

    @property
    def hat(self) -> Array:
        return np.asarray(np.einsum("abn,abn->n", self.curvature, self.variance))

    def inflated_score(self, power: float) -> Array:
        """Return (I - WQ) to the minus `power`, times s; NaN for a row that is fitted exactly."""
        hat = self.hat
        if len(self.score) == 1:
            return np.asarray(self.score / np.where(hat < 1 - 1e-9, 1 - hat, np.nan) ** power)
        # Leverages add up to the rank, so few are too high for the binomial series.
        is_low = hat < _LOW_LEVERAGE
        highest, term, result = hat.max(initial=1e-300, where=is_low), self.score, self.score.copy()
        for order in range(math.ceil(math.log(1e-16, highest))):
            term = np.einsum("abn,bn->an", self.variance, term) * ((power + order) / (order + 1))
            term = np.einsum("abn,bn->an", self.curvature, term)
            result += term
        result[:, ~is_low] = _inflated(power, *(part[..., ~is_low].T for part in self)).T
        return result


def _inflated(power: float, score: Array, curvature: Array, variance: Array) -> Array:
    """Do what `inflated_score` does through the hat matrices' eigenvalues, with rows first."""
    values, vectors = np.linalg.eigh(curvature)
    root = vectors * np.sqrt(np.maximum(values, 0))[:, None]
    hats, axes = np.linalg.eigh(root.mT @ variance @ root)
    axes = root @ axes
    hats = np.maximum(hats, 1e-300)
    gains = np.expm1(-power * np.log1p(-np.where(hats < 1 - 1e-9, hats, np.nan))) / hats
    along = np.einsum("nak,nab,nb->nk", axes, variance, score, optimize=True)
    return np.asarray(score + np.einsum("nak,nk->na", axes, gains * along))
