"""R's arithmetic, logic and comparisons.

A truth value that is unknown, because what it compares is missing, is pandas' nullable boolean.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statlr.errors import listing
from statlr.formula.functions.arguments import constants, is_flag
from statlr.formula.functions.levels import (
    Remember,
    as_character,
    codes_among,
    fitted_levels,
    is_factor,
    known_codes,
    places_among,
    unwrapped,
)


def is_truth(value: Any) -> bool:
    return is_flag(value) or getattr(getattr(value, "dtype", None), "kind", "") == "b"


def is_text(value: Any) -> bool:
    """Return whether a value is text, or a factor whose labels are text."""
    if not isinstance(value := unwrapped(value), pd.Series):
        return isinstance(value, str)
    if is_factor(value):
        return any(isinstance(label, str) for label in value.cat.categories[:1])
    if value.dtype.kind != "O" or value.empty:
        return False
    return isinstance(value.iloc[0], str) or pd.api.types.infer_dtype(value) == "string"


def number(value: Any) -> Any:
    """Return an operand of arithmetic: truth values count as 0 and 1, and a factor has no size."""
    if is_factor(value):
        raise TypeError(
            "a factor has no arithmetic. For its levels' positions write as.numeric(g), and for "
            "labels that are numbers, as.numeric(as.character(g))"
        )
    if not is_truth(value):
        return value
    if is_flag(value):
        return int(value)
    return value.astype(np.float64 if isinstance(value.dtype, pd.BooleanDtype) else np.int64)


def arithmetic(function: Callable[..., Any], left: Any, right: Any) -> Any:
    sides = [number(left), number(right)]
    if any(getattr(side, "ndim", 0) == 2 for side in sides):
        # A column meets each column of a matrix row by row.
        sides = [v.to_numpy()[:, None] if isinstance(v, pd.Series) else v for v in sides]
    return function(*sides)


def unknown_where(result: Any, *operands: Any) -> Any:
    """Return a truth value that is unknown in the rows where any operand is missing."""
    unknown: Any = functools.reduce(operator.or_, map(is_na, operands))
    if not np.any(unknown):
        return result
    if not isinstance(result, pd.Series):
        return np.where(unknown, np.nan, result)[()]
    return result.astype("boolean").mask(np.broadcast_to(unknown, len(result)))


def truth(x: Any) -> Any:
    """Return numbers as truth values."""
    if is_truth(x):
        return x
    if is_factor(x) or is_text(x):
        raise TypeError('a label is neither true nor false; compare it, as in g == "yes"')
    return unknown_where(np.not_equal(x, 0), x)


def connective(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Apply and, or or xor; pandas knows that FALSE & NA is FALSE and TRUE | NA is TRUE."""
    sides = [pd.NA if np.ndim(v) == 0 and pd.isna(v) else v for v in map(truth, (left, right))]
    if any(side is pd.NA for side in sides):
        sides = [v.astype("boolean") if isinstance(v, pd.Series) else v for v in sides]
    return function(*sides)


def compare(remember: Remember, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Compare as NumPy does, but factors by their labels and their fitted order."""
    sides = (left, right)
    factors = [side for side in sides if is_factor(side)]
    if function not in (operator.eq, operator.ne):
        return function(*(_ranks(remember, factors, sides) if factors else map(number, sides)))
    if len(factors) == 1 and any(pd.api.types.is_scalar(side) for side in sides):
        label = right if is_factor(left) else left
        return function(pd.Series(codes_among(factors[0], [label])), 0)
    if factors:
        return function(*map(as_character, sides))
    has_numbers = any(is_truth(side) or np.asarray(side).dtype.kind in "iuf" for side in sides)
    if has_numbers and any(map(is_text, sides)) and np.any(pd.notna(left) & pd.notna(right)):
        raise TypeError("text and numbers are of different types, and are never equal")
    return function(*map(number, sides))


def _ranks(remember: Remember, factors: list[Any], sides: tuple[Any, Any]) -> list[Any]:
    """Return both sides of an inequality as positions among an ordered factor's levels."""
    if not all(is_factor(values) and values.cat.ordered for values in map(unwrapped, factors)):
        raise TypeError("the levels of a factor have no order unless it is ordered(g, levels=...)")
    levels, ranks = fitted_levels(remember, factors[0]), []
    for side in sides:
        if pd.api.types.is_scalar(side):
            if (place := places_among([side], levels)[0]) < 0:
                raise ValueError(f"{side!r} is not among the levels {listing(levels)}")
            ranks.append(place)
        else:
            codes = known_codes(side, levels)
            ranks.append(pd.Series(np.where(codes < 0, np.nan, codes)))
    return ranks


def is_element(el: Any, table: Any) -> Any:
    listed = constants(table, "%in%")
    codes = codes_among(el, [label for label in listed if not pd.isna(label)])
    found = (codes >= 0) | ((codes == -2) & any(map(pd.isna, listed)))
    return pd.Series(found) if isinstance(unwrapped(el), pd.Series) else found.squeeze()[()]


def is_na(x: Any) -> Any:
    return pd.isna(unwrapped(x))
