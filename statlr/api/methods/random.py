"""What a fit says of its random effects."""

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.inference import group_effects, intraclass, variance_components
from statlr.sampling.bootstrap import Bootstrap


class RandomEffectMethods:
    __slots__ = ()
    _analysis: Analysis

    def variance_components(
        self, *, level: float = 0.95, method: str | Bootstrap | None = None
    ) -> pd.DataFrame:
        """Tabulate the standard deviations and correlations of the random effects.

        Each standard deviation (SD) says how much an intercept or a slope differs between groups,
        on the scale of the coefficients. It is tested against zero by a likelihood ratio. Zero is
        the least that an SD can be, so with k for the number of correlated effects, itself included:

            p_value = (P(chi2(k - 1) > statistic) + P(chi2(k) > statistic)) / 2

        For a lone intercept, that is half the usual p-value. So the test can reject when the
        interval, which is two-sided, still reaches zero.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level, between 0 and 1.
        method : {"profile", "wald", "bootstrap"} or Bootstrap, default=None
            The kind of interval. If None, "profile"; but "wald" for a fit that has not converged or
            has bootstrap errors, and for a stored model that holds no profile at this level.

            - "profile" takes the values that a likelihood-ratio test does not reject. It can start
              at zero, and takes some refits for each limit.
            - "wald" is symmetric in the logarithm of an SD and in Fisher's z of a correlation. It
              takes no refit, and so gives no tests. It suits many groups, and has no limit beyond
              an estimate that is at its boundary.
            - "bootstrap" takes percentiles of 1,000 refits to simulated outcomes; a `Bootstrap`
              sets their number.

        Returns
        -------
        pandas.DataFrame
            A row for each SD and each correlation. The table's corner and `attrs` name the method.

            - `group`, `term`: the grouping, and the effect or the pair of effects.
            - `outcome`: in `mnlogit` only, the outcome or the pair of outcomes.
            - `kind`: "sd" or "correlation".
            - `estimate`: NaN for a correlation with an effect that does not vary.
            - `conf_low`, `conf_high`: the interval; NaN if the refits of a profile fail.
            - `statistic`, `p_value`: the test that an SD is zero; NaN for a correlation.

        See Also
        --------
        icc : The same variation, as a share of the whole and as an odds ratio.
        random_effects : Each group's own effects.
        compare : Test a correlation, or several variances at once.

        References
        ----------
        .. [1] Stram, D. O. and Lee, J. W. (1994). Variance components testing in the longitudinal
           mixed effects model. Biometrics 50, 1171-1177.

        Examples
        --------
        >>> import statlr
        >>> herds = statlr.datasets.load("cbpp")
        >>> fit = statlr.logit("incidence ~ C(period) + (1 | herd)", herds, trials="size")
        >>> fit.variance_components().round(3)
        95% profile group       term kind  estimate  conf_low  conf_high  statistic  p_value
        0            herd  Intercept   sd     0.648     0.349      1.111     14.092      0.0
        """
        return variance_components.variance_components(self._analysis, level, method)

    def icc(self, *, level: float = 0.95, method: str | Bootstrap | None = None) -> pd.DataFrame:
        """Compute intraclass correlations and median odds ratios.

        The intraclass correlation (ICC) is the share of the unexplained variance that the rows of
        a group have in common. It is on the latent scale, where the link has a variance of its own:
        pi^2 / 3 for the logit, 1 for the probit, and pi^2 / 6 for the two log-log links.

            icc = shared variance / (variance of all random effects + variance of the link)

        What a group shares is its own variance and that of every grouping that contains it, so
        pupils of one class share the school's too. With random slopes the variance differs from
        row to row, and its mean over the fitted rows is used.

        The median odds ratio is the typical change in the odds on moving between two groups picked
        at random, towards the one with the higher odds, with all other effects held:

            median_odds_ratio = exp(sqrt(2) * 0.6745 * sd)

        Parameters
        ----------
        level : float, default=0.95
            The confidence level, between 0 and 1.
        method : {"profile", "wald", "bootstrap"} or Bootstrap, default=None
            The kind of interval, as in `variance_components`. Wald's is symmetric in the logit of
            the ICC.

        Returns
        -------
        pandas.DataFrame
            A row for each grouping and, in `mnlogit`, for each `outcome` against the reference.

            - `group`: the grouping.
            - `icc`, `conf_low`, `conf_high`: the intraclass correlation and its interval.
            - `median_odds_ratio`, `mor_low`, `mor_high`: that ratio and its interval. They are NaN
              under any link but the logit, and for a grouping with random slopes.

        See Also
        --------
        variance_components : The standard deviations that these are made from.

        References
        ----------
        .. [1] Larsen, K. and Merlo, J. (2005). Appropriate assessment of neighborhood effects on
           individual health. American Journal of Epidemiology 161, 81-88.
        .. [2] Johnson, P. C. D. (2014). Extension of Nakagawa and Schielzeth's R2 GLMM to random
           slopes models. Methods in Ecology and Evolution 5, 944-946.

        Examples
        --------
        >>> import statlr
        >>> herds = statlr.datasets.load("cbpp")
        >>> fit = statlr.logit("incidence ~ C(period) + (1 | herd)", herds, trials="size")
        >>> fit.icc().round(2)
        95% profile group   icc  conf_low  conf_high  median_odds_ratio  mor_low  mor_high
        0            herd  0.11      0.04       0.27               1.85     1.39      2.89
        """
        return intraclass.icc(self._analysis, level, method)

    def random_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Tabulate each group's own departures from the coefficients.

        Each estimate is the likeliest value of the effect, given the group's rows and the fitted
        model. It is drawn towards zero, and more so in a small group. Its standard error takes the
        coefficients and the variances as known, so it is too small when there are few groups.

        Parameters
        ----------
        level : float, default=0.95
            The level of the intervals, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            A row for each group and term, with these columns:

            - `group`, `level`: the grouping, and the group's label; a tuple for `a:b`.
            - `outcome`: in `mnlogit` only.
            - `term`: "Intercept", or the column that a slope multiplies.
            - `estimate`, `std_error`: the conditional mode and standard deviation.
            - `conf_low`, `conf_high`: the estimate, less and plus a normal quantile of errors.

        See Also
        --------
        Plots.random_effects : Draw one effect in every group.
        variance_components : How much the effects vary.

        Examples
        --------
        >>> import statlr
        >>> herds = statlr.datasets.load("cbpp")
        >>> fit = statlr.logit("incidence ~ C(period) + (1 | herd)", herds, trials="size")
        >>> fit.random_effects().head(2).round(2)
        95% conditional group  level       term  estimate  std_error  conf_low  conf_high
        0                herd      1  Intercept      0.59       0.35     -0.09       1.28
        1                herd      2  Intercept     -0.30       0.37     -1.02       0.42
        """
        return group_effects.random_effects(self._analysis, level)
