"""The standard error of an AUC, or of a difference of two, from each entry's influence on it."""

from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.data.sources import Source
from statlr.sampling.units import Entries, Sampling, Way, sampled_units, squared_totals
from statlr.validation.cases import Cases

# Cases, with what each entry's whole weight adds to the error.
EntryInfluence = Source[tuple[Cases, Array]]


class AucError(NamedTuple):
    std_error: float = np.nan
    # Infinite for a normal interval.
    df: float = np.inf


def auc_error(influence: EntryInfluence, sampling: Sampling, counts: Array) -> AucError:
    """Return DeLong's error for independent observations, and Obuchowski's for groups of them.

    It is NaN where the sampling is unknown, or the outcomes do not recur in other units.
    """
    if sampling.unknown or (counts > 1.5).sum() < 2:
        return AucError()
    if not (sampling.roles.cluster or sampling.whole_rows):
        factors = _small_sample(counts)
        variance = influence.total(
            lambda piece: piece[1] ** 2 @ (factors[piece[0].outcome] / piece[0].counts)
        )
        return AucError(float(np.sqrt(variance)))
    ways = sampling.ways
    variances, units = np.array([_grouped(influence, sampling, way, counts) for way, _ in ways]).T
    variance = variances @ [sign for _, sign in ways]
    df = float(units.min() - 1)
    return AucError(float(np.sqrt(variance)), df) if variance >= 0 else AucError()


def _small_sample(units: Array) -> Array:
    return np.asarray(units / np.maximum(units - 1, 1))


def _grouped(
    influence: EntryInfluence, sampling: Sampling, way: Way, counts: Array
) -> tuple[float, float]:
    """Return the variance under one way of grouping, and the number of groups."""

    def by_outcome(piece: tuple[Cases, Array]) -> Entries:
        return piece[0].entries(piece[0].outcome, piece[1][None])

    entries = influence.map(by_outcome)
    holding, within = squared_totals(entries, way, len(counts))
    pooled = entries.map(lambda piece: piece._replace(cell=np.zeros_like(piece.cell)))
    (units,), (squares,) = squared_totals(pooled, way, 1)
    if (holding > 1).sum() < 2:
        return np.nan, units
    if sampling.roles.prob_weights is not None and sampling.frame is not None:
        drawn = sampled_units(sampling.frame, sampling.roles, way)
        return squares * drawn / (drawn - 1), units
    # Each outcome's own part is corrected by the groups that hold it, and their products by all.
    overall = _small_sample(units)
    return overall * squares + (_small_sample(holding) - overall) @ within, units
