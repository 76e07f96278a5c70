"""`Fit`: what every model returns. Its methods only delegate."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.api import calls
from statlr.api.evaluation import Evaluation
from statlr.arrays import Array
from statlr.diagnostics import collinearity, residuals
from statlr.diagnostics import goodness_of_fit as checks
from statlr.diagnostics import proportional_odds as proportionality
from statlr.effects import marginal as effects
from statlr.effects import odds, pairwise
from statlr.errors import StatlrError
from statlr.inference import coefficients, derived, hypotheses, notes, prediction, statistics
from statlr.io.storage import writing
from statlr.report.names import Names
from statlr.report.summary import Summary, model_title, summarise
from statlr.sampling.bootstrap import Bootstrap
from statlr.validation import resampling as validation

if TYPE_CHECKING:
    from statlr.api.plots import Plots


class Fit:
    """A fitted model. It never changes, and every table it returns is the caller's own copy."""

    __slots__ = ("_analysis",)

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def __repr__(self) -> str:
        return f"<{model_title(self._analysis, notes.outcome_statement(self._analysis))}>"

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

    def summary(self, *, level: float = 0.95, method: str | Bootstrap | None = None) -> Summary:
        """Return the whole fit at a glance. It prints as text and renders in a notebook."""
        return summarise(self._analysis, level, method)

    def tidy(self, *, level: float = 0.95, method: str | Bootstrap | None = None) -> pd.DataFrame:
        """Return `estimate, std_error, statistic, p_value, conf_low, conf_high` by coefficient.

        `method` is "wald", "profile", "bootstrap" (percentiles) or a `Bootstrap`. The default is
        Wald, or profile for Firth and separated fits.
        The table's corner and its `attrs` say which was used. P-values go with the intervals: by
        likelihood ratio for a profile, where `statistic` is its signed root, and from the resamples
        for the bootstrap, which has no `statistic`.
        """
        return coefficients.tidy(self._analysis, level, method)

    def glance(self) -> pd.DataFrame:
        """Return one row for the model. `statistic` and `p_value` test that all slopes are zero."""
        return pd.DataFrame([statistics.glance(self._analysis)])

    def confint(
        self, *, level: float = 0.95, method: str | Bootstrap | None = None
    ) -> pd.DataFrame:
        """Return `conf_low, conf_high` by coefficient; see `tidy` for `method`."""
        if method in (None, "wald"):
            require(self._analysis.fitted.information, "An interval")
        return coefficients.intervals(self._analysis, level, method)[["conf_low", "conf_high"]]

    def odds_ratios(
        self,
        *,
        level: float = 0.95,
        method: str | Bootstrap | None = None,
        units: Mapping[str, Any] | None = None,
        at: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Return `odds_ratio, conf_low, conf_high, p_value` for each slope.

        `units={"age": 10}` reports a step of ten, and `units={"age": (20, 30)}` the change from
        one value to another. `at={"age": [20, 40]}` reports the variables that interact with age
        at those ages. With either, every variable in an interaction is reported at values of its
        partners. A `contrast` column says what is compared, and marks any row that is not a plain
        odds ratio, such as one that holds only at `age=0`.
        """
        return odds.odds_ratios(self._analysis, level, method, units, at)

    def contrasts(
        self,
        variable: str,
        *,
        adjust: str | None = "tukey",
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        method: str | Bootstrap | None = None,
    ) -> pd.DataFrame:
        """Return the odds ratio for every pair of a factor's levels.

        `adjust` is "tukey", "holm", "bonferroni" or "none". It applies to p-values and intervals;
        Holm's intervals are Bonferroni's. A factor in an interaction is compared at each value in
        `at`, or else at each level or the mean, of the variables it interacts with.
        """
        return pairwise.contrasts(self._analysis, variable, adjust, at, level, method)

    def anova(self, *, type: int = 2, test: str | None = None) -> pd.DataFrame:
        """Return `df, statistic, p_value` for each term.

        Type 1 adds terms in order, type 2 tests each after all that do not contain it, and type 3
        after all others. `test` is "lr", "wald" or "score". The default is the likelihood ratio,
        or Wald where the likelihood is not valid.
        """
        return hypotheses.anova(self._analysis, type, test)

    def test(
        self, hypothesis: str | Sequence[str], *, test: str = "wald", level: float = 0.95
    ) -> pd.DataFrame:
        """Test linear hypotheses jointly, such as `"smoke = ht"` or `"age = 0, lwt = 0"`.

        Multinomial coefficients are written `outcome:term`. A single hypothesis also gets the
        estimate and interval of its left side less its right.
        """
        return derived.hypothesis_test(self._analysis, hypothesis, test, level)

    def derive(
        self, quantities: str | Sequence[str] | Mapping[str, str], *, level: float = 0.95
    ) -> pd.DataFrame:
        """Estimate smooth functions of the coefficients, such as `"wait / cost"`, by the delta method."""
        return derived.derive(self._analysis, quantities, level)

    def update(self, formula: str | None = None, data: Any = None, **keywords: Any) -> "Fit":
        """Refit with a changed formula, such as `". ~ . + x"`, or changed keywords.

        The refit uses this fit's rows, unless other `data` are given.
        """
        return Fit(calls.update(self._analysis, formula, data, keywords, calls.callers_names(1)))

    def marginal_effects(
        self,
        variables: Any = None,
        *,
        at: Any = None,
        by: Any = None,
        scale: str = "difference",
        compare: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return each variable's average effect on the probabilities, through the formula.

        A number gets its slope, and a factor or 0/1 column its change from the reference level.
        A dict of variables chooses the change: `{"age": 10}` or `{"age": (20, 30)}`. `at` sets
        variables to given values in every row, and `by` averages within groups of rows.
        `scale="ratio"` gives risk ratios, for which a number rises by one.
        """
        return effects.marginal_effects(self._analysis, variables, at, by, scale, compare, level)

    def margins(
        self,
        variables: Any = None,
        *,
        at: Any = None,
        by: Any = None,
        compare: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return adjusted risks: the average probability with every row set to each level."""
        return effects.margins(self._analysis, variables, at, by, compare, level)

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

    def predict_interval(
        self, newdata: Any = None, *, level: float = 0.95, unseen: str = "raise"
    ) -> pd.DataFrame:
        """Return `estimate, std_error, conf_low, conf_high` for each row's probability.

        With several outcomes, each of the four holds a column for every outcome.
        """
        return prediction.predict_interval(self._analysis, newdata, level, unseen)

    def residuals(self, kind: str = "deviance", *, seed: int = 0) -> Any:
        """Return a residual for each row used.

        `kind` is "response", "pearson", "deviance", "standardized", "standardized_pearson" or
        "quantile", which is randomised by `seed`. With several outcomes, response, Pearson and
        standardised residuals have a column for each.
        """
        return residuals.residuals(self._analysis, kind, seed)

    def influence(self, *, dfbetas: bool = True) -> pd.DataFrame:
        """Return `leverage`, `cooks_distance` and `dfbetas_<coefficient>` for each row used."""
        return residuals.influence(self._analysis, dfbetas)

    def augment(self) -> pd.DataFrame:
        """Return the rows used, with fitted values, residuals, leverage and Cook's distance."""
        return residuals.augment(self._analysis)

    def vif(self) -> pd.DataFrame:
        """Return each term's generalised variance inflation factor, and its (2 df)-th root."""
        return collinearity.vif(self._analysis)

    def goodness_of_fit(self, tests: Any = None, *, groups: int = 10) -> pd.DataFrame:
        """Return `df, statistic, p_value` for each check that has a meaning for this model.

        `tests` chooses among "dispersion" (for counts), "hosmer_lemeshow", "le_cessie", "link",
        "linearity" and "events_per_parameter". The table's `attrs["omitted"]` says why any is left out.
        """
        return checks.goodness_of_fit(self._analysis, tests, groups)

    def proportional_odds(self, *, test: str = "brant") -> pd.DataFrame:
        """Test that an ordinal model's slopes are alike at every cut point: overall, and by term.

        `test` is "brant", or "lr" to refit with the term freed.
        """
        return proportionality.proportional_odds(self._analysis, test)

    def penalty_path(self) -> pd.DataFrame:
        """Return the coefficients for each `lam`, with the cross-validated loss if that chose it."""
        return coefficients.penalty_path(self._analysis)

    def evaluate(
        self,
        newdata: Any = None,
        *,
        threshold: float = 0.5,
        weights: bool | str = True,
        freq_weights: str | None = None,
        prob_weights: str | None = None,
        cluster: bool | str | Sequence[str] = True,
    ) -> Evaluation:
        """Measure the predictions on the fitted rows, or on new ones that include the outcome.

        New rows are taken to be sampled as the fitted ones were, and intervals allow for that.

        Parameters
        ----------
        newdata
            The rows to predict. By default, the fitted rows.
        threshold
            The probability from which an event is called.
        weights
            True for the columns that weighted the fit, False for none, or another column of the
            same kind. If the fit had none, whole numbers could be either kind and get no intervals.
        freq_weights, prob_weights
            Columns of frequencies and of sampling weights, in place of the fit's.
        cluster
            True for the fit's cluster columns, without which there are no intervals; False for
            independent rows; or one or two other columns.

        Returns
        -------
        Evaluation
            It prints as a table, and each measure is an attribute.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> round(statlr.logit("low ~ lwt", births).evaluate().auc, 3)
        0.613
        """
        return Evaluation(
            self._analysis,
            newdata,
            threshold,
            weights,
            freq_weights=freq_weights,
            prob_weights=prob_weights,
            cluster=cluster,
        )

    def validate(
        self,
        method: str | None = None,
        *,
        replicates: int | None = None,
        folds: int | None = None,
        stratify: bool = True,
        groups: str | None = None,
        time: str | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Estimate how well the fit would predict new rows: see the `corrected` column.

        `method` is "bootstrap" (the default, with 200 `replicates`) or "cv" (10 `folds`). `groups`
        names a column whose rows stay together, by default the fit's clusters. With `time`, each
        period is predicted from those before it. Any selection or tuning is repeated each time.
        """
        return validation.validate(
            self._analysis, method, replicates, folds, stratify, groups, time, seed
        )

    def learning_curve(
        self,
        shares: Sequence[float] = validation.SHARES,
        *,
        folds: int = 5,
        groups: str | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Return training and cross-validated loss and error, fitting on these shares of the rows."""
        return validation.learning_curve(self._analysis, shares, folds, groups, seed)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the model as JSON that holds no rows of data. `statlr.load` reads it."""
        return writing.save(self._analysis, path)

    @property
    def plot(self) -> "Plots":
        """The plots, such as `fit.plot.forest()`. Each draws on `ax=`, or new axes, and returns them."""
        from statlr.api.plots import Plots

        return Plots(self._analysis)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        level_labels: Mapping[str, Mapping[Any, str]] | None = None,
        units: Mapping[str, Any] | None = None,
    ) -> Path:
        """Write a full report: .html, .docx, .md or .tex, by the extension.

        `labels` gives readable names for columns, `level_labels` for their values, as in
        `{"smoke": {0: "No", 1: "Yes"}}`, and `units` the steps that effects are reported for.
        """
        from statlr.report.content import write_report

        return write_report(
            self._analysis, path, title, Names(labels or {}, level_labels or {}), units or {}
        )

    def _by_coefficient(self, values: Array, name: str) -> "pd.Series[float]":
        return pd.Series(
            values, self._analysis.fitted.parameters.index.copy(), name=name, copy=True
        )


def analyses_of(fits: Sequence[Fit]) -> list[Analysis]:
    if not all(isinstance(fit, Fit) for fit in fits):
        raise StatlrError("Give fits, each as its own argument.")
    return [fit._analysis for fit in fits]
