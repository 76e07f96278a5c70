"""The quasi-binomial variance: the model's, scaled by Pearson's estimate of the dispersion."""

from dataclasses import dataclass

from statlr.analysis.fitted_values import pearson_chi_squared
from statlr.analysis.variance import Covariance, Trust, VarianceRecord
from statlr.caching import cached_property
from statlr.variance.base import ModelBased, residual_df


@dataclass(frozen=True, eq=False)
class Quasi(ModelBased):
    @property
    def trust(self) -> Trust:
        return Trust.NONE

    def measured(self) -> VarianceRecord:
        further_predictors = len(self.sample.outcome_totals) - 2
        df = residual_df(self) + self.sample.totals.observations * further_predictors
        dispersion = pearson_chi_squared(self.fitted, self.sample) / df
        matrix = dispersion * self.information.model_covariance.matrix
        description = f"quasi-binomial, dispersion {dispersion:.4g}"
        return VarianceRecord(matrix, description, df, dispersion)

    @cached_property
    def parameters(self) -> Covariance:
        return self.information.model_covariance.scaled(self.record.dispersion)
