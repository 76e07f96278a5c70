"""Resampling with replacement. A resample is a vector of weights on the fitted rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statlr.analysis.fitted import Fitted, Refits, require
from statlr.arrays import Array
from statlr.caching import remembered
from statlr.errors import ConvergenceError, DataError, StatlrError, check_positive, checked_seed
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.rows import Rows
from statlr.model_frame.sample import Sample
from statlr.sampling.units import units_drawn


@dataclass(frozen=True)
class Bootstrap:
    """Settings for the bootstrap, which measures uncertainty by refitting to resampled rows.

    Each resample draws as many observations as the data have, with replacement. Clusters and
    matched sets are drawn whole. As a model's `vcov=`, it gives standard errors from the spread of
    the refitted coefficients. As the `method=` of a table, it gives intervals from their
    percentiles.

    With random effects the bootstrap is parametric: the rows and groups stay, and each resample
    draws new effects and outcomes from the fitted model. It takes that model as true.

    Parameters
    ----------
    replicates : int, default=1000
        The number of resamples, at least 2. More take longer and give steadier limits.
    seed : int, default=0
        The same seed gives the same resamples.

    See Also
    --------
    Fit.tidy : The table of coefficients, with each kind of interval.
    Fit.validate : The bootstrap for the quality of predictions.

    References
    ----------
    .. [1] Efron, B. and Tibshirani, R. (1993). An Introduction to the Bootstrap. Chapman and Hall.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ smoke", births)
    >>> fit.confint(method=statlr.Bootstrap(100, seed=1)).round(1)
    95% bootstrap  conf_low  conf_high
    term
    Intercept          -1.4       -0.8
    smoke               0.1        1.4
    """

    replicates: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        check_positive("replicates", self.replicates, whole=True)
        if self.replicates < 2:
            raise StatlrError("The bootstrap needs at least two replicates.")


def group_codes(frame: ModelFrame, names: Sequence[str]) -> Array | None:
    """Return each row's group, for resampling that keeps groups whole."""
    if len(names) > 1:
        raise StatlrError("Resampling can respect one cluster column, not two.")
    return np.asarray(frame.table[names[0]].coded().values, dtype=np.intp) if names else None


def units_to_draw(sample: Sample, rows: Rows, groups: Array | None) -> int:
    """Count the groups or observations to draw from, with any that were sampled and emptied."""
    used = int(rows.each_frequency.sum() if groups is None else groups.max() + 1)
    return units_drawn(sample, sample.recipe.roles.groups, used)


def _generator(seed: int, replicate: int) -> np.random.Generator:
    return np.random.default_rng([checked_seed(seed), replicate])


def resample(rows: Rows, groups: Array | None, units: int, seed: int, replicate: int) -> Array:
    """Return what one resample multiplies each row's weight by. Some `units` may hold no row."""
    generator = _generator(seed, replicate)
    if groups is None and (frequency := rows.frequency) is not None:
        sizes = np.trim_zeros(np.r_[frequency, units - frequency.sum()], "b")
        return np.asarray(generator.multinomial(units, sizes / units)[: len(rows)] / frequency)
    counts = np.bincount(generator.integers(units, size=units), minlength=units)
    return counts[: len(rows)] if groups is None else counts[groups]


class Replicates(NamedTuple):
    """What each resample estimates, with NaN for what it cannot."""

    coefficients: Array
    # Resamples by effects by effects, for any random effects.
    covariances: Array


def _resamples(fitted: Fitted, sample: Sample, seed: int) -> Callable[[int], Refits | None]:
    """Return what gives each resample's refits, or None for one that is empty."""
    frame, refits = sample.whole("The bootstrap"), require(fitted.refits, "The bootstrap")
    if effects := fitted.random_effects:
        return lambda replicate: refits.on(
            effects.simulated(frame.rows, _generator(seed, replicate))
        )
    groups = group_codes(frame, sample.recipe.roles.groups)
    units = units_to_draw(sample, frame.rows, groups)
    if groups is None and sample.totals.observations <= fitted.rank:
        raise DataError("The bootstrap resamples rows, so it needs more rows than coefficients.")
    if groups is not None and not groups.any():
        raise DataError("The bootstrap needs at least two clusters or strata.")

    def reweighted(replicate: int) -> Refits | None:
        drawn = resample(frame.rows, groups, units, seed, replicate)
        return refits.reweighted(drawn) if drawn.any() else None

    return reweighted


@remembered
def replicates(fitted: Fitted, sample: Sample, bootstrap: Bootstrap) -> Replicates:
    """Refit to resampled rows or, with random effects, to outcomes drawn from the model."""
    resampled, columns = _resamples(fitted, sample, bootstrap.seed), fitted.parameters.columns

    def covariance(fit: Fitted) -> Array:
        return effects.covariance if (effects := fit.random_effects) else np.zeros((0, 0))

    def estimates(replicate: int) -> tuple[Array, Array]:
        try:
            refit = None if (refits := resampled(replicate)) is None else refits.fit()
        except ConvergenceError:
            refit = None
        if refit is None:
            return np.full(len(columns), np.nan), covariance(fitted) * np.nan
        # A level that is absent changes what its neighbours' coefficients mean.
        is_new = [column not in fitted.basis.aliased for column in refit.basis.aliased]
        involved = np.asarray(refit.basis.relations_in_design[is_new].any(axis=0))
        return np.where(involved[columns], np.nan, refit.parameters.values), covariance(refit)

    found = sample.each_refit(estimates, range(bootstrap.replicates), "Bootstrap")
    return Replicates(*map(np.array, zip(*found, strict=True)))
