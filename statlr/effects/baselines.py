"""Which coefficients are log odds, standing in for an intercept, and which are log odds ratios."""

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array
from statlr.caching import remembered
from statlr.matrix.matrix import Matrix


@remembered
def constant_combination(analysis: Analysis) -> Array | None:
    """For a design with no intercept, return any combination of its columns that is always one."""
    sample, basis = analysis.sample, analysis.fitted.basis
    if analysis.recipe.design.has_intercept or not analysis.fitted.rank or sample.data is None:
        return analysis.stored.constant
    source = sample.frames().map(lambda frame: basis.apply(frame.rows.matrix))

    def moments(matrix: Matrix) -> tuple[Array, Array]:
        return matrix.gram().entries, matrix.transposed_times(np.ones((1, matrix.rows)))[0]

    working = np.linalg.lstsq(*source.total(moments))[0]
    misfit = source.total(lambda matrix: np.square(matrix.times(working[None]) - 1).sum())
    if misfit > 1e-14 * sample.accounting.used:
        return None
    combination = np.asarray(basis.to_design @ working)
    return np.where(np.abs(combination * basis.scale) > 1e-6, combination, 0)


@remembered
def is_ratio(analysis: Analysis) -> Array:
    """Flag the slopes that compare two things, unlike those that stand in for an intercept."""
    baselines = list(analysis.recipe.design.baseline_columns)
    if (combination := constant_combination(analysis)) is not None:
        baselines += np.flatnonzero(combination).tolist()
    is_baseline = np.isin(analysis.fitted.parameters.columns, baselines)
    return np.asarray(analysis.is_slope & ~is_baseline)


def are_comparisons(analysis: Analysis, changes: Array) -> Array:
    """Flag the changes of a design row that leave its implied intercept at one."""
    if (combination := constant_combination(analysis)) is None:
        return np.ones(len(changes), dtype=bool)
    return np.asarray(np.abs(changes @ combination) < 1e-6)
