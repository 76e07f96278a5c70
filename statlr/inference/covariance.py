"""The covariance of the estimate."""

from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.estimation.analysis import Analysis, remembered


class Covariance(NamedTuple):
    matrix: Array  # of the working coefficients
    description: str
    # Infinite for z tests.
    df: float = np.inf


@remembered
def covariance(analysis: Analysis) -> Covariance:
    return Covariance(analysis.estimate.inverse_information, "model-based")


@remembered
def reported_covariance(analysis: Analysis) -> Array:
    """Return the covariance of the reported coefficients: NaN for those that are not finite."""
    estimate = analysis.estimate
    matrix = estimate.coordinates.covariance_to_reported(covariance(analysis).matrix)
    matrix = (matrix + matrix.T) / 2
    undefined = ~np.isfinite(estimate.coefficients)
    matrix[undefined] = matrix[:, undefined] = np.nan
    return np.asarray(matrix)


def standard_errors(analysis: Analysis, gradients: Array) -> Array:
    """Return the delta-method error for each row of derivatives in the working coefficients."""
    variances = np.einsum("...i,...i->...", gradients @ covariance(analysis).matrix, gradients)
    return np.asarray(np.sqrt(np.maximum(variances, 0)))
