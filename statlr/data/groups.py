"""Numbering the groups that columns of labels make, in time that is linear in the rows."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from statlr.arrays import Array, renumbered
from statlr.data.columns import Column
from statlr.data.frames import Table
from statlr.errors import DataError

Labels: TypeAlias = "pd.Index[Any]"


def code_groups(table: Table, names: Sequence[str]) -> tuple[Array, Labels]:
    """Return each row's group and the labels that occur, in order. No label may be missing.

    Several columns give a `MultiIndex`.
    """
    coded = [_code_column(table[name]) for name in names]
    (codes, labels), *others = coded
    if not others:
        return codes, labels.rename(names[0])
    places = [np.arange(len(labels))]
    for inner, levels in others:
        cells, codes = _code_integers(codes * len(levels) + inner)
        outer, within = np.divmod(cells, len(levels))
        places = [*(place[outer] for place in places), within]
    every_level: Any = [levels for _, levels in coded]
    return codes, pd.MultiIndex(every_level, places, names=names, verify_integrity=False)  # type: ignore[arg-type]


def find_groups(table: Table, names: Sequence[str], known: Labels) -> Array:
    """Return each row's place among the `known` labels, or -1 if its own is new or missing."""
    table, found = table.select(names), np.full(len(table), -1, dtype=np.intp)
    masks = [mask for name in names if (mask := table[name].missing) is not None]
    present = np.flatnonzero(~np.logical_or.reduce(masks)) if masks else slice(None)
    if len(table := table.take(present)):
        codes, labels = code_groups(table, names)
        places = known.get_indexer(labels)
        if places.min() < 0:
            for name, new, old in zip(names, levels_of(labels), levels_of(known), strict=True):
                _check_same_type(name, new, old)
        found[present] = places[codes]
    return found


def levels_of(labels: Labels) -> list[Labels]:
    """Return the distinct labels of each column."""
    return list(labels.levels) if isinstance(labels, pd.MultiIndex) else [labels]


def as_labels(values: Sequence[Any]) -> Labels:
    """Return built-in values as an index, without rounding a long whole number to a float."""
    labels = pd.Index(values, dtype=object)
    is_plain = labels.inferred_type in ("integer", "floating")
    return labels.infer_objects() if is_plain else labels


def _code_column(column: Column) -> tuple[Array, Labels]:
    if column.kind != "number":
        column = column if column.is_coded else column.coded()
        occurring, codes = renumbered(column.values)
        return codes, as_labels(column.levels)[occurring]
    values = column.as_written().values
    if values.dtype.kind == "f" and np.abs(values).max() < 2**53 and not (values % 1).any():
        values = values.astype(np.int64)
    if values.dtype.kind in "iu" and values.max() < 2**63:
        distinct, codes = _code_integers(values.astype(np.int64, copy=False))
    else:
        codes, distinct = pd.factorize(values, sort=True)
    return codes, pd.Index(distinct)


def _code_integers(values: Array) -> tuple[Array, Array]:
    """Return the distinct values and each row's place among them."""
    low = int(values.min())
    if int(values.max()) - low > 4 * len(values):
        codes, distinct = pd.factorize(values, sort=True)
        return distinct, codes
    occurring, codes = renumbered(values - low if low else values)
    return occurring + low, codes


def _check_same_type(name: str, new: Labels, known: Labels) -> None:
    """Refuse 7 where the fit had "7", or the reverse, which would pass for a new group."""
    is_number = [labels.dtype.kind in "iuf" for labels in (new, known)]
    if is_number[0] == is_number[1]:
        return
    numbers, others = (new, known) if is_number[0] else (known, new)
    texts = pd.Series([label for label in others if isinstance(label, str)], dtype=object)
    if len(alike := texts[pd.to_numeric(texts, errors="coerce").isin(numbers)]):
        was, now = ("text", "numbers") if is_number[0] else ("numbers", "text")
        raise DataError(
            f"{name!r} held {was} when the model was fitted, but here it holds {now}, so group "
            f"{alike.iloc[0]!r} would not be recognised. Convert it."
        )
