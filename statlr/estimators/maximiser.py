"""Maximising a concave likelihood in one basis, and taking the limit if it has no maximum."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.data.sources import Source
from statlr.errors import StatlrError
from statlr.estimators.linear_programs import SeparationUndecided
from statlr.estimators.maximum import Coordinates, Maximum
from statlr.estimators.problem import Problem, in_basis
from statlr.estimators.rank import find_basis
from statlr.estimators.separation import (
    Separation,
    Subspace,
    find_separation,
    find_separation_by_signs,
    flat_directions,
)
from statlr.estimators.start import starting_point
from statlr.likelihood.firth import Firth
from statlr.likelihood.mixed.marginal import Marginal
from statlr.likelihood.model import Model
from statlr.likelihood.summed import Summed
from statlr.matrix.linalg import Symmetric, cholesky, inverse_root_of
from statlr.model_frame.rows import Rows
from statlr.parallel import THREADED_ROWS
from statlr.solvers.base import Solution, Solver, was_cut_short
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.restricted import Restricted, coordinate_axes
from statlr.solvers.weighted_qr import WeightedQR

# Up to this many entries, the linear program takes every direction, which is the more exact way.
_SMALL_PROGRAM = 500_000
# An information that costs this many passes is dear. A direction with this much is well known.
_DEAR, _WELL_KNOWN = 1, 100.0
_LARGEST_FINE_PROGRAM = 30_000_000
# Rows times coefficients squared: about a minute for each step.
_LARGEST_QR = 1e12
_LOST_TO_ROUNDING = 1e-3
# Information in a standardised column, for each unit of weight.
_DWARFING = 1e8
_PILOT_SOLVER = Newton(tol=0.02)
DEFAULT_SOLVER = Newton()


def limit_likelihood(
    objective: Summed | Firth | Marginal, separation: Separation | None
) -> Restricted:
    """Return the limit of a likelihood, if it is separated, in the coordinates that it determines."""
    plain = objective.plain if isinstance(objective, Firth) else objective
    size = plain.size
    if separation is None:
        return Restricted(objective, np.zeros(size), coordinate_axes(size, np.arange(size)))
    limit = plain.limit(separation.direction)
    return Restricted(limit, np.zeros(size), coordinate_axes(size, separation.unbounded.free))


def determined_part(theta: Array, separation: Separation | None) -> Array:
    """Return a point in the coordinates of `limit_likelihood`."""
    if separation is None:
        return theta
    return np.asarray(separation.unbounded.factor_out(theta)[separation.unbounded.free])


def _tempered(start: Array, trial: Solution) -> Array:
    """Move from `start` towards a pilot's estimate only in the directions that it knows well."""
    assert trial.information is not None
    moved = trial.information.entries @ (trial.theta - start)
    return np.asarray(start + cholesky(trial.information, _WELL_KNOWN).solve(moved))


