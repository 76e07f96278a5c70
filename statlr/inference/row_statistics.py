"""Each row's misfit and leverage. A row with a frequency weight stands for one of its repeats."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array, weighted_sum
from statlr.design.block import Block
from statlr.design.rows import Rows, part
from statlr.estimation.analysis import Analysis
from statlr.estimation.estimate import Estimate


def own_weights(rows: Rows) -> Array:
    """Return each row's trials times its sampling weight."""
    return np.asarray(rows.each_weight / rows.each_frequency)


def observed_shares(rows: Rows, outcomes: int) -> Array:
    """Return outcomes by rows: indicators, or the shares of the trials."""
    if outcomes == 2:
        return np.array([1 - rows.y, rows.y], dtype=np.float64)
    return np.asarray(np.arange(outcomes)[:, None] == rows.y, dtype=np.float64)


def ratio(numerator: Array, denominator: Array) -> Array:
    """Divide, taking nothing over nothing as nothing: a certain outcome that did occur."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0, numerator / denominator)


class Misfit(NamedTuple):
    observed: Array
    expected: Array
    weights: Array

    @classmethod
    def of(cls, estimate: Estimate, rows: Rows) -> "Misfit":
        expected = estimate.model.fitted(rows, estimate.theta)
        return cls(observed_shares(rows, len(expected)), expected, own_weights(rows))

    @property
    def pearson(self) -> Array:
        """Each row's share of Pearson's chi-squared."""
        return np.asarray(
            self.weights * ratio((self.observed - self.expected) ** 2, self.expected).sum(axis=0)
        )

    @property
    def deviance(self) -> Array:
        divergence = scipy.special.rel_entr(self.observed, self.expected).sum(axis=0)
        return np.asarray(2 * self.weights * np.maximum(divergence, 0))


def pearson_chi_squared(analysis: Analysis) -> float:
    estimate = analysis.estimate
    return analysis.working_rows("Pearson's chi-squared").total(
        lambda rows: weighted_sum(Misfit.of(estimate, rows).pearson, rows.frequency)
    )


class Leverage(NamedTuple):
    """For each row of a block, with rows first: the score s and the curvature W in its
    predictors, and the model-based covariance Q of those predictors. WQ is its hat matrix."""

    score: Array
    curvature: Array
    variance: Array

    @property
    def hat(self) -> Array:
        return np.asarray(np.einsum("nab,nab->n", self.curvature, self.variance))

    def inflated_score(self, power: float) -> Array:
        """Return (I - WQ) to the minus `power`, times s; NaN for a row that is fitted exactly."""
        if self.score.shape[1] == 1:
            return np.asarray(self.score * _complement(self.hat[:, None]) ** -power)
        values, vectors = np.linalg.eigh(self.curvature)
        root = vectors * np.sqrt(np.maximum(values, 0))[:, None]
        hats, axes = np.linalg.eigh(root.mT @ self.variance @ root)
        axes = root @ axes
        hats = np.maximum(hats, 1e-300)
        gains = np.expm1(-power * np.log1p(-np.where(hats < 1 - 1e-9, hats, np.nan))) / hats
        along = np.einsum("nak,nab,nb->nk", axes, self.variance, self.score, optimize=True)
        return np.asarray(self.score + np.einsum("nak,nk->na", axes, gains * along))


def _complement(hat: Array) -> Array:
    return np.where(hat < 1 - 1e-9, 1 - hat, np.nan)


def residual_share(hat: Array) -> Array:
    """Return the root of one less the leverage, or NaN where nothing is left."""
    return np.asarray(np.sqrt(_complement(hat)))


def leverage_of(estimate: Estimate, rows: Rows) -> Callable[[Block, slice], Leverage]:
    model, weights = estimate.model, own_weights(rows)
    predict = model.predictor(rows, estimate.theta)
    variance = model.predictor_covariance(rows.matrix, estimate.inverse_information)

    def by_row(block: Block, at: slice) -> Leverage:
        terms = model.family.terms(predict(block, at), rows.y[at], part(weights, at), 2, True)
        score = np.asarray(terms.score).T
        return Leverage(score, _as_matrices(terms.curvature, score.shape), variance(block).T)

    return by_row


def _as_matrices(entries: Iterable[tuple[int, int, Array]], shape: tuple[int, ...]) -> Array:
    matrices = np.zeros((*shape, shape[1]))
    for a, b, values in entries:
        matrices[:, a, b] = matrices[:, b, a] = values
    return matrices
