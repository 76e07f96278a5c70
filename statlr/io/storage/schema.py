"""The fields of format version 1, and their types. Later versions have a checksum instead.

A shape is a type, a function that accepts a value, a dict of every field's shape, `{str: shape}`
for a dict with any keys, a list of the one shape of all its entries, a tuple of each entry's shape,
or `Either`.
"""

import math
from typing import Any

from statlr.model_frame.roles import ROLE_KEYWORDS


class Damage(Exception):
    """A stored model is not as it was written."""


class Either:
    def __init__(self, *shapes: Any) -> None:
        self.shapes = shapes


def check(value: Any, shape: Any, where: str = "") -> None:
    """Raise `Damage` that names the first field which is absent, unknown or of another type."""
    if isinstance(shape, Either):
        shape = next((option for option in shape.shapes if _fits(value, option)), shape.shapes[-1])
    if not _fits(value, shape):
        raise Damage(f"{where} has a value of the wrong type or size")
    if isinstance(shape, dict):
        fields = dict.fromkeys(value, shape[str]) if str in shape else shape
        if odd := value.keys() ^ fields.keys():
            raise Damage(f"{where}/{min(odd)} is {'absent' if min(odd) in fields else 'unknown'}")
        for key, inner in fields.items():
            check(value[key], inner, f"{where}/{key}")
    elif isinstance(shape, list | tuple):
        for at, entry in enumerate(value):
            check(entry, shape[at if isinstance(shape, tuple) else 0], f"{where}/{at}")


def _fits(value: Any, shape: Any) -> bool:
    """Tell whether a value has a shape, without looking inside it."""
    if isinstance(shape, dict):
        return isinstance(value, dict)
    if isinstance(shape, list | tuple):
        return isinstance(value, list) and (isinstance(shape, list) or len(value) == len(shape))
    if shape is None:
        return value is None
    return type(value) is shape if isinstance(shape, type) else bool(shape(value))


def _number(value: Any) -> bool:
    return type(value) in (int, float)


def _finite(value: Any) -> bool:
    return _number(value) and math.isfinite(value)


def _positive(value: Any) -> bool:
    return _number(value) and value > 0


def _count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _numbers(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {int, float}


def _vector(value: Any) -> bool:
    return _numbers(value) and all(map(math.isfinite, value))


def _is_given(value: Any) -> bool:
    return value is not None


_PIECE = (str, str, str)
_LABEL = Either(str, bool, _finite)
_OPTION = {"class": str, "settings": dict}
_PROFILE = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
_CODING = {"suffixes": [str], "omitted": Either(None, _count), "matrix": Either(None, [_vector])}
_TERM = {
    "label": str,
    "factors": [_count],
    "subterms": [{"factors": [_count], "codings": [Either(None, _CODING)]}],
}
_CONSTRAINTS = {"constraints": Either(None, [_vector])}
# What the transforms learn.
STATES: tuple[dict[str, Any], ...] = (
    {"mean": Either(_finite, _vector), "sd": Either(_finite, _vector)},
    {"centres": _vector, "norms": Either(None, _vector)},
    {"knots": _vector},
    {"knots": _vector, "intercept": bool},
    {"knots": _vector, "degree": _count, "intercept": bool},
    {"knots": _vector, "lower_bound": _finite, "upper_bound": _finite, **_CONSTRAINTS},
    _CONSTRAINTS,
)
_ESTIMATE = {
    "centre": _vector,
    "scale": [_positive],
    "columns": [_count],
    "replaced": [(_count, _vector)],
    "aliased": [(_count, _vector, _finite)],
    "path": [_vector],
    "heights": _numbers,
    "converged": bool,
    "loglik": _finite,
    "information": Either(None, [_vector]),
    "separation": Either(None, {"unbounded": [_vector], "pivots": [_count], "direction": _vector}),
    "lam": Either(None, _finite),
}
_EXPRESSION = {
    "piece": _PIECE,
    "columns": [str],
    "constants": {str: {"value": _is_given, "is_array": bool}},
    "functions": [str],
    "learned": {str: {str: _is_given}},
}
VERSION_1 = {
    "format": str,
    "version": int,
    "model": str,
    "formula": {
        "text": str,
        "response": _PIECE,
        "intercept": bool,
        "terms": [[_PIECE]],
        "offsets": [_PIECE],
    },
    "columns": {**dict.fromkeys(ROLE_KEYWORDS, Either(None, str)), "cluster": [str]},
    "options": {
        "link": str,
        "method": Either(str, _OPTION),
        "penalty": Either(None, str, _OPTION),
        "vcov": Either(None, str, _OPTION),
        "missing": str,
        "nonproportional": [str],
    },
    "response": {
        "expression": _EXPRESSION,
        "labels": [_LABEL],
        "reference": _count,
        "is_counts": bool,
    },
    "design": {
        "factors": [{"expression": _EXPRESSION, "levels": Either(None, [_LABEL]), "width": _count}],
        "terms": [_TERM],
    },
    "offsets": [_EXPRESSION],
    "weight_scale": _positive,
    "rows": {"given": _count, "used": _count, "missing": {str: _count}, "excluded": {str: _count}},
    "totals": {
        "observations": _count,
        "constant": _finite,
        "saturated": _finite,
        "outcomes": [_positive],
    },
    "estimate": _ESTIMATE,
    "results": {
        "covariance": Either(None, ([_numbers], str, _number, _number, _number)),
        "null_fit": (_number, _count),
        "overall_test": (str, _number, _number, _number),
        "separated_rows": Either(None, _number),
        "crossed_rows": Either(None, _number),
        "profile": Either(None, dict.fromkeys(_PROFILE, _numbers)),
    },
    "remarks": [str],
}