@dataclass(frozen=True, eq=False)
class Maximiser:
    """Finds the maximum of a concave likelihood, or its limit if the data are separated."""

    problem: Problem
    plain: Summed
    pilot: Source[Rows] | None
    coordinates: Coordinates
    # The mean cross-products of the working columns, if finding the rank left them.
    gram: Symmetric | None

    # How much of the matrix is worth filling once.
    kept_values = 0

    @classmethod
    def of(cls, problem: Problem, expected_information: bool) -> Self:
        """Find the rank, and put the rows in a well-conditioned basis."""
        basis, gram = find_basis(problem)
        model = replace(problem.model.on(basis.columns), expected_information=expected_information)
        data = in_basis(problem.data, basis, cls.kept_values)
        plain = Summed(model, data, problem.information_cost)
        pilot = problem.pilot and in_basis(problem.pilot, basis)
        return cls(problem, plain, pilot, Coordinates(basis, model.layout, problem.model), gram)

    @property
    def model(self) -> Model:
        return self.plain.model

    @property
    def objective(self) -> Summed | Firth:
        return self.plain

    @cached_property
    def start(self) -> Array:
        return starting_point(self.problem, replace(self.plain, data=self.pilot or self.plain.data))

    @property
    def first_curvature(self) -> Symmetric | None:
        """Where the information is dear, its value at the start, which the rank's Gram matrix gives."""
        is_logistic = self.model.family.is_canonical and self.model.family.predictors == 1
        if self.gram is None or self.problem.information_cost < _DEAR or not is_logistic:
            return None
        totals = self.problem.outcome_totals
        return replace(self.gram, entries=self.gram.entries * totals.prod() / totals.sum())

    @cached_property
    def pilot_fit(self) -> Solution:
        pilot = replace(self.plain, data=self.pilot or self.plain.data)
        return _PILOT_SOLVER.maximize(pilot, self.start, self.first_curvature)

    def warm_start(self) -> tuple[Array, Symmetric | None, Subspace | None]:
        """Return a start, the information there if it is known, and the pilot's flat directions."""
        if self.pilot is None:
            is_large = self.problem.rows > THREADED_ROWS
            return self.start, self.first_curvature if is_large else None, None
        if not self.pilot_fit.converged:
            return self.start, None, None
        if (flat := flat_directions(self.pilot_fit)) is None:
            return self.pilot_fit.theta, self.pilot_fit.information, None
        return _tempered(self.start, self.pilot_fit), None, flat

    def by_newton(self, solver: Newton) -> Maximum:
        """Fit quickly and, if rounding leaves that in any doubt, again with more care."""
        quick, highest, starts = None, -np.inf, [self.start]
        with suppress(SeparationUndecided):
            quick = self.quickly(solver)
        if quick is not None:
            is_level = self.is_level(quick, solver)
            if was_cut_short(solver, quick.solution) or (is_level and not quick.has_lost_errors):
                return quick
            if self.problem.rows * quick.rank**2 >= _LARGEST_QR:
                return quick if is_level else quick.unconverged()
            highest = quick.loglik
            if quick.solution.converged:
                starts.append(quick.theta)
        for separation in self.separations_to_try(quick):
            careful = self.by_qr(separation, starts)
            # A true maximum, or limit, is at least as likely as any other point.
            if careful.solution.converged and careful.loglik > highest - _LOST_TO_ROUNDING:
                return careful
            highest = max(highest, careful.loglik)
        return careful.unconverged()

    def has_zero_score(self, solution: Solution, solver: Newton) -> bool:
        weight = self.problem.outcome_totals.sum()
        allowed = max(max(solver.tol, 1e-6) * len(solution.theta) * np.sqrt(weight), 1e-4)
        return solution.converged and solution.distance <= allowed

    def is_level(self, estimate: Maximum, solver: Newton) -> bool:
        """Tell whether the score is zero, by an information that can be trusted to say so."""
        if not self.has_zero_score(estimate.solution, solver):
            return False
        diagonal = np.asarray(estimate.information).diagonal()
        if not (is_huge := diagonal > _DWARFING * self.problem.outcome_totals.sum()).any():
            return True
        # A wild row that is still losing its weight dwarfs what the others have left to say.
        likelihood = Summed(estimate.model, self.plain.data)
        step = estimate.inverse_information @ likelihood.evaluate(estimate.theta, 1).score
        after = np.asarray(likelihood.evaluate(estimate.theta + step, 2).information).diagonal()
        return np.allclose(after[is_huge], diagonal[is_huge], rtol=1e-4)

    def separations_to_try(self, quick: Maximum | None) -> Iterator[Separation | None]:
        """Yield the separations worth trying, surest first, and at last that there is none."""
        basis, layout = self.coordinates.basis, self.model.layout
        largest = _LARGEST_FINE_PROGRAM if self.plain.data.in_memory else _SMALL_PROGRAM
        if self.program_size <= largest:
            gains = [np.abs(basis.replaced.get(column, 1)).sum() for column in basis.columns]
            with suppress(SeparationUndecided):
                yield find_separation_by_signs(
                    self.model, self.plain.data, np.array(gains)[layout.column]
                )
        if quick is not None and quick.separation is not None:
            yield quick.separation
        yield None

    @property
    def program_size(self) -> int:
        """The entries of the linear program that searches every direction for separation."""
        return self.problem.rows * self.model.family.outcomes * self.model.layout.size

    def by_qr(self, separation: Separation | None, starts: list[Array]) -> Maximum:
        likelihood = limit_likelihood(self.plain.observed(), separation)
        starts = [determined_part(start, separation) for start in starts]
        start = max(starts, key=lambda start: likelihood.evaluate(start, 0).loglik)
        solution = WeightedQR().maximize(likelihood, start)
        estimate = self.record(solution.mapped(likelihood.embed), separation)
        # Negative curvature has no root, so the errors then come from the information itself.
        has_root = likelihood.is_concave or estimate.model.expected_information
        if not (has_root and len(solution.theta) and np.isfinite(solution.loglik)):
            return estimate
        reported = replace(likelihood, inner=Summed(estimate.model, self.plain.data))
        root = likelihood.axes @ inverse_root_of(reported.information_root(solution.theta))
        return replace(estimate, inverse_root=root)

    def from_warm_start(
        self, solver: Newton, start: Array, curvature: Symmetric | None
    ) -> Solution:
        solution = solver.maximize(self.objective, start, curvature)
        # A borrowed start can put cut points out of order.
        is_valid = np.isfinite(solution.loglik)
        return solution if is_valid else solver.maximize(self.objective, self.start)

    def quickly(self, solver: Newton) -> Maximum:
        start, curvature, flat = self.warm_start()
        # What the pilot's rows pin down, all rows do, so only the rest can be separated.
        if flat is not None and len(flat.free):
            found = find_separation(self.model, self.plain.data, flat, self.pilot_fit.theta)
            if found is None:
                return self.record(self.from_warm_start(solver, start, curvature))
            if len(found.unbounded.pivots) == len(flat.pivots):
                start, curvature = self.pilot_fit.theta, self.pilot_fit.information
            return self.limit(solver, found, start, curvature)
        solution = self.from_warm_start(solver, start, curvature)
        if was_cut_short(solver, solution):
            return self.record(solution)
        flat = None if solution.information is None else flat_directions(solution)
        is_small = self.plain.data.in_memory and self.program_size <= _SMALL_PROGRAM
        if is_small and (flat or not solution.converged):
            flat = Subspace.everything(len(start))
        found = find_separation(self.model, self.plain.data, flat, solution.theta) if flat else None
        if found is None:
            return self.record(solution)
        limit = self.limit(solver, found, start if is_small else solution.theta)
        # A true limit is at least as likely as any finite point.
        is_wrong = limit.loglik < solution.loglik - _LOST_TO_ROUNDING and solver.max_iter is None
        # Short of its rest, Newton's method may not have shown every flat direction.
        rest = replace(limit.solution, information=limit.free_information)
        if is_wrong or (not (solution.converged or is_small) and flat_directions(rest)):
            raise SeparationUndecided
        return replace(limit, solution=limit.solution.after(solution))

    def limit(
        self,
        solver: Newton,
        separation: Separation | None,
        start: Array,
        curvature: Symmetric | None = None,
    ) -> Maximum:
        """Fit the coordinates that a separation leaves determined."""
        limit = limit_likelihood(self.plain, separation)
        start = determined_part(start, separation)
        solution = solver.maximize(limit, start, limit.restrict(curvature))
        information = solution.information and solution.information.along(limit.axes.T)
        solution = replace(solution.mapped(limit.embed), information=information)
        return self.record(solution, separation)

    def by_first_order(self, solver: Solver) -> Maximum:
        """Fit by a solver that cannot itself tell separation from slow progress."""
        limited = self.from_scratch(solver) if solver.max_iter else None
        if limited is not None and not limited.converged:
            return self.record(limited)
        exact = self.by_newton(DEFAULT_SOLVER)
        if self.model.cut_point_order and self.plain.data.total(exact.count_edge_rows):
            raise StatlrError(
                f"The freed slopes would cross, and {solver.name} cannot hold them apart. Use "
                "method='newton', or free fewer terms."
            )
        if not len(exact.free):
            return exact
        separation = exact.separation
        limit = limit_likelihood(self.objective, separation)

        def run_from(start: Array) -> Solution:
            return solver.maximize(limit, determined_part(start, separation)).mapped(limit.embed)

        solution = run_from(self.start) if separation else limited or self.from_scratch(solver)
        is_lower = solution.loglik < exact.solution.loglik - 1e-6 - solver.tol**2
        if is_lower and not (limit.is_concave or was_cut_short(solver, solution)):
            solution = run_from(exact.theta).after(solution)
        return replace(self.record(solution, separation), lower_maxima=exact.lower_maxima)

    def from_scratch(self, solver: Solver) -> Solution:
        if not len(self.start):
            return DEFAULT_SOLVER.maximize(self.objective, self.start)
        if not (isinstance(solver, GradientAscent) and solver.learning_rate):
            return solver.maximize(self.objective, self.start)
        # The textbook method works on the coefficients as reported, from zero where that is valid.
        origin = np.zeros(len(self.start))
        reported = Restricted(self.objective, origin, self.coordinates.from_reported)
        if not np.isfinite(self.objective.evaluate(origin, 0).loglik):
            origin = self.coordinates.to_reported(self.start)[~self.coordinates.aliased]
        return solver.maximize(reported, origin).mapped(reported.embed)

    def anchored(self, solution: Solution, separation: Separation) -> Solution:
        """Of all points with the same limit, end at the one whose predictors vary least.

        Two events of a matched set are never compared, so nothing else settles their order.
        """
        directions = separation.unbounded.directions
        pulls = directions @ np.asarray(self.plain.evaluate(0 * solution.theta, 2).information)
        shares = cholesky(pulls @ directions.T).solve(pulls @ solution.theta)
        return replace(solution, path=[*solution.path[:-1], solution.theta - shares @ directions])

    def record(self, solution: Solution, separation: Separation | None = None) -> Maximum:
        """Return a solution with the kind of information that the model reports."""
        direction = None if separation is None else separation.direction
        if separation is not None and not self.model.rows_independent:
            solution = self.anchored(solution, separation)
        expected = self.problem.model.expected_information
        model = replace(self.model, direction=direction, expected_information=expected)
        loglik, information = solution.loglik, solution.information
        other_kind = expected != self.model.expected_information and not model.family.is_canonical
        if information is None or other_kind:
            loglik, _, information = Summed(model, self.plain.data).evaluate(solution.theta, 2)
        solution = replace(solution, information=None)
        return Maximum(model, self.coordinates, solution, loglik, information, separation)

    def fit(self, solver: Solver) -> Maximum:
        return self.by_newton(solver) if isinstance(solver, Newton) else self.by_first_order(solver)
