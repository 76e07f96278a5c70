"""The names that a formula may use without an import. A stored model may use these alone."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import patsy

from statlr.formula.functions import categorical, elementwise, operators
from statlr.formula.functions.contrasts import R_CONTRASTS
from statlr.formula.functions.levels import as_character, as_factor
from statlr.formula.functions.splines import SPLINES
from statlr.formula.functions.summaries import SUMMARIES
from statlr.formula.functions.transforms import TRANSFORMS


class Counts(NamedTuple):
    """What `cbind(events, failures)` returns."""

    events: Any
    failures: Any


class Stateful(NamedTuple):
    """A function that may store something of the fitted rows. Its first argument is `remember`."""

    function: Callable[..., Any]


_NUMPY_BY_ROW = ("where", "clip", "round", "isin", "nan_to_num", "digitize")
_BARE_UFUNCS = (
    *("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "ceil", "trunc"),
    *("sin", "cos", "tan", "tanh"),
)
_BY_NAME: dict[str, Any] = {
    **TRANSFORMS,
    **SPLINES,
    **SUMMARIES,
    **R_CONTRASTS,
    **{name: elementwise.from_ufunc(getattr(np, name)) for name in _BARE_UFUNCS},
    **{name: getattr(patsy, name) for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    "ContrastMatrix": patsy.ContrastMatrix,
    "C": categorical.coded_factor,
    "factor": Stateful(categorical.factor),
    "ordered": Stateful(categorical.ordered),
    "relevel": categorical.relevel,
    "interaction": Stateful(categorical.interaction),
    "cut": Stateful(categorical.cut),
    "as.factor": as_factor,
    "as.ordered": Stateful(categorical.ordered),
    "as.character": as_character,
    "as.numeric": Stateful(elementwise.as_numeric),
    "as.double": Stateful(elementwise.as_numeric),
    "as.integer": Stateful(elementwise.as_integer),
    "as.logical": operators.truth,
    "is.element": operators.is_element,
    "is.na": operators.is_na,
    "isna": operators.is_na,
    "cbind": Counts,
    "I": lambda x: x,
    "offset": elementwise.offset,
    "c": elementwise.combine,
    "seq": elementwise.seq,
    "log": elementwise.log,
    "ceiling": elementwise.from_ufunc(np.ceil),
    "round": elementwise.round_,
    "ifelse": elementwise.ifelse,
    "xor": functools.partial(operators.connective, operator.xor),
    "pmin": elementwise.row_extreme(np.minimum, np.fmin),
    "pmax": elementwise.row_extreme(np.maximum, np.fmax),
    **dict.fromkeys(("TRUE", "T"), True),
    **dict.fromkeys(("FALSE", "F"), False),
    "NA": np.nan,
    "Inf": np.inf,
    "pi": np.pi,
}
NAMES = tuple(_BY_NAME)
# What an operand's code calls the names that have a dot, which Python would read as an attribute.
DOTTED = {name: f"_{name.replace('.', '_')}" for name in NAMES if "." in name} | {"is.na": "isna"}
FACTOR_MAKERS = ("C", "factor", "ordered", "relevel", "interaction", "_as_factor", "_as_ordered")
_BY_CODE = {DOTTED.get(name, name): value for name, value in _BY_NAME.items()}
_BY_CODE["_colon"] = elementwise.colon


def builtin(name: str) -> Any:
    """Return what a plain or dotted name means, or None."""
    if name in _BY_CODE:
        return _BY_CODE[name]
    module, _, member = name.rpartition(".")
    if module in ("np", "numpy"):
        found = vars(np).get(member)
        if isinstance(found, np.ufunc) and found.signature is None:
            return elementwise.from_ufunc(found)
        if member in (*_NUMPY_BY_ROW, "pi", "e", "inf", "nan"):
            return found
    return None


def follows_r(name: str) -> bool:
    """Return whether a built-in understands factors and unknown truth values, as R's functions do."""
    return builtin(name) is not None and name.partition(".")[2] not in _NUMPY_BY_ROW
