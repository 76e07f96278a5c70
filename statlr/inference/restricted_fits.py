"""The fit's own objective, maximised again under a linear hypothesis."""

from dataclasses import replace

import numpy as np

from statlr.arrays import Array
from statlr.errors import ConvergenceError, StatlrError
from statlr.estimators.analysis import Analysis, remembered
from statlr.estimators.climb import limit_likelihood
from statlr.estimators.peaks import free_peaks, peaks
from statlr.estimators.start import starting_point
from statlr.likelihood.firth import Firth
from statlr.matrix.linalg import cholesky
from statlr.solvers.base import Solution
from statlr.solvers.feasible import feasible_step, root_of
from statlr.solvers.newton import Newton
from statlr.solvers.objective import Objective
from statlr.solvers.restricted import Restricted, axes_keeping
from statlr.solvers.weighted_qr import WeightedQR

_LONG_REST = 100


def check_likelihood_inference(analysis: Analysis, purpose: str) -> None:
    """Refuse what rests on likelihood ratios, where they are not valid."""
    if not analysis.specification.likelihood_is_valid:
        raise StatlrError(
            f"{purpose} assumes that the likelihood is right, which this fit's weights, penalty or "
            "covariance say it is not. Use Wald's method or the bootstrap."
        )
    if not analysis.estimate.solution.converged:
        raise StatlrError(f"{purpose} needs a fit that has converged; raise or remove max_iter.")


def objective(analysis: Analysis, purpose: str) -> Objective:
    """Return the function that the fit maximised."""
    check_likelihood_inference(analysis, purpose)
    plain = analysis.likelihood(purpose).observed()
    return Firth(plain) if analysis.specification.is_firth else plain


def maximum(analysis: Analysis, likelihood: Objective) -> tuple[Array, float]:
    """Return the top of the objective, finishing the climb if the solver only came near it."""
    estimate = analysis.estimate
    if isinstance(analysis.specification.solver, Newton) or not len(estimate.free):
        return estimate.theta, estimate.solution.loglik
    if estimate.separation is None:
        top = Newton().maximize(likelihood, estimate.theta)
        return top.theta, top.loglik
    limit = limit_likelihood(analysis.likelihood(), estimate.separation)
    top = Newton().maximize(
        limit, estimate.separation.unbounded.factor_out(estimate.theta)[estimate.free]
    )
    return limit.embed(top.theta), top.loglik


@remembered
def other_peaks(analysis: Analysis) -> list[tuple[Array, float]]:
    if not analysis.specification.is_firth:
        return []
    likelihood = objective(analysis, "A profile likelihood")
    theta, top = maximum(analysis, likelihood)
    found = free_peaks(likelihood, Solution([theta], [top], True), [])
    return [(own.theta, own.loglik) for own in found[1:]]


@remembered
def landmarks(analysis: Analysis) -> list[Array]:
    """Return the points near which a held Firth fit may have a peak: no slopes, and each free peak."""
    if not analysis.specification.is_firth:
        return []
    start = starting_point(analysis.rows_for().problem, analysis.likelihood())
    return [start, analysis.estimate.theta, *(theta for theta, _ in other_peaks(analysis))]


def score_statistic(analysis: Analysis, theta: Array) -> float:
    """Return twice what the quadratic approximation at `theta` can gain among valid coefficients."""
    likelihood = analysis.likelihood("A score test")
    _, score, information = likelihood.evaluate(theta, 2)
    step: Array | None = cholesky(np.asarray(information)).solve(score)
    if step is not None and (broken := likelihood.violated(theta + step)) is not None:
        step = feasible_step(likelihood, theta, score, root_of(information), broken)
    return np.nan if step is None else max(float(step @ (2 * score - information @ step)), 0.0)


