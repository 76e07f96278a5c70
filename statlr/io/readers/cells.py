"""From cells to columns: their numbers, labels and missing values."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from statlr.errors import DataError
from statlr.io.readers.data_rows import data_rows
from statlr.io.readers.numerals import as_numbers, decimal_mark
from statlr.io.readers.options import Dataset, ReadOptions, cell_text
from statlr.io.readers.typed_columns import mask_missing_codes, whole_if_possible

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
    coded = {
        at: _distinct_cells(body[at], name in options.text, options)
        for at, name in used.items()
        if body[at].dtype.kind == "O"
    }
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
        columns.append(
            whole_if_possible(mask_missing_codes(column, options.na, decimal)).rename(name)
        )
    return Dataset(pd.concat(columns, axis=1), options.names(header))


def _distinct_cells(
    column: "pd.Series[Any]", as_text: bool, options: ReadOptions
) -> tuple[Any, list[Any]]:
    """Return each row's code, and the cells that the codes stand for, with None if missing."""
    codes, distinct = pd.factorize(column)
    missing = set(options.missing_texts)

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
    if name in options.groups:
        _check_still_distinct(name, cells, values)
    return values


def _check_still_distinct(name: str, cells: list[Any], values: "pd.Series[Any]") -> None:
    if values.dtype.kind not in "if":
        return
    first_spelling: dict[Any, str] = {}
    for at, value in values[values.duplicated(keep=False)].dropna().items():
        spelling = str(cells[at])  # type: ignore[call-overload]
        if (other := first_spelling.setdefault(value, spelling)) != spelling:
            raise DataError(
                f"{name!r} has {other!r} and {spelling!r}, which are one number but two labels. "
                f"If they differ, give --text {name}; if not, write them alike."
            )
