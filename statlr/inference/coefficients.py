"""Estimates, tests and intervals for the coefficients and for linear functions of them."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.errors import ConvergenceError, StatlrError, check_choice
from statlr.estimators.analysis import Analysis, remembered
from statlr.estimators.specification import Bootstrap
from statlr.inference.bootstrap import percentile_limits, percentile_p
from statlr.inference.covariance import covariance, reported_covariance, standard_errors
from statlr.inference.profile import Profile
from statlr.inference.refits import refit_each
from statlr.inference.restricted_fits import constrained_maximum, objective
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
    wald = _wald_columns(analysis, level)
    if method == "wald":
        return wald
    weights = np.eye(len(wald["estimate"]))
    return _coefficient_limits(analysis, level, method) | _tests(analysis, weights, wald, method)


def _wald_columns(analysis: Analysis, level: float) -> dict[str, Array]:
    errors = np.sqrt(reported_covariance(analysis).diagonal())
    return wald_columns(analysis.estimate.coefficients, errors, level, covariance(analysis).df)


@remembered
def _coefficient_limits(
    analysis: Analysis, level: float, method: str | Bootstrap
) -> dict[str, Array]:
    wald = _wald_columns(analysis, level)
    return wald | _limits(analysis, np.eye(len(wald["estimate"])), wald, level, method)


def function_columns(
    analysis: Analysis,
    weights: Array,
    level: float,
    method: str | Bootstrap,
    *,
    tested: bool = True,
) -> dict[str, Array]:
    """Report `weights @ coefficients`, which is NaN where aliasing leaves it undetermined.

    Unless `tested`, the statistics and p-values are left out, with the refits that they take.
    """
    estimate = analysis.estimate
    functionals = weights @ estimate.coordinates.functionals
    values = np.where(
        estimate.coordinates.estimable(weights), estimate.value_of(functionals), np.nan
    )
    errors = np.where(np.isfinite(values), standard_errors(analysis, functionals), np.nan)
    wald = wald_columns(values, errors, level, covariance(analysis).df)
    columns = wald | _limits(analysis, weights, wald, level, method)
    if tested:
        return columns | _tests(analysis, weights, wald, method)
    return {name: own for name, own in columns.items() if name not in ("statistic", "p_value")}


def _limits(
    analysis: Analysis,
    weights: Array,
    wald: dict[str, Array],
    level: float,
    method: str | Bootstrap,
) -> dict[str, Array]:
    """Return the limits that replace Wald's."""
    if method == "wald":
        return {}
    if isinstance(method, Bootstrap):
        limits = percentile_limits(analysis, weights, level, method)
        low, high = np.where(np.isnan(wald["estimate"]), np.nan, limits)
        return {"conf_low": low, "conf_high": high}
    objective(analysis, "A profile interval")
    functionals = weights @ analysis.estimate.coordinates.functionals
    critical, varies = critical_value(level), _varies(wald)

    def limit(own: Profile, side: int) -> float:
        """NaN if rounding defeats the search, which leaves the rest of the table standing."""
        with suppress(ConvergenceError):
            return own.bound(side, critical)
        return np.nan

    def profile(at: int) -> tuple[float, float]:
        if not varies[at]:
            return wald["conf_low"][at], wald["conf_high"][at]
        own = Profile(analysis, functionals[at])
        return limit(own, -1), limit(own, 1)

    found = refit_each(analysis, profile, range(len(weights)), "Profile intervals")
    low, high = np.reshape(found, (-1, 2)).T
    return {"conf_low": low, "conf_high": high}


def _varies(wald: dict[str, Array]) -> Array:
    return np.asarray(~np.isnan(wald["estimate"]) & (wald["std_error"] != 0))


def _tests(
    analysis: Analysis, weights: Array, wald: dict[str, Array], method: str | Bootstrap
) -> dict[str, Array]:
    """Return the tests that replace Wald's: those that reject when the interval excludes zero."""
    if method == "wald":
        return {}
    varies = _varies(wald) & (not analysis.specification.is_shrunk)
    statistic, p_value = np.full((2, len(weights)), np.nan)
    if isinstance(method, Bootstrap):
        p_value[varies] = [percentile_p(analysis, own, method) for own in weights[varies]]
        return {"statistic": statistic, "p_value": p_value}
    functionals = list(weights[varies] @ analysis.estimate.coordinates.functionals)
    falls = refit_each(analysis, partial(_deviance_at_zero, analysis), functionals, "Profile tests")
    statistic[varies] = np.copysign(np.sqrt(falls), wald["estimate"][varies]) + 0.0
    return {"statistic": statistic, "p_value": two_sided_p(statistic)}


def _deviance_at_zero(analysis: Analysis, functional: Array) -> float:
    """NaN if no fit can be found there, which leaves the interval standing."""
    separation = analysis.estimate.separation
    with suppress(ConvergenceError):
        is_infinite = separation is not None and separation.unbounded.moves(functional)
        # What can run off both ways can also stay at zero.
        if (
            separation
            and is_infinite
            and all(map(separation.can_increase, (functional, -functional)))
        ):
            return 0.0
        return constrained_maximum(analysis, functional[None])[1]
    # In one stride, a cut point may pass its neighbour. The profile takes short ones.
    with suppress(ConvergenceError):
        return Profile(analysis, functional).deviance(0.0)
    return np.nan


def intervals(analysis: Analysis, level: float, method: str | Bootstrap | None) -> pd.DataFrame:
    """Return `estimate, conf_low, conf_high`, without the refits that tests would take."""
    critical_value(level)
    method = interval_method(analysis, method)
    # A stored model holds its default table whole.
    find = coefficient_columns if method == "wald" or analysis.data is None else _coefficient_limits
    columns = find(analysis, level, method)
    shown = {name: columns[name] for name in ("estimate", "conf_low", "conf_high")}
    return labelled_table(shown, analysis.index, level, method)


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
