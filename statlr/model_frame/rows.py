"""Rows as a likelihood sees them, and the sources that hold them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.data.columns import joint_codes
from statlr.matrix.matrix import Matrix

# The name of the grouping that a conditional model conditions on.
MATCHED_SETS = "matched sets"
_FEWEST_COLLAPSED_ROWS = 2000
_MOST_DISCRETE_VALUES = 128


@dataclass(frozen=True, eq=False)
class Rows:
    """A design matrix with what goes with each row."""

    matrix: Matrix
    # An outcome code or, for events out of trials, the share of events.
    y: Array
    # What multiplies the row's log-likelihood: frequency times trials times sampling weight.
    weights: Array | None = None
    frequency: Array | None = None
    trials: Array | None = None
    offset: Array | None = None
    # By name, each row's code in a grouping that the likelihood depends on.
    groupings: Mapping[str, Array] = field(default_factory=dict)
    # Columns by rows: what the random effects multiply. A group that was not fitted has code -1.
    random: Array | None = None
    # For a model to keep what it derives from these rows alone.
    derived: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.matrix.rows

    @property
    def each_weight(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def each_frequency(self) -> Array:
        return np.ones(len(self)) if self.frequency is None else self.frequency

    @property
    def single_weights(self) -> Array:
        """The weight of one of each row's repeats: its trials times its sampling weight."""
        return self.each_weight if self.frequency is None else self.each_weight / self.frequency

    def unweighted(self) -> "Rows":
        """Return the rows without sampling weights, so that their weights count observations."""
        counts = self.frequency if self.trials is None else self.each_frequency * self.trials
        return replace(self, weights=counts)

    def outcome_totals(self, outcomes: int) -> Array:
        """Return the weight of each outcome."""
        if self.weights is None and outcomes == 2:
            return np.array([len(self) - (events := np.count_nonzero(self.y)), events], np.float64)
        if self.trials is None:
            return np.bincount(self.y, self.weights, outcomes).astype(np.float64)
        return np.array([(1 - self.y) @ self.weights, self.y @ self.weights])

    def take(self, rows: Array) -> "Rows":
        extras = (self.weights, self.frequency, self.trials, self.offset)
        groupings = {name: codes[rows] for name, codes in self.groupings.items()}
        weights, frequency, trials, offset = (part(values, rows) for values in extras)
        random = None if self.random is None else self.random.take(rows, axis=1)
        matrix, y = self.matrix.take(rows), self.y[rows]
        return Rows(matrix, y, weights, frequency, trials, offset, groupings, random)

    def with_matrix(self, matrix: Matrix) -> "Rows":
        return replace(self, matrix=matrix)

    def reweighted(self, multiplier: Array) -> "Rows":
        """Multiply each row's weight, leaving out the rows that get none."""
        kept = np.flatnonzero(multiplier)
        weights = multiplier if self.weights is None else multiplier * self.weights
        return replace(self, weights=weights.astype(np.float64)).take(kept)

    def collapsed(self) -> "Rows":
        """Return one weighted row for each distinct pattern, if there are few; else these rows."""
        keys = self._discrete_keys()
        if keys is None:
            return self
        patterns, count = joint_codes(keys)
        patterns = patterns.astype(np.intp)
        weights = np.bincount(patterns, self.weights, count).astype(np.float64)
        occurring = np.flatnonzero(weights)
        example = np.full(count, -1)
        # The first rows usually hold an example of every pattern.
        for end in (min(64 * count, len(self)), len(self)):
            example[patterns[:end]] = np.arange(end)
            if example[occurring].min() >= 0:
                break
        counts = weights if self.weights is None else np.bincount(patterns, self.frequency, count)
        frequency = counts[occurring].astype(np.float64)
        return replace(
            self.take(example[occurring]), weights=weights[occurring], frequency=frequency
        )

    def _discrete_keys(self) -> list[tuple[Array, int]] | None:
        """Return codes that determine each row, unless they make too many cells."""
        plain = self.offset is None and self.trials is None and not self.groupings
        if len(self) < _FEWEST_COLLAPSED_ROWS or not plain:
            return None
        parts = self.matrix.parts
        coded = {id(part.codes): part for part in parts if part.codes is not None}
        keys = [(np.asarray(part.codes), part.contrast.shape[0]) for part in coded.values()]
        cells = float(np.prod([float(levels) for _, levels in keys]))
        for values in {id(x): x for part in parts for x in part.numbers}.values():
            key = _small_integers(values) if 4 * cells <= len(self) else None
            if key is None:
                return None
            keys.append(key)
            cells *= key[1]
        keys.append((self.y, int(self.y.max()) + 1))
        return keys if 2 * cells * keys[-1][1] <= len(self) else None


def _small_integers(values: Array) -> tuple[Array, int] | None:
    """Return a column of a few whole numbers as codes, looking at its first rows first."""
    for part in (values[:64], values):
        low, high = float(part.min()), float(part.max())
        if high - low >= _MOST_DISCRETE_VALUES:
            return None
        if part.dtype.kind == "f" and (part != np.round(part)).any():
            return None
    return (values - values.dtype.type(low)).astype(np.int8), int(high - low) + 1


def part(values: Array | None, rows: Array | slice) -> Array | None:
    """Return some rows of an optional array."""
    return None if values is None else values[rows]
