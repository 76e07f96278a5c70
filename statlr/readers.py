"""Data files for the command line, as people save them."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from statlr.errors import DataError, listing

_PREVIEW_ROWS = 500
_SEPARATORS = ",;\t|"
_EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
# These mean "missing" in a column of numbers. In a column of labels, they are labels.
_NO_NUMBER = ("n/a", "#n/a", "nan", "null", "none", ".")
_NUMBER = {
    ".": r"[-+]?(\d*\.?\d+|\d+\.|[1-9]\d{0,2}(,\d{3})+(\.\d+)?)([eE][-+]?\d+)?",
    ",": r"[-+]?(\d*,?\d+|[1-9]\d{0,2}([. \xa0]\d{3})+(,\d+)?)([eE][-+]?\d+)?",
}


@dataclass(frozen=True)
class Reading:
    """How to read a file, where it does not say itself."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    na: Sequence[str] = ("NA",)


def read(path: Path, wanted: Collection[str], how: Reading) -> Any:
    """Read a table. `wanted` are names that its header may hold, by which the header is found."""
    suffix = path.suffix.lower()
    if path.is_dir():
        from statlr.design.partitions import read_parquet_folder

        return read_parquet_folder(path)
    try:
        if suffix in (".parquet", ".pq"):
            return pd.read_parquet(path)
        if suffix == ".dta":
            return _from_stata(path)
        frame, decimal = (
            _from_excel(path, wanted, how) if suffix in _EXCEL else _from_text(path, wanted, how)
        )
    except (DataError, OSError):
        raise
    except UnicodeError:
        raise DataError(
            f"{path} is not {how.encoding or 'UTF-8'} text. Give its --encoding: cp1252 for a CSV "
            "from Excel on Windows, or utf-16 for Excel's Unicode text."
        ) from None
    except Exception as error:  # Each reader has its own types for a file that it cannot read.
        raise DataError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
    return _tidied(frame, decimal, how)


def _clean(cell: object) -> str:
    return "" if cell is None or cell != cell else unicodedata.normalize("NFC", str(cell)).strip()


def _header(
    rows: Sequence[Sequence[Any]], wanted: Collection[str], how: Reading
) -> tuple[int, int]:
    """Return the most wanted names in any row of several cells, and the first row that has them."""
    scores = [
        sum(cell in wanted for cell in cells) + 1
        if len(cells := set(map(_clean, row)) - {""}) > 1
        else 0
        for row in rows
    ]
    at = scores.index(max(scores)) if how.skip_rows is None and scores else how.skip_rows or 0
    return scores[at] if at < len(scores) else 0, at


