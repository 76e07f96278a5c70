"""Maximise a likelihood less the elastic-net penalty: sum of l1 |theta| + l2 theta^2 / 2."""

from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array
from statlr.matrix.linalg import cholesky, root_of
from statlr.solvers.base import Solution, rounding_of
from statlr.solvers.objective import Derivatives, Objective

_LIMIT = 500


@dataclass(frozen=True, eq=False)
class PenaltyWeights:
    l1: Array
    l2: Array

    def at(self, theta: Array) -> float:
        return float(self.l1 @ np.abs(theta) + self.l2 @ theta**2 / 2)


class ProximalNewton:
    """Climbs for one penalty after another, carrying its last score and curvature between them.

    Each step solves the penalised quadratic model exactly. Along a path of penalties that usually
    leaves one pass over the rows for each.
    """

    def __init__(self, likelihood: Objective, start: Array) -> None:
        self._likelihood = likelihood
        self._theta = start
        self._current = likelihood.evaluate(start, 2)
        self._take_curvature(self._current)

    def maximize(self, penalty: PenaltyWeights, tol: float) -> Solution:
        """Stop when the next step would gain less than half of `tol` squared."""
        path, heights = [self._theta], [self._current.loglik - penalty.at(self._theta)]
        previous = np.inf
        for _ in range(_LIMIT):
            target = _best_of_quadratic(self._curvature, self._current.score, self._theta, penalty)
            step = target - self._theta
            bend = float(step @ self._curvature @ step)
            decrement = bend + float(penalty.l2 @ step**2)
            if decrement <= tol**2:
                gain = self._current.score @ step - bend / 2
                height = self._current.loglik + gain - penalty.at(target)
                return Solution([*path[:-1], target], [*heights[:-1], float(height)], True)
            is_slow = decrement > previous / 25
            if not self._move(step, decrement, penalty, 2 if is_slow else 1):
                break
            previous = decrement
            path.append(self._theta)
            heights.append(self._current.loglik - penalty.at(self._theta))
        return Solution(path, heights, False)

    def _move(self, step: Array, decrement: float, penalty: PenaltyWeights, order: int) -> bool:
        height = self._current.loglik - penalty.at(self._theta)
        for halvings in range(50):
            trial = self._likelihood.evaluate(self._theta + step, 2 if halvings else order)
            gain = trial.loglik - penalty.at(self._theta + step) - height
            if gain >= 1e-4 * decrement - rounding_of(height):
                self._learn(step, trial)
                self._theta, self._current = self._theta + step, trial
                return True
            step, decrement = step / 2, decrement / 2
        return False

    def _take_curvature(self, evaluation: Derivatives) -> None:
        self._curvature = np.asarray(evaluation.information)
        if not self._likelihood.is_concave:
            root = root_of(self._curvature)
            self._curvature = root.T @ root

    def _learn(self, step: Array, trial: Derivatives) -> None:
        if trial.information is not None:
            self._take_curvature(trial)
            return
        fall, predicted = self._current.score - trial.score, self._curvature @ step
        if min(step @ fall, step @ predicted) > 1e-14:
            pair = np.array([fall, predicted])
            self._curvature += pair.T / [step @ fall, -step @ predicted] @ pair


def _best_of_quadratic(
    curvature: Array, score: Array, theta: Array, penalty: PenaltyWeights
) -> Array:
    """Maximise the quadratic model less the penalty, by changing the set of non-zero coefficients."""
    # A little damping keeps the system solvable when more coefficients are active than rows allow.
    damping = 1e-9 * curvature.diagonal() + 1e-12
    point, sign = theta.copy(), np.sign(theta)
    active = (point != 0) | (penalty.l1 == 0)

    def slope() -> Array:
        moved = point - theta
        return np.asarray(score - curvature @ moved - damping * moved - penalty.l2 * point)

    for _ in range(100 + 20 * len(theta)):
        moving = np.flatnonzero(active)
        system = curvature[np.ix_(moving, moving)]
        system[np.diag_indices(len(moving))] += (damping + penalty.l2)[moving]
        step = cholesky(system).solve((slope() - penalty.l1 * sign)[moving])
        crossing = ((point[moving] + step) * sign[moving] < 0) & (penalty.l1[moving] > 0)
        if crossing.any():
            shares = -point[moving][crossing] / step[crossing]
            point[moving] += shares.min() * step
            leaving = moving[crossing][shares <= shares.min()]
            point[leaving], active[leaving] = 0, False
            continue
        point[moving] += step
        pull = slope()
        excess = np.where(active, 0, np.abs(pull) - penalty.l1 * (1 + 1e-9))
        entering = np.argsort(-excess)[: min(np.count_nonzero(excess > 0), 10 + len(moving) // 4)]
        if not len(entering):
            break
        active[entering], sign[entering] = True, np.sign(pull[entering])
    return point
