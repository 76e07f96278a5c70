"""An operand of a formula whose names are resolved, and what its code shows without being run."""

import ast
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from statlr.caching import cached_property
from statlr.errors import FormulaError
from statlr.formula.evaluation.column_types import ColumnType
from statlr.formula.functions.builtins import FACTOR_MAKERS
from statlr.formula.functions.transforms import MOST_BASIS_COLUMNS
from statlr.formula.parsing.operands import Operand

_AFFINE = ("I", "center", "standardize", "scale", "_as_numeric", "_as_double")
_HANDLE_MISSING = ("isna", "notna", "isnull", "notnull", "isnan", "fillna", "nan_to_num")
_STEP_OPERATORS = (ast.Compare, ast.Mod, ast.FloorDiv)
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
        return self.column_name(self.tree) is not None

    @property
    def wraps_column(self) -> bool:
        """Whether this is a call on a bare column, as `C(race, Sum)` is."""
        arguments = self.tree.args if isinstance(self.tree, ast.Call) else []
        return bool(arguments and self.column_name(arguments[0]))

    @property
    def makes_text(self) -> bool:
        """Whether this is `as.character(...)`, whose labels may well look like numbers."""
        return isinstance(self.tree, ast.Call) and last_name(self.tree.func) == "_as_character"

    @property
    def is_affine(self) -> bool:
        """Whether this is one column, at most centred, scaled or multiplied by a number."""
        return len(self.columns) == 1 and self.column_name(_unscaled(self.tree)) is not None

    @property
    def least_width(self) -> int:
        """How many columns it is sure to give: the df of a spline, or a polynomial's degree."""
        call = self.tree
        if not isinstance(call, ast.Call) or (name := str(last_name(call.func))) in self.captured:
            return 1
        named = [word.value for word in call.keywords if word.arg == _WIDTH_ARGUMENTS.get(name)]
        match [*named, *call.args[1:2]]:
            case [ast.Constant(value=int(width)), *_] if name in _WIDTH_ARGUMENTS:
                return width if 1 <= width <= MOST_BASIS_COLUMNS else 1
        return 1

    @cached_property
    def labelled(self) -> set[str | None]:
        """The columns whose values it takes as labels, so that values between them have no meaning."""
        makers = (call for call in calls_in(self.tree) if last_name(call.func) in FACTOR_MAKERS)
        return {self.column_name(argument) for call in makers for argument in call.args}

    @cached_property
    def has_steps(self) -> bool:
        """Whether it compares, rounds or labels, so that a value's last digits can matter."""
        if any(last_name(call.func) in _STEP_FUNCTIONS for call in calls_in(self.tree)):
            return True
        return any(isinstance(node, _STEP_OPERATORS) for node in ast.walk(self.tree))

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The columns in which a missing value drops the row: all that it does not test or fill."""
        if self.is_column:
            return self.columns
        parts = (part for call in calls_in(self.tree) for part in self._tested_or_filled(call))
        handled = {name for part in parts for name, _ in self.references(part)}
        return tuple(name for name in self.columns if name not in handled)

    def _tested_or_filled(self, call: ast.Call) -> list[ast.expr]:
        """Return the parts of a call in which it gives a missing value a meaning."""
        name = last_name(call.func)
        if name in ("pmin", "pmax"):
            skips = any(ast.unparse(word.value) in ("TRUE", "T", "True") for word in call.keywords)
            return call.args if skips else []
        if name not in _HANDLE_MISSING:
            return []
        is_method = not self.external_name(call.func, called=True)
        return [call.func] if is_method else call.args[:1]

    def column_name(self, node: ast.AST) -> str | None:
        """Return the column that a node names, plainly or as `Q("name")`; otherwise None."""
        match node:
            case ast.Name(id=name) if name in self.columns:
                return name
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
                return str(name)
        return None

    def external_name(self, node: ast.AST, called: bool) -> str | None:
        """Return the dotted name of a function or constant; a called name is never a column."""
        name = _dotted(node)
        if name and (name.partition(".")[0] not in self.columns or (called and "." not in name)):
            return name
        return None

    def references(self, node: ast.AST, called: bool = False) -> Iterator[tuple[str, bool]]:
        """Yield each name in a tree, and whether it stands for a column."""
        if name := self.external_name(node, called):
            yield name, False
        elif name := self.column_name(node):
            yield name, True
        else:
            for child in ast.iter_child_nodes(node):
                yield from self.references(child, child is getattr(node, "func", None))

    def reads_rows(self, node: ast.AST) -> bool:
        """Return whether a tree refers to any column."""
        return any(is_column for _, is_column in self.references(node))

    def learned_at(self, node: ast.AST) -> Any:
        return self.learned.get(state_key(node), {}) if isinstance(node, ast.Call) else {}

    def evaluated(self, node: ast.AST, called: bool = False) -> Iterator[tuple[ast.AST, bool]]:
        """Yield the nodes that new rows evaluate, except columns, each with whether it is called."""
        if self.column_name(node) and not called:
            return
        yield node, called
        if not (self.external_name(node, called) or "value" in self.learned_at(node)):
            for child in ast.iter_child_nodes(node):
                yield from self.evaluated(child, child is getattr(node, "func", None))

    def builtin_name(self, call: ast.Call) -> str:
        """Return the name that a call uses, or "" if it calls a method or the caller's function."""
        name = self.external_name(call.func, called=True) or ""
        return "" if callable(self.captured.get(name)) else name

    def not_for_partitions(self) -> FormulaError:
        return FormulaError(
            f"{self.label} cannot be learned across a Dask frame's partitions. Of what depends on "
            "other rows, use one of center, scale, poly or a spline. Write out any levels=, breaks "
            "or summary; or compute a column."
        )


@functools.lru_cache(maxsize=4096)
def tree_of(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def state_key(call: ast.Call) -> str:
    """Return the key under which a call's learned state is stored: its position in the code."""
    return f"{call.col_offset}:{call.end_col_offset}"


def last_name(function: ast.expr) -> str | None:
    """Return the name of a function or method, without its module or owner."""
    return getattr(function, "attr", None) or getattr(function, "id", None)


def calls_in(root: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(root) if isinstance(node, ast.Call)]


def _dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and (base := _dotted(node.value)):
        return f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _unscaled(node: ast.AST) -> ast.AST:
    """Return what is left of a node without the calls and numbers that shift and scale it."""
    match node:
        case ast.Call(func=ast.Name(id=name), args=[inner, *_]) if name in _AFFINE:
            return _unscaled(inner)
        case ast.BinOp(inner, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), ast.Constant()):
            return _unscaled(inner)
    return node
