"""The standard deviations and correlations of random effects, with intervals and tests."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Effect, RandomEffects, require
from statlr.analysis.variance import Gradients
from statlr.arrays import Array
from statlr.caching import is_remembered, remembered
from statlr.errors import ConvergenceError, warn
from statlr.inference import cost
from statlr.inference.distributions import JointTest, critical_value
from statlr.inference.estimates import labelled_table
from statlr.inference.intervals import (
    ByProfile,
    IntervalMethod,
    MethodChoice,
    Percentiles,
    interval_method,
    percentiles,
)
from statlr.sampling.bootstrap import replicates

# Nearer than this to its boundary, a correlation is on it. A slope of a column that lies far from
# zero, such as a year, brings one very near.
ROUNDING = 1e-13
STORED_LEVEL = 0.95
_STORING_SECONDS = 1.0


class Component(NamedTuple):
    """The SD of an effect, if the two places are the same, or else the correlation of two."""

    first: int
    second: int

    @property
    def is_sd(self) -> bool:
        return self.first == self.second

    def value(self, covariance: Array) -> Array:
        """The last two axes are the effects. An effect that does not vary has no correlations."""
        one, other = (np.sqrt(covariance[..., at, at]) for at in self)
        if self.is_sd:
            return np.asarray(one)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = covariance[..., self.first, self.second] / (one * other)
        return np.asarray(np.where(np.abs(value) > 1 - ROUNDING, np.sign(value), value))


def components_of(effects: Sequence[Effect]) -> list[Component]:
    """List each grouping's SDs, and then its correlations."""
    found = []
    for _, members in itertools.groupby(range(len(effects)), lambda at: effects[at].group):
        pairs = itertools.combinations(places := list(members), 2)
        found += [Component(at, at) for at in places]
        found += [Component(j, k) for j, k in pairs if effects[j].block == effects[k].block]
    return found


def variance_parameters(analysis: Analysis) -> int:
    random = analysis.fitted.random_effects
    return len(components_of(random.effects)) if random else 0


def estimated_components(analysis: Analysis) -> list[tuple[Effect, Effect, float]]:
    """Return each component's two effects, which are one for an SD, and its estimate."""
    if not (random := analysis.fitted.random_effects):
        return []
    return [
        (random.effects[c.first], random.effects[c.second], float(c.value(random.covariance)))
        for c in components_of(random.effects)
    ]


def _described(random: RandomEffects) -> dict[str, list[Any]]:
    """Return the columns that name each component, and its estimate."""
    effects, components = random.effects, components_of(random.effects)

    def named(part: str) -> list[Any]:
        names = ([getattr(effects[at], part) for at in component] for component in components)
        return [one if one == other else f"{one}, {other}" for one, other in names]

    outcomes = {} if effects[0].outcome is None else {"outcome": named("outcome")}
    return {
        "group": named("group"),
        **outcomes,
        "term": named("term"),
        "kind": ["sd" if component.is_sd else "correlation" for component in components],
        "estimate": [float(component.value(random.covariance)) for component in components],
    }


def chosen_method(
    analysis: Analysis, method: MethodChoice, level: float, *, was_stored: bool = True
) -> IntervalMethod:
    """Return the method asked for, or the default: the profile wherever there can be one.

    `was_stored` is whether a stored model has what is needed beside the components' own limits.
    """
    can_refit = analysis.sample.data is not None and analysis.fitted.converged
    has_profile = can_refit or (was_stored and _stored_limits(analysis, level) is not None)
    default = "profile" if has_profile and analysis.trusts_likelihood else "wald"
    return interval_method(analysis, default if method is None else method)


def to_store(analysis: Analysis) -> tuple[Array, list[JointTest]] | None:
    """Return the limits and tests of the default table, if they are profiles that are at hand."""
    random, chosen = analysis.fitted.random_effects, chosen_method(analysis, None, STORED_LEVEL)
    if not (random and isinstance(chosen, ByProfile)):
        return None
    components = components_of(random.effects)
    new = sum(not is_remembered(profile_limits, analysis, c, STORED_LEVEL) for c in components)
    tests = 0 if is_remembered(variance_tests, analysis) else len(random.effects)
    if not is_quick_to_store(analysis, cost.VARIANCE_PROFILE * new + tests):
        return None
    limits = Variation(analysis, random).limits(components, chosen, STORED_LEVEL)
    return limits, variance_tests(analysis)


def is_quick_to_store(analysis: Analysis, refits: int) -> bool:
    """One refit is what a summary takes, for its null model. A stored model takes none."""
    if refits <= 1 or analysis.sample.data is None:
        return True
    seconds = refits * cost.refit_seconds(analysis)
    return analysis.sample.frames().in_memory and seconds <= _STORING_SECONDS


def _stored_limits(analysis: Analysis, level: float) -> Array | None:
    stored = analysis.stored.components
    return np.array(stored[0]) if stored and level == STORED_LEVEL else None


