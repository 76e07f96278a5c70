"""Finding out by trial whether code that statlr cannot read treats each row by itself."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.frames import Table
from statlr.errors import StatlrError
from statlr.formula.functions.builtins import Counts
from statlr.formula.functions.levels import DeclaredFactor, unwrapped

_PARTS, _SINGLE_ROWS, _MOST_ROWS = 7, 6, 100_000


def is_row_wise(evaluate: Callable[[Table], Any], table: Table, value: Any) -> bool:
    """Check that rows keep their values when they are evaluated in shuffled parts, and alone.

    The parts separate a row from its neighbours and from most of its group. A single row is its
    own mean, median and maximum, which shows at the extremes even where all parts agree.
    """
    whole = _comparable(value)
    if whole.ndim == 0 or len(whole) != len(table):
        return True
    for rows in _row_subsets(table, whole):
        try:
            agrees = _agree(_comparable(evaluate(table.take(rows))), whole[rows])
        except StatlrError:
            # Some functions merely cannot take a single row.
            agrees = len(rows) <= 1
        if not agrees:
            return False
    return True


def one_copy(value: Any, repeats: Array) -> Any:
    """From the values of repeated rows, return one for each row; None if its copies differ."""
    if isinstance(value, Counts):
        parts = [one_copy(counts, repeats) for counts in value]
        return None if any(part is None for part in parts) else Counts(*parts)
    first, whole = np.cumsum(repeats) - repeats, _comparable(value)
    if not _agree(whole, whole[np.repeat(first, repeats)]):
        return None
    data = unwrapped(value)
    data = (data if hasattr(data, "take") else np.asarray(data)).take(first, axis=0)
    return value._replace(data=data) if isinstance(value, DeclaredFactor) else data


def _row_subsets(table: Table, whole: Array) -> Iterator[Array]:
    """Yield a few interleaved parts of the rows, then single rows: random, extreme and missing."""
    rng = np.random.default_rng(0)
    order = rng.choice(len(table), min(len(table), _MOST_ROWS), replace=False)
    parts = min(_PARTS, len(table))
    yield from (order[order % parts == part] for part in range(parts))
    singles = {0, len(table) - 1, *order[:_SINGLE_ROWS].tolist()}
    inputs = [column.values for column in table.columns.values() if column.kind != "other"]
    results = whole.reshape(len(table), -1).T[:1] if whole.dtype.kind == "f" else ()
    for values in (*inputs, *results):
        if not (missing := pd.isna(values)).all():
            singles |= {int(np.nanargmin(values)), int(np.nanargmax(values)), int(missing.argmax())}
    yield from (np.array([row]) for row in sorted(singles))


def _comparable(value: Any) -> Array:
    values = np.asarray(np.transpose(value) if isinstance(value, Counts) else unwrapped(value))
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    labels = values.astype(object)
    labels[pd.isna(values)] = None
    return labels


def _agree(part: Array, whole: Array) -> bool:
    if part.shape != whole.shape:
        return False
    if part.dtype.kind == whole.dtype.kind == "f":
        rounding = 1e-14 * np.abs(whole[np.isfinite(whole)]).max(initial=0)
        return np.allclose(part, whole, rtol=1e-9, atol=rounding, equal_nan=True)
    return bool(np.all((part == whole) | (pd.isna(part) & pd.isna(whole))))
