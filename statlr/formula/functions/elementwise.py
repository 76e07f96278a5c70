"""R's functions of each row, such as log, round and ifelse, and its sequences of constants."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.formula.functions.arguments import checked_length, constants, flag, whole_number
from statlr.formula.functions.categorical import positions
from statlr.formula.functions.levels import Remember, as_character, is_factor, unwrapped
from statlr.formula.functions.operators import is_text, is_truth, number, truth


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    test, branches = truth(test), [unwrapped(yes), unwrapped(no)]
    if any(np.ndim(part) > 1 for part in (test, *branches)):
        raise ValueError("ifelse takes single columns")
    if not np.ndim(test) and any(map(np.ndim, branches)):
        raise ValueError("R's ifelse gives one value for a single test; the test must be of rows")
    present = [part for part in branches if np.ndim(part) or not pd.isna(part)]
    if any(map(is_factor, (yes, no))) and not all(map(is_text, present)):
        raise TypeError(
            "R's ifelse would take a factor's positions; write as.numeric(g) or as.character(g)"
        )
    is_logical = all(map(is_truth, present))
    convert = as_character if any(map(is_text, present)) else number
    chosen = np.where(number(test) == 1, *map(convert, branches))
    if not any(isinstance(part, pd.Series) for part in (test, *branches)):
        return chosen[()]
    result = pd.Series(chosen, dtype=object if chosen.dtype.kind in "OU" else None)
    if np.any(unknown := pd.isna(test)):
        result = result.mask(np.broadcast_to(unknown, len(result)))
    return truth(result) if is_logical else result


def as_numeric(remember: Remember, x: Any) -> Any:
    if is_factor(x):
        return positions(remember, x)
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


def as_integer(remember: Remember, x: Any) -> Any:
    whole = np.trunc(as_numeric(remember, x))
    return whole.astype(np.int64) if np.all(np.abs(whole) < 2**63) else whole


def from_ufunc(ufunc: np.ufunc) -> Callable[..., Any]:
    """Return a NumPy function that takes truth values as numbers, and refuses factors."""

    def call(*inputs: Any) -> Any:
        if len(inputs) != ufunc.nin:
            raise TypeError(f"{ufunc.__name__} takes {ufunc.nin} argument(s)")
        # Integers would overflow silently, so they become floats.
        return ufunc(*(np.multiply(number(value), 1.0) for value in inputs))

    return call


def log(x: Any, base: Any = None) -> Any:
    # NumPy's log2 and log10 are exact at the base's powers, where floor() and cut() would notice.
    if exact := np.ndim(base) == 0 and {None: np.log, 2: np.log2, 10: np.log10}.get(base):
        return exact(number(x))
    return np.log(number(x)) / np.log(number(base))


def round_(x: Any, digits: Any = 0) -> Any:
    """Round as R does: to the nearer neighbour as doubles hold them, and to the even one in a tie."""
    x, digits = number(x), whole_number(digits, "digits", -300, 300)
    if digits == 0 or (digits > 0 and np.asarray(x).dtype.kind in "iu"):
        return np.round(x)
    size, unit = np.abs(x), 10.0**digits
    below = np.floor(size * unit)
    low, high = below / unit, np.ceil(size * unit) / unit
    up = (high - size < size - low) | ((high - size == size - low) & (below % 2 == 1))
    return np.sign(x) * np.where(size * unit < 1e15, np.where(up, high, low), size)


def row_extreme(extreme: np.ufunc, skipping: np.ufunc) -> Callable[..., Any]:
    """Return pmin or pmax, from NumPy's functions that keep and that skip missing values."""

    def call(*values: Any, na_rm: Any = False) -> Any:
        pairwise = from_ufunc(skipping if flag(na_rm, "na.rm") else extreme)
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
    """Return R's `c(...)`."""
    joined = [constant for value in values for constant in constants(value, "c()")]
    checked_length(len(joined))
    return joined


def colon(start: Any, end: Any) -> Array:
    """Return R's `start:end`."""
    start, end = _single(start, "':' inside a function"), _single(end, "':' inside a function")
    start = int(start) if float(start).is_integer() else start
    steps = np.arange(checked_length(abs(end - start) + 1 + 1e-7))
    return np.asarray(start + steps if end >= start else start - steps)


def seq(from_: Any = None, to: Any = None, by: Any = None, length_out: Any = None) -> Array:
    given = (from_, to, by, length_out)
    start, end, step, count = (_single(value, "seq") for value in given)
    match [value is not None for value in given]:
        case [True, True, False, False]:
            return colon(start, end)
        case [True, True, True, False] if step:
            values = start + np.arange(checked_length((end - start) / step + 1 + 1e-10)) * step
            return np.asarray(np.clip(values, min(start, end), max(start, end)))
        case [True, True, False, True]:
            return np.asarray(np.linspace(start, end, checked_length(np.ceil(count))))
        case [True, False, _, True]:
            steps = np.arange(checked_length(np.ceil(count)))
            return np.asarray(start + steps * (1 if step is None else step))
    raise ValueError("seq takes from and to, or two or three of them with by or length.out")
