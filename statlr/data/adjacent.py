"""Columns that lie side by side in memory, which BLAS can read as one matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.parallel import THREADED_ROWS, gather, sum_over_blocks

_TAKEN_AT_ONCE = 2**17


def take_together(columns: Sequence[Any], rows: Array) -> list[Any]:
    """Return these rows of each column, with the columns of doubles side by side."""
    if len(rows) * len(columns) < THREADED_ROWS:
        return [column[rows] for column in columns]
    # `take` is quicker than indexing, but would first copy a column that has gaps.
    doubles = {
        at: own
        for at, own in enumerate(columns)
        if isinstance(own, np.ndarray) and own.dtype == np.float64 and own.flags.c_contiguous
    }
    sources, taken = list(doubles.values()), np.empty((len(doubles), len(rows)))
    together = side_by_side(sources) if sources else None

    def take(own: slice) -> None:
        pairs = zip(sources[own], taken[own], strict=True)
        for source, out in pairs if together is None else [(together[own], taken[own])]:
            source.take(rows, axis=-1, out=out, mode="wrap")

    sum_over_blocks(take, len(sources), _TAKEN_AT_ONCE // len(rows) + 1)
    others = [own for at, own in enumerate(columns) if at not in doubles]
    rest = iter(gather(lambda own: own[rows], others, threaded=len(rows) > THREADED_ROWS))
    in_order = iter(taken)
    return [next(in_order if at in doubles else rest) for at in range(len(columns))]


def side_by_side(columns: Sequence[Array]) -> Array | None:
    """Return the columns as one view, if they are successive rows of one array of doubles."""
    base = columns[0].base
    if (
        not isinstance(base, np.ndarray)
        or base.ndim != 2
        or base.dtype != np.float64
        or not base.flags.c_contiguous
        or not base.size
    ):
        return None
    first = (columns[0].ctypes.data - base.ctypes.data) // base.strides[0]
    view = base[first : first + len(columns)]
    start, stride, layout = view.ctypes.data, base.strides[0], (base.shape[1:], (8,), base.dtype)
    are_its_rows = len(view) == len(columns) and all(
        own.ctypes.data == start + at * stride and (own.shape, own.strides, own.dtype) == layout
        for at, own in enumerate(columns)
    )
    return view if are_its_rows else None
