"""Maximising objectives that can have several local maxima: Firth's, and a heavy-tailed link's."""

from dataclasses import replace

import numpy as np

from statlr.estimators.local_maxima import local_maxima
from statlr.estimators.maximiser import DEFAULT_SOLVER, Maximiser, determined_part, limit_likelihood
from statlr.estimators.maximum import Maximum
from statlr.estimators.problem import KEPT_FOR_REFITS
from statlr.estimators.separation import Separation
from statlr.families.links import LINKS
from statlr.likelihood.firth import Firth
from statlr.likelihood.summed import Summed
from statlr.model_frame.rows import Rows
from statlr.solvers.base import Solution, was_cut_short
from statlr.solvers.newton import Newton

_APPROACH, _ROUGH = Newton(tol=0.3), Newton(tol=1e-3)


class FirthMaximiser(Maximiser):
    """Finds the highest maximum of Firth's penalised likelihood, which is always finite."""

    kept_values = KEPT_FOR_REFITS

    @property
    def objective(self) -> Firth:
        return Firth(self.plain)

    def by_newton(self, solver: Newton) -> Maximum:
        start, curvature, _ = self.warm_start()
        if self.pilot is not None and curvature is not None:
            # The plain maximum is near the penalised one, and much cheaper to approach.
            start = _APPROACH.maximize(self.plain, start, curvature, height_only=True).theta
        solution = self.from_warm_start(solver, start, curvature)
        landmarks = [] if self.pilot is None else [self.start]
        best, *lower = local_maxima(limit_likelihood(self.objective, None), solution, landmarks)
        if best is not solution:
            solution = solver.maximize(self.objective, best.theta).after(solution)
        estimate = replace(self.record(solution), lower_maxima=lower)
        return estimate if self.has_zero_score(solution, solver) else estimate.unconverged()

    def record(self, solution: Solution, separation: Separation | None = None) -> Maximum:
        estimate = super().record(solution)
        if solution.information is None:
            return estimate
        penalty = float(np.linalg.slogdet(solution.information)[1]) / 2
        return replace(estimate, loglik=solution.loglik - penalty)


class HeavyTailedMaximiser(Maximiser):
    """Finds the highest maximum, or limit, under a link that is not log-concave.

    Such a link can give up a row at little cost, and each choice of rows can make a maximum.
    """

    kept_values = KEPT_FOR_REFITS

    def by_newton(self, solver: Newton) -> Maximum:
        # Separation does not depend on the link, and only light tails show it quickly.
        logistic = self.under_logit_link().by_newton(DEFAULT_SOLVER)
        separation = logistic.separation
        estimate = self.limit(solver, separation, logistic.theta)
        if not logistic.solution.converged:
            return estimate.unconverged()
        if was_cut_short(solver, estimate.solution) or not len(estimate.free):
            return estimate
        limit = limit_likelihood(self.plain.observed(), separation)
        weighted = Summed(estimate.model, self.plain.data.map(_resistant)).observed()
        resistant = replace(limit, inner=weighted)
        start = determined_part(self.start, separation)
        first = Solution([determined_part(estimate.theta, separation)], [estimate.loglik], True)
        starts = [start, _ROUGH.maximize(resistant, start, height_only=True).theta, 4 * first.theta]
        best, *lower = local_maxima(limit, first, [logistic.theta], starts)
        if best is not first:
            higher = self.limit(solver, separation, limit.embed(best.theta))
            estimate = replace(higher, solution=higher.solution.after(estimate.solution))
        if estimate.is_ill_conditioned or not self.is_level(estimate, solver):
            estimate = self.by_qr(separation, [estimate.theta])
        return replace(estimate, lower_maxima=[peak.mapped(limit.embed) for peak in lower])

    def under_logit_link(self) -> Maximiser:
        family = replace(self.model.family, link=LINKS["logit"])  # type: ignore[type-var]
        plain = replace(self.plain.observed(), model=replace(self.model, family=family))
        return Maximiser(self.problem, plain, self.pilot, self.coordinates, self.gram)


def _resistant(rows: Rows) -> Rows:
    """Weight the rows so that none can pull hard on the fit, however wild its predictors."""
    form = rows.matrix.wide.widen_form(np.eye(rows.matrix.width) / rows.matrix.width)
    squares = rows.matrix.map_blocks(lambda block, _: block.quadratic(form), 1)[0]
    return replace(rows, weights=rows.each_weight / (1 + squares))
