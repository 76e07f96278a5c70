"""Gradient ascent: self-tuning, or with the textbook's fixed step."""

import math
from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array
from statlr.errors import ConvergenceError, check_positive
from statlr.solvers.base import (
    Solution,
    check_limits,
    distance_to_maximum,
    search_line,
    whitening_axes,
)
from statlr.solvers.objective import Objective
from statlr.solvers.restricted import Restricted

_DEFAULT_LIMIT = 50_000


@dataclass(frozen=True)
class GradientAscent:
    """Climb along the score.

    Parameters
    ----------
    learning_rate
        If given, the textbook method: start at zero and repeat
        `coef += learning_rate * score_at(coef)`, on the predictors as they are. The score is a
        sum over rows, not a mean. If not, the predictors are made orthonormal first, and each
        step's length comes from the last two scores (Barzilai-Borwein) and a line search.
    max_iter
        Stop after this many iterations, and return the fit as it then is.
    tol
        Converge when no coefficient is more than this many standard errors from the maximum.
    """

    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float = 1e-9

    name = "gradient ascent"

    def __post_init__(self) -> None:
        check_limits(self.max_iter, self.tol)
        if self.learning_rate is not None:
            check_positive("learning_rate", self.learning_rate)

    def maximize(self, likelihood: Objective, start: Array) -> Solution:
        axes = whitening_axes(likelihood.evaluate(start, 2))
        if self.learning_rate is not None:
            return self._climb(likelihood, start, axes)
        whitened = Restricted(likelihood, start, axes)
        return self._climb(whitened, np.zeros(len(start)), np.eye(len(start))).mapped(
            whitened.embed
        )

    def _climb(self, likelihood: Objective, start: Array, axes: Array) -> Solution:
        current = likelihood.evaluate(start, 1)
        path, logliks = [start], [current.loglik]
        rate = self.learning_rate or 1.0
        # The score, whitened as at the start, says cheaply when the exact distance is worth finding.
        check_below = self.tol
        while True:
            if np.linalg.norm(current.score @ axes) <= check_below:
                if distance_to_maximum(likelihood.evaluate(path[-1], 2)) <= self.tol:
                    return Solution(path, logliks, True)
                check_below /= 2
            if len(path) > (self.max_iter or _DEFAULT_LIMIT):
                return Solution(path, logliks, False)
            step = rate * current.score
            if self.learning_rate is not None:
                current = likelihood.evaluate(path[-1] + step, 1)
                if not math.isfinite(current.loglik):
                    raise ConvergenceError(
                        f"learning_rate={rate:g} is too large: the steps diverge."
                    )
            elif found := search_line(likelihood, path[-1], current, step, 1):
                step, fall, current = found[0], current.score - found[1].score, found[1]
                rate = float(step @ fall / (fall @ fall)) if step @ fall > 0 else 2 * rate
            else:
                return Solution(path, logliks, False)
            path.append(path[-1] + step)
            logliks.append(current.loglik)
