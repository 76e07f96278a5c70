"""Which coefficients are log odds, standing in for an intercept, and which are log odds ratios."""

import numpy as np

from statlr.arrays import Array
from statlr.estimators.analysis import Analysis, remembered
from statlr.model_frame.rows import Rows


@remembered
def constant_combination(analysis: Analysis) -> Array | None:
    """For a design with no intercept, return any combination of its columns that is always one."""
    if analysis.recipe.design.has_intercept or not analysis.estimate.rank or analysis.data is None:
        return None
    source, basis = analysis.working_rows(), analysis.estimate.coordinates.basis

    def moments(rows: Rows) -> tuple[Array, Array]:
        return rows.matrix.gram(), rows.matrix.transposed_times(np.ones((1, len(rows))))[0]

    working = np.linalg.lstsq(*source.total(moments))[0]
    misfit = source.total(lambda rows: np.square(rows.matrix.times(working[None]) - 1).sum())
    if misfit > 1e-14 * analysis.accounting.used:
        return None
    combination = np.asarray(basis.to_design @ working)
    return np.where(np.abs(combination * basis.scale) > 1e-6, combination, 0)


@remembered
def is_ratio(analysis: Analysis) -> Array:
    """Flag the slopes that compare two things, unlike those that stand in for an intercept."""
    baselines = list(analysis.recipe.design.baseline_columns)
    if (combination := constant_combination(analysis)) is not None:
        baselines += np.flatnonzero(combination).tolist()
    is_baseline = np.isin(analysis.estimate.coordinates.design_column, baselines)
    return np.asarray(analysis.is_slope & ~is_baseline)


def are_comparisons(analysis: Analysis, changes: Array) -> Array:
    """Flag the changes of a design row that leave its implied intercept at one."""
    if (combination := constant_combination(analysis)) is None:
        return np.ones(len(changes), dtype=bool)
    return np.asarray(np.abs(changes @ combination) < 1e-6)
