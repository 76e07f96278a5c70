"""The value of one formula piece, as numbers or as codes into known levels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.design.builtins import Categorical, Counts
from statlr.design.columns import Column, Label, number_column, plain_label, read_column
from statlr.design.expression import Expression
from statlr.design.frames import Table
from statlr.errors import DataError, FormulaError, listing

MOST_COEFFICIENTS = 20_000
_NUMBER = re.compile(
    r"\s*[-+−<>]?[$€£]?\s?(\d+|\d{1,3}([ ,.']\d{3})+)?[.,]?\d*(?<=[\d.])(e[-+]?\d+)?\s?%?\s*", re.I
)
_PLAIN_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.I)
_LABELS_INSPECTED = 1000


@dataclass(frozen=True, eq=False)
class Factor:
    """A learned piece: categorical if it has levels, else `width` columns of numbers."""

    expression: Expression
    levels: tuple[Label, ...] | None = None
    width: int = 1

    @property
    def label(self) -> str:
        return self.expression.label

    def evaluate(self, table: Table) -> list[Array]:
        """Return the columns of numbers, or one array of codes with -1 for an unseen level."""
        return self._arrays(as_columns(self.expression.evaluate(table), self.label, table), table)

    def unseen_error(self, table: Table, unseen: Array) -> DataError:
        (column,) = as_columns(self.expression.evaluate(table), self.label, table)
        return DataError(
            f"{self.label!r} has {listing(column.take(unseen).coded().levels)}, first in "
            f"{table.row_label(unseen)}, which the fit never saw. It knows "
            f"{listing(self.levels or (), 20)}. To get NaN for such rows, pass unseen='nan'."
        )

    def _arrays(self, columns: Sequence[Column], table: Table) -> list[Array]:
        if self.levels is not None:
            column = columns[0] if columns[0].is_coded else columns[0].coded()
            check_defined(column, self.label, table)
            return [column.codes_in(self.levels)]
        if len(columns) != self.width:
            raise DataError(
                f"{self.label} gave {len(columns)} columns, not the {self.width} fitted."
            )
        return [numbers_of(column, self.label, table) for column in columns]


def learn_factor(
    expression: Expression, table: Table, weights: Array | None
) -> tuple[Factor, list[Array], Any]:
    """Return the factor that the fitted rows define, its arrays and any contrast it asks for."""
    expression, value = expression.learn(table, weights)
    label = expression.label
    columns = as_columns(value, label, table)
    declared = isinstance(value, Categorical)
    if not (declared or columns[0].is_coded):
        factor = Factor(expression, width=len(columns))
        return factor, factor._arrays(columns, table), None
    if len(columns) > 1:
        raise FormulaError(f"{label} has several columns, so it cannot be a factor.")
    column = columns[0] if columns[0].kind == "boolean" else columns[0].coded()
    if column.kind == "text" and not declared:
        _check_not_numbers(columns[0], label)
        check_distinct_labels(column.levels, label)
    if len(column.levels) > MOST_COEFFICIENTS:
        raise DataError(
            f"{label!r} has {len(column.levels):,} distinct values, and a model may have at most "
            f"{MOST_COEFFICIENTS:,} coefficients. If it identifies rows or groups, remove it from "
            "the formula, or name it in cluster= or in clogit's strata=."
        )
    factor = Factor(expression, ordered_levels(value, column.levels, label))
    return factor, factor._arrays([column], table), value.contrast if declared else None


def as_columns(value: Any, label: str, table: Table) -> list[Column]:
    """Return whatever an expression gave as columns."""
    if isinstance(value, Categorical):
        value = value.data
    if isinstance(value, Column):
        return [value]
    if isinstance(value, Counts):
        raise FormulaError("cbind() is for the outcome of logit only.")
    if np.ndim(value) not in (1, 2) or len(value) != len(table):
        raise FormulaError(f"{label} must give one value for each of the {len(table):,} rows.")
    if np.ndim(value) == 1:
        return [read_column(pd.Series(value), label)]
    try:
        matrix = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise FormulaError(f"{label} has several columns, so they must be numbers.") from error
    return [number_column(column) for column in np.ascontiguousarray(matrix.T)]


def numbers_of(column: Column, label: str, table: Table) -> Array:
    """Return a column's numbers, which must all be finite."""
    if column.kind == "other":
        raise DataError(
            f"{label!r} holds {column.values.dtype} values, such as {column.values[0]} in "
            f"{table.row_label(np.ones(1))}. Convert it to a number, such as years since a start "
            "date, or write C(...) for one level per value."
        )
    if column.kind not in ("number", "boolean"):
        raise DataError(f"{label!r} must hold numbers, but it has {listing(column.levels, 3)}.")
    if column.suspect:
        table.check_finite(column.values, label)
    check_defined(column, label, table)
    return np.asarray(column.values)


def check_defined(column: Column, label: str, table: Table) -> None:
    """Refuse a result that is missing although what it was computed from is not."""
    if column.missing is not None:
        raise DataError(
            f"{label} has no value in {table.row_label(column.missing)} "
            f"({column.missing.sum():,} in all). Change it to cover those rows, or remove them."
        )


def ordered_levels(value: Any, seen: tuple[Label, ...], label: str) -> tuple[Label, ...]:
    """Put the levels that occur in the order that `levels=` or `relevel` asks for."""
    if not isinstance(value, Categorical):
        return seen
    if value.levels is not None:
        seen = in_given_order(seen, value.levels, f"levels= in {label}")
    if value.first is not None:
        if value.first not in seen:
            raise DataError(f"{label}: {value.first!r} is not among {listing(seen)}.")
        seen = tuple(sorted(seen, key=lambda level: level != value.first))
    return seen


def in_given_order(seen: Sequence[Label], given: Sequence[Any], source: str) -> tuple[Label, ...]:
    position = {plain_label(level): at for at, level in enumerate(given)}
    if len(position) < len(given):
        raise DataError(f"{source} lists a value twice.")
    if unlisted := [level for level in seen if level not in position]:
        raise DataError(f"The data have {listing(unlisted)}, which {source} does not list.")
    return tuple(sorted(seen, key=position.__getitem__))


def check_distinct_labels(levels: Sequence[Label], label: str) -> None:
    """Refuse labels that differ only in letter case or outer spaces."""
    first_spelling: dict[str, Label] = {}
    for level in levels:
        other = first_spelling.setdefault(
            unicodedata.normalize("NFKC", str(level)).strip().casefold(), level
        )
        if other != level:
            raise DataError(
                f"{label!r} has the labels {other!r} and {level!r}, which differ only in case or "
                f"spaces. Make them the same or, if they do differ, make {label!r} a "
                f"categorical, or write C({label})."
            )


def _check_not_numbers(column: Column, label: str) -> None:
    labels = [str(level) for level in column.levels]
    inspected = labels[:: len(labels) // _LABELS_INSPECTED + 1]
    numeric = [text for text in inspected if _NUMBER.fullmatch(text) and re.search(r"\d", text)]
    if 2 * len(numeric) <= len(inspected):
        return
    offending = [text for text in labels if not _PLAIN_NUMBER.fullmatch(text)]
    cause = f"because of {listing(offending, 5)}" if offending else f"such as {listing(labels, 3)}"
    raise DataError(
        f"{label!r} looks like numbers but is stored as text, {cause}. Convert it with "
        f"pd.to_numeric, with missing values as NaN; or, if it is a factor, write C({label})."
    )
