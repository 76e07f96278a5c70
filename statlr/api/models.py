"""The functions that fit a model, and the one that reads a saved model."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from statlr.api import calls
from statlr.api.fit import Fit
from statlr.api.hints import with_hints
from statlr.io.storage import reading
from statlr.keywords import Method, Penalty
from statlr.variance.choice import Vcov


@with_hints
def logit(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    trials: str | None = None,
    fractional: bool = False,
    link: str = "logit",
    method: Method = "newton",
    penalty: Penalty = None,
    freq_weights: str | None = None,
    prob_weights: str | None = None,
    offset: str | None = None,
    cluster: str | Sequence[str] | None = None,
    vcov: Vcov = None,
    missing: str = "drop",
    subset: str | None = None,
    quadrature: int | None = None,
) -> Fit:
    """Fit a logistic regression to a binary outcome, events out of trials, or a share.

    The model makes the log odds of the event a linear function of the predictors:

        log(p / (1 - p)) = b0 + b1 * x1 + b2 * x2 + ...

    Here p is the probability of the event. Raising x1 by one, with the other predictors held fixed,
    multiplies the odds by exp(b1). The coefficients are found by maximum likelihood, and the result
    is already fitted: start with its `summary()`.

    Parameters
    ----------
    formula : str
        The outcome, a tilde, and the predictors, as in R: `"low ~ age + race"`. `a * b` is both
        terms and their interaction, `ns(age, df=3)` is a curve, and `.` is every other column. Text
        and categorical columns become factors. Write counts as `"cbind(events, failures) ~ dose"`.
        `(1 | hospital)` adds a random intercept, and `(1 + age | hospital)` a random slope too.
        A formula can call your functions, so never fit one that comes from a stranger.
    data : data frame
        A pandas, Polars or Dask frame, an Arrow table or a dict of arrays.
    event : str, number or bool, default=None
        The outcome's value whose probability is modelled. If None, it is 1, True, "yes", "true",
        "case", "success" or "positive" where the outcome is such a pair, and otherwise the second
        of the two values in order. The summary says which was taken.
    trials : str, default=None
        The column that holds the number of trials, when the outcome counts events.
    fractional : bool, default=False
        Whether the outcome is a share between 0 and 1 with no trials behind it, such as the part of
        an income spent on food. Its mean is modelled, and the errors are robust (HC0).
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}, default="logit"
        The function of p that is linear in the predictors. Only "logit" gives odds ratios; for the
        others, use `Fit.marginal_effects`.

        - "logit": log(p / (1 - p)).
        - "probit": the standard normal quantile of p.
        - "cloglog": log(-log(1 - p)).
        - "loglog": -log(-log(p)).
        - "cauchit": tan(pi * (p - 1/2)).
    method : {"newton", "irls", "gradient", "sgd"} or a solver, default="newton"
        How the maximum is found. Pass a `Newton`, `GradientAscent` or `SGD` to change its settings.
    penalty : "firth", Ridge, Lasso or ElasticNet, default=None
        "firth" reduces the bias of small samples, and keeps estimates finite when a predictor
        separates the outcomes; it needs the logit link. The others shrink the slopes to predict
        better, and give no standard errors.
    freq_weights : str, default=None
        The column that says how many identical observations each row stands for.
    prob_weights : str, default=None
        The column of sampling weights, such as one over the chance of being sampled. It implies
        robust standard errors.
    offset : str, default=None
        A column that is added to the linear predictor, with its coefficient fixed at 1.
    cluster : str or sequence of str, default=None
        One column, or two, within whose groups rows may be correlated, such as patients in a
        hospital. It makes the standard errors allow for that, and leaves the estimates alone.
    vcov : {"model", "HC0", "HC1", "HC2", "HC3", "quasi", "bootstrap"} or Bootstrap, default=None
        The kind of standard errors. "model" trusts the model, "HC0" to "HC3" are robust (sandwich)
        errors, "quasi" scales by Pearson's dispersion, and "bootstrap" resamples. If None, they are
        the model's unless another keyword implies robust ones.
    missing : {"drop", "raise"}, default="drop"
        "drop" leaves out, and counts, the rows with a missing value. "raise" refuses them.
    subset : str, default=None
        A condition in the formula's language, such as `"age >= 18"`, for the rows to use. With
        `prob_weights`, use this rather than filtering the data, so that the standard errors still
        reflect the whole sample.
    quadrature : int, default=None
        With random effects in the formula, such as `(1 | hospital)`: the nodes for each effect with
        which the likelihood is integrated. 1 is Laplace's approximation, which is R's default. If
        None, nodes are added until the estimates stop moving, where the effects allow that.

    Returns
    -------
    Fit
        The fitted model.

    Raises
    ------
    FormulaError
        If the formula cannot be read or evaluated.
    DataError
        If the data cannot be used as they are, as when the outcome has three values.
    ConvergenceError
        If the solver does not reach the maximum.

    See Also
    --------
    mnlogit : For more than two outcomes that have no order.
    ologit : For ordered outcomes.
    clogit : For matched sets.
    Fit : What can be done with the result.

    References
    ----------
    .. [1] McCullagh, P. and Nelder, J. A. (1989). Generalized Linear Models, 2nd edition. Chapman
       and Hall.
    .. [2] Firth, D. (1993). Bias reduction of maximum likelihood estimates. Biometrika 80, 27-38.

    Examples
    --------
    Do a mother's weight and smoking go with a low birth weight?

    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ lwt + smoke", births)
    >>> fit.odds_ratios().round(3)
    95% Wald  odds_ratio  conf_low  conf_high  p_value
    term
    lwt            0.987     0.975      0.999    0.029
    smoke          1.967     1.041      3.718    0.037

    The same among adults, with robust standard errors:

    >>> adults = statlr.logit("low ~ lwt + smoke", births, subset="age >= 18", vcov="HC3")
    >>> adults.nobs, adults.se.round(3).to_dict()
    (164, {'Intercept': 0.9, 'lwt': 0.007, 'smoke': 0.364})
    """
    return _fit("logit", **locals())


@with_hints
def mnlogit(
    formula: str,
    data: Any,
    *,
    reference: Any = None,
    method: Method = "newton",
    penalty: Penalty = None,
    freq_weights: str | None = None,
    prob_weights: str | None = None,
    offset: str | None = None,
    cluster: str | Sequence[str] | None = None,
    vcov: Vcov = None,
    missing: str = "drop",
    subset: str | None = None,
    quadrature: int | None = None,
) -> Fit:
    """Fit a multinomial logistic regression to an outcome whose values have no order.

    Each outcome k but the reference gets an intercept and slopes:

        log(P(y = k) / P(y = reference)) = b0[k] + b1[k] * x1 + b2[k] * x2 + ...

    So exp(b1[k]) multiplies the odds of k against the reference when x1 rises by one. The
    probability of k need not move the same way; `Fit.marginal_effects` shows how it does.

    Parameters
    ----------
    formula : str
        The outcome, a tilde, and the predictors, such as `"choice ~ age + region"`. See `logit`.
    data : data frame
        A pandas, Polars or Dask frame, an Arrow table or a dict of arrays.
    reference : str, number or bool, default=None
        The outcome that the others are compared with. If None, the first level.
    method : {"newton", "irls", "gradient", "sgd"} or a solver, default="newton"
        How the maximum is found. Pass a `Newton`, `GradientAscent` or `SGD` to change its settings.
    penalty : "firth", Ridge, Lasso or ElasticNet, default=None
        "firth" reduces the bias of small samples, and keeps estimates finite. The others shrink the
        slopes to predict better, and give no standard errors.
    freq_weights : str, default=None
        The column that says how many identical observations each row stands for.
    prob_weights : str, default=None
        The column of sampling weights, such as one over the chance of being sampled. It implies
        robust standard errors.
    offset : str, default=None
        A column that is added to the log odds of every outcome against the reference.
    cluster : str or sequence of str, default=None
        One column, or two, within whose groups rows may be correlated, such as patients in a
        hospital. It makes the standard errors allow for that, and leaves the estimates alone.
    vcov : {"model", "HC0", "HC1", "HC2", "HC3", "quasi", "bootstrap"} or Bootstrap, default=None
        The kind of standard errors. "model" trusts the model, "HC0" to "HC3" are robust (sandwich)
        errors, "quasi" scales by Pearson's dispersion, and "bootstrap" resamples. If None, they are
        the model's unless another keyword implies robust ones.
    missing : {"drop", "raise"}, default="drop"
        "drop" leaves out, and counts, the rows with a missing value. "raise" refuses them.
    subset : str, default=None
        A condition in the formula's language, such as `"age >= 18"`, for the rows to use. With
        `prob_weights`, use this rather than filtering the data, so that the standard errors still
        reflect the whole sample.
    quadrature : int, default=None
        With random effects in the formula, such as `(1 | hospital)`: the nodes for each effect with
        which the likelihood is integrated. 1 is Laplace's approximation, which is R's default. If
        None, nodes are added until the estimates stop moving, where the effects allow that.

    Returns
    -------
    Fit
        The fitted model. Its coefficients are indexed by outcome and term.

    See Also
    --------
    logit : For two outcomes.
    ologit : For ordered outcomes, with fewer coefficients.

    References
    ----------
    .. [1] Agresti, A. (2013). Categorical Data Analysis, 3rd edition. Wiley.

    Examples
    --------
    >>> import statlr
    >>> women = statlr.datasets.load("Womenlf")
    >>> fit = statlr.mnlogit("partic ~ hincome", women, reference="not.work")
    >>> fit.odds_ratios().round(3)
    95% Wald          odds_ratio  conf_low  conf_high  p_value
    outcome  term
    fulltime hincome       0.920     0.876      0.966    0.001
    parttime hincome       1.007     0.962      1.054    0.773
    """
    return _fit("mnlogit", **locals())


@with_hints
def ologit(
    formula: str,
    data: Any,
    *,
    order: Sequence[Any] | None = None,
    link: str = "logit",
    nonproportional: Sequence[str] = (),
    method: Method = "newton",
    penalty: Penalty = None,
    freq_weights: str | None = None,
    prob_weights: str | None = None,
    offset: str | None = None,
    cluster: str | Sequence[str] | None = None,
    vcov: Vcov = None,
    missing: str = "drop",
    subset: str | None = None,
    quadrature: int | None = None,
) -> Fit:
    """Fit a proportional-odds regression to an ordered outcome.

    There is one set of slopes, and a cut point between each outcome k and the next:

        logit(P(y <= k)) = cut[k] - (b1 * x1 + b2 * x2 + ...)

    A positive slope moves the outcome up: raising x1 by one multiplies the odds of a higher outcome
    by exp(b1), at every cut point. The cut points stand in for the intercept.

    Parameters
    ----------
    formula : str
        The outcome, a tilde, and the predictors, such as `"grade ~ age + sex"`. See `logit`.
    data : data frame
        A pandas, Polars or Dask frame, an Arrow table or a dict of arrays.
    order : sequence, default=None
        The outcome's values from lowest to highest. Numbers and ordered categoricals need none.
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}, default="logit"
        The function of P(y <= k) on the left of the equation, as in `logit`. Only "logit" gives
        odds ratios.
    nonproportional : sequence of str, default=()
        Terms that get a separate slope at each cut point.
    method : {"newton", "irls", "gradient", "sgd"} or a solver, default="newton"
        How the maximum is found. Pass a `Newton`, `GradientAscent` or `SGD` to change its settings.
    penalty : Ridge, Lasso or ElasticNet, default=None
        A penalty that shrinks the slopes to predict better. It gives no standard errors.
    freq_weights : str, default=None
        The column that says how many identical observations each row stands for.
    prob_weights : str, default=None
        The column of sampling weights, such as one over the chance of being sampled. It implies
        robust standard errors.
    offset : str, default=None
        A column that is added to the log odds of every outcome against the reference.
    cluster : str or sequence of str, default=None
        One column, or two, within whose groups rows may be correlated, such as patients in a
        hospital. It makes the standard errors allow for that, and leaves the estimates alone.
    vcov : {"model", "HC0", "HC1", "HC2", "HC3", "quasi", "bootstrap"} or Bootstrap, default=None
        The kind of standard errors. "model" trusts the model, "HC0" to "HC3" are robust (sandwich)
        errors, "quasi" scales by Pearson's dispersion, and "bootstrap" resamples. If None, they are
        the model's unless another keyword implies robust ones.
    missing : {"drop", "raise"}, default="drop"
        "drop" leaves out, and counts, the rows with a missing value. "raise" refuses them.
    subset : str, default=None
        A condition in the formula's language, such as `"age >= 18"`, for the rows to use. With
        `prob_weights`, use this rather than filtering the data, so that the standard errors still
        reflect the whole sample.
    quadrature : int, default=None
        With random effects in the formula, such as `(1 | hospital)`: the nodes for each effect with
        which the likelihood is integrated. 1 is Laplace's approximation, which is R's default. If
        None, nodes are added until the estimates stop moving, where the effects allow that.

    Returns
    -------
    Fit
        The fitted model. The cut points follow the slopes, with names such as `Low|Medium`.

    See Also
    --------
    Fit.proportional_odds : Test that one set of slopes is enough.
    mnlogit : For outcomes that have no order.

    References
    ----------
    .. [1] Agresti, A. (2010). Analysis of Ordinal Categorical Data, 2nd edition. Wiley.

    Examples
    --------
    >>> import statlr
    >>> housing = statlr.datasets.load("housing")
    >>> fit = statlr.ologit("Sat ~ Infl + Cont", housing, freq_weights="Freq")
    >>> fit.coef.round(3)
    term
    Infl[T.Medium]    0.579
    Infl[T.High]      1.287
    Cont[T.High]      0.270
    Low|Medium       -0.032
    Medium|High       1.122
    Name: estimate, dtype: float64
    """
    return _fit("ologit", **locals())


@with_hints
def clogit(
    formula: str,
    data: Any,
    *,
    strata: str,
    event: Any = None,
    method: Method = "newton",
    penalty: Penalty = None,
    freq_weights: str | None = None,
    prob_weights: str | None = None,
    offset: str | None = None,
    cluster: str | Sequence[str] | None = None,
    vcov: Vcov = None,
    missing: str = "drop",
    subset: str | None = None,
) -> Fit:
    """Fit a conditional logistic regression to matched sets.

    Use it for matched case-control studies, and for choices among alternatives. Every set has an
    intercept that is never estimated: the exact likelihood is conditional on the number of events
    in the set. In a set with one event:

        P(row i is the event) = exp(x[i] @ b) / sum(exp(x[j] @ b) for j in the set)

    So only differences within sets count, and a predictor that is constant within every set has a
    coefficient of NaN.

    Parameters
    ----------
    formula : str
        The outcome, a tilde, and the predictors, such as `"case ~ exposure"`. See `logit`.
    data : data frame
        A pandas, Polars or Dask frame, an Arrow table or a dict of arrays.
    strata : str
        The column that identifies the sets. Those with one outcome only are dropped and counted.
    event : str, number or bool, default=None
        The outcome's value that marks a case. If None, it is chosen as in `logit`.
    method : {"newton", "irls", "gradient", "sgd"} or a solver, default="newton"
        How the maximum is found. Pass a `Newton`, `GradientAscent` or `SGD` to change its settings.
    penalty : Ridge, Lasso or ElasticNet, default=None
        A penalty that shrinks the slopes to predict better. It gives no standard errors.
    freq_weights : str, default=None
        The column that says how many identical observations each row stands for.
    prob_weights : str, default=None
        The column of sampling weights, constant within each set. It implies robust standard errors.
    offset : str, default=None
        A column that is added to the log odds of every outcome against the reference.
    cluster : str or sequence of str, default=None
        One column, or two, within whose groups sets may be correlated. Each must be constant within
        a set.
    vcov : {"model", "HC0", "HC1", "bootstrap"} or Bootstrap, default=None
        The kind of standard errors, as in `logit`. Robust errors and the bootstrap treat each set
        as a cluster.
    missing : {"drop", "raise"}, default="drop"
        "drop" leaves out, and counts, the rows with a missing value. "raise" refuses them.
    subset : str, default=None
        A condition in the formula's language, such as `"age >= 18"`, for the rows to use. With
        `prob_weights`, use this rather than filtering the data, so that the standard errors still
        reflect the whole sample.

    Returns
    -------
    Fit
        The fitted model. It has odds ratios but no absolute risks, and so no marginal effects.

    See Also
    --------
    logit : For rows that are not matched.

    References
    ----------
    .. [1] Gail, M. H., Lubin, J. H. and Rubinstein, L. V. (1981). Likelihood calculations for
       matched case-control studies and survival studies with tied death times. Biometrika 68,
       703-707.

    Examples
    --------
    >>> import statlr
    >>> infert = statlr.datasets.load("infert")
    >>> fit = statlr.clogit("case ~ spontaneous + induced", infert, strata="stratum")
    >>> fit.odds_ratios().round(2)
    95% Wald     odds_ratio  conf_low  conf_high  p_value
    term
    spontaneous        7.29      3.65      14.54      0.0
    induced            4.09      2.02       8.30      0.0
    """
    return _fit("clogit", **locals())


def load(
    path: str | os.PathLike[str], *, functions: Mapping[str, Callable[..., Any]] | None = None
) -> Fit:
    """Read a model that `Fit.save` wrote.

    No code in the file is run, and a file that has been damaged raises a `DataError`.

    Parameters
    ----------
    path : str or path
        The JSON file.
    functions : dict of str to callable, default=None
        Any functions of yours that the formula calls, by name. They are not stored in the file.

    Returns
    -------
    Fit
        The model. It gives its default summary and tables, Wald tests, predictions, and evaluations
        on new rows. Whatever needs the fitted rows raises an error that says so.

    See Also
    --------
    Fit.save : Write the file.
    datasets.load : Read a bundled table of data.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> path = statlr.logit("low ~ lwt + smoke", births).save("model.json")
    >>> statlr.load(path).predict(births.head(2)).round(3).tolist()
    [0.141, 0.191]
    """
    return Fit(reading.load(path, functions or {}))


def _fit(model: str, formula: str, data: Any, **keywords: Any) -> Fit:
    """Fit with the names of the user, who is above the model function and `with_hints`."""
    return Fit(calls.fit(model, formula, data, keywords, calls.callers_names(3)))
