"""The `Estimator` for a formula with random terms, and the `Fitted` that it gives."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from statlr.analysis.fitted import Effect, Lack, Likelihood, Refits, require
from statlr.arrays import Array, parents, renumbered
from statlr.caching import cached_property
from statlr.errors import ConvergenceError, DataError, StatlrError
from statlr.estimators.maximum import Maximum
from statlr.estimators.maximum_likelihood import NO_ROWS, LikelihoodFit, MaximumLikelihood
from statlr.estimators.mixed import variance_profiles
from statlr.estimators.mixed.estimate import MixedEstimate, Modes
from statlr.estimators.mixed.identification import check_despite_separation
from statlr.estimators.mixed.maximiser import MixedProblem, maximise
from statlr.estimators.mixed.predictions import MixedRisks
from statlr.estimators.mixed.ratios import MixedHeldMaxima, MixedRatios
from statlr.estimators.mixed.simulation import simulated
from statlr.estimators.predictions import RowRisks
from statlr.estimators.problem import Problem
from statlr.families.links import LINKS
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.rows import Rows
from statlr.model_frame.sample import Sample

_DEPENDENT = Lack("is not available with random effects, under which rows are not independent.")


@dataclass(frozen=True)
class Mixed(MaximumLikelihood):
    # For each effect. None asks for as many as the data need.
    nodes: int | None = None

    def fit(self, sample: Sample) -> LikelihoodFit:
        try:
            fitted = super().fit(sample)
        except ConvergenceError:
            plain = MaximumLikelihood(self.kind, self.solver).for_refits().fit(sample)
            self._check_separation(sample, plain.maximum)
            raise
        assert isinstance(fitted, MixedFit)
        self._check_separation(sample, fitted.estimate.fixed)
        return fitted

    @staticmethod
    def _check_separation(sample: Sample, plain: Maximum) -> None:
        """Where it leaves the likelihood flat in a variance, a search ends anywhere or nowhere."""

        def open_rows(frame: ModelFrame) -> Rows:
            possible = np.isfinite(RowRisks(plain, frame.rows).log_probabilities()).sum(axis=0)
            return frame.rows.take(np.flatnonzero(possible > 1))

        if plain.separation is not None:
            check_despite_separation(sample.recipe.random, sample.frames().map(open_rows))

    def solved(self, problem: Problem, sample: Sample) -> "MixedFit":
        link, groupings = LINKS[self.kind.link], sample.recipe.random
        estimate, mixed = maximise(problem, groupings, link, self.nodes, self.solver.max_iter)
        return MixedFit(self, estimate.joint, sample, problem, estimate, mixed, None)

    def from_estimate(
        self, estimate: MixedEstimate, sample: Sample, modes: Modes | None
    ) -> "MixedFit":
        """Return the fit of a stored model, which may hold its groups' effects."""
        return MixedFit(self, estimate.joint, sample, None, estimate, None, modes)


@dataclass(frozen=True, eq=False)
class MixedFit(LikelihoodFit):
    """Its `maximum` is over the coefficients and the variance parameters together."""

    estimate: MixedEstimate
    # None where there are no rows to refit.
    mixed: MixedProblem | None
    stored_modes: Modes | None

    @cached_property
    def known_modes(self) -> Modes | None:
        if self.mixed is None:
            return self.stored_modes
        counts = [grouping.count for grouping in self.sample.recipe.random]
        return self.mixed.modes(self.estimate, counts)

    @property
    def notes(self) -> list[str]:
        if (movement := self.estimate.movement) < 0.001:
            return []
        return [
            f"The quadrature stopped at its limit of {self.estimate.nodes} nodes, where the last "
            f"ones added still moved the estimates by {movement:.1g} of a standard error."
        ]

    def at_iteration(self, iteration: int) -> Self:
        joint: Maximum = super().at_iteration(iteration).maximum
        return replace(self, maximum=joint, estimate=replace(self.estimate, joint=joint))

    def without_rows(self) -> Self:
        return replace(super().without_rows(), mixed=None, stored_modes=self.known_modes)

    @property
    def predict(self) -> Callable[[Rows], MixedRisks]:
        return partial(MixedRisks, self.estimate, modes=self.known_modes)

    @property
    def risks(self) -> Callable[[Rows], MixedRisks]:
        return partial(MixedRisks, self.estimate, modes=None)

    @property
    def scores(self) -> Lack:
        return _DEPENDENT

    @property
    def influence(self) -> Lack:
        return _DEPENDENT

    @property
    def cut_points(self) -> Lack:
        plain = super().cut_points
        return plain if isinstance(plain, Lack) else Lack("is not available with random effects.")

    @cached_property
    def maxima(self) -> MixedHeldMaxima | Lack:
        if self.mixed is None:
            return NO_ROWS
        return MixedHeldMaxima(self.mixed.plain, self.maximum, self.estimator.solver, self.mixed)

    @cached_property
    def likelihood(self) -> Likelihood | Lack:
        maxima = self.maxima
        return maxima if isinstance(maxima, Lack) else MixedRatios(maxima, self._null_model)

    def _null_model(self) -> tuple[float, int]:
        """It keeps the random effects, so that a test against it is of the slopes alone."""
        slopes = np.count_nonzero((self.parameters.blocks == "slope") & ~self.parameters.aliased)
        if not slopes:
            return self.loglik, self.rank
        try:
            null = require(self.refits, "The null model").fit(
                range(self.sample.recipe.design.has_intercept)
            )
        except ConvergenceError:
            return np.nan, self.rank - int(slopes)
        return null.loglik, null.rank

    @property
    def refits(self) -> Refits | Lack:
        return NO_ROWS if self.problem is None else _MixedRefits(self, self.problem)

    @property
    def random_effects(self) -> "_RandomEffects":
        return _RandomEffects(self)


