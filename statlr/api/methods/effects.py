"""Odds ratios, and effects on the probabilities."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.effects import marginal as effects
from statlr.effects import odds, pairwise
from statlr.sampling.bootstrap import Bootstrap


class EffectMethods:
    __slots__ = ()
    _analysis: Analysis

    def odds_ratios(
        self,
        *,
        level: float = 0.95,
        method: str | Bootstrap | None = None,
        units: Mapping[str, Any] | None = None,
        at: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Tabulate the odds ratios, with their intervals and p-values.

        An odds ratio says how many times the odds are multiplied when a predictor rises by one, or
        moves from its reference level, with the others held fixed. A ratio of 1 is no effect. Only
        the logit link has odds ratios. For a slope b:

            odds_ratio = exp(b * step)

        With `units` or `at`, the variables that you name, and all that are in an interaction, are
        reported through the formula rather than by coefficient. That is the way to read a spline or
        an interaction.

        With random effects the ratios are within-group: they compare rows whose groups have the
        same effects, with any random slope at its mean. `marginal_effects` averages over groups.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level, between 0 and 1.
        method : {"wald", "profile", "bootstrap"} or Bootstrap, default=None
            The kind of interval and p-value; see `tidy`. If None, Wald's, or the profile
            likelihood's for Firth and separated fits.
        units : dict, default=None
            The change in each variable: `{"age": 10}` for a step of ten, or `{"age": (20, 30)}`
            from one value to another. A step along a curve starts from the mean, unless `at` says
            otherwise.
        at : dict, default=None
            Values at which to report the variables that interact with these, such as `{"age": [20,
            40]}`. A partner that is not set is taken at each level, or at its mean.

        Returns
        -------
        pandas.DataFrame
            A row for each slope or change, with `odds_ratio`, `conf_low`, `conf_high` and
            `p_value`. Where needed, a `contrast` column says what is compared, and marks any row
            that is not a plain odds ratio, such as one that holds only at `age=0`.

        See Also
        --------
        contrasts : Odds ratios between all pairs of a factor's levels.
        marginal_effects : Risk differences and risk ratios.

        References
        ----------
        .. [1] Agresti, A. (2013). Categorical Data Analysis, 3rd edition. Wiley.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.odds_ratios().round(3)
        95% Wald       odds_ratio  conf_low  conf_high  p_value
        term
        lwt                 0.987     0.975      0.999    0.036
        smoke               2.886     1.375      6.059    0.005
        race[T.black]       3.633     1.335      9.889    0.012
        race[T.other]       2.639     1.177      5.921    0.019

        For ten pounds of weight:

        >>> fit.odds_ratios(units={"lwt": 10}).head(1).round(3)
        95% Wald  odds_ratio  conf_low  conf_high  p_value contrast
        term
        lwt            0.876     0.774      0.991    0.036      +10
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
        """Compare every pair of a factor's levels, by their odds ratio.

        The coefficients compare each level with the first only. This gives the other pairs too, and
        adjusts the p-values and intervals for the number of comparisons. With random effects, the
        ratios are within-group.

        Parameters
        ----------
        variable : str
            The factor's column.
        adjust : {"tukey", "holm", "bonferroni", "none"} or None, default="tukey"
            The adjustment for making several comparisons. Holm's intervals are Bonferroni's.
        at : dict, default=None
            For a factor in an interaction, the values of its partners at which to compare, such as
            `{"age": [20, 40]}`. A partner that is not set is taken at each level, or at its mean.
        level : float, default=0.95
            The confidence level, between 0 and 1.
        method : {"wald", "profile", "bootstrap"} or Bootstrap, default=None
            The kind of interval and p-value; see `tidy`. If None, Wald's, or the profile
            likelihood's for Firth and separated fits.

        Returns
        -------
        pandas.DataFrame
            A row for each pair, with these columns:

            - `odds_ratio`, `conf_low`, `conf_high`, `p_value`: the first-named level against the
              second, with the adjusted interval and p-value.
            - `estimate`, `std_error`, `statistic`: the same comparison in log odds.

        See Also
        --------
        odds_ratios : Each level against the reference.
        margins : The adjusted risk at each level.

        References
        ----------
        .. [1] Holm, S. (1979). A simple sequentially rejective multiple test procedure.
           Scandinavian Journal of Statistics 6, 65-70.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.contrasts("race", adjust="holm")[["odds_ratio", "p_value"]].round(3)
        95% Wald, adjustment: holm (intervals: bonferroni)  odds_ratio  p_value
        race
        black vs white                                           3.633    0.035
        other vs white                                           2.639    0.037
        other vs black                                           0.726    0.543
        """
        return pairwise.contrasts(self._analysis, variable, adjust, at, level, method)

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
        """Estimate each variable's average effect on the probability of the outcome.

        A factor, or a column of 0 and 1, is set to a level in every row and then to its reference
        level, and the mean predictions p are compared. A number gets its mean slope:

            difference = mean(p with x at the level) - mean(p with x at the reference)
            slope      = mean(dp / dx)

        So an effect of 0.05 is five percentage points. Effects go through the formula, and take in
        any squares, splines and interactions. The means use the fit's weights. Standard errors come
        from the delta method, and treat the predictors as fixed.

        With random effects, each p is averaged over their distribution, and the errors allow for
        the uncertainty of their variances. A variable also acts through any random slope on it.

        Parameters
        ----------
        variables : str, sequence of str, or dict, default=None
            The variables whose effects are wanted. If None, all of them. A dict also chooses the
            change: `{"age": 10}` for a rise of ten, or `{"age": (20, 30)}` from one value to
            another.
        at : dict, default=None
            Values to set variables to in every row, such as `{"age": [20, 40]}`. Each combination
            gets a result.
        by : str or sequence of str, default=None
            Columns within whose groups to average, taking the rows as they are.
        scale : {"difference", "ratio"}, default="difference"
            Whether to subtract the mean probabilities, or to divide them and get a risk ratio. For
            a ratio, a number rises by one unless `variables` says otherwise.
        compare : {"reference", "pairwise"}, default=None
            Give the differences between the effects at the values of `at` and `by`, which tests an
            interaction on the probability scale. "reference" subtracts the first from each other
            one, and "pairwise" each earlier from each later one. On the ratio scale they are
            divided. P-values are not adjusted for their number.
        level : float, default=0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            A row for each effect, with these columns:

            - `variable`, `contrast`: what was changed, and how.
            - `outcome`: whose probability it is, if there are more than two outcomes.
            - A column for each variable in `at` and `by`, or with `compare`, a `comparison` column.
            - `estimate`, `std_error`, `statistic`, `p_value`, `conf_low`, `conf_high`: the effect,
              and Wald's test that there is none. A ratio's test and interval are made on the log
              scale.

        See Also
        --------
        margins : The mean probabilities themselves.
        odds_ratios : Effects on the odds.

        References
        ----------
        .. [1] Graubard, B. I. and Korn, E. L. (1999). Predictive margins with survey data.
           Biometrics 55, 652-659.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> columns = ["variable", "contrast", "estimate", "p_value"]
        >>> fit.marginal_effects()[columns].round(3)
        95% Wald variable        contrast  estimate  p_value
        0             lwt           slope    -0.003    0.029
        1           smoke          1 vs 0     0.212    0.004
        2            race  black vs white     0.256    0.014
        3            race  other vs white     0.185    0.015

        Does smoking add more risk for a lighter mother?

        >>> second = fit.marginal_effects("smoke", at={"lwt": [160, 100]}, compare="reference")
        >>> second[["comparison", "estimate", "p_value"]].round(3)
        95% Wald          comparison  estimate  p_value
        0         lwt=100 vs lwt=160     0.049    0.071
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
        """Estimate adjusted risks: the mean probability if every row had a given value.

        The other predictors stay as they were observed, so the risks at different values are those
        of the same people. They are also called predictive margins:

            margin = mean(p with x set to the value in every row)

        The mean uses the fit's weights. Standard errors come from the delta method. With random
        effects, each p is averaged over their distribution, even under `by` a grouping column.

        Parameters
        ----------
        variables : str, sequence of str, or dict, default=None
            The variables to set. A factor takes each level, and a number five even steps across its
            range; a dict gives the values, as `at` does. If None, the rows are taken as they are.
        at : dict, default=None
            Values to set variables to in every row, such as `{"age": [20, 40]}`. Each combination
            gets a result.
        by : str or sequence of str, default=None
            Columns within whose groups to average, taking the rows as they are.
        compare : {"reference", "pairwise"}, default=None
            Give the differences between the risks. "reference" subtracts the first from each other
            one, and "pairwise" each earlier from each later one. P-values are not adjusted for
            their number.
        level : float, default=0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            A row for each combination of values, with these columns:

            - A column for each variable that is set or grouped by, or with `compare`, a
              `comparison` column.
            - `outcome`: whose probability it is, if there are more than two outcomes.
            - `estimate`, `std_error`, `conf_low`, `conf_high`: the risk, whose interval stays
              between 0 and 1, or the difference.
            - `statistic`, `p_value`: with `compare` only, Wald's test of no difference.

        See Also
        --------
        marginal_effects : Risk differences, risk ratios and slopes.
        Plots.effects : Draw the risks along a variable.

        References
        ----------
        .. [1] Graubard, B. I. and Korn, E. L. (1999). Predictive margins with survey data.
           Biometrics 55, 652-659.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.margins("race").round(3)
        95% Wald   race  estimate  std_error  conf_low  conf_high
        0         white     0.215      0.040     0.147      0.305
        1         black     0.471      0.097     0.294      0.656
        2         other     0.400      0.061     0.288      0.524
        >>> fit.margins("race", compare="pairwise")[["comparison", "estimate", "p_value"]].round(3)
        95% Wald                comparison  estimate  p_value
        0         race=black vs race=white     0.256    0.014
        1         race=other vs race=white     0.185    0.015
        2         race=other vs race=black    -0.071    0.545
        """
        return effects.margins(self._analysis, variables, at, by, compare, level)
