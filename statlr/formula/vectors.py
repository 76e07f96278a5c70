"""R's arithmetic, logic and functions of each row, and its vectors of constants.

A truth value that is unknown, because what it compares is missing, is pandas' nullable boolean.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.errors import listing
from statlr.formula.arguments import checked_length, constants, flag, is_flag, whole_number
from statlr.formula.labels import (
    Keep,
    as_character,
    codes_among,
    is_factor,
    kept_levels,
    known_codes,
    places_among,
    positions,
    unwrapped,
)


def is_truth(value: Any) -> bool:
    return is_flag(value) or getattr(getattr(value, "dtype", None), "kind", "") == "b"


def is_text(value: Any) -> bool:
    """Tell text, or a factor whose labels are text."""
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
    left, right = number(left), number(right)
    if 2 in (getattr(left, "ndim", 0), getattr(right, "ndim", 0)):
        # A column meets each column of a matrix row by row.
        left, right = (
            v.to_numpy()[:, None] if isinstance(v, pd.Series) else v for v in (left, right)
        )
    return function(left, right)


def _unknown_where(result: Any, *operands: Any) -> Any:
    unknown: Any = functools.reduce(operator.or_, map(pd.isna, operands))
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
    return _unknown_where(np.not_equal(x, 0), x)


def connective(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Apply and, or or xor; pandas knows that FALSE & NA is FALSE and TRUE | NA is TRUE."""
    left, right = (
        pd.NA if np.ndim(v) == 0 and pd.isna(v) else v for v in map(truth, (left, right))
    )
    if left is pd.NA or right is pd.NA:
        left, right = (
            v.astype("boolean") if isinstance(v, pd.Series) else v for v in (left, right)
        )
    return function(left, right)


def negation(x: Any) -> Any:
    return connective(operator.xor, x, True)


