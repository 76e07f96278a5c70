"""`subset=`: a condition, in the formula's language, that chooses the rows to use."""

import ast
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.frames import Table
from statlr.errors import FormulaError, listing
from statlr.formula.evaluation.expression import Expression, resolve
from statlr.formula.factors import as_columns
from statlr.formula.parsing.operands import read_operand
from statlr.formula.parsing.tokens import tokens_of


def read_subset(
    text: object, columns: Collection[str], scope: Mapping[str, Any]
) -> Expression | None:
    if text is None:
        return None
    if not isinstance(text, str) or not text.strip():
        raise FormulaError(
            "subset= takes a condition as text, such as 'age >= 18'. To use a mask, add it to the "
            "data as a column, and name that."
        )
    return resolve(read_operand(text, tokens_of(text), columns), columns, scope, text)


def check_comparisons(condition: Expression, table: Table, ordinal: Collection[str]) -> None:
    """Refuse comparisons of words that would quietly choose other rows than were meant."""
    for node in ast.walk(condition.tree):
        match node:
            case ast.Compare(left, [operator], [right]):
                sides, is_inequality = (left, right), not isinstance(operator, ast.Eq | ast.NotEq)
            case ast.Call(ast.Name("_is_element"), [left, right]):
                sides, is_inequality = (left, right), False
            case _:
                continue
        fixed = [
            part for side in sides if not condition.reads_rows(side) for part in ast.walk(side)
        ]
        types = {
            type(part.value) for part in fixed if isinstance(part, ast.Constant | ast.Subscript)
        }
        is_number = types and types <= {int, float}
        for name in filter(None, map(condition.column_name, sides)):
            if is_inequality and name in ordinal and table[name].kind == "text":
                raise FormulaError(
                    f"subset= would order {name!r} by the alphabet. List its values with %in%."
                )
            labels = table[name].levels
            if is_number and labels and pd.isna(pd.to_numeric(labels, "coerce")).all():
                raise FormulaError(
                    f"subset= compares {name!r} with a number, but it holds {listing(labels)}."
                )


def in_subset(
    condition: Expression, table: Table, frequency: str | None, is_partition: bool
) -> tuple[Array, Array]:
    """Flag the rows that meet the condition, and those for which a missing value leaves it open.

    As in R, a summary such as `median(age)` is of all rows, before any is dropped.
    """
    weights = None
    if frequency is not None and table[frequency].kind == "number":
        weights = np.nan_to_num(table[frequency].values.astype(np.float64), posinf=0).clip(0)
    learned, value = condition.learn(table, weights)
    if is_partition and (learned.learned or not learned.row_wise):
        raise condition.not_for_partitions()
    column, *others = as_columns(value, condition.label, table)
    unknown = np.zeros(len(table), dtype=bool) if column.missing is None else column.missing
    is_logical = column.kind in ("boolean", "number") and not others
    if not (is_logical and np.isin(column.values[~unknown], (0, 1)).all()):
        raise FormulaError(
            f"subset={condition.operand.source!r} must be true or false in each row. Compare it with "
            "something, as in 'age >= 18'."
        )
    return (column.values == 1) & ~unknown, unknown
