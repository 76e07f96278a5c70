"""One piece of a formula, with its names resolved and what it learned from the fitted rows."""

import ast
import builtins as python_builtins
import copy
import re
import types
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.data.frames import Table
from statlr.errors import DataError, FormulaError, StatlrError, suggestion
from statlr.formula.builtins import FACTOR_MAKERS, NAMES, builtin
from statlr.formula.column_types import ColumnType
from statlr.formula.interpreter import OPERATORS, Run
from statlr.formula.pieces import TOO_DEEP, UNREADABLE, Piece
from statlr.formula.probe import is_row_wise, one_copy
from statlr.formula.syntax import (
    column_name,
    is_affine_in,
    last_name,
    outside_name,
    place_of,
    references,
    subject_of,
    tree_of,
)
from statlr.formula.tokens import pointing
from statlr.formula.transforms import MOST_BASIS_COLUMNS, Transform

# By a transform's place in the code: each partition's points and their weights.
Sketches = dict[str, list[tuple[Array, Array]]]
_STORABLE = (
    *(ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Call, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, *OPERATORS),
)
_HANDLE_MISSING = ("isna", "notna", "isnull", "notnull", "isnan", "fillna", "nan_to_num")
_STEPS = (
    *(*FACTOR_MAKERS, "cut", "digitize", "_is_element", "isin", "between", "_as_character"),
    *("floor", "ceil", "ceiling", "round", "trunc", "sign", "_as_integer"),
)
_WIDTH_ARGUMENTS = {"poly": "degree", **dict.fromkeys(("bs", "ns", "cr", "cc"), "df")}
_ROWS_PROBED = 2000
_MODULES = {"np": np, "numpy": np, "pd": pd}


