"""Fitting the same model again, many times over or on reweighted rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from statlr.arrays import Array
from statlr.data.sources import InMemory
from statlr.estimators.analysis import Analysis
from statlr.estimators.maximum import Maximum
from statlr.estimators.pipeline import estimate_for
from statlr.estimators.problem import Problem
from statlr.estimators.separation import flat_directions
from statlr.parallel import each, single_threaded_blas
from statlr.progress import with_progress
from statlr.solvers.newton import Newton

T = TypeVar("T")
R = TypeVar("R")

# On fewer rows, threads would mostly wait for the interpreter lock.
_THREADED_ROWS = 8000
# A resample's standard errors are not used, and its last step leaves the square of this tolerance.
_NEARBY = Newton(tol=3e-4, max_iter=12)


def refit_each(
    analysis: Analysis, function: Callable[[T], R], items: Sequence[T], description: str
) -> list[R]:
    """Run independent refits, side by side when each is long enough to gain from it."""
    in_memory = analysis.rows_for(description).samples.in_memory
    results = each(
        function,
        items,
        threaded=in_memory and analysis.accounting.used > _THREADED_ROWS,
    )
    with single_threaded_blas():
        return list(with_progress(results, description, len(items)))


def refit_on(analysis: Analysis, multiplier: Array) -> Maximum:
    """Fit the same model to reweighted rows, tuning any penalty afresh."""
    data = analysis.rows_for("A refit")
    estimate = analysis.estimate
    specification = analysis.specification
    is_ordinary = specification.penalty is None and estimate.separation is None
    is_ordinary = is_ordinary and estimate.inverse_root is None
    if is_ordinary and data.problem.rows == analysis.accounting.used:
        # Usually the fit's own basis serves, and its estimate and information are a close start.
        plain = analysis.likelihood("A refit")
        rows = plain.data.whole("A refit").reweighted(multiplier)
        if plain.model.outcome_totals(rows).all():
            solution = _NEARBY.maximize(
                replace(plain, data=InMemory(rows)), estimate.theta, estimate.information
            )
            if solution.converged and flat_directions(solution) is None:
                return replace(
                    estimate,
                    solution=solution,
                    loglik=solution.loglik,
                    information=solution.information,
                )
    rows = data.samples.whole("A refit").rows.reweighted(multiplier)
    return estimate_for(
        specification.for_refits(),
        Problem.of(
            data.problem.model,
            rows,
            data.problem.intercept,
            shortcuts=not specification.folds_sampled_rows,
        ),
    )
