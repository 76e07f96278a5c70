"""The design matrix, never built: the caller's columns and factor codes, read block by block."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.matrix.block import Block, Uncentred
from statlr.matrix.linalg import Symmetric
from statlr.matrix.memory_layout import side_by_side
from statlr.matrix.parts import Part, fusible_groups, joined
from statlr.matrix.wide import WideBasis
from statlr.parallel import THREADED_ROWS, gather, sum_over_blocks

R = TypeVar("R")

# Blocks fit the shared cache, yet are long enough that threads seldom wait for the interpreter lock.
_BLOCK_VALUES = 2**20
_FEWEST_BLOCK_ROWS = 4096
_MOST_BLOCK_ROWS = 65536
# The dense part is filled once and kept if it is small, or so wide that filling is slow.
_KEPT_VALUES = 2**19
# Within this many spreads of zero, centring the sums instead of the columns loses nothing that matters.
_NEAR_ORIGIN = 200
_FEWEST_IN_PLACE_VALUES = 2**16
_SHORTEST_DIAGONAL_BLOCK = 100
_WIDE, _KEPT_WIDE_VALUES = 64, 2**26


@dataclass(frozen=True, eq=False)
class Matrix:
    """Rows of the design, with each column less its `centre` and divided by its `scale`.

    Only columns without a factor may have a centre, so that indicators stay sparse.
    """

    rows: int
    parts: tuple[Part, ...]
    centre: Array
    scale: Array
    # The dense columns, already centred, when they are worth keeping.
    filled: Array | None = None

    @classmethod
    def of(cls, rows: int, parts: Sequence[Part]) -> "Matrix":
        width = sum(len(part.positions) for part in parts)
        return cls(rows, tuple(parts), np.zeros(width), np.ones(width))

    @classmethod
    def from_columns(cls, columns: Array) -> "Matrix":
        """Wrap an array of columns by rows."""
        parts = [Part(np.array([j]), (column,)) for j, column in enumerate(columns)]
        return replace(cls.of(columns.shape[1], parts), filled=columns)

    @property
    def width(self) -> int:
        return len(self.centre)

    @cached_property
    def _dense(self) -> list[tuple[Part, Array, slice]]:
        parts = [part for part in self.parts if not part.is_coded]
        ends = itertools.accumulate(len(part.positions) for part in parts)
        return [
            (part, self.centre[part.positions], slice(end - len(part.positions), end))
            for part, end in zip(parts, ends, strict=True)
        ]

    @cached_property
    def wide(self) -> WideBasis:
        coded = [part for part in self.parts if part.is_coded]
        return WideBasis([part for part, _, _ in self._dense], coded, self.scale)

    @property
    def _dense_width(self) -> int:
        return int(self.wide.spans[0].stop)

    @cached_property
    def diagonal_block(self) -> Array | None:
        """Flags the most columns of one factor that share no row, if they are many."""
        columns = max((part.exclusive_positions() for part in self.wide.coded), key=len, default=())
        is_long = len(columns) >= _SHORTEST_DIAGONAL_BLOCK
        return np.isin(np.arange(self.width), columns) if is_long else None

    @property
    def gram_cost(self) -> float:
        """Roughly, the time for X'WX over the time for Xb and X'v, from nanoseconds for a row."""
        dense = self._dense_width
        coded = sum(bool(part.numbers) for part in self.wide.coded)
        coded += sum(any(part.is_coded for part in group) for group in self._fusible)
        gram = 4 + 0.025 * dense**2 + 1.3 * dense + 0.7 * dense * bool(coded)
        gram += coded * (0.55 * dense + 2 * coded + 2)
        return float(gram / (12 + 0.7 * dense + 3 * coded))

    @cached_property
    def _in_place(self) -> Uncentred | None:
        """The dense columns, if the frame holds them side by side and near enough to their origin."""
        parts = [part for part, _, _ in self._dense]
        shapes = [(len(part.numbers), part.codes is None) for part in parts]
        is_large = len(parts) >= 3 and self.rows * len(parts) >= _FEWEST_IN_PLACE_VALUES
        if not is_large or shapes != [(0, True), *[(1, True)] * (len(parts) - 1)]:
            return None
        at = np.concatenate([part.positions for part in parts[1:]])
        columns = side_by_side([part.numbers[0] for part in parts[1:]])
        is_near = (np.abs(self.centre[at]) <= _NEAR_ORIGIN * self.scale[at]).all()
        return Uncentred(columns, self.centre[at]) if columns is not None and is_near else None

    def block(self, rows: slice) -> Block:
        dense: Array | Uncentred
        if self.filled is not None:
            dense = self.filled[:, rows]
        elif self._in_place is not None:
            dense = self._in_place._replace(columns=self._in_place.columns[:, rows])
        else:
            dense = self._fill(rows)
        coded = [part.indicators(rows) for part in self.wide.coded]
        return Block(dense, coded, self.wide.spans)

    def _fill(self, rows: slice) -> Array:
        dense = np.empty((self._dense_width, rows.stop - rows.start))
        for part, centre, span in self._dense:
            part.fill(rows, centre, dense[span])
        return dense

    def sum_blocks(self, function: Callable[[Block, slice], R], depth: int = 1) -> R:
        """Add `function(block, rows)` over all blocks; it holds `depth` values for each row."""
        rows = self._block_rows(depth)
        return sum_over_blocks(lambda span: function(self.block(span), span), self.rows, rows)

    def _block_rows(self, depth: int) -> int:
        dense = self._dense_width
        fewest = min(_FEWEST_BLOCK_ROWS, 4 * _BLOCK_VALUES // depth + 1)
        in_cache = max(_BLOCK_VALUES // (dense + depth), fewest)
        # Eight blocks, or at least two, as far as each is still worth a thread.
        shortest = THREADED_ROWS // (2 if dense <= _WIDE else 20)
        shared = max(self.rows // 8 + 1, min(self.rows // 2 + 1, 25_000), shortest)
        # A table of two factors is cleared and added once for each block.
        levels = sorted(span.stop - span.start for span in self.wide.spans[1:])
        tabled = levels[-1] * levels[-2] // 4 if len(levels) > 1 else 0
        return max(min(in_cache, shared, _MOST_BLOCK_ROWS), tabled)

    def map_blocks(
        self, function: Callable[[Block, slice], Array], count: int, depth: int = 1
    ) -> Array:
        """Gather `function(block, rows)`, which gives `count` values for each row."""
        result = np.empty((count, self.rows))

        def store(block: Block, rows: slice) -> None:
            result[:, rows] = function(block, rows)

        self.sum_blocks(store, max(count, depth))
        return result

    def times(self, coefficients: Array) -> Array:
        """Return Xb for each row b of `coefficients`."""
        wide = self.wide.widen(coefficients)
        return self.map_blocks(lambda block, _: block.times(wide), len(wide))

    def transposed_times(self, values: Array) -> Array:
        """Return X'v for each row v of `values`."""
        sums = self.sum_blocks(lambda block, rows: block.transposed_times(values[:, rows]))
        return self.wide.narrow(sums)

    def gram(self, weights: Array | None = None) -> Symmetric:
        """Return X'WX."""

        def pieces(block: Block, rows: slice) -> tuple[Array, ...]:
            return block.gram(np.ones(rows.stop - rows.start) if weights is None else weights[rows])

        return Symmetric(self.wide.narrow_gram(self.sum_blocks(pieces)), self.diagonal_block)

    def moments(self, weights: Array | None) -> tuple[Array, Array]:
        """Return each column's weighted sum and sum of squares."""
        by_row = np.ones(self.rows) if weights is None else weights
        squares = self.sum_blocks(lambda block, rows: block.squares(by_row[rows]))
        return self.transposed_times(by_row[None])[0], (self.wide.transform**2).T @ squares

    def to_columns(self) -> Array:
        """Return the whole matrix, columns by rows."""
        return self.map_blocks(lambda block, _: self.block_columns(block), self.width)

    def block_columns(self, block: Block) -> Array:
        """Return a block's rows of this matrix, columns by rows."""
        if not block.coded:
            return np.asarray(self.wide.transform.T @ block.dense)
        wide = np.zeros((self.wide.spans[-1].stop, block.dense.shape[1]))
        wide[self.wide.spans[0]] = block.dense
        every_row = np.arange(wide.shape[1])
        for part, span in zip(block.coded, self.wide.spans[1:], strict=True):
            wide[span.start + part.codes, every_row] = part.scaled(np.ones(len(every_row)))
        return np.asarray(self.wide.transform.T @ wide)

    def take(self, rows: Array) -> "Matrix":
        # A column that several parts share is taken once, and stays shared.
        columns = {id(x): x for part in self.parts for x in (*part.numbers, part.codes)}
        columns.pop(id(None), None)
        is_large = len(rows) * len(columns) > _BLOCK_VALUES // 4
        found = gather(
            lambda x: _taken(np.asarray(x), rows), list(columns.values()), threaded=is_large
        )
        taken = dict(zip(columns, found, strict=True))
        numbers = (tuple(taken[id(x)] for x in part.numbers) for part in self.parts)
        parts = tuple(
            Part(part.positions, values, taken.get(id(part.codes)), part.contrast)
            for part, values in zip(self.parts, numbers, strict=True)
        )
        filled = None if self.filled is None else self.filled.take(rows, axis=1)
        return Matrix(len(rows), parts, self.centre, self.scale, filled)

    def keep_filled(self, most_values: int = 0) -> "Matrix":
        """Fill the dense columns once, if they are few enough, for a matrix read many times."""
        dense = self._dense_width
        limit = max(most_values, _KEPT_VALUES)
        if dense > _WIDE:
            limit = _KEPT_WIDE_VALUES if self._in_place is None else _KEPT_VALUES
        if self.filled is not None or self.rows * dense > limit:
            return self
        filled = np.empty((dense, self.rows))

        def fill(parts: slice) -> None:
            for part, centre, span in self._dense[parts]:
                part.fill(slice(None), centre, filled[span])

        sum_over_blocks(fill, len(self._dense), _BLOCK_VALUES * 4 // max(self.rows, 1) + 1)
        return replace(self, filled=filled)

    @property
    def _fusible(self) -> list[list[Part]]:
        return fusible_groups(self.parts, self.rows)

    def fused(self) -> "Matrix":
        """Merge small factors into joint ones, so that a pass looks up and counts fewer codes."""
        if self.rows < THREADED_ROWS or self.filled is not None:
            return self
        groups = self._fusible
        if all(len(group) < 2 for group in groups):
            return self
        parts = [part for part in self.parts if part.codes is None or part.numbers]
        return replace(self, parts=(*parts, *(p for group in groups for p in joined(group))))

    def select(self, columns: Array) -> "Matrix":
        """Return the given columns, in the given order."""
        if len(columns) == self.width and (columns == np.arange(self.width)).all():
            return self
        position = np.full(self.width, -1)
        position[columns] = np.arange(len(columns))
        parts = []
        for part in self.parts:
            kept = np.flatnonzero(position[part.positions] >= 0)
            if len(kept):
                contrast = None if part.contrast is None else part.contrast[:, kept]
                positions = position[part.positions[kept]]
                parts.append(Part(positions, part.numbers, part.codes, contrast))
        return Matrix(self.rows, tuple(parts), self.centre[columns], self.scale[columns])

    def extended(self, columns: Array) -> "Matrix":
        """Return this matrix with further columns, given as columns by rows, at its end."""
        more = (Part(np.array([self.width + j]), (column,)) for j, column in enumerate(columns))
        centre = np.r_[self.centre, np.zeros(len(columns))]
        scale = np.r_[self.scale, np.ones(len(columns))]
        return Matrix(self.rows, (*self.parts, *more), centre, scale)


def _taken(column: Array, rows: Array) -> Array:
    """`take` is the quicker, but would first copy a column that is strided."""
    return column.take(rows) if column.flags.c_contiguous else column[rows]
