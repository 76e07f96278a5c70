"""Estimates, tests and intervals for the coefficients and for linear functions of them."""

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.errors import StatlrError, check_choice
from statlr.estimation.analysis import Analysis, remembered
from statlr.estimation.specification import Bootstrap
from statlr.inference.bootstrap import percentile_limits
from statlr.inference.covariance import covariance, reported_covariance, standard_errors
from statlr.inference.profile import Profile, constrained_maximum, objective
from statlr.inference.refits import refit_each
from statlr.inference.wald import critical_value, labelled_table, two_sided_p, wald_columns


def interval_method(analysis: Analysis, method: str | Bootstrap | None) -> str | Bootstrap:
    """Return the method asked for, or the default: profile where Wald's would mislead."""
    if isinstance(method, Bootstrap):
        return method
    check_choice("method", method, (None, "wald", "profile", "bootstrap"))
    specification, estimate = analysis.specification, analysis.estimate
    if method == "bootstrap":
        own = specification.covariance_kind
        return own if isinstance(own, Bootstrap) else Bootstrap()
    skewed = specification.is_firth or estimate.separation is not None
    possible = specification.likelihood_is_valid and estimate.solution.converged
    return method or ("profile" if skewed and possible else "wald")


@remembered
def coefficient_columns(
    analysis: Analysis, level: float, method: str | Bootstrap
) -> dict[str, Array]:
    coefficients = analysis.estimate.coefficients
    errors = np.sqrt(reported_covariance(analysis).diagonal())
    columns = wald_columns(coefficients, errors, level, covariance(analysis).df)
    return (
        columns
        if method == "wald"
        else _refitted(analysis, np.eye(len(errors)), columns, level, method)
    )


def function_columns(
    analysis: Analysis, weights: Array, level: float, method: str | Bootstrap
) -> dict[str, Array]:
    """Report `weights @ coefficients`, which is NaN where aliasing leaves it undetermined."""
    estimate = analysis.estimate
    functionals = weights @ estimate.coordinates.functionals
    values = np.where(
        estimate.coordinates.estimable(weights), estimate.value_of(functionals), np.nan
    )
    errors = np.where(np.isfinite(values), standard_errors(analysis, functionals), np.nan)
    columns = wald_columns(values, errors, level, covariance(analysis).df)
    return columns if method == "wald" else _refitted(analysis, weights, columns, level, method)


def _refitted(
    analysis: Analysis,
    weights: Array,
    wald: dict[str, Array],
    level: float,
    method: str | Bootstrap,
) -> dict[str, Array]:
    """Replace Wald's intervals by ones that take refits."""
    if not isinstance(method, Bootstrap):
        return wald | _profile_columns(
            analysis, weights @ analysis.estimate.coordinates.functionals, wald, level
        )
    low, high = np.where(
        np.isnan(wald["estimate"]), np.nan, percentile_limits(analysis, weights, level, method)
    )
    return wald | {"conf_low": low, "conf_high": high}


def _profile_columns(
    analysis: Analysis, functionals: Array, wald: dict[str, Array], level: float
) -> dict[str, Array]:
    objective(analysis, "A profile interval")
    critical, firth = critical_value(level), analysis.specification.is_firth

    def profile(at: int) -> tuple[float, float, float]:
        if np.isnan(wald["estimate"][at]) or wald["std_error"][at] == 0:
            return wald["conf_low"][at], wald["conf_high"][at], np.nan
        own = Profile(analysis, functionals[at])
        deviance = constrained_maximum(analysis, functionals[[at]])[1] if firth else np.nan
        return own.bound(-1, critical), own.bound(1, critical), deviance

    low, high, deviance = np.reshape(
        refit_each(analysis, profile, range(len(functionals)), "Profile intervals"), (-1, 3)
    ).T
    if not firth:
        return {"conf_low": low, "conf_high": high}
    root = np.copysign(np.sqrt(deviance), wald["estimate"])
    return {"conf_low": low, "conf_high": high, "statistic": root, "p_value": two_sided_p(root)}


def tidy(analysis: Analysis, level: float, method: str | Bootstrap | None) -> pd.DataFrame:
    critical_value(level)
    method = interval_method(analysis, method)
    return labelled_table(
        coefficient_columns(analysis, level, method), analysis.index, level, method
    )


def check_has_odds(analysis: Analysis) -> None:
    if (link := analysis.specification.link) != "logit":
        raise StatlrError(
            f"Coefficients under the {link} link are not log odds ratios. "
            "Use marginal_effects() for effects on the probability scale."
        )


def as_odds_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Turn a table of log odds ratios into one of odds ratios."""
    with np.errstate(over="ignore"):
        ratios = {"odds_ratio": np.exp(table["estimate"].to_numpy())}
        ratios |= {name: np.exp(table[name].to_numpy()) for name in ("conf_low", "conf_high")}
    ratios["p_value"] = table["p_value"].to_numpy()
    return labelled_table(ratios, table.index, table.attrs["level"], table.attrs["method"])
