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
    """A solver that climbs along the gradient of the log-likelihood.

    Pass it to a model function as `method=`. It reaches the same estimates as Newton's method in
    more iterations, and is meant for teaching. Each iteration moves the coefficients b along the
    score, which is the gradient summed over rows, not averaged:

        b += learning_rate * score(b)

    Parameters
    ----------
    learning_rate : float, default=None
        If given, the textbook method: start at zero and take that step, on the predictors as they
        are. If None, the predictors are made orthonormal first, and each step's length comes from
        the last two scores (Barzilai and Borwein's rule) and a line search.
    max_iter : int, default=None
        Stop after this many iterations, and return the fit as it then is, with a warning. If None,
        a fit that does not converge raises `ConvergenceError`.
    tol : float, default=1e-09
        Converge when no coefficient is more than this many standard errors from the maximum.

    See Also
    --------
    Newton : The default solver, which is faster.
    SGD : Steps from a few rows at a time.
    Fit.score_at : The score at any coefficients.

    References
    ----------
    .. [1] Barzilai, J. and Borwein, J. M. (1988). Two-point step size gradient methods. IMA Journal
       of Numerical Analysis 8, 141-148.

    Examples
    --------
    >>> import statlr
    >>> data = statlr.datasets.simulate(200, coef=[-0.5, 1, -2])
    >>> solver = statlr.GradientAscent(learning_rate=0.02)
    >>> statlr.logit("y ~ x1 + x2", data, method=solver).coef.round(2).to_dict()
    {'Intercept': -0.42, 'x1': 0.83, 'x2': -2.16}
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
        solution = self._climb(whitened, np.zeros(len(start)), np.eye(len(start)))
        return solution.mapped(whitened.embed)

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
