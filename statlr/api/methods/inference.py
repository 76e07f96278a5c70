"""Tables of coefficients, intervals and tests."""

from collections.abc import Mapping, Sequence

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.findings.summary import summary_findings
from statlr.inference import coefficients, derived, hypotheses, statistics
from statlr.report.summary import Summary, summarise
from statlr.sampling.bootstrap import Bootstrap


class InferenceMethods:
    __slots__ = ()
    _analysis: Analysis

    def summary(self, *, level: float = 0.95, method: str | Bootstrap | None = None) -> Summary:
        """Show the whole fit at a glance.

        The summary says what was modelled and on which rows. It then gives the coefficients with
        their tests and odds ratios, measures of the fit, and any notes that a reader must know.
        Random effects are listed as estimates; `variance_components` gives their intervals.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level, between 0 and 1.
        method : {"wald", "profile", "bootstrap"} or Bootstrap, default=None
            The kind of interval and p-value; see `tidy`. If None, Wald's, or the profile
            likelihood's for Firth and separated fits.

        Returns
        -------
        Summary
            It prints as text, and shows as a table in a notebook.

        See Also
        --------
        tidy : The coefficients, as numbers.
        glance : The measures of the fit, as numbers.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> print(statlr.logit("low ~ lwt + smoke", births).summary())
        Logistic regression
        Formula:   low ~ lwt + smoke
        Outcome:   low = 1 (the event: 59 of 189, 31.2%) against 0
        Rows:      189 used, none dropped
        Errors:    model-based; 95% Wald intervals
        <BLANKLINE>
                      Coef      SE      z      p  Odds ratio   2.5%  97.5%
        ------------------------------------------------------------------
        Intercept   0.6220  0.7959   0.78  0.435
        lwt        -0.0133  0.0061  -2.19  0.029       0.987  0.975  0.999
        smoke       0.6767  0.3247   2.08  0.037       1.967  1.041  3.718
        ------------------------------------------------------------------
        <BLANKLINE>
        Deviance:  224.34 on 186 df; null 234.67 on 188 df
        Fit:       log-likelihood -112.17, AIC 230.34, BIC 240.07
        Test:      Likelihood ratio 10.33 on 2 df, p = 0.006
        Pseudo-R2: McFadden 0.044, Cox-Snell 0.053, Nagelkerke 0.075
        Solver:    converged in 4 iterations of Newton
        """
        return summarise(summary_findings(self._analysis, level, method))

    def tidy(self, *, level: float = 0.95, method: str | Bootstrap | None = None) -> pd.DataFrame:
        """Tabulate the coefficients, with their standard errors, tests and intervals.

        Each p-value tests that the coefficient is zero, by the same method as the interval. So a
        95% interval excludes zero when p is below 0.05. Wald's method is as follows, with q for a
        normal quantile (1.96 at 95%), or a t quantile under sampling weights or quasi-binomial
        errors:

            statistic = estimate / std_error
            interval  = estimate +/- q * std_error

        Parameters
        ----------
        level : float, default=0.95
            The confidence level, between 0 and 1.
        method : {"wald", "profile", "bootstrap"} or Bootstrap, default=None
            The kind of interval and p-value. If None, "wald", or "profile" for Firth and separated
            fits.

            - "wald" is symmetric and quick.
            - "profile" takes the values that a likelihood-ratio test does not reject, which is more
              accurate in small samples. It needs model-based standard errors.
            - "bootstrap" takes percentiles of 1,000 resamples; a `Bootstrap` sets their number.

        Returns
        -------
        pandas.DataFrame
            A row for each coefficient. The table's corner and its `attrs` name the method.

            - `estimate`, `std_error`: the fit's `coef` and `se`, whatever the method.
            - `statistic`: Wald's z or t, the signed root of the likelihood ratio for a profile, or
              NaN for the bootstrap.
            - `p_value`: two-sided.
            - `conf_low`, `conf_high`: the interval.

        See Also
        --------
        odds_ratios : The slopes as odds ratios.
        anova : One test for all the coefficients of a factor or a spline.

        References
        ----------
        .. [1] Agresti, A. (2013). Categorical Data Analysis, 3rd edition. Wiley.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> statlr.logit("low ~ lwt + smoke", births).tidy().round(3)
        95% Wald   estimate  std_error  statistic  p_value  conf_low  conf_high
        term
        Intercept     0.622      0.796      0.781    0.435    -0.938      2.182
        lwt          -0.013      0.006     -2.188    0.029    -0.025     -0.001
        smoke         0.677      0.325      2.084    0.037     0.040      1.313
        """
        return coefficients.tidy(self._analysis, level, method)

    def glance(self) -> pd.DataFrame:
        """Describe the whole model in one row.

        The rows of several fits can be stacked with `pandas.concat`.

        Returns
        -------
        pandas.DataFrame
            One row, with these columns:

            - `nobs`, `df_resid`, `loglik`, `deviance`, `null_deviance`, `aic`, `bic`, `converged`,
              `n_iter`: the properties of those names.
            - `df_model`, `statistic`, `p_value`: the test that all slopes are zero.
            - `df_null`: the residual degrees of freedom of the null model.
            - `r2_mcfadden`, `r2_cox_snell`, `r2_nagelkerke`: see `pseudo_r2`.

        See Also
        --------
        tidy : A row for each coefficient.
        compare : A row for each of several fits, with tests between them.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.glance()[["nobs", "aic", "df_model", "statistic", "p_value"]].round(3)
           nobs      aic  df_model  statistic  p_value
        0   189  225.015         4     19.657    0.001
        """
        return pd.DataFrame([statistics.glance(self._analysis)])

    def confint(
        self, *, level: float = 0.95, method: str | Bootstrap | None = None
    ) -> pd.DataFrame:
        """Compute a confidence interval for each coefficient.

        These are the intervals of `tidy`. Leaving out its tests makes a profile quicker.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level, between 0 and 1.
        method : {"wald", "profile", "bootstrap"} or Bootstrap, default=None
            The kind of interval and p-value; see `tidy`. If None, Wald's, or the profile
            likelihood's for Firth and separated fits.

        Returns
        -------
        pandas.DataFrame
            A row for each coefficient, with the columns `conf_low` and `conf_high`.

        See Also
        --------
        tidy : The intervals with estimates and tests.
        odds_ratios : The intervals of the odds ratios.

        References
        ----------
        .. [1] Venables, W. N. and Ripley, B. D. (2002). Modern Applied Statistics with S, 4th
           edition. Springer.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> statlr.logit("low ~ smoke", births).confint(method="profile").round(2)
        95% profile  conf_low  conf_high
        term
        Intercept       -1.52      -0.68
        smoke            0.08       1.34
        """
        if method in (None, "wald"):
            require(self._analysis.fitted.information, "An interval")
        return coefficients.intervals(self._analysis, level, method)[["conf_low", "conf_high"]]

    def anova(self, *, type: int = 2, test: str | None = None) -> pd.DataFrame:
        """Test each term of the formula as a whole.

        A factor or a spline has several coefficients, and this tests that all of them are zero. The
        likelihood-ratio statistic is chi-squared, with a degree of freedom for each:

            statistic = deviance without the term - deviance with it

        Random effects stay in every model; `variance_components` and `compare` test those.

        Parameters
        ----------
        type : {1, 2, 3}, default=2
            What each term is adjusted for. Type 1 takes the terms before it, as R's `anova` does.
            Type 2 takes all terms that do not contain it, as `car::Anova` does. Type 3 takes all
            other terms, so for a term in an interaction it depends on how factors are coded.
        test : {"lr", "wald", "score"}, default=None
            The likelihood-ratio, Wald or score test. If None, the likelihood ratio, or Wald's test
            where the standard errors are not the model's.

        Returns
        -------
        pandas.DataFrame
            A row for each term, with the columns `df`, `statistic` and `p_value`. The statistic is
            chi-squared, or F under sampling weights or quasi-binomial errors.

        See Also
        --------
        test : Test any hypothesis about the coefficients.
        compare : Test one fit against another.

        References
        ----------
        .. [1] Fox, J. and Weisberg, S. (2019). An R Companion to Applied Regression, 3rd edition.
           Sage.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.anova().round(3)
        type 2, likelihood ratio  df  statistic  p_value
        term
        lwt                        1      4.960    0.026
        smoke                      1      8.244    0.004
        race                       2      9.326    0.009
        """
        return hypotheses.anova(self._analysis, type, test)

    def test(
        self, hypothesis: str | Sequence[str], *, test: str = "wald", level: float = 0.95
    ) -> pd.DataFrame:
        """Test one or more equations in the coefficients, jointly.

        The equations may be linear, such as `"smoke = ht"`, or not, such as `"smoke / ht = 1"`.
        With g for their left sides less their right sides, G for the derivatives of g, and V for
        `vcov`, Wald's statistic is:

            statistic = g.T @ inverse(G @ V @ G.T) @ g

        The test of a non-linear equation depends on how it is written, so write it linearly if you
        can.

        Parameters
        ----------
        hypothesis : str or sequence of str
            Equations in the language of `derive`, in a list or with commas between them, such as
            `"age = 0, lwt = 0"`.
        test : {"wald", "lr", "score"}, default="wald"
            The Wald, likelihood-ratio or score test. The last two need linear equations and
            model-based standard errors.
        level : float, default=0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            One row, with these columns:

            - `df`, `statistic`, `p_value`: the joint test. The statistic is chi-squared, or F under
              sampling weights or quasi-binomial errors.
            - `estimate`, `std_error`, `conf_low`, `conf_high`: for a single equation only, its left
              side less its right. The interval is a profile for "lr", and NaN for "score".

        See Also
        --------
        derive : Estimate a function of the coefficients.
        anova : Test each term.

        References
        ----------
        .. [1] Fox, J. and Weisberg, S. (2019). An R Companion to Applied Regression, 3rd edition.
           Sage.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.test("race[T.black] = race[T.other]")[["estimate", "p_value"]].round(3)
        Wald                           estimate  p_value
        hypothesis
        race[T.black] = race[T.other]      0.32    0.543
        >>> fit.test("race[T.black] / smoke = 1, lwt = 0").round(3)
        Wald                                df  statistic  p_value
        hypothesis
        race[T.black] / smoke = 1, lwt = 0   2      4.419     0.11
        """
        return derived.hypothesis_test(self._analysis, hypothesis, test, level)

    def derive(
        self, quantities: str | Sequence[str] | Mapping[str, str], *, level: float = 0.95
    ) -> pd.DataFrame:
        """Estimate smooth functions of the coefficients, by the delta method.

        Use it for such things as the ratio of two slopes, or the dose at which the risk is one
        half. For a function g of the coefficients b, with exact gradient G and V for `vcov`:

            estimate  = g(b)
            std_error = sqrt(G @ V @ G.T)

        The interval is symmetric. It is poor for a ratio whose denominator is within a few standard
        errors of zero, and for `exp(...)` it is better to exponentiate the limits of what is
        inside.

        Parameters
        ----------
        quantities : str, sequence of str, or dict of str to str
            The expressions; a dict's keys name them. Write coefficients as `fit.coef` names them,
            and multinomial ones as `outcome:term`. Use numbers, `+ - * / ^`, and the functions
            `exp`, `expm1`, `log`, `log1p`, `log2`, `log10`, `sqrt`, `pnorm`, `plogis` (or `expit`)
            and `qlogis` (or `logit`).
        level : float, default=0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            A row for each quantity, with `estimate`, `std_error`, `statistic`, `p_value`,
            `conf_low` and `conf_high`. The test is that the quantity is zero.

        See Also
        --------
        test : Test equations in the same language.
        marginal_effects : Effects on the probabilities, by the same method.

        References
        ----------
        .. [1] Fox, J. and Weisberg, S. (2019). An R Companion to Applied Regression, 3rd edition.
           Sage.

        Examples
        --------
        Smoking raises the odds as much as weighing how many pounds less?

        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.derive({"pounds": "-smoke / lwt"}).round(2)
        95% Wald  estimate  std_error  statistic  p_value  conf_low  conf_high
        quantity
        pounds       79.94      48.81       1.64      0.1    -15.72      175.6
        """
        return derived.derive(self._analysis, quantities, level)

    def penalty_path(self) -> pd.DataFrame:
        """Tabulate a shrunk fit's coefficients at each strength of its penalty.

        It shows the order in which predictors enter as the penalty weakens. The fit must have a
        `Ridge`, `Lasso` or `ElasticNet` penalty.

        Returns
        -------
        pandas.DataFrame
            A row for each `lam`, from the strongest down, with these columns:

            - `nonzero`: the number of slopes that are not zero.
            - `cv_log_loss`, `cv_std_error`: the cross-validated loss, if that chose `lam`.
            - A column for each coefficient.

        See Also
        --------
        lam : The strength that the fit uses.
        Plots.penalty_path : Draw this table.

        References
        ----------
        .. [1] Friedman, J., Hastie, T. and Tibshirani, R. (2010). Regularization paths for
           generalized linear models via coordinate descent. Journal of Statistical Software 33(1),
           1-22.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke", births, penalty=statlr.Lasso(0.02))
        >>> fit.penalty_path().head(3).round(3)
                  nonzero  Intercept    lwt  smoke
        lam
        0.078601        0     -0.790  0.000  0.000
        0.071619        2     -0.664 -0.001  0.027
        0.065256        2     -0.564 -0.002  0.085
        """
        return coefficients.penalty_path(self._analysis)
