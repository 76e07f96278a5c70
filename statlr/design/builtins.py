"""The names that a formula may use without an import. A stored model may use these alone."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy

from statlr.design.transforms import TRANSFORMS


class Categorical(NamedTuple):
    """What `C(...)` returns: values to be taken as labels, and how to code them."""

    data: Any
    contrast: Any = None
    levels: Sequence[Any] | None = None
    first: Any = None


class Counts(NamedTuple):
    """What `cbind(events, failures)` returns."""

    events: Any
    failures: Any


def _categorical(data: Any, contrast: Any = None, levels: Any = None) -> Categorical:
    inner = data if isinstance(data, Categorical) else Categorical(data)
    return inner._replace(
        contrast=inner.contrast if contrast is None else contrast,
        levels=inner.levels if levels is None else list(levels),
    )


def _factor(data: Any, levels: Any = None) -> Categorical:
    return _categorical(data, levels=levels)


def _relevel(data: Any, ref: Any) -> Categorical:
    return _categorical(data)._replace(first=ref)


def _cut(x: Any, breaks: Any, labels: Any = None, right: bool = True) -> Any:
    if np.ndim(breaks) == 0:
        raise ValueError("give the breaks as a list, so that they mean the same on new data")
    return pd.cut(x, list(breaks), labels=labels, right=right)


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _identity(x: Any) -> Any:
    return x


def _elementwise(ufunc: np.ufunc) -> Callable[..., Any]:
    def call(*inputs: Any) -> Any:
        if len(inputs) != ufunc.nin:
            raise TypeError(f"{ufunc.__name__} takes {ufunc.nin} argument(s)")
        # Floats, because integers would overflow without a word.
        return ufunc(*(np.multiply(value, 1.0) for value in inputs))

    return call


_NUMPY_BY_ROW = ("where", "clip", "round", "isin", "nan_to_num", "digitize")
_BARE_UFUNCS = ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "ceil")
_BARE_UFUNCS_TRIG = ("sin", "cos", "tan", "tanh")
# Whole-column summaries: the fitted rows' value is kept and used for new data.
_SUMMARIES: dict[str, Any] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "quantile": lambda x, probs=(0, 0.25, 0.5, 0.75, 1): np.quantile(x, probs),
    "sd": functools.partial(np.std, ddof=1),
}
_OWN: dict[str, Any] = {
    **TRANSFORMS,
    **_SUMMARIES,
    **{name: getattr(patsy, name) for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    "ContrastMatrix": patsy.ContrastMatrix,
    "C": _categorical,
    "factor": _factor,
    "relevel": _relevel,
    "cut": _cut,
    "cbind": Counts,
    "I": _identity,
    "offset": _identity,
    "c": lambda *values: list(values),
    "log": _log,
    "ifelse": np.where,
    "round": np.round,
    "isna": pd.isna,
    "pmin": _elementwise(np.minimum),
    "pmax": _elementwise(np.maximum),
    "TRUE": True,
    "FALSE": False,
    "Inf": np.inf,
    "pi": np.pi,
}
NAMES = (*_OWN, *_BARE_UFUNCS, *_BARE_UFUNCS_TRIG)


def builtin(name: str) -> Any:
    """Return what a plain or dotted name means, or None."""
    if name in _OWN:
        return _OWN[name]
    module, _, member = name.rpartition(".")
    if module in ("np", "numpy") or name in NAMES:
        found = vars(np).get(member)
        if isinstance(found, np.ufunc) and found.signature is None:
            return _elementwise(found)
        if member in (*_NUMPY_BY_ROW, "pi", "e", "inf", "nan"):
            return found
    return None
