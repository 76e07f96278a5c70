"""Delimited text."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import pandas as pd

from statlr.errors import DataError
from statlr.io.readers.data_rows import PREVIEW_ROWS, find_header, rows_under_header
from statlr.io.readers.numerals import parse_number
from statlr.io.readers.options import Dataset, File, ReadOptions
from statlr.io.readers.typed_columns import from_cells

# Of two that fit as well, the earlier is taken.
_SEPARATORS = ",;\t| "
# What decoding leaves for a byte that is not text, which matters only in a column that is used.
_UNDECODED = re.compile(r"\\x[89a-f][0-9a-f]")
_ESCAPED_QUOTE = '\\"'
_WELL_QUOTED = re.compile(
    rf'(?:(?<![^{_SEPARATORS}\ufeff])"(?:[^"]|"")*+"(?![^{_SEPARATORS}\n])|[^"])*+'
)
_LONGEST_FIELD = 2**31 - 1


class _TextFormat(NamedTuple):
    """How a file's text is laid out, as its first lines show."""

    sep: str
    # Whether spaces after a separator are padding. Between single spaces, they are an empty field.
    is_padded: bool
    header: list[str]
    has_row_names: bool
    lines_above_body: int
    preview: list[list[str]]


def from_text(file: File, options: ReadOptions) -> Dataset:
    csv.field_size_limit(_LONGEST_FIELD)
    with io.TextIOWrapper(file.content, options.encoding or "utf-8", "backslashreplace") as decoded:
        text = _with_quotes_doubled(decoded)
        lines = list(itertools.islice(text, PREVIEW_ROWS + (options.skip_rows or 0)))
        form = _detect_format(lines, file.path, options)
        is_spoilt = _UNDECODED.search("".join(form.header))
        # The encoding is to blame if it may have spoilt a name that is not found, or one in use.
        if is_spoilt and not "".join({*options.wanted} - {*options.names(form.header)}).isascii():
            raise UnicodeError
        used = options.columns(form.header)
        _check_decoded(used.values())
        if form.sep == " " and form.is_padded:
            _check_no_gaps(_at_body(text, form), form, file.path)
        # pandas reads plain numbers quickest, but would take 1.234 for a decimal beside 5,6.
        has_commas = form.sep == ";" or options.decimal == ","
        has_commas |= any("," in row[at] for row in form.preview for at in used if at < len(row))
        labels = {*options.groups, *options.text}
        body = pd.read_csv(
            _at_body(text, form),
            sep=form.sep,
            header=None,
            # One spare column catches rows that are longer than the header.
            names=range(max(map(len, [form.header, *form.preview])) + 1),
            dtype={at: str for at, name in used.items() if has_commas or name in labels},
            keep_default_na=False,
            na_values=options.missing_texts,
            skipinitialspace=form.is_padded,
            skip_blank_lines=False,
            low_memory=False,
        )
    body.index += form.lines_above_body + 1
    _check_not_overlong(body, form, file.path)
    body = body.iloc[:, : len(form.header)]
    _check_no_rows_swallowed(body, form.sep, file.path)
    for at in (at for at in used if body[at].dtype.kind == "O"):
        _check_decoded(body[at].unique().tolist())
    return from_cells(body, form.header, used, options, form.sep)


def _with_quotes_doubled(text: TextIO) -> TextIO:
    """Respell the \\" of R's write.table as "", in the lines that cannot be read otherwise."""

    def respelt(line: str) -> str:
        if _ESCAPED_QUOTE not in line or _WELL_QUOTED.fullmatch(line):
            return line
        doubled = line.replace(_ESCAPED_QUOTE, '""')
        return doubled if _WELL_QUOTED.fullmatch(doubled) else line

    has_escapes = any(_ESCAPED_QUOTE in line for line in text)
    text.seek(0)
    return io.StringIO("".join(map(respelt, text))) if has_escapes else text


def _records(lines: Iterable[str], sep: str, is_padded: bool = True) -> Iterator[list[str]]:
    if sep == " " and is_padded:
        lines = (f"{line.strip()}\n" for line in lines)
    return csv.reader(lines, delimiter=sep, skipinitialspace=is_padded)


def _record_at(lines: Sequence[str], at: int, sep: str) -> list[str]:
    """Return the fields that start in a line: of it alone, if a stray quotation mark follows."""
    records = _records(lines[at : at + 50], sep)
    whole, following = next(records), next(records, ())
    return whole if len(whole) == len(following) else next(_records(lines[at : at + 1], sep))


def _detect_format(lines: list[str], path: Path, options: ReadOptions) -> _TextFormat:
    if "\0" in "".join(lines):
        raise UnicodeError
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    if not "".join(lines).strip():
        raise DataError(f"{path} is empty.")
    headers = {
        sep: find_header([_record_at(lines, at, sep) for at in range(len(lines))], options)
        for sep in options.sep or _SEPARATORS
    }
    sep = max(headers, key=lambda sep: headers[sep].score)
    lines = lines[(above := headers[sep].row) :]
    is_padded = sep != " " or any(line.startswith(" ") for line in lines[:1]) or _is_ragged(lines)
    header, *below = list(_records(lines, sep, is_padded)) or [[]]
    extra = rows_under_header(header, below)
    above += sum(1 + "".join(row).count("\n") for row in (header, *below[:extra]))
    # R's write.table gives the column of row names no name.
    full = [row for row in below[extra : PREVIEW_ROWS // 2] if any(row)]
    has_row_names = {len(row) for row in full} == {len(header) + 1} and any(row[-1] for row in full)
    header = ["", *header] if has_row_names else header
    return _TextFormat(sep, is_padded, header, has_row_names, above, below[extra:])


def _is_ragged(lines: Sequence[str]) -> bool:
    """Return whether columns are aligned with spaces, and not divided by one each."""
    header, *rows = [row for row in _records(lines, " ", is_padded=False) if row] or [[]]
    return "" in header[1:] or {len(row) - len(header) for row in rows} not in ({0}, {1})


def _at_body(text: TextIO, form: _TextFormat) -> TextIO:
    """Move to the first line under the header, and return the text."""
    text.seek(0)
    for _ in range(form.lines_above_body):
        text.readline()
    return text


def _check_decoded(cells: Iterable[object]) -> None:
    if _UNDECODED.search("".join(map(str, cells))):
        raise UnicodeError


def _check_no_gaps(text: Iterable[str], form: _TextFormat, path: Path) -> None:
    for line, row in enumerate(_records(text, " "), form.lines_above_body + 1):
        if 0 < len(row) < len(form.header):
            raise DataError(
                f"Line {line} of {path} has fewer fields than the header, and spaces do not show "
                "which is missing. Write NA there, or save the file as CSV."
            )


def _check_not_overlong(body: pd.DataFrame, form: _TextFormat, path: Path) -> None:
    overlong = body.iloc[:, len(form.header) :].notna().any(axis=1)
    if form.has_row_names and not body[0].dropna().is_unique:
        overlong = body[0].notna()
    if overlong.any():
        raise DataError(
            f"Line {overlong.idxmax()} of {path} has more fields than the header. Quote values that "
            f"hold {form.sep!r}, or give the right --sep or --skip-rows."
        )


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
    """Return whether a row has a cell for each column, and numbers where the columns hold them."""
    return len(row) == len(holds_numbers) and all(
        cell.strip() in ("", "NA") or parse_number(cell.strip(), None) is not None
        for cell in itertools.compress(row, holds_numbers)
    )
