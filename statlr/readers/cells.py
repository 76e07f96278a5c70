"""From a grid of cells to a table: its header, its numbers and its missing values."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import pandas as pd

from statlr.errors import DataError, suggestion
from statlr.readers.options import Reading

PREVIEW_ROWS = 500
NUMBER = {
    ".": re.compile(r"[-+]?(\d*\.?\d+|\d+\.|[1-9]\d{0,2}(,\d{3})+(\.\d+)?)([eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(\d*,?\d+|[1-9]\d{0,2}([. \xa0]\d{3})+(,\d+)?)([eE][-+]?\d+)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ". \xa0")}
# These mean "missing" in a column of numbers. In a column of labels, they are labels.
_NO_NUMBER = ("n/a", "#n/a", "nan", "null", "none", ".")


def clean(cell: object) -> str:
    return "" if cell is None or cell != cell else unicodedata.normalize("NFC", str(cell)).strip()


def find_header(rows: Sequence[Sequence[Any]], how: Reading) -> tuple[int, int]:
    """Return the most wanted names in any row of several cells, and the first row that has them."""
    scores = [
        sum(cell in how.wanted for cell in cells) + 1
        if len(cells := set(map(clean, row)) - {""}) > 1
        else 0
        for row in rows
    ]
    at = scores.index(max(scores)) if how.skip_rows is None and scores else how.skip_rows or 0
    return scores[at] if at < len(scores) else 0, at


def tidied(frame: pd.DataFrame, decimal: str | None, how: Reading) -> pd.DataFrame:
    """Trim names and labels, read numbers that are held as text, and drop what is blank."""
    names = [clean(name) for name in frame.columns]
    for name in set(how.text) - set(names):
        raise DataError(f"--text names {name!r}, which is not a column.{suggestion(name, names)}")
    columns = [
        _tidied_column(frame.iloc[:, at].rename(name), decimal, how)
        for at, name in enumerate(names)
        if name
    ]
    if not columns:
        raise DataError("The file has no header row; its first row must name the columns.")
    return pd.concat(columns, axis=1).dropna(how="all")


def _tidied_column(column: "pd.Series[Any]", decimal: str | None, how: Reading) -> "pd.Series[Any]":
    if column.dtype.kind == "O":
        codes, distinct = pd.factorize(column)
        missing, as_text = how.missing_texts, column.name in how.text
        cells = [
            clean(own) if as_text or isinstance(own, str) else own for own in distinct.tolist()
        ]
        cells = [None if own in missing else own for own in cells]
        read = cells if as_text else _as_numbers(cells, decimal)
        values = pd.Series([*read, None], dtype=object)
        if not all(type(own) is int for own in read if own is not None):
            values = values.infer_objects()
        elif all(abs(own) < 2**63 for own in values.dropna()):
            values = values.astype("Int64")
        else:
            # Only text keeps such long identifiers apart.
            values = values.map(str if column.name in how.labels else float, na_action="ignore")
        if column.name in how.labels:
            _check_still_distinct(str(column.name), cells, values)
        column = values.take(codes).set_axis(column.index).rename(str(column.name))
    return _whole_if_possible(without_codes(column, how.na, decimal))


def number(text: str, decimal: str | None) -> int | float | None:
    """Return the number that text spells, if any. Without a known mark, a comma makes it text."""
    if not NUMBER[decimal or "."].fullmatch(text) or (decimal is None and "," in text):
        return None
    plain = text.translate(_TO_PLAIN[decimal or "."])
    return int(plain) if plain.lstrip("+-").isdigit() else float(plain)


def _as_numbers(cells: list[Any], decimal: str | None) -> list[Any]:
    """Read a column's distinct cells as numbers, if all of them are."""
    values = []
    for own in cells:
        value = number(own, decimal) if isinstance(own, str) else own
        if value is None and own is not None and own.lower() not in _NO_NUMBER:
            return cells
        values.append(value)
    return values if any(isinstance(own, int | float) for own in values) else cells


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


def _whole_if_possible(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Undo what a blank cell does to whole numbers, so that levels read 2, not 2.0."""
    if (
        column.dtype.kind != "f"
        or not ((column.abs() < 2**53) & (column % 1 == 0) | column.isna()).all()
    ):
        return column
    return column.astype("Int64")
