"""One piece of a formula, evaluated on rows.

Expressions are interpreted from their syntax tree, never passed to `eval`. That lets each call
keep what it learned from the fitted rows, and lets a stored model run nothing but known functions.
"""

import ast
import builtins as python_builtins
import copy
import functools
import operator
import re
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.design.builtins import NAMES, Categorical, builtin
from statlr.design.formula import Piece, pointing
from statlr.design.frames import Table
from statlr.design.transforms import Transform
from statlr.errors import DataError, FormulaError, StatlrError, suggestion

# By a transform's place in the code: each partition's points and their weights.
Sketches = dict[str, list[tuple[Array, Array]]]
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: lambda a, b: np.multiply(np.multiply(a, 1.0), b),
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: np.logical_not,
    ast.Invert: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda a, b: pd.Series(a).isin(b),
    ast.NotIn: lambda a, b: ~pd.Series(a).isin(b),
}
_STORABLE = (
    *(ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Call, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, *_OPERATORS),
)
_HANDLE_MISSING = ("isna", "notna", "isnull", "notnull", "isnan", "fillna", "nan_to_num")
_MODULES = {"np": np, "numpy": np, "pd": pd}
_MOST_REPEATED_ROWS = 20_000_000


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

    @property
    def label(self) -> str:
        return self.piece.label

    @cached_property
    def is_column(self) -> bool:
        return _column_name(_syntax(self.piece.code), self.columns) is not None

    @property
    def wraps_column(self) -> bool:
        """Whether this is a call on a bare column, as `C(race, Sum)` is."""
        call = _syntax(self.piece.code)
        return isinstance(call, ast.Call) and bool(
            call.args and _column_name(call.args[0], self.columns)
        )

    @property
    def is_affine(self) -> bool:
        """Whether this is one column, at most centred, scaled or multiplied by a number."""
        return len(self.columns) == 1 and _is_affine(_syntax(self.piece.code), self.columns)

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The columns in which a missing value drops the row: all that it does not test or fill."""
        if self.is_column:
            return self.columns
        handled = {
            name
            for node in ast.walk(_syntax(self.piece.code))
            if isinstance(node, ast.Call) and _last_name(node.func) in _HANDLE_MISSING
            for name, _ in _references(_subject(node, self.columns), self.columns)
        }
        return tuple(name for name in self.columns if name not in handled)

    def stored_names(self) -> list[str]:
        """Return the caller's names that new data need, refusing what a stored model may not run."""
        if not self.row_wise:
            raise StatlrError(f"{self.label} depends on other rows, so it cannot be stored.")
        return list(dict.fromkeys(self._stored_names(_syntax(self.piece.code), called=False)))

    def _stored_names(self, node: ast.AST, called: bool) -> Iterator[str]:
        name = _outside_name(node, self.columns, called)
        learned = self.learned.get(_place(node), {}) if isinstance(node, ast.Call) else {}
        if name in self.captured:
            yield str(name)
        elif (name and builtin(name) is not None) or "value" in learned:
            return
        elif name or not isinstance(node, _STORABLE):
            raise StatlrError(
                f"A stored model may not evaluate {ast.unparse(node)!r}, in {self.label}: only "
                "arithmetic, comparisons, the built-in transforms, NumPy's elementwise functions "
                "and functions passed to load(). Move it into a function of your own."
            )
        elif not _column_name(node, self.columns):
            for child in ast.iter_child_nodes(node):
                yield from self._stored_names(
                    child, isinstance(node, ast.Call) and child is node.func
                )

    def learn(self, table: Table, weights: Array | None) -> tuple["Expression", Any]:
        """Evaluate on the fitted rows; return the expression with its state, and its value."""
        if self.is_column:
            return self, table[self.columns[0]]
        run = _Run(self, table, weights, learning=True)
        value = run.result()
        taught = replace(self, learned=run.learned)
        if run.called_foreign and len(table) > 1:
            taught = replace(taught, row_wise=_is_row_wise(taught, table, value))
        return taught, value

    def sketches(self, table: Table, weights: Array | None) -> Sketches:
        """Reduce one partition to what each transform needs to learn from it."""
        if self.is_column:
            return {}
        run, found = _Run(self, table, weights, learning=False), {}
        for place, (call, transform) in self._transforms().items():
            inputs = run.inputs(transform, call)
            if transform.sketch is None or inputs[0].ndim > 1:
                raise self._not_for_partitions()
            found[place] = [transform.sketch(inputs[0], weights)]
        return found

    def taught_by(self, sketches: Sketches, examples: Table) -> "Expression":
        """Learn each transform from all partitions' sketches, refusing any other use of other rows."""
        run = _Run(self, examples, None, learning=True)
        for place, (call, transform) in ({} if self.is_column else self._transforms()).items():
            points, weights = map(np.concatenate, zip(*sketches[place], strict=True))
            with run.explained():
                run.teach(transform, call, [points], weights)
        taught = replace(self, learned=run.learned).learn(examples, None)[0]
        if not taught.row_wise or taught.learned.keys() != run.learned.keys():
            raise self._not_for_partitions()
        return taught

    def _transforms(self) -> dict[str, tuple[ast.Call, Transform]]:
        def within(root: ast.AST) -> dict[str, tuple[ast.Call, Transform]]:
            calls = (node for node in ast.walk(root) if isinstance(node, ast.Call))
            named = (
                (call, _outside_name(call.func, self.columns, called=True) or "") for call in calls
            )
            return {
                _place(call): (call, found)
                for call, name in named
                if name not in self.captured and isinstance(found := builtin(name), Transform)
            }

        found = within(_syntax(self.piece.code))
        if any(len(within(call)) > 1 for call, _ in found.values()):
            raise self._not_for_partitions()
        return found

    def _not_for_partitions(self) -> FormulaError:
        return FormulaError(
            f"{self.label} cannot be learned across a Dask frame's partitions. Of what depends on "
            "other rows, use one of center, standardize, poly or a spline; or compute a column."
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
        return _Run(self, table, None, learning=False).result()


def resolve(
    piece: Piece, columns: Collection[str], scope: Mapping[str, Any], formula: str
) -> Expression:
    """Find each name of a piece among the columns, the built-ins and the caller's names."""
    if piece.code in columns:
        return Expression(piece, (piece.code,))
    used: dict[str, None] = {}
    captured = {}
    for name, is_column in _references(_checked_syntax(piece, formula), columns):
        if is_column and name in columns:
            used[name] = None
        elif not is_column and (found := _find_outside(name, scope)) is not None:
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


@functools.lru_cache(maxsize=4096)
def _syntax(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def _checked_syntax(piece: Piece, formula: str) -> ast.expr:
    try:
        return _syntax(piece.code)
    except (SyntaxError, ValueError, RecursionError):
        start = max(formula.find(piece.source), 0)
        message = "This cannot be read. Put a name with spaces or a reserved word in `backticks`."
        raise pointing(formula, start, start + len(piece.source), message) from None


def _place(call: ast.Call) -> str:
    return f"{call.col_offset}:{call.end_col_offset}"


def _last_name(function: ast.expr) -> str | None:
    return getattr(function, "attr", None) or getattr(function, "id", None)


def _subject(call: ast.Call, columns: Collection[str]) -> ast.AST:
    """Return what a call acts on: a method's owner, or a function's first argument."""
    is_method = not _outside_name(call.func, columns, called=True)
    return call.func if is_method or not call.args else call.args[0]


def _dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and (base := _dotted(node.value)):
        return f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _column_name(node: ast.AST, columns: Collection[str]) -> str | None:
    match node:
        case ast.Name(id=name) if name in columns:
            return name
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
            return str(name)
    return None


def _is_affine(node: ast.AST, columns: Collection[str]) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="I" | "center" | "standardize" | "scale"), args=[inner, *_]):
            return _is_affine(inner, columns)
        case ast.BinOp(
            left=inner, op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right=ast.Constant()
        ):
            return _is_affine(inner, columns)
    return _column_name(node, columns) is not None


