"""Resolving the names in an operand of a formula, learning from the fitted rows, and evaluating it."""

import ast
import builtins as python_builtins
import contextlib
import copy
import re
import types
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.frames import Table
from statlr.errors import DataError, FormulaError, StatlrError, suggestion
from statlr.formula.evaluation.column_types import ColumnType
from statlr.formula.evaluation.interpreter import OPERATORS, Interpreter
from statlr.formula.evaluation.resolved import ResolvedOperand, calls_in, last_name, state_key
from statlr.formula.evaluation.row_independence import is_row_wise, one_copy
from statlr.formula.functions.builtins import NAMES, builtin
from statlr.formula.functions.transforms import Transform
from statlr.formula.parsing.operands import TOO_DEEP, UNREADABLE, Operand
from statlr.formula.parsing.tokens import underlined_error

# By a transform's place in the code: each partition's points and their weights.
Sketches = dict[str, list[tuple[Array, Array]]]
_STORABLE = (
    *(ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Call, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, *OPERATORS),
)
_ROWS_PROBED = 2000
_MODULES = {"np": np, "numpy": np, "pd": pd}


class Expression(ResolvedOperand):
    """A resolved operand that can be evaluated, and can learn from the fitted rows."""

    def stored_names(self) -> list[str]:
        """Return the caller's names that new data need, refusing what a stored model may not run."""
        if not self.row_wise:
            raise StatlrError(f"{self.label} depends on other rows, so it cannot be stored.")
        needed: dict[str, None] = {}
        for node, called in self.evaluated(self.tree):
            name = self.external_name(node, called)
            is_safe = builtin(name) is not None if name else isinstance(node, _STORABLE)
            if name and name in self.captured and (callable(self.captured[name]) or not called):
                needed[name] = None
            elif not is_safe:
                raise StatlrError(
                    f"A stored model may not evaluate {ast.unparse(node)!r}, in {self.label}: only "
                    "arithmetic, comparisons, the built-in transforms, NumPy's elementwise "
                    "functions and functions passed to load(). Move it into a function of your own."
                )
        return list(needed)

    def learn(self, table: Table, weights: Array | None) -> tuple["Expression", Any]:
        """Evaluate on the fitted rows; return the expression with its state, and its value."""
        if self.is_column:
            return self, table[self.columns[0]]
        return self._learn(Interpreter(self, table, weights, learning=True))

    def _learn(self, interpreter: Interpreter) -> tuple["Expression", Any]:
        value, table, weights = interpreter.result(), interpreter.table, interpreter.weights
        is_opaque = interpreter.is_opaque
        types = self.types or {name: ColumnType.of(table[name], is_opaque) for name in self.columns}
        fitted = replace(self, learned=interpreter.learned, types=types)
        is_mixed = interpreter.mixes_rows
        if not is_mixed and (not is_opaque or is_row_wise(fitted.evaluate, table, value)):
            return fitted, value
        if weights is not None:
            with interpreter.explained():
                value = one_copy(interpreter.repeated(weights).result(), weights.astype(np.intp))
            if value is None:
                raise FormulaError(
                    f"{self.label} would differ among the rows that one frequency weight "
                    "stands for. Compute it as a column before fitting."
                )
        return replace(fitted, row_wise=False), value

    def sketches(self, table: Table, weights: Array | None) -> Sketches:
        """Reduce one partition to what each transform needs to learn from it."""
        table = table.select(self.columns)
        # The rows that are sampled from a large frame may hold no two of one group, so dependence
        # on other rows is looked for here. These few rows may lack a level, or be constant.
        row_wise = True
        with contextlib.suppress(StatlrError):
            row_wise = self.learn(table.take(slice(_ROWS_PROBED)), None)[0].row_wise
        if not row_wise:
            raise self.not_for_partitions()
        interpreter, sketches = Interpreter(self, table, weights, learning=False), {}
        for call, transform in self._transforms():
            (x, *_), known_weights, _ = interpreter.transform_inputs(transform, call)
            if transform.sketch is None or x.ndim > 1:
                raise self.not_for_partitions()
            sketches[state_key(call)] = [transform.sketch(x, known_weights)] if len(x) else []
        return sketches

    def learn_from_sketches(self, sketches: Sketches, examples: Table) -> "Expression":
        """Learn each transform from all partitions' sketches, refusing any other use of other rows."""
        if self.is_column:
            return self
        interpreter = Interpreter(self, examples, None, learning=True)
        for call, transform in self._transforms():
            with interpreter.explained():
                points, weights = map(np.concatenate, zip(*sketches[state_key(call)], strict=True))
                interpreter.check_keywords(transform, call)
                interpreter.learn_transform(transform, call, [points], weights)
        fitted, _ = self._learn(interpreter)
        if not fitted.row_wise or interpreter.summarised:
            raise self.not_for_partitions()
        return fitted

    def _transforms(self) -> list[tuple[ast.Call, Transform]]:
        """Return the calls of transforms. One pass cannot learn a transform inside another."""
        called = ((call, builtin(self.builtin_name(call))) for call in calls_in(self.tree))
        found = {call: function for call, function in called if isinstance(function, Transform)}
        if any(inner in found for call in found for inner in calls_in(call)[1:]):
            raise self.not_for_partitions()
        return list(found.items())

    def evaluate(self, table: Table) -> Any:
        """Evaluate on any rows, with the state that was learned."""
        if self.is_column:
            return table[self.columns[0]]
        if not self.row_wise:
            raise DataError(
                f"{self.label} gives each row a value that depends on the other rows, so it cannot "
                "be applied to new or altered data. Compute it as a column before fitting."
            )
        return Interpreter(self, table, None, learning=False).result()


