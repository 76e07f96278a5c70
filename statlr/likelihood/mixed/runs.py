"""Sums over items that lie together in groups, along the last axis, and the way back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.parallel import THREADED_ROWS

_SHORT = 16


@dataclass(frozen=True, eq=False)
class Runs:
    starts: Array
    sizes: Array
    items: int

    @classmethod
    def of(cls, *codes: Array) -> "Runs":
        """Start a run wherever any of the codes changes."""
        changes = np.logical_or.reduce([values[1:] != values[:-1] for values in codes])
        edges = np.concatenate([[0], np.flatnonzero(changes) + 1, [len(codes[0])]])
        return cls(edges[:-1], edges[1:] - edges[:-1], len(codes[0]))

    @cached_property
    def _indicators(self) -> Any:
        """For many short runs, on which `reduceat` and `repeat` are slow and keep other threads out."""
        if not THREADED_ROWS / 2 < self.items < _SHORT * len(self.starts):
            return None
        codes = np.arange(len(self.starts)).repeat(self.sizes)
        return scipy.sparse.csc_array((np.ones(self.items), codes, np.arange(self.items + 1)))

    def sums(self, values: Array) -> Array:
        if len(self.starts) == self.items:
            return values
        if self._indicators is None:
            return np.add.reduceat(values, self.starts, axis=-1)
        sums = [self._indicators @ row for row in values.reshape(-1, self.items)]
        return np.asarray(np.reshape(sums, (*values.shape[:-1], len(self.starts))))

    def repeated(self, values: Array) -> Array:
        if len(self.starts) == self.items:
            return values
        if self._indicators is None:
            return values.repeat(self.sizes, axis=-1)
        return np.asarray(values.take(self._indicators.indices, axis=-1))