def compare(keep: Keep, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Compare as NumPy does, but factors by their labels and their fitted order."""
    sides = (left, right)
    factors = [side for side in sides if is_factor(side)]
    if function not in (operator.eq, operator.ne):
        return function(*(_ranks(keep, factors, sides) if factors else map(number, sides)))
    if len(factors) == 1 and any(pd.api.types.is_scalar(side) for side in sides):
        label = right if is_factor(left) else left
        return function(pd.Series(codes_among(factors[0], [label])), 0)
    if factors:
        return function(*map(as_character, sides))
    kinds = [np.asarray(side).dtype.kind for side in sides]
    if (
        any(map(is_text, sides))
        and set(kinds) & set("biuf")
        and np.any(pd.notna(left) & pd.notna(right))
    ):
        raise TypeError("text and numbers are of different types, and are never equal")
    return function(*map(number, sides))


def _ranks(keep: Keep, factors: list[Any], sides: tuple[Any, Any]) -> list[Any]:
    if not all(is_factor(own) and own.cat.ordered for own in map(unwrapped, factors)):
        raise TypeError("the levels of a factor have no order unless it is ordered(g, levels=...)")
    levels, ranks = kept_levels(keep, factors[0]), []
    for side in sides:
        if pd.api.types.is_scalar(side):
            if (place := places_among([side], levels)[0]) < 0:
                raise ValueError(f"{side!r} is not among the levels {listing(levels)}")
            ranks.append(place)
        else:
            codes = known_codes(side, levels)
            ranks.append(pd.Series(np.where(codes < 0, np.nan, codes)))
    return ranks


def with_unknowns(result: Any, left: Any, right: Any) -> Any:
    """Make a comparison unknown in the rows where either side is missing."""
    return _unknown_where(result, unwrapped(left), unwrapped(right))


def is_element(el: Any, table: Any) -> Any:
    listed = constants(table, "%in%")
    codes = codes_among(el, [own for own in listed if not pd.isna(own)])
    found = (codes >= 0) | ((codes == -2) & any(map(pd.isna, listed)))
    return pd.Series(found) if isinstance(unwrapped(el), pd.Series) else found.squeeze()[()]


def is_na(x: Any) -> Any:
    return pd.isna(unwrapped(x))


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    test, branches = truth(test), [unwrapped(yes), unwrapped(no)]
    if any(np.ndim(own) > 1 for own in (test, *branches)):
        raise ValueError("ifelse takes single columns")
    if not np.ndim(test) and any(map(np.ndim, branches)):
        raise ValueError("R's ifelse gives one value for a single test; the test must be of rows")
    present = [own for own in branches if np.ndim(own) or not pd.isna(own)]
    if any(map(is_factor, (yes, no))) and not all(map(is_text, present)):
        raise TypeError(
            "R's ifelse would take a factor's positions; write as.numeric(g) or as.character(g)"
        )
    is_logical = all(map(is_truth, present))
    convert = as_character if any(map(is_text, present)) else number
    chosen = np.where(number(test) == 1, *map(convert, branches))
    if not any(isinstance(own, pd.Series) for own in (test, *branches)):
        return chosen[()]
    result = pd.Series(chosen, dtype=object if chosen.dtype.kind in "OU" else None)
    if np.any(unknown := pd.isna(test)):
        result = result.mask(np.broadcast_to(unknown, len(result)))
    return truth(result) if is_logical else result


def as_numeric(keep: Keep, x: Any) -> Any:
    if is_factor(x):
        return positions(keep, x)
    if is_text(x) or getattr(x, "dtype", None) == np.dtype(object):
        try:
            return pd.to_numeric(x)
        except ValueError:
            raise ValueError(
                "not all of the text is numbers; for the levels' positions, write "
                "as.numeric(factor(g))"
            ) from None
    if np.asarray(x).dtype.kind not in "biuf" and not is_truth(x):
        raise TypeError("as.numeric takes no dates, whose unit would be unclear; use day.dt.year")
    return number(x)


def as_integer(keep: Keep, x: Any) -> Any:
    whole = np.trunc(as_numeric(keep, x))
    return whole.astype(np.int64) if np.all(np.abs(whole) < 2**63) else whole


def elementwise(ufunc: np.ufunc) -> Callable[..., Any]:
    def call(*inputs: Any) -> Any:
        if len(inputs) != ufunc.nin:
            raise TypeError(f"{ufunc.__name__} takes {ufunc.nin} argument(s)")
        # Floats, because integers would overflow without a word.
        return ufunc(*(np.multiply(number(value), 1.0) for value in inputs))

    return call


def log(x: Any, base: Any = None) -> Any:
    # These two are exact at the base's powers, where floor() and cut() would notice.
    if exact := np.ndim(base) == 0 and {None: np.log, 2: np.log2, 10: np.log10}.get(base):
        return exact(number(x))
    return np.log(number(x)) / np.log(number(base))


def round_(x: Any, digits: Any = 0) -> Any:
    """Take the nearer neighbour as doubles hold them, and the even one of two that are as near."""
    x, digits = number(x), whole_number(digits, "digits", -300, 300)
    if digits == 0 or (digits > 0 and np.asarray(x).dtype.kind in "iu"):
        return np.round(x)
    size, unit = np.abs(x), 10.0**digits
    below = np.floor(size * unit)
    low, high = below / unit, np.ceil(size * unit) / unit
    up = (high - size < size - low) | ((high - size == size - low) & (below % 2 == 1))
    return np.sign(x) * np.where(size * unit < 1e15, np.where(up, high, low), size)


def parallel(extreme: np.ufunc, skipping: np.ufunc) -> Callable[..., Any]:
    def call(*values: Any, na_rm: Any = False) -> Any:
        pairwise = elementwise(skipping if flag(na_rm, "na.rm") else extreme)
        return functools.reduce(pairwise, values)

    return call


def offset(x: Any) -> Any:
    if np.ndim(x := number(x)) > 1:
        raise ValueError("an offset is a single column")
    return x


def _single(value: Any, name: str) -> Any:
    if len(listed := constants(value, name)) != 1:
        raise ValueError(f"{name} takes single numbers")
    return number(listed[0])


def combine(*values: Any) -> list[Any]:
    joined = [own for value in values for own in constants(value, "c()")]
    checked_length(len(joined))
    return joined


def colon(start: Any, end: Any) -> Array:
    start, end = _single(start, "':' inside a function"), _single(end, "':' inside a function")
    start = int(start) if float(start).is_integer() else start
    steps = np.arange(checked_length(abs(end - start) + 1 + 1e-7))
    return np.asarray(start + steps if end >= start else start - steps)


def seq(from_: Any = None, to: Any = None, by: Any = None, length_out: Any = None) -> Array:
    given: Any = [
        None if own is None else _single(own, "seq") for own in (from_, to, by, length_out)
    ]
    match tuple(own is not None for own in given), given:
        case (True, True, False, False), [start, end, _, _]:
            return colon(start, end)
        case (True, True, True, False), [start, end, step, _] if step:
            values = start + np.arange(checked_length((end - start) / step + 1 + 1e-10)) * step
            return np.asarray(np.clip(values, min(start, end), max(start, end)))
        case (True, True, False, True), [start, end, _, count]:
            return np.asarray(np.linspace(start, end, checked_length(np.ceil(count))))
        case (True, False, _, True), [start, _, step, count]:
            return np.asarray(
                start + np.arange(checked_length(np.ceil(count))) * (1 if step is None else step)
            )
    raise ValueError("seq takes from and to, or two or three of them with by or length.out")