def _outside_name(node: ast.AST, columns: Collection[str], called: bool) -> str | None:
    """Return the dotted name of a function or constant; a called name is never a column."""
    name = _dotted(node)
    if name and (name.partition(".")[0] not in columns or (called and "." not in name)):
        return name
    return None


def _references(
    node: ast.AST, columns: Collection[str], called: bool = False
) -> Iterator[tuple[str, bool]]:
    """Yield each name in a tree, and whether it stands for a column."""
    if name := _outside_name(node, columns, called):
        yield name, False
    elif name := _column_name(node, columns):
        yield name, True
    else:
        for child in ast.iter_child_nodes(node):
            yield from _references(
                child, columns, isinstance(node, ast.Call) and child is node.func
            )


def _find_outside(name: str, scope: Mapping[str, Any]) -> Any:
    """Return the caller's object of this name, unless the built-in meaning should win."""
    root, *members = [name] if name in scope else name.split(".")
    found = scope.get(root, _MODULES.get(root, vars(python_builtins).get(root)))
    for member in members:
        found = getattr(found, member, None)
    if builtin(name) is not None:
        library = str(getattr(found, "__module__", "")).partition(".")[0]
        is_own = isinstance(found, types.FunctionType) and library not in ("patsy", "numpy")
        return found if is_own else None
    return found if callable(found) or isinstance(found, types.ModuleType) else copy.deepcopy(found)


