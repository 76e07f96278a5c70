"""Products with the sparse matrix that says where crossed groups meet. Its pattern never changes."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.parallel import sum_over

R = TypeVar("R")

# Where a row has more of the columns, multiplying its zeros too is quicker than taking its pairs.
_DENSE_SHARE = 0.15
_SLAB_VALUES, _MOST_KEPT_PAIRS = 2**19, 2**25


class _Filled(NamedTuple):
    """Some rows, which are multiplied as a dense matrix."""

    columns: Array
    pointers: Array
    width: int

    def _dense(self, values: Array) -> Any:
        shape = len(self.pointers) - 1, self.width
        return scipy.sparse.csr_array((values, self.columns, self.pointers), shape).toarray()

    def gram(self, values: Array) -> Array:
        dense = self._dense(values)
        return np.asarray(np.dot(dense.T, dense))

    def times(self, values: Array, symmetric: Array) -> Array:
        starts = (np.arange(len(self.pointers) - 1) * self.width).repeat(np.diff(self.pointers))
        return np.asarray(np.dot(self._dense(values), symmetric).take(starts + self.columns))


class _Pairs(NamedTuple):
    """Some rows, as each entry paired with every later one in its row."""

    columns: Array
    # Where each entry's pairs begin; each pair's later entry; and its place in a square matrix.
    pointers: Array
    later: Array
    places: Array
    width: int

    @classmethod
    def of(cls, columns: Array, pointers: Array, width: int) -> "_Pairs":
        following = np.arange(1, len(columns) + 1)
        counts = pointers[1:].repeat(np.diff(pointers)) - following
        starts = np.r_[0, np.cumsum(counts)]
        later = np.arange(starts[-1]) + (following - starts[:-1]).repeat(counts)
        places = (columns * width).repeat(counts) + columns.take(later)
        return cls(columns, starts, later, places, width)

    def gram(self, values: Array) -> Array:
        entries = values.take(self.later), self.places, self.pointers
        half = scipy.sparse.csc_array(entries, (self.width**2, len(values))) @ values
        half[:: self.width + 1] += np.bincount(self.columns, values**2 / 2, self.width)
        half = half.reshape(self.width, self.width)
        return np.asarray(half + half.T)

    def times(self, values: Array, symmetric: Array) -> Array:
        entries = symmetric.take(self.places), self.later, self.pointers
        half = scipy.sparse.csr_array(entries, (len(values), len(values)))
        own = symmetric.diagonal().take(self.columns) * values
        return np.asarray(half @ values + half.T @ values + own)


@dataclass(frozen=True, eq=False)
class Meetings:
    """The pattern, by rows. Entries of a row that share a column add up."""

    columns: Array
    pointers: Array
    width: int

    def matrix(self, values: Array) -> Any:
        shape = len(self.pointers) - 1, self.width
        return scipy.sparse.csr_array((values, self.columns, self.pointers), shape)

    @cached_property
    def _pairs(self) -> Array:
        return np.asarray(np.diff(self.pointers) ** 2 // 2)

    @cached_property
    def _is_dense(self) -> bool:
        return bool(2 * self._pairs.mean() > (_DENSE_SHARE * self.width) ** 2)

    @cached_property
    def _edges(self) -> list[tuple[int, int]]:
        """Slabs of rows, each of which takes about as much memory as the square result."""
        sizes = np.full(len(self._pairs), self.width) if self._is_dense else self._pairs + 1
        ends = np.cumsum(sizes)
        count = 2 * round(ends[-1] / (2 * max(_SLAB_VALUES, self.width**2 // 4))) or 1
        cuts = ends.searchsorted(np.linspace(0, ends[-1], count + 1), "right")
        return list(itertools.pairwise(np.unique(cuts).tolist()))

    def _slab(self, number: int) -> _Filled | _Pairs:
        first, last = self._edges[number]
        pointers = self.pointers[first : last + 1]
        pattern = self.columns[pointers[0] : pointers[-1]], pointers - pointers[0], self.width
        return _Filled(*pattern) if self._is_dense else _Pairs.of(*pattern)

    @cached_property
    def _kept(self) -> dict[int, _Filled | _Pairs]:
        return {}

    def _over_slabs(self, values: Array, function: Callable[[_Filled | _Pairs, Array], R]) -> R:
        kept = self._kept if self._pairs.sum() <= _MOST_KEPT_PAIRS else None

        def visit(number: int) -> R:
            slab = (kept or {}).get(number) or self._slab(number)
            if kept is not None:
                kept[number] = slab
            return function(slab, values[slice(*self.pointers[list(self._edges[number])])])

        return sum_over(visit, len(self._edges))

    def gram(self, values: Array) -> Array:
        """Return B'B."""
        return self._over_slabs(values, lambda slab, own: slab.gram(own))

    def times(self, values: Array, symmetric: Array) -> Array:
        """Return B times a symmetric matrix, only where B has entries."""
        return np.concatenate(
            self._over_slabs(values, lambda slab, own: [slab.times(own, symmetric)])
        )
