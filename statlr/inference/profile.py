"""The profile likelihood of a linear function of the coefficients: plain, penalised or separated."""

import math
from dataclasses import replace

import numpy as np

from statlr.arrays import Array
from statlr.errors import ConvergenceError, StatlrError
from statlr.estimation.analysis import Analysis, remembered
from statlr.estimation.climb import limit_likelihood
from statlr.estimation.peaks import peaks
from statlr.estimation.start import starting_point
from statlr.likelihood.base import Likelihood
from statlr.likelihood.firth import Firth
from statlr.likelihood.restricted import Restricted, axes_keeping
from statlr.linalg import cholesky
from statlr.solvers.base import Solution
from statlr.solvers.feasible import feasible_step, root_of
from statlr.solvers.newton import Newton
from statlr.solvers.weighted_qr import WeightedQR

# Leaves an error of about 1e-8 in the log-likelihood.
_TOLERANCE = 1e-4
_CLOSE_ENOUGH = 1e-4
_HOPELESS = 25.0
_MOST_FAILURES = 40


def check_likelihood_inference(analysis: Analysis, purpose: str) -> None:
    """Refuse what rests on likelihood ratios, where they are not valid."""
    if not analysis.specification.likelihood_is_valid:
        raise StatlrError(
            f"{purpose} assumes that the likelihood is right, which this fit's weights, penalty or "
            "covariance say it is not. Use Wald's method or the bootstrap."
        )
    if not analysis.estimate.solution.converged:
        raise StatlrError(f"{purpose} needs a fit that has converged; raise or remove max_iter.")


def objective(analysis: Analysis, purpose: str) -> Likelihood:
    """Return the function that the fit maximised."""
    check_likelihood_inference(analysis, purpose)
    plain = analysis.likelihood(purpose).observed()
    return Firth(plain) if analysis.specification.is_firth else plain


def maximum(analysis: Analysis, likelihood: Likelihood) -> tuple[Array, float]:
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
def _other_peaks(analysis: Analysis) -> list[tuple[Array, float]]:
    if not analysis.specification.is_firth:
        return []
    likelihood = objective(analysis, "A profile likelihood")
    theta, top = maximum(analysis, likelihood)
    everywhere = replace(limit_likelihood(analysis.likelihood(), None), inner=likelihood)
    return [
        (own.theta, own.loglik) for own in peaks(everywhere, Solution([theta], [top], True), [])[1:]
    ]


@remembered
def _landmarks(analysis: Analysis) -> list[Array]:
    """Return the points near which a held Firth fit may have a peak: no slopes, and each free peak."""
    if not analysis.specification.is_firth:
        return []
    start = starting_point(analysis.rows_for().problem, analysis.likelihood())
    return [start, analysis.estimate.theta, *(theta for theta, _ in _other_peaks(analysis))]


def score_statistic(analysis: Analysis, theta: Array) -> float:
    """Return twice what the quadratic approximation at `theta` can gain among valid coefficients."""
    likelihood = analysis.likelihood("A score test")
    _, score, information = likelihood.evaluate(theta, 2)
    step: Array | None = cholesky(np.asarray(information)).solve(score)
    if step is not None and (broken := likelihood.violated(theta + step)) is not None:
        step = feasible_step(likelihood, theta, score, root_of(information), broken)
    return np.nan if step is None else max(float(step @ (2 * score - information @ step)), 0.0)


def _far_out(likelihood: Likelihood, theta: Array, direction: Array, height: float) -> Array:
    """Return a finite point whose likelihood is that of the limit from `theta`."""
    for doublings in range(80):
        point = theta + 2.0**doublings * direction
        if likelihood.evaluate(point, 0).loglik > height - 1e-9 - 1e-13 * abs(height):
            break
    return point