def _is_row_wise(expression: Expression, table: Table, value: Any) -> bool:
    """Check that the first and last few rows, taken alone, get the values they got among all."""
    count = min(len(table) // 2, 50)
    for rows in (slice(0, count), slice(len(table) - count, len(table))):
        try:
            alone = expression.evaluate(table.take(rows))
        except StatlrError:
            return False
        part, whole = (
            np.asarray(v.data if isinstance(v, Categorical) else v) for v in (alone, value)
        )
        if whole.ndim == 0 or len(whole) != len(table):
            return True
        if part.shape != whole[rows].shape:
            return False
        if part.dtype.kind == "f" and whole.dtype.kind == "f":
            if not np.allclose(part, whole[rows], rtol=1e-9, atol=0, equal_nan=True):
                return False
        elif not np.array_equal(part.astype(str), whole[rows].astype(str)):
            return False
    return True


class _Run:
    """One evaluation of an expression on one table."""

    def __init__(
        self, expression: Expression, table: Table, weights: Array | None, *, learning: bool
    ) -> None:
        self.expression = expression
        self.table = table
        self.weights = weights
        self.learning = learning
        self.learned = dict(expression.learned)
        self.called_foreign = False

    def result(self) -> Any:
        with self.explained():
            return self.value(_syntax(self.expression.piece.code))

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except StatlrError:
            raise
        except Exception as error:
            text = [name for name in self.expression.columns if self.table[name].kind == "text"]
            hint = f" Column {text[0]!r} holds text." if text else ""
            kind = FormulaError if self.learning else DataError
            raise kind(f"{self.expression.label} cannot be computed: {error}.{hint}") from error

    def value(self, node: ast.AST, called: bool = False) -> Any:
        columns = self.expression.columns
        if name := _outside_name(node, columns, called):
            return self.outside(name)
        if name := _column_name(node, columns):
            return self.table[name].to_series()
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self.value(item) for item in items]
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](self.number(left), self.number(right))
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](self.number(operand))
            case ast.BoolOp(op=op, values=operands):
                return functools.reduce(_OPERATORS[type(op)], map(self.value, operands))
            case ast.Compare(left=left, ops=ops, comparators=rights):
                sides = [self.value(side) for side in (left, *rights)]
                checks = (_compare(op, *sides[i : i + 2]) for i, op in enumerate(ops))
                return functools.reduce(np.logical_and, checks)
            case ast.Call():
                return self.call(node)
        return self.foreign_syntax(node)

    def foreign_syntax(self, node: ast.AST) -> Any:
        self.called_foreign = True
        match node:
            case ast.Attribute(value=owner, attr=attribute):
                return getattr(self.value(owner), attribute)
            case ast.Subscript(value=owner, slice=key):
                return self.value(owner)[self.value(key)]
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(*(part and self.value(part) for part in (lower, upper, step)))
            case ast.Dict(keys=keys, values=values):
                return {
                    key and self.value(key): self.value(v)
                    for key, v in zip(keys, values, strict=True)
                }
        raise SyntaxError(f"move {ast.unparse(node)!r} into a function and call that")

    def number(self, node: ast.AST) -> Any:
        """Evaluate an operand; truth values count as 0 and 1, as in R."""
        value = self.value(node)
        return value.astype(np.int64) if getattr(value, "dtype", None) == np.dtype(bool) else value

    def outside(self, name: str) -> Any:
        if name not in self.expression.captured:
            return builtin(name)
        found = self.expression.captured[name]
        self.called_foreign = True
        if self.learning and isinstance(found, pd.Series):
            raise FormulaError(f"{name!r} is not a column of the data; add it to them.")
        return found

    def call(self, node: ast.Call) -> Any:
        place = _place(node)
        if "value" in self.learned.get(place, {}):
            return self.learned[place]["value"]
        function = self.value(node.func, called=True)
        if isinstance(function, Transform) or hasattr(function, "__patsy_stateful_transform__"):
            return self.transform(function, node, place)
        arguments, keywords = self.arguments(node)
        result = function(*arguments, **keywords)
        if self.learning and self.is_summary(node, result):
            result = np.asarray(self.on_repeated_rows(node, result)).tolist()
            self.learned[place] = {"value": result}
        return result

    def arguments(self, node: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        return [self.value(argument) for argument in node.args], keywords

    def transform(self, function: Any, node: ast.Call, place: str) -> Any:
        if not isinstance(function, Transform):
            arguments, keywords = self.arguments(node)
            if self.learning:
                own = function.__patsy_stateful_transform__()
                own.memorize_chunk(*arguments, **keywords)
                own.memorize_finish()
                self.learned[place] = {"object": own}
            return self.learned[place]["object"].transform(*arguments, **keywords)
        inputs = self.inputs(function, node)
        if place not in self.learned:
            self.teach(function, node, inputs, self.weights)
        return function.apply(*inputs, **self.learned[place]["state"])

    def inputs(self, transform: Transform, node: ast.Call) -> list[Array]:
        with self.explained():
            inputs = [
                np.asarray(self.value(own), dtype=float) for own in node.args[: transform.inputs]
            ]
            for column in (column for values in inputs for column in np.atleast_2d(values.T)):
                self.table.check_finite(column, ast.unparse(node.args[0]))
        return inputs

    def teach(
        self, transform: Transform, node: ast.Call, inputs: list[Array], weights: Array | None
    ) -> None:
        options = [self.value(argument) for argument in node.args[len(inputs) :]]
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        self.learned[_place(node)] = {
            "state": transform.learn(weights, *inputs, *options, **keywords)
        }

    def is_summary(self, node: ast.Call, result: Any) -> bool:
        """Tell whether a call reduced whole columns to a number or a few, as `mean(x)` does."""
        if not isinstance(result, int | float | np.number | np.ndarray | pd.Series):
            return False
        reads_rows = any(is_column for _, is_column in _references(node, self.expression.columns))
        return reads_rows and np.shape(result)[:1] != (len(self.table),)

    def on_repeated_rows(self, node: ast.Call, unweighted: Any) -> Any:
        if self.weights is None:
            return unweighted
        if self.weights.sum() > _MOST_REPEATED_ROWS:
            raise ValueError(f"the weights are too large for {ast.unparse(node)}; write its value")
        own = Table({name: self.table[name] for name in self.expression.columns}, self.table.index)
        repeated = own.take(np.repeat(np.arange(len(own)), self.weights.astype(np.intp)))
        return _Run(self.expression, repeated, None, learning=True).value(node)


def _compare(op: ast.cmpop, left: Any, right: Any) -> Any:
    """Compare, refusing text against a number, which would be unequal in every row."""
    if isinstance(op, ast.Eq | ast.NotEq) and isinstance(left, pd.Series) and left.notna().any():
        example = left[left.first_valid_index()]
        holds_text = isinstance(example, str)
        if isinstance(right, str | int | float) and holds_text != isinstance(right, str):
            raise TypeError(f"{example!r} and {right!r} are of different types")
    return _OPERATORS[type(op)](left, right)
