"""The delta method, which every variance shares. A variance adds only how it is `measured`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from statlr.analysis.fitted import Fitted, Information, require
from statlr.analysis.variance import Covariance, Gradients, Jacobian, Trust, VarianceRecord
from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.errors import DataError
from statlr.model_frame.sample import Sample

_ROUNDING = (
    "extreme predictors, or outcomes that barely overlap, leave it to rounding. Check the largest "
    "values, or {remedy}."
)
_INDEFINITE = (
    "the likelihood does not curve downwards in every direction, as can happen under a heavy-tailed "
    "link where freed curves meet. Free fewer terms, or use profile intervals."
)
_UNREPLICATED = (
    "the robust variance is zero, as it is for what rests on one cluster or is fitted exactly."
)
# A robust variance below this share of the model's is zero but for rounding.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True, eq=False)
class ModelBased:
    """The inverse of the information."""

    fitted: Fitted
    sample: Sample
    stored: VarianceRecord | None

    @property
    def trust(self) -> Trust:
        return Trust.FULL

    def measured(self) -> VarianceRecord:
        return VarianceRecord(None, "model-based")

    @cached_property
    def record(self) -> VarianceRecord:
        return self.stored or self.measured()

    @property
    def dispersion(self) -> float | None:
        return self.record.dispersion

    @property
    def information(self) -> Information:
        return require(self.fitted.information, "This")

    @cached_property
    def parameters(self) -> Covariance:
        return self.information.model_covariance

    def lost(self, jacobian: Jacobian) -> Array:
        """Flag the quantities whose variance is lost to rounding."""
        if not self.information.is_ill_conditioned:
            return np.zeros(1, dtype=bool)
        sandwich = self.dispersion is None
        return self.information.lost_to_rounding(jacobian.gradients, sandwich=sandwich)

    def unreplicated(self, variances: Array, form: Callable[[Covariance], Array]) -> Array:
        """Flag the `variances`, which came from a quadratic `form`, that the sample cannot show."""
        return np.zeros(1, dtype=bool)

    def withheld(self, jacobian: Jacobian) -> dict[str, Array]:
        unreplicated = self.unreplicated(jacobian.variances(self.parameters), jacobian.variances)
        reason = _ROUNDING if self.information.is_definite else _INDEFINITE
        return {reason: self.lost(jacobian), _UNREPLICATED: unreplicated}

    def std_errors(self, jacobian: Jacobian) -> Array:
        variances = jacobian.variances(self.parameters)
        withheld = self.lost(jacobian) | self.unreplicated(variances, jacobian.variances)
        return np.where(withheld, np.nan, np.sqrt(np.maximum(variances, 0)))

    def covariance(self, jacobian: Jacobian) -> Array:
        return jacobian.covariance(self.parameters)

    def df(self, jacobian: Jacobian) -> Array | float:
        return self.record.df

    def row_errors(self, variances: Callable[[Covariance], Array]) -> Array:
        found = variances(self.parameters)
        if self.information.is_ill_conditioned and (
            self.parameters.root is None or self.lost(Gradients(np.eye(self.fitted.rank))).any()
        ):
            return found * np.nan
        return np.where(self.unreplicated(found, variances), np.nan, np.sqrt(found))

    def chi_squared(self, gradients: Array, departures: Array) -> float:
        if self.lost(Gradients(gradients)).any() or len(gradients) >= self.record.clusters:
            return np.nan
        # Along orthonormal axes, nearly parallel hypotheses lose no digits.
        axes, triangle = np.linalg.qr(gradients.T)
        covariance = Gradients(axes.T).covariance(self.parameters)
        spread = np.sqrt(np.abs(covariance.diagonal()))
        correlation = covariance / np.maximum(np.outer(spread, spread), 1e-300)
        eigenvalues, vectors = np.linalg.eigh(correlation)
        if (eigenvalues < 1e-12).any():
            return np.nan
        if self.unreplicated(eigenvalues, Gradients((axes / spread @ vectors).T).variances).any():
            return np.nan
        whitened = np.linalg.solve(triangle.T, departures) / spread @ vectors
        return float((whitened**2 / eigenvalues).sum())


@dataclass(frozen=True, eq=False)
class Empirical(ModelBased):
    """A variance that is measured from how the units differ, and assumes no distribution."""

    @property
    def trust(self) -> Trust:
        recipe = self.sample.recipe
        is_pseudo = recipe.response.fractional or recipe.roles.prob_weights is not None
        return Trust.NONE if is_pseudo else Trust.PARTIAL

    @property
    def dispersion(self) -> None:
        return None

    @cached_property
    def parameters(self) -> Covariance:
        return Covariance(np.asarray(self.record.matrix))

    def unreplicated(self, variances: Array, form: Callable[[Covariance], Array]) -> Array:
        """What rests on one cluster, or one row of counts, is fitted exactly and shows no variation."""
        return np.asarray(variances < _NEGLIGIBLE * form(self.information.model_covariance))


@dataclass(frozen=True, eq=False)
class NoVariance(ModelBased):
    """For estimates that are biased on purpose: every standard error is NaN."""

    @property
    def trust(self) -> Trust:
        return Trust.NONE

    def measured(self) -> VarianceRecord:
        return VarianceRecord(None, "none")

    def withheld(self, jacobian: Jacobian) -> dict[str, Array]:
        return {}

    def std_errors(self, jacobian: Jacobian) -> Array:
        return np.full(1, np.nan)

    def covariance(self, jacobian: Jacobian) -> Array:
        return np.full((1, 1), np.nan)


def residual_df(variance: ModelBased) -> int:
    """Return the observations less the coefficients, refusing a fit that leaves none."""
    if (df := variance.sample.totals.observations - variance.fitted.rank) <= 0:
        raise DataError("Robust and quasi-binomial errors need more rows than coefficients.")
    return df