@dataclass(frozen=True, eq=False)
class Expression:
    """A piece with its names resolved."""

    piece: Piece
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
        return self.piece.label

    @cached_property
    def is_column(self) -> bool:
        return column_name(tree_of(self.piece.code), self.columns) is not None

    @property
    def wraps_column(self) -> bool:
        """Whether this is a call on a bare column, as `C(race, Sum)` is."""
        call = tree_of(self.piece.code)
        return isinstance(call, ast.Call) and bool(
            call.args and column_name(call.args[0], self.columns)
        )

    @property
    def makes_text(self) -> bool:
        """Whether this is `as.character(...)`, whose labels may well look like numbers."""
        call = tree_of(self.piece.code)
        return isinstance(call, ast.Call) and last_name(call.func) == "_as_character"

    @property
    def is_affine(self) -> bool:
        """Whether this is one column, at most centred, scaled or multiplied by a number."""
        return len(self.columns) == 1 and is_affine_in(tree_of(self.piece.code), self.columns)

    @property
    def least_width(self) -> int:
        """How many columns it is sure to give: the df of a spline, or a polynomial's degree."""
        call = None if self.is_column else tree_of(self.piece.code)
        if not isinstance(call, ast.Call) or (name := last_name(call.func)) in self.captured:
            return 1
        named = [own.value for own in call.keywords if own.arg == _WIDTH_ARGUMENTS.get(str(name))]
        match [*named, *call.args[1:2]]:
            case [ast.Constant(value=int(width)), *_] if name in _WIDTH_ARGUMENTS:
                return width if 1 <= width <= MOST_BASIS_COLUMNS else 1
        return 1

    @property
    def _calls(self) -> list[ast.Call]:
        return [node for node in ast.walk(tree_of(self.piece.code)) if isinstance(node, ast.Call)]

    @cached_property
    def labelled(self) -> set[str | None]:
        """The columns whose values it takes as labels, so that values between them have no meaning."""
        makers = (call for call in self._calls if last_name(call.func) in FACTOR_MAKERS)
        return {column_name(own, self.columns) for call in makers for own in call.args}

    @cached_property
    def has_steps(self) -> bool:
        """Whether it compares, rounds or labels, so that a value's last digits can matter."""
        nodes = ast.walk(tree_of(self.piece.code))
        return any(isinstance(node, ast.Compare | ast.Mod | ast.FloorDiv) for node in nodes) or any(
            last_name(call.func) in _STEPS for call in self._calls
        )

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The columns in which a missing value drops the row: all that it does not test or fill."""
        if self.is_column:
            return self.columns
        handled = {
            name
            for call in self._calls
            for subject in _tested_or_filled(call, self.columns)
            for name, _ in references(subject, self.columns)
        }
        return tuple(name for name in self.columns if name not in handled)

    def stored_names(self) -> list[str]:
        """Return the caller's names that new data need, refusing what a stored model may not run."""
        if not self.row_wise:
            raise StatlrError(f"{self.label} depends on other rows, so it cannot be stored.")
        return list(dict.fromkeys(self._stored_names(tree_of(self.piece.code), called=False)))

    def _stored_names(self, node: ast.AST, called: bool) -> Iterator[str]:
        name = outside_name(node, self.columns, called)
        learned = self.learned.get(place_of(node), {}) if isinstance(node, ast.Call) else {}
        if name in self.captured and (callable(self.captured[str(name)]) or not called):
            yield str(name)
        elif (name and builtin(name) is not None) or "value" in learned:
            return
        elif name or not isinstance(node, _STORABLE):
            raise StatlrError(
                f"A stored model may not evaluate {ast.unparse(node)!r}, in {self.label}: only "
                "arithmetic, comparisons, the built-in transforms, NumPy's elementwise functions "
                "and functions passed to load(). Move it into a function of your own."
            )
        elif not column_name(node, self.columns):
            for child in ast.iter_child_nodes(node):
                yield from self._stored_names(
                    child, isinstance(node, ast.Call) and child is node.func
                )

    def learn(self, table: Table, weights: Array | None) -> tuple["Expression", Any]:
        """Evaluate on the fitted rows; return the expression with its state, and its value."""
        if self.is_column:
            return self, table[self.columns[0]]
        taught, value, _ = self._learn(table, weights)
        return taught, value

    def _learn(self, table: Table, weights: Array | None) -> tuple["Expression", Any, Run]:
        run = Run(self, table, weights, learning=True)
        value = run.result()
        own = Table({name: table[name] for name in self.columns}, table.index)
        types = self.types or {
            name: ColumnType.of(own[name], run.is_opaque) for name in own.columns
        }
        taught = replace(self, learned=run.learned, types=types)
        if run.mixes_rows or (run.is_opaque and not is_row_wise(taught.evaluate, own, value)):
            taught = replace(taught, row_wise=False)
            if weights is not None:
                with run.explained():
                    value = one_copy(run.repeated(weights).result(), weights.astype(np.intp))
                if value is None:
                    raise FormulaError(
                        f"{self.label} would differ among the rows that one frequency weight "
                        "stands for. Compute it as a column before fitting."
                    )
        return taught, value, run

    def sketches(self, table: Table, weights: Array | None) -> Sketches:
        """Reduce one partition to what each transform needs to learn from it."""
        if self.is_column:
            return {}
        # The rows that are sampled from a large frame may hold no two of one group.
        head = table.take(slice(_ROWS_PROBED))
        try:
            row_wise = self.learn(head, None)[0].row_wise
        except StatlrError:
            row_wise = True  # So few rows may lack a level, or be constant.
        if not row_wise:
            raise self.not_for_partitions()
        run, found = Run(self, table, weights, learning=False), {}
        for place, (call, transform) in self._transforms().items():
            inputs, known = run.inputs(transform, call)
            if transform.sketch is None or inputs[0].ndim > 1:
                raise self.not_for_partitions()
            is_empty = not len(inputs[0])
            found[place] = [] if is_empty else [transform.sketch(inputs[0], run.weights_of(known))]
        return found

    def taught_by(self, sketches: Sketches, examples: Table) -> "Expression":
        """Learn each transform from all partitions' sketches, refusing any other use of other rows."""
        if self.is_column:
            return self
        run = Run(self, examples, None, learning=True)
        for place, (call, transform) in self._transforms().items():
            with run.explained():
                points, weights = map(np.concatenate, zip(*sketches[place], strict=True))
                run.check_keywords(transform, call)
                run.teach(transform, call, [points], weights)
        taught, _, rest = replace(self, learned=run.learned)._learn(examples, None)
        if not taught.row_wise or run.summarised or rest.summarised:
            raise self.not_for_partitions()
        return taught

    def _transforms(self) -> dict[str, tuple[ast.Call, Transform]]:
        def within(root: ast.AST) -> dict[str, tuple[ast.Call, Transform]]:
            calls = (node for node in ast.walk(root) if isinstance(node, ast.Call))
            named = (
                (call, outside_name(call.func, self.columns, called=True) or "") for call in calls
            )
            return {
                place_of(call): (call, found)
                for call, name in named
                if not callable(self.captured.get(name))
                and isinstance(found := builtin(name), Transform)
            }

        found = within(tree_of(self.piece.code))
        if any(len(within(call)) > 1 for call, _ in found.values()):
            raise self.not_for_partitions()
        return found

    def not_for_partitions(self) -> FormulaError:
        return FormulaError(
            f"{self.label} cannot be learned across a Dask frame's partitions. Of what depends on "
            "other rows, use one of center, scale, poly or a spline. Write out any levels=, breaks "
            "or summary; or compute a column."
        )

    def evaluate(self, table: Table) -> Any:
        """Evaluate on any rows, with the state that was learned."""
        if self.is_column:
            return table[self.columns[0]]
        if not self.row_wise:
            raise DataError(
                f"{self.label} gives each row a value that depends on the other rows, so it cannot "
                "be applied to new or altered data. Compute it as a column before fitting."
            )
        return Run(self, table, None, learning=False).result()


