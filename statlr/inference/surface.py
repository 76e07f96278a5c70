"""The likelihood at any coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.errors import StatlrError, listing
from statlr.estimators.analysis import Analysis
from statlr.estimators.problem import in_basis
from statlr.likelihood.summed import Summed
from statlr.matrix.basis import Basis
from statlr.solvers.objective import Derivatives


def evaluate_at(analysis: Analysis, coefficients: Any, order: int) -> Derivatives:
    """Return the unpenalised log-likelihood, and its score, at reported coefficients.

    NaN for an aliased coefficient counts as zero. Infinities like those of a separated fit stand
    for that fit's limit.
    """
    estimate, problem = analysis.estimate, analysis.rows_for("The likelihood").problem
    given = _in_order(analysis, coefficients)
    values = np.where(np.isnan(given) & estimate.coordinates.aliased, 0, given)
    infinite = np.isinf(estimate.coefficients)
    direction = None
    if estimate.separation is not None and np.array_equal(
        values[infinite], estimate.coefficients[infinite]
    ):
        values[infinite] = estimate.coordinates.to_reported(estimate.theta)[infinite]
        direction = estimate.coordinates.to_reported(estimate.separation.direction)
    if not np.isfinite(values).all():
        raise StatlrError("The coefficients must be finite.")
    model = problem.model.with_direction(direction)
    width = len(problem.scale)
    data = in_basis(problem.data, Basis(np.zeros(width), np.ones(width), model.columns))
    likelihood = Summed(model, data)
    result = likelihood.evaluate(values, order)
    if model.can_cross and data.total(
        lambda rows: np.isnan(model.probabilities(rows, values)).sum()
    ):
        return result._replace(loglik=-np.inf)
    return result._replace(loglik=result.loglik + analysis.totals.constant)


def _in_order(analysis: Analysis, coefficients: Any) -> Array:
    index = analysis.index
    if isinstance(coefficients, dict):
        coefficients = pd.Series(coefficients)
    if isinstance(coefficients, pd.Series) and not isinstance(coefficients.index, pd.RangeIndex):
        if set(coefficients.index) != set(index):
            raise StatlrError(f"The coefficients must be named {listing(index)}.")
        coefficients = coefficients.reindex(index)
    values = np.array(coefficients, dtype=np.float64)
    if values.shape != (len(index),):
        raise StatlrError(f"Give one value for each of the {len(index)} coefficients, in order.")
    return values
