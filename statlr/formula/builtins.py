"""The names that a formula may use without an import. A stored model may use these alone."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import patsy

from statlr.formula import labels, vectors
from statlr.formula.contrasts import R_CONTRASTS
from statlr.formula.summaries import SUMMARIES
from statlr.formula.transforms import TRANSFORMS


class Counts(NamedTuple):
    """What `cbind(events, failures)` returns."""

    events: Any
    failures: Any


class Keeping(NamedTuple):
    """A function that may keep something of the fitted rows. It takes a `Keep` first."""

    function: Callable[..., Any]


def _identity(x: Any) -> Any:
    return x


_NUMPY_BY_ROW = ("where", "clip", "round", "isin", "nan_to_num", "digitize")
_BARE_UFUNCS = (
    *("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "ceil", "trunc"),
    *("sin", "cos", "tan", "tanh"),
)
_SPELT: dict[str, Any] = {
    **TRANSFORMS,
    **SUMMARIES,
    **R_CONTRASTS,
    **{name: vectors.elementwise(getattr(np, name)) for name in _BARE_UFUNCS},
    **{name: getattr(patsy, name) for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    "ContrastMatrix": patsy.ContrastMatrix,
    "C": labels.coded_factor,
    "factor": Keeping(labels.factor),
    "ordered": Keeping(labels.ordered),
    "relevel": labels.relevel,
    "interaction": Keeping(labels.interaction),
    "cut": Keeping(labels.cut),
    "as.factor": labels.as_factor,
    "as.ordered": Keeping(labels.ordered),
    "as.character": labels.as_character,
    "as.numeric": Keeping(vectors.as_numeric),
    "as.double": Keeping(vectors.as_numeric),
    "as.integer": Keeping(vectors.as_integer),
    "as.logical": vectors.truth,
    "is.element": vectors.is_element,
    "is.na": vectors.is_na,
    "isna": vectors.is_na,
    "cbind": Counts,
    "I": _identity,
    "offset": vectors.offset,
    "c": vectors.combine,
    "seq": vectors.seq,
    "log": vectors.log,
    "ceiling": vectors.elementwise(np.ceil),
    "round": vectors.round_,
    "ifelse": vectors.ifelse,
    "xor": functools.partial(vectors.connective, operator.xor),
    "pmin": vectors.parallel(np.minimum, np.fmin),
    "pmax": vectors.parallel(np.maximum, np.fmax),
    **dict.fromkeys(("TRUE", "T"), True),
    **dict.fromkeys(("FALSE", "F"), False),
    "NA": np.nan,
    "Inf": np.inf,
    "pi": np.pi,
}
NAMES = tuple(_SPELT)
# What a piece's code calls the names that have a dot, which Python would read as an attribute.
DOTTED = {name: f"_{name.replace('.', '_')}" for name in NAMES if "." in name} | {"is.na": "isna"}
FACTOR_MAKERS = ("C", "factor", "ordered", "relevel", "interaction", "_as_factor", "_as_ordered")
_OWN = {DOTTED.get(name, name): own for name, own in _SPELT.items()} | {"_colon": vectors.colon}


def builtin(name: str) -> Any:
    """Return what a plain or dotted name means, or None."""
    if name in _OWN:
        return _OWN[name]
    module, _, member = name.rpartition(".")
    if module in ("np", "numpy"):
        found = vars(np).get(member)
        if isinstance(found, np.ufunc) and found.signature is None:
            return vectors.elementwise(found)
        if member in (*_NUMPY_BY_ROW, "pi", "e", "inf", "nan"):
            return found
    return None


def follows_r(name: str) -> bool:
    """Tell a built-in that understands factors and unknown truth values, as NumPy's own do not."""
    return builtin(name) is not None and (
        name in _OWN or name.partition(".")[2] not in _NUMPY_BY_ROW
    )
