"""Ridge, lasso and elastic-net fits, their paths, and the choice of strength by cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from statlr.analysis.fitted import PenaltyPath
from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.data.sources import InMemory
from statlr.errors import ConvergenceError, StatlrError
from statlr.estimators.maximum import Coordinates, Maximum
from statlr.estimators.penalties import ElasticNet
from statlr.estimators.problem import Problem, in_basis
from statlr.estimators.solve import check_every_outcome
from statlr.estimators.start import starting_point
from statlr.likelihood.conditional import matched_sets
from statlr.likelihood.summed import Summed
from statlr.matrix.basis import Basis, robust_scales
from statlr.matrix.linalg import linear_map
from statlr.model_frame.rows import Rows
from statlr.parallel import THREADED_ROWS, each, single_threaded_blas
from statlr.progress import with_progress
from statlr.sampling.folds import Folds, random_folds
from statlr.solvers.base import Solution
from statlr.solvers.proximal import PenaltyWeights, ProximalNewton
from statlr.solvers.quasi_newton import LimitedMemory
from statlr.solvers.restricted import Restricted

_STRENGTHS = 100
# In standard errors, before a last step that leaves far less.
_EXACT, _FOR_PATHS, _FOR_FOLDS = 1e-6, 1e-3, 0.05
# Beyond these many coefficients a ridge fit keeps no matrix, and a lasso only a working set's.
_MOST_FOR_RIDGE_MATRIX, _MOST_WITHOUT_SCREENING = 1000, 300
_KEPT_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class _Shrunk:
    """A problem in the coefficients that are penalised, `phi`.

    These are `theta`, except that every multinomial outcome has its own slopes, as in glmnet, so
    that the choice of reference does not affect the fit.
    """

    problem: Problem
    l1_ratio: float

    @cached_property
    def basis(self) -> Basis:
        return self.problem.plain_basis

    @cached_property
    def plain(self) -> Summed:
        data = in_basis(self.problem.data, self.basis, _KEPT_VALUES)
        return Summed(self.problem.model.on(self.basis.columns), data).observed()

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.basis, self.plain.model.layout, self.problem.model)

    @cached_property
    def column(self) -> Array:
        """The working column of each of `phi`: those of `theta`, then the reference's slopes."""
        model = self.plain.model
        slopes = np.arange(self.problem.intercept, model.layout.width)
        return np.r_[model.layout.column, slopes] if model.has_reference else model.layout.column

    def likelihood_on(self, columns: Array) -> tuple[Restricted, Array]:
        """Return the likelihood of the `phi` that belong to some working columns, and which they are."""
        plain = self.plain
        if len(columns) < plain.model.layout.width:
            data = plain.data.map(
                lambda rows: rows.with_matrix(rows.matrix.select(columns).keep_filled())
            )
            plain = Summed(plain.model.on(self.basis.columns[columns]), data)
        kept, size = np.flatnonzero(np.isin(self.column, columns)), plain.model.layout.size
        column = plain.model.layout.column
        against = np.flatnonzero((column >= self.problem.intercept) & (len(kept) > size))
        axes = linear_map(
            np.r_[np.ones(size), -np.ones(len(against))],
            np.r_[np.arange(size), against],
            np.r_[np.arange(size), size + column[against] - self.problem.intercept],
            (size, len(kept)),
        )
        return Restricted(plain, np.zeros(size), axes), kept

    @cached_property
    def whole(self) -> Restricted:
        return self.likelihood_on(np.arange(self.plain.model.layout.width))[0]

    @cached_property
    def weight(self) -> float:
        return float(self.problem.outcome_totals.sum())

    @cached_property
    def spread(self) -> Array:
        """The standard deviation of each of `phi`'s columns; zero for those that are free."""
        data, given = self.plain.data, self.problem.unprepared
        if given is not None:
            centred = replace(self.basis, centre=robust_scales(given.matrix, True)[0])
            data = in_basis(InMemory(given), centred)
        sums, squares = data.total(lambda rows: rows.matrix.moments(rows.weights))
        variance = squares / self.weight - (sums / self.weight) ** 2
        # A constant column is free if it stands in for the intercept, and otherwise held at zero.
        is_constant = variance <= 1e-14 * squares / self.weight
        is_held = self.problem.intercept | (squares == 0)
        spread = np.where(is_constant, is_held, np.sqrt(np.abs(variance)))
        spread[: self.problem.intercept] = 0
        return np.asarray(spread[self.column])

    def penalty(self, lam: float, kept: Array | slice = slice(None)) -> PenaltyWeights:
        spread, strength = self.spread[kept], self.weight * lam
        l1, l2 = strength * self.l1_ratio, strength * (1 - self.l1_ratio)
        return PenaltyWeights(l1 * spread, l2 * spread**2)

    @cached_property
    def null(self) -> tuple[Array, float]:
        """`phi` with every penalised coefficient at zero, and its log-likelihood."""
        phi = np.zeros(len(self.column))
        likelihood, kept = self.likelihood_on(np.unique(self.column[self.spread == 0]))
        assert isinstance(likelihood.inner, Summed)
        theta = starting_point(self.problem, likelihood.inner)
        phi[kept[: len(theta)]] = theta
        solution = ProximalNewton(likelihood, phi[kept]).maximize(self.penalty(1, kept), _EXACT)
        phi[kept] = solution.theta
        return phi, solution.loglik

    @cached_property
    def largest(self) -> float:
        """The strength at which a lasso has no slopes."""
        score, penalised = self.whole.evaluate(self.null[0], 1).score, self.spread > 0
        steepest = (np.abs(score[penalised]) / self.spread[penalised]).max(initial=0)
        return max(float(steepest) / self.weight, 1e-10)

    def strengths(self) -> Array:
        """Return glmnet's grid; for a ridge it runs further down, to where the lasso's ends."""
        span = 1e-4 if self.problem.rows > self.plain.model.layout.width else 1e-2
        first = self.largest / max(self.l1_ratio, 1e-3)
        return np.geomspace(first, span * self.largest / (self.l1_ratio or 1), _STRENGTHS)

    def solutions(self, strengths: Array, tol: float) -> Iterator[Solution]:
        """Yield the solution in `phi` for each strength, each starting from the one before."""
        phi, size = self.null[0], len(self.column)
        if self.l1_ratio and size > _MOST_WITHOUT_SCREENING:
            yield from self._screened(strengths, tol)
            return
        solver = (
            LimitedMemory(self.whole, phi, np.where(self.spread > 0, self.spread, 1))
            if size > _MOST_FOR_RIDGE_MATRIX
            else ProximalNewton(self.whole, phi)
        )
        for lam in strengths:
            yield _checked(solver.maximize(self.penalty(lam), tol), lam)

    def _screened(self, strengths: Array, tol: float) -> Iterator[Solution]:
        """Solve on a working set of columns, adding any outside it whose score exceeds its penalty."""
        phi, working, solver = self.null[0], np.unique(self.column[self.spread == 0]), None
        score = self.whole.evaluate(phi, 1).score

        def embed(part: Array) -> Array:
            return np.bincount(kept, part, len(phi)).astype(np.float64)

        for lam in strengths:
            solution = None
            while True:
                urge = np.abs(score) / np.maximum(self.penalty(lam).l1, 1e-300)
                urge[np.isin(self.column, working)] = 0
                if urge.max() > 1 + 1e-9 or solver is None:
                    count = min(np.count_nonzero(urge > 0.8), 50 + len(working))
                    wanted = np.argsort(-urge)[:count]
                    working = np.union1d(working, self.column[wanted])
                    likelihood, kept = self.likelihood_on(working)
                    solver = ProximalNewton(likelihood, phi[kept])
                elif solution is not None:
                    break
                solution = solver.maximize(self.penalty(lam, kept), tol)
                solution = _checked(solution, lam).mapped(embed)
                phi = solution.theta
                score = self.whole.evaluate(phi, 1).score
            yield solution


