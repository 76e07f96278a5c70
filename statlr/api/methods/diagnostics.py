"""Residuals, influence, and checks of the model's assumptions."""

from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.diagnostics import collinearity, residuals
from statlr.diagnostics import goodness_of_fit as checks
from statlr.diagnostics import proportional_odds as proportionality


class DiagnosticMethods:
    __slots__ = ()
    _analysis: Analysis

    def residuals(self, kind: str = "deviance", *, seed: int = 0) -> Any:
        """Compute a residual for each row used: how far its outcome is from the fit.

        For a binary outcome y with fitted probability p and leverage h:

            response             = y - p
            pearson              = (y - p) / sqrt(p * (1 - p))
            deviance             = sign(y - p) * sqrt(-2 * log(probability of y))
            standardized         = deviance / sqrt(1 - h)
            standardized_pearson = pearson / sqrt(1 - h)

        Quantile residuals are randomised so as to be standard normal if the model is right, which
        makes them the easiest to read in a plot. They need binary, counted or ordered outcomes.

        With random effects, p is taken at each group's fitted effects, and there are no
        standardised residuals. A quantile residual then ranks the outcome among 250 that are
        simulated with new effects. Each is standard normal, but those of a group are correlated.

        Parameters
        ----------
        kind : str, default="deviance"
            One of "deviance", "response", "pearson", "standardized", "standardized_pearson" and
            "quantile". `clogit` has only "response" and "pearson".
        seed : int, default=0
            The same seed gives the same quantile residuals.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            The residuals, on the index of the rows used. With more than two outcomes, deviance
            residuals have no sign, and response, Pearson and standardised ones have a column for
            each outcome.

        See Also
        --------
        influence : How much each row sways the fit.
        Plots.binned_residuals : Mean residuals against the fitted risk.

        References
        ----------
        .. [1] McCullagh, P. and Nelder, J. A. (1989). Generalized Linear Models, 2nd edition.
           Chapman and Hall.
        .. [2] Dunn, P. K. and Smyth, G. K. (1996). Randomized quantile residuals. Journal of
           Computational and Graphical Statistics 5, 236-244.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.residuals("response").head(3).round(3).tolist()
        [-0.226, -0.233, -0.391]
        """
        return residuals.residuals(self._analysis, kind, seed)

    def influence(self, *, dfbetas: bool = True) -> pd.DataFrame:
        """Measure how much each row sways the fit.

        Look for rows whose values stand far above the rest, and check their data. The measures are
        R's, and approximate what leaving out the row would do without refitting. For a binary
        outcome, with Pearson residual r, leverage h and k coefficients:

            cooks_distance = r^2 * h / (k * (1 - h)^2)

        Parameters
        ----------
        dfbetas : bool, default=True
            Whether to include a column for each coefficient. False saves time and memory.

        Returns
        -------
        pandas.DataFrame
            A row for each row used. One with a frequency weight is reported as one of its repeats.

            - `leverage`: how unusual the row's predictors are, given its weight in the fit.
            - `cooks_distance`: how far all the coefficients would move without the row.
            - `dfbetas_<coefficient>`: how far the row moves that coefficient, in standard errors.

        See Also
        --------
        residuals : How badly each row is fitted.
        Plots.influence : Draw residuals against leverage.

        References
        ----------
        .. [1] Williams, D. A. (1987). Generalized linear model diagnostics using the deviance and
           single case deletions. Applied Statistics 36, 181-191.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.influence(dfbetas=False).nlargest(3, "cooks_distance").round(3)
             leverage  cooks_distance
        146     0.050           0.048
        182     0.035           0.036
        132     0.078           0.023
        """
        return residuals.influence(self._analysis, dfbetas)

    def augment(self) -> pd.DataFrame:
        """Return the rows used, with their fitted values and diagnostics beside them.

        Returns
        -------
        pandas.DataFrame
            The columns of the data that the model uses, and then:

            - `fitted`: the probability of the event.
            - `residual`, `std_residual`: the deviance residual, and the standardised one.
            - `leverage`, `cooks_distance`: as in `influence`.
            - With more than two outcomes, `fitted_<outcome>` and `std_residual_<outcome>` for each,
              in place of `fitted` and `std_residual`.
            - With random effects, `fitted` at each group's own effects, `residual` and
              `response_residual`.

        See Also
        --------
        residuals : Other kinds of residual.
        predict : Fitted values for any rows.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> statlr.logit("low ~ lwt", births).augment().head(3).round(3)
           low  lwt  fitted  residual  std_residual  leverage  cooks_distance
        0    0  182   0.174    -0.618        -0.624     0.022           0.002
        1    0  155   0.235    -0.732        -0.736     0.011           0.002
        2    0  105   0.383    -0.982        -0.987     0.009           0.003
        """
        return residuals.augment(self._analysis)

    def vif(self) -> pd.DataFrame:
        """Measure how much collinearity inflates the variance of each term.

        A factor of 1 means that the term is uncorrelated with the others, and values above 5 or 10
        are commonly taken as a warning. With R for the correlation matrix of the estimated slopes:

            gvif          = det(R of the term) * det(R of the other terms) / det(R)
            gvif_adjusted = gvif^(1 / (2 * df))

        Returns
        -------
        pandas.DataFrame
            A row for each term, with these columns:

            - `gvif`: the generalised variance inflation factor. For one coefficient it is the usual
              one.
            - `df`: the number of the term's coefficients.
            - `gvif_adjusted`: the factor on the scale of a standard error, comparable between
              terms.

        See Also
        --------
        Ridge : A penalty that steadies collinear estimates.

        References
        ----------
        .. [1] Fox, J. and Monette, G. (1992). Generalized collinearity diagnostics. Journal of the
           American Statistical Association 87, 178-183.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.vif().round(2)
               gvif  df  gvif_adjusted
        term
        lwt    1.09   1           1.05
        smoke  1.29   1           1.14
        race   1.41   2           1.09
        """
        return collinearity.vif(self._analysis)

    def goodness_of_fit(self, tests: Any = None, *, groups: int = 10) -> pd.DataFrame:
        """Check whether the model describes the data.

        A small p-value is evidence that the model is wrong in the way that the check looks for. A
        large one does not show that it is right.

        With random effects, "link" and "linearity" refit with the same random terms, and the three
        tests that need independent rows are not available. Events per parameter then overstates
        what is known of a predictor that is constant within groups.

        Parameters
        ----------
        tests : str or sequence of str, default=None
            The checks to make. If None, all that apply to this model.

            - "dispersion": whether events out of trials vary more than the binomial allows.
            - "hosmer_lemeshow": observed against expected events, in groups of rising risk.
            - "le_cessie": the sum of squared residuals, as a z score; for a binary logit only.
            - "link": whether the square of the linear predictor improves the fit.
            - "linearity": whether a spline improves on each straight-line predictor.
            - "events_per_parameter": the count of the rarest outcome over the number of slopes, for
              which 10 is the usual guide. It has no p-value.
        groups : int, default=10
            The number of groups in the Hosmer-Lemeshow test.

        Returns
        -------
        pandas.DataFrame
            A row for each check, with the columns `df`, `statistic` and `p_value`. The table's
            `attrs["omitted"]` says why any check is left out.

        See Also
        --------
        proportional_odds : The check of an ordinal model's slopes.
        Plots.calibration : Observed against predicted risk.

        References
        ----------
        .. [1] Hosmer, D. W., Hosmer, T., le Cessie, S. and Lemeshow, S. (1997). A comparison of
           goodness-of-fit tests for the logistic regression model. Statistics in Medicine 16,
           965-980.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.goodness_of_fit().round(3)
                               df  statistic  p_value
        test
        hosmer_lemeshow       8.0      7.347    0.500
        le_cessie             NaN      1.581    0.114
        link                  1.0      1.469    0.226
        linearity: lwt        2.0      1.922    0.382
        events_per_parameter  NaN     14.750      NaN
        """
        return checks.goodness_of_fit(self._analysis, tests, groups)

    def proportional_odds(self, *, test: str = "brant") -> pd.DataFrame:
        """Test that an ordinal model's slopes are the same at every cut point.

        A small p-value for a term suggests freeing it with `nonproportional=`.

        Parameters
        ----------
        test : {"brant", "lr"}, default="brant"
            Brant's test compares binary fits at each cut point. "lr" refits the model with the term
            freed, and takes the likelihood ratio.

        Returns
        -------
        pandas.DataFrame
            A row for all terms together, and then one for each, with the columns `df`, `statistic`
            and `p_value`.

        See Also
        --------
        ologit : The model, and its `nonproportional` keyword.

        References
        ----------
        .. [1] Brant, R. (1990). Assessing proportionality in the proportional odds model for
           ordinal logistic regression. Biometrics 46, 1171-1178.

        Examples
        --------
        >>> import statlr
        >>> housing = statlr.datasets.load("housing")
        >>> fit = statlr.ologit("Sat ~ Infl + Cont", housing, freq_weights="Freq")
        >>> fit.proportional_odds().round(3)
        Brant      df  statistic  p_value
        term
        all terms   3      2.449    0.485
        Infl        2      0.768    0.681
        Cont        1      1.495    0.221
        """
        return proportionality.proportional_odds(self._analysis, test)
