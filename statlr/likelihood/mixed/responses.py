"""Each row's log-likelihood as a function of the `shift` that the random effects give it.

A row's likelihood depends on a few of its linear predictors, its `ends`: all of them, but for an
ordinal outcome, which has only the cut points above and below it. Ends and shifts run down the
first axis and rows along the last. Quadrature nodes may lie between.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.families.base import Family, weigh
from statlr.families.binomial import Binomial, Logistic
from statlr.families.cumulative import END, Cumulative, CumulativeLogistic
from statlr.families.multinomial import Multinomial
from statlr.solvers.objective import NOTHING

# Differences of the curvature over this step have eight right digits, and little rounding.
_STEP = 5e-4
_CERTAIN = 40.0


class Terms(NamedTuple):
    logs: Array
    # In the ends.
    score: Array
    # Ends by shifts: minus the second derivatives.
    curvature: Array = NOTHING
    # Under the logit link, the distribution function at the ends.
    chance: Array = NOTHING


@dataclass(frozen=True, eq=False)
class Responses:
    """Binary outcomes or shares, under any link."""

    family: Family
    y: Array

    def ends(self, eta: Array, end: float = END) -> Array:
        """Select from all linear predictors. `end` stands in beyond the outermost cut points."""
        return eta

    def are_valid(self, ends: Array) -> bool:
        return True

    def scattered(self, values: Array) -> Array:
        """Turn derivatives in the ends into derivatives in all linear predictors."""
        return values

    def along_shift(self, values: Array) -> Array:
        """Turn derivatives in the ends into derivatives in the shift."""
        return values

    def shifted(self, ends: Array, shift: Array) -> Array:
        return np.asarray(ends + shift)

    def terms(self, ends: Array, order: int) -> Terms:
        assert isinstance(self.family, Binomial)
        logs, score, curvature = self.family.by_row(ends[0], self.y, order, expected=False)
        return Terms(logs, score[None], curvature[None, None])

    def curvature_slope(
        self, ends: Array, terms: Terms, variance: Array, weights: Array | None
    ) -> Array:
        """Return the derivative in the ends of the shift's curvature times its `variance`.

        `terms` are those at these ends, and include the `weights`.
        """
        above, below = (
            self.terms(self.shifted(ends, np.array(step)), 2).curvature[:, 0]
            for step in (_STEP, -_STEP)
        )
        return weigh((above - below) * (variance[0] / (2 * _STEP)), weights)


def _logistic_terms(eta: Array, y: Array, order: int) -> Terms:
    """Sums over a group need no relative accuracy in the tails, which saves half the work."""
    is_extreme = not -_CERTAIN < eta.min() <= eta.max() < _CERTAIN
    odds = np.exp(eta.clip(-_CERTAIN, _CERTAIN) if is_extreme else eta)
    total = odds + 1
    logs = np.log(total)
    np.subtract(y * eta, np.maximum(logs, eta) if is_extreme else logs, out=logs)
    chance = np.divide(odds, total, out=odds)
    if order < 2:
        return Terms(logs, np.subtract(y, chance, out=chance))
    return Terms(logs, y - chance, np.divide(chance, total, out=total)[:, None], chance)


def _logistic_slope(terms: Terms, variance: Array) -> Array:
    slope: Array = terms.chance * -2
    slope += 1
    slope *= terms.curvature[:, 0]
    slope *= variance[0]
    return slope


class LogisticResponses(Responses):
    def terms(self, ends: Array, order: int) -> Terms:
        logs, *rest = _logistic_terms(ends, self.y, order)
        return Terms(logs[0], *rest)

    def curvature_slope(
        self, ends: Array, terms: Terms, variance: Array, weights: Array | None
    ) -> Array:
        return _logistic_slope(terms, variance)


@dataclass(frozen=True, eq=False)
class OrdinalResponses(Responses):
    family: Cumulative

    def ends(self, eta: Array, end: float = END) -> Array:
        return self.family.around(eta, self.y, end)

    def are_valid(self, ends: Array) -> bool:
        return bool((ends[0] > ends[1]).all())

    def scattered(self, values: Array) -> Array:
        return self.family.scattered(self.y, *values)

    def along_shift(self, values: Array) -> Array:
        return np.asarray(-values[:1] - values[1:])

    def shifted(self, ends: Array, shift: Array) -> Array:
        return np.asarray(ends - shift)

    def terms(self, ends: Array, order: int) -> Terms:
        logs, terms = self.family.by_interval(ends[0], ends[1], order)
        if order < 2:
            return Terms(logs, np.array(terms[:2]))
        curvature = -np.array([terms.upper_upper, terms.lower_lower]) - terms.upper_lower
        return Terms(logs, np.array(terms[:2]), curvature[:, None])


class OrdinalLogisticResponses(OrdinalResponses):
    """The row is an event at its upper end and none at its lower, and the rest does not shift."""

    def terms(self, ends: Array, order: int) -> Terms:
        is_upper = np.array([1.0, 0.0]).reshape(2, *[1] * (ends.ndim - 1))
        logs, score, curvature, chance = _logistic_terms(ends, is_upper, order)
        upper, lower = ends.reshape(2, -1, len(self.y))[:, 0]
        gap = -np.expm1(np.maximum(lower - upper, -_CERTAIN))
        score += (2 * is_upper - 1) * (1 / gap - 1)
        return Terms(logs[0] + logs[1] + np.log(gap), score, -curvature, chance)

    def curvature_slope(
        self, ends: Array, terms: Terms, variance: Array, weights: Array | None
    ) -> Array:
        return -_logistic_slope(terms, variance)


@dataclass(frozen=True, eq=False)
class MultinomialResponses(Responses):
    family: Multinomial

    def terms(self, ends: Array, order: int) -> Terms:
        family, flat = self.family, ends.reshape(len(ends), -1)
        logs = family.log_probabilities(flat).reshape(-1, *ends.shape[1:])
        y = self.y.astype(np.intp).reshape(*[1] * (ends.ndim - 1), -1)
        chance = np.exp(logs[family.others])
        score = np.equal.outer(family.others, y[0]) - chance
        curvature = NOTHING
        if order == 2:
            curvature = (np.eye(len(chance))[:, :, None] - chance) * chance[:, None]
        return Terms(np.take_along_axis(logs, y, 0)[0], score, curvature)

    def curvature_slope(
        self, ends: Array, terms: Terms, variance: Array, weights: Array | None
    ) -> Array:
        return weigh(self.family.information_slope(ends, variance), weights)


def responses(family: Family, y: Array) -> Responses:
    if isinstance(family, Multinomial):
        return MultinomialResponses(family, y)
    if isinstance(family, Cumulative):
        is_logistic = isinstance(family, CumulativeLogistic)
        return (OrdinalLogisticResponses if is_logistic else OrdinalResponses)(family, y)
    kind = LogisticResponses if isinstance(family, Logistic) else Responses
    return kind(family, y.astype(np.float64))
