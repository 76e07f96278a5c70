"""Workbooks."""

from pathlib import Path

import pandas as pd

from statlr.errors import DataError, listing
from statlr.readers.cells import PREVIEW_ROWS, find_header
from statlr.readers.options import Reading


def from_excel(path: Path, how: Reading) -> tuple[pd.DataFrame, str | None]:
    """Return the cells below the header, and the decimal mark."""
    chosen = None if how.sheet is None else [how.sheet]
    sheets = pd.read_excel(path, chosen, header=None, dtype=object, keep_default_na=False)
    found = {
        name: find_header(sheet[: PREVIEW_ROWS + (how.skip_rows or 0)].to_numpy().tolist(), how)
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
