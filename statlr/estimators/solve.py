"""From a problem to its estimate: find the rank, climb, and certify the result."""

import numpy as np

from statlr.arrays import Array
from statlr.errors import ConvergenceError
from statlr.estimators.maximiser import DEFAULT_SOLVER, Maximiser
from statlr.estimators.maximum import Maximum
from statlr.estimators.multimodal import HeavyTailedMaximiser
from statlr.estimators.problem import Problem
from statlr.matrix.basis import Basis
from statlr.model_frame.rows import Rows
from statlr.parallel import blas_for
from statlr.solvers.base import Solver
from statlr.solvers.newton import Newton


def solve(
    problem: Problem, solver: Solver = DEFAULT_SOLVER, method: type[Maximiser] | None = None
) -> Maximum:
    """Fit a problem. Only a solver that the caller has limited may stop short of the maximum.

    By default, `method` is the one that finds the maximum of the plain likelihood.
    """
    check_every_outcome(problem)
    method = method or (Maximiser if problem.model.family.is_concave else HeavyTailedMaximiser)
    with blas_for(problem.model.layout.size):
        estimate = method.of(problem, isinstance(solver, Newton) and solver.expected).fit(solver)
        _check_reported(problem, estimate)
    if not estimate.solution.converged and solver.max_iter is None:
        other = "" if solver == DEFAULT_SOLVER else " use method='newton',"
        raise ConvergenceError(
            f"The fit by {solver.name} did not converge in {len(estimate.solution.path) - 1:,} "
            f"iterations. Look for extreme predictors or offsets,{other} or set the solver's "
            "max_iter to see the unfinished fit."
        )
    return estimate


def check_every_outcome(problem: Problem) -> None:
    if problem.model.needs_every_outcome and not problem.outcome_totals.all():
        raise ConvergenceError(
            "These rows lack one of the ordered outcomes, so it has no cut point."
        )


def _check_reported(problem: Problem, estimate: Maximum) -> None:
    """Refuse coefficients that, on the design's own columns, do not give the fitted predictors."""
    coordinates = estimate.coordinates
    basis, full = coordinates.basis, coordinates.full
    if not (basis.replaced or basis.aliased):
        # Then they are the working coefficients in other units.
        return
    coefficients = np.where(coordinates.aliased, 0, coordinates.to_reported(estimate.theta))
    reported = full.layout.expand(coefficients)
    working = coordinates.working.expand(estimate.theta)
    as_given = Basis(np.zeros(len(basis.scale)), np.ones(len(basis.scale)), full.columns)

    def squares(rows: Rows) -> tuple[Array, Array, int]:
        given = as_given.apply(rows.matrix)
        errors = given.times(reported) - basis.apply(rows.matrix).times(working)
        return (errors**2).sum(axis=1), given.moments(None)[1], len(rows)

    errors, sizes, count = (problem.pilot or problem.data).total(squares)
    allowed = 1e-6 * np.sqrt(count) + 1e-12 * np.abs(reported) @ np.sqrt(sizes)
    if (np.sqrt(errors) > allowed).any():
        raise ConvergenceError(
            "The predictors are so nearly collinear that their coefficients cannot be told from "
            "rounding. Remove some of them."
        )
