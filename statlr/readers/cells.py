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
TRUTHS = {"true": True, "false": False}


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
        values = pd.Series(
            [*(cells if as_text else _interpreted(cells, decimal)), None], dtype=object
        )
        is_whole = all(type(own) is int and abs(own) < 2**63 for own in values.dropna())
        values = values.astype("Int64") if is_whole else values.infer_objects()
        if column.name in how.labels:
            _check_still_distinct(str(column.name), cells, values)
        column = values.take(codes).set_axis(column.index).rename(str(column.name))
    return _whole_if_possible(without_codes(column, how.na))


def _interpreted(cells: list[Any], decimal: str | None) -> list[Any]:
    """Read a column's distinct cells as truth values or as numbers, if all of them are."""
    texts = [own for own in cells if isinstance(own, str)]
    if all(own.lower() in TRUTHS for own in texts):
        return [TRUTHS[own.lower()] if isinstance(own, str) else own for own in cells]
    texts = [own for own in texts if own.lower() not in _NO_NUMBER]
    has_numbers = bool(texts) or any(isinstance(own, int | float) for own in cells)
    # Without a known mark, text with a comma stays text, and the fit then names it.
    pattern, to_plain = NUMBER[decimal or "."], _TO_PLAIN[decimal or "."]
    if not (
        has_numbers and all(pattern.fullmatch(own) and (decimal or "," not in own) for own in texts)
    ):
        return cells

    def number(text: str) -> int | float | None:
        if text.lower() in _NO_NUMBER:
            return None
        return int(text) if text.isdigit() else float(text.translate(to_plain))

    return [number(own) if isinstance(own, str) else own for own in cells]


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


def without_codes(column: Any, codes: Sequence[str]) -> Any:
    """Make a pandas or Dask column missing wherever it holds one of the codes, as text or number."""
    numbers = [
        float(own.replace(",", ".")) for own in codes if re.fullmatch(r"[-+]?\d+([.,]\d+)?", own)
    ]
    if not codes or column.dtype.kind not in "Oiuf":
        return column
    if column.dtype.kind in "iu":
        # Floats, which missing values would force, cannot hold long identifiers.
        column = column.astype("UInt64" if column.dtype.kind == "u" else "Int64")
    if column.dtype.kind == "f":
        numbers = [column.dtype.type(number) for number in numbers]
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
