"""The numbers behind plots that no table already gives."""

import numpy as np
import pandas as pd

from statlr.arrays import Array, quantile_groups
from statlr.design.columns import number_column
from statlr.design.frames import Table
from statlr.errors import StatlrError, suggestion
from statlr.estimation.analysis import Analysis
from statlr.inference import variables
from statlr.inference.profile import Profile
from statlr.inference.row_statistics import Misfit
from statlr.inference.variables import Variable
from statlr.inference.wald import critical_value


def binned_residuals(analysis: Analysis, outcome: int, bins: int | None) -> pd.DataFrame:
    """Return the mean fitted probability and residual in bins of rising risk, and two errors."""
    rows = analysis.working_rows("Binned residuals").whole("Binned residuals")
    observed, expected, _ = Misfit.of(analysis.estimate, rows)
    weights = rows.each_weight
    risk = np.nan_to_num(expected[outcome])
    bins = bins or int(np.clip(np.sqrt(weights.sum()), 3, 60))
    group = quantile_groups(risk, rows.weights, bins)
    sums = np.array(
        [
            np.bincount(group, weights * own)
            for own in (1, risk, observed[outcome] - risk, risk * (1 - risk))
        ]
    )
    size, fitted, residual, variance = sums[:, sums[0] > 0]
    return pd.DataFrame(
        {"fitted": fitted / size, "residual": residual / size, "band": 2 * np.sqrt(variance) / size}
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
