"""Ordered outcomes: P(Y <= k) = F(eta_k), with one predictor for each cut point."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array, weighted_sum
from statlr.families.base import FAR, RowTerms, push_out, weigh
from statlr.families.links import LINKS, Link, Tail, log1mexp, logistic_chances

# The cut points below the lowest outcome and above the highest: beyond any predictor.
END = 1e100


class IntervalTerms(NamedTuple):
    """The derivatives of log(F(upper) - F(lower)); the last three are minus the second ones."""

    upper: Array
    lower: Array
    upper_upper: Array
    lower_lower: Array
    upper_lower: Array


@dataclass(frozen=True)
class Cumulative:
    outcomes: int
    link: Link

    is_canonical = False

    @property
    def predictors(self) -> int:
        return self.outcomes - 1

    @property
    def is_concave(self) -> bool:
        return self.link.is_log_concave

    def _nearer_tail(self, upper: Array, lower: Array) -> tuple[Array, Tail, Array, Array]:
        """Return whether an interval lies in the upper tail, that tail, and its inner and outer end."""
        is_upper = upper + lower > 0
        inner, outer = np.where(is_upper, lower, -upper), np.where(is_upper, upper, -lower)
        return is_upper, self.link.tail(is_upper), inner, outer

    def log_interval(self, upper: Array, lower: Array) -> Array:
        """Return log(F(upper) - F(lower)), from the nearer tail; NaN if the ends have crossed."""
        _, tail, inner, outer = self._nearer_tail(upper, lower)
        return _log_difference(tail.log(inner), tail.log(outer))

    def interval_terms(
        self, upper: Array, lower: Array, weights: Array | None, order: int
    ) -> tuple[float, IntervalTerms]:
        """Return the log-likelihood of rows that fell between these ends, and its derivatives."""
        logs, terms = self.by_interval(upper, lower, order)
        loglik = weighted_sum(logs, weights)
        weighted = IntervalTerms(*(weigh(term, weights) for term in terms))
        return -np.inf if np.isnan(loglik) else loglik, weighted

    def by_interval(self, upper: Array, lower: Array, order: int) -> tuple[Array, IntervalTerms]:
        """Return the same for each row, without weights. If any is impossible, all terms are zero."""
        is_upper, tail, inner, outer = self._nearer_tail(upper, lower)
        log_inner, log_outer, unused = tail.log(inner), tail.log(outer), np.zeros(upper.shape)
        logs = _log_difference(log_inner, log_outer)
        if not order or not np.isfinite(logs.sum()):
            return logs, IntervalTerms(*[unused] * 5)
        inner_hazard, inner_slope = tail.hazard(inner, log_inner)
        outer_hazard, outer_slope = tail.hazard(outer, log_outer)
        # The probability beyond the interval over that within it.
        beyond = np.exp(log_outer - log_inner) / -np.expm1(log_outer - log_inner)
        loss, gain = inner_hazard * (1 + beyond), outer_hazard * beyond
        terms = [np.where(is_upper, gain, loss), -np.where(is_upper, loss, gain), *[unused] * 3]
        if order == 2:
            inner_bend = loss * (inner_hazard * beyond + inner_slope)
            outer_bend = gain * (gain + outer_hazard - outer_slope)
            terms[2] = np.where(is_upper, outer_bend, inner_bend)
            terms[3:] = np.where(is_upper, inner_bend, outer_bend), -loss * gain
        return logs, IntervalTerms(*terms)

    def _with_ends(self, eta: Array, end: float = END) -> Array:
        edge = np.full((1, eta.shape[1]), end)
        return np.concatenate([-edge, eta, edge])

    def around(self, eta: Array, y: Array, end: float = END) -> Array:
        """Return the predictors just above and just below each row's outcome."""
        return np.take_along_axis(self._with_ends(eta, end), _ends_of(y), 0)

    def scattered(self, y: Array, upper: Array, lower: Array) -> Array:
        """Undo `around`: return predictors by rows, with zeros for all the others."""
        padded = np.zeros((self.outcomes + 1, len(y)))
        np.put_along_axis(padded, _ends_of(y), [upper, lower], 0)
        return padded[1:-1]

    def terms(
        self, eta: Array, y: Array, weights: Array | None, order: int, expected: bool
    ) -> RowTerms:
        """The curvature is always the expected one; the model sums the observed one itself."""
        upper, lower = self.around(eta, y)
        loglik, terms = self.interval_terms(upper, lower, weights, min(order, 1))
        score = self.scattered(y, terms.upper, terms.lower)
        return RowTerms(loglik, score, self._expected(eta, weights) if order == 2 else ())

    def _expected(self, eta: Array, weights: Array | None) -> Iterator[tuple[int, int, Array]]:
        density, log_chance = self.link.pdf(eta), self.log_probabilities(eta)
        inverse = np.where(log_chance > -600, np.exp(-np.maximum(log_chance, -600)), 0)
        for k in range(self.predictors):
            yield k, k, weigh(density[k] ** 2 * (inverse[k] + inverse[k + 1]), weights)
            if k:
                yield k - 1, k, weigh(-density[k - 1] * density[k] * inverse[k], weights)

    def curvature_roots(self, eta: Array, y: Array, expected: bool) -> Array:
        """These are always of the observed curvature, which joins two predictors of each row."""
        upper, lower = self.around(eta, y)
        *_, above, below, across = self.interval_terms(upper, lower, None, 2)[1]
        values, vectors = np.linalg.eigh(np.array([[above, across], [across, below]]).T)
        roots = vectors.T * np.sqrt(values.T.clip(0))[:, None]
        return np.array([self.scattered(y, *root) for root in roots])

    def probabilities(self, eta: Array) -> Array:
        return np.exp(self.log_probabilities(eta))

    def log_probabilities(self, eta: Array) -> Array:
        """A row whose cumulative curves have crossed has no probabilities."""
        padded = self._with_ends(np.clip(eta, -self.link.far, self.link.far), self.link.far)
        result = self.log_interval(padded[1:], padded[:-1])
        return np.where(np.isnan(result).any(axis=0), np.nan, result)

    def pullback(self, eta: Array, values: Array) -> Array:
        return np.asarray(self.link.pdf(eta) * (values[:-1] - values[1:]))

    def pullback_with_change(self, eta: Array, values: Array, speed: Array) -> tuple[Array, Array]:
        pulled = self.pullback(eta, values)
        return pulled, pulled * self.link.pdf_slope(eta) * speed

    def margins(self, eta: Array, y: Array) -> Array:
        upper, lower = self.around(eta, y, 0)
        return np.array([upper, -lower])

    def limit(self, eta: Array, drift: Array) -> Array:
        return push_out(eta, drift, self.link.far)

    def start(self, totals: Array) -> Array:
        return self.link.quantile(np.cumsum(totals)[:-1] / totals.sum())


