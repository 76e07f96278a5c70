"""The functions that compare fits, and that choose among them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from statlr.api import calls
from statlr.api.fit import Fit, analyses_of
from statlr.arrays import as_list
from statlr.findings.summary import model_columns
from statlr.inference import comparison
from statlr.report.model_table import model_table
from statlr.report.names import Names
from statlr.validation import paired
from statlr.validation import stepwise as selection


def compare(*fits: Fit, test: str | None = None) -> pd.DataFrame:
    """Compare fits to the same rows, testing each against the one before it.

    Two fits are nested if one is a special case of the other. A small p-value then says that the
    larger fits better than chance would explain. The likelihood-ratio statistic is chi-squared,
    with a degree of freedom for each added coefficient:

        statistic = 2 * (loglik of the larger - loglik of the smaller)

    Fits that are not nested get no test; prefer the one with the lower AIC or BIC.

    With random effects, the smaller fit's must be among the larger's: the same groups, the same
    columns or combinations of correlated ones, and no correlation that the larger lacks. A variance
    cannot be below zero, so a test that drops one refers to an equal mixture of chi-squareds on
    `df` - 1 and `df`. That is conservative if several are dropped.

    Log-likelihoods compare only if they were integrated alike. If one fit is by Laplace's
    approximation, as crossed groupings are, those that chose their own quadrature are refitted with
    `quadrature=1`, and the whole table is of those refits. Fits that were given different values of
    `quadrature` are refused.

    Parameters
    ----------
    *fits : Fit
        Two or more fits with the same rows, outcome and weights. `Fit.update` keeps the rows.
    test : {"lr", "wald", "score"}, default=None
        The likelihood-ratio, Wald or score test. If None, the likelihood ratio, or Wald's test
        where the standard errors are not the model's.

    Returns
    -------
    pandas.DataFrame
        A row for each fit, indexed by its formula, with these columns:

        - `n_coef`: the number of coefficients estimated, with any variances and correlations.
        - `loglik`, `deviance`, `aic`, `bic`: as on the fit.
        - `nested`: whether this fit and the one before are nested.
        - `df`, `statistic`, `p_value`: the test between them, or NaN.
        - `boundary`: only if a fit has random effects; whether the test drops a variance.
        - `refitted`: only if any was; whether this fit was refitted by Laplace's approximation.

    See Also
    --------
    Fit.anova : Test each term of one fit.
    table : Show several fits' estimates side by side.

    References
    ----------
    .. [1] McCullagh, P. and Nelder, J. A. (1989). Generalized Linear Models, 2nd edition. Chapman
       and Hall.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
    >>> comparison = statlr.compare(fit.update(". ~ . - race"), fit)
    >>> comparison[["aic", "df", "statistic", "p_value"]].round(3)
                                  aic   df  statistic  p_value
    model
    low ~ lwt + smoke         230.341  NaN        NaN      NaN
    low ~ lwt + smoke + race  225.015  2.0      9.326    0.009
    """
    return comparison.compare(analyses_of(fits), test, calls.by_laplace)


def compare_auc(
    first: Fit,
    second: Fit,
    newdata: Any = None,
    *,
    level: float = 0.95,
    cluster: bool | str | Sequence[str] = True,
) -> pd.DataFrame:
    """Test whether two fits rank the same rows equally well, by DeLong's method.

    The test is of the difference between the areas under their ROC curves. It allows for the fits'
    weights, and for the clusters of either. It takes the predictions as fixed, so it is best made
    on new rows.

    Parameters
    ----------
    first : Fit
        One fit.
    second : Fit
        Another fit, of the same outcome.
    newdata : data frame, default=None
        New rows that include the outcome. If None, the fitted rows.
    level : float, default=0.95
        The confidence level, between 0 and 1.
    cluster : bool, str or sequence of str, default=True
        For new rows: True for the fits' cluster columns, False if the rows are independent, or the
        names of one or two other columns.

    Returns
    -------
    pandas.DataFrame
        One row, with `auc_first` and `auc_second`, and for the first less the second, `estimate`,
        `std_error`, `statistic`, `p_value`, `conf_low` and `conf_high`.

    See Also
    --------
    Fit.evaluate : One fit's AUC, and other measures.
    compare : Compare fits by their likelihoods.

    References
    ----------
    .. [1] DeLong, E. R., DeLong, D. M. and Clarke-Pearson, D. L. (1988). Comparing the areas under
       two or more correlated receiver operating characteristic curves: a nonparametric approach.
       Biometrics 44, 837-845.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
    >>> result = statlr.compare_auc(fit, fit.update(". ~ lwt"))
    >>> result[["auc_first", "auc_second", "estimate", "p_value"]].round(3)
    95% DeLong  auc_first  auc_second  estimate  p_value
    difference      0.686       0.613     0.072    0.062
    """
    one, other = analyses_of([first, second])
    return paired.compare_auc(one, other, newdata, level, cluster)


def step(
    fit: Fit,
    *,
    direction: str = "both",
    criterion: str = "aic",
    scope: str | None = None,
    keep: Sequence[str] = (),
) -> Fit:
    """Select terms one at a time, by AIC or BIC, as R's `step` does.

    Each step adds or drops the term that lowers the criterion most, until none does. A term stays
    for as long as an interaction contains it, and every model is fitted to the same rows. The
    chosen model's p-values are too small, because the same data chose it.

    Parameters
    ----------
    fit : Fit
        The model to start from.
    direction : {"both", "backward", "forward"}, default="both"
        Whether terms may enter and leave, only leave, or only enter. Without `scope`, a forward
        search starts from no terms and chooses among those of `fit`.
    criterion : {"aic", "bic"}, default="aic"
        What is minimised. BIC usually chooses fewer terms.
    scope : str, default=None
        Further terms that may enter, such as `"~ x + z"`, or `"~ .^2"` for all pairs.
    keep : sequence of str, default=()
        Terms that may not leave.

    Returns
    -------
    Fit
        The chosen model. Its `steps` lists the changes.

    See Also
    --------
    Lasso : Select and shrink at once.
    Fit.validate : Measure the predictions, repeating the selection in each resample.

    References
    ----------
    .. [1] Venables, W. N. and Ripley, B. D. (2002). Modern Applied Statistics with S, 4th edition.
       Springer.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> chosen = statlr.step(statlr.logit("low ~ age + lwt + smoke + ftv", births))
    >>> chosen.formula
    'low ~ lwt + smoke'
    """
    (analysis,) = analyses_of([fit])
    chosen = selection.step(
        analysis, direction, criterion, scope, as_list(keep), calls.callers_names(1)
    )
    return Fit(calls.finished(chosen))


def table(
    *fits: Fit,
    path: str | os.PathLike[str] | None = None,
    names: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    odds_ratios: bool | None = None,
) -> pd.DataFrame:
    """Set models side by side, in a table for a paper.

    Parameters
    ----------
    *fits : Fit
        One or more fits, each of which gets a column.
    path : str or path, default=None
        A file to write the table to as well: .html, .docx, .md or .tex, by the extension.
    names : sequence of str, default=None
        A heading for each model. If None, "Model 1", "Model 2" and so on.
    labels : dict of str to str, default=None
        Readable names for columns of the data.
    odds_ratios : bool, default=None
        True shows odds ratios, and False coefficients. If None, odds ratios are shown if every
        model has them.

    Returns
    -------
    pandas.DataFrame
        Text: each estimate with its 95% interval, and then facts about each fit. The table's note
        is in `attrs["note"]`.

    See Also
    --------
    compare : Test the fits against each other.
    Fit.report : A whole document about one fit.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ smoke + ht", births)
    >>> statlr.table(fit.update(". ~ smoke"), fit, names=["Crude", "Adjusted"]).head(2)
                         Crude              Adjusted
    smoke  2.02 (1.08 to 3.78)   2.04 (1.08 to 3.84)
    ht                          3.42 (1.02 to 11.48)
    """
    models = model_columns(analyses_of(fits), odds_ratios)
    return model_table(models, path, names, Names(labels or {}, {}), odds_ratios)
