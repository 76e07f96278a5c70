"""Evaluating a formula piece from its syntax tree.

Nothing is passed to `eval`. That lets each call keep what it learned from the fitted rows, and lets
a stored model run nothing but known functions.
"""

import ast
import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.design.builtins import builtin
from statlr.design.frames import Table
from statlr.design.syntax import (
    column_name,
    outside_name,
    place_of,
    references,
    tree_of,
)
from statlr.design.transforms import Transform
from statlr.errors import DataError, FormulaError, StatlrError

if TYPE_CHECKING:
    from statlr.design.expression import Expression

OPERATORS: dict[type, Callable[..., Any]] = {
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
_MOST_REPEATED_ROWS = 20_000_000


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
        self.called_foreign = False

    def result(self) -> Any:
        with self.explained():
            return self.value(tree_of(self.expression.piece.code))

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
        if name := outside_name(node, columns, called):
            return self.outside(name)
        if name := column_name(node, columns):
            return self.table[name].to_series()
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self.value(item) for item in items]
            case ast.BinOp(left=left, op=op, right=right):
                return OPERATORS[type(op)](self.number(left), self.number(right))
            case ast.UnaryOp(op=op, operand=operand):
                return OPERATORS[type(op)](self.number(operand))
            case ast.BoolOp(op=op, values=operands):
                return functools.reduce(OPERATORS[type(op)], map(self.value, operands))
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
        place = place_of(node)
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
        self.learned[place_of(node)] = {
            "state": transform.learn(weights, *inputs, *options, **keywords)
        }

    def is_summary(self, node: ast.Call, result: Any) -> bool:
        """Tell whether a call reduced whole columns to a number or a few, as `mean(x)` does."""
        if not isinstance(result, int | float | np.number | np.ndarray | pd.Series):
            return False
        reads_rows = any(is_column for _, is_column in references(node, self.expression.columns))
        return reads_rows and np.shape(result)[:1] != (len(self.table),)

    def on_repeated_rows(self, node: ast.Call, unweighted: Any) -> Any:
        if self.weights is None:
            return unweighted
        if self.weights.sum() > _MOST_REPEATED_ROWS:
            raise ValueError(f"the weights are too large for {ast.unparse(node)}; write its value")
        own = Table({name: self.table[name] for name in self.expression.columns}, self.table.index)
        repeated = own.take(np.repeat(np.arange(len(own)), self.weights.astype(np.intp)))
        return Run(self.expression, repeated, None, learning=True).value(node)


def _compare(op: ast.cmpop, left: Any, right: Any) -> Any:
    """Compare, refusing text against a number, which would be unequal in every row."""
    if isinstance(op, ast.Eq | ast.NotEq) and isinstance(left, pd.Series) and left.notna().any():
        example = left[left.first_valid_index()]
        holds_text = isinstance(example, str)
        if isinstance(right, str | int | float) and holds_text != isinstance(right, str):
            raise TypeError(f"{example!r} and {right!r} are of different types")
    return OPERATORS[type(op)](left, right)
