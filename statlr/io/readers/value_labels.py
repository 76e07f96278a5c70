"""Whether a formula speaks of a labelled variable by its labels, or by the codes behind them."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from statlr.errors import DataError
from statlr.formula.evaluation.expression import Expression
from statlr.formula.evaluation.resolved import last_name
from statlr.formula.functions.builtins import FACTOR_MAKERS
from statlr.formula.functions.levels import text_of

_TAKE_EITHER = (*FACTOR_MAKERS, "isna", "notna")


def means_codes(name: str, levels: Mapping[Any, Any], expressions: Iterable[Expression]) -> bool:
    """Return whether the formula uses a column's codes, as `sex == 2` and `log(dose)` do.

    That is how SPSS and Stata would read them. `sex == "male"` uses the labels.
    """
    users = (expression for expression in expressions if name in expression.columns)
    uses = {is_code: user.label for user in users for is_code in _uses(name, levels, user)}
    if len(uses) > 1:
        raise DataError(
            f"{name!r} has value labels, and is a factor in {uses[False]} but a number in "
            f"{uses[True]}. Use its labels in both; or give --codes {name}, and write C({name}) "
            "where it is a factor."
        )
    return True in uses


def _uses(name: str, levels: Mapping[Any, Any], expression: Expression) -> Iterator[bool]:
    """Yield for each use whether it is of the codes, unless either would do."""
    if expression.is_column:
        yield False
    codes = set(map(text_of, levels)) - set(levels.values())
    for node in ast.walk(expression.tree):
        operands = _operands(node)
        if not any(expression.column_name(part) == name for part in operands):
            continue
        fixed = (ast.walk(part) for part in operands if not expression.reads_rows(part))
        constants = [c.value for nodes in fixed for c in nodes if isinstance(c, ast.Constant)]
        texts = {value for value in constants if isinstance(value, str)}
        function = last_name(node.func) if isinstance(node, ast.Call) else None
        if texts & codes:
            yield True
        elif function in _TAKE_EITHER:
            if any(type(value) in (int, float) for value in constants):
                yield True
        else:
            yield not (texts or function == "_as_character" or isinstance(node, ast.Attribute))


def _operands(node: ast.AST) -> list[ast.AST]:
    """Return what a node acts on. A method's owner counts for the call, with its arguments."""
    match node:
        case ast.Call(func=function, args=arguments, keywords=keywords):
            owner = [function.value] if isinstance(function, ast.Attribute) else []
            return [*owner, *arguments, *(keyword.value for keyword in keywords)]
        case ast.Attribute(attr=attribute) if attribute not in ("cat", "str"):
            return []
        case ast.keyword():
            return []
    return list(ast.iter_child_nodes(node))
