"""The numbers behind plots that no table already gives."""

import numpy as np
import pandas as pd

from statlr.arrays import Array, quantile_groups, renumbered
from statlr.data.columns import number_column
from statlr.data.frames import Table
from statlr.data.sources import InMemory
from statlr.errors import StatlrError, check_positive, suggestion
from statlr.estimators.analysis import Analysis
from statlr.inference import variables
from statlr.inference.covariance import covariance
from statlr.inference.profile import Profile
from statlr.inference.row_statistics import Misfit
from statlr.inference.units import Entries, Sampling, effective_sizes
from statlr.inference.variables import Variable
from statlr.inference.wald import critical_value


def binned_residuals(analysis: Analysis, outcome: int, bins: int | None) -> pd.DataFrame:
    """Return the mean fitted probability and residual in bins of rising risk, and two errors."""
    data = analysis.rows_for("Binned residuals")
    sample = data.samples.whole("Binned residuals")
    rows = analysis.estimate.working_rows(sample.rows)
    observed, expected, _ = Misfit.of(analysis.estimate, rows)
    weights = rows.each_weight
    risk = np.nan_to_num(expected[outcome])
    bins = int(np.clip(np.sqrt(round(weights.sum())), 3, 60)) if bins is None else bins
    check_positive("bins", bins, whole=True)
    # Rounded, so that neither a row's place in a block nor the weights' scale moves an edge.
    _, group = renumbered(quantile_groups(np.round(risk, 13), np.round(weights, 9), bins))
    fitted, residual, variance = (
        np.bincount(group, weights * own) / np.bincount(group, weights)
        for own in (risk, observed[outcome] - risk, risk * (1 - risk))
    )
    # A share may vary as little as if it stood for any number of observations.
    each = weights / rows.unweighted().each_weight * (not analysis.recipe.response.fractional)
    values = np.array([weights, weights * observed[outcome], each])
    sizes = effective_sizes(
        Sampling.of(analysis, analysis.recipe, data.frame, covariance(analysis).dispersion),
        InMemory(Entries(sample, np.arange(len(rows)), group, values)),
        len(fitted),
    )
    return pd.DataFrame(
        {"fitted": fitted, "residual": residual, "band": 2 * np.sqrt(variance / sizes)}
    )


def profile_curve(
    analysis: Analysis, coefficient: str, level: float
) -> tuple[Array, Array, tuple[float, float]]:
    """Return values of a coefficient, the deviance at each, and its interval."""
    if coefficient not in analysis.flat_names:
        raise StatlrError(
            f"There is no coefficient {coefficient!r}.{suggestion(coefficient, analysis.flat_names)}"
        )
    at, critical = analysis.flat_names.index(coefficient), critical_value(level)
    if analysis.estimate.coordinates.aliased[at]:
        raise StatlrError(f"{coefficient!r} is aliased, so its profile is flat.")
    profile = Profile(analysis, analysis.estimate.coordinates.functionals[at])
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


def two_predictors(analysis: Analysis) -> tuple[Variable, Variable]:
    analysis.estimate.model.check_rows_independent("A decision boundary")
    own = [variables.variable(analysis, name) for name in analysis.recipe.design.variables]
    if (
        len(own) != 2
        or any(np.isnan(each.mean) for each in own)
        or len(analysis.recipe.predictor_columns) > 2
    ):
        raise StatlrError(
            "A decision boundary needs a model of exactly two numeric variables and no offset."
        )
    return own[0], own[1]


def surface(analysis: Analysis, grid: dict[str, Array], iteration: int | None) -> Array:
    """Return the log-probabilities on a grid, at the estimate or at one iteration of the solver."""
    estimate, shape = analysis.estimate, next(iter(grid.values())).shape
    path = estimate.solution.path
    if iteration is not None and not 0 <= iteration < len(path):
        raise StatlrError(f"The fit has iterations 0 to {len(path) - 1}, not {iteration}.")
    table = Table(
        {name: number_column(own.ravel()) for name, own in grid.items()},
        pd.RangeIndex(int(np.prod(shape))),
    )
    rows = estimate.working_rows(analysis.recipe.predictors(table))
    model = estimate.model if iteration is None else estimate.model.with_direction(None)
    eta = model.linear_predictors(rows, path[-1 if iteration is None else iteration])
    return model.family.log_probabilities(eta).reshape(-1, *shape)
