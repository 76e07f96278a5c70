"""Inference from the likelihood around a maximum. This implements `Likelihood`."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from statlr.analysis.fitted import Fitted
from statlr.arrays import Array
from statlr.data.sources import Source
from statlr.errors import ConvergenceError, StatlrError
from statlr.estimators.held import HeldMaxima
from statlr.estimators.maximum import Maximum
from statlr.estimators.problem import in_basis
from statlr.estimators.profile import ProfileLikelihood
from statlr.estimators.solve import solve
from statlr.likelihood.model import generic_multipliers
from statlr.likelihood.summed import Summed
from statlr.matrix.basis import Basis
from statlr.matrix.linalg import Symmetric, cholesky, inverse
from statlr.model_frame.rows import Rows
from statlr.solvers.feasible import valid_step


@dataclass(frozen=True, eq=False)
class LikelihoodRatios:
    maxima: HeldMaxima

    def at(self, coefficients: Array, order: int) -> tuple[float, Array]:
        """NaN counts as zero if aliased. Infinities like a separated fit's stand for its limit."""
        maximum, problem = self.maxima.maximum, self.maxima.problem
        coordinates, infinite = maximum.coordinates, np.isinf(maximum.coefficients)
        values = np.where(np.isnan(coefficients) & coordinates.aliased, 0, coefficients)
        direction = None
        if maximum.separation and np.array_equal(values[infinite], maximum.coefficients[infinite]):
            values[infinite] = coordinates.to_reported(maximum.theta)[infinite]
            direction = coordinates.to_reported(maximum.separation.direction)
        if not np.isfinite(values).all():
            raise StatlrError("The coefficients must be finite.")
        model, width = problem.model.with_direction(direction), len(problem.scale)
        data = in_basis(problem.data, Basis(np.zeros(width), np.ones(width), model.columns))
        loglik, score, _ = Summed(model, data).evaluate(values, order)
        crosses = model.cut_point_order and data.total(
            lambda rows: np.isnan(model.probabilities(rows, values)).sum()
        )
        return -np.inf if crosses else loglik, score

    def null(self) -> tuple[float, int]:
        problem, totals = self.maxima.problem, self.maxima.problem.outcome_totals
        if problem.intercept and not problem.has_offset:
            return float(totals @ np.log(totals / totals.sum())), len(totals) - 1
        null = solve(problem.on(np.arange(problem.intercept)))
        return null.loglik, null.rank

    def ratio_statistic(self, gradients: Array, values: Array) -> float:
        return self.maxima.holding(gradients, values)[1]

    def score_statistic(self, gradients: Array, values: Array) -> float:
        """Twice what the quadratic approximation at the held top can gain among valid points."""
        plain, theta = self.maxima.plain, self.maxima.holding(gradients, values)[0]
        _, score, information = plain.evaluate(theta, 2)
        assert information is not None
        if (step := valid_step(plain, theta, score, cholesky(information).solve(score))) is None:
            return np.nan
        return max(float(step @ (2 * score - information.entries @ step)), 0.0)

    def profile(self, gradient: Array) -> ProfileLikelihood:
        return ProfileLikelihood(self.maxima, gradient)

    def deviance_at_zero(self, gradient: Array) -> float:
        separation = self.maxima.maximum.separation
        with suppress(ConvergenceError):
            # What can run off both ways can also stay at zero.
            if (
                separation
                and separation.unbounded.moves(gradient)
                and all(map(separation.can_increase, (gradient, -gradient)))
            ):
                return 0.0
            return self.ratio_statistic(gradient[None], np.zeros(1))
        # In one stride, a cut point may pass its neighbour. The profile takes short ones.
        with suppress(ConvergenceError):
            return self.profile(gradient).deviance(0.0)
        return np.nan

    def contains(self, smaller: Fitted, pairs: Source[tuple[Rows, Rows]]) -> bool:
        """Try to reproduce an arbitrary linear predictor of the smaller model."""
        if not isinstance(small := smaller.information, Maximum):
            return False
        large, layout = self.maxima.maximum, self.maxima.maximum.model.layout
        model, small_model = (fit.model.with_direction(None) for fit in (large, small))

        def with_target(pair: tuple[Rows, Rows]) -> tuple[Rows, Array]:
            rows = large.working_rows(pair[0])
            target = small_model.linear_predictors(
                small.working_rows(pair[1]), generic_multipliers(small_model.layout.size)
            )
            if rows.offset is not None:
                target -= model.offset_sign * rows.offset
            return rows, model.identified(rows, target)

        def cross_products(piece: tuple[Rows, Array]) -> tuple[Array, Symmetric]:
            return piece[0].matrix.transposed_times(piece[1]), piece[0].matrix.gram()

        # Least squares for each predictor, projected on the coefficients that this model has.
        pieces = pairs.map(with_target)
        sums, gram = pieces.total(cross_products)
        nearest = layout.expand(layout.extract(sums @ inverse(gram)))

        def sizes(piece: tuple[Rows, Array]) -> list[tuple[float, float]]:
            rows, target = piece
            residual = target - model.identified(rows, rows.matrix.times(nearest))
            return [(np.abs(residual).max(), np.abs(target).max())]

        residual, target = np.max(pieces.total(sizes), axis=0)
        return bool(residual <= 1e-6 * (1 + target))


class PenalisedRatios(LikelihoodRatios):
    def score_statistic(self, gradients: Array, values: Array) -> float:
        raise StatlrError(
            "The score test is not available under Firth's penalty; use test='lr' or test='wald'."
        )
