"""`Fit`: what every model returns. Its methods only delegate."""

from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.estimation.analysis import Analysis
from statlr.inference import coefficients, notes, prediction, statistics
from statlr.inference.covariance import reported_covariance
from statlr.report.summary import Summary, model_title, summarise


class Fit:
    """A fitted model. It never changes, and every table it returns is the caller's own copy."""

    __slots__ = ("_analysis",)

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def __repr__(self) -> str:
        return f"<{model_title(self._analysis)} of {notes.outcome_statement(self._analysis)}>"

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
        return self._by_coefficient(self._analysis.estimate.coefficients, "estimate")

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors."""
        return self._by_coefficient(
            np.sqrt(reported_covariance(self._analysis).diagonal()), "std_error"
        )

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients."""
        index = self._analysis.index
        return pd.DataFrame(
            reported_covariance(self._analysis), index.copy(), index.copy(), copy=True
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
        return self._analysis.totals.observations

    @property
    def df_resid(self) -> int:
        """The observations less the coefficients estimated."""
        return self.nobs - self._analysis.estimate.rank

    @property
    def converged(self) -> bool:
        """False only if the caller's own `max_iter` stopped the solver."""
        return self._analysis.estimate.solution.converged

    @property
    def n_iter(self) -> int:
        """The solver's iterations over all rows."""
        return len(self._analysis.estimate.solution.path) - 1

    @property
    def history(self) -> pd.DataFrame:
        """`loglik` (with any penalty) and each coefficient by iteration; row 0 is the start."""
        return statistics.history(self._analysis)

    @property
    def notes(self) -> list[str]:
        """What a reader must know: dropped rows, aliasing, separation, convergence."""
        return notes.notes(self._analysis)

    def loglik_at(self, coef: Any) -> float:
        """Return the log-likelihood at any coefficients, given in order or by name."""
        return statistics.evaluate_at(self._analysis, coef, 0).loglik

    def score_at(self, coef: Any) -> "pd.Series[float]":
        """Return the gradient of `loglik_at`."""
        return self._by_coefficient(statistics.evaluate_at(self._analysis, coef, 1).score, "score")

    def summary(self, *, level: float = 0.95, method: str | None = None) -> Summary:
        """Return the whole fit at a glance. It prints as text and renders in a notebook."""
        return summarise(self._analysis, level, method)

    def tidy(self, *, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """Return `estimate, std_error, statistic, p_value, conf_low, conf_high` by coefficient.

        `method` is "wald" or "profile". The default is Wald, or profile for Firth and separated
        fits. The table's corner and its `attrs` say which was used.
        """
        return coefficients.tidy(self._analysis, level, method)

    def glance(self) -> pd.DataFrame:
        """Return one row for the model. `statistic` and `p_value` test that all slopes are zero."""
        return pd.DataFrame([statistics.glance(self._analysis)])

    def confint(self, *, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """Return `conf_low, conf_high` by coefficient; see `tidy` for `method`."""
        return self.tidy(level=level, method=method)[["conf_low", "conf_high"]]

    def odds_ratios(self, *, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """Return `odds_ratio, conf_low, conf_high, p_value` for each slope."""
        coefficients.check_has_odds(self._analysis)
        return coefficients.as_odds_ratios(
            self.tidy(level=level, method=method)[self._analysis.is_slope]
        )

    def predict(
        self,
        newdata: Any = None,
        *,
        type: str = "prob",
        threshold: float = 0.5,
        unseen: str = "raise",
    ) -> Any:
        """Predict for each row of `newdata`, or of the fit's own data, on the same index.

        `type` is "prob", "link" or "class". A binary model gives a Series, about the event;
        others give a column for each outcome. The class is the event when its probability is at
        least `threshold`. A row with a missing predictor gets NaN, and so does one with a level
        that the fit never saw, if `unseen="nan"`. Without `newdata`, rows that the fit dropped are NaN.
        """
        return prediction.predict(self._analysis, newdata, type, threshold, unseen)

    def _by_coefficient(self, values: Array, name: str) -> "pd.Series[float]":
        return pd.Series(values, self._analysis.index.copy(), name=name, copy=True)
