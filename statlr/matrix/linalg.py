"""Linear maps and Cholesky factors, each in the form that is quickest at its size."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.caching import cached_property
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


@dataclass(frozen=True, eq=False)
class Symmetric:
    """A Gram matrix or an information, with what the design knows of its structure."""

    entries: Array
    # Flags many rows that have only zeros between them, as the levels of a factor do.
    diagonal_block: Array | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.entries, dtype, copy=copy)

    def __add__(self, other: "Symmetric") -> "Symmetric":
        # Partitions may lay out a factor differently, but the zeros that one declares are in all.
        return replace(self, entries=self.entries + other.entries)

    def along(self, axes: LinearMap) -> "Symmetric":
        """Return the same quadratic form in other coordinates: `axes.T @ matrix @ axes`."""
        entries = np.asarray(axes.T @ (axes.T @ self.entries).T)
        if self.diagonal_block is None:
            return Symmetric(entries)
        # An axis stays in the block if it moves one of the block's coordinates alone, and no other does.
        moves = (axes != 0).astype(float)
        is_private = self.diagonal_block & (moves.sum(axis=1) == 1)
        return Symmetric(entries, (moves.sum(axis=0) == 1) & (moves.T @ is_private == 1))


@dataclass(frozen=True, eq=False)
class DenseFactor:
    """A positive definite matrix, as `lower @ lower.T`."""

    lower: Array

    @classmethod
    def of(cls, matrix: Array, shift: Array | float = 0.0) -> "DenseFactor | None":
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += shift
        if len(matrix) > _LARGEST_FOR_NUMPY:
            lower, failed = scipy.linalg.lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)
        else:
            try:
                lower, failed = np.linalg.cholesky(shifted), False
            except np.linalg.LinAlgError:
                return None
        return None if failed or not np.isfinite(lower.diagonal()).all() else cls(lower)

    @property
    def pivots(self) -> Array:
        """What is left of each diagonal entry when its turn comes. They multiply to the determinant."""
        return np.asarray(self.lower.diagonal() ** 2)

    @cached_property
    def inverse_root(self) -> Array:
        """A matrix that, times its own transpose, is the inverse."""
        if len(self.lower) > _LARGEST_FOR_NUMPY:
            return np.asarray(scipy.linalg.lapack.dtrtri(self.lower, lower=True)[0].T)
        # On an upper triangle, elimination never swaps rows, so this is plain back-substitution.
        return np.linalg.inv(self.lower.T)

    def solve(self, right: Array) -> Array:
        if len(self.lower) > _LARGEST_FOR_NUMPY:
            return np.asarray(scipy.linalg.lapack.dpotrs(self.lower, right, lower=True)[0])
        return np.asarray(self.inverse_root @ (right @ self.inverse_root))

    def inverse(self) -> Array:
        if len(self.lower) <= _LARGEST_FOR_NUMPY:
            return np.asarray(self.inverse_root @ self.inverse_root.T)
        lower = np.asarray(scipy.linalg.lapack.dpotri(self.lower, lower=True)[0])
        full: Array = lower + lower.T
        np.fill_diagonal(full, lower.diagonal())
        return full


@dataclass(frozen=True, eq=False)
class BorderedFactor:
    """A positive definite matrix with a large diagonal block, which a factor's levels give it.

    The block is eliminated first, at almost no cost, so only the rest needs a dense factor.
    """

    block: Array  # flags
    diagonal: Array
    # The regression of each other column on the block's.
    loadings: Array
    rest: DenseFactor

    @classmethod
    def of(cls, matrix: Array, block: Array, shift: Array | float) -> "BorderedFactor | None":
        shifts, others = np.broadcast_to(shift, len(matrix)), matrix[~block]
        diagonal = matrix.diagonal()[block] + shifts[block]
        if not (np.isfinite(diagonal) & (diagonal > 0)).all():
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = others[:, block] / np.sqrt(diagonal)
            rest = DenseFactor.of(others[:, ~block] - scaled @ scaled.T, shifts[~block])
        return None if rest is None else cls(block, diagonal, (others[:, block] / diagonal).T, rest)

    def _merged(self, in_block: Array, others: Array) -> Array:
        merged = np.empty((len(self.block), *others.shape[1:]))
        merged[self.block], merged[~self.block] = in_block, others
        return merged

    @property
    def pivots(self) -> Array:
        return self._merged(self.diagonal, self.rest.pivots)

    @property
    def _root_of_rest(self) -> Array:
        return self._merged(-self.loadings @ self.rest.inverse_root, self.rest.inverse_root)

    @property
    def inverse_root(self) -> Array:
        of_block = np.eye(len(self.block))[:, self.block] / np.sqrt(self.diagonal)
        return np.hstack([of_block, self._root_of_rest])

    def solve(self, right: Array) -> Array:
        others = self.rest.solve(right[~self.block] - right[self.block] @ self.loadings)
        return self._merged(right[self.block] / self.diagonal - self.loadings @ others, others)

    def inverse(self) -> Array:
        root = self._root_of_rest
        result: Array = root @ root.T
        result[self.block, self.block] += 1 / self.diagonal
        return result


Cholesky: TypeAlias = DenseFactor | BorderedFactor


def try_cholesky(matrix: Symmetric | Array, shift: Array | float = 0.0) -> Cholesky | None:
    """Factor a symmetric matrix plus a diagonal, if that is positive definite."""
    if isinstance(matrix, Symmetric) and matrix.diagonal_block is not None:
        return BorderedFactor.of(matrix.entries, matrix.diagonal_block, shift)
    return DenseFactor.of(np.asarray(matrix), shift)


def cholesky(matrix: Symmetric | Array, damping: float = 0.0) -> Cholesky:
    """Factor a matrix, adding `damping` to the diagonal, and more if rounding requires.

    Negative curvature that is more than rounding is turned over, so that a step still goes uphill.
    """
    shift: Array | float = damping
    for jitter in (1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4):
        if (factor := try_cholesky(matrix, shift)) is not None:
            return factor
        floor = max(np.abs(matrix).max() * max(jitter**2, 1e-16), damping, 1e-30)
        shift = jitter * np.abs(np.diagonal(matrix)) + floor
    if not np.isfinite(matrix).all():
        raise ConvergenceError("The information is not finite. Look for extreme values.")
    root = root_of(matrix)
    return cholesky(root.T @ root, damping)


def root_of(matrix: Symmetric | Array) -> Array:
    """Return R, where R'R is a symmetric matrix with any negative eigenvalues made positive."""
    scale = np.sqrt(np.maximum(np.abs(np.diagonal(matrix)), 1e-12))
    values, vectors = np.linalg.eigh(np.asarray(matrix) / scale / scale[:, None])
    return np.asarray((vectors * np.sqrt(np.abs(values))).T * scale)


def triangle_of(blocks: Iterable[Array]) -> Array:
    """Return R of the QR factorisation of blocks of rows, holding one block at a time."""
    above: list[Array] = []
    for block in blocks:
        above = [np.asarray(np.linalg.qr(np.vstack([*above, block]), mode="r"))]
    return above[0]


def inverse_root_of(root: Array) -> Array:
    """Return a matrix that, times its own transpose, is the inverse of `root.T @ root`."""
    scale = np.maximum(np.linalg.norm(root, axis=0), 1e-6)
    square = np.vstack([root / scale, 1e-15 * np.eye(len(scale))])
    _, values, vectors = np.linalg.svd(square, full_matrices=False)
    return np.asarray(vectors.T / values / scale[:, None])


def inverse(matrix: Symmetric | Array) -> Array:
    """Invert a positive definite matrix."""
    return cholesky(matrix).inverse()
