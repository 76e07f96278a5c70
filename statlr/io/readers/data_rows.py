"""Which rows of a grid of cells are the header, and which are data."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.errors import listing, warn
from statlr.io.readers.numerals import parse_number
from statlr.io.readers.options import ReadOptions, cell_text

PREVIEW_ROWS = 500
_FOOTER_ROWS = 20
# Subtotals belong to tables that are made to be read, and searching all text is slow.
_MOST_ROWS_WITH_SUBTOTALS = 50_000
_PADDING = " \t\n\xa0\ufeff"
# Names that Qualtrics gives its own columns, each with the text that it puts underneath.
_QUALTRICS = {("ResponseId", "Response ID"), ("StartDate", "Start Date"), ("V1", "ResponseID")}
_TOTAL = re.compile(
    r"\b((sub)?tota+l\w*|(zwischen)?sum(m?[ae])?|somme|gesamt\w*|all|overall|итого)\b|[合小][計计]",
    re.I,
)


class Header(NamedTuple):
    # How many wanted names it has, plus one if it has several cells at all.
    score: int
    row: int


def find_header(rows: Sequence[Sequence[Any]], options: ReadOptions) -> Header:
    """Return the row of several cells with the most wanted names: the widest, then the first."""
    wanted = {name.casefold() for name in options.wanted}

    def rank(row: Sequence[Any]) -> tuple[int, int]:
        cells = [text for cell in row if (text := cell_text(cell).casefold())]
        found = len(wanted.intersection(cells))
        return (found + 1, len(cells) if found > 1 else 0) if len(cells) > 1 else (0, 0)

    ranks = list(map(rank, rows))
    at = ranks.index(max(ranks)) if options.skip_rows is None and ranks else options.skip_rows or 0
    return Header(ranks[at][0] if at < len(ranks) else 0, at)


def rows_under_header(header: Sequence[Any], below: Sequence[Sequence[Any]]) -> int:
    """Count the rows of question texts and import identifiers that Qualtrics puts first."""
    for count, row in enumerate(below[:2], 1):
        if any(cell_text(cell).startswith('{"ImportId":') for cell in row):
            return count
    pairs = zip(map(cell_text, header), map(cell_text, below[0] if below else ()), strict=False)
    return int(not _QUALTRICS.isdisjoint(pairs))


def data_rows(body: pd.DataFrame, header: Sequence[Any], used: Collection[int]) -> pd.DataFrame:
    """Drop blank rows, the header where joined files repeat it, totals, and final remarks."""
    blank = _rows_matching(body, dict.fromkeys([*used, *body.columns], ""))
    repeated = _rows_matching(body, {at: str(header[at]).strip(_PADDING) for at in used})
    body = body[~body.index.isin(blank.union(repeated))]
    margin = next(at for at, name in enumerate(header) if cell_text(name))

    def without_footer(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[: min(_footer(rows, used, margin), default=len(rows))]

    body = without_footer(body)
    for at in body.columns[::-1] if len(body) <= _MOST_ROWS_WITH_SUBTOTALS else ():
        if totals := _subtotals(body, at, used):
            warn(f"These rows are totals of others, and are left out: {listing(totals)}.")
            body = without_footer(body.drop(totals))
    return body


def _rows_matching(body: pd.DataFrame, texts: Mapping[Any, str]) -> "pd.Index[Any]":
    """Return the rows in which each of these columns holds its given text."""
    rows = body.index
    for at, text in texts.items():
        column = body[at] if rows is body.index else body[at].loc[rows]
        cells = column.unique().tolist() if column.dtype.kind == "O" else []
        same = [cell for cell in cells if str(cell).strip(_PADDING) == text]
        rows = rows[column.isin(same) | (column.isna() & (not text))]
    return rows


def _footer(body: pd.DataFrame, used: Collection[int], margin: int) -> Iterator[int]:
    """Yield the last rows while each is a remark, alone at the margin, or the row of totals."""
    for at in reversed(range(max(len(body) - _FOOTER_ROWS, 1), len(body))):
        row = body.iloc[at].dropna()
        filled = [cell for cell in row if cell_text(cell)]
        texts = [cell for cell in filled if isinstance(cell, str) and _amount(cell) is None]
        is_alone = len(filled) == len(texts) == 1 and any(map(cell_text, row.loc[:margin]))
        is_remark = is_alone and not cell_text(texts[0]).isalnum()
        is_total = any(map(_TOTAL.search, texts)) and _adds_up(body[: at + 1], used)
        if not (is_remark or is_total):
            return
        yield at


def _subtotals(body: pd.DataFrame, label: Any, used: Collection[int]) -> list[int]:
    """Return the rows that a column calls totals, if they all are so in some column in use."""
    cells = body[label].unique().tolist() if body[label].dtype.kind == "O" else []
    named = [cell for cell in cells if isinstance(cell, str) and _TOTAL.search(cell)]
    marked = body[label].isin(named).to_numpy()
    summed = [_rows_summed(body[at], marked) for at in used] if named else []
    # Two numbers may add up to a third by chance.
    return body.index[marked].tolist() if sum(count for count in summed if count > 1) > 2 else []


def _rows_summed(column: "pd.Series[Any]", marked: Array) -> int:
    """Return the most values that a marked one sums, if each sums its group or the whole table."""
    values = np.array([_amount(cell) or 0 for cell in column], dtype=float)
    groups = np.cumsum(marked)[~marked]
    sums = np.bincount(groups, values[~marked], marked.sum() + 1)
    counts = np.bincount(groups, values[~marked] != 0, marked.sum() + 1)
    is_grand = np.isclose(values[marked], sums.sum(), rtol=1e-4, atol=0)
    for side in (slice(None, -1), slice(1, None)):
        if np.all(is_grand | np.isclose(values[marked], sums[side], rtol=1e-4, atol=0)):
            return int(counts.sum() if is_grand.any() else counts[side].max())
    return 0


def _adds_up(body: pd.DataFrame, used: Collection[int]) -> bool:
    """Return whether, in some column in use, the last cell is the sum of those above it."""
    is_last = np.arange(len(body)) == len(body) - 1
    columns = (body[at] for at in used if _amount(body[at].iloc[-1]))
    return any(_rows_summed(column, is_last) > 2 for column in columns)


def _amount(cell: object) -> float | None:
    """Return the number in a cell, with either decimal mark; None if there is none."""
    text = "" if pd.isna([cell])[0] else cell_text(cell)
    return parse_number(text, "," if parse_number(text, None) is None else ".")
