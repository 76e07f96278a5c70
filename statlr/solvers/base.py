"""What solvers return, and the line search that they share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from statlr.arrays import Array
from statlr.errors import check_positive
from statlr.matrix.linalg import Symmetric, cholesky
from statlr.solvers.objective import Derivatives, Objective, Scored

_MOST_UPDATES = 20
_NOISE = 1e-8
_PATIENCE = 20


@dataclass(frozen=True, eq=False)
class Solution:
    """The path that a solver took, from its start to where it stopped."""

    path: list[Array]
    logliks: list[float]
    converged: bool
    # At the last point, if the solver had reason to compute it.
    information: Symmetric | None = None
    # In standard errors, from the last point whose score was computed to the maximum.
    distance: float = 0.0

    @property
    def theta(self) -> Array:
        return self.path[-1]

    @property
    def loglik(self) -> float:
        return self.logliks[-1]

    def after(self, earlier: "Solution") -> "Solution":
        """Return this path as the continuation of an earlier one."""
        return replace(self, path=earlier.path + self.path, logliks=earlier.logliks + self.logliks)

    def mapped(self, function: Callable[[Array], Array]) -> "Solution":
        """Return the same path in other coordinates."""
        return replace(self, path=[function(theta) for theta in self.path], information=None)


class Solver(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def max_iter(self) -> int | None:
        """The caller's own limit, at which stopping is no error."""

    @property
    def tol(self) -> float:
        """How many standard errors from the maximum it may stop."""

    def maximize(self, likelihood: Objective, start: Array) -> Solution: ...


def was_cut_short(solver: Solver, solution: Solution) -> bool:
    """Tell whether a solver stopped at the caller's own limit on its iterations."""
    return solver.max_iter is not None and not solution.converged


def check_limits(max_iter: int | None, tol: float) -> None:
    check_positive("tol", tol)
    if max_iter is not None:
        check_positive("max_iter", max_iter, whole=True)


def rounding_of(loglik: float) -> float:
    """Near the maximum, the gain of a step is below this error in the log-likelihood itself."""
    return 1e-13 * abs(loglik) + 1e-11


def has_stalled(logliks: list[float]) -> bool:
    """Tell whether the last many steps found no higher point, and so followed only rounding."""
    earlier, recent = logliks[:-_PATIENCE], logliks[-_PATIENCE:]
    return bool(earlier) and max(recent) <= max(earlier) + rounding_of(logliks[-1])


def search_line(
    likelihood: Scored,
    theta: Array,
    current: Derivatives,
    step: Array,
    order: int,
    noise: float = _NOISE,
    tries: int = 60,
) -> tuple[Array, Derivatives] | None:
    """Halve `step` until it gains enough; return the step taken and the evaluation there."""
    slope = float(current.score @ step)
    for halvings in range(tries):
        trial = likelihood.evaluate(theta + step, order if halvings < 2 else 0)
        gain = trial.loglik - current.loglik
        # Extreme predictors add noise that hides a small gain, which the score still shows.
        is_level = gain > -noise and len(trial.score) and trial.score @ step > -slope / 2
        if gain >= 1e-4 * slope - rounding_of(current.loglik) or is_level:
            return step, trial if halvings < 2 else likelihood.evaluate(theta + step, order)
        step, slope = step / 2, slope / 2
    return None


def whitening_axes(evaluation: Derivatives) -> Array:
    """Return axes in which the information is the identity."""
    assert evaluation.information is not None
    return cholesky(evaluation.information).inverse_root


def distance_to_maximum(evaluation: Derivatives) -> float:
    """Return the root of the Newton decrement: no coefficient is more standard errors away."""
    return float(np.linalg.norm(evaluation.score @ whitening_axes(evaluation)))


class UpdatedInverse:
    """An information matrix, corrected by how the score changed over recent steps (BFGS)."""

    def __init__(self) -> None:
        self._solve: Callable[[Array], Array] = np.asarray
        self._updates: list[tuple[Array, Array, float]] = []

    def reset(self, information: Symmetric | None, *, keep_updates: bool = False) -> None:
        assert information is not None
        # Without damping, rounding in the score would send steps far along flat directions.
        self._solve = cholesky(information, 1e-14).solve
        if not keep_updates:
            self._updates = []

    def rescale(self, diagonal: Array) -> None:
        """Use a diagonal in place of the information."""
        self._solve = lambda score: score / diagonal

    def update(self, step: Array, fall: Array) -> None:
        bend = float(step @ fall)
        if bend > 1e-22:
            self._updates = [*self._updates[1 - _MOST_UPDATES :], (step, fall, bend)]

    def solve(self, score: Array) -> Array:
        shares = []
        for step, fall, bend in reversed(self._updates):
            shares.append(step @ score / bend)
            score = score - shares[-1] * fall
        result = self._solve(score)
        for (step, fall, bend), share in zip(self._updates, reversed(shares), strict=True):
            result = result + (share - fall @ result / bend) * step
        return result
