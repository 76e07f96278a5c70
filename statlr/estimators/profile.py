"""The profile likelihood of a linear function of the coefficients: plain, penalised or separated."""

import math

import numpy as np

from statlr.arrays import Array
from statlr.errors import ConvergenceError
from statlr.estimators.held import HeldMaxima
from statlr.estimators.local_maxima import local_maxima
from statlr.estimators.maximiser import determined_part, limit_likelihood
from statlr.matrix.linalg import cholesky
from statlr.solvers.base import Solution
from statlr.solvers.restricted import Restricted, axes_keeping

# Leaves an error of about 1e-8 in the log-likelihood.
_TOLERANCE = 1e-4
_CLOSE_ENOUGH = 1e-4
_HOPELESS = 25.0
_MOST_FAILURES = 40


class ProfileLikelihood:
    """The highest likelihood at each value of `functional @ theta`."""

    def __init__(self, maxima: HeldMaxima, functional: Array) -> None:
        self._maxima, maximum, (theta, self._top) = maxima, maxima.maximum, maxima.top
        # The separation, if it makes the function infinite, and what is left of it when that is held.
        remaining = maxima.separation_holding(functional[None])
        separation = None if remaining is maximum.separation else maximum.separation
        self._separation = separation
        self._likelihood = limit = limit_likelihood(maxima.objective, remaining)
        self._whole_functional, self._functional = functional, limit.axes.T @ functional
        self._information, self._first_stride, self._lower_maxima = None, 0.0, []
        if separation is None:
            ways = [maximum.inverse_information @ functional]
            self._scale = math.sqrt(ways[0] @ functional)
            self._information = maximum.free_information
            self._lower_maxima = [
                (determined_part(peak.theta, remaining), peak.loglik)
                for peak in maximum.lower_maxima
            ]
        else:
            finite, theta = theta, maxima.far_out(theta, separation.direction, self._top)
            self._first_stride = abs(functional @ (theta - finite)) / 2
            unbounded = separation.unbounded.directions
            ways = [unbounded @ functional @ unbounded, separation.direction]
            self._scale = float(np.linalg.norm(unbounded @ functional))
        theta, *ways = (determined_part(vector, remaining) for vector in (theta, *ways))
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
        """At a solved value, move to a higher peak of the objective if there is one."""
        theta, loglik = self._solved[value]
        held = Restricted(self._likelihood, theta, self._axes)
        here = Solution([np.zeros(len(theta) - 1)], [loglik], True)
        best = local_maxima(held, here, [*self._maxima.landmarks, *self._peaks_met])[0]
        if best.loglik > loglik:
            self._peaks_met.append(self._likelihood.embed(point := held.embed(best.theta)))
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
                solution = self._maxima.climb(held, held.restrict(self._information), _TOLERANCE)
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
        if self._peaks_met or self._lower_maxima:
            # Each peak has its own curvature, and another's would lead off it.
            local = cholesky(np.asarray(self._likelihood.evaluate(theta, 2).information))
            way = local.solve(self._functional)
            return nearest, theta + (target - nearest) * way / (way @ self._functional)
        ways = [(self._solved[other][0] - theta) / (other - nearest) for other in others[:1]]
        starts = [theta + (target - nearest) * way for way in (*self._ways, *ways)]
        if self._separation is None:
            return nearest, starts[0]
        # Far out, the information vanishes, and Newton's method cannot recover from a bad start.
        heights = [self._likelihood.evaluate(start, 0).loglik for start in starts]
        is_hopeless = not max(heights) > loglik - _HOPELESS
        return nearest, None if is_hopeless else starts[int(np.argmax(heights))]

    def bound(self, side: int, critical: float) -> float:
        """Return where, below (-1) or above (+1) the estimate, the deviance is `critical` squared."""
        if self._separation and self._separation.can_increase(side * self._whole_functional):
            return side * math.inf
        inside, outside = 0.0, math.inf
        last, last_root = 0.0, 0.0
        # The interval takes in every peak that is high enough, and any dips between them.
        for theta, loglik in self._lower_maxima:
            value = float(self._functional @ theta)
            root = math.sqrt(max(2 * (self._top - loglik), 0))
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
            if is_root or outside - inside < 1e-10 * inside:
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
