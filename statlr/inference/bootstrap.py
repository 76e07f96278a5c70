"""Resampling with replacement. A resample is a vector of weights on the fitted rows."""

from collections.abc import Sequence

import numpy as np

from statlr.arrays import Array
from statlr.errors import ConvergenceError, DataError, StatlrError, checked_seed, warn
from statlr.estimators.analysis import Analysis, remembered
from statlr.estimators.specification import Bootstrap
from statlr.inference.refits import refit_each, refit_on
from statlr.inference.units import units_drawn
from statlr.model_frame.recipe import ModelFrame
from statlr.model_frame.rows import Rows


def group_codes(sample: ModelFrame, names: Sequence[str]) -> Array | None:
    """Return each row's group, for resampling that keeps groups whole."""
    if len(names) > 1:
        raise StatlrError("Resampling can respect one cluster column, not two.")
    return np.asarray(sample.table[names[0]].coded().values, dtype=np.intp) if names else None


def population(analysis: Analysis, groups: Array | None) -> int:
    """Count the fit's groups or observations to draw from, with any that were sampled and emptied."""
    used = analysis.totals.observations if groups is None else int(groups.max()) + 1
    return units_drawn(analysis, analysis.recipe.roles.groups, used)


def resample(rows: Rows, groups: Array | None, units: int, seed: int, replicate: int) -> Array:
    """Return what one resample multiplies each row's weight by. Some `units` may hold no row."""
    generator = np.random.default_rng([checked_seed(seed), replicate])
    if groups is None and (frequency := rows.frequency) is not None:
        sizes = np.trim_zeros(np.r_[frequency, units - frequency.sum()], "b")
        return np.asarray(generator.multinomial(units, sizes / units)[: len(rows)] / frequency)
    counts = np.bincount(generator.integers(units, size=units), minlength=units)
    return counts[: len(rows)] if groups is None else counts[groups]


@remembered
def replicate_coefficients(analysis: Analysis, bootstrap: Bootstrap) -> Array:
    """Return resamples by coefficients, with NaN for what a resample cannot estimate."""
    sample = analysis.rows_for("The bootstrap").samples.whole("The bootstrap")
    groups = group_codes(sample, analysis.recipe.roles.groups)
    original, units = analysis.estimate.coordinates, population(analysis, groups)
    if groups is None and analysis.totals.observations <= analysis.estimate.rank:
        raise DataError("The bootstrap resamples rows, so it needs more rows than coefficients.")
    if groups is not None and not groups.any():
        raise DataError("The bootstrap needs at least two clusters or strata.")

    def coefficients(replicate: int) -> Array:
        drawn = resample(sample.rows, groups, units, bootstrap.seed, replicate)
        try:
            estimate = refit_on(analysis, drawn) if drawn.any() else None
        except ConvergenceError:
            estimate = None
        if estimate is None:
            return np.full(len(original.aliased), np.nan)
        # A level that is absent changes what its neighbours' coefficients mean.
        basis = estimate.coordinates.basis
        is_new = [column not in original.basis.aliased for column in basis.aliased]
        involved = np.asarray(basis.relations_in_design[is_new].any(axis=0))
        return np.where(involved[original.design_column], np.nan, estimate.coefficients)

    return np.array(refit_each(analysis, coefficients, range(bootstrap.replicates), "Bootstrap"))


def _replicate_values(analysis: Analysis, weights: Array, bootstrap: Bootstrap) -> Array:
    """Return `weights @ coefficients` in each resample that can estimate it."""
    used = (weights != 0) & ~analysis.estimate.coordinates.aliased
    with np.errstate(invalid="ignore"):
        values = (replicate_coefficients(analysis, bootstrap)[:, used] * weights[used]).sum(axis=1)
    return np.asarray(values[~np.isnan(values) & used.any()])


def percentile_p(analysis: Analysis, weights: Array, bootstrap: Bootstrap) -> float:
    """Return twice the share of resamples beyond zero, counting none as half of one."""
    if not len(values := _replicate_values(analysis, weights, bootstrap)):
        return np.nan
    beyond = min(int((values <= 0).sum()), int((values >= 0).sum()))
    return min(max(2 * beyond, 1) / len(values), 1)


def percentile_limits(
    analysis: Analysis, weights: Array, level: float, bootstrap: Bootstrap
) -> Array:
    """Return the lower and the upper percentile limits of `weights @ coefficients`."""
    limits, most_lost = np.full((2, len(weights)), np.nan), 0
    for at, own in enumerate(weights):
        if len(values := _replicate_values(analysis, own, bootstrap)):
            most_lost = max(most_lost, bootstrap.replicates - len(values))
            limits[:, at] = np.quantile(
                values, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf"
            )
    if most_lost:
        warn(
            f"Up to {most_lost:,} of {bootstrap.replicates:,} resamples lack a level, and are left out."
        )
    return limits
