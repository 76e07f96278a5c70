"""Columns that already have their types."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from statlr.errors import DataError
from statlr.io.readers.numerals import number
from statlr.io.readers.options import Dataset, Reading


def from_frame(frame: Any, how: Reading) -> Dataset:
    """Choose the columns of a pandas or Dask frame, and apply the codes for missing values."""
    refuse_text(how)
    header = list(frame.columns)
    used = {header[at]: name for at, name in how.columns(header).items()}
    frame = frame[list(used)].rename(columns=used)
    for name in frame.columns if how.na else ():
        frame[name] = without_codes(frame[name], how.na)
    return Dataset(frame, how.names(header))


def refuse_text(how: Reading) -> None:
    if how.text:
        raise DataError(
            "These data hold their own types, so --text has no use. For a factor, write C()."
        )


def without_codes(column: Any, codes: Sequence[str], decimal: str | None = None) -> Any:
    """Make a pandas or Dask column missing wherever it holds one of the codes, as text or number."""
    spelt = (number(own, decimal) for own in codes)
    numbers = [own for own in spelt if own is not None]
    if not codes or column.dtype.kind not in "Oiuf":
        return column
    if column.dtype.kind in "iu":
        # Floats, which missing values would force, cannot hold long identifiers.
        column = column.astype("UInt64" if column.dtype.kind == "u" else "Int64")
    if column.dtype.kind == "f":
        numbers = [column.dtype.type(own) for own in numbers]
    is_text = isinstance(column.dtype, pd.StringDtype)
    held = numbers if column.dtype.kind != "O" else [*codes] if is_text else [*codes, *numbers]
    return column.mask(column.isin(held))


def whole_if_possible(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Undo what a blank cell does to whole numbers, so that levels read 2, not 2.0."""
    if (
        column.dtype.kind != "f"
        or not ((column.abs() < 2**53) & (column % 1 == 0) | column.isna()).all()
    ):
        return column
    return column.astype("Int64")
