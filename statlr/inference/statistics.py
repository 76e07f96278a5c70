"""Numbers that describe the fit as a whole."""

import math
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.analysis.variance import Trust
from statlr.arrays import Array
from statlr.caching import remembered
from statlr.errors import StatlrError, listing
from statlr.inference.distributions import JointTest
from statlr.inference.hypotheses import chosen_test, columns_test, name_of


@remembered
def null_fit(analysis: Analysis) -> tuple[float, int]:
    """Return the log-likelihood and rank of the model with the intercept and offsets alone."""
    return analysis.stored.null_fit or require(analysis.fitted.likelihood, "The null model").null()


@remembered
def outcome_counts(analysis: Analysis) -> Array:
    """Return how often each outcome was observed, whatever the sampling weights."""
    sample, outcomes = analysis.sample, len(analysis.sample.outcome_totals)
    if analysis.recipe.roles.prob_weights is None:
        return sample.outcome_totals
    return sample.total(lambda rows: rows.unweighted().outcome_totals(outcomes))


def loglik(analysis: Analysis) -> float:
    return analysis.fitted.loglik + analysis.sample.totals.constant


def likelihood_at(analysis: Analysis, coefficients: Any, order: int) -> tuple[float, Array]:
    """Return `loglik` and its score at other coefficients, given in order or by name."""
    likelihood = require(analysis.fitted.likelihood, "The likelihood")
    index = analysis.fitted.parameters.index
    if isinstance(coefficients, dict):
        coefficients = pd.Series(coefficients)
    if isinstance(coefficients, pd.Series) and not isinstance(coefficients.index, pd.RangeIndex):
        if set(coefficients.index) != set(index):
            raise StatlrError(f"The coefficients must be named {listing(index)}.")
        coefficients = coefficients.reindex(index)
    values = np.array(coefficients, dtype=np.float64)
    if values.shape != (len(index),):
        raise StatlrError(f"Give one value for each of the {len(index)} coefficients, in order.")
    kernel, score = likelihood.at(values, order)
    return kernel + analysis.sample.totals.constant, score


def deviance(analysis: Analysis, kernel: float | None = None) -> float:
    kernel = analysis.fitted.loglik if kernel is None else kernel
    return max(2 * (analysis.sample.totals.saturated - kernel), 0.0)


def _criterion(analysis: Analysis, per_coefficient: float) -> float:
    """Return AIC or BIC, by what each charges for a coefficient; NaN without a true likelihood."""
    if analysis.variance.trust is Trust.NONE:
        return np.nan
    return -2 * loglik(analysis) + per_coefficient * analysis.fitted.rank


def aic(analysis: Analysis) -> float:
    return _criterion(analysis, 2)


def bic(analysis: Analysis) -> float:
    return _criterion(analysis, math.log(analysis.sample.totals.observations))


@remembered
def overall_test(analysis: Analysis) -> tuple[str, float, float, float]:
    """Test that every slope is zero; return the test's name, statistic, df and p-value."""
    if analysis.stored.overall_test:
        return analysis.stored.overall_test
    fitted, design = analysis.fitted, analysis.recipe.design
    null_loglik, null_rank = null_fit(analysis)
    if not (fitted.information and fitted.converged and fitted.rank):
        return "none", np.nan, fitted.rank - null_rank, np.nan
    # A null model with random effects is a search of its own, which can fail.
    test = chosen_test(analysis, "wald" if np.isnan(null_loglik) else None)
    if test == "lr" and not analysis.specification.estimator.penalty:
        result = JointTest.of(max(2 * (fitted.loglik - null_loglik), 0.0), fitted.rank - null_rank)
    else:
        result = columns_test(analysis, range(design.has_intercept, len(design.names)), test)
    return name_of(analysis, test), result.statistic, result.df, result.p_value


def pseudo_r2(analysis: Analysis) -> dict[str, float]:
    """Counts are taken as their single trials, so that grouping the rows changes nothing."""
    fitted, (null, _) = analysis.fitted.loglik, null_fit(analysis)
    if analysis.recipe.response.fractional:
        # A perfect fit of shares has a likelihood below one, so only the deviance has a scale.
        whole = deviance(analysis, null)
        explained = 1 - deviance(analysis) / whole if whole > 1e-12 else np.nan
        return {"mcfadden": explained, "cox_snell": np.nan, "nagelkerke": np.nan}
    trials = float(analysis.sample.outcome_totals.sum())
    cox_snell = -math.expm1(min(2 * (null - fitted) / trials, 700))
    return {
        "mcfadden": 1 - fitted / null if null else 0.0,
        "cox_snell": cox_snell,
        "nagelkerke": cox_snell / -math.expm1(2 * null / trials) if null else 0.0,
    }


def glance(analysis: Analysis) -> dict[str, Any]:
    observations, fitted = analysis.sample.totals.observations, analysis.fitted
    null_loglik, null_rank = null_fit(analysis)
    _, statistic, df, p_value = overall_test(analysis)
    return {
        "nobs": observations,
        "df_model": df,
        "df_resid": observations - fitted.rank,
        "df_null": observations - null_rank,
        "loglik": loglik(analysis),
        "deviance": deviance(analysis),
        "null_deviance": deviance(analysis, null_loglik),
        "aic": aic(analysis),
        "bic": bic(analysis),
        "statistic": statistic,
        "p_value": p_value,
        **{f"r2_{name}": value for name, value in pseudo_r2(analysis).items()},
        "converged": fitted.converged,
        "n_iter": len(fitted.heights) - 1,
    }
