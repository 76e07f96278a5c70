"""Evaluating a formula operand from its syntax tree.

Nothing is passed to `eval`. That lets each call keep what it learned from the fitted rows, and lets
a stored model run nothing but known functions.
"""

import ast
import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.frames import Table
from statlr.errors import DataError, FormulaError, StatlrError, listing
from statlr.formula.evaluation.resolved import ResolvedOperand, last_name, state_key
from statlr.formula.functions import operators
from statlr.formula.functions.builtins import Stateful, builtin, follows_r
from statlr.formula.functions.levels import DeclaredFactor, UnseenLabels, is_factor, unwrapped
from statlr.formula.functions.summaries import SUMMARIES
from statlr.formula.functions.transforms import Transform

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: lambda a, b: np.multiply(np.multiply(a, 1.0), b),
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
OPERATORS = (
    *(*_ARITHMETIC, *_COMPARISONS, ast.In, ast.NotIn),
    *(ast.USub, ast.UAdd, ast.Not, ast.Invert, ast.And, ast.Or),
)
# Functions and methods of pandas and NumPy whose value for a row comes from other rows.
_ACROSS_ROWS = {
    *("groupby", "rolling", "expanding", "ewm", "rank", "shift", "diff", "pct_change", "roll"),
    *("cumsum", "cumprod", "cummax", "cummin", "ffill", "bfill", "interpolate", "duplicated"),
    *("factorize", "qcut", "sort", "sort_values", "argsort"),
}
_MOST_REPEATED_ROWS = 20_000_000


class UnseenLevel(DataError):
    """A term cannot place some rows' labels among the fitted levels."""

    rows: Array