def _checked(solution: Solution, lam: float) -> Solution:
    if not solution.converged:
        raise ConvergenceError(
            f"The penalised fit did not converge at lam={lam:g}; try a larger one."
        )
    return solution


def shrink(problem: Problem, penalty: ElasticNet) -> tuple[Maximum, float, PenaltyPath | None]:
    """Fit at the penalty's strength, or at one that cross-validation chooses along a path."""
    check_every_outcome(problem)
    with single_threaded_blas():
        path = penalty_path(problem, penalty) if penalty.lam is None else None
        lam = penalty.lam if path is None else _chosen(path, penalty.rule)
        assert lam is not None
        shrunk = _Shrunk(problem, penalty.l1_ratio)
        # A lasso with many columns is reached in stages, so that few are ever active at once.
        staged = penalty.l1_ratio and len(shrunk.column) > _MOST_WITHOUT_SCREENING
        stages = shrunk.strengths()[::8] if staged else np.zeros(0)
        *_, solution = shrunk.solutions(np.r_[stages[stages > lam], lam], _EXACT)
        solution = solution.mapped(shrunk.whole.embed)
        loglik = shrunk.plain.evaluate(solution.theta, 0).loglik
        if shrunk.plain.violated(solution.theta) is not None:
            raise StatlrError(
                f"At lam={lam:g} the freed slopes cross, which gives some fitted rows a negative "
                "probability. Use a larger lam, or free fewer terms."
            )
    model = problem.model.on(shrunk.basis.columns)
    return Maximum(model, shrunk.coordinates, solution, loglik, None), lam, path


