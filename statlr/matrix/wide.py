"""The map between a design's columns and the wide basis that blocks work in.

The wide basis has the dense columns, unscaled, then one indicator for every level of each coded
factor. Sums are taken in it, and contrasts and scales are applied to the small results.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.matrix.linalg import LinearMap, linear_map
from statlr.matrix.parts import Part


@dataclass(frozen=True, eq=False)
class WideBasis:
    dense: Sequence[Part]
    coded: Sequence[Part]
    scale: Array

    @cached_property
    def spans(self) -> list[slice]:
        """Where the dense columns, then each coded part's indicators, lie."""
        dense = sum(len(part.positions) for part in self.dense)
        ends = itertools.accumulate([0, dense, *(part.contrast.shape[0] for part in self.coded)])
        return [slice(start, end) for start, end in itertools.pairwise(ends)]

    @cached_property
    def _entries(self) -> list[tuple[Array, Array, Array, Array]]:
        """For each span: its design columns, and the values, rows and columns of its map to them."""
        dense = np.arange(self.spans[0].stop)
        positions = np.concatenate([dense[:0], *(part.positions for part in self.dense)])
        entries = [(positions, 1 / self.scale[positions], dense, dense)]
        for part in self.coded:
            contrast = part.contrast.tocoo()
            values = contrast.data / self.scale[part.positions[contrast.col]]
            entries.append((part.positions, values, contrast.row, contrast.col))
        return entries

    @cached_property
    def transform(self) -> LinearMap:
        """The map T for which the matrix is Z T, where Z is the wide basis."""
        entries = zip(self._entries, self.spans, strict=True)
        placed = ((x, span.start + i, positions[j]) for (positions, x, i, j), span in entries)
        values, rows, columns = map(np.concatenate, zip(*placed, strict=True))
        return linear_map(values, rows, columns, (self.spans[-1].stop, len(self.scale)))

    @cached_property
    def _coded_maps(self) -> list[tuple[Array, LinearMap]]:
        """Each coded part's columns, and its own share of `transform`."""
        entries = zip(self._entries[1:], self.coded, strict=True)
        return [(at, linear_map(x, i, j, part.contrast.shape)) for (at, x, i, j), part in entries]

    def widen(self, coefficients: Array) -> Array:
        """Map rows of coefficients to the wide basis, for `Block.times`."""
        return np.ascontiguousarray((self.transform @ coefficients.T).T)

    def narrow(self, sums: Array) -> Array:
        """Map rows of sums from the wide basis to the columns."""
        return np.asarray((self.transform.T @ sums.T).T)

    def narrow_gram(self, pieces: tuple[Array, ...]) -> Array:
        """Map the summed pieces of `Block.gram` to the columns, never laying out the wide matrix."""
        gram, remaining = np.zeros((len(self.scale), len(self.scale))), iter(pieces)
        dense, factors, _, _ = self._entries[0]

        def place(rows: Array, columns: Array, values: Array) -> None:
            gram[rows[:, None], columns], gram[columns[:, None], rows] = values, values.T

        gram[dense[:, None], dense] = next(remaining) * factors * factors[:, None]
        for positions, contrast in self._coded_maps:
            within = contrast.T @ (contrast * next(remaining)[:, None])
            if isinstance(within, np.ndarray):
                gram[positions[:, None], positions] = within
            else:
                within = within.tocoo()
                gram[positions[within.row], positions[within.col]] = within.data
            place(positions, dense, contrast.T @ next(remaining) * factors)
        for (rows, left), (columns, right) in itertools.combinations(self._coded_maps, 2):
            place(rows, columns, left.T @ next(remaining) @ right)
        return gram

    def widen_form(self, form: Array) -> Array:
        """Map a symmetric matrix to the wide basis, for `Block.quadratic`."""
        return self.widen(self.widen(form).T)
