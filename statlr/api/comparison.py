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
    """Set fits to the same rows side by side, testing each against the one before if nested."""
    return comparison.compare(analyses_of(fits), test)


def compare_auc(
    first: Fit,
    second: Fit,
    newdata: Any = None,
    *,
    level: float = 0.95,
    cluster: bool | str | Sequence[str] = True,
) -> pd.DataFrame:
    """Test the difference of two fits' AUCs on the same rows, by DeLong's method.

    The test allows for the fits' weights, and for the clusters of either.

    Parameters
    ----------
    first, second
        The fits. The difference is the first's AUC less the second's.
    newdata
        The rows to predict. By default, the fitted rows.
    level
        The interval's confidence level.
    cluster
        For new rows: True for the fits' cluster columns, False for none, or one or two others.

    Returns
    -------
    DataFrame
        One row, with both AUCs and `tidy`'s columns for their difference.

    Examples
    --------
    >>> import statlr
    >>> fit = statlr.logit("low ~ lwt + smoke", statlr.datasets.load("birthwt"))
    >>> bool(statlr.compare_auc(fit, fit.update(". ~ lwt")).p_value.iloc[0] > 0.05)
    True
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
    """Select terms one at a time, keeping every interaction's margins, as R's `step` does.

    Parameters
    ----------
    direction
        "both", "backward" or "forward". Without `scope`, a forward search starts from no terms and
        chooses among the fit's own.
    criterion
        "aic" or "bic".
    scope
        Further terms that may enter, such as `"~ x + z"` or `"~ .^2"`.
    keep
        Terms that may not leave.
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
    """Set models side by side, as text for a paper.

    Parameters
    ----------
    path
        If given, also write the table: .html, .docx, .md or .tex, by the extension.
    names
        A heading for each model.
    labels
        Readable names for columns of the data.
    odds_ratios
        False shows coefficients. By default odds ratios are shown if every model has them.
    """
    models = model_columns(analyses_of(fits), odds_ratios)
    return model_table(models, path, names, Names(labels or {}, {}), odds_ratios)
