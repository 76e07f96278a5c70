"""The ridge, lasso and elastic-net `Estimator`."""

from dataclasses import dataclass
from typing import Self

from statlr.analysis.fitted import Lack, PenaltyPath, require
from statlr.estimators.maximum import Maximum
from statlr.estimators.maximum_likelihood import LikelihoodFit, MaximumLikelihood
from statlr.estimators.penalties import ElasticNet
from statlr.estimators.problem import Problem
from statlr.estimators.shrinkage import penalty_path, shrink
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.sample import NEEDS_ROWS, Sample
from statlr.parallel import single_threaded_blas

_NO_ERRORS = (
    "A shrunk fit has no ordinary standard errors, p-values or AIC: its estimates are biased on "
    "purpose, so intervals around them would not cover the truth. Judge it by cross-validation "
    "(validate, in Python)."
)


@dataclass(frozen=True)
class Penalised(MaximumLikelihood):
    net: ElasticNet

    @property
    def penalty(self) -> str:
        return f"the {self.net.name}"

    @property
    def is_tuned(self) -> bool:
        return self.net.lam is None

    def may_merge_rows(self, recipe: Recipe) -> bool:
        """Folds are dealt single rows, which a merged row of unequal weights no longer has."""
        return not (self.is_tuned and recipe.roles.prob_weights)

    def solved(self, problem: Problem, sample: Sample) -> LikelihoodFit:
        maximum, lam, path = shrink(problem, self.net)
        return _ShrunkFit(self, maximum, sample, problem, lam, path)

    def restored(self, maximum: Maximum, sample: Sample, lam: float | None) -> LikelihoodFit:
        assert lam is not None
        return _ShrunkFit(self, maximum, sample, None, lam, None)


@dataclass(frozen=True, eq=False)
class _ShrunkFit(LikelihoodFit):
    estimator: Penalised
    lam: float
    tuning: PenaltyPath | None

    information = Lack(f"needs standard errors. {_NO_ERRORS}")

    @property
    def shrinkage(self) -> Self:
        return self

    @property
    def notes(self) -> list[str]:
        net = self.estimator.net
        rule = "the least log loss" if net.rule == "min" else "one standard error"
        chosen = "" if net.lam else f", chosen by {net.folds}-fold cross-validation ({rule})"
        return [f"The {net.name} penalty has lam = {self.lam:.4g}{chosen}. {_NO_ERRORS}"]

    def penalty_path(self) -> PenaltyPath:
        if self.tuning is not None:
            return self.tuning
        problem = require(self.problem or Lack(NEEDS_ROWS), "The penalty's path")
        with single_threaded_blas():
            return penalty_path(problem, self.estimator.net)
