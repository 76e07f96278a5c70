"""The maximum-likelihood `Estimator`, and the `Fitted` that it gives. Penalised ones adapt both."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from statlr.analysis.fitted import (
    CutPoints,
    Information,
    Lack,
    Likelihood,
    RandomEffects,
    Refits,
    Shrinkage,
)
from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.data.sources import InMemory
from statlr.estimators.coefficients import Coefficients
from statlr.estimators.held import HeldMaxima
from statlr.estimators.kinds import Kind
from statlr.estimators.likelihood_ratios import LikelihoodRatios
from statlr.estimators.maximum import Maximum
from statlr.estimators.predictions import PredictedRows, RowRisks
from statlr.estimators.problem import KEPT_FOR_REFITS, Problem, in_basis
from statlr.estimators.scores import RowScores
from statlr.estimators.separation import flat_directions
from statlr.estimators.solve import solve
from statlr.families.binomial import Logistic
from statlr.likelihood.model import Model
from statlr.likelihood.ordinal import OrdinalModel
from statlr.likelihood.summed import Summed
from statlr.matrix.basis import Basis
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.rows import Rows
from statlr.model_frame.sample import NEEDS_ROWS, Sample
from statlr.parallel import single_threaded_blas
from statlr.solvers.base import Solver
from statlr.solvers.newton import Newton
from statlr.solvers.sgd import SGD

NO_ROWS = Lack(NEEDS_ROWS)
_MATCHED = Lack(
    "is not available for a conditional model, which does not estimate the strata's own risks, "
    "and whose rows are not independent."
)
# A resample's standard errors are not used, and its last step leaves the square of this tolerance.
_NEARBY = Newton(tol=3e-4, max_iter=12)


@dataclass(frozen=True)
class MaximumLikelihood:
    kind: Kind
    solver: Solver

    @property
    def penalty(self) -> str | None:
        return None

    @property
    def is_tuned(self) -> bool:
        return False

    @property
    def risk_caveat(self) -> str:
        return ""

    def for_refits(self) -> Self:
        return replace(self, solver=Newton())

    def may_merge_rows(self, recipe: Recipe) -> bool:
        """SGD visits the rows as they were given."""
        return not isinstance(self.solver, SGD)

    def fit(self, sample: Sample) -> "LikelihoodFit":
        model, shortcuts = self.kind.model(sample.recipe), self.may_merge_rows(sample.recipe)
        with single_threaded_blas():
            problem = Problem.of(model, sample, shortcuts=shortcuts)
        return self.solved(problem, sample)

    def solved(self, problem: Problem, sample: Sample) -> "LikelihoodFit":
        return LikelihoodFit(self, solve(problem, self.solver), sample, problem)

    def restored(self, maximum: Maximum, sample: Sample, lam: float | None) -> "LikelihoodFit":
        """Return the fit of a stored model."""
        return LikelihoodFit(self, maximum, sample, None)


@dataclass(frozen=True, eq=False)
class LikelihoodFit:
    estimator: MaximumLikelihood
    maximum: Maximum
    sample: Sample
    # None where there are no rows to refit.
    problem: Problem | None

    @cached_property
    def parameters(self) -> Coefficients:
        return Coefficients(self.maximum, self.estimator.kind, self.sample.recipe)

    @property
    def rank(self) -> int:
        return self.maximum.rank

    @property
    def basis(self) -> Basis:
        return self.maximum.coordinates.basis

    @property
    def loglik(self) -> float:
        return self.maximum.loglik

    @property
    def converged(self) -> bool:
        return self.maximum.solution.converged

    @property
    def is_separated(self) -> bool:
        return self.maximum.separation is not None

    @property
    def prefers_profile(self) -> bool:
        return self.is_separated

    @property
    def notes(self) -> list[str]:
        return []

    @property
    def heights(self) -> list[float]:
        return self.maximum.solution.logliks

    def path(self) -> Array:
        path = self.maximum.coordinates.to_reported(np.array(self.maximum.solution.path))
        path[:, self.parameters.aliased] = np.nan
        path[-1] = self.parameters.values
        return path

    def at_iteration(self, iteration: int) -> Self:
        maximum, model = self.maximum, self.maximum.model.with_direction(None)
        solution = replace(maximum.solution, path=maximum.solution.path[: iteration + 1])
        return replace(self, maximum=Maximum(model, maximum.coordinates, solution, np.nan, None))

    def without_rows(self) -> Self:
        return replace(self, sample=replace(self.sample, data=None), problem=None)

    @property
    def link_labels(self) -> list[Any]:
        return self.estimator.kind.link_labels(self.sample.recipe, self.maximum.coordinates.full)

    @property
    def predict(self) -> Callable[[Rows], PredictedRows]:
        return partial(PredictedRows, self.maximum)

    @property
    def risks(self) -> Callable[[Rows], RowRisks] | Lack:
        return partial(RowRisks, self.maximum) if self.maximum.model.rows_independent else _MATCHED

    @property
    def information(self) -> Information | Lack:
        return self.maximum

    @property
    def scores(self) -> Callable[[Rows], RowScores] | Lack:
        information = self.information
        return information if isinstance(information, Lack) else partial(RowScores, self.maximum)

    @property
    def influence(self) -> Callable[[Rows], RowScores] | Lack:
        return self.scores if self.maximum.model.rows_independent else _MATCHED

    @cached_property
    def likelihood(self) -> Likelihood | Lack:
        return NO_ROWS if self.problem is None else self.ratios(self.problem)

    def ratios(self, problem: Problem) -> LikelihoodRatios:
        return LikelihoodRatios(HeldMaxima(problem, self.maximum, self.estimator.solver))

    @property
    def refits(self) -> Refits | Lack:
        return NO_ROWS if self.problem is None else _Refits(self, self.problem)

    @property
    def cut_points(self) -> CutPoints | Lack:
        if not isinstance(model := self.maximum.coordinates.full, OrdinalModel):
            return Lack("has no meaning here: only an ordinal model has cut points.")
        return NO_ROWS if self.problem is None else _CutPoints(self, self.problem, model)

    @property
    def shrinkage(self) -> Shrinkage | Lack:
        return Lack("has no meaning here: only a Ridge, Lasso or ElasticNet penalty has a path.")

    @property
    def random_effects(self) -> RandomEffects | Lack:
        return Lack("has no meaning here: the formula has no random effects, such as (1 | group).")


@dataclass(frozen=True, eq=False)
class _Refits:
    origin: LikelihoodFit
    earlier: Problem
    # Other rows than the fit's own, and what multiplies the weights of either.
    rows: Rows | None = None
    multiplier: Array | None = None
    # The rows in the fit's own basis, made ready once for all their reweightings.
    filled: list[Rows] = field(default_factory=list)

    def on(self, rows: Rows) -> "_Refits":
        return _Refits(self.origin, self.earlier, rows, np.ones(len(rows)))

    def reweighted(self, multiplier: Array) -> "_Refits":
        return replace(self, multiplier=multiplier)

    @property
    def size(self) -> int:
        return self.problem.rows

    @property
    def given(self) -> Rows:
        return self.origin.sample.whole("A refit").rows if self.rows is None else self.rows

    @cached_property
    def problem(self) -> Problem:
        if self.multiplier is None:
            return self.earlier
        rows, earlier = self.given.reweighted(self.multiplier), self.earlier
        shortcuts = self.origin.estimator.for_refits().may_merge_rows(self.origin.sample.recipe)
        return Problem.of_rows(earlier.model, rows, earlier.intercept, shortcuts=shortcuts)

    def fit(self, columns: Collection[int] | None = None) -> LikelihoodFit:
        if columns is None and (nearby := self.nearby()) is not None:
            return replace(self.origin, maximum=nearby, problem=None)
        problem = self.problem.among(columns)
        fitted = self.origin.estimator.for_refits().solved(problem, self.origin.sample)
        return fitted if self.multiplier is None else replace(fitted, problem=None)

    def nearby(self) -> Maximum | None:
        """Try the fit's own basis, from its estimate and information. Usually that serves."""
        origin, maximum = self.origin, self.origin.maximum
        # With several local maxima, the nearest need not be the highest.
        has_one_maximum = maximum.model.family.is_concave and not origin.is_separated
        is_plain = has_one_maximum and not origin.estimator.penalty
        # Rows that collapse to a few patterns are quicker to fit afresh.
        is_distinct = self.rows is not None or self.earlier.rows == origin.sample.accounting.used
        is_well_conditioned = maximum.inverse_root is None
        if self.multiplier is None or not (is_plain and is_distinct and is_well_conditioned):
            return None
        if not self.filled:
            prepared = InMemory(maximum.model.prepare(self.given))
            self.filled.append(in_basis(prepared, origin.basis, KEPT_FOR_REFITS).whole())
        rows = self.filled[0].reweighted(self.multiplier)
        if not rows.outcome_totals(maximum.model.family.outcomes).all():
            return None
        likelihood = Summed(maximum.model, InMemory(rows), self.earlier.information_cost)
        solution = _NEARBY.maximize(likelihood, maximum.theta, maximum.information)
        if not solution.converged or flat_directions(solution) is not None:
            return None
        information = solution.information
        return replace(maximum, solution=solution, loglik=solution.loglik, information=information)


@dataclass(frozen=True, eq=False)
class _CutPoints:
    origin: LikelihoodFit
    problem: Problem
    model: OrdinalModel

    @property
    def freed(self) -> frozenset[int]:
        return self.model.freed

    def freeing(self, columns: Collection[int]) -> LikelihoodFit:
        problem = replace(self.problem, model=replace(self.model, freed=self.freed.union(columns)))
        return self.origin.estimator.for_refits().solved(problem, self.origin.sample)

    def dichotomised(self, rows: Rows, cut: int) -> LikelihoodFit:
        above = replace(rows, y=(rows.y > cut).view(np.int8))
        problem = Problem.of_rows(Model(Logistic(), self.origin.basis.columns), above, True)
        return MaximumLikelihood(Kind(), Newton()).solved(problem, self.origin.sample)
