"""Finding out whether code that statlr cannot read gives each row a value of its own."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.frames import Table
from statlr.errors import StatlrError
from statlr.formula.builtins import Counts
from statlr.formula.labels import Categorical, unwrapped

_PARTS, _SINGLE_ROWS, _MOST_ROWS = 7, 6, 100_000


def is_row_wise(evaluate: Callable[[Table], Any], table: Table, value: Any) -> bool:
    """Check that rows keep their values when they are dealt into shuffled parts, and when alone.

    Dealing parts a row from its neighbours and from most of its group. A row alone is its own
    mean, median and maximum, which shows at the extremes even where every part has the same.
    """
    whole = _comparable(value)
    if whole.ndim == 0 or len(whole) != len(table):
        return True
    for rows in _trials(table, whole):
        try:
            part = _comparable(evaluate(table.take(rows)))
        except StatlrError:
            # Some functions merely cannot take a single row.
            if len(rows) > 1:
                return False
        else:
            if not _agree(part, whole[rows]):
                return False
    return True


def one_copy(value: Any, repeats: Array) -> Any:
    """From the values of repeated rows, return one for each row; None if its copies differ."""
    if isinstance(value, Counts):
        parts = [one_copy(own, repeats) for own in value]
        return None if any(own is None for own in parts) else Counts(*parts)
    first, whole = np.cumsum(repeats) - repeats, _comparable(value)
    if not _agree(whole, whole[np.repeat(first, repeats)]):
        return None
    data = unwrapped(value)
    data = (data if hasattr(data, "take") else np.asarray(data)).take(first, axis=0)
    return value._replace(data=data) if isinstance(value, Categorical) else data


def _trials(table: Table, whole: Array) -> Iterator[Array]:
    rng = np.random.default_rng(0)
    order = rng.choice(len(table), min(len(table), _MOST_ROWS), replace=False)
    parts = min(_PARTS, len(table))
    yield from (order[order % parts == part] for part in range(parts))
    singles = {0, len(table) - 1, *order[:_SINGLE_ROWS].tolist()}
    inputs = [own.values for own in table.columns.values() if own.kind != "other"]
    results = whole.reshape(len(table), -1).T[: int(whole.dtype.kind == "f")]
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
