"""Climbing a likelihood with random effects, adding quadrature nodes until it stops moving."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.likelihood.mixed.marginal import Marginal
from statlr.likelihood.mixed.rules import Laplace, Rule
from statlr.matrix.linalg import Symmetric, try_cholesky
from statlr.solvers.base import Solution, UpdatedInverse, rounding_of, search_line
from statlr.solvers.objective import Derivatives
from statlr.solvers.restricted import Restricted

MOST_ITERATIONS = 600
# The information is taken this near the maximum, in working units, so it is right to about 1e-6.
_LAST_STEP = 2e-6
# Updates that have not found the top in so many steps give way to the true information.
_PATIENCE = 20
# In standard errors.
_APPROACH, _FAR_OUT = 0.1, 0.5
# With small groups, Laplace's approximation leads astray if it is followed for longer.
_LAPLACE_STEPS = 7
_HALVINGS = 16
# A variance parameter near zero is at rest whatever the data say, so a search starts further out.
_NEAR_ZERO = 0.1
# How much more nodes may change the log-likelihood: for each row, and at most.
_SETTLED, _FEW_ROWS, _LOOSEST = 1e-8, 1000, 0.01
# In working units. A variance parameter beyond this is on its way to infinity.
_RUNAWAY = 150


class Top(NamedTuple):
    solution: Solution
    rule: Rule
    # In standard errors: how far the last nodes moved the estimate, if there were no more to add.
    movement: float


def _marginal(held: Restricted) -> Marginal:
    assert isinstance(held.inner, Marginal)
    return held.inner


def _changed(held: Restricted, **changes: Any) -> Restricted:
    return replace(held, inner=replace(_marginal(held), **changes))


def _variance_parameters(held: Restricted, theta: Array) -> Array:
    return theta[_marginal(held).model.layout.size :]


def away_from_zero(held: Restricted) -> Array:
    """Return a start near the origin of `held` at which no free variance is zero."""
    values, move = _variance_parameters(held, held.origin), np.zeros(len(held.origin))
    is_small = _marginal(held).layout.diagonal & (np.abs(values) < _NEAR_ZERO / 2)
    _variance_parameters(held, move)[is_small] = np.copysign(_NEAR_ZERO, values[is_small])
    return np.asarray(held.axes.T @ move)


def rough_information(held: Restricted, point: Array) -> Symmetric:
    information = _changed(held, is_rough=True).evaluate(point, 2).information
    assert information is not None
    return information


def _tempered(held: Restricted, start: Array, first: Derivatives) -> Symmetric:
    """Above its estimate, the likelihood in an SD flattens. So let no first step take off over half."""
    theta, stiffness = held.embed(start), np.zeros(len(held.origin))
    values, scores = (_variance_parameters(held, x) for x in (theta, held.axes @ first.score))
    _variance_parameters(held, stiffness)[:] = (
        2 * np.maximum(-scores * values, 0) / (values**2 + 1e-4)
    )
    assert first.information is not None
    return first.information + Symmetric(np.diag(stiffness)).along(held.axes)


@dataclass
class _Search:
    """Quasi-Newton steps, whose updates carry over from one rule to the next."""

    objective: Restricted
    path: list[Array]
    current: Derivatives
    most_steps: int
    logliks: list[float] = field(default_factory=list)
    inverse: UpdatedInverse = field(default_factory=UpdatedInverse)
    # In standard errors: how far its last nodes moved the estimate, for each effect not yet settled.
    moving: dict[int, float] = field(default_factory=dict)

    @property
    def rule(self) -> Rule:
        return _marginal(self.objective).rule

    @property
    def must_stop(self) -> bool:
        variances = _variance_parameters(self.objective, self.objective.embed(self.path[-1]))
        return len(self.path) > self.most_steps or bool((np.abs(variances) > _RUNAWAY).any())

    def length(self, score: Array) -> float:
        """Return how many standard errors a score would move the estimate."""
        return math.sqrt(max(float(score @ self.inverse.solve(score)), 0))

    def use(self, objective: Restricted, order: int) -> None:
        self.objective, self.current = objective, objective.evaluate(self.path[-1], order)
        if order == 2:
            self.inverse.reset(self.current.information)

    def move(self, step: Array) -> bool:
        here, there = (self.objective.embed(self.path[-1] + move) for move in (0, step))
        variances = _variance_parameters(self.objective, there - here)
        room = 1 + np.abs(_variance_parameters(self.objective, here)).max(initial=0)
        excess = (
            np.abs(step).max() / (1 + np.abs(here).max()),
            np.abs(variances).max(initial=0) / room,
        )
        step = step / max(*excess, 1)
        # Within a standard error of the top, the scores are surer than the heights.
        noise = 0.05 if self.current.score @ step < 1 else 0
        found = search_line(self.objective, self.path[-1], self.current, step, 1, noise, _HALVINGS)
        if found is None or self.must_stop:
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
            elif self.current.information is None and not self.must_stop:
                self.use(self.objective, 2)
                stride, unchecked = 1.0, 0
            else:
                break
        return False

    def add_nodes(self, tolerance: float) -> None:
        """Give each effect nodes until more would change nothing, or there are no more."""
        moving = self.moving
        moving |= {at: math.inf for at in range(len(self.rule.nodes)) if self.rule.finer(at)}
        while growing := [effect for effect in moving if self.rule.finer(effect)]:
            # A rule that is far out is not worth climbing, and a nested one's score would mislead.
            if (doubt := max(moving[effect] for effect in growing)) < _FAR_OUT:
                self.approach(max(doubt / 2, tolerance))
            if self.must_stop or not math.isfinite(self.current.loglik):
                return
            effect = max(growing, key=moving.__getitem__)
            finer = _changed(self.objective, rule=self.rule.finer(effect))
            trial = finer.evaluate(self.path[-1], 1)
            moving[effect] = self.length(trial.score - self.current.score)
            if max(abs(trial.loglik - self.current.loglik), 4 * moving[effect]) < tolerance:
                del moving[effect]
            else:
                self.objective, self.current = finer, trial

    def finish(self) -> bool:
        """Climb until the true information shows a maximum, rather than a saddle."""
        highest = -math.inf
        for _ in range(10):
            if self.approach(1e-7, 2 * _LAST_STEP):
                self.path[-1] = self.solution(converged=True).theta
            self.use(self.objective, 2)
            loglik, score, information = self.current
            if information is None or not math.isfinite(loglik) or self.must_stop:
                break
            step, is_definite = self.inverse.solve(score), try_cholesky(information) is not None
            if is_definite and (np.abs(step).max() <= _LAST_STEP or score @ step < 1e-13):
                return True
            # Where one effect has no variance, turning the others' root changes nothing. The top
            # is then a ring, and is known by there being no way up from it.
            if loglik < highest + 10 * rounding_of(loglik):
                return bool(score @ score < 1e-10 * (1 + np.trace(information.entries)))
            highest = loglik
            if not is_definite:
                upwards = np.linalg.eigh(information.entries)[1][:, 0]
                self.move(np.copysign(_NEAR_ZERO, upwards @ score) * upwards)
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
    rows: int,
    start: Array,
    curvature: Symmetric | None = None,
    *,
    distance: float | None = None,
    most_steps: int = MOST_ITERATIONS,
) -> Top:
    """Maximise a restriction of a `Marginal`, on so many `rows`.

    Given a `distance` in standard errors, the search stops there and finds no information.
    """
    rule = _marginal(held).rule
    # From afar, Laplace's approximation shows the way at a fraction of the cost.
    coarse = held if curvature else _changed(held, rule=Laplace())
    first = _changed(coarse, is_rough=True).evaluate(start, 1 if curvature else 2)
    search = _Search(coarse, [start], Derivatives(*first[:2]), most_steps)
    search.inverse.reset(curvature or _tempered(held, start, first))
    if search.rule != rule:
        search.most_steps = min(most_steps, _LAPLACE_STEPS)
        search.approach(_APPROACH)
        search.most_steps = most_steps
        search.use(held, 1)
    # Each further effect multiplies the cost of a node.
    tolerance = _SETTLED * max(rows, _FEW_ROWS) * 10 ** (len(rule.nodes) - 1)
    tolerance = min(tolerance * (1 if distance is None else 10), _LOOSEST)
    while True:
        if rule.can_grow:
            search.add_nodes(tolerance)
        checked = search.current.loglik
        converged = search.finish() if distance is None else search.approach(distance)
        # What looked like the top may have been a saddle, and the real one need more nodes.
        if not (converged and rule.can_grow and search.current.loglik > checked + _APPROACH):
            movement = max(search.moving.values(), default=0.0) if converged else 0.0
            return Top(search.solution(converged), search.rule, movement)
