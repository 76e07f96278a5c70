"""Limited-memory BFGS for ridge fits with too many coefficients for an information matrix."""

from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array
from statlr.solvers.base import Solution, UpdatedInverse, search_line
from statlr.solvers.objective import Derivatives, Objective
from statlr.solvers.proximal import PenaltyWeights

_LIMIT = 20_000


@dataclass(frozen=True, eq=False)
class _Ridged:
    inner: Objective
    penalty: PenaltyWeights

    def evaluate(self, theta: Array, order: int) -> Derivatives:
        loglik, score, _ = self.inner.evaluate(theta, 1)
        return Derivatives(loglik - self.penalty.at(theta), score - self.penalty.l2 * theta)


class LimitedMemory:
    """Has the interface of `ProximalNewton`, for penalties with no l1 part."""

    def __init__(self, likelihood: Objective, start: Array, spreads: Array) -> None:
        """`spreads` are the standard deviations of the coefficients' columns."""
        self._likelihood, self._theta, self._variances = likelihood, start, spreads**2

    def maximize(self, penalty: PenaltyWeights, tol: float) -> Solution:
        objective, inverse = _Ridged(self._likelihood, penalty), UpdatedInverse()
        current = objective.evaluate(self._theta, 1)
        start, first_height = self._theta, current.loglik
        inverse.rescale(self._variances * abs(current.loglik) + penalty.l2)
        # The penalty alone bounds the curvature from below, and so the decrement from above.
        least_curvature = np.where(penalty.l2 > 0, penalty.l2, 1.0)
        converged, path, heights = False, [start], [first_height]
        for _ in range(_LIMIT):
            if converged := bool(current.score**2 @ (1 / least_curvature) <= tol**2):
                break
            found = search_line(objective, self._theta, current, inverse.solve(current.score), 1)
            if found is None:
                break
            step, fall = found[0], current.score - found[1].score
            inverse.update(step, fall)
            if step @ fall > 0:
                inverse.rescale(self._variances * (fall**2 @ (1 / self._variances)) / (step @ fall))
            self._theta, current = self._theta + step, found[1]
            path.append(self._theta)
            heights.append(current.loglik)
        return Solution(path, heights, converged)
