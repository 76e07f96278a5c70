"""Linear maps and Cholesky factors, each from the library that is quickest at its size."""

from typing import Any, TypeAlias

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.errors import ConvergenceError

# A NumPy or SciPy sparse matrix, of which only `@` and `.T` are used.
LinearMap: TypeAlias = Any
_LARGEST_DENSE_MAP = 128 * 128
# Importing scipy.linalg takes as long as fifty small fits, so those use NumPy's LAPACK.
_LARGEST_FOR_NUMPY = 24


def linear_map(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> LinearMap:
    """Build a mostly empty matrix from distinct entries: dense if small, where that is quicker."""
    if shape[0] * shape[1] > _LARGEST_DENSE_MAP:
        return scipy.sparse.csr_array((values, (rows, columns)), shape=shape)
    matrix = np.zeros(shape)
    matrix[rows, columns] = values
    return matrix


def try_cholesky(matrix: Array, shift: Array | float = 0.0) -> Array | None:
    """Return the lower Cholesky factor of the matrix plus a diagonal, if that is positive definite."""
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += shift
    if len(matrix) > _LARGEST_FOR_NUMPY:
        factor, failed = scipy.linalg.lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)
    else:
        try:
            factor, failed = np.linalg.cholesky(shifted), False
        except np.linalg.LinAlgError:
            return None
    return None if failed or not np.isfinite(factor.diagonal()).all() else np.asarray(factor)


def cholesky(matrix: Array, damping: float = 0.0) -> Array:
    """Return the lower Cholesky factor, adding `damping` to the diagonal, and more if rounding requires."""
    shift: Array | float = damping
    for jitter in (1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4):
        if (factor := try_cholesky(matrix, shift)) is not None:
            return factor
        floor = max(np.abs(matrix).max() * max(jitter**2, 1e-16), damping, 1e-30)
        shift = jitter * np.abs(matrix.diagonal()) + floor
    raise ConvergenceError("The information is not finite. Look for extreme values.")


def cholesky_solve(factor: Array, right: Array) -> Array:
    """Solve `factor @ factor.T @ x = right`."""
    if len(factor) > _LARGEST_FOR_NUMPY:
        return np.asarray(scipy.linalg.lapack.dpotrs(factor, right, lower=True)[0])
    inverted = _inverted_factor(factor)
    return np.asarray(inverted.T @ (inverted @ right))


def cholesky_inverse(factor: Array) -> Array:
    """Invert `factor @ factor.T`."""
    if len(factor) <= _LARGEST_FOR_NUMPY:
        inverted = _inverted_factor(factor)
        return np.asarray(inverted.T @ inverted)
    lower = np.asarray(scipy.linalg.lapack.dpotri(factor, lower=True)[0])
    full: Array = lower + lower.T
    np.fill_diagonal(full, lower.diagonal())
    return full


def _inverted_factor(factor: Array) -> Array:
    # On an upper triangle, elimination never swaps rows, so this is plain back-substitution.
    return np.asarray(np.linalg.inv(factor.T).T)


def inverse(matrix: Array) -> Array:
    """Invert a positive definite matrix."""
    return cholesky_inverse(cholesky(matrix))
