"""From a problem with random effects to its estimate."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from statlr.arrays import Array
from statlr.errors import ConvergenceError
from statlr.estimators.maximiser import determined_part, limit_likelihood
from statlr.estimators.maximum import Maximum
from statlr.estimators.mixed.climb import MOST_ITERATIONS, Top, climb
from statlr.estimators.mixed.estimate import MixedEstimate, Modes
from statlr.estimators.mixed.identification import (
    check_distinct_variances,
    check_outcomes_vary,
    orthonormalising,
)
from statlr.estimators.mixed.integration import rule_for
from statlr.estimators.problem import Problem, in_basis
from statlr.estimators.separation import Separation, Subspace
from statlr.estimators.solve import solve
from statlr.families.links import Link
from statlr.likelihood.mixed.integrand import Integrand, Mode
from statlr.likelihood.mixed.layout import RandomLayout
from statlr.likelihood.mixed.marginal import EXACT, Marginal
from statlr.likelihood.mixed.pieces import Arrangement, cut_into_pieces
from statlr.matrix.linalg import cholesky
from statlr.model_frame.groupings import Grouping
from statlr.parallel import blas_for, reuse_freed_memory, single_threaded_blas
from statlr.solvers.base import Solution
from statlr.solvers.newton import Newton

# In working units, where one is an effect as large as the link's own spread.
_ZERO, _FIRST_SD, _FIRST_SLOPE_SD = 1e-5, 0.7, 0.4
WIDE_SD = 3.0
# In standard errors: how near a second maximum is found, to tell whether it is the higher.
_PROBE = 0.03
# Coefficients within groups are about so much larger than those that ignore an SD of `_FIRST_SD`.
_UNDILUTED = 1.08
_ROUGHLY = Newton(tol=1e-3)
# In standard errors: how far the last nodes that there are may still move an estimate.
_UNSETTLED = 0.1
# In working units. At such SDs an approximate likelihood has maxima that the true one lacks.
_BEYOND_APPROXIMATION = 15


@dataclass(frozen=True, eq=False)
class MixedProblem:
    """All that a maximum is sought in, whether it is free or held."""

    plain: Problem
    marginal: Marginal
    # The effects that are factored densely, for which BLAS may need its threads.
    dense_effects: int

    def modes(self, estimate: MixedEstimate, counts: Sequence[int]) -> Modes:
        """`counts` are the groups in each grouping. One with no rows here keeps its prior."""
        layout, root = estimate.layout, estimate.root

        def by_cell(integrand: Integrand, mode: Mode) -> list[tuple[Array, Array, Array]]:
            ordered = root[:, integrand.piece.order]
            variances = np.einsum("ja,jb,abc->jc", ordered, ordered, mode.factor.covariance())
            return [(integrand.piece.groups, ordered @ mode.point.by_cell, np.sqrt(variances))]

        marginal = replace(self.marginal.with_own_starts(), model=estimate.joint.model)
        with blas_for(self.dense_effects):
            found = marginal.at_modes(estimate.joint.theta, EXACT, by_cell)
        groups, values, sds = map(np.hstack, zip(*found, strict=True))
        modes = Modes([], [])
        for at, number in enumerate(layout.grouping):
            codes = groups[number]
            modes.values.append(np.zeros(max(counts[number], codes.max() + 1)))
            modes.sds.append(np.full(len(modes.values[at]), np.linalg.norm(root[at])))
            modes.values[at][codes], modes.sds[at][codes] = values[at], sds[at]
        return modes


def maximise(
    problem: Problem,
    groupings: Sequence[Grouping],
    link: Link,
    nodes: int | None,
    max_iter: int | None = None,
) -> tuple[MixedEstimate, MixedProblem]:
    """Fit without the effects first. That settles the rank and any separation, which are the same."""
    reuse_freed_memory()
    names, data = [grouping.name for grouping in groupings], problem.data
    with single_threaded_blas():
        effects = np.array([len(grouping.effects) for grouping in groupings])
        predictors = problem.model.family.predictors if problem.model.has_reference else 1
        arrangement = Arrangement([0], [])
        if len(names) > 1:
            codes = data.whole("More than one grouping").groupings
            arrangement = Arrangement.of(
                [codes[name] for name in names], names, predictors * effects
            )
        check_outcomes_vary(groupings, data)
        to_design = orthonormalising(groupings, data, problem.outcome_totals.sum())
        check_distinct_variances(groupings, data, to_design)
        layout = RandomLayout.of(groupings, predictors, to_design)
        rule = rule_for(layout, arrangement.nesting is not None, nodes)
    if arrangement.dense_effects:
        # SciPy's BLAS must be loaded before it can be held to one thread.
        importlib.import_module("scipy.linalg")
    plain = solve(problem, _ROUGHLY)
    model = replace(plain.model, direction=None, expected_information=False)
    with blas_for(max(plain.rank, arrangement.dense_effects)):
        cut = partial(cut_into_pieces, model, names=names, layout=layout, arrangement=arrangement)
        pieces = in_basis(data, plain.coordinates.basis).map(cut)
        marginal = Marginal(model, layout, pieces, rule, _difference_axes(plain, problem))
        mixed = MixedProblem(problem, marginal, arrangement.dense_effects)
        return _estimate(mixed, plain, link, max_iter)


def _difference_axes(plain: Maximum, problem: Problem) -> Array:
    """Return uncorrelated directions, each too short to move a row that matters by much."""
    assert plain.information is not None
    axes = cholesky(plain.information, 1e-12).inverse_root.T * np.sqrt(problem.outcome_totals.sum())
    return np.asarray(axes / np.abs(axes).max(axis=1, keepdims=True, initial=1))


def _estimate(
    mixed: MixedProblem, plain: Maximum, link: Link, max_iter: int | None
) -> tuple[MixedEstimate, MixedProblem]:
    layout, separation = mixed.marginal.layout, plain.separation
    if separation is not None:
        directions = np.pad(separation.unbounded.directions, ((0, 0), (0, layout.size)))
        unbounded = Subspace(directions, separation.unbounded.pivots)
        direction = np.pad(separation.direction, (0, layout.size))
        separation = Separation(unbounded, direction, separation.constraints)
    limit = limit_likelihood(mixed.marginal, separation)
    spread = float(np.ptp(link.quantile(np.array([0.25, 0.75])))) / np.log(9)

    def from_start(coefficients: Array, variances: Array, distance: float | None = None) -> Top:
        start = determined_part(np.r_[coefficients, variances], separation)
        return climb(
            limit,
            mixed.plain.rows,
            start,
            distance=distance,
            most_steps=max_iter or MOST_ITERATIONS,
        )

    top = _highest(from_start, plain, layout, spread)
    largest = np.abs(top.solution.theta[-layout.size :]).max() / spread
    is_trusted = top.rule.can_grow and not top.movement
    if top.solution.converged:
        if top.movement > _UNSETTLED or (largest > _BEYOND_APPROXIMATION and not is_trusted):
            raise ConvergenceError(_failure(largest, link))
    elif not max_iter:
        raise ConvergenceError(_failure(largest, link))
    solution = _on_boundary(top.solution.mapped(limit.embed), layout.size)
    assert top.solution.information is not None
    joint = Maximum(
        replace(mixed.marginal.model, direction=plain.model.direction),
        replace(plain.coordinates, extra=layout.size),
        solution,
        solution.loglik,
        top.solution.information.along(limit.axes.T),
        separation,
    )
    mixed = replace(mixed, marginal=replace(mixed.marginal, rule=top.rule))
    return MixedEstimate(joint, layout, max(top.rule.nodes), top.movement), mixed


def _highest(
    from_start: Callable[..., Top], plain: Maximum, layout: RandomLayout, spread: float
) -> Top:
    """Climb from moderate variances, and again from wherever a higher maximum may lie."""
    is_first = layout.column == layout.column[layout.grouping.searchsorted(layout.grouping)]
    moderate = layout.pull(np.diag(spread * np.where(is_first, _FIRST_SD, _FIRST_SLOPE_SD)))
    top = from_start(_UNDILUTED * plain.theta, moderate)
    if not top.solution.converged:
        return top
    variances = top.solution.theta[-layout.size :]
    if top.solution.loglik <= plain.loglik + 1e-9 and np.abs(variances).max() > _ZERO:
        top = from_start(plain.theta, variances := 0 * variances)
    if (retried := may_be_wider(layout, variances / spread)).any():
        start = np.where(retried, WIDE_SD * spread, moderate)
        probe = from_start(plain.theta, start, distance=_PROBE).solution
        if probe.converged and probe.loglik > top.solution.loglik + _PROBE:
            return from_start(plain.theta, start)
    return top


def may_be_wider(layout: RandomLayout, variances: Array) -> Array:
    """Flag the SDs that may have a higher maximum far out, beyond a dip.

    A random slope with no intercept of its own can stand in for a missing fixed slope, once it is wide.
    """
    leaders = np.unique(layout.block, return_index=True)[1]
    is_alone = np.isin(np.arange(layout.effects), leaders) & (layout.to_design.diagonal() != 1)
    return np.asarray((layout.pull(np.diag(is_alone)) > 0) & (np.abs(variances) < WIDE_SD))


def _on_boundary(solution: Solution, variances: int) -> Solution:
    """Make exactly zero the variance parameters that the climb has brought all but there."""
    theta = solution.theta.copy()
    theta[-variances:][np.abs(theta[-variances:]) < _ZERO] = 0
    return replace(solution, path=[*solution.path[:-1], theta])


def _failure(largest_sd: float, link: Link) -> str:
    if not link.is_log_concave:
        return (
            f"The fit with random effects did not converge. Under the {link.name} link a group's "
            "effect can have two likely values, which defeats Laplace's approximation and, if the "
            "variance is large, quadrature too. Use another link."
        )
    if largest_sd > _BEYOND_APPROXIMATION / 2:
        return (
            "The variance between groups is too large to estimate, and may be infinite: given its "
            "group and predictors, an outcome is all but certain. Use fewer terms, or cluster= "
            "in place of the random term."
        )
    return (
        "The fit with random effects did not converge. Look for extreme predictors or offsets, use "
        "fewer random terms, or set the solver's max_iter to see the unfinished fit."
    )