def _climb(analysis: Analysis, held: Restricted, curvature: Array | None, tol: float) -> Solution:
    """Maximise from the origin of `held`, with more care where the information needs it."""
    origin = np.zeros(held.axes.shape[1])
    if analysis.estimate.inverse_root is None or not len(origin):
        solution = Newton(tol=tol).maximize(held, origin, curvature, height_only=True)
        if solution.converged or analysis.specification.is_firth or not len(origin):
            return solution
    return WeightedQR(tol).maximize(held, origin)


class Profile:
    """The highest likelihood at each value of `functional @ theta`."""

    def __init__(self, analysis: Analysis, functional: Array) -> None:
        self._analysis, estimate = analysis, analysis.estimate
        self._likelihood = objective(analysis, "A profile likelihood")
        self._separation = separation = estimate.separation
        self._functional = self._whole_functional = functional
        theta, self._top = maximum(analysis, self._likelihood)
        self._information, self._first_stride = estimate.information, 0.0
        self._is_infinite = separation is not None and bool(separation.unbounded.moves(functional))
        if separation is not None and self._is_infinite:
            finite, theta = (
                theta,
                _far_out(self._likelihood, theta, separation.direction, self._top),
            )
            self._information, self._first_stride = None, abs(functional @ (theta - finite)) / 2
            unbounded = separation.unbounded.directions
            ways = [unbounded @ functional @ unbounded, separation.direction]
            self._scale = float(np.linalg.norm(unbounded @ functional))
        else:
            way = estimate.inverse_information @ functional
            self._scale = math.sqrt(way @ functional)
            if separation is not None:
                self._likelihood = limit = limit_likelihood(
                    analysis.likelihood().observed(), separation
                )
                self._information = limit.restrict(np.asarray(estimate.information))
                theta = separation.unbounded.factor_out(theta)
                theta, way, self._functional = (v[estimate.free] for v in (theta, way, functional))
            ways = [way]
        # Ways to change the value by one, from which the next inner fit starts.
        self._ways = [
            way / gain
            for way in ways
            if abs(gain := way @ self._functional) > 1e-9 * self._scale**2
        ]
        self._axes = axes_keeping(self._functional[None])
        self.centre = float(self._functional @ theta)
        self._solved = {self.centre: (theta, self._top)}
        self._peaks_met: list[Array] = []

    def deviance(self, value: float) -> float:
        """Return twice the fall in the log-likelihood when the function is held at `value`."""
        self._approach(value, math.inf)
        self._takes_higher_peak(value)
        return max(2 * (self._top - self._solved[value][1]), 0.0)

    def _takes_higher_peak(self, value: float) -> bool:
        """At a solved value, move to a higher peak of Firth's objective if there is one."""
        theta, loglik = self._solved[value]
        held = Restricted(self._likelihood, theta, self._axes)
        here = Solution([np.zeros(len(theta) - 1)], [loglik], True)
        best = peaks(held, here, [*_landmarks(self._analysis), *self._peaks_met])[0]
        if best.loglik > loglik:
            self._peaks_met.append(point := held.embed(best.theta))
            self._solved = {value: (point, best.loglik), self.centre: self._solved[self.centre]}
        return best.loglik > loglik

    def _approach(self, value: float, enough: float) -> tuple[float, float]:
        """Move to `value`, or stop on the way if the deviance exceeds `enough`; return both."""
        target, failures = value, 0
        for _ in range(400):
            nearest, start = self._start_for(target)
            solution = None
            if start is not None:
                held = Restricted(self._likelihood, start, self._axes)
                curvature = None if self._information is None else held.restrict(self._information)
                solution = _climb(self._analysis, held, curvature, _TOLERANCE)
            if solution is None or not solution.converged:
                if (failures := failures + (solution is not None)) > _MOST_FAILURES:
                    break
                # Too long a stride: go half way first.
                target = (target + nearest) / 2
                continue
            deviance = max(2 * (self._top - solution.loglik), 0.0)
            self._solved[target] = (held.embed(solution.theta), solution.loglik)
            if target == value or deviance > enough:
                return target, deviance
            further = 3 * target - 2 * nearest
            target = min(further, value) if value > target else max(further, value)
        raise ConvergenceError(f"The profile likelihood could not be maximised at {value:g}.")

    def _start_for(self, target: float) -> tuple[float, Array | None]:
        """Return the nearest value solved, and a start for `target` unless all are hopeless."""
        nearest, *others = sorted(self._solved, key=lambda known: abs(known - target))
        theta, loglik = self._solved[nearest]
        if self._peaks_met or _other_peaks(self._analysis):
            # Each peak has its own curvature, and another's would lead off it.
            local = cholesky(np.asarray(self._analysis.likelihood().evaluate(theta, 2).information))
            way = local.solve(self._functional)
            return nearest, theta + (target - nearest) * way / (way @ self._functional)
        ways = [(self._solved[other][0] - theta) / (other - nearest) for other in others[:1]]
        starts = [theta + (target - nearest) * way for way in (*self._ways, *ways)]
        if not self._is_infinite:
            return nearest, starts[0]
        # Far out, the information vanishes, and Newton's method cannot recover from a bad start.
        heights = [self._likelihood.evaluate(start, 0).loglik for start in starts]
        return nearest, starts[int(np.argmax(heights))] if max(
            heights
        ) > loglik - _HOPELESS else None

    def bound(self, side: int, critical: float) -> float:
        """Return where, below (-1) or above (+1) the estimate, the deviance is `critical` squared."""
        separation = self._separation if self._is_infinite else None
        if separation is not None and separation.can_increase(side * self._whole_functional):
            return side * math.inf
        inside, outside = 0.0, math.inf
        last, last_root = 0.0, 0.0
        # The interval takes in every peak that is high enough, and any dips between them.
        for theta, loglik in _other_peaks(self._analysis):
            value, root = (
                float(self._functional @ theta),
                math.sqrt(max(2 * (self._top - loglik), 0)),
            )
            if root < critical and side * (value - self.centre) > inside:
                inside = last = side * (value - self.centre)
                self._solved[value], last_root = (theta, loglik), root
        distance = inside + max((critical - last_root) * self._scale, self._first_stride)
        # The root of the deviance is nearly linear, so secant steps within the bracket are quick.
        for attempt in range(200):
            reached, deviance = self._approach(self.centre + side * distance, critical**2)
            distance, root = abs(reached - self.centre), math.sqrt(deviance)
            inside, outside = (distance, outside) if root < critical else (inside, distance)
            slope = (root - last_root) / (distance - last) if distance != last else 0
            proposal = distance + (critical - root) / slope if slope > 0 else math.inf
            is_root = abs(root - critical) < _CLOSE_ENOUGH and slope > 0
            if is_root or outside - inside < 1e-6 * inside:
                if not self._takes_higher_peak(reached):
                    return self.centre + side * (proposal if is_root else distance)
                root = math.sqrt(max(2 * (self._top - self._solved[reached][1]), 0))
                inside, outside, proposal = distance, math.inf, 1.1 * distance
            if outside == math.inf and distance > 1e12 * self._scale:
                return side * math.inf
            if outside == math.inf:
                proposal = min(proposal, 2 * distance)
            elif not inside < proposal < outside or attempt % 6 == 5:
                proposal = (inside + outside) / 2
            last, last_root, distance = distance, root, proposal
        raise ConvergenceError("The profile likelihood interval could not be bracketed.")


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
        point = _far_out(plain, limit.embed(point), separation.direction, height)
    return point, max(2 * (top - height), 0.0)


def _held_maximum(
    analysis: Analysis,
    likelihood: Likelihood,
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
        if (solution := _climb(analysis, held, curvature, 1e-6)).converged:
            solution = peaks(held, solution, _landmarks(analysis))[0]
            return held.embed(solution.theta), solution.loglik
    raise ConvergenceError("The model could not be fitted under the hypothesis.")
