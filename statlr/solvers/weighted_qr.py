"""Newton's method on a root of the information, for where the information itself is lost to rounding."""

from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array
from statlr.matrix.linalg import inverse_root_of
from statlr.solvers.base import Solution, has_stalled, search_line
from statlr.solvers.feasible import feasible_start, valid_step
from statlr.solvers.objective import Objective

_LIMIT = 200
# Wild values can leave this much noise in a log-likelihood; steps are then judged by the score.
_NOISE = 1e-3
_NEAR, _PATIENCE = 1e-4, 5


@dataclass(frozen=True)
class WeightedQR:
    """Climbs until a step would gain less than half of `tol` squared, or rounding is all that is left."""

    tol: float = 1e-8

    name = "Newton"
    max_iter = None

    def maximize(self, likelihood: Objective, start: Array) -> Solution:
        start = feasible_start(likelihood, start)
        current = likelihood.evaluate(start, 1)
        path, logliks = [start], [current.loglik]
        volume, decrement, steady = np.inf, np.inf, 0
        while np.isfinite(current.loglik) and len(path) <= _LIMIT:
            axes = inverse_root_of(root := likelihood.information_root(path[-1]))
            whitened = current.score @ axes
            # Rounding in the score would send a step far along a direction with no information.
            rounding = 1e-15 * max(1, abs(current.loglik)) * np.abs(axes).sum(axis=0)
            whitened[np.abs(whitened) < rounding] = 0
            step = valid_step(likelihood, path[-1], current.score, axes @ whitened, root)
            if step is None:
                break
            decrement = abs(float(current.score @ step))
            earlier, volume = volume, float(np.linalg.slogdet(axes)[1])
            # While a wild row is losing its weight, it can hide a gain behind a tiny decrement.
            steady = steady + 1 if abs(volume - earlier) < 0.01 and decrement < _NEAR else 0
            if steady >= (1 if decrement <= self.tol**2 else _PATIENCE):
                break
            if decrement > 1e-6 and has_stalled(logliks):
                break
            noise = _NOISE if decrement < _NOISE else 0
            found = search_line(likelihood, path[-1], current, step, 1, noise)
            if found is None:
                break
            current = found[1]
            path.append(path[-1] + found[0])
            logliks.append(current.loglik)
        return Solution(path, logliks, bool(decrement < _NEAR))
