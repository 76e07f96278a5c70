"""The results of a report's checks of the model. A check that cannot fail gives None."""

from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis, reanalyse
from statlr.arrays import Array
from statlr.diagnostics import collinearity, deletion, goodness_of_fit
from statlr.diagnostics.proportional_odds import proportional_odds
from statlr.effects.variables import is_linear
from statlr.errors import StatlrError
from statlr.findings.plan import ReportPlan
from statlr.inference.notes import separated_rows

# Rows times coefficients times variables, beyond which linearity is tested on a sample.
_LINEARITY_WORK, _FEWEST_ROWS_FOR_LINEARITY = 2e8, 20_000


def model_checks(plan: ReportPlan) -> dict[str, Any]:
    """Return, by the name of each check that applies, its result or the error that refused it."""
    if not plan.analysis.fitted.converged:
        raise StatlrError("the fit has not converged.")
    checks = {
        "Separation": _separated_rows,
        "Dispersion": _dispersion,
        "Collinearity": _inflation_factors,
        "Events per parameter": _events_per_parameter,
        "Linearity": lambda analysis: _linearity_tests(analysis, plan),
        "Influential rows": _largest_shifts,
        "Proportional odds": _proportional_odds_tests,
    }
    results: dict[str, Any] = {}
    for name, check in checks.items():
        try:
            results[name] = check(plan.analysis)
        except StatlrError as error:
            results[name] = error
    return {name: result for name, result in results.items() if result is not None}


def _separated_rows(analysis: Analysis) -> int | None:
    if analysis.specification.estimator.penalty or not analysis.recipe.design.variables:
        return None
    return separated_rows(analysis) if analysis.fitted.is_separated else 0


def _dispersion(analysis: Analysis) -> tuple[float, float] | None:
    """Return the variance of the counts over the binomial variance, and its p-value."""
    if not analysis.recipe.response.is_counts or analysis.recipe.response.fractional:
        return None
    # An effect for each row is itself the model of overdispersion.
    if any(g.count == analysis.sample.accounting.used for g in analysis.recipe.random):
        return None
    test = goodness_of_fit.checked_dispersion(analysis)
    return test.ratio, test.p_value


def _inflation_factors(analysis: Analysis) -> "pd.Series[float] | None":
    """Return each term's factor per degree of freedom; none at all if columns are aliased."""
    fitted, design = analysis.fitted, analysis.recipe.design
    if len(design.terms) - design.has_intercept < 2:
        return None
    if fitted.parameters.aliased.any():
        return pd.Series()
    if not fitted.information or fitted.is_separated:
        raise StatlrError(
            "inflation factors are not available for shrunk or infinite coefficients."
        )
    if not design.has_intercept:
        raise StatlrError("inflation factors are not available without an intercept.")
    factors = collinearity.vif(analysis)["gvif_adjusted"] ** 2
    if factors.isna().any():
        raise StatlrError("the variance of some coefficients is unknown.")
    return factors


def _events_per_parameter(analysis: Analysis) -> float | None:
    if analysis.recipe.response.fractional:
        return None
    return None if np.isinf(count := goodness_of_fit.events_per_parameter(analysis)) else count


def _linearity_tests(analysis: Analysis, plan: ReportPlan) -> tuple[dict[str, float], int] | None:
    """Return the p-value of each straight line, and the rows that it was tested on."""
    design = analysis.recipe.design
    numbers = {name for f in design.factors if f.levels is None for name in f.expression.columns}
    numbers -= {variable.name for variable in plan.variables if variable.levels is not None}
    if not (lines := sum(is_linear(design, name) for name in numbers)):
        return None
    analysis.sample.whole("A test of linearity")
    most = int(_LINEARITY_WORK / max(analysis.fitted.rank * lines, 1))
    if analysis.recipe.random:
        # All rows or none: a sample would leave too few in each group.
        most = analysis.sample.accounting.used if lines <= plan.affordable_refits else 0
    if most < analysis.sample.accounting.used and analysis.fitted.information:
        if most < _FEWEST_ROWS_FOR_LINEARITY:
            raise StatlrError(
                "a refit for each predictor would take long; see the fit's goodness_of_fit()."
            )
        analysis = reanalyse(analysis.specification.for_refits(), analysis.sample.thinned(most))
    tests = goodness_of_fit.goodness_of_fit(analysis, "linearity", 10)["p_value"]
    p_values = {str(test).removeprefix("linearity: "): p for test, p in tests.items()}
    return (p_values, analysis.sample.accounting.used) if p_values else None


def _largest_shifts(analysis: Analysis) -> Array | None:
    """Return the most that one row moves each coefficient, in standard errors."""
    if not analysis.fitted.rank:
        return None
    if not analysis.fitted.information:
        raise StatlrError("measures of influence are not available for a shrunk fit.")
    if np.isnan(shifts := deletion.largest_shifts(analysis)).all():
        raise StatlrError("no coefficient has a standard error to measure a change by.")
    return shifts


def _proportional_odds_tests(analysis: Analysis) -> "tuple[str, pd.Series[float]] | None":
    """Return the name of the test, and its p-values: overall, and then by term."""
    response, design = analysis.recipe.response, analysis.recipe.design
    if response.scale != "ordinal" or len(response.labels) < 3 or not design.variables:
        return None
    if not analysis.trusts_likelihood:
        raise StatlrError("a test is not available for this fit's weights, penalty or covariance.")
    try:
        test, table = "Brant's test", proportional_odds(analysis, "brant")
    except StatlrError:
        test, table = "A likelihood-ratio test", proportional_odds(analysis, "lr")
    if np.isnan(table["p_value"].iloc[0]):
        raise StatlrError("the data are too sparse to estimate the effects at each cut point.")
    return test, table["p_value"]
