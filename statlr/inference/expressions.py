"""Functions of the coefficients, written as text: their values and their exact derivatives."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.errors import FormulaError, listing, suggestion

# Each function with its derivative, under R's name and SciPy's.
_FUNCTIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "log": (np.log, np.reciprocal),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "log2": (np.log2, lambda x: 1 / (x * np.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * np.log(10))),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "plogis": (lambda x: scipy.special.expit(x), lambda x: 0.25 / np.cosh(x / 2) ** 2),
    "qlogis": (lambda p: scipy.special.logit(p), lambda p: 1 / (p * (1 - p))),
    "pnorm": (lambda x: scipy.special.ndtr(x), lambda x: np.exp(-x * x / 2) / np.sqrt(2 * np.pi)),
}
_FUNCTIONS |= {"expit": _FUNCTIONS["plogis"], "logit": _FUNCTIONS["qlogis"]}
_SYMBOL = "coefficient_"
# Gives the value of a linear function of the coefficients, from its weights.
Valuation = Callable[[Array], float]


class Tangent(NamedTuple):
    """A function at a point. If it is linear, `value` is its constant term alone."""

    value: Any
    gradient: Array
    is_linear: bool = True

    @property
    def is_constant(self) -> bool:
        return self.is_linear and not self.gradient.any()

    def at(self, valuation: Valuation) -> Any:
        """Return the whole value. A sum is valued as one, since its terms may have no estimate."""
        is_whole = self.is_constant or not self.is_linear
        return self.value if is_whole else self.value + valuation(self.gradient)


@dataclass(frozen=True, eq=False)
class Expressions:
    """Comma-separated functions or equations. An equation stands for its left side less its right."""

    text: str
    names: Sequence[str]
    trees: list[ast.expr]
    has_equations: bool

    @classmethod
    def read(cls, text: str, names: Sequence[str]) -> "Expressions":
        if not names or not text.strip():
            raise FormulaError("This needs something to evaluate, and a model with coefficients.")
        code = _with_symbols(text, names)
        code = re.sub(r"(?<![<>!])==?", "==", code.replace("^", "**"))
        try:
            parts = ast.parse(f"[{code}]", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise _unreadable(text, names) from None
        if not isinstance(parts, ast.List) or _SYMBOL in text:
            raise _unreadable(text, names)
        trees: list[ast.expr] = []
        for part in parts.elts:
            if isinstance(part, ast.Compare) and all(isinstance(op, ast.Eq) for op in part.ops):
                sides = [part.left, *part.comparators]
                trees += map(ast.BinOp, sides, [ast.Sub()] * len(part.ops), sides[1:])
            else:
                trees.append(part)
        return cls(text, names, trees, "==" in code)

    def tangents(self, valuation: Valuation) -> list[Tangent]:
        try:
            with np.errstate(all="ignore"):
                found = [self._tangent(tree, valuation) for tree in self.trees]
        except (RecursionError, OverflowError):
            raise _unreadable(self.text, self.names) from None
        if any(tangent.is_constant for tangent in found):
            raise FormulaError(f"{self.text!r} has a part that depends on no coefficient.")
        return found

    def _tangent(self, node: ast.expr, valuation: Valuation) -> Tangent:
        match node:
            case ast.Constant(int() | float() as number):
                return Tangent(np.float64(number), np.zeros(len(self.names)))
            case ast.Name(name) if name.startswith(_SYMBOL):
                return Tangent(0.0, np.eye(1, len(self.names), int(name.removeprefix(_SYMBOL)))[0])
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                factor = ast.Constant(-1 if isinstance(sign, ast.USub) else 1)
                return self._tangent(ast.BinOp(factor, ast.Mult(), operand), valuation)
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [argument], []) if (
                name in _FUNCTIONS
            ):
                inner, (function, derivative) = self._tangent(argument, valuation), _FUNCTIONS[name]
                x = inner.at(valuation)
                return _chained(function(x), (derivative(x), inner))
            case ast.BinOp(
                left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow() as op, right
            ):
                operands = self._tangent(left, valuation), self._tangent(right, valuation)
                return _combined(op, *operands, valuation)
        unknown = node.id if isinstance(node, ast.Name) else ""
        raise _unreadable(self.text, self.names, suggestion(unknown, self.names))


def _combined(op: ast.operator, left: Tangent, right: Tangent, valuation: Valuation) -> Tangent:
    is_sum = isinstance(op, ast.Add | ast.Sub) and left.is_linear and right.is_linear
    is_multiple = (isinstance(op, ast.Mult | ast.Div) and left.is_linear and right.is_constant) or (
        isinstance(op, ast.Mult) and left.is_constant and right.is_linear
    )
    is_linear = is_sum or is_multiple
    x, y = (np.float64(side.value if is_linear else side.at(valuation)) for side in (left, right))
    value, by_left, by_right = {
        ast.Add: (x + y, 1, 1),
        ast.Sub: (x - y, 1, -1),
        ast.Mult: (x * y, y, x),
        ast.Div: (x / y, 1 / y, -x / y**2),
        ast.Pow: (x**y, y * x ** (y - 1), x**y * np.log(x)),
    }[type(op)]
    result = _chained(value, (by_left, left), (by_right, right))
    return result._replace(is_linear=result.is_linear or is_linear)


def _chained(value: Any, *operands: tuple[Any, Tangent]) -> Tangent:
    """Apply the chain rule, given the derivative in each operand."""
    terms = [slope * operand.gradient for slope, operand in operands if not operand.is_constant]
    return Tangent(value, sum(terms, np.zeros(len(operands[0][1].gradient))), not terms)


def _with_symbols(text: str, names: Sequence[str]) -> str:
    """Put a numbered symbol in the place of each coefficient's name."""
    whole, *squeezed = (re.sub(r"[\s`]", "", string) for string in (text, *names))
    present = [at for at, name in enumerate(squeezed) if name in whole]
    # Longer names go first, so that 'log(x)' is that coefficient if there is one.
    present.sort(key=lambda at: -len(squeezed[at]))
    alike = Counter(squeezed)
    patterns = (_pattern(names[at], is_unique=alike[squeezed[at]] == 1) for at in present)
    any_name = "|".join(map("({})".format, patterns)) or "(?!)"

    def symbol(name: re.Match[str]) -> str:
        if re.fullmatch(r"[\d.]+", name[0]) and not text[: name.start()].count("`") % 2:
            raise FormulaError(
                f"In {text!r}, {name[0]} may be a number or a coefficient. Write `{name[0]}` for "
                f"the coefficient, or {name[0]}e0 for the number."
            )
        return f" {_SYMBOL}{present[(name.lastindex or 0) - 1]}"

    return re.sub(rf"(?<![\w.])(?:{any_name})(?!`?[\w.\[:(])", symbol, text).replace("`", "")


def _pattern(name: str, *, is_unique: bool) -> str:
    """Match a name however it is spaced, unless that could be another name, or arithmetic."""
    if is_unique and not re.search(r"[-+*/^]", re.sub(r"[\[(].*[\])]", "", name)):
        return r"[\s`]*".join(map(re.escape, re.findall(r"[\w.]+(?:\s+[\w.]+)*|[^\s`]", name)))
    return "`?".join(map(re.escape, filter(None, re.split(r"([:\[\]()])|`", name))))


def _unreadable(text: str, names: Sequence[str], hint: str = "") -> FormulaError:
    return FormulaError(
        f"{text!r} cannot be read. Use + - * / ^, the functions {', '.join(_FUNCTIONS)}, and the "
        f"coefficients {listing(names, 20)}.{hint}"
    )
