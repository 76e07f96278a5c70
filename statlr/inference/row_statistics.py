"""Each row's misfit and leverage. A row with a frequency weight stands for one of its repeats."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array, weighted_sum
from statlr.estimators.analysis import Analysis
from statlr.estimators.maximum import Maximum
from statlr.families.base import weigh
from statlr.matrix.block import Block
from statlr.model_frame.rows import Rows, part
from statlr.parallel import by_blocks

_LOW_LEVERAGE = 0.01


def own_weights(rows: Rows) -> Array:
    """Return each row's trials times its sampling weight."""
    return rows.each_weight if rows.frequency is None else rows.each_weight / rows.frequency


def observed_shares(rows: Rows, outcomes: int) -> Array:
    """Return outcomes by rows: indicators, or the shares of the trials."""
    if rows.trials is not None:
        return np.array([1 - rows.y, rows.y])
    is_observed: Array = np.arange(outcomes, dtype=rows.y.dtype)[:, None] == rows.y
    return is_observed.view(np.int8)


def ratio(numerator: Array, denominator: Array) -> Array:
    """Divide, taking nothing over nothing as nothing: a certain outcome that did occur."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0, numerator / denominator)


class Misfit(NamedTuple):
    observed: Array
    expected: Array
    weights: Array

    @classmethod
    def of(cls, estimate: Maximum, rows: Rows) -> "Misfit":
        expected = estimate.model.fitted(rows, estimate.theta)
        return cls(observed_shares(rows, len(expected)), expected, own_weights(rows))

    def by_row(self, function: Callable[[Array, Array, Array], Array], *count: int) -> Array:
        """Return `function(observed, expected, weights)`, with `count` values for each row."""
        return by_blocks(
            lambda at: function(*(own[..., at] for own in self)), *count, len(self.weights)
        )

    @property
    def pearson(self) -> Array:
        """Each row's share of Pearson's chi-squared."""
        return self.by_row(
            lambda seen, due, weights: weights * ratio((seen - due) ** 2, due).sum(axis=0)
        )

    @property
    def deviance(self) -> Array:
        divergence = scipy.special.rel_entr
        return self.by_row(
            lambda seen, due, weights: (
                2 * weights * np.maximum(divergence(seen, due).sum(axis=0), 0)
            )
        )


def pearson_chi_squared(analysis: Analysis) -> float:
    estimate = analysis.estimate
    return analysis.working_rows("Pearson's chi-squared").total(
        lambda rows: weighted_sum(Misfit.of(estimate, rows).pearson, rows.frequency)
    )


class Leverage(NamedTuple):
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
            return np.asarray(self.score / _complement(hat) ** power)
        # Leverages add up to the rank, so few are too high for the binomial series.
        is_low = hat < _LOW_LEVERAGE
        highest, term, result = hat.max(initial=1e-300, where=is_low), self.score, self.score.copy()
        for order in range(math.ceil(math.log(1e-16, highest))):
            term = np.einsum("abn,bn->an", self.variance, term) * ((power + order) / (order + 1))
            term = np.einsum("abn,bn->an", self.curvature, term)
            result += term
        result[:, ~is_low] = _inflated(power, *(own[..., ~is_low].T for own in self)).T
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


def _complement(hat: Array) -> Array:
    return np.where(hat < 1 - 1e-9, 1 - hat, np.nan)


def residual_share(hat: Array) -> Array:
    """Return the root of one less the leverage, or NaN where nothing is left."""
    return np.asarray(np.sqrt(_complement(hat)))


def leverage_of(estimate: Maximum, rows: Rows) -> Callable[[Block, slice], Leverage]:
    model, weights = estimate.model, own_weights(rows)
    predict = model.predictor(rows, estimate.theta)
    variance = estimate.predictor_covariance(rows.matrix)

    def by_row(block: Block, at: slice) -> Leverage:
        eta, y, weight = predict(block, at), rows.y[at], part(weights, at)
        terms = model.family.terms(eta, y, weight, 1 if model.can_cross else 2, True)
        score = np.asarray(terms.score)
        curvature = np.zeros((len(score), *score.shape))
        for a, b, values in terms.curvature:
            curvature[a, b] = curvature[b, a] = values
        if model.can_cross:
            # The expected curvature has no bound where two cut points draw together.
            roots = model.family.curvature_roots(eta, y, False)
            curvature = weigh(np.einsum("ran,rbn->abn", roots, roots), weight)
        return Leverage(score, curvature, variance(block))

    return by_row
