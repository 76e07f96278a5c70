"""What a term's columns were when it was fitted, so that new data are read the same way."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statlr.data.columns import Column, ColumnKind, Label, number_column
from statlr.errors import DataError
from statlr.formula.functions.levels import UnseenLabels

CONTENTS = {
    **dict.fromkeys(("integer", "number", "single"), "numbers"),
    "boolean": "truth values",
    "text": "text",
    "category": "categories",
    "ordered": "ordered categories",
    "other": "dates or times",
}


class ColumnType(NamedTuple):
    kind: str  # a column's kind, "integer", or "single" for single precision
    levels: tuple[Label, ...] = ()
    # Set when the caller's own code reads the categories, and so may rely on their places.
    closed: bool = False

    @classmethod
    def of(cls, column: Column, closed: bool) -> "ColumnType":
        if column.kind in ("category", "ordered"):
            return cls(column.kind, column.levels, closed)
        if column.kind == "number" and column.values.dtype == np.float32:
            return cls("single")
        is_whole = column.kind == "number" and column.values.dtype.kind in "iu"
        return cls("integer" if is_whole else column.kind)

    def conform(self, column: Column, name: str) -> Column:
        """Return a column of any type as this one, matching categories by label."""
        if self.kind in ("category", "ordered"):
            return self._categories(column if column.is_coded else column.coded())
        if CONTENTS[self.kind] == "numbers" and column.kind == "number":
            return self._numbers(column)
        if self.kind == column.kind:
            return column
        coded = column.coded()
        if self.kind == "text" and all(isinstance(label, str) for label in coded.levels):
            return replace(coded, kind="text")
        if self.kind == "boolean" and set(coded.levels) <= {False, True}:
            return Column(coded.codes_in((False, True)), "boolean", (False, True), coded.missing)
        if CONTENTS[self.kind] == "numbers" and not any(isinstance(v, str) for v in coded.levels):
            values = np.array([*coded.levels, np.nan], dtype=np.float64)[coded.values]
            return self._numbers(number_column(values))
        if not coded.levels:
            return column
        raise DataError(
            f"{name!r} held {CONTENTS[self.kind]} when the model was fitted, but here it holds "
            f"{CONTENTS[column.kind]}, such as {coded.levels[-1]!r}. Convert it."
        )

    def _numbers(self, column: Column) -> Column:
        values = column.values
        if (values.dtype.kind in "iu") == (self.kind == "integer"):
            return column
        with np.errstate(invalid="ignore"):
            converted = values.astype(np.int64 if self.kind == "integer" else np.float64)
        # Long identifiers and fractions stay as they are.
        is_same = np.array_equal(converted, values) and np.abs(values).max(initial=0) < 2**53
        return replace(column, values=converted) if is_same else column

    def _categories(self, column: Column) -> Column:
        levels, codes = self.levels, column.codes_in(self.levels)
        if codes.min(initial=0) < 0:
            levels += column.take(codes < 0).coded().levels
            codes = column.codes_in(levels)
        if self.closed and len(levels) > len(self.levels):
            raise UnseenLabels(column.to_series(), codes >= len(self.levels), self.levels)
        kind: ColumnKind = "ordered" if self.kind == "ordered" else "category"
        return Column(codes, kind, levels, column.missing)
