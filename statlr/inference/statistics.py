"""Numbers that describe the fit as a whole."""

import math
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.estimators.analysis import Analysis, remembered
from statlr.estimators.solve import solve
from statlr.inference.hypotheses import chosen_test, columns_test, name_of, referred


@remembered
def null_fit(analysis: Analysis) -> tuple[float, int]:
    """Return the log-likelihood and rank of the model with the intercept and offsets alone."""
    recipe, problem = analysis.recipe, analysis.rows_for("The null model").problem
    if problem.intercept and not recipe.offsets and recipe.roles.offset is None:
        totals = analysis.outcome_totals
        return float(totals @ np.log(totals / totals.sum())), len(totals) - 1
    null = solve(problem.on(np.arange(problem.intercept)))
    return null.loglik, null.rank


@remembered
def outcome_counts(analysis: Analysis) -> Array:
    """Return how often each outcome was observed, whatever the sampling weights."""
    if analysis.recipe.roles.prob_weights is None:
        return analysis.outcome_totals
    outcomes, samples = len(analysis.outcome_totals), analysis.rows_for().samples
    return samples.total(lambda sample: sample.rows.unweighted().outcome_totals(outcomes))


def loglik(analysis: Analysis) -> float:
    return analysis.estimate.loglik + analysis.totals.constant


def deviance(analysis: Analysis, kernel: float | None = None) -> float:
    kernel = analysis.estimate.loglik if kernel is None else kernel
    return max(2 * (analysis.totals.saturated - kernel), 0.0)


def criterion(analysis: Analysis, per_coefficient: float) -> float:
    """Return AIC or BIC, by what each charges for a coefficient; NaN without a true likelihood."""
    if not analysis.specification.has_criteria:
        return np.nan
    return -2 * loglik(analysis) + per_coefficient * analysis.estimate.rank


def aic(analysis: Analysis) -> float:
    return criterion(analysis, 2)


def bic(analysis: Analysis) -> float:
    return criterion(analysis, math.log(analysis.totals.observations))


@remembered
def overall_test(analysis: Analysis) -> tuple[str, float, int, float]:
    """Test that every slope is zero; return the test's name, statistic, df and p-value."""
    estimate, specification = analysis.estimate, analysis.specification
    null_loglik, null_rank = null_fit(analysis)
    if specification.is_shrunk or not (estimate.solution.converged and estimate.rank):
        return "none", np.nan, estimate.rank - null_rank, np.nan
    test = chosen_test(analysis, None)
    if test == "lr" and not specification.is_firth:
        result = referred(
            analysis, test, max(2 * (estimate.loglik - null_loglik), 0.0), estimate.rank - null_rank
        )
    else:
        slopes = range(analysis.recipe.design.has_intercept, len(analysis.recipe.design.names))
        result = columns_test(analysis, slopes, test)
    return name_of(analysis, test), result.statistic, result.df, result.p_value


def pseudo_r2(analysis: Analysis) -> dict[str, float]:
    """Counts are taken as their single trials, so that grouping the rows changes nothing."""
    fitted, (null, _) = analysis.estimate.loglik, null_fit(analysis)
    if analysis.recipe.response.fractional:
        # A perfect fit of shares has a likelihood below one, so only the deviance has a scale.
        whole = deviance(analysis, null)
        explained = 1 - deviance(analysis) / whole if whole > 1e-12 else np.nan
        return {"mcfadden": explained, "cox_snell": np.nan, "nagelkerke": np.nan}
    trials = float(analysis.outcome_totals.sum())
    cox_snell = -math.expm1(min(2 * (null - fitted) / trials, 700))
    return {
        "mcfadden": 1 - fitted / null if null else 0.0,
        "cox_snell": cox_snell,
        "nagelkerke": cox_snell / -math.expm1(2 * null / trials) if null else 0.0,
    }


def glance(analysis: Analysis) -> dict[str, Any]:
    observations, estimate = analysis.totals.observations, analysis.estimate
    null_loglik, null_rank = null_fit(analysis)
    _, statistic, df, p_value = overall_test(analysis)
    return {
        "nobs": observations,
        "df_model": df,
        "df_resid": observations - estimate.rank,
        "df_null": observations - null_rank,
        "loglik": loglik(analysis),
        "deviance": deviance(analysis),
        "null_deviance": deviance(analysis, null_loglik),
        "aic": aic(analysis),
        "bic": bic(analysis),
        "statistic": statistic,
        "p_value": p_value,
        **{f"r2_{name}": value for name, value in pseudo_r2(analysis).items()},
        "converged": estimate.solution.converged,
        "n_iter": len(estimate.solution.path) - 1,
    }