def far_out(likelihood: Objective, theta: Array, direction: Array, height: float) -> Array:
    """Return a finite point whose likelihood is that of the limit from `theta`."""
    for doublings in range(80):
        point = theta + 2.0**doublings * direction
        if likelihood.evaluate(point, 0).loglik > height - 1e-9 - 1e-13 * abs(height):
            break
    return point


def climb(analysis: Analysis, held: Restricted, curvature: Array | None, tol: float) -> Solution:
    """Maximise from the origin of `held`, with more care where the information needs it."""
    origin = np.zeros(held.axes.shape[1])
    quick = None
    if analysis.estimate.inverse_root is None or not len(origin):
        quick = Newton(tol=tol).maximize(held, origin, curvature, height_only=True)
        if quick.converged or analysis.specification.is_firth or not len(origin):
            return quick
    careful = WeightedQR(tol).maximize(held, origin)
    # If the careful climb finds only rounding to follow, the quick one's long rest was the top.
    if not careful.converged and quick is not None and len(quick.logliks) > _LONG_REST:
        return replace(quick, converged=bool(np.ptp(quick.logliks[-_LONG_REST:]) < 1e-8))
    return careful


def constrained_maximum(
    analysis: Analysis, functionals: Array, values: Array | None = None
) -> tuple[Array, float]:
    """Hold independent linear functions at `values`, or zero; return the top and twice its fall."""
    likelihood = objective(analysis, "A likelihood-ratio or score test")
    estimate, problem = analysis.estimate, analysis.rows_for().problem
    theta, top = maximum(analysis, likelihood)
    if not len(functionals):
        return theta, 0.0
    separation, plain = estimate.separation, analysis.likelihood().observed()
    start = starting_point(problem, plain)
    values = np.zeros(len(functionals)) if values is None else values
    if separation is None:
        point, height = _held_maximum(
            analysis, likelihood, functionals, values, start, (theta, estimate.information)
        )
    elif separation.unbounded.moves(functionals).any():
        point, height = _held_maximum(analysis, likelihood, functionals, values, start, None)
    else:
        # The hypothesis leaves the separation as it is, so its top is in the same limit.
        limit = limit_likelihood(plain, separation)
        start, theta = (separation.unbounded.factor_out(v)[estimate.free] for v in (start, theta))
        fitted = theta, limit.restrict(np.asarray(estimate.information))
        point, height = _held_maximum(
            analysis, limit, functionals[:, estimate.free], values, start, fitted
        )
        point = far_out(plain, limit.embed(point), separation.direction, height)
    return point, max(2 * (top - height), 0.0)


def _held_maximum(
    analysis: Analysis,
    likelihood: Objective,
    functionals: Array,
    values: Array,
    plain_start: Array,
    fitted: tuple[Array, Array | None] | None,
) -> tuple[Array, float]:
    """Climb under a hypothesis. `fitted` is the free maximum and its information, if finite."""
    axes, triangle = np.linalg.qr(functionals.T)
    target = np.linalg.solve(triangle.T, values)
    starts: list[tuple[Array, Array | None]] = [
        (plain_start + axes @ (target - plain_start @ axes), None)
    ]
    if fitted is not None:
        # The quadratic approximation is the better start unless the hypothesis is far from true.
        theta, information = fitted
        ways = analysis.estimate.inverse_information
        ways = ways[np.ix_(analysis.estimate.free, analysis.estimate.free)] @ axes
        shares = cholesky(axes.T @ ways).solve(target - theta @ axes)
        near = theta + ways @ shares
        starts.append((near + axes @ (target - near @ axes), information))
    for start, information in sorted(
        starts, key=lambda own: -likelihood.evaluate(own[0], 0).loglik
    ):
        held = Restricted(likelihood, start, axes_keeping(functionals))
        curvature = None if information is None else held.restrict(information)
        if (solution := climb(analysis, held, curvature, 1e-6)).converged:
            solution = peaks(held, solution, landmarks(analysis))[0]
            return held.embed(solution.theta), solution.loglik
    raise ConvergenceError("The model could not be fitted under the hypothesis.")
