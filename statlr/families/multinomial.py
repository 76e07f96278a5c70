"""Unordered outcomes: one log-odds against the reference for each other outcome."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array, weighted_sum
from statlr.caching import cached_property
from statlr.families.base import FAR, TIE, RowTerms, weigh


@dataclass(frozen=True)
class Multinomial:
    outcomes: int
    reference: int = 0

    is_canonical = is_concave = True

    @property
    def predictors(self) -> int:
        return self.outcomes - 1

    @cached_property
    def others(self) -> Array:
        """The outcome that each predictor belongs to."""
        return np.delete(np.arange(self.outcomes), self.reference)

    def with_reference(self, eta: Array) -> Array:
        full = np.zeros((self.outcomes, eta.shape[1]))
        full[self.others] = eta
        return full

    def _below_largest(self, eta: Array) -> Array:
        full = self.with_reference(eta)
        full -= full.max(axis=0)
        return full

    def terms(
        self, eta: Array, y: Array, weights: Array | None, order: int, expected: bool
    ) -> RowTerms:
        shifted = self._below_largest(eta)
        observed = y.astype(np.intp) * len(y) + np.arange(len(y))
        loglik = weighted_sum(shifted.take(observed), weights)
        chance = np.exp(shifted, out=shifted)
        total = chance.sum(axis=0)
        loglik -= weighted_sum(np.log(total), weights)
        if not order:
            return RowTerms(loglik)
        chance /= total
        # One less a probability is found as the sum of the others, which is exact when tiny.
        residual = -chance
        residual.put(observed, 0)
        residual.put(observed, -residual.sum(axis=0))
        score = weigh(residual[self.others], weights)
        return RowTerms(loglik, score, self._curvature(chance, weights) if order == 2 else ())

    def _curvature(self, chance: Array, weights: Array | None) -> Iterator[tuple[int, int, Array]]:
        rest = (1 - np.eye(self.outcomes))[self.others] @ chance
        others = chance[self.others]
        for a in range(self.predictors):
            weighted = others[a] if weights is None else others[a] * weights
            yield a, a, weighted * rest[a]
            for b, product in enumerate(others[a + 1 :] * -weighted, a + 1):
                yield a, b, product

    def curvature_roots(self, eta: Array, y: Array, expected: bool) -> Array:
        chance = self.probabilities(eta)
        departures = np.eye(self.outcomes)[:, self.others, None] - chance[self.others]
        return np.asarray(np.sqrt(chance)[:, None] * departures)

    def probabilities(self, eta: Array) -> Array:
        chance = np.exp(self._below_largest(eta))
        return np.asarray(chance / chance.sum(axis=0))

    def log_probabilities(self, eta: Array) -> Array:
        shifted = self._below_largest(eta)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))

    def pullback(self, eta: Array, values: Array) -> Array:
        chance = self.probabilities(eta)
        return np.asarray((chance * (values - (chance * values).sum(axis=0)))[self.others])

    def pullback_with_change(self, eta: Array, values: Array, speed: Array) -> tuple[Array, Array]:
        chance, moving = self.probabilities(eta), self.with_reference(speed)
        change = chance * (moving - (chance * moving).sum(axis=0))
        centred = values - (chance * values).sum(axis=0)
        rate = change * centred - chance * (change * values).sum(axis=0)
        return (chance * centred)[self.others], rate[self.others]

    def margins(self, eta: Array, y: Array) -> Array:
        full = self.with_reference(eta)
        return np.asarray(full[y, np.arange(len(y))] - full)

    def limit(self, eta: Array, drift: Array) -> Array:
        full = self.with_reference(eta)
        behind = self._below_largest(drift) < -TIE
        highest = np.where(behind, -np.inf, full).max(axis=0)
        full = np.where(behind, -FAR, full - highest)
        return np.asarray(full[self.others] - full[self.reference])

    def start(self, totals: Array) -> Array:
        shares = np.log(np.maximum(totals / totals.sum(), 1e-12))
        return np.asarray(shares[self.others] - shares[self.reference])

    def information_slope(self, eta: Array, variance: Array) -> Array:
        """Return the derivative in `eta` of the trace of a row's curvature times `variance`."""
        chance = self.probabilities(eta)[self.others]
        in_chance = np.einsum("aan->an", variance) - 2 * np.einsum("abn,bn->an", variance, chance)
        return self.pullback(eta, self.with_reference(in_chance))
