"""The estimates, and the numbers that describe a fit as a whole."""

from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array
from statlr.inference import coefficients, notes, statistics


class Properties:
    __slots__ = ()
    _analysis: Analysis

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self._analysis.specification.formula.text

    @property
    def outcomes(self) -> list[Any]:
        """The outcome's values; for a binary outcome, the non-event and then the event."""
        return list(self._analysis.recipe.response.labels)

    @property
    def coef(self) -> "pd.Series[float]":
        """The coefficients: NaN if aliased, infinite if separated."""
        return self._by_coefficient(self._analysis.fitted.parameters.values, "estimate")

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors."""
        return self._by_coefficient(
            coefficients.coefficient_estimates(self._analysis).std_errors, "std_error"
        )

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients."""
        index = self._analysis.fitted.parameters.index
        return pd.DataFrame(
            coefficients.coefficient_estimates(self._analysis).covariance,
            index.copy(),
            index.copy(),
            copy=True,
        )

    @property
    def loglik(self) -> float:
        """The log-likelihood, without any penalty."""
        return statistics.loglik(self._analysis)

    @property
    def deviance(self) -> float:
        """The residual deviance."""
        return statistics.deviance(self._analysis)

    @property
    def null_deviance(self) -> float:
        """The deviance of the model with the intercept and any offset alone."""
        return statistics.deviance(self._analysis, statistics.null_fit(self._analysis)[0])

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return statistics.aic(self._analysis)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return statistics.bic(self._analysis)

    @property
    def pseudo_r2(self) -> "pd.Series[float]":
        """McFadden's, Cox and Snell's, and Nagelkerke's R²."""
        return pd.Series(statistics.pseudo_r2(self._analysis), name="pseudo_r2")

    @property
    def nobs(self) -> int:
        """The rows used, each counted as often as its frequency weight says."""
        return self._analysis.sample.totals.observations

    @property
    def df_resid(self) -> int:
        """The observations less the coefficients estimated."""
        return self.nobs - self._analysis.fitted.rank

    @property
    def converged(self) -> bool:
        """False only if the caller's own `max_iter` stopped the solver."""
        return self._analysis.fitted.converged

    @property
    def n_iter(self) -> int:
        """The solver's iterations over all rows."""
        return len(self._analysis.fitted.heights) - 1

    @property
    def history(self) -> pd.DataFrame:
        """`loglik` (with any penalty) and each coefficient by iteration; row 0 is the start."""
        return coefficients.history(self._analysis)

    @property
    def notes(self) -> list[str]:
        """What a reader must know: dropped rows, aliasing, separation, convergence."""
        return notes.notes(self._analysis)

    @property
    def lam(self) -> float | None:
        """The strength of a ridge, lasso or elastic-net penalty, given or chosen."""
        shrinkage = self._analysis.fitted.shrinkage
        return shrinkage.lam if shrinkage else None

    @property
    def steps(self) -> pd.DataFrame | None:
        """For a fit from `step`, each change that was made and the criterion after it."""
        stepped = self._analysis.stepped
        return None if stepped is None else stepped.trace.copy()

    def loglik_at(self, coef: Any) -> float:
        """Return the log-likelihood at any coefficients, given in order or by name."""
        return statistics.likelihood_at(self._analysis, coef, 0)[0]

    def score_at(self, coef: Any) -> "pd.Series[float]":
        """Return the gradient of `loglik_at`."""
        return self._by_coefficient(statistics.likelihood_at(self._analysis, coef, 1)[1], "score")

    def _by_coefficient(self, values: Array, name: str) -> "pd.Series[float]":
        return pd.Series(
            values, self._analysis.fitted.parameters.index.copy(), name=name, copy=True
        )
