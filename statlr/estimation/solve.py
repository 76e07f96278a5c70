"""From a problem to its estimate: find the rank, climb, and take the limit if there is no top."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.design.rows import Rows, Source
from statlr.errors import ConvergenceError
from statlr.estimation.estimate import Coordinates, Estimate
from statlr.estimation.problem import KEPT_FOR_REFITS, Problem, in_basis
from statlr.estimation.rank import find_basis
from statlr.estimation.separation import UNDECIDED, Separation, Subspace, decide, flat_directions
from statlr.likelihood.base import Likelihood
from statlr.likelihood.firth import Firth
from statlr.likelihood.model import Model
from statlr.likelihood.restricted import Restricted, coordinate_axes
from statlr.likelihood.summed import Summed
from statlr.linalg import cholesky
from statlr.parallel import THREADED_ROWS, blas_for
from statlr.solvers.base import Solution, Solver
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton

# Up to this many entries, the linear program takes every direction, which is the more exact way.
_SMALL_PROGRAM = 500_000
# An information that costs this many passes is dear. A direction with this much is well known.
_DEAR, _WELL_KNOWN = 1, 100.0
_LOST_TO_ROUNDING = 1e-3
_PILOT_SOLVER = Newton(tol=0.02)
_APPROACH = Newton(tol=0.3)
_DEFAULT_SOLVER = Newton()


def solve(problem: Problem, solver: Solver = _DEFAULT_SOLVER, *, firth: bool = False) -> Estimate:
    """Fit a problem. Only a solver that the caller has limited may stop short of the maximum."""
    check_every_outcome(problem)
    with blas_for(problem.model.layout.size):
        basis, gram = find_basis(problem)
        expected = isinstance(solver, Newton) and solver.expected
        model = replace(problem.model.on(basis.columns), expected_information=expected)
        climb = _Climb(
            problem,
            Summed(
                model,
                in_basis(problem.data, basis, KEPT_FOR_REFITS if firth else 0),
                problem.information_cost,
            ),
            problem.pilot and in_basis(problem.pilot, basis),
            Coordinates(basis, model.layout, problem.model),
            firth,
            gram,
        )
        estimate = climb.by_newton(solver) if isinstance(solver, Newton) else climb.by(solver)
    if not estimate.solution.converged and solver.max_iter is None:
        raise ConvergenceError(
            f"The fit by {solver.name} did not converge in {len(estimate.solution.path) - 1:,} "
            "iterations. Look for extreme predictors or offsets, try method='newton' with "
            "penalty='firth', or set the solver's max_iter to see the unfinished fit."
        )
    return estimate


def check_every_outcome(problem: Problem) -> None:
    if problem.model.needs_every_outcome and not problem.outcome_totals.all():
        raise ConvergenceError(
            "These rows lack one of the ordered outcomes, so it has no cut point."
        )


def limit_likelihood(plain: Summed, separation: Separation) -> Restricted:
    """Return the limit of a separated likelihood, in the coordinates that it determines."""
    limit = replace(plain, model=plain.model.with_direction(separation.direction))
    size = len(separation.direction)
    return Restricted(limit, np.zeros(size), coordinate_axes(size, separation.unbounded.free))


class _Lead(NamedTuple):
    start: Array
    curvature: Array | None = None
    # Whether separation is already decided for all rows, and if there is any, what it is.
    decided: bool = False
    separation: Separation | None = None


def _is_still_flat(limit: Estimate) -> bool:
    information = np.asarray(limit.information)[np.ix_(limit.free, limit.free)]
    return flat_directions(replace(limit.solution, information=information)) is not None


def _tempered(start: Array, trial: Solution) -> Array:
    """Move from `start` towards a pilot's estimate only in the directions that it knows well."""
    assert trial.information is not None
    moved = trial.information @ (trial.theta - start)
    return np.asarray(start + cholesky(trial.information, _WELL_KNOWN).solve(moved))


