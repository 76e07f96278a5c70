"""Stochastic gradient ascent over shuffled rows."""

from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array
from statlr.errors import check_positive, checked_seed
from statlr.solvers.base import Solution, check_limits, distance_to_maximum, whitening_axes
from statlr.solvers.objective import Objective

_DEFAULT_LIMIT = 2_000


@dataclass(frozen=True)
class SGD:
    """Stochastic gradient ascent: a solver that steps after each small batch of rows.

    Pass it to a model function as `method=`. It is meant for teaching, and stops near the maximum
    rather than at it. One iteration is one epoch, which takes every row once, in a new order.

    Steps are taken on predictors made orthonormal at the start of each epoch. An epoch that loses
    much ground is undone, and the rate is halved.

    Parameters
    ----------
    seed : int, default=0
        The same seed gives the same shuffles, and so the same fit.
    batch_size : int, default=None
        The rows in each step; 1 is row by row. If None, 32, or a two-hundredth of the rows if that
        is more.
    learning_rate : float, default=None
        The first epoch's step, as a share of the step that a batch alone would call for. Epoch k
        uses `learning_rate / k`. If None, it is set from the batch size.
    max_iter : int, default=None
        Stop after this many epochs, and return the fit as it then is, with a warning. If None, a
        fit that does not converge raises `ConvergenceError`.
    tol : float, default=0.05
        Converge when no coefficient is more than this many standard errors from the maximum.

    See Also
    --------
    GradientAscent : Steps from all rows at once.
    Plots.loss : The loss at each epoch.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ smoke", births, method=statlr.SGD(seed=1))
    >>> fit.coef.round(1).to_dict()
    {'Intercept': -1.1, 'smoke': 0.7}
    """

    seed: int = 0
    batch_size: int | None = None
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float = 0.05

    name = "SGD"

    def __post_init__(self) -> None:
        check_limits(self.max_iter, self.tol)
        if self.batch_size is not None:
            check_positive("batch_size", self.batch_size, whole=True)
        if self.learning_rate is not None:
            check_positive("learning_rate", self.learning_rate)

    def maximize(self, likelihood: Objective, start: Array) -> Solution:
        units = likelihood.units()
        batch_size = min(self.batch_size or max(32, units // 200), units)
        batches = -(-units // batch_size)
        rate = self.learning_rate or min(2 / batches, 1.0)
        shuffler = np.random.default_rng(checked_seed(self.seed))
        current = likelihood.evaluate(start, 2)
        path, logliks = [start], [current.loglik]
        while distance_to_maximum(current) > self.tol:
            if len(path) > (self.max_iter or _DEFAULT_LIMIT):
                return Solution(path, logliks, False)
            axes = whitening_axes(current)
            gain = rate / len(path) * batches * axes @ axes.T
            theta = path[-1]
            for batch in np.array_split(shuffler.permutation(units), batches):
                theta = theta + gain @ likelihood.subset(batch).evaluate(theta, 1).score
            following = likelihood.evaluate(theta, 2)
            if following.loglik >= current.loglik - len(start):
                current = following
            else:
                theta, rate = path[-1], rate / 2
            path.append(theta)
            logliks.append(current.loglik)
        return Solution(path, logliks, True)
