"""Tables of the coefficients, of linear functions of them, and of their paths."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.analysis.variance import Gradients
from statlr.arrays import Array
from statlr.caching import remembered
from statlr.inference.distributions import critical_value
from statlr.inference.estimates import IDENTITY, BackTransform, Columns, Estimates
from statlr.inference.intervals import IntervalMethod, MethodChoice, interval_method

INTERVAL = ["estimate", "conf_low", "conf_high"]


@remembered
def coefficient_estimates(analysis: Analysis) -> Estimates:
    parameters = analysis.fitted.parameters
    return Estimates(parameters.index, parameters.values, parameters, analysis.variance)


def linear_estimates(analysis: Analysis, labels: "pd.Index[Any]", weights: Array) -> Estimates:
    """Return `weights @ coefficients`, which is NaN where aliasing leaves it undetermined."""
    values, gradients = analysis.fitted.parameters.linear(weights)
    return Estimates(labels, values, Gradients(gradients), analysis.variance)


def _stored_columns(analysis: Analysis, method: IntervalMethod, level: float) -> Columns | None:
    return analysis.stored.profile if (method.name, level) == ("profile", 0.95) else None


@remembered
def _limits(analysis: Analysis, method: IntervalMethod, level: float) -> Columns:
    estimates, stored = coefficient_estimates(analysis), _stored_columns(analysis, method, level)
    return stored or method.limits(analysis, estimates, None, level)


@remembered
def _tests(analysis: Analysis, method: IntervalMethod) -> Columns:
    return method.tests(analysis, coefficient_estimates(analysis), None)


def intervals(analysis: Analysis, level: float, method: MethodChoice) -> pd.DataFrame:
    """Return the `INTERVAL` columns, without the refits that tests would take."""
    critical_value(level)
    chosen = interval_method(analysis, method)
    limits = _limits(analysis, chosen, level)
    return coefficient_estimates(analysis).table(level, chosen.name, limits, INTERVAL)


def tidy(
    analysis: Analysis, level: float, method: MethodChoice, scale: BackTransform = IDENTITY
) -> pd.DataFrame:
    critical_value(level)
    chosen = interval_method(analysis, method)
    columns = _stored_columns(analysis, chosen, level) or (
        _limits(analysis, chosen, level) | _tests(analysis, chosen)
    )
    estimates = replace(coefficient_estimates(analysis), back_transform=scale)
    return estimates.table(level, chosen.name, columns)


def history(analysis: Analysis) -> pd.DataFrame:
    fitted = analysis.fitted
    logliks = np.array(fitted.heights) + analysis.sample.totals.constant
    names = ["loglik", *fitted.parameters.names]
    return pd.DataFrame(np.c_[logliks, fitted.path()], columns=names).rename_axis("iteration")


def penalty_path(analysis: Analysis) -> pd.DataFrame:
    path = require(analysis.fitted.shrinkage, "penalty_path").penalty_path()
    index, names = pd.Index(path.strengths, name="lam"), analysis.fitted.parameters.names
    extra = {"nonzero": np.count_nonzero(path.coefficients[:, analysis.is_slope], axis=1)}
    if path.loss is not None and path.loss_error is not None:
        extra |= {"cv_log_loss": path.loss, "cv_std_error": path.loss_error}
    table = pd.DataFrame(path.coefficients, index, names, copy=True)
    return pd.concat([pd.DataFrame(extra, index), table], axis=1)
