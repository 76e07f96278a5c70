"""Workbooks."""

import warnings

import pandas as pd

from statlr.errors import DataError, listing
from statlr.io.readers.cells import tidied
from statlr.io.readers.grid import PREVIEW_ROWS, find_header, rows_under_header
from statlr.io.readers.opening import File
from statlr.io.readers.options import Dataset, Reading

EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def from_excel(file: File, how: Reading) -> Dataset:
    with (
        # How pandas calls calamine is for pandas to keep up to date.
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        pd.ExcelFile(file.content, engine="calamine") as book,
    ):
        names = list(map(str, book.sheet_names))
        if how.sheet not in (None, *names):
            raise DataError(f"{file.path} has no sheet {how.sheet!r}, only {listing(names, 20)}.")
        chosen = names if how.sheet is None else [how.sheet]
        sheets = pd.read_excel(book, chosen, header=None, dtype=object, keep_default_na=False)
    tops = {
        name: sheet[: PREVIEW_ROWS + (how.skip_rows or 0)].to_numpy().tolist()
        for name, sheet in sheets.items()
    }
    headers = {name: find_header(top, how) for name, top in tops.items() if top}
    if not headers:
        raise DataError(f"{file.path} is empty.")
    best, *others = [name for name in headers if headers[name].score == max(headers.values()).score]
    if others:
        raise DataError(
            f"The sheets {listing([best, *others])} of {file.path} could each be meant. "
            "Choose one with --sheet."
        )
    at = headers[best].row
    header, *below = tops[best][at:] or [[]]
    body = sheets[best][at + 1 + rows_under_header(header, below) :]
    return tidied(body.set_axis(body.index + 1), header, how.columns(header), how)
