"""The numbers behind a decision boundary."""

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.arrays import Array
from statlr.data.columns import number_column
from statlr.data.frames import Table
from statlr.effects.variables import Variable, variable
from statlr.errors import StatlrError


def two_predictors(analysis: Analysis) -> tuple[Variable, Variable]:
    require(analysis.fitted.risks, "A decision boundary")
    axes = [variable(analysis, name) for name in analysis.recipe.design.variables]
    is_plane = len(axes) == 2 == len(analysis.recipe.predictor_columns)
    if not is_plane or any(np.isnan(axis.mean) for axis in axes):
        raise StatlrError(
            "A decision boundary needs a model of exactly two numeric variables and no offset."
        )
    return axes[0], axes[1]


def surface(analysis: Analysis, grid: dict[str, Array], iteration: int | None) -> Array:
    """Return the log-probabilities on a grid, at the estimate or at one iteration of the solver."""
    fitted, shape = analysis.fitted, next(iter(grid.values())).shape
    if iteration is not None:
        if not 0 <= iteration <= (last := len(fitted.heights) - 1):
            raise StatlrError(f"The fit has iterations 0 to {last}, not {iteration}.")
        fitted = fitted.at_iteration(iteration)
    columns = {name: number_column(values.ravel()) for name, values in grid.items()}
    rows = analysis.recipe.predictors(Table(columns, pd.RangeIndex(int(np.prod(shape)))))
    return (
        require(fitted.risks, "A decision boundary")(rows).log_probabilities().reshape(-1, *shape)
    )