def _from_text(
    path: Path, wanted: Collection[str], how: Reading
) -> tuple[pd.DataFrame, str | None]:
    with path.open(encoding=how.encoding or "utf-8-sig", newline=None) as file:
        lines = list(itertools.islice(file, _PREVIEW_ROWS + (how.skip_rows or 0)))
        if "\0" in "".join(lines):
            raise UnicodeError
        if not "".join(lines).strip():
            raise DataError(f"{path} is empty.")
        # The header is sought line by line, so that a stray quotation mark in a title does no harm.
        tables = {
            sep: [
                next(csv.reader([line], delimiter=sep, skipinitialspace=True), []) for line in lines
            ]
            for sep in how.sep or _SEPARATORS
        }
        sep = max(tables, key=lambda own: _header(tables[own], wanted, how)[0])
        at = _header(tables[sep], wanted, how)[1]
        header, *body = csv.reader(
            io.StringIO("".join(lines[at:])), delimiter=sep, skipinitialspace=True
        )
        decimal = how.decimal or _decimal_mark(header, body, wanted, sep)
        file.seek(0)
        for _ in range(at):
            file.readline()
        # One spare column catches rows that are longer than the header.
        width = max(len(header), *(len(row) for row in body), 0) + 1
        frame = pd.read_csv(
            file,
            sep=sep,
            header=None,
            names=range(width),
            skiprows=1,
            dtype=str if decimal == "," else None,
            keep_default_na=False,
            na_values=["", *how.na],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    frame.index += at + 2
    if (overlong := frame.iloc[:, len(header) :].notna().any(axis=1)).any():
        raise DataError(
            f"Line {overlong.idxmax()} of {path} has more fields than the header. Quote values that "
            f"hold {sep!r}, or give the right --sep or --skip-rows."
        )
    return frame.iloc[:, : len(header)].set_axis(header, axis=1), decimal


def _decimal_mark(
    header: Sequence[str], body: Sequence[Sequence[str]], wanted: Collection[str], sep: str
) -> str | None:
    """Return the mark that the numbers show, or None if they do not show one."""

    def marks(cell: str) -> list[str]:
        return [mark for mark, pattern in _NUMBER.items() if re.fullmatch(pattern, cell.strip())]

    cells = [
        (_clean(name), cell)
        for row in body
        for name, cell in zip(header, row, strict=False)
        if "," in cell or "." in cell
    ]
    for own in ([cell for name, cell in cells if name in wanted], [cell for _, cell in cells]):
        shown = {found[0]: cell for cell in own if len(found := marks(cell)) == 1}
        if len(shown) > 1:
            raise DataError(
                f"The numbers use both decimal marks, as in {listing(shown.values())}. "
                "Correct them, or give --decimal."
            )
        if shown:
            return next(iter(shown))
    if doubtful := [
        cell for _, cell in cells if len(marks(cell)) == 2 and (sep == ";" or "," in cell)
    ]:
        raise DataError(
            f"{doubtful[0]!r} could be a decimal or have a thousands separator. Give "
            "--decimal , or --decimal ."
        )
    return None


def _from_excel(
    path: Path, wanted: Collection[str], how: Reading
) -> tuple[pd.DataFrame, str | None]:
    sheets = pd.read_excel(
        path,
        None if how.sheet is None else [how.sheet],
        header=None,
        dtype=object,
        keep_default_na=False,
    )
    found = {
        name: _header(
            sheet[: _PREVIEW_ROWS + (how.skip_rows or 0)].to_numpy().tolist(), wanted, how
        )
        for name, sheet in sheets.items()
    }
    best = [name for name, (score, _) in found.items() if score == max(found.values())[0]]
    if len(best) > 1:
        raise DataError(
            f"The sheets {listing(best)} of {path} could each be meant. Choose one with --sheet."
        )
    sheet, at = sheets[best[0]], found[best[0]][1]
    frame = sheet[at + 1 :].set_axis(sheet.iloc[at].tolist(), axis=1)
    return frame.set_axis(frame.index + 1), how.decimal


def _from_stata(path: Path) -> pd.DataFrame:
    frame = pd.read_stata(path)
    for name, column in frame.items():
        # Numbers of which only some have labels, such as 99 for "refused", are not a factor.
        if isinstance(column.dtype, pd.CategoricalDtype) and not all(
            isinstance(own, str) for own in column.cat.categories
        ):
            frame[name] = column.astype(object)
        elif pd.api.types.is_string_dtype(column):
            frame[name] = column.mask(column == "")
    return frame


def _tidied(frame: pd.DataFrame, decimal: str | None, how: Reading) -> pd.DataFrame:
    """Trim names and labels, read numbers that are held as text, and drop what is blank."""
    names = [_clean(name) for name in frame.columns]
    columns = [
        _tidied_column(frame.iloc[:, at], decimal, how.na).rename(name)
        for at, name in enumerate(names)
        if name
    ]
    if not columns:
        raise DataError("The file has no header row; its first row must name the columns.")
    return pd.concat(columns, axis=1).dropna(how="all")


def _tidied_column(
    column: "pd.Series[Any]", decimal: str | None, na: Sequence[str]
) -> "pd.Series[Any]":
    if column.dtype.kind != "O":
        return _whole_if_possible(column)
    codes, distinct = pd.factorize(column)
    values: list[Any] = [_clean(own) if isinstance(own, str) else own for own in distinct.tolist()]
    values = [None if isinstance(own, str) and own in ("", *na) else own for own in values]
    texts = [own for own in values if isinstance(own, str) and own.lower() not in _NO_NUMBER]
    # Without a known mark, text with a comma stays text, and the fit then names it.
    pattern = re.compile(_NUMBER[decimal or "."])
    has_numbers = bool(texts) or any(isinstance(own, int | float) for own in values)
    if has_numbers and all(pattern.fullmatch(own) and (decimal or "," not in own) for own in texts):
        grouping = (
            str.maketrans(",", ".", ". \xa0") if decimal == "," else str.maketrans("", "", ",")
        )
        values = [
            own
            if not isinstance(own, str)
            else None
            if own.lower() in _NO_NUMBER
            else float(own.translate(grouping))
            for own in values
        ]
    return _whole_if_possible(
        pd.Series([*values, None]).infer_objects().take(codes).set_axis(column.index)
    )


def _whole_if_possible(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Undo what a blank cell does to whole numbers, so that levels read 2, not 2.0."""
    if (
        column.dtype.kind != "f"
        or not ((column.abs() < 2**53) & (column % 1 == 0) | column.isna()).all()
    ):
        return column
    return column.astype("Int64")
