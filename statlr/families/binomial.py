"""A binary outcome, or a share of events: y log F(eta) + (1 - y) log(1 - F(eta))."""

from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array, weighted_sum
from statlr.families.base import RowTerms, push_out, weigh
from statlr.families.links import LINKS, Link, logistic_chances


@dataclass(frozen=True)
class Binomial:
    link: Link

    predictors = 1
    outcomes = 2
    is_canonical = False

    @property
    def is_concave(self) -> bool:
        return self.link.is_log_concave

    def terms(
        self, eta: Array, y: Array, weights: Array | None, order: int, expected: bool
    ) -> RowTerms:
        logs, score, curvature = self.by_row(eta[0], y, order, expected)
        loglik = weighted_sum(logs, weights)
        if not order:
            return RowTerms(loglik)
        curvatures = [(0, 0, weigh(curvature, weights))] if order == 2 else []
        return RowTerms(loglik, weigh(score, weights)[None], curvatures)

    def by_row(
        self, eta: Array, y: Array, order: int, expected: bool
    ) -> tuple[Array, Array, Array]:
        """Return each row's log-likelihood, score and curvature. Those past `order` are empty."""
        log_cdf, log_sf, unused = self.link.lower.log(-eta), self.link.upper.log(eta), np.zeros(0)
        logs = y * log_cdf + (1 - y) * log_sf
        if not order:
            return logs, unused, unused
        rise, rise_slope = self.link.lower.hazard(-eta, log_cdf)
        fall, fall_slope = self.link.upper.hazard(eta, log_sf)
        score = y * rise - (1 - y) * fall
        if order == 1:
            return logs, score, unused
        curvature = rise * fall if expected else y * rise * rise_slope + (1 - y) * fall * fall_slope
        return logs, score, curvature

    def curvature_roots(self, eta: Array, y: Array, expected: bool) -> Array:
        ((_, _, curvature),) = self.terms(eta, y, None, 2, expected).curvature
        return np.asarray(np.sqrt(np.maximum(curvature, 0))[None, None])

    def probabilities(self, eta: Array) -> Array:
        return np.exp(self.log_probabilities(eta))

    def log_probabilities(self, eta: Array) -> Array:
        return np.array([self.link.upper.log(eta[0]), self.link.lower.log(-eta[0])])

    def pullback(self, eta: Array, values: Array) -> Array:
        return np.asarray(self.link.pdf(eta) * (values[1] - values[0]))

    def pullback_with_change(self, eta: Array, values: Array, speed: Array) -> tuple[Array, Array]:
        pulled = self.pullback(eta, values)
        return pulled, pulled * self.link.pdf_slope(eta) * speed

    def margins(self, eta: Array, y: Array) -> Array:
        return np.array([eta[0] * (y > 0), -eta[0] * (y < 1)])

    def limit(self, eta: Array, drift: Array) -> Array:
        return push_out(eta, drift, self.link.far)

    def start(self, totals: Array) -> Array:
        return self.link.quantile(np.clip(totals[1:] / totals.sum(), 1e-12, 1 - 1e-12))


@dataclass(frozen=True)
class Logistic(Binomial):
    """The logit link, where one exponential gives everything and the two informations agree."""

    link: Link = LINKS["logit"]

    is_canonical = True

    def terms(
        self, eta: Array, y: Array, weights: Array | None, order: int, expected: bool
    ) -> RowTerms:
        eta = eta[0]
        # Working with the less likely outcome keeps residuals exact when they are tiny.
        odds = np.abs(eta)
        np.exp(np.negative(odds, out=odds), out=odds)
        total = odds + 1
        miss = (y - ~np.signbit(eta)).astype(np.float64, copy=False)
        loglik = float(np.dot(miss, eta if weights is None else eta * weights))
        loglik -= weighted_sum(np.log(total), weights)
        if not order:
            return RowTerms(loglik)
        smaller = np.divide(odds, total, out=odds)
        miss += np.copysign(smaller, eta)
        if order == 1:
            return RowTerms(loglik, weigh(miss, weights)[None])
        curvature = weigh(np.divide(smaller, total, out=total), weights)
        return RowTerms(loglik, weigh(miss, weights)[None], [(0, 0, curvature)])

    def probabilities(self, eta: Array) -> Array:
        return logistic_chances(eta[0])

    def log_probabilities(self, eta: Array) -> Array:
        return np.asarray(np.minimum([-eta[0], eta[0]], 0) - np.log1p(np.exp(-np.abs(eta))))

    def information_slope(self, eta: Array, variance: Array) -> Array:
        """Return the derivative in `eta` of a row's curvature times the `variance` of `eta`."""
        rest, chance = logistic_chances(eta)
        return np.asarray(rest * chance * (rest - chance) * variance[0])


def binomial(link: str) -> Binomial:
    return Logistic() if link == "logit" else Binomial(LINKS[link])
