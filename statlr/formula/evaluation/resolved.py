"""An operand of a formula whose names are resolved, and what its code shows without being run."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from statlr.caching import cached_property
from statlr.errors import FormulaError
from statlr.formula.evaluation.column_types import ColumnType
from statlr.formula.evaluation.syntax_tree import (
    calls_in,
    column_name,
    external_name,
    is_affine_in,
    last_name,
    references,
    subject_of,
    tree_of,
)
from statlr.formula.functions.builtins import FACTOR_MAKERS
from statlr.formula.functions.transforms import MOST_BASIS_COLUMNS
from statlr.formula.parsing.operands import Operand

_HANDLE_MISSING = ("isna", "notna", "isnull", "notnull", "isnan", "fillna", "nan_to_num")
_STEP_FUNCTIONS = (
    *(*FACTOR_MAKERS, "cut", "digitize", "_is_element", "isin", "between", "_as_character"),
    *("floor", "ceil", "ceiling", "round", "trunc", "sign", "_as_integer"),
)
_WIDTH_ARGUMENTS = {"poly": "degree", **dict.fromkeys(("bs", "ns", "cr", "cc"), "df")}


@dataclass(frozen=True, eq=False)
class ResolvedOperand:
    """An operand, with the columns and objects that its names stand for, and its learned state."""

    operand: Operand
    columns: tuple[str, ...]
    # The caller's functions and constants, by the name that the formula uses.
    captured: Mapping[str, Any] = field(default_factory=dict)
    # What each call learned, by its place in the code.
    learned: Mapping[str, Any] = field(default_factory=dict)
    # False when a row's value depends on other rows, so that it has no meaning on new data.
    row_wise: bool = True
    # What each column was in the fitted rows.
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    # False in a model of format version 1, which held single precision against thresholds as it was.
    as_written: bool = True

    @property
    def label(self) -> str:
        return self.operand.label

    @property
    def tree(self) -> ast.expr:
        return tree_of(self.operand.code)

    @cached_property
    def is_column(self) -> bool:
        return column_name(self.tree, self.columns) is not None

    @property
    def wraps_column(self) -> bool:
        """Whether this is a call on a bare column, as `C(race, Sum)` is."""
        arguments = self.tree.args if isinstance(self.tree, ast.Call) else []
        return bool(arguments and column_name(arguments[0], self.columns))

    @property
    def makes_text(self) -> bool:
        """Whether this is `as.character(...)`, whose labels may well look like numbers."""
        return isinstance(self.tree, ast.Call) and last_name(self.tree.func) == "_as_character"

    @property
    def is_affine(self) -> bool:
        """Whether this is one column, at most centred, scaled or multiplied by a number."""
        return len(self.columns) == 1 and is_affine_in(self.tree, self.columns)

    @property
    def least_width(self) -> int:
        """How many columns it is sure to give: the df of a spline, or a polynomial's degree."""
        call = None if self.is_column else self.tree
        if not isinstance(call, ast.Call) or (name := last_name(call.func)) in self.captured:
            return 1
        named = [
            word.value for word in call.keywords if word.arg == _WIDTH_ARGUMENTS.get(str(name))
        ]
        match [*named, *call.args[1:2]]:
            case [ast.Constant(value=int(width)), *_] if name in _WIDTH_ARGUMENTS:
                return width if 1 <= width <= MOST_BASIS_COLUMNS else 1
        return 1

    @cached_property
    def labelled(self) -> set[str | None]:
        """The columns whose values it takes as labels, so that values between them have no meaning."""
        makers = (call for call in calls_in(self.tree) if last_name(call.func) in FACTOR_MAKERS)
        return {column_name(argument, self.columns) for call in makers for argument in call.args}

    @cached_property
    def has_steps(self) -> bool:
        """Whether it compares, rounds or labels, so that a value's last digits can matter."""
        return any(
            isinstance(node, ast.Compare | ast.Mod | ast.FloorDiv)
            or (isinstance(node, ast.Call) and last_name(node.func) in _STEP_FUNCTIONS)
            for node in ast.walk(self.tree)
        )

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The columns in which a missing value drops the row: all that it does not test or fill."""
        if self.is_column:
            return self.columns
        handled = {
            name
            for call in calls_in(self.tree)
            for subject in _tested_or_filled(call, self.columns)
            for name, _ in references(subject, self.columns)
        }
        return tuple(name for name in self.columns if name not in handled)

    def builtin_name(self, call: ast.Call) -> str:
        """Return the name that a call uses, or "" if it calls a method or the caller's function."""
        name = external_name(call.func, self.columns, called=True) or ""
        return "" if callable(self.captured.get(name)) else name

    def not_for_partitions(self) -> FormulaError:
        return FormulaError(
            f"{self.label} cannot be learned across a Dask frame's partitions. Of what depends on "
            "other rows, use one of center, scale, poly or a spline. Write out any levels=, breaks "
            "or summary; or compute a column."
        )


def _tested_or_filled(call: ast.Call, columns: Collection[str]) -> list[ast.AST]:
    """Return the parts of a call in which it gives a missing value a meaning."""
    name = last_name(call.func)
    if name in ("pmin", "pmax"):
        skips = any(ast.unparse(word.value) in ("TRUE", "T", "True") for word in call.keywords)
        return [*call.args] if skips else []
    return [subject_of(call, columns)] if name in _HANDLE_MISSING else []
