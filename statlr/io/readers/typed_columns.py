"""The columns of a grid of cells or of a typed frame: their numbers, labels and missing values."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from statlr.errors import DataError, warn
from statlr.io.readers.data_rows import data_rows
from statlr.io.readers.numerals import as_numbers, decimal_mark, parse_number
from statlr.io.readers.options import Dataset, ReadOptions, cell_text

# #DIV/0!, #NAME? and their like in any language, #N/A in several, and LibreOffice's Err:502.
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\da-z][^\sa-z]+[!?]|#(N/[ABD]|NV|Н/Д)|Err:\d{3}")


def from_cells(
    body: pd.DataFrame,
    header: Sequence[Any],
    used: Mapping[int, str],
    options: ReadOptions,
    sep: str | None = None,
) -> Dataset:
    """Trim labels, read numbers that are held as text, and drop the rows that are not data."""
    body = data_rows(body, header, used)
    textual = {at: name for at, name in used.items() if body[at].dtype.kind == "O"}
    coded = {at: _distinct_cells(body[at], name, options) for at, name in textual.items()}
    as_text = {*options.text, *options.groups}
    measured = {used[at]: cells for at, (_, cells) in coded.items() if used[at] not in as_text}
    decimal = options.decimal or decimal_mark(measured, sep)
    columns = []
    for at, name in used.items():
        column = body[at]
        if at in coded:
            codes, cells = coded[at]
            values = _values(name, cells, decimal, options, has_types=sep is None)
            column = values.take(codes).set_axis(body.index)
        column = mask_missing_codes(column, options.na, decimal)
        columns.append(whole_if_possible(column).rename(name))
    return Dataset(pd.concat(columns, axis=1), options.names(header))


def _distinct_cells(column: "pd.Series[Any]", name: str, options: ReadOptions) -> tuple[Any, Any]:
    """Return each row's code, and the cells that the codes stand for, with None if missing."""
    codes, distinct = pd.factorize(column)
    missing, as_text = set(options.missing_texts), name in options.text

    def read(cell: Any) -> Any:
        if not (as_text or isinstance(cell, str)):
            return cell
        text = cell_text(cell)
        return None if text in missing or _SPREADSHEET_ERROR.fullmatch(text) else text

    return codes, list(map(read, distinct.tolist()))


def _values(
    name: str, cells: list[Any], decimal: str | None, options: ReadOptions, has_types: bool
) -> "pd.Series[Any]":
    """Return what a column's distinct cells mean, with a missing value last."""
    read = cells if name in options.text else as_numbers(cells, decimal)
    words = {str(cell).lower() for cell in cells if cell is not None}
    if not has_types and name not in options.text and words <= {"true", "false"}:
        read = [None if cell is None else str(cell).lower() == "true" for cell in cells]
    values = pd.Series([*read, None], dtype=object)
    if not all(type(value) is int for value in read if value is not None):
        values = values.infer_objects()
    elif all(abs(value) < 2**63 for value in values.dropna()):
        values = values.astype("Int64")
    else:
        # Only text keeps such long identifiers apart.
        values = values.map(str if name in options.groups else float, na_action="ignore")
    if name in options.groups and values.dtype.kind in "if":
        return _kept_distinct(name, cells, values, name in options.random)
    return values


def _kept_distinct(
    name: str, cells: list[Any], values: "pd.Series[Any]", may_be_padded: bool
) -> "pd.Series[Any]":
    """Refuse labels that one number would merge, or keep them as text if zeros pad them."""
    first_spelling: dict[Any, str] = {}
    for at, value in values[values.duplicated(keep=False)].dropna().items():
        spelling = str(cells[at])  # type: ignore[call-overload]
        if (other := first_spelling.setdefault(value, spelling)) != spelling:
            if may_be_padded and all(str(cell).isdecimal() for cell in cells if cell is not None):
                warn(f"{name!r} has {other!r} and {spelling!r}, which are taken as two groups.")
                return pd.Series([*(None if c is None else str(c) for c in cells), None])
            raise DataError(
                f"{name!r} has {other!r} and {spelling!r}, which are one number but two labels. "
                f"If they differ, give --text {name}; if not, write them alike."
            )
    return values


def from_frame(frame: Any, options: ReadOptions, header: Sequence[str] = ()) -> Dataset:
    """Choose the columns of a pandas or Dask frame, and apply the codes for missing values.

    `header` lists all the columns of the file, if the frame holds only some.
    """
    refuse_text(options)
    used = options.renamed(list(header or frame.columns))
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
    if not codes or column.dtype.kind not in "Oiuf":
        return column
    numbers = [value for code in codes if (value := parse_number(code, decimal)) is not None]
    if column.dtype.kind == "O":
        is_text = isinstance(column.dtype, pd.StringDtype)
        return column.mask(column.isin([*codes] if is_text else [*codes, *numbers]))
    if column.dtype.kind == "f":
        return column.mask(column.isin(list(map(column.dtype.type, numbers))))
    # Floats, which missing values would force, cannot hold long identifiers.
    column = column.astype("UInt64" if column.dtype.kind == "u" else "Int64")
    return column.mask(column.isin(numbers))


def whole_if_possible(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Undo what a blank cell does to whole numbers, so that levels read 2, not 2.0."""
    if column.dtype.kind != "f":
        return column
    is_whole = (column.abs() < 2**53) & (column % 1 == 0)
    return column.astype("Int64") if (is_whole | column.isna()).all() else column
