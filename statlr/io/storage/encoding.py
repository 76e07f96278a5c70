"""A document as JSON text, with a checksum by which any later change is noticed."""

import hashlib
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from statlr.errors import StatlrError

Document = dict[str, Any]


def encode(document: Document, as_fields: Callable[[Any], Any]) -> bytes:
    plain = _plain(document, as_fields)
    sealed = plain | {"checksum": _checksum(plain)}
    return json.dumps(sealed, allow_nan=False, separators=(",", ":")).encode()


def decode(content: bytes) -> Any:
    def restored(part: Document) -> Any:
        is_number = list(part) == ["float"] and part["float"] in ("inf", "-inf", "nan")
        return float(part["float"]) if is_number else part

    return json.loads(content, object_hook=restored)


def is_intact(content: bytes) -> bool:
    plain = json.loads(content)
    return bool(plain.pop("checksum", None) == _checksum(plain))


def _checksum(plain: Document) -> str:
    """Digest the values, not the text, so that a file may be indented or its keys sorted."""
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _plain(value: Any, as_fields: Callable[[Any], Any]) -> Any:
    """Return JSON's own types. It has no infinity or NaN, so those are written as text."""
    if isinstance(value := as_fields(value), np.ndarray | np.generic):
        is_finite = value.dtype.kind in "iubf" and np.isfinite(value).all()
        return value.tolist() if is_finite else _plain(value.tolist(), as_fields)
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _plain(part, as_fields) for key, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(part, as_fields) for part in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if not isinstance(value, str | int | float | None):
        raise StatlrError(
            f"The formula uses a {type(value).__name__}, which cannot be stored. Compute that term "
            "as a column, or inside a function of your own."
        )
    return value
