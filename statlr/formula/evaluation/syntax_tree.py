"""Questions about the syntax tree of one formula operand."""

import ast
import functools
from collections.abc import Collection, Iterator

_AFFINE = ("I", "center", "standardize", "scale", "_as_numeric", "_as_double")


@functools.lru_cache(maxsize=4096)
def tree_of(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def state_key(call: ast.Call) -> str:
    """Return the key under which a call's learned state is stored: its position in the code."""
    return f"{call.col_offset}:{call.end_col_offset}"


def last_name(function: ast.expr) -> str | None:
    """Return the name of a function or method, without its module or owner."""
    return getattr(function, "attr", None) or getattr(function, "id", None)


def subject_of(call: ast.Call, columns: Collection[str]) -> ast.AST:
    """Return what a call acts on: a method's owner, or a function's first argument."""
    is_method = not external_name(call.func, columns, called=True)
    return call.func if is_method or not call.args else call.args[0]


def calls_in(root: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(root) if isinstance(node, ast.Call)]


def _dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and (base := _dotted(node.value)):
        return f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def column_name(node: ast.AST, columns: Collection[str]) -> str | None:
    """Return the column that a node names, plainly or as `Q("name")`; otherwise None."""
    match node:
        case ast.Name(id=name) if name in columns:
            return name
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
            return str(name)
    return None


def is_affine_in(node: ast.AST, columns: Collection[str]) -> bool:
    """Return whether a node is a column that is at most shifted and scaled."""
    match node:
        case ast.Call(func=ast.Name(id=name), args=[inner, *_]) if name in _AFFINE:
            return is_affine_in(inner, columns)
        case ast.BinOp(inner, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), ast.Constant()):
            return is_affine_in(inner, columns)
    return column_name(node, columns) is not None


def external_name(node: ast.AST, columns: Collection[str], called: bool) -> str | None:
    """Return the dotted name of a function or constant; a called name is never a column."""
    name = _dotted(node)
    if name and (name.partition(".")[0] not in columns or (called and "." not in name)):
        return name
    return None


def references(
    node: ast.AST, columns: Collection[str], called: bool = False
) -> Iterator[tuple[str, bool]]:
    """Yield each name in a tree, and whether it stands for a column."""
    if name := external_name(node, columns, called):
        yield name, False
    elif name := column_name(node, columns):
        yield name, True
    else:
        for child in ast.iter_child_nodes(node):
            yield from references(child, columns, child is getattr(node, "func", None))


def reads_rows(node: ast.AST, columns: Collection[str]) -> bool:
    """Return whether a tree refers to any column."""
    return any(is_column for _, is_column in references(node, columns))
