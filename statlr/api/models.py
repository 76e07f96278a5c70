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
) -> Fit:
    """Fit a binary outcome, events out of trials, or a share.

    The keywords from `method` on mean the same in every model.

    Parameters
    ----------
    formula
        Such as `"low ~ age + race"`, or `"cbind(events, failures) ~ dose"`.
    data
        A pandas, Polars or Dask frame, an Arrow table or a dict of arrays.
    event
        The outcome's value whose probability is modelled. By default the second, or "yes".
    trials
        The column of trials, when the outcome counts events.
    fractional
        Whether the outcome is a share between 0 and 1 with no trials behind it, such as the part
        of an income spent on food. Its mean is modelled, and the errors are robust (HC0).
    link
        "logit", "probit" or "cloglog".
    method
        "newton", "irls", "gradient", "sgd", or a `Newton`, `GradientAscent` or `SGD`.
    penalty
        "firth", or a `Ridge`, `Lasso` or `ElasticNet`.
    freq_weights
        The column that says how many identical observations each row stands for.
    prob_weights
        The column of sampling weights. It implies robust errors.
    offset
        The column added to the linear predictor.
    cluster
        One column, or two, within which rows may be correlated. It implies robust errors.
    vcov
        "model", "HC0" to "HC3", "quasi", "bootstrap" or a `Bootstrap`.
    missing
        "drop" leaves out, and counts, the rows with a missing value; "raise" refuses them.
    subset
        A condition in the formula's language, such as `"age >= 18"`, for the rows to use.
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
) -> Fit:
    """Fit an unordered outcome. See `logit` for the shared keywords.

    Parameters
    ----------
    reference
        The outcome that the others are compared with. By default the first.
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
) -> Fit:
    """Fit an ordered outcome: link P(Y <= k) = cut_k - x'b. See `logit` for the shared keywords.

    Parameters
    ----------
    order
        The outcome's values from lowest to highest. Numbers and ordered categoricals need none.
    link
        "logit", "probit" or "cloglog".
    nonproportional
        Terms that get their own slopes at each cut point.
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
    """Fit matched sets by the exact conditional likelihood. See `logit` for the other keywords.

    Parameters
    ----------
    strata
        The column that identifies the sets. Those with one outcome only are dropped and counted.
    """
    return _fit("clogit", **locals())


def load(
    path: str | os.PathLike[str], *, functions: Mapping[str, Callable[..., Any]] | None = None
) -> Fit:
    """Read a model that `Fit.save` wrote. No code in the file is run.

    Parameters
    ----------
    functions
        Your own functions that the formula calls, by name.
    """
    return Fit(reading.load(path, functions or {}))


def _fit(model: str, formula: str, data: Any, **keywords: Any) -> Fit:
    """Fit with the names of the user, who is above the model function and `with_hints`."""
    return Fit(calls.fit(model, formula, data, keywords, calls.callers_names(3)))