@dataclass(frozen=True, eq=False)
class _RandomEffects:
    fit: MixedFit

    @property
    def effects(self) -> Sequence[Effect]:
        layout, recipe = self.fit.estimate.layout, self.fit.sample.recipe
        groups = [grouping.name for grouping in recipe.random for _ in grouping.effects]
        terms = [term for grouping in recipe.random for term in grouping.effects]
        is_by_outcome = self.fit.maximum.model.has_reference
        outcomes = self.fit.estimator.kind.equations(recipe) if is_by_outcome else [None]
        slots = zip(layout.column, layout.predictor, layout.block.tolist(), strict=True)
        return [Effect(groups[j], terms[j], outcomes[at], block) for j, at, block in slots]

    @property
    def nodes(self) -> int:
        return self.fit.estimate.nodes

    @property
    def covariance(self) -> Array:
        return np.asarray(self.fit.estimate.root @ self.fit.estimate.root.T)

    @property
    def covariance_gradients(self) -> Array:
        return self.fit.estimate.covariance_gradients

    def modes(self) -> Modes:
        if (modes := self.fit.known_modes) is None:
            raise StatlrError(
                "This model was stored without its groups' effects. Save it with "
                "random_effects=True to keep them."
            )
        return modes

    @property
    def _maxima(self) -> MixedHeldMaxima:
        return require(self.fit.maxima, "The profile likelihood of a variance")

    def sd_limits(self, effect: int, critical: float) -> tuple[float, float]:
        return variance_profiles.sd_limits(self._maxima, self.fit.estimate, effect, critical)

    def correlation_limits(self, first: int, second: int, critical: float) -> tuple[float, float]:
        estimate = self.fit.estimate
        return variance_profiles.correlation_limits(self._maxima, estimate, first, second, critical)

    def ratio_limits(
        self, weights: tuple[Array, Array], residual: float, critical: float
    ) -> tuple[float, float]:
        return variance_profiles.ratio_limits(
            self._maxima, self.fit.estimate, weights, residual, critical
        )

    def deviance_without(self, effects: Collection[int]) -> float:
        return variance_profiles.deviance_without(self._maxima, self.fit.estimate, effects)

    def risks(self, rows: Rows, random: str) -> MixedRisks:
        modes = self.fit.known_modes if random == "fitted" else None
        return MixedRisks(self.fit.estimate, rows, modes, averaged=random != "zero")

    def simulated(self, rows: Rows, generator: np.random.Generator) -> Rows:
        return simulated(self.fit.estimate, rows, generator)


@dataclass(frozen=True, eq=False)
class _MixedRefits:
    origin: MixedFit
    earlier: Problem
    # Other rows than the fit's own, and what multiplies the weights of either.
    rows: Rows | None = None
    multiplier: Array | None = None

    def on(self, rows: Rows) -> "_MixedRefits":
        return _MixedRefits(self.origin, self.earlier, rows)

    def reweighted(self, multiplier: Array) -> "_MixedRefits":
        return replace(self, multiplier=multiplier)

    @property
    def size(self) -> int:
        return self.problem.rows

    @cached_property
    def problem(self) -> Problem:
        if self.rows is None and self.multiplier is None:
            return self.earlier
        rows = self.origin.sample.whole("A refit").rows if self.rows is None else self.rows
        rows = rows if self.multiplier is None else _resampled(rows, self.multiplier)
        return Problem.of_rows(self.earlier.model, rows, self.earlier.intercept)

    def fit(self, columns: Collection[int] | None = None) -> LikelihoodFit:
        problem = self.problem.among(columns)
        try:
            return self.origin.estimator.for_refits().solved(problem, self.origin.sample)
        except DataError as error:
            if self.problem is self.earlier:
                raise
            # The fault is of one resample, which is then counted as lost, and not of the data.
            raise ConvergenceError(f"A resample has no maximum. {error}") from error


def _resampled(rows: Rows, multiplier: Array) -> Rows:
    """A group that is drawn twice makes two groups, each with effects of its own."""
    counts = np.round(multiplier).astype(np.intp)
    if counts.max() <= 1 or (counts != multiplier).any():
        return rows.reweighted(multiplier)
    drawn = np.arange(len(rows)).repeat(counts)
    copy = np.arange(len(drawn)) - (np.cumsum(counts) - counts)[drawn]
    groupings = {
        name: codes[drawn]
        if parents(codes, counts) is None
        else renumbered(codes[drawn] + (codes.max() + 1) * copy)[1]
        for name, codes in rows.groupings.items()
    }
    return replace(rows.take(drawn), groupings=groupings)
