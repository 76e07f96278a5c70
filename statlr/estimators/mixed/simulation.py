"""New outcomes for rows of the design, drawn from a model with random effects."""

from dataclasses import replace

import numpy as np

from statlr.arrays import Array
from statlr.estimators.mixed.estimate import MixedEstimate
from statlr.estimators.mixed.predictions import codes_by_effect, with_effects
from statlr.estimators.predictions import PredictedRows
from statlr.model_frame.rows import Rows


def simulated(estimate: MixedEstimate, rows: Rows, generator: np.random.Generator) -> Rows:
    """Return the rows with new effects for their groups, and outcomes drawn given those.

    The repeats of a row get independent outcomes. Repeated counts are pooled in one row, which
    has the same likelihood; any other repeated row becomes one for each outcome that was drawn.
    """
    shifted = with_effects(estimate, rows, _effects(estimate, rows, generator))
    chances = PredictedRows(estimate.fixed, shifted).probabilities()
    if rows.trials is not None:
        trials = np.rint(rows.trials * rows.each_frequency)
        events = generator.binomial(trials.astype(np.int64), chances[1])
        return replace(rows, y=events / trials, weights=trials, frequency=None, trials=trials)
    if rows.frequency is None:
        passed = chances[:-1].cumsum(axis=0) <= generator.random(len(rows))
        return replace(rows, y=passed.sum(axis=0).astype(rows.y.dtype))
    repeats = np.rint(rows.frequency).astype(np.int64)
    counts = generator.multinomial(repeats, (chances / chances.sum(axis=0)).T)
    at, outcomes = np.nonzero(counts)
    frequency, y = counts[at, outcomes].astype(np.float64), outcomes.astype(rows.y.dtype)
    return replace(rows.take(at), y=y, weights=frequency, frequency=frequency)


def _effects(estimate: MixedEstimate, rows: Rows, generator: np.random.Generator) -> Array:
    """Return effects by rows. A row whose group is unknown is a group of its own."""
    grouping, codes = estimate.layout.grouping, codes_by_effect(estimate, rows)
    effects = np.empty((len(grouping), len(rows)))
    for number in np.unique(grouping):
        own = np.flatnonzero(grouping == number)
        groups = codes[own[0]]
        groups = np.where(groups < 0, groups.max() + np.cumsum(groups < 0), groups)
        draws = generator.standard_normal((len(own), groups.max() + 1))
        effects[own] = (estimate.root[np.ix_(own, own)] @ draws)[:, groups]
    return effects