def resolve(
    operand: Operand, columns: Collection[str], scope: Mapping[str, Any], formula: str
) -> Expression:
    """Find each name of an operand among the columns, the built-ins and the caller's names."""
    if operand.code in columns:
        return Expression(operand, (operand.code,))
    # Any column of the data may be meant, until the names show which are.
    unresolved = ResolvedOperand(operand, tuple(columns))
    try:
        names = list(unresolved.references(unresolved.tree))
    except (RecursionError, MemoryError):
        raise FormulaError(TOO_DEEP) from None
    except (SyntaxError, ValueError):
        start = max(formula.find(operand.source), 0)
        raise underlined_error(formula, start, start + len(operand.source), UNREADABLE) from None
    used, captured = [], {}
    called = [last_name(node.func) for node in calls_in(unresolved.tree)]
    for name, is_column in dict.fromkeys(names):
        is_value = name in scope and names.count((name, False)) > called.count(name)
        if is_column and name in columns:
            used.append(name)
        elif not is_column and (found := _find_in_scope(name, scope, is_value)) is not None:
            captured[name] = found
        elif is_column or builtin(name) is None:
            raise _unknown(name, [*columns, *NAMES], formula)
    if not used:
        raise _unknown(next(iter(captured), operand.source), columns, formula)
    return Expression(operand, tuple(used), captured)


def _unknown(name: str, known: Collection[str], formula: str) -> FormulaError:
    found = re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", formula)
    message = f"The data have no column {name!r}.{suggestion(name, known)}"
    if found and formula[found.end() :].lstrip().startswith("("):
        is_keyword = name in ("strata", "cluster")
        hint = f" Use the {name}= keyword." if is_keyword else suggestion(name, NAMES)
        message = f"There is no function {name!r}.{hint}"
    return underlined_error(formula, *found.span(), message) if found else FormulaError(message)


def _find_in_scope(name: str, scope: Mapping[str, Any], is_value: bool) -> Any:
    """Return the caller's object of this name, unless the built-in meaning should win."""
    root, *members = [name] if name in scope else name.split(".")
    found = scope.get(root, _MODULES.get(root, vars(python_builtins).get(root)))
    for member in members:
        found = getattr(found, member, None)
    # As in R, the caller's function `T` or `pi` hides the built-in, but a number hides no function.
    is_code = callable(found) or isinstance(found, types.ModuleType)
    if builtin(name) is not None and (is_code or not is_value):
        library = str(getattr(found, "__module__", "")).partition(".")[0]
        written = (found, getattr(found, "func", None), callable(found) and type(found).__call__)
        is_python = any(isinstance(function, types.FunctionType) for function in written)
        return found if is_python and library not in ("patsy", "numpy") else None
    return found if is_code else copy.deepcopy(found)