def penalty_path(problem: Problem, penalty: ElasticNet, folds: Folds | None = None) -> PenaltyPath:
    """Fit down the grid until little is left to explain; cross-validate it if `lam` is not given."""
    shrunk = _Shrunk(problem, penalty.l1_ratio)
    strengths, explained = shrunk.strengths(), [0.0]
    thetas: list[Array] = []
    for lam, solution in zip(strengths, shrunk.solutions(strengths, _FOR_PATHS), strict=True):
        if thetas and shrunk.whole.violated(solution.theta) is not None:
            break
        thetas.append(shrunk.whole.embed(solution.theta))
        loglik = solution.loglik + shrunk.penalty(lam).at(solution.theta)
        explained.append(1 - loglik / shrunk.null[1])
        gain = explained[-1] - explained[-2]
        if len(thetas) >= 5 and (explained[-1] > 0.999 or gain < 1e-5 * explained[-1]):
            break
    path = PenaltyPath(strengths[: len(thetas)], shrunk.coordinates.to_reported(np.array(thetas)))
    if penalty.lam is not None:
        return path
    rows = problem.data.whole("Choosing lam by cross-validation")
    sets = None if problem.model.rows_independent else matched_sets(rows)
    folds = folds or random_folds(rows, penalty.folds, penalty.seed, sets)

    def held_out(fold: int) -> tuple[Array, float] | None:
        return _held_out_losses(shrunk, rows, folds(fold), path.strengths)

    results = each(held_out, range(penalty.folds), threaded=len(rows) > THREADED_ROWS)
    usable = list(filter(None, with_progress(results, "Cross-validation", penalty.folds)))
    if len(usable) < 2:
        raise ConvergenceError("Too few folds hold every outcome to choose lam; give one.")
    losses, weights = map(np.array, zip(*usable, strict=True))
    mean = np.average(losses, axis=0, weights=weights)
    variance = np.average((losses - mean) ** 2, axis=0, weights=weights) / (len(usable) - 1)
    return path._replace(loss=mean, loss_error=np.sqrt(variance))


def _held_out_losses(
    whole: _Shrunk, rows: Rows, share: Array, strengths: Array
) -> tuple[Array, float] | None:
    """Return the mean log loss of one fold at each strength, and the fold's weight."""
    model, training = whole.problem.model, rows.reweighted(1 - share)
    given = whole.problem.unprepared
    totals = training.outcome_totals(model.family.outcomes)
    problem = replace(whole.problem, data=InMemory(training), pilot=None, outcome_totals=totals)
    if given is not None:
        problem = replace(problem, unprepared=given.reweighted(1 - share))
    if not problem.outcome_totals.all():
        return None
    shrunk, tested = _Shrunk(problem, whole.l1_ratio), rows.reweighted(share)
    likelihood = replace(shrunk.plain, data=in_basis(InMemory(tested), shrunk.basis, _KEPT_VALUES))
    weight = float(tested.each_weight.sum())
    thetas = (shrunk.whole.embed(fit.theta) for fit in shrunk.solutions(strengths, _FOR_FOLDS))
    return np.array([-likelihood.evaluate(theta, 0).loglik / weight for theta in thetas]), weight


def _chosen(path: PenaltyPath, rule: str) -> float:
    assert path.loss is not None and path.loss_error is not None
    best = int(np.nanargmin(path.loss))
    allowed = path.loss[best] + (path.loss_error[best] if rule == "1se" else 0)
    return float(path.strengths[np.argmax(path.loss <= allowed)])
