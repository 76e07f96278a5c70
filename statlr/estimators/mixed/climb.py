"""Climbing a likelihood with random effects, adding quadrature nodes until it stops moving."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.likelihood.mixed.marginal import Marginal
from statlr.likelihood.mixed.rules import Rule
from statlr.matrix.linalg import Symmetric, try_cholesky
from statlr.solvers.base import Solution, UpdatedInverse, search_line
from statlr.solvers.objective import Derivatives
from statlr.solvers.restricted import Restricted

MOST_ITERATIONS = 400
# The information is taken this near the maximum, in working units, so it is right to about 1e-6.
_LAST_STEP = 2e-6
# Updates that have not found the top in so many steps give way to the true information.
_PATIENCE = 20
_APPROACH = 0.1
# A variance parameter near zero is at rest whatever the data say, so a search starts further out.
_NEAR_ZERO = 0.1
# In standard errors and in log-likelihood, for up to so many rows.
_SETTLED, _ROWS = 1e-4, 10_000


class Top(NamedTuple):
    solution: Solution
    rule: Rule
    # In standard errors: how far the last nodes moved the estimate, if there were no more to add.
    movement: float


def _changed(held: Restricted, **changes: Any) -> Restricted:
    assert isinstance(held.inner, Marginal)
    return replace(held, inner=replace(held.inner, **changes))


def away_from_zero(held: Restricted) -> Array:
    """Return a start near the origin of `held` at which no free variance is zero."""
    assert isinstance(held.inner, Marginal)
    layout, move = held.inner.layout, np.zeros(held.inner.size)
    values = held.origin[len(move) - layout.size :]
    is_small = layout.diagonal & (np.abs(values) < _NEAR_ZERO / 2)
    move[len(move) - layout.size :] = is_small * np.copysign(_NEAR_ZERO, values)
    return np.asarray(held.axes.T @ move)


def rough_information(held: Restricted, point: Array) -> Symmetric:
    information = _changed(held, is_rough=True).evaluate(point, 2).information
    assert information is not None
    return information


@dataclass
class _Search:
    """Quasi-Newton steps, whose updates carry over from one rule to the next."""

    objective: Restricted
    path: list[Array]
    current: Derivatives
    most_steps: int
    logliks: list[float] = field(default_factory=list)
    inverse: UpdatedInverse = field(default_factory=UpdatedInverse)

    def length(self, score: Array) -> float:
        """Return how many standard errors a score would move the estimate."""
        return math.sqrt(max(float(score @ self.inverse.solve(score)), 0))

    def use(self, objective: Restricted, order: int) -> None:
        self.objective, self.current = objective, objective.evaluate(self.path[-1], order)
        if order == 2:
            self.inverse.reset(self.current.information)

    def move(self, step: Array) -> bool:
        step = step * min((1 + np.abs(self.path[-1]).max()) / np.abs(step).max(), 1)
        # Within a standard error of the top, the scores are surer than the heights.
        noise = 0.05 if self.current.score @ step < 1 else 0
        found = search_line(self.objective, self.path[-1], self.current, step, 1, noise)
        if found is None or len(self.path) > self.most_steps:
            return False
        self.inverse.update(found[0], self.current.score - found[1].score)
        self.path.append(self.path[-1] + found[0])
        self.logliks.append(self.current.loglik)
        self.current = found[1]
        return True

    def approach(self, distance: float, longest: float = 0.0) -> bool:
        """Climb until the top is `distance` standard errors away, or `longest` in any parameter."""
        stride, unchecked = 1.0, 0
        while math.isfinite(self.current.loglik):
            step, before = self.inverse.solve(self.current.score), self.current.score
            if before @ step <= distance**2 or np.abs(step).max() <= longest:
                return True
            if unchecked < _PATIENCE and self.move(stride * step):
                # Where the likelihood curves upwards, updates learn nothing and steps stay short.
                stride = 2 * stride if self.current.score @ step >= before @ step else 1.0
                unchecked += 1
            elif self.current.information is None and len(self.path) <= self.most_steps:
                self.use(self.objective, 2)
                stride, unchecked = 1.0, 0
            else:
                break
        return False

    def finish(self, longest: float) -> bool:
        """Climb until the true information shows a maximum, rather than a saddle."""
        for _ in range(10):
            is_level = self.approach(1e-7, longest / 4)
            self.use(self.objective, 2)
            if not is_level:
                break
            information, step = self.current.information, self.inverse.solve(self.current.score)
            assert information is not None
            # A direction that is flat but for the error of the differences is no way up.
            if (
                try_cholesky(information, 1e-6 * np.abs(information.entries.diagonal()) + 1e-7)
                is None
            ):
                upwards = np.linalg.eigh(information.entries)[1][:, 0]
                if not self.move(np.copysign(_NEAR_ZERO, upwards @ self.current.score) * upwards):
                    break
            elif np.abs(step).max(initial=0) <= longest or self.current.score @ step < 1e-13:
                return True
        return False

    def solution(self, converged: bool) -> Solution:
        loglik, score, information = self.current
        step = self.inverse.solve(score)
        # The last step is taken unchecked, so not if it is a long one along a flat direction.
        step = step * (converged and np.abs(step).max(initial=0) < 0.01)
        path, logliks = (
            [*self.path[:-1], self.path[-1] + step],
            [*self.logliks, loglik + score @ step / 2],
        )
        return Solution(path, logliks, converged, information, self.length(score))


def climb(
    held: Restricted,
    rules: Sequence[Rule],
    rows: int,
    start: Array,
    curvature: Symmetric | None = None,
    *,
    distance: float | None = None,
    most_steps: int = MOST_ITERATIONS,
) -> Top:
    """Maximise a restriction of a `Marginal`, under the first of `rules` that the last confirms.

    Given a `distance` in standard errors, the search stops there and finds no information.
    """
    objective = _changed(held, rule=rules[0], is_rough=True)
    first = objective.evaluate(start, 2 if curvature is None else 1)
    search = _Search(
        _changed(objective, is_rough=False), [start], Derivatives(*first[:2]), most_steps
    )
    search.inverse.reset(curvature or first.information)
    settled = _SETTLED * max(rows / _ROWS, 1) * (1 if distance is None else 10)
    at, movement, near = 0, 0.0, _APPROACH
    while True:
        while at + 1 < len(rules) and search.approach(near):
            before, at = search.current, at + 1
            search.use(_changed(held, rule=rules[at]), 1)
            movement = search.length(search.current.score - before.score)
            change = abs(search.current.loglik - before.loglik)
            if change < settled and movement < math.sqrt(settled * _SETTLED):
                movement = 0.0
                break
            near = min(max(movement / 10, 1e-4), _APPROACH)
        checked = search.current.loglik
        converged = search.finish(_LAST_STEP) if distance is None else search.approach(distance)
        # What looked like the top may have been a saddle, and the real one need more nodes.
        if (
            not converged
            or at + 1 == len(rules)
            or search.current.loglik < checked + 2 * _APPROACH**2
        ):
            return Top(search.solution(converged), rules[at], movement)
