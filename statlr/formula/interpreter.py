"""Evaluating a formula piece from its syntax tree.

Nothing is passed to `eval`. That lets each call keep what it learned from the fitted rows, and lets
a stored model run nothing but known functions.
"""

import ast
import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.frames import Table
from statlr.errors import DataError, FormulaError, StatlrError, listing
from statlr.formula import vectors
from statlr.formula.builtins import Keeping, builtin, follows_r
from statlr.formula.labels import Categorical, Keep, UnseenLabels, is_factor, unwrapped
from statlr.formula.summaries import SUMMARIES
from statlr.formula.syntax import (
    column_name,
    last_name,
    outside_name,
    place_of,
    reads_rows,
    tree_of,
)
from statlr.formula.transforms import Transform

if TYPE_CHECKING:
    from statlr.formula.expression import Expression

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


class Run:
    """One evaluation of an expression on one table."""

    def __init__(
        self, expression: "Expression", table: Table, weights: Array | None, *, learning: bool
    ) -> None:
        self.expression = expression
        self.table = table
        self.weights = weights
        self.learning = learning
        self.learned = dict(expression.learned)
        # What the term turned out to be made of: code or values that may mix rows, or that do.
        self.is_opaque = self.mixes_rows = False
        # Whether anything but a transform was learned from the rows' values.
        self.summarised = False
        # Among the arguments of Python's functions, a comparison with NaN is false, not unknown.
        self.follows_r = True

    def result(self) -> Any:
        with self.explained():
            return self.value(tree_of(self.expression.piece.code))

    @contextmanager
    def explained(self) -> Iterator[None]:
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
    def logic(self, follows_r: bool) -> Iterator[None]:
        before, self.follows_r = self.follows_r, follows_r
        try:
            yield
        finally:
            self.follows_r = before

    def value(self, node: ast.AST, called: bool = False) -> Any:
        columns = self.expression.columns
        if name := outside_name(node, columns, called):
            return self.outside(name, called)
        if name := column_name(node, columns):
            return self.column(name)
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.List(elts=items) | ast.Tuple(elts=items):
                values = [self.value(item) for item in items]
                self.is_opaque |= any(isinstance(own, pd.Series) for own in values)
                return self.constant(values)
            case ast.BinOp(left=left, op=op, right=right):
                return vectors.arithmetic(
                    _ARITHMETIC[type(op)], self.value(left), self.value(right)
                )
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
                return vectors.negation(self.truth(operand))
            case ast.UnaryOp(op=op, operand=operand):
                number = vectors.number(self.value(operand))
                number = np.array(number) if isinstance(number, list) else number
                return -number if isinstance(op, ast.USub) else +number
            case ast.BoolOp(op=op, values=operands):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                return functools.reduce(
                    functools.partial(vectors.connective, join), map(self.truth, operands)
                )
            case ast.Compare(left=left, ops=ops, comparators=rights):
                sides = [self.value(side) for side in (left, *rights)]
                checks = (
                    self.compare(rights[i], op, *sides[i : i + 2]) for i, op in enumerate(ops)
                )
                return functools.reduce(operator.and_, checks)
            case ast.Call():
                return self.call(node)
        with self.logic(False):
            return self.foreign_syntax(node)

    def column(self, name: str) -> Any:
        column, fitted = self.table[name], self.expression.types.get(name)
        if self.expression.as_written and self.expression.has_steps:
            column = column.as_written(widened=fitted is not None and fitted.kind == "single")
        column = column if fitted is None else fitted.conform(column, name)
        values = column.to_series()
        return vectors.truth(values) if column.kind == "boolean" and self.follows_r else values

    def constant(self, value: Any) -> Any:
        """Note fixed values that are as many as the rows, and so may be matched to them by place."""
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
        keep = self.keeper(f"before {node.col_offset}")
        result = vectors.compare(keep, _COMPARISONS[type(op)], left, right)
        return vectors.with_unknowns(result, left, right) if self.follows_r else result

    def foreign_syntax(self, node: ast.AST) -> Any:
        self.is_opaque = True
        match node:
            case ast.Attribute(value=owner, attr=attribute):
                self.mixes_rows |= attribute in _ACROSS_ROWS
                value = unwrapped(self.value(owner))
                # What a function gave as an array or a Categorical is held in a Series.
                is_held = isinstance(value, pd.Series) and not hasattr(value, attribute)
                return getattr(value.values if is_held else value, attribute)
            case ast.Subscript(value=owner, slice=key):
                return self.subscript(owner, self.value(key))
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(*(part and self.value(part) for part in (lower, upper, step)))
            case ast.Dict(keys=keys, values=values):
                return {
                    key and self.value(key): self.value(v)
                    for key, v in zip(keys, values, strict=True)
                }
        raise SyntaxError(f"move {ast.unparse(node)!r} into a function and call that")

    def subscript(self, owner: ast.expr, key: Any) -> Any:
        is_r = column_name(owner, self.expression.columns) or (
            isinstance(owner, ast.Call) and follows_r(self.builtin_name(owner))
        )
        if is_r and not vectors.is_truth(key):
            raise ValueError("[ ] takes a condition here, since R counts from 1 and Python from 0")
        return self.value(owner)[key]

    def outside(self, name: str, called: bool) -> Any:
        captured = self.expression.captured
        if name not in captured or (called and not callable(captured[name])):
            return builtin(name)
        found = captured[name]
        if self.learning and isinstance(found, pd.Series):
            raise FormulaError(f"{name!r} is not a column of the data; add it to them.")
        self.is_opaque |= callable(found)
        self.mixes_rows |= name.startswith(("np.", "pd.")) and name[3:] in _ACROSS_ROWS
        return self.constant(found)

    def builtin_name(self, call: ast.Call) -> str:
        """Return the name of the built-in that is called, or nothing."""
        name = outside_name(call.func, self.expression.columns, called=True) or ""
        return "" if callable(self.expression.captured.get(name)) else name

    def keeper(self, place: str) -> Keep:
        def keep(compute: Callable[[], Any], from_rows: bool) -> Any:
            if place not in self.learned:
                self.check_may_learn(from_rows)
                self.learned[place] = {"kept": compute()}
            return self.learned[place]["kept"]

        return keep

    def check_may_learn(self, from_rows: bool) -> None:
        # Only the survey of a Dask frame evaluates a term before it has learned.
        if from_rows and not self.learning:
            raise self.expression.not_for_partitions()
        self.summarised |= from_rows

    def call(self, node: ast.Call) -> Any:
        place, name = place_of(node), self.builtin_name(node)
        if "value" in self.learned.get(place, {}):
            return self.constant(self.learned[place]["value"])
        before = set(self.learned), self.is_opaque, self.mixes_rows
        function = self.value(node.func, called=True)
        if self.learning and follows_r(name):
            self.check_keywords(function, node)
        if isinstance(function, Keeping):
            function = functools.partial(function.function, self.keeper(place))
        with self.logic(follows_r(name)):
            if isinstance(function, Transform) or hasattr(function, "__patsy_stateful_transform__"):
                return self.transform(function, node, place)
            arguments, keywords = self.arguments(node)
        if last_name(node.func) in ("isin", "digitize"):
            listed = [
                *arguments[isinstance(node.func, ast.Name) or bool(name) :],
                *keywords.values(),
            ]
            self.mixes_rows |= any(isinstance(own, pd.Series) for own in listed)
        result = function(*arguments, **keywords)
        if self.is_summary(node, result):
            self.check_may_learn(True)
            result = self.on_repeated_rows(node, result)
            # The summary stands for all that it was made of.
            places, self.is_opaque, self.mixes_rows = before
            self.learned = {own: self.learned[own] for own in self.learned if own in places}
            self.learned[place] = {"value": result}
        elif any(isinstance(own, pd.Series) for own in (*arguments, *keywords.values())):
            return _as_rows(result)
        return self.constant(result)

    def check_keywords(self, function: Any, node: ast.Call) -> None:
        """Refuse an argument that a built-in does not have, in the formula's own spelling."""
        for keyword in node.keywords:
            known = _keywords_of(
                getattr(function, "learn", getattr(function, "function", function))
            )
            if (name := str(keyword.arg)) not in known:
                dotted = name.replace("_", ".")
                name = dotted if dotted in self.expression.piece.source else name
                raise TypeError(f"the argument {name}= is not supported")

    def arguments(self, node: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        def argument(own: ast.expr) -> Any:
            value = self.value(own)
            if isinstance(value, Categorical) and not self.follows_r:
                return pd.Series(value.data).astype("category")
            return value

        keywords = {str(keyword.arg): argument(keyword.value) for keyword in node.keywords}
        return list(map(argument, node.args)), keywords

    def transform(self, function: Any, node: ast.Call, place: str) -> Any:
        if not isinstance(function, Transform):
            arguments, keywords = self.arguments(node)
            if self.learning and place not in self.learned:
                self.check_may_learn(True)
                own = function.__patsy_stateful_transform__()
                own.memorize_chunk(*arguments, **keywords)
                own.memorize_finish()
                self.learned[place] = {"object": own}
            return self.learned[place]["object"].transform(*arguments, **keywords)
        inputs, known = self.inputs(function, node)
        if place not in self.learned:
            self.teach(function, node, inputs, self.weights_of(known))
        result = function.apply(*inputs, **self.learned[place]["state"])
        if known is not None:
            result, values = np.full((len(known), *result.shape[1:]), np.nan), result
            result[known] = values
        return _as_rows(result[:, 0] if result.shape[1:] == (1,) else result)

    def weights_of(self, known: Array | None) -> Array | None:
        return self.weights if self.weights is None or known is None else self.weights[known]

    def inputs(self, transform: Transform, node: ast.Call) -> tuple[list[Array], Array | None]:
        """Return a transform's columns; if the term keeps missing rows, flag the others too."""
        with self.explained():
            if not node.args:
                raise TypeError("give the column first, without a name")
            values = [self.value(own) for own in node.args[: transform.inputs]]
            values = [
                own if is_factor(own) and not self.learning else vectors.number(own)
                for own in values
            ]
            inputs, known = [np.asarray(own, dtype=float) for own in values], None
            if any(own.shape[:1] != (len(self.table),) for own in inputs):
                raise TypeError("a transform takes a column")
            masks = [self.table[name].missing for name in self.expression.columns]
            if masks := [mask for mask in masks if mask is not None]:
                undefined = np.isnan(np.column_stack(inputs)).any(axis=1)
                known = ~(undefined & np.logical_or.reduce(np.array(masks)))
            for column in (column for own in inputs for column in np.atleast_2d(own.T)):
                checked = column if known is None else np.where(known, column, 0)
                self.table.check_finite(checked, ast.unparse(node.args[0]))
        return (inputs if known is None else [own[known] for own in inputs]), known

    def teach(
        self, transform: Transform, node: ast.Call, inputs: list[Array], weights: Array | None
    ) -> None:
        options = [self.value(argument) for argument in node.args[len(inputs) :]]
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        self.learned[place_of(node)] = {
            "state": transform.learn(weights, *inputs, *options, **keywords)
        }

    def is_summary(self, node: ast.Call, result: Any) -> bool:
        """Tell whether a call reduced whole columns to a value or a few, as `mean(x)` does."""
        name = self.builtin_name(node)
        if name not in SUMMARIES:
            is_array = isinstance(result, np.ndarray | pd.Series | pd.api.extensions.ExtensionArray)
            is_few = pd.api.types.is_scalar(result) or (
                is_array and result.shape[:1] != (len(self.table),)
            )
            if builtin(name) is not None or not (self.learning and is_few):
                return False
        return reads_rows(node, self.expression.columns)

    def on_repeated_rows(self, node: ast.Call, unweighted: Any) -> Any:
        if self.weights is None:
            values = np.asarray(unweighted)
            return unweighted if values.dtype.kind in "mM" else values.tolist()
        return self.repeated(self.weights).value(node)

    def repeated(self, weights: Array) -> "Run":
        """Return the run on each row as often as its frequency says."""
        if weights.sum() > _MOST_REPEATED_ROWS:
            raise ValueError(
                "the weights are too large to repeat the rows; write out its summaries"
            )
        own = Table({name: self.table[name] for name in self.expression.columns}, self.table.index)
        rows = np.repeat(np.arange(len(own)), weights.astype(np.intp))
        return Run(self.expression, own.take(rows), None, learning=True)


def _as_rows(result: Any) -> Any:
    """Return one value for each row as a Series, which tells it from fixed values."""
    is_column = isinstance(result, np.ndarray | pd.Categorical) and result.ndim == 1
    return pd.Series(result, copy=False) if is_column else result


@functools.lru_cache(maxsize=256)
def _keywords_of(function: Callable[..., Any]) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    return {own.name for own in parameters if own.kind != own.VAR_POSITIONAL} - {"keep", "weights"}