class Interpreter:
    """One evaluation of an expression on one table."""

    def __init__(
        self, expression: ResolvedOperand, table: Table, weights: Array | None, *, learning: bool
    ) -> None:
        self.expression = expression
        self.table = table.select(expression.columns)
        self.weights = weights
        self.learning = learning
        self.learned = dict(expression.learned)
        # Opaque code, such as the caller's function, may give a row a value from other rows.
        # `mixes_rows` is set where the code is known to do so.
        self.is_opaque = self.mixes_rows = False
        # Whether anything but a transform was learned from the rows' values.
        self.summarised = False
        # Among the arguments of Python's functions, a comparison with NaN is false, not unknown.
        self.follows_r = True

    def result(self) -> Any:
        with self.explained():
            return self.value(self.expression.tree)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn any failure into an error that names the term."""
        label = self.expression.label
        try:
            with np.errstate(all="ignore"):
                yield
        except StatlrError:
            raise
        except UnseenLabels as unseen:
            failure = UnseenLevel(
                f"{label} meets {listing(unseen.labels)}, first in {self.table.row_label(unseen.rows)}, "
                f"which the fit never saw. It knows {listing(unseen.known, 20)}."
            )
            failure.rows = unseen.rows
            raise failure from None
        except Exception as error:
            text = [name for name in self.expression.columns if self.table[name].kind == "text"]
            hint = f" Column {text[0]!r} holds text." if text else ""
            kind = FormulaError if self.learning else DataError
            raise kind(f"{label} cannot be computed: {error}.{hint}") from error

    @contextmanager
    def rules_of_r(self, follows_r: bool) -> Iterator[None]:
        """Treat missing values as R does or, if `follows_r` is false, as NumPy does."""
        before, self.follows_r = self.follows_r, follows_r
        try:
            yield
        finally:
            self.follows_r = before

    def value(self, node: ast.AST, called: bool = False) -> Any:
        """Evaluate a node. `called` says that it is the function of a call."""
        if name := self.expression.external_name(node, called):
            return self.named_object(name, called)
        if name := self.expression.column_name(node):
            return self.column(name)
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.List(elts=items) | ast.Tuple(elts=items):
                values = [self.value(item) for item in items]
                self.is_opaque |= _has_column(values)
                return self.constant(values)
            case ast.BinOp(left=left, op=op, right=right):
                function = _ARITHMETIC[type(op)]
                return operators.arithmetic(function, self.value(left), self.value(right))
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
                return operators.connective(operator.xor, self.truth(operand), True)
            case ast.UnaryOp(op=op, operand=operand):
                number = operators.number(self.value(operand))
                number = np.array(number) if isinstance(number, list) else number
                return -number if isinstance(op, ast.USub) else +number
            case ast.BoolOp(op=op, values=operands):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                connective = functools.partial(operators.connective, join)
                return functools.reduce(connective, map(self.truth, operands))
            case ast.Compare(left=left, ops=ops, comparators=rights):
                sides = [self.value(side) for side in (left, *rights)]
                checks = map(self.compare, rights, ops, sides, sides[1:])
                return functools.reduce(operator.and_, checks)
            case ast.Call():
                return self.call(node)
        with self.rules_of_r(False):
            return self.python_syntax(node)

    def column(self, name: str) -> Any:
        """Return a column in the type that it had when the model was fitted."""
        column, fitted = self.table[name], self.expression.types.get(name)
        if self.expression.as_written and self.expression.has_steps:
            column = column.as_written(widened=fitted is not None and fitted.kind == "single")
        column = column if fitted is None else fitted.conform(column, name)
        values = column.to_series()
        return operators.truth(values) if column.kind == "boolean" and self.follows_r else values

    def constant(self, value: Any) -> Any:
        """Return a fixed value. One with an entry for each row may be matched to them by position."""
        if isinstance(value, list | tuple | range | np.ndarray | pd.DataFrame):
            self.is_opaque |= getattr(value, "ndim", 1) > 0 and len(value) == len(self.table)
        return value

    def truth(self, node: ast.AST) -> Any:
        value = self.value(node)
        return value if self.follows_r or is_factor(value) else np.logical_and(value, True)

    def compare(self, node: ast.expr, op: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(op, ast.In | ast.NotIn):
            self.mixes_rows |= isinstance(right, pd.Series)
            return pd.Series(unwrapped(left)).isin(right) ^ isinstance(op, ast.NotIn)
        remember = functools.partial(self.remember, f"before {node.col_offset}")
        result = operators.compare(remember, _COMPARISONS[type(op)], left, right)
        return operators.unknown_where(result, left, right) if self.follows_r else result

    def python_syntax(self, node: ast.AST) -> Any:
        """Evaluate an attribute, subscript, slice or dict, whose effect on rows cannot be read."""
        self.is_opaque = True
        match node:
            case ast.Attribute(value=owner, attr=attribute):
                self.mixes_rows |= attribute in _ACROSS_ROWS
                value = unwrapped(self.value(owner))
                # What a function gave as an array or a pd.Categorical is held in a Series.
                is_held = isinstance(value, pd.Series) and not hasattr(value, attribute)
                return getattr(value.values if is_held else value, attribute)
            case ast.Subscript(value=owner, slice=key):
                return self.subscript(owner, self.value(key))
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(*(part and self.value(part) for part in (lower, upper, step)))
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                return {key and self.value(key): self.value(value) for key, value in pairs}
        raise SyntaxError(f"move {ast.unparse(node)!r} into a function and call that")

    def subscript(self, owner: ast.expr, key: Any) -> Any:
        is_r_call = isinstance(owner, ast.Call) and follows_r(self.expression.builtin_name(owner))
        if (is_r_call or self.expression.column_name(owner)) and not operators.is_truth(key):
            raise ValueError("[ ] takes a condition here, since R counts from 1 and Python from 0")
        return self.value(owner)[key]

    def named_object(self, name: str, called: bool) -> Any:
        """Return the caller's function or constant of this name, or else the built-in."""
        captured = self.expression.captured
        if name not in captured or (called and not callable(captured[name])):
            return builtin(name)
        found = captured[name]
        if self.learning and isinstance(found, pd.Series):
            raise FormulaError(f"{name!r} is not a column of the data; add it to them.")
        self.is_opaque |= callable(found)
        self.mixes_rows |= name.startswith(("np.", "pd.")) and name[3:] in _ACROSS_ROWS
        return self.constant(found)

    def remember(self, place: str, compute: Callable[[], Any], from_rows: bool) -> Any:
        """Act as the `Remember` of the call at this place in the code."""
        if place not in self.learned:
            self.check_may_learn(from_rows)
            self.learned[place] = {"kept": compute()}
        return self.learned[place]["kept"]

    def check_may_learn(self, from_rows: bool) -> None:
        # Only the first pass over a Dask frame evaluates a term before it has learned.
        if from_rows and not self.learning:
            raise self.expression.not_for_partitions()
        self.summarised |= from_rows

    def call(self, node: ast.Call) -> Any:
        place, name = state_key(node), self.expression.builtin_name(node)
        if "value" in self.learned.get(place, {}):
            return self.constant(self.learned[place]["value"])
        before = set(self.learned), self.is_opaque, self.mixes_rows
        function = self.value(node.func, called=True)
        if self.learning and follows_r(name):
            self.check_keywords(function, node)
        if isinstance(function, Stateful):
            function = functools.partial(function.function, functools.partial(self.remember, place))
        with self.rules_of_r(follows_r(name)):
            if isinstance(function, Transform):
                return self.transform(function, node)
            arguments, keywords = self.arguments(node)
        if hasattr(function, "__patsy_stateful_transform__"):
            return self.patsy_transform(function, place, arguments, keywords)
        if last_name(node.func) in ("isin", "digitize"):
            # These look values up in a list, which must not itself be a column.
            is_function = isinstance(node.func, ast.Name) or name
            listed = arguments[1:] if is_function else arguments
            self.mixes_rows |= _has_column([*listed, *keywords.values()])
        result = function(*arguments, **keywords)
        if self.is_summary(node, result):
            self.check_may_learn(True)
            if self.weights is not None:
                result = self.repeated(self.weights).value(node)
            elif np.asarray(result).dtype.kind not in "mM":
                result = np.asarray(result).tolist()
            # The summary stands for all that it was made of.
            places, self.is_opaque, self.mixes_rows = before
            self.learned = {key: state for key, state in self.learned.items() if key in places}
            self.learned[place] = {"value": result}
        elif _has_column((*arguments, *keywords.values())):
            return _as_rows(result)
        return self.constant(result)

    def check_keywords(self, function: Any, node: ast.Call) -> None:
        """Refuse an argument that a built-in does not have, in the formula's own spelling."""
        takes_them = getattr(function, "learn", getattr(function, "function", function))
        for name in (str(keyword.arg) for keyword in node.keywords):
            found = inspect.signature(takes_them).parameters.get(name)
            if not found or found.kind == found.VAR_POSITIONAL or name in ("remember", "weights"):
                dotted = name.replace("_", ".")
                name = dotted if dotted in self.expression.operand.source else name
                raise TypeError(f"the argument {name}= is not supported")

    def arguments(self, node: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        def argument(written: ast.expr) -> Any:
            value = self.value(written)
            if isinstance(value, DeclaredFactor) and not self.follows_r:
                return pd.Series(value.data).astype("category")
            return value

        keywords = {str(keyword.arg): argument(keyword.value) for keyword in node.keywords}
        return list(map(argument, node.args)), keywords

    def patsy_transform(self, function: Any, place: str, arguments: Any, keywords: Any) -> Any:
        """Apply a stateful transform that the caller wrote for patsy, learning it first if need be."""
        if self.learning and place not in self.learned:
            self.check_may_learn(True)
            stateful = function.__patsy_stateful_transform__()
            stateful.memorize_chunk(*arguments, **keywords)
            stateful.memorize_finish()
            self.learned[place] = {"object": stateful}
        return self.learned[place]["object"].transform(*arguments, **keywords)

    def transform(self, transform: Transform, node: ast.Call) -> Any:
        """Apply a built-in transform, learning it first if need be."""
        inputs, weights, known = self.transform_inputs(transform, node)
        if state_key(node) not in self.learned:
            self.learn_transform(transform, node, inputs, weights)
        result = transform.apply(*inputs, **self.learned[state_key(node)]["state"])
        if known is not None:
            result, values = np.full((len(known), *result.shape[1:]), np.nan), result
            result[known] = values
        return _as_rows(result[:, 0] if result.shape[1:] == (1,) else result)

    def transform_inputs(
        self, transform: Transform, node: ast.Call
    ) -> tuple[list[Array], Array | None, Array | None]:
        """Return a transform's columns and weights in the rows where they are known, and those rows.

        The last is None unless the term keeps rows that have a missing value.
        """
        with self.explained():
            if not node.args:
                raise TypeError("give the column first, without a name")
            values = [self.value(argument) for argument in node.args[: transform.inputs]]
            values = [
                x if is_factor(x) and not self.learning else operators.number(x) for x in values
            ]
            inputs, known = [np.asarray(x, dtype=float) for x in values], None
            if any(x.shape[:1] != (len(self.table),) for x in inputs):
                raise TypeError("a transform takes a column")
            if masks := [c.missing for c in self.table.columns.values() if c.missing is not None]:
                undefined = np.isnan(np.column_stack(inputs)).any(axis=1)
                known = ~(undefined & np.logical_or.reduce(np.array(masks)))
            for column in (column for x in inputs for column in np.atleast_2d(x.T)):
                checked = column if known is None else np.where(known, column, 0)
                self.table.check_finite(checked, ast.unparse(node.args[0]))
        if known is None:
            return inputs, self.weights, None
        weights = None if self.weights is None else self.weights[known]
        return [x[known] for x in inputs], weights, known

    def learn_transform(
        self, transform: Transform, node: ast.Call, inputs: list[Array], weights: Array | None
    ) -> None:
        options = [self.value(argument) for argument in node.args[len(inputs) :]]
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        state = transform.learn(weights, *inputs, *options, **keywords)
        self.learned[state_key(node)] = {"state": state}

    def is_summary(self, node: ast.Call, result: Any) -> bool:
        """Return whether a call reduced whole columns to a value or a few, as `mean(x)` does."""
        name = self.expression.builtin_name(node)
        if name not in SUMMARIES:
            is_array = isinstance(result, np.ndarray | pd.Series | pd.api.extensions.ExtensionArray)
            is_short = is_array and result.shape[:1] != (len(self.table),)
            is_few = is_short or pd.api.types.is_scalar(result)
            if builtin(name) is not None or not (self.learning and is_few):
                return False
        return self.expression.reads_rows(node)

    def repeated(self, weights: Array) -> "Interpreter":
        """Return an interpreter that sees each row as often as its frequency says."""
        if weights.sum() > _MOST_REPEATED_ROWS:
            raise ValueError(
                "the weights are too large to repeat the rows; write out its summaries"
            )
        rows = np.repeat(np.arange(len(self.table)), weights.astype(np.intp))
        return Interpreter(self.expression, self.table.take(rows), None, learning=True)


def _has_column(values: Iterable[Any]) -> bool:
    return any(isinstance(value, pd.Series) for value in values)


def _as_rows(result: Any) -> Any:
    """Return one value for each row as a Series, which tells it from fixed values."""
    is_column = isinstance(result, np.ndarray | pd.Categorical) and result.ndim == 1
    return pd.Series(result, copy=False) if is_column else result
