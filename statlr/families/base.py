"""What a family must provide. Predictors and outcomes run down axis 0, rows along axis 1."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from statlr.arrays import Array

# A predictor this far out gives probabilities of exactly 0 and 1 unless the tails are heavy.
FAR = 1e4
# Along a direction of separation, a row that moves by less than this does not move.
TIE = 1e-7


class RowTerms(NamedTuple):
    loglik: float
    score: Array | None = None  # predictors by rows
    # Minus the second derivatives, as (a, b, one value per row) for a <= b; zeros are left out.
    curvature: Iterable[tuple[int, int, Array]] = ()


class Family(Protocol):
    @property
    def predictors(self) -> int: ...

    @property
    def outcomes(self) -> int: ...

    @property
    def is_canonical(self) -> bool:
        """Whether the observed and the expected information are the same."""

    @property
    def is_concave(self) -> bool:
        """Whether the log-likelihood is, so that no curvature is negative and there is one peak."""

    def terms(
        self, eta: Array, y: Array, weights: Array | None, order: int, expected: bool
    ) -> RowTerms:
        """Return the weighted log-likelihood and its derivatives up to `order`."""

    def curvature_roots(self, eta: Array, y: Array, expected: bool) -> Array:
        """Return vectors, by predictors, by rows, whose outer products add up to a row's curvature.

        A negative part of the curvature has no root, and is left out.
        """

    def probabilities(self, eta: Array) -> Array:
        """Return outcomes by rows."""

    def log_probabilities(self, eta: Array) -> Array:
        """Return their logarithms, accurate far into the tails."""

    def pullback(self, eta: Array, values: Array) -> Array:
        """Return the derivative in `eta` of the sum over outcomes of `values` times probabilities."""

    def pullback_with_change(self, eta: Array, values: Array, speed: Array) -> tuple[Array, Array]:
        """Return `pullback`, and the rate at which it changes as `eta` moves at `speed`."""

    def margins(self, eta: Array, y: Array) -> Array:
        """Return linear functions of `eta` in each of which a row's likelihood rises, or zeros."""

    def limit(self, eta: Array, drift: Array) -> Array:
        """Return predictors that act as `eta + t * drift` does when t grows without bound."""

    def start(self, totals: Array) -> Array:
        """Return the predictors that reproduce the outcomes' overall shares."""


class CanonicalFamily(Family, Protocol):
    """A family under its canonical link, which is what Firth's penalty needs."""

    def information_slope(self, eta: Array, variance: Array) -> Array:
        """Return the derivative in `eta` of the trace of a row's curvature times `variance`."""


def push_out(eta: Array, drift: Array, far: float) -> Array:
    """Send each predictor that drifts at all far out in its direction."""
    return np.where(np.abs(drift) > TIE, np.copysign(far, drift), eta)


def weigh(values: Array, weights: Array | None) -> Array:
    """Multiply a temporary array by the weights, in place."""
    if weights is not None:
        values *= weights
    return values
