"""Newton's method with a line search."""

import math
from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array
from statlr.matrix.linalg import Symmetric
from statlr.solvers.base import Solution, UpdatedInverse, check_limits, has_stalled, search_line
from statlr.solvers.feasible import feasible_start, valid_step
from statlr.solvers.objective import Curved

_DEFAULT_LIMIT = 300
# A log-likelihood this near zero shows complete separation.
PERFECT = 1e-4
_SLOWEST_RATE, _LONG_STEP = 0.7, 0.3


@dataclass(frozen=True)
class Newton:
    """Newton's method, the default solver.

    Pass it to a model function as `method=` to change its settings. Each iteration moves the
    coefficients b by the step below, which is shortened if it would lower the likelihood. The score
    is the gradient of the log-likelihood, and the information is minus its matrix of second
    derivatives:

        b += inverse(information(b)) @ score(b)

    Parameters
    ----------
    max_iter : int, default=None
        Stop after this many iterations, and return the fit as it then is, with a warning. If None,
        a fit that does not converge raises `ConvergenceError`.
    tol : float, default=1e-08
        Converge when the next step moves no standardised coefficient by more than this, nor, in
        small samples, by more than this many standard errors. That step is then taken, which leaves
        only rounding. The standard errors are about this accurate.
    expected : bool, default=False
        Use the expected information, which is Fisher scoring, also called IRLS. Under the logit
        link the steps are the same.

    See Also
    --------
    GradientAscent : A solver that follows the score alone.
    Fit.history : The coefficients at each iteration.

    References
    ----------
    .. [1] McCullagh, P. and Nelder, J. A. (1989). Generalized Linear Models, 2nd edition. Chapman
       and Hall.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> statlr.logit("low ~ lwt", births, method=statlr.Newton(max_iter=20)).converged
    True
    """

    max_iter: int | None = None
    tol: float = 1e-8
    expected: bool = False

    def __post_init__(self) -> None:
        check_limits(self.max_iter, self.tol)

    @property
    def name(self) -> str:
        """The solver's name, as summaries and plots give it.

        Returns
        -------
        str
            "IRLS" with the expected information, and otherwise "Newton".

        Examples
        --------
        >>> import statlr
        >>> statlr.Newton(expected=True).name
        'IRLS'
        """
        return "IRLS" if self.expected else "Newton"

    def maximize(
        self,
        likelihood: Curved,
        start: Array,
        curvature: Symmetric | None = None,
        *,
        height_only: bool = False,
    ) -> Solution:
        """Climb from `start`.

        Given an approximate information in `curvature`, it is updated from the scores for as long
        as that is cheaper than computing it. With `height_only`, the caller wants the supremum
        of the log-likelihood, and neither the exact point nor the information there; `tol` is then
        in standard errors.
        """
        reuse = curvature is not None and (height_only or likelihood.information_cost > 0)
        start = feasible_start(likelihood, start)
        current = likelihood.evaluate(start, 1 if reuse else 2)
        inverse = UpdatedInverse()
        inverse.reset(curvature if current.information is None else current.information)
        path, logliks = [start], [current.loglik]
        previous_size, flat_steps, is_exact = math.inf, 0, likelihood.information_is_hessian
        while math.isfinite(current.loglik):
            free_step = inverse.solve(current.score)
            if (step := valid_step(likelihood, path[-1], current.score, free_step)) is None:
                break
            # Along a boundary, scores alone cannot correct the information.
            reuse = reuse and step is free_step
            decrement = float(current.score @ step)
            size = distance = math.sqrt(max(decrement, 0))
            longest = float(np.abs(step).max(initial=0))
            if not height_only:
                size = max(distance / max(1, abs(current.loglik) / 100), longest)
            settled = size <= self.tol or decrement < 1e-20
            # Long steps that gain nothing mean a flat direction, which the estimator looks into.
            gains_nothing = decrement <= 1e-12 + 1e-15 * abs(current.loglik)
            is_perfect = -PERFECT < current.loglik <= 0 and size > _LONG_STEP and not height_only
            flat_steps = flat_steps + 1 if gains_nothing or is_perfect else 0
            done = settled or flat_steps >= (3 if size > 1e-4 else 20)
            # Wild values can leave more rounding than that. A weighted QR can then take over, unless
            # the information is not the Hessian, and this is the best that can be had.
            stalled = has_stalled(logliks)
            done = done or (stalled and decrement < 1e-8 and not is_exact)
            if done and (height_only or current.information is not None):
                # The last step is taken unchecked, so not if it is a long one along a flat direction.
                if settled and longest < 0.1:
                    path[-1], logliks[-1] = path[-1] + step, current.loglik + decrement / 2
                return Solution(path, logliks, True, current.information, distance)
            if len(path) > (self.max_iter or _DEFAULT_LIMIT) or (stalled and decrement > 1e-6):
                break
            rate = size / previous_size
            # Long steps that do not shrink are on their way to infinity, where curvature is soon stale.
            runs_off = size > _LONG_STEP and rate > _SLOWEST_RATE
            if current.information is not None and not runs_off:
                rate = min(size, 0.1)
            reusable = reuse and _worth_reusing(size, rate, self.tol, likelihood, height_only)
            # A step far beyond the coefficients' own size would land where all weights vanish.
            reach = (5 + 2 * np.abs(path[-1]).max(initial=0)) / max(longest, 1e-300)
            order = 1 if reusable and not done else 2
            found = search_line(likelihood, path[-1], current, step * min(reach, 1), order)
            if found is None:
                break
            step, following = found
            inverse.update(step, current.score - following.score)
            if following.information is not None:
                inverse.reset(following.information, keep_updates=not is_exact)
            current, previous_size = following, size
            path.append(path[-1] + step)
            logliks.append(current.loglik)
        return Solution(path, logliks, False, current.information)


def _worth_reusing(
    size: float, rate: float, tol: float, likelihood: Curved, height_only: bool
) -> bool:
    """Tell whether the next pass should skip the information, if steps shrink by `rate`."""
    cost = likelihood.information_cost
    if rate == 0:
        return height_only or size > tol
    # A wrong guess that the next point is the last would cost the information twice.
    if size * rate * (1 + min(cost, 4) / 4) <= tol:
        return height_only
    if rate > _SLOWEST_RATE:
        return False

    def passes_left(error: float, shrinking_by: float) -> int:
        return max(math.ceil(math.log(tol / error) / math.log(shrinking_by)), 1)

    # The information at a point makes steps shrink by about that point's distance from the top.
    never = passes_left(size * rate, rate)
    now, *later = (
        wait + cost + passes_left(error := size * rate ** (wait + 1), min(error, 0.3))
        for wait in range(never)
    )
    return min([never, *later]) <= now + 0.5
