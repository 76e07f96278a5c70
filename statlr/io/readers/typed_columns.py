"""Frames whose columns already have their types, and codes that mean a missing value."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from statlr.errors import DataError
from statlr.io.readers.numerals import parse_number
from statlr.io.readers.options import Dataset, ReadOptions


def from_frame(frame: Any, options: ReadOptions, header: Sequence[str] = ()) -> Dataset:
    """Choose the columns of a pandas or Dask frame, and apply the codes for missing values.

    `header` lists all the columns of the file, if the frame holds only some.
    """
    refuse_text(options)
    used = options.renamed(list(frame.columns))
    frame, names = frame[list(used)].rename(columns=used), options.names(header or frame.columns)
    for name in frame.columns if options.na else ():
        frame[name] = mask_missing_codes(frame[name], options.na)
    return Dataset(frame, names)


def refuse_text(options: ReadOptions) -> None:
    if options.text:
        raise DataError(
            "These data hold their own types, so --text has no use. For a factor, write C()."
        )


def mask_missing_codes(column: Any, codes: Sequence[str], decimal: str | None = None) -> Any:
    """Make a pandas or Dask column missing wherever it holds one of the codes, as text or number."""
    numbers = [value for code in codes if (value := parse_number(code, decimal)) is not None]
    if not codes or column.dtype.kind not in "Oiuf":
        return column
    if column.dtype.kind in "iu":
        # Floats, which missing values would force, cannot hold long identifiers.
        column = column.astype("UInt64" if column.dtype.kind == "u" else "Int64")
    if column.dtype.kind == "f":
        numbers = list(map(column.dtype.type, numbers))
    if isinstance(column.dtype, pd.StringDtype):
        return column.mask(column.isin([*codes]))
    return column.mask(column.isin([*codes, *numbers] if column.dtype.kind == "O" else numbers))


def whole_if_possible(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Undo what a blank cell does to whole numbers, so that levels read 2, not 2.0."""
    if column.dtype.kind != "f":
        return column
    is_whole = (column.abs() < 2**53) & (column % 1 == 0)
    return column.astype("Int64") if (is_whole | column.isna()).all() else column
