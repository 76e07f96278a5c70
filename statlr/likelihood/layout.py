"""How one vector of coefficients spreads over the columns and the linear predictors."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.matrix.block import GRAMS_AT_ONCE, Block
from statlr.matrix.linalg import Symmetric
from statlr.matrix.matrix import Matrix


@dataclass(frozen=True, eq=False)
class Layout:
    """Coefficient i multiplies column `column[i]`, and enters the predictors as `patterns[pattern[i]]`.

    The patterns that one column uses are orthogonal.
    """

    width: int
    patterns: Array
    pattern: Array
    column: Array

    @classmethod
    def separate(cls, predictors: int, width: int) -> "Layout":
        """Give every predictor its own coefficient for every column."""
        pattern, column = np.divmod(np.arange(predictors * width), max(width, 1))
        return cls(width, np.eye(predictors), pattern, column)

    @property
    def size(self) -> int:
        return len(self.column)

    @property
    def predictors(self) -> int:
        return int(self.patterns.shape[1])

    @cached_property
    def _is_separate(self) -> bool:
        return len(self.patterns) == self.predictors

    def expand(self, theta: Array) -> Array:
        """Return coefficients as predictors by columns, keeping any leading axes."""
        if self._is_separate:
            return theta.reshape(*theta.shape[:-1], self.predictors, self.width)
        by_pattern = np.zeros((*theta.shape[:-1], len(self.patterns), self.width))
        by_pattern[..., self.pattern, self.column] = theta
        return np.asarray(self.patterns.T @ by_pattern)

    def pull(self, gradient: Array) -> Array:
        """Turn a derivative in `expand(theta)` into one in `theta`."""
        if self._is_separate:
            return gradient.reshape(*gradient.shape[:-2], self.size)
        return np.asarray((self.patterns @ gradient)[..., self.pattern, self.column])

    def extract(self, expanded: Array) -> Array:
        """Invert `expand`."""
        return np.asarray(self.pull(expanded) / (self.patterns**2).sum(axis=1)[self.pattern])

    def by_row(self, gradient: Array, columns: Array) -> Array:
        """Turn each row's derivative in its predictors into one in `theta`: coefficients by rows."""
        return np.asarray((self.patterns @ gradient)[self.pattern] * columns[self.column])

    def declared(self, matrix: Matrix, entries: Array) -> Symmetric:
        """Return a matrix over the coefficients, with the diagonal block that its columns give it."""
        if matrix.diagonal_block is None:
            return Symmetric(entries)
        return Symmetric(entries, matrix.diagonal_block[self.column] & (self.pattern == 0))

    def assemble(self, matrix: Matrix, pieces: dict[tuple[int, int], Any]) -> Symmetric:
        """Turn summed `gram_pieces` into one matrix over the coefficients."""
        if self.predictors == 1 and pieces:
            full = matrix.wide.narrow_gram(pieces.pop((0, 0)))[None, :, None]
        else:
            full = np.zeros((self.predictors, matrix.width) * 2)
        while pieces:
            (a, b), sums = pieces.popitem()
            full[a, :, b] = full[b, :, a] = matrix.wide.narrow_gram(sums)
        return self.declared(matrix, self.pull(np.moveaxis(self.pull(full), -1, 0)))

    def predictor_covariance(self, matrix: Matrix, covariance: Array) -> Callable[[Block], Array]:
        """Return the function that gives, for each row of a block, its predictors' covariance."""
        count, expanded = self.predictors, self.expand(np.moveaxis(self.expand(covariance), 0, -1))
        forms = {
            (a, b): matrix.wide.widen_form((expanded[a, :, b] + expanded[b, :, a]) / 2)
            for a, b in itertools.combinations_with_replacement(range(count), 2)
        }

        def by_row(block: Block) -> Array:
            result = np.empty((count, count, block.dense.shape[1]))
            for (a, b), form in forms.items():
                result[a, b] = result[b, a] = block.quadratic(form)
            return result

        return by_row


def gram_pieces(
    block: Block, entries: Iterable[tuple[int, int, Array]]
) -> dict[tuple[int, int], Any]:
    pieces: dict[tuple[int, int], Any] = {}
    remaining = iter(entries)
    while batch := list(itertools.islice(remaining, GRAMS_AT_ONCE)):
        grams = block.grams([weights for _, _, weights in batch])
        pieces.update(zip(((a, b) for a, b, _ in batch), grams, strict=True))
    return pieces
