"""The fit's own objective, maximised again while linear functions are held at given values."""

from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.errors import ConvergenceError
from statlr.estimators.climb import limit_likelihood
from statlr.estimators.maximum import Maximum
from statlr.estimators.peaks import free_peaks, peaks
from statlr.estimators.problem import KEPT_FOR_REFITS, Problem, in_basis
from statlr.estimators.start import starting_point
from statlr.likelihood.firth import Firth
from statlr.likelihood.summed import Summed
from statlr.matrix.linalg import cholesky
from statlr.solvers.base import Solution, Solver
from statlr.solvers.newton import Newton
from statlr.solvers.objective import Objective
from statlr.solvers.restricted import Restricted, axes_keeping
from statlr.solvers.weighted_qr import WeightedQR

_LONG_REST = 100


def plain_likelihood(problem: Problem, maximum: Maximum) -> Summed:
    """Return the likelihood of a maximum's `theta`: with no penalty, and not the limit."""
    basis = maximum.coordinates.basis
    data = in_basis(problem.data, basis, KEPT_FOR_REFITS)
    return Summed(problem.model.on(basis.columns), data, problem.information_cost)


def far_out(likelihood: Objective, theta: Array, direction: Array, height: float) -> Array:
    """Return a finite point whose likelihood is that of the limit from `theta`."""
    for doublings in range(80):
        point = theta + 2.0**doublings * direction
        if likelihood.evaluate(point, 0).loglik > height - 1e-9 - 1e-13 * abs(height):
            break
    return point


@dataclass(frozen=True, eq=False)
class HeldMaxima:
    problem: Problem
    maximum: Maximum
    solver: Solver

    @cached_property
    def plain(self) -> Summed:
        return plain_likelihood(self.problem, self.maximum)

    @property
    def objective(self) -> Objective:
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
        if separation is None:
            top = Newton().maximize(self.objective, maximum.theta)
            return top.theta, top.loglik
        limit = limit_likelihood(self.plain, separation)
        top = Newton().maximize(limit, separation.unbounded.factor_out(maximum.theta)[maximum.free])
        return limit.embed(top.theta), top.loglik

    @property
    def other_peaks(self) -> list[tuple[Array, float]]:
        return []

    @property
    def landmarks(self) -> list[Array]:
        """The points near which a held fit may have another peak."""
        return []

    def climb(self, held: Restricted, curvature: Array | None, tol: float) -> Solution:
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
        maximum, separation, (theta, top) = self.maximum, self.maximum.separation, self.top
        if not len(functionals):
            return theta, 0.0
        if separation is None or separation.unbounded.moves(functionals).any():
            finite = (theta, maximum.information) if separation is None else None
            point, height = self._climbed(self.objective, functionals, values, self.start, finite)
        else:
            # The hypothesis leaves the separation as it is, so its top is in the same limit.
            limit, free = limit_likelihood(self.plain.observed(), separation), maximum.free
            start, theta = (separation.unbounded.factor_out(v)[free] for v in (self.start, theta))
            finite = theta, limit.restrict(np.asarray(maximum.information))
            point, height = self._climbed(limit, functionals[:, free], values, start, finite)
            point = far_out(self.objective, limit.embed(point), separation.direction, height)
        return point, max(2 * (top - height), 0.0)

    def _climbed(
        self,
        objective: Objective,
        functionals: Array,
        values: Array,
        plain_start: Array,
        finite: tuple[Array, Array | None] | None,
    ) -> tuple[Array, float]:
        """Climb under a hypothesis. `finite` is the free maximum and its information, if it is."""
        axes, triangle = np.linalg.qr(functionals.T)
        target = np.linalg.solve(triangle.T, values)
        starts: list[tuple[Array, Array | None]] = [
            (plain_start + axes @ (target - plain_start @ axes), None)
        ]
        if finite is not None:
            # The quadratic approximation is the better start unless the hypothesis is far from true.
            (theta, information), free = finite, self.maximum.free
            ways = self.maximum.inverse_information[np.ix_(free, free)] @ axes
            near = theta + ways @ cholesky(axes.T @ ways).solve(target - theta @ axes)
            starts.append((near + axes @ (target - near @ axes), information))
        starts.sort(key=lambda start: -objective.evaluate(start[0], 0).loglik)
        for start, information in starts:
            held = Restricted(objective, start, axes_keeping(functionals))
            curvature = None if information is None else held.restrict(information)
            if (solution := self.climb(held, curvature, 1e-6)).converged:
                solution = peaks(held, solution, self.landmarks)[0]
                return held.embed(solution.theta), solution.loglik
        raise ConvergenceError("The model could not be fitted under the hypothesis.")


class FirthHeldMaxima(HeldMaxima):
    @property
    def objective(self) -> Objective:
        return Firth(self.plain.observed())

    @cached_property
    def other_peaks(self) -> list[tuple[Array, float]]:
        theta, top = self.top
        found = free_peaks(self.objective, Solution([theta], [top], True), [])
        return [(peak.theta, peak.loglik) for peak in found[1:]]

    @property
    def landmarks(self) -> list[Array]:
        return [self.start, self.maximum.theta, *(theta for theta, _ in self.other_peaks)]
