"""The exceptions and the warning that statlr raises, and the helpers that word them."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class StatlrError(Exception):
    """The base of every error that statlr raises.

    By itself it means a request that cannot be honoured, such as a keyword's value that does not
    exist, or a method that the model does not have. The message says why.

    See Also
    --------
    FormulaError : A fault in the formula.
    DataError : A fault in the data.
    ConvergenceError : A solver that did not finish.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> try:
    ...     statlr.logit("low ~ age", births, missing="keep")
    ... except statlr.StatlrError as error:
    ...     print(error)
    missing='keep' is not one of 'drop', 'raise'.
    """


class FormulaError(StatlrError, ValueError):
    """The formula cannot be read or evaluated.

    It is a `StatlrError` and a `ValueError`. Common causes are a bracket left open and a misspelt
    column.

    See Also
    --------
    DataError : A fault in the data.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> try:
    ...     statlr.logit("low ~ (age", births)
    ... except statlr.FormulaError:
    ...     print("Check the formula.")
    Check the formula.
    """


class DataError(StatlrError, ValueError):
    """The data cannot be used as they are.

    It is a `StatlrError` and a `ValueError`. The message names the column, the value and the way
    out.

    See Also
    --------
    FormulaError : A fault in the formula.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> try:
    ...     statlr.logit("race ~ age", births)
    ... except statlr.DataError:
    ...     print("Three outcomes need mnlogit.")
    Three outcomes need mnlogit.
    """


class ConvergenceError(StatlrError):
    """The solver did not reach the maximum of the likelihood.

    It is a `StatlrError`. statlr raises it rather than return estimates that may be wrong. If you
    set a solver's `max_iter` and it is reached, you get the unfinished fit and a warning instead.

    See Also
    --------
    Newton : The default solver, and its settings.
    Fit.converged : Whether a fit finished.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> try:
    ...     fit = statlr.logit("low ~ lwt", births, method="gradient")
    ... except statlr.ConvergenceError:
    ...     fit = statlr.logit("low ~ lwt", births, method="newton")
    >>> fit.converged
    True
    """


class StatlrWarning(UserWarning):
    """A warning of something that a reader of the result must know.

    It is a `UserWarning`, issued for such things as separation and a solver that was stopped early.
    Python's `warnings` module can silence it or turn it into an error.

    See Also
    --------
    Fit.notes : What there is to know about a fit, as text.

    Examples
    --------
    >>> import warnings
    >>> import statlr
    >>> separated = statlr.datasets.load("endometrial")
    >>> with warnings.catch_warnings(action="ignore", category=statlr.StatlrWarning):
    ...     fit = statlr.logit("HG ~ NV + PI + EH", separated)
    >>> float(fit.coef["NV"])
    inf
    """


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
        kind = "whole number" if whole else "number"
        raise StatlrError(f"{keyword}={value!r} must be a positive {kind}.")


def checked_name(name: object) -> str:
    """Refuse anything but one name."""
    if not isinstance(name, str):
        raise StatlrError(f"Give the name of one column here, not a {type(name).__name__}.")
    return name


def checked_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise StatlrError(f"seed={seed!r} must be a whole number, zero or more.")
    return int(seed)