@dataclass(frozen=True)
class CumulativeLogistic(Cumulative):
    """The logit link, where F(u) - F(l) = F(u) (1 - F(l)) (1 - exp(l - u)) has no cancellation."""

    def probabilities(self, eta: Array) -> Array:
        eta = np.clip(eta, -FAR, FAR)
        above, below = logistic_chances(eta)
        gaps = 0 - np.expm1(np.clip(eta[:-1] - eta[1:], -700, 1))
        result = np.concatenate([below[:1], below[1:] * above[:-1] * gaps, above[-1:]])
        result[:, (gaps < 0).any(axis=0)] = np.nan
        return result

    def log_interval(self, upper: Array, lower: Array) -> Array:
        return _logistic_interval(upper, lower)[0]

    def by_interval(self, upper: Array, lower: Array, order: int) -> tuple[Array, IntervalTerms]:
        logs, upper_odds, lower_odds, gap = _logistic_interval(upper, lower)
        unused = np.zeros(upper.shape)
        if not order or not np.isfinite(logs.sum()):
            return logs, IntervalTerms(*[unused] * 5)
        narrowness = (1 - gap) / gap
        rise = np.where(upper > 0, upper_odds, 1) / (1 + upper_odds) + narrowness
        fall = np.where(lower > 0, 1, lower_odds) / (1 + lower_odds) + narrowness
        terms = [rise, -fall, unused, unused, unused]
        if order == 2:
            bend = narrowness / gap
            terms[2:] = *(odds / (1 + odds) ** 2 + bend for odds in (upper_odds, lower_odds)), -bend
        return logs, IntervalTerms(*terms)


def _ends_of(y: Array) -> Array:
    return np.array([y.astype(np.intp) + 1, y], np.intp)


def _log_difference(larger: Array, smaller: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(larger + log1mexp(smaller - larger))


def _logistic_interval(upper: Array, lower: Array) -> tuple[Array, Array, Array, Array]:
    # The exponential is far slower where it underflows, and nothing is lost by stopping short.
    upper_odds, lower_odds = (np.exp(-np.minimum(np.abs(end), 700)) for end in (upper, lower))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        gap = -np.expm1(np.maximum(lower - upper, -700))
        log_chance = np.log(gap / ((1 + upper_odds) * (1 + lower_odds)))
    return log_chance + np.minimum(upper, 0) - np.maximum(lower, 0), upper_odds, lower_odds, gap


def cumulative(outcomes: int, link: str) -> Cumulative:
    return (CumulativeLogistic if link == "logit" else Cumulative)(outcomes, LINKS[link])
