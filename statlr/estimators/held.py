"""The fit's own objective, maximised again while linear functions are held at given values."""

from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.errors import ConvergenceError
from statlr.estimators.local_maxima import local_maxima
from statlr.estimators.maximiser import determined_part, limit_likelihood
from statlr.estimators.maximum import Maximum
from statlr.estimators.problem import KEPT_FOR_REFITS, Problem, in_basis
from statlr.estimators.separation import Separation, find_separation
from statlr.estimators.start import starting_point
from statlr.likelihood.firth import Firth
from statlr.likelihood.mixed.marginal import Marginal
from statlr.likelihood.summed import Summed
from statlr.matrix.linalg import Symmetric, cholesky
from statlr.solvers.base import Solution, Solver
from statlr.solvers.newton import Newton
from statlr.solvers.restricted import Restricted, axes_keeping
from statlr.solvers.weighted_qr import WeightedQR

_LONG_REST = 100


@dataclass(frozen=True, eq=False)
class HeldMaxima:
    problem: Problem
    maximum: Maximum
    solver: Solver

    @cached_property
    def plain(self) -> Summed:
        """The likelihood of the maximum's `theta`: with no penalty, and not the limit."""
        problem, basis = self.problem, self.maximum.coordinates.basis
        data = in_basis(problem.data, basis, KEPT_FOR_REFITS)
        return Summed(problem.model.on(basis.columns), data, problem.information_cost)

    @property
    def objective(self) -> Summed | Firth | Marginal:
        return self.plain.observed()

    @cached_property
    def start(self) -> Array:
        return starting_point(self.problem, self.plain.observed())

    @cached_property
    def top(self) -> tuple[Array, float]:
        """The free maximum and its height, finishing the climb if the solver only came near it."""
        maximum, separation = self.maximum, self.maximum.separation
        if isinstance(self.solver, Newton) or not len(maximum.free):
            return maximum.theta, maximum.solution.loglik
        limit = limit_likelihood(self.objective, separation)
        top = Newton().maximize(limit, determined_part(maximum.theta, separation))
        return limit.embed(top.theta), top.loglik

    @property
    def landmarks(self) -> list[Array]:
        """The points near which a held fit may have another local maximum."""
        return [self.start, self.maximum.theta, *(peak.theta for peak in self.maximum.lower_maxima)]

    def far_out(self, theta: Array, direction: Array, height: float) -> Array:
        """Return a finite point whose likelihood is all but that of the limit from `theta`."""
        # A heavy tail nears its limit so slowly that the other rows would first lose their digits.
        slack = (1e-9 if self.plain.is_concave else 1e-5) + 1e-13 * abs(height)
        for doublings in range(80):
            point = theta + 2.0**doublings * direction
            if self.objective.evaluate(point, 0).loglik > height - slack:
                break
        return point

    def separation_holding(self, functionals: Array) -> Separation | None:
        """Return the limit in which to climb while linear functions are held, if one is needed."""
        separation = self.maximum.separation
        if separation is None or not separation.unbounded.moves(functionals).any():
            return separation
        # Under light tails, Newton's method itself soon runs off as far as matters.
        if self.plain.is_concave or (left := separation.unbounded.keeping(functionals)) is None:
            return None
        return find_separation(self.plain.model, self.plain.data, left, separation.direction)

    def climb(self, held: Restricted, curvature: Symmetric | None, tol: float) -> Solution:
        """Maximise from the origin of `held`, with more care where the information needs it."""
        origin, quick = np.zeros(held.axes.shape[1]), None
        if self.maximum.inverse_root is None or not len(origin):
            quick = Newton(tol=tol).maximize(held, origin, curvature, height_only=True)
            if quick.converged or not (held.information_is_hessian and len(origin)):
                return quick
        careful = WeightedQR(tol).maximize(held, origin)
        # If the careful climb finds only rounding to follow, the quick one's long rest was the top.
        if not careful.converged and quick is not None and len(quick.logliks) > _LONG_REST:
            return replace(quick, converged=bool(np.ptp(quick.logliks[-_LONG_REST:]) < 1e-8))
        return careful

    def holding(self, functionals: Array, values: Array) -> tuple[Array, float]:
        """Hold independent linear functions at `values`; return the top and twice its fall."""
        maximum, (theta, top) = self.maximum, self.top
        if not len(functionals):
            return theta, 0.0
        separation = self.separation_holding(functionals)
        limit = limit_likelihood(self.objective, separation)
        functionals = (limit.axes.T @ functionals.T).T
        axes, triangle = np.linalg.qr(functionals.T)
        target = np.linalg.solve(triangle.T, values)
        starts: list[tuple[Array, Symmetric | None]] = [
            (determined_part(self.start, separation), None)
        ]
        if separation is maximum.separation:
            # The quadratic approximation is the better start unless the hypothesis is far from true.
            theta = determined_part(theta, separation)
            ways = maximum.inverse_information[np.ix_(maximum.free, maximum.free)] @ axes
            near = theta + ways @ cholesky(axes.T @ ways).solve(target - theta @ axes)
            starts.append((near, maximum.free_information))
        starts = [(start + axes @ (target - start @ axes), known) for start, known in starts]
        starts.sort(key=lambda start: -limit.evaluate(start[0], 0).loglik)
        for start, information in starts:
            held = Restricted(limit, start, axes_keeping(functionals))
            if (solution := self.climb(held, held.restrict(information), 1e-6)).converged:
                break
        else:
            raise ConvergenceError("The model could not be fitted under the hypothesis.")
        solution = local_maxima(held, solution, self.landmarks)[0]
        point = limit.embed(held.embed(solution.theta))
        if separation is not None:
            point = self.far_out(point, separation.direction, solution.loglik)
        return point, max(2 * (top - solution.loglik), 0.0)


class FirthHeldMaxima(HeldMaxima):
    @property
    def objective(self) -> Firth:
        return Firth(self.plain.observed())