def _tested_or_filled(call: ast.Call, columns: Collection[str]) -> list[ast.AST]:
    """Return the parts of a call in which it gives a missing value a meaning."""
    name = last_name(call.func)
    if name in ("pmin", "pmax"):
        skips = any(ast.unparse(own.value) in ("TRUE", "T", "True") for own in call.keywords)
        return [*call.args] if skips else []
    return [subject_of(call, columns)] if name in _HANDLE_MISSING else []


def resolve(
    piece: Piece, columns: Collection[str], scope: Mapping[str, Any], formula: str
) -> Expression:
    """Find each name of a piece among the columns, the built-ins and the caller's names."""
    if piece.code in columns:
        return Expression(piece, (piece.code,))
    used: dict[str, None] = {}
    captured = {}
    tree, names = _checked_syntax(piece, columns, formula)
    called = [last_name(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for name, is_column in dict.fromkeys(names):
        is_value = names.count((name, False)) > called.count(name) if name in scope else False
        if is_column and name in columns:
            used[name] = None
        elif not is_column and (found := _find_outside(name, scope, is_value)) is not None:
            captured[name] = found
        elif is_column or builtin(name) is None:
            raise _unknown(name, [*columns, *NAMES], formula)
    if not used:
        name = next(iter(captured), piece.source)
        raise _unknown(name, columns, formula)
    return Expression(piece, tuple(used), captured)


def _unknown(name: str, known: Collection[str], formula: str) -> FormulaError:
    found = re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", formula)
    message = f"The data have no column {name!r}.{suggestion(name, known)}"
    if found and formula[found.end() :].lstrip().startswith("("):
        hint = (
            f" Use the {name}= keyword."
            if name in ("strata", "cluster")
            else suggestion(name, NAMES)
        )
        message = f"There is no function {name!r}.{hint}"
    return pointing(formula, *found.span(), message) if found else FormulaError(message)


def _checked_syntax(
    piece: Piece, columns: Collection[str], formula: str
) -> tuple[ast.expr, list[tuple[str, bool]]]:
    try:
        tree = tree_of(piece.code)
        return tree, list(references(tree, columns))
    except (RecursionError, MemoryError):
        raise FormulaError(TOO_DEEP) from None
    except (SyntaxError, ValueError):
        start = max(formula.find(piece.source), 0)
        raise pointing(formula, start, start + len(piece.source), UNREADABLE) from None


def _find_outside(name: str, scope: Mapping[str, Any], is_value: bool) -> Any:
    """Return the caller's object of this name, unless the built-in meaning should win."""
    root, *members = [name] if name in scope else name.split(".")
    found = scope.get(root, _MODULES.get(root, vars(python_builtins).get(root)))
    for member in members:
        found = getattr(found, member, None)
    # As in R, the caller's own `T` or `pi` hides the built-in, but a number hides no function.
    is_code = callable(found) or isinstance(found, types.ModuleType)
    if builtin(name) is not None and (is_code or not is_value):
        library = str(getattr(found, "__module__", "")).partition(".")[0]
        written = (found, getattr(found, "func", None), callable(found) and type(found).__call__)
        is_own = any(isinstance(own, types.FunctionType) for own in written)
        return found if is_own and library not in ("patsy", "numpy") else None
    return found if is_code else copy.deepcopy(found)
