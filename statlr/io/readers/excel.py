"""Workbooks of Excel and LibreOffice."""

import warnings

import pandas as pd

from statlr.errors import DataError, listing
from statlr.io.readers.data_rows import PREVIEW_ROWS, find_header, rows_under_header
from statlr.io.readers.options import Dataset, File, ReadOptions
from statlr.io.readers.typed_columns import from_cells

EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def from_excel(file: File, options: ReadOptions) -> Dataset:
    with (
        # How pandas calls calamine is for pandas to keep up to date.
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        pd.ExcelFile(file.content, engine="calamine") as book,
    ):
        names = list(map(str, book.sheet_names))
        if (wanted := options.sheet) not in (None, *names):
            raise DataError(f"{file.path} has no sheet {wanted!r}, only {listing(names, 20)}.")
        chosen = names if wanted is None else [wanted]
        sheets = pd.read_excel(book, chosen, header=None, dtype=object, keep_default_na=False)
    preview = PREVIEW_ROWS + (options.skip_rows or 0)
    tops = {name: sheet[:preview].to_numpy().tolist() for name, sheet in sheets.items()}
    headers = {name: find_header(top, options) for name, top in tops.items() if top}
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
    return from_cells(body.set_axis(body.index + 1), header, options.columns(header), options)
