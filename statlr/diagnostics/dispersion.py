"""A test that counts vary no more than the binomial distribution allows."""

from typing import NamedTuple

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.arrays import Array
from statlr.caching import remembered
from statlr.inference.distributions import JointTest
from statlr.model_frame.rows import Rows

# Cochran's rule: a row that expects this many of each outcome has a nearly normal residual.
_ENOUGH_EXPECTED = 5


class Dispersion(NamedTuple):
    df: float
    statistic: float
    p_value: float
    # The variance of the counts over the binomial variance.
    ratio: float


def obstacle(analysis: Analysis) -> str | None:
    """Say why this kind of fit has no test of dispersion, if it has none."""
    recipe, fitted = analysis.recipe, analysis.fitted
    if not recipe.response.is_counts or recipe.response.fractional:
        return "The test of dispersion is for events counted out of trials."
    if recipe.random:
        return (
            "The test of dispersion is not available with random effects. Add an effect for each "
            "row, (1 | row), and test it with variance_components()."
        )
    if not recipe.roles.is_simple:
        return (
            "The test of dispersion needs independent, unweighted rows. This fit's standard errors "
            "allow for any dispersion already."
        )
    if not (fitted.influence and fitted.converged):
        return "The test of dispersion needs an unshrunk fit that has converged."
    return None


@remembered
def dispersion_test(analysis: Analysis) -> Dispersion | None:
    """Return Pearson's test, adapted where counts are sparse; None if there is nothing to test.

    Each row adds a term of `_sums`. The total is referred to the chi-squared distribution that has
    its first three moments, which with no sparse row is Pearson's on the residual df.
    """
    if obstacle(analysis) or analysis.sample.data is None:
        return analysis.stored.dispersion and Dispersion(*analysis.stored.dispersion)
    predict, influence = analysis.fitted.predict, require(analysis.fitted.influence, "This")
    excess, variance, third, coarseness, size, df = analysis.sample.total(
        lambda rows: _sums(rows, predict(rows).expected(), influence(rows).leverages())
    )
    if df < 1e-6 or variance < 1e-12:
        return None
    df = min(8 * variance**3 / third**2, df) if third else df
    # The continuity correction matters where a few coinciding events make up the whole statistic.
    statistic = max(df + (excess - coarseness / variance) * np.sqrt(2 * df / variance), 0.0)
    factor = float(max(1 + excess / size, 0))
    return Dispersion(*JointTest.of(float(statistic), float(df)), factor)


def _sums(rows: Rows, expected: Array, hat: Array) -> Array:
    """Sum each row's squared Pearson residual less its mean, and the moments of that term.

    A sparse row's square mostly reflects the skewness of its count, so that part is taken out, as
    Farrington (1996) does, which leaves the products of pairs of its trials. A row whose variance
    is below one is weighted by that variance, so that a rare event does not swamp the others.
    """
    assert rows.trials is not None
    rest, chance = expected
    # One trial, a certain outcome or a row that is fitted exactly says nothing about dispersion.
    used = (rows.trials > 1) & (rest * chance > 1e-100) & (hat < 1 - 1e-9)
    trials, share, frequency, hat, rest, chance = (
        values[used] for values in (rows.trials, rows.y, rows.each_frequency, hat, rest, chance)
    )
    variance, residual = trials * chance * rest, trials * (share * rest - (1 - share) * chance)
    is_sparse = trials * np.minimum(chance, rest) < _ENOUGH_EXPECTED
    weight, pairs = np.minimum(variance, 1), (trials - 1) / trials
    sparse_mean = 1 + (rest - chance) * residual / variance - (trials - 1) * hat / (trials - hat)
    excess = residual**2 / variance - np.where(is_sparse, sparse_mean, 1 - hat)
    second = weight**2 * np.where(is_sparse, 2 * pairs, 2)
    skewness = (rest - chance) ** 2 / variance
    third = weight**3 * np.where(is_sparse, pairs * (4 * skewness + 8 * (trials - 2) / trials), 8)
    kept = frequency * (1 - hat)
    moments = np.array([second, third, second * (1 - weight), weight]) @ kept
    return np.array([(weight * excess) @ frequency, *moments, kept.sum()])
