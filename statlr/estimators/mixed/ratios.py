"""Inference on the coefficients from a likelihood with random effects."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.errors import ConvergenceError, StatlrError
from statlr.estimators.held import HeldMaxima
from statlr.estimators.likelihood_ratios import LikelihoodRatios
from statlr.estimators.mixed.climb import away_from_zero, climb
from statlr.estimators.mixed.maximiser import WIDE_SD, MixedProblem, may_be_wider
from statlr.estimators.separation import Separation
from statlr.estimators.start import starting_point
from statlr.likelihood.mixed.marginal import Marginal
from statlr.matrix.linalg import Symmetric
from statlr.parallel import blas_for
from statlr.solvers.base import Solution
from statlr.solvers.restricted import Restricted

# In standard errors, which leaves an error of about 1e-8 in the log-likelihood.
_NEAR_ENOUGH = 1e-4


@dataclass(frozen=True, eq=False)
class MixedHeldMaxima(HeldMaxima):
    mixed: MixedProblem

    @property
    def objective(self) -> Marginal:
        return self.mixed.marginal.with_own_starts()

    @cached_property
    def start(self) -> Array:
        coefficients = starting_point(self.problem, self.plain.observed())
        return np.concatenate([coefficients, self.maximum.theta[len(coefficients) :]])

    def separation_holding(self, functionals: Array) -> Separation | None:
        separation = self.maximum.separation
        return None if separation and separation.unbounded.moves(functionals).any() else separation

    def climb(self, held: Restricted, curvature: Symmetric | None, tol: float) -> Solution:
        held, mixed = held.flattened(), self.mixed
        with blas_for(max(self.maximum.rank, mixed.dense_effects)):
            start, distance = away_from_zero(held), max(tol, _NEAR_ENOUGH)
            return climb(held, self.problem.rows, start, curvature, distance=distance)[0]


class _FromWideEffects(MixedHeldMaxima):
    """Its searches start where every effect varies widely."""

    def climb(self, held: Restricted, curvature: Symmetric | None, tol: float) -> Solution:
        held, layout = held.flattened(), self.mixed.marginal.layout
        own, move = held.origin[-layout.size :], np.zeros(len(held.origin))
        move[-layout.size :] = layout.diagonal * np.copysign(WIDE_SD, own) * (np.abs(own) < WIDE_SD)
        shift = held.axes.T @ move
        found = super().climb(replace(held, origin=held.embed(shift)), None, tol)
        return found.mapped(lambda point: point + shift)


@dataclass(frozen=True, eq=False)
class MixedRatios(LikelihoodRatios):
    maxima: MixedHeldMaxima
    null_model: Callable[[], tuple[float, int]]

    def ratio_statistic(self, gradients: Array, values: Array) -> float:
        """A large random slope can stand in for a held one, and still leave a lower top near zero."""
        maxima, layout = self.maxima, self.maxima.mixed.marginal.layout
        point, statistic = maxima.holding(gradients, values)
        if may_be_wider(layout, point[-layout.size :]).any():
            wide = _FromWideEffects(maxima.problem, maxima.maximum, maxima.solver, maxima.mixed)
            with suppress(ConvergenceError):
                return min(statistic, wide.holding(gradients, values)[1])
        return statistic

    def null(self) -> tuple[float, int]:
        return self.null_model()

    def at(self, coefficients: Array, order: int) -> tuple[float, Array]:
        raise StatlrError(
            "The likelihood at given coefficients is not available with random effects, where it "
            "depends on their variances too. Use test() or a profile interval."
        )

    def score_statistic(self, gradients: Array, values: Array) -> float:
        raise StatlrError(
            "The score test is not available with random effects; use test='lr' or test='wald'."
        )
