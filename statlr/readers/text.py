"""Delimited text."""

import csv
import io
import itertools
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from statlr.errors import DataError, listing
from statlr.readers.cells import NUMBER, PREVIEW_ROWS, clean, find_header, number
from statlr.readers.options import Reading

_SEPARATORS = ",;\t|"


def from_text(path: Path, how: Reading) -> tuple[pd.DataFrame, str | None]:
    """Return the fields below the header, and the decimal mark."""
    with path.open(encoding=how.encoding or "utf-8-sig", newline=None) as file:
        lines = list(itertools.islice(file, PREVIEW_ROWS + (how.skip_rows or 0)))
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
        sep = max(tables, key=lambda own: find_header(tables[own], how)[0])
        score, at = find_header(tables[sep], how)
        if (
            not score
            and len(set("".join(lines[at : at + 1]).replace('"', "").split()) & {*how.wanted}) > 1
        ):
            raise DataError(f"The fields of {path} seem to be divided by spaces; give --sep ' '.")
        header, *body = csv.reader(
            io.StringIO("".join(lines[at:])), delimiter=sep, skipinitialspace=True
        )
        decimal = how.decimal or _decimal_mark(header, body, how.wanted, sep)
        file.seek(0)
        for _ in range(at):
            file.readline()
        # One spare column catches rows that are longer than the header.
        width = max(len(header), *(len(row) for row in body), 0) + 1
        spelt = [at for at, name in enumerate(header) if clean(name) in (*how.labels, *how.text)]
        frame = pd.read_csv(
            file,
            sep=sep,
            header=None,
            names=range(width),
            skiprows=1,
            dtype=str if decimal == "," else dict.fromkeys(spelt, str),
            keep_default_na=False,
            na_values=how.missing_texts,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    frame.index += at + 2
    if (overlong := frame.iloc[:, len(header) :].notna().any(axis=1)).any():
        raise DataError(
            f"Line {overlong.idxmax()} of {path} has more fields than the header. Quote values that "
            f"hold {sep!r}, name any column of row names, or give the right --sep or --skip-rows."
        )
    frame = frame.iloc[:, : len(header)]
    _check_no_rows_swallowed(frame, sep, path)
    return frame.set_axis(header, axis=1), decimal


def _check_no_rows_swallowed(frame: pd.DataFrame, sep: str, path: Path) -> None:
    """Refuse a quoted field whose lines would, without the quotation marks, be rows of the table."""
    holds_numbers = [dtype.kind in "iuf" for dtype in frame.dtypes]
    for at in (at for at, dtype in enumerate(frame.dtypes) if dtype.kind == "O"):
        for cell in frame[at].dropna().unique().tolist():
            if not isinstance(cell, str) or "\n" not in cell:
                continue
            padded = sep * at + cell + sep * (len(holds_numbers) - at - 1)
            rows = [line.split(sep) for line in padded.split("\n")]
            if all(_fits(row, holds_numbers) for row in rows):
                raise DataError(
                    f"A quotation mark in line {(frame[at] == cell).idxmax()} of {path} takes the "
                    f"next {len(rows) - 1:,} rows into one field. Close it or remove it."
                )


def _fits(row: Sequence[str], holds_numbers: Sequence[bool]) -> bool:
    return len(row) == len(holds_numbers) and all(
        own.strip() in ("", "NA") or number(own.strip(), None) is not None
        for own in itertools.compress(row, holds_numbers)
    )


def _decimal_mark(
    header: Sequence[str], body: Sequence[Sequence[str]], wanted: Collection[str], sep: str
) -> str | None:
    """Return the mark that the numbers show, or None if they do not show one."""

    def marks(cell: str) -> list[str]:
        return [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell.strip())]

    cells = [
        (clean(name), cell)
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