def variance_components(analysis: Analysis, level: float, method: MethodChoice) -> pd.DataFrame:
    random = require(analysis.fitted.random_effects, "variance_components")
    components, chosen = components_of(random.effects), chosen_method(analysis, method, level)
    low, high = (variation := Variation(analysis, random)).limits(components, chosen, level).T
    variation.warn_of_lost_draws(chosen)
    tests = np.full((len(components), 3), np.nan)
    if chosen.name != "wald" and analysis.trusts_likelihood:
        tests[[component.is_sd for component in components]] = variance_tests(analysis)
    results = {"conf_low": low, "conf_high": high, "statistic": tests[:, 1], "p_value": tests[:, 2]}
    return labelled_table(_described(random) | results, None, level, chosen.name)


@remembered
def variance_tests(analysis: Analysis) -> list[JointTest]:
    """Test that each effect has no variance. Its covariances go with it."""
    random = require(analysis.fitted.random_effects, purpose := "A test of a variance")
    analysis.check_likelihood(purpose)
    if stored := analysis.stored.components:
        return list(map(JointTest._make, stored[1]))
    blocks = [effect.block for effect in random.effects]

    def test(at: int) -> JointTest:
        statistic = np.nan
        with suppress(ConvergenceError):
            statistic = random.deviance_without([at]) if random.covariance[at, at] else 0.0
        return JointTest.at_boundary(statistic, blocks.count(blocks[at]))

    return analysis.sample.each_refit(test, range(len(blocks)), purpose)


@remembered
def profile_limits(analysis: Analysis, component: Component, level: float) -> tuple[float, float]:
    random, critical = require(analysis.fitted.random_effects, "This"), critical_value(level)
    # Without a variance, every correlation has the same likelihood.
    if np.isnan(component.value(random.covariance)):
        return -1.0, 1.0
    # If rounding defeats one search, the rest of the table stands.
    with suppress(ConvergenceError):
        if component.is_sd:
            return random.sd_limits(component.first, critical)
        return random.correlation_limits(*component, critical)
    return np.nan, np.nan


@dataclass(frozen=True, eq=False)
class Variation:
    """Intervals for what depends on the covariance of the random effects."""

    analysis: Analysis
    random: RandomEffects

    def limits(
        self, components: Sequence[Component], method: IntervalMethod, level: float
    ) -> Array:
        """Return components by their two limits."""
        critical_value(level)
        if isinstance(method, Percentiles):
            draws = self.draws(method)
            return np.array([percentiles(c.value(draws), level) for c in components])
        if isinstance(method, ByProfile):
            self.analysis.check_likelihood(purpose := "A profile interval")
            if (stored := _stored_limits(self.analysis, level)) is not None:
                return stored[list(map(components_of(self.random.effects).index, components))]
            return np.array(
                self.analysis.sample.each_refit(
                    lambda c: profile_limits(self.analysis, c, level), components, purpose
                )
            )
        return np.array([self._wald_limits(component, level) for component in components])

    def draws(self, method: Percentiles) -> Array:
        """Return the covariance in each replicate of the bootstrap; NaN where a refit failed."""
        analysis = self.analysis
        return replicates(analysis.fitted, analysis.sample, method.bootstrap).covariances

    def warn_of_lost_draws(self, method: IntervalMethod) -> None:
        if not isinstance(method, Percentiles):
            return
        draws = self.draws(method)
        if lost := int(np.isnan(draws[:, 0, 0]).sum()):
            warn(
                f"{lost:,} of {len(draws):,} resamples lack a level or a finite variance, and are "
                "left out, so the upper limits may be too low. The profile takes no resamples."
            )

    def reach(self, derivative: Array, level: float) -> Array:
        """Return Wald's limits less the estimate, given its derivative in the covariance."""
        gradient = np.tensordot(derivative, self.random.covariance_gradients)
        error = self.analysis.variance.std_errors(Gradients(gradient[None]))
        return np.asarray(critical_value(level) * error * [-1, 1])

    def _wald_limits(self, component: Component, level: float) -> Array:
        """The scales are the logarithm and Fisher's z, on which a boundary is out of reach."""
        covariance, (j, k) = self.random.covariance, component
        value, derivative = float(component.value(covariance)), np.zeros_like(covariance)
        if component.is_sd:
            if not value:
                return np.array([0, np.nan])
            derivative[j, j] = 0.5 / covariance[j, j]
            with np.errstate(over="ignore"):
                return np.asarray(value * np.exp(self.reach(derivative, level)))
        if not abs(value) < 1:
            return np.array([-1 if value < 0 else np.nan, 1 if value > 0 else np.nan])
        variances = covariance[[j, k], [j, k]]
        derivative[[j, k], [j, k]] = -value / 2 / variances
        derivative[j, k] = 1 / np.sqrt(variances.prod())
        return np.asarray(
            np.tanh(np.arctanh(value) + self.reach(derivative / (1 - value**2), level))
        )
