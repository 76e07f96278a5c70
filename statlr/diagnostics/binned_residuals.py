"""Mean residuals in bins of fitted risk."""

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted_values import FittedValues
from statlr.arrays import quantile_groups, renumbered
from statlr.data.sources import InMemory
from statlr.errors import check_positive
from statlr.sampling.units import Entries, Sampling, effective_sizes


def binned_residuals(analysis: Analysis, outcome: int, bins: int | None) -> pd.DataFrame:
    """Return the mean fitted probability and residual in bins of rising risk, and two errors."""
    frame = analysis.sample.whole("Binned residuals")
    rows = frame.rows
    # A group's fitted effect follows its outcomes, which would tilt the residuals of a true model.
    predict = analysis.fitted.risks if analysis.recipe.random else None
    observed, expected, _ = FittedValues.of(predict or analysis.fitted.predict, rows)
    weights = rows.each_weight
    risk = np.nan_to_num(expected[outcome])
    bins = int(np.clip(np.sqrt(round(weights.sum())), 3, 60)) if bins is None else bins
    check_positive("bins", bins, whole=True)
    # Rounded, so that neither a row's place in a block nor the weights' scale moves an edge.
    _, group = renumbered(quantile_groups(np.round(risk, 13), np.round(weights, 9), bins))
    fitted, residual, variance = (
        np.bincount(group, weights * values) / np.bincount(group, weights)
        for values in (risk, observed[outcome] - risk, risk * (1 - risk))
    )
    # A share may vary as little as if it stood for any number of observations.
    single = weights / rows.unweighted().each_weight * (not analysis.recipe.response.fractional)
    values = np.array([weights, weights * observed[outcome], single])
    sampling = Sampling.of(analysis.recipe, frame.source, analysis.variance.dispersion)
    entries = Entries(frame, np.arange(len(rows)), group, values)
    sizes = effective_sizes(sampling, InMemory(entries), len(fitted))
    band = 2 * np.sqrt(variance / sizes)
    return pd.DataFrame({"fitted": fitted, "residual": residual, "band": band})
