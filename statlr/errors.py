"""The exceptions and the warning that statlr raises, and the helpers that word them."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class StatlrError(Exception):
    """Base of every error that statlr raises; by itself, a request that it cannot honour."""


class FormulaError(StatlrError, ValueError):
    """The formula cannot be read or evaluated."""


class DataError(StatlrError, ValueError):
    """The data cannot be used as they are."""


class ConvergenceError(StatlrError):
    """The solver did not reach the maximum."""


class StatlrWarning(UserWarning):
    """Something that a reader of the result must know."""


def warn(message: str) -> None:
    """Issue a `StatlrWarning` that points at the caller's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, StatlrWarning, stacklevel=level)


def listing(values: Iterable[object], limit: int = 8) -> str:
    """Quote the first few values and count the rest."""
    items = list(values)
    shown = ", ".join(repr(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def suggestion(name: object, known: Iterable[str]) -> str:
    """Return ' Did you mean ...?' for the nearest known name, or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def check_choice(keyword: str, value: object, choices: Collection[object]) -> None:
    """Refuse a keyword's value unless it is one of `choices`."""
    if not isinstance(value, str | int | None) or value not in choices:
        raise StatlrError(f"{keyword}={value!r} is not one of {listing(choices, 20)}.")


def check_fraction(keyword: str, value: object, *, closed: bool = False) -> None:
    """Refuse a keyword's value unless it lies between 0 and 1."""
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (closed and value in (0, 1))):
        raise StatlrError(f"{keyword}={value!r} must be a number between 0 and 1.")


def check_positive(keyword: str, value: object, *, whole: bool = False) -> None:
    """Refuse a keyword's value unless it is a finite number above zero."""
    valid = isinstance(value, Real) and 0 < float(value) < float("inf")
    if not valid or (whole and not hasattr(value, "__index__")):
        raise StatlrError(f"{keyword}={value!r} must be a positive {'whole ' * whole}number.")


def checked_name(name: object) -> str:
    """Refuse anything but one name."""
    if not isinstance(name, str):
        raise StatlrError(f"Give the name of one column here, not a {type(name).__name__}.")
    return name


def checked_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise StatlrError(f"seed={seed!r} must be a whole number, zero or more.")
    return int(seed)
