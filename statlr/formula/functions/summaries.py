"""R's summaries of a whole column. They pass over the missing values of rows that a term keeps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.formula.functions.arguments import checked_length, constants, flag
from statlr.formula.functions.levels import codes_among, is_factor, levels_of, unwrapped
from statlr.formula.functions.operators import number


def _known(na_rm: Any, *columns: Any) -> Array:
    """Return the values of some columns that are not missing."""
    values = np.concatenate([np.atleast_1d(number(column)) for column in columns])
    if values.ndim > 1 or values.dtype.kind not in "biufmM":
        raise TypeError("a summary takes single columns of numbers")
    missing = np.isnan(values)
    if not flag(na_rm, "na.rm") and missing.any():
        raise ValueError("some values are missing, and na.rm is FALSE")
    return np.asarray(values[~missing])


def _extreme(function: Callable[[Any], Any]) -> Callable[..., Any]:
    """Return min or max, which also take an ordered factor."""

    def call(*values: Any, na_rm: Any = True) -> Any:
        if len(values) == 1 and is_factor(labels := unwrapped(values[0])) and labels.cat.ordered:
            levels = levels_of(values[0])
            codes = codes_among(labels, levels)
            return levels[int(function(_known(na_rm, np.where(codes < 0, np.nan, codes))))]
        return function(_known(na_rm, *values))

    return call


def _mean(x: Any, trim: float = 0, na_rm: Any = True) -> Any:
    values = _known(na_rm, x)
    if not 0 <= trim < 0.5:
        raise ValueError("trim must be at least 0 and below 0.5")
    dropped = int(len(values) * trim)
    return np.mean(np.sort(values)[dropped:-dropped] if dropped else values)


def _var(x: Any, *, na_rm: Any = True) -> Any:
    if len(values := _known(na_rm, x)) < 2:
        raise ValueError("a variance needs two values")
    return np.var(values, ddof=1)


def _quantile(
    x: Any,
    probs: Any = (0, 0.25, 0.5, 0.75, 1),
    na_rm: Any = True,
    names: Any = True,
    type: int = 7,
) -> Any:
    values, shares = np.sort(_known(na_rm, x)), np.array(constants(probs, "probs"), dtype=float)
    if type != 7 or not np.all((shares >= 0) & (shares <= 1)):
        raise ValueError("quantile takes probs from 0 to 1, and type=7 only")
    # Rounded as R rounds, since the last bit decides on which side of a break a row falls.
    rank = 1 + (len(values) - 1) * shares
    low, high = (values[edge(rank).astype(np.intp) - 1] for edge in (np.floor, np.ceil))
    result = np.where(low == high, low, (1 - rank % 1) * low + rank % 1 * high)
    return result if len(result) > 1 else result[0]


def _range(*values: Any, na_rm: Any = True) -> Any:
    """Return the least and greatest value, as R does; or, given plain integers, Python's range."""
    if all(isinstance(value, int) for value in values):
        checked_length(len(range(*values)))
        return range(*values)
    known = _known(na_rm, *values)
    return np.array([known.min(), known.max()])


SUMMARIES: dict[str, Callable[..., Any]] = {
    "mean": _mean,
    "median": lambda x, na_rm=True: np.median(_known(na_rm, x)),
    "sd": lambda x, na_rm=True: np.sqrt(_var(x, na_rm=na_rm)),
    "var": _var,
    "quantile": _quantile,
    "IQR": lambda x, na_rm=True: np.ptp(_quantile(x, (0.25, 0.75), na_rm)),
    "range": _range,
    "min": _extreme(np.min),
    "max": _extreme(np.max),
    "sum": lambda *values, na_rm=True: np.sum(_known(na_rm, *values)),
}
