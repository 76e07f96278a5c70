"""How one vector of coefficients spreads over the columns and the linear predictors."""

from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property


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

    def pull_matrix(self, matrix: Array) -> Array:
        """Pull both sides of a matrix shaped predictors, columns, predictors, columns."""
        return self.pull(np.moveaxis(self.pull(matrix), -1, 0))

    def expand_matrix(self, matrix: Array) -> Array:
        """Expand both sides of a symmetric matrix."""
        return self.expand(np.moveaxis(self.expand(matrix), 0, -1))

    def by_row(self, gradient: Array, columns: Array) -> Array:
        """Turn each row's derivative in its predictors into one in `theta`: coefficients by rows."""
        return np.asarray((self.patterns @ gradient)[self.pattern] * columns[self.column])