@dataclass(frozen=True, eq=False)
class _Climb:
    problem: Problem
    plain: Summed
    pilot: Source[Rows] | None
    coordinates: Coordinates
    firth: bool
    gram: Array | None

    @property
    def model(self) -> Model:
        return self.plain.model

    @property
    def objective(self) -> Likelihood:
        return Firth(self.plain) if self.firth else self.plain

    @property
    def start(self) -> Array:
        return self.model.start(self.problem.outcome_totals, self.problem.intercept)

    @property
    def first_curvature(self) -> Array | None:
        """Where the information is dear, its value at the start, which the rank's Gram matrix gives."""
        if (
            self.gram is None
            or self.problem.information_cost < _DEAR
            or self.model.layout.size != len(self.gram)
        ):
            return None
        totals = self.problem.outcome_totals
        return (
            np.asarray(self.gram * totals.prod() / totals.sum())
            if self.model.family.is_canonical
            else None
        )

    def lead(self) -> _Lead:
        """Fit the pilot, for a start and for what it shows about separation."""
        if self.pilot is None:
            return _Lead(
                self.start, self.first_curvature if self.problem.rows > THREADED_ROWS else None
            )
        pilot = replace(self.plain, data=self.pilot)
        trial = _PILOT_SOLVER.maximize(pilot, self.start, self.first_curvature)
        if not trial.converged:
            return _Lead(self.start)
        if (flat := flat_directions(trial)) is None:
            start = trial.theta
            if self.firth:
                # The plain maximum is near the penalised one, and much cheaper to approach.
                start = _APPROACH.maximize(
                    self.plain, start, trial.information, height_only=True
                ).theta
            return _Lead(start, trial.information)
        if self.firth or not len(flat.free):
            return _Lead(_tempered(self.start, trial))
        # What the pilot's rows pin down, all rows do, so only the rest can be separated.
        found = decide(self.model, self.plain.data, flat, trial.theta)
        if found is not None and len(found.unbounded.pivots) == len(flat.pivots):
            return _Lead(trial.theta, trial.information, True, found)
        return _Lead(_tempered(self.start, trial), None, True, found)

    def by_newton(self, solver: Newton) -> Estimate:
        start, curvature, decided, found = self.lead()
        if found is not None:
            return self.limit(solver, found, start, curvature)
        solution = solver.maximize(self.objective, start, curvature)
        if not np.isfinite(solution.loglik):
            # A borrowed start can put cut points out of order.
            solution = solver.maximize(self.objective, self.start)
        if self.firth or decided or (solver.max_iter and not solution.converged):
            return self.record(solution)
        searched = None if solution.information is None else flat_directions(solution)
        is_small = self.problem.rows * self.model.family.outcomes * len(start) <= _SMALL_PROGRAM
        is_small = is_small and self.plain.data.in_memory
        if is_small and (searched or not solution.converged):
            searched = Subspace.everything(len(start))
        found = decide(self.model, self.plain.data, searched, solution.theta) if searched else None
        if found is None:
            return self.record(solution)
        limit = self.limit(solver, found, start if is_small else solution.theta, None)
        # A true limit is at least as likely as any finite point.
        is_wrong = limit.loglik < solution.loglik - _LOST_TO_ROUNDING and solver.max_iter is None
        # Short of its rest, Newton's method may not have shown every flat direction.
        if is_wrong or (not (solution.converged or is_small) and _is_still_flat(limit)):
            raise ConvergenceError(UNDECIDED)
        return replace(limit, solution=limit.solution.after(solution))

    def limit(
        self, solver: Newton, separation: Separation, start: Array, curvature: Array | None
    ) -> Estimate:
        limit, free = limit_likelihood(self.plain, separation), separation.unbounded.free
        curvature = None if curvature is None else limit.restrict(curvature)
        solution = solver.maximize(limit, separation.unbounded.factor_out(start)[free], curvature)
        embedded = solution.mapped(limit.embed)
        if solution.information is not None:
            embedded = replace(
                embedded, information=limit.axes @ (limit.axes @ solution.information).T
            )
        return self.record(embedded, separation)

    def by(self, solver: Solver) -> Estimate:
        """Fit by a first-order solver, which cannot itself tell separation from slow progress."""
        limited = self.run(solver, self.objective, self.start) if solver.max_iter else None
        if limited is not None and not limited.converged:
            return self.record(limited)
        separation = None if self.firth else self.by_newton(_DEFAULT_SOLVER).separation
        if separation is None:
            return self.record(limited or self.run(solver, self.objective, self.start))
        limit = limit_likelihood(self.plain, separation)
        start = separation.unbounded.factor_out(self.start)[separation.unbounded.free]
        if not len(start):
            return self.limit(_DEFAULT_SOLVER, separation, self.start, None)
        return self.record(solver.maximize(limit, start).mapped(limit.embed), separation)

    def run(self, solver: Solver, likelihood: Likelihood, start: Array) -> Solution:
        if not len(start):
            return _DEFAULT_SOLVER.maximize(likelihood, start)
        if not (isinstance(solver, GradientAscent) and solver.learning_rate):
            return solver.maximize(likelihood, start)
        # The textbook method works on the coefficients as reported, from zero where that is valid.
        origin = np.zeros(len(start))
        reported = Restricted(likelihood, origin, self.coordinates.from_reported)
        if not np.isfinite(likelihood.evaluate(origin, 0).loglik):
            origin = self.coordinates.to_reported(start)[~self.coordinates.aliased]
        return solver.maximize(reported, origin).mapped(reported.embed)

    def record(self, solution: Solution, separation: Separation | None = None) -> Estimate:
        direction = None if separation is None else separation.direction
        expected = self.problem.model.expected_information
        model = replace(self.model, direction=direction, expected_information=expected)
        loglik, information = solution.loglik, solution.information
        other_kind = expected != self.model.expected_information and not model.family.is_canonical
        if information is None or other_kind:
            loglik, _, information = Summed(model, self.plain.data).evaluate(solution.theta, 2)
        elif self.firth:
            loglik -= float(np.linalg.slogdet(information)[1]) / 2
        return Estimate(
            model,
            self.coordinates,
            replace(solution, information=None),
            loglik,
            information,
            separation,
        )
