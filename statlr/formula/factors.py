"""The value of one operand of a formula, as numbers or as codes into known levels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.columns import Column, Label, number_column, read_column
from statlr.data.frames import Table
from statlr.errors import DataError, FormulaError, listing
from statlr.formula.evaluation.expression import Expression
from statlr.formula.evaluation.interpreter import UnseenLevel
from statlr.formula.functions.builtins import Counts
from statlr.formula.functions.levels import DeclaredFactor, levels_of, unwrapped
from statlr.formula.limits import MOST_COEFFICIENTS

_NUMBER = re.compile(
    r"\s*[-+−<>]?[$€£]?\s?(\d+|\d{1,3}([ ,.']\d{3})+)?[.,]?\d*(?<=[\d.])(e[-+]?\d+)?\s?%?\s*", re.I
)
_PLAIN_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.I)
_LABELS_INSPECTED = 1000


@dataclass(frozen=True, eq=False)
class Factor:
    """One of the things that a term multiplies together, with what it learned from the fitted rows.

    As in patsy, it may be categorical, with `levels`, or else `width` columns of numbers.
    """

    expression: Expression
    levels: tuple[Label, ...] | None = None
    width: int = 1

    @property
    def label(self) -> str:
        return self.expression.label

    def evaluate(self, table: Table) -> list[Array]:
        """Return the columns of numbers, or one array of codes. An unseen level is NaN, or -1."""
        try:
            value = self.expression.evaluate(table)
        except UnseenLevel as error:
            blank = np.nan if self.levels is None else -1
            arrays = [np.full(len(table), blank) for _ in range(self.width)]
            if len(seen := np.flatnonzero(~error.rows)):
                for array, values in zip(arrays, self.evaluate(table.take(seen)), strict=True):
                    array[seen] = values
            return arrays
        return self._arrays(as_columns(value, self.label, table), table)

    def unseen(self, arrays: list[Array]) -> Array | None:
        """Flag the rows that have a level which the fit never saw, if any do."""
        if self.levels is not None:
            return arrays[0] < 0 if arrays[0].min(initial=0) < 0 else None
        if self.expression.is_column or not (rows := np.isnan(arrays[0])).any():
            return None
        return np.asarray(rows)

    def unseen_error(self, table: Table, unseen: Array) -> DataError:
        advice = "To get NaN for such rows, pass unseen='nan'."
        try:
            value = self.expression.evaluate(table)
        except UnseenLevel as error:
            return DataError(f"{error} {advice}")
        (column,) = as_columns(value, self.label, table)
        return DataError(
            f"{self.label!r} has {listing(column.take(unseen).coded().levels)}, first in "
            f"{table.row_label(unseen)}, which the fit never saw. It knows "
            f"{listing(self.levels or (), 20)}. {advice}"
        )

    def _arrays(self, columns: Sequence[Column], table: Table) -> list[Array]:
        if self.levels is not None:
            column = columns[0] if columns[0].is_coded else columns[0].coded()
            check_defined(column, self.label, table)
            return [column.codes_in(self.levels)]
        if len(columns) != self.width:
            given = len(columns)
            raise DataError(f"{self.label} gave {given} columns, not the {self.width} fitted.")
        return [numbers_of(column, self.label, table) for column in columns]


def learn_factor(
    expression: Expression, table: Table, weights: Array | None
) -> tuple[Factor, list[Array], Any]:
    """Return the factor that the fitted rows define, its arrays and any contrast it asks for."""
    expression, value = expression.learn(table, weights)
    label = expression.label
    columns = as_columns(value, label, table)
    declared = isinstance(value, DeclaredFactor)
    if not (declared or columns[0].is_coded):
        factor = Factor(expression, width=len(columns))
        return factor, factor._arrays(columns, table), None
    if len(columns) > 1:
        raise FormulaError(f"{label} has several columns, so it cannot be a factor.")
    column = columns[0] if columns[0].kind == "boolean" else columns[0].coded()
    if column.kind == "text" and not (declared or expression.makes_text):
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
    if isinstance(value := unwrapped(value), Column):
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
    if column.may_be_extreme:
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
    if not isinstance(value, DeclaredFactor) or (value.levels is None and not value.references):
        return seen
    occurring = set(seen)
    levels = levels_of(value, seen, label)
    if value.references and levels[0] not in occurring:
        raise DataError(f"{label}: {levels[0]!r} is not among {listing(seen)}.")
    return tuple(level for level in levels if level in occurring)


def check_distinct_labels(levels: Sequence[Label], label: str) -> None:
    """Refuse labels that differ only in letter case or outer spaces."""
    first_spelling: dict[str, Label] = {}
    for level in levels:
        folded = unicodedata.normalize("NFKC", str(level)).strip().casefold()
        if (other := first_spelling.setdefault(folded, level)) != level:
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
