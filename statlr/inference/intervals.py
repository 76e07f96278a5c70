"""Intervals and tests for linear functions of the coefficients: Wald's, profile or bootstrap."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array
from statlr.errors import ConvergenceError, StatlrError, check_choice, suggestion, warn
from statlr.inference.distributions import critical_value, two_sided_p
from statlr.inference.estimates import Columns, Estimates
from statlr.sampling.bootstrap import Bootstrap, replicates

MethodChoice = str | Bootstrap | None


class IntervalMethod(Protocol):
    """Gives the columns that replace Wald's. The estimates are `weights @ coefficients`."""

    @property
    def name(self) -> str: ...
    def limits(
        self, analysis: Analysis, estimates: Estimates, weights: Array | None, level: float
    ) -> Columns: ...
    def tests(self, analysis: Analysis, estimates: Estimates, weights: Array | None) -> Columns:
        """Return the tests that reject when the interval excludes zero."""


@dataclass(frozen=True)
class Wald:
    name = "wald"

    def limits(self, *_: object) -> Columns:
        return {}

    def tests(self, *_: object) -> Columns:
        return {}


@dataclass(frozen=True)
class ByProfile:
    name = "profile"

    def limits(
        self, analysis: Analysis, estimates: Estimates, weights: Array | None, level: float
    ) -> Columns:
        likelihood, critical = analysis.likelihood("A profile interval"), critical_value(level)
        wald, varies = estimates.wald(level), _varies(estimates)

        def interval(gradient: Array) -> Array:
            profile, limits = likelihood.profile(gradient), np.full(2, np.nan)
            for at, side in enumerate((-1, 1)):
                # If rounding defeats one search, the rest of the table stands.
                with suppress(ConvergenceError):
                    limits[at] = profile.bound(side, critical)
            return limits

        gradients = list(estimates.jacobian.gradients[varies])
        found = analysis.sample.each_refit(interval, gradients, "Profile intervals")
        wald["conf_low"][varies], wald["conf_high"][varies] = np.reshape(found, (-1, 2)).T
        return {name: wald[name] for name in ("conf_low", "conf_high")}

    def tests(self, analysis: Analysis, estimates: Estimates, weights: Array | None) -> Columns:
        varies, statistic = _varies(estimates), np.full(len(estimates.values), np.nan)
        fall_at_zero = analysis.likelihood("A profile interval").deviance_at_zero
        gradients = list(estimates.jacobian.gradients[varies])
        falls = analysis.sample.each_refit(fall_at_zero, gradients, "Profile tests")
        statistic[varies] = np.copysign(np.sqrt(falls), estimates.values[varies]) + 0.0
        return {"statistic": statistic, "p_value": two_sided_p(statistic)}


@dataclass(frozen=True)
class Percentiles:
    bootstrap: Bootstrap

    name = "bootstrap"

    def _replicates(self, analysis: Analysis, weights: Array | None) -> list[Array]:
        """Return each function's values, in the resamples that can estimate it."""
        draws = replicates(analysis.fitted, analysis.sample, self.bootstrap).coefficients
        found = []
        for function in np.eye(draws.shape[1]) if weights is None else weights:
            used = (function != 0) & ~analysis.fitted.parameters.aliased
            with np.errstate(invalid="ignore"):
                values = (draws[:, used] * function[used]).sum(axis=1)
            found.append(values[~np.isnan(values) & used.any()])
        return found

    def limits(
        self, analysis: Analysis, estimates: Estimates, weights: Array | None, level: float
    ) -> Columns:
        found, drawn = self._replicates(analysis, weights), self.bootstrap.replicates
        limits = np.full((2, len(found)), np.nan)
        for at, values in enumerate(found):
            if not np.isnan(estimates.values[at]):
                limits[:, at] = percentiles(values, level)
        if lost := drawn - min(filter(None, map(len, found)), default=drawn):
            lack = "a level or a finite variance" if analysis.recipe.random else "a level"
            warn(f"Up to {lost:,} of {drawn:,} resamples lack {lack}, and are left out.")
        return {"conf_low": limits[0], "conf_high": limits[1]}

    def tests(self, analysis: Analysis, estimates: Estimates, weights: Array | None) -> Columns:
        """The p-value is twice the share of resamples beyond zero, counting none as half of one."""
        statistic, p_value = np.full((2, len(estimates.values)), np.nan)
        is_tested = _varies(estimates) & bool(analysis.fitted.information)
        for at, values in enumerate(self._replicates(analysis, weights)):
            if len(values) and is_tested[at]:
                beyond = min(int((values <= 0).sum()), int((values >= 0).sum()))
                p_value[at] = min(max(2 * beyond, 1) / len(values), 1)
        return {"statistic": statistic, "p_value": p_value}


def percentiles(draws: Array, level: float) -> Array:
    """Return the limits of the middle share of those draws that are defined."""
    if not len(draws := draws[~np.isnan(draws)]):
        return np.full(2, np.nan)
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf")


def _varies(estimates: Estimates) -> Array:
    return np.asarray(~np.isnan(estimates.values) & (estimates.std_errors != 0))


def interval_method(analysis: Analysis, method: MethodChoice) -> IntervalMethod:
    """Return the method asked for, or the default: profile where Wald's would mislead."""
    if not isinstance(method, Bootstrap):
        check_choice("method", method, (None, "wald", "profile", "bootstrap"))
    if method == "bootstrap":
        vcov = analysis.specification.keywords["vcov"]
        method = vcov if isinstance(vcov, Bootstrap) else Bootstrap()
    if isinstance(method, Bootstrap):
        return Percentiles(method)
    fitted = analysis.fitted
    by_default = fitted.prefers_profile and fitted.converged and analysis.trusts_likelihood
    return ByProfile() if method == "profile" or (method is None and by_default) else Wald()


def profile_curve(
    analysis: Analysis, coefficient: str, level: float
) -> tuple[Array, Array, tuple[float, float]]:
    """Return values of a coefficient, the deviance at each, and its interval."""
    parameters, names = analysis.fitted.parameters, analysis.fitted.parameters.names
    if coefficient not in names:
        raise StatlrError(
            f"There is no coefficient {coefficient!r}.{suggestion(coefficient, names)}"
        )
    at, critical = names.index(coefficient), critical_value(level)
    if parameters.aliased[at]:
        raise StatlrError(f"{coefficient!r} is aliased, so its profile is flat.")
    profile = analysis.likelihood("A profile likelihood").profile(parameters.gradients[at])
    low, high, start, end = (
        profile.bound(side, reach) for reach in (critical, critical + 0.8) for side in (-1, 1)
    )
    if np.isinf([start, end]).all():
        raise StatlrError(
            f"The profile of {coefficient!r} is flat: separation leaves it unbounded on both sides."
        )
    if np.isinf([start, end]).any():
        side = 1 if np.isinf(end) else -1
        edge = start if side > 0 else end
        start, end = sorted([edge, edge + 2.5 * (profile.bound(-side, 0.5) - edge)])
    values = np.linspace(start, end, 41)
    return values, np.array([profile.deviance(value) for value in values]), (low, high)
