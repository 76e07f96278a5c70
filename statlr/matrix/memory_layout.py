"""Columns that lie side by side in memory, which BLAS can read as one matrix."""

from collections.abc import Sequence

import numpy as np

from statlr.arrays import Array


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
        column.ctypes.data == start + at * stride
        and (column.shape, column.strides, column.dtype) == layout
        for at, column in enumerate(columns)
    )
    return view if are_its_rows else None
