"""The levels of a factor inside a formula: their order, and how labels are matched to them."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.columns import Label, plain_label, read_column
from statlr.errors import DataError, listing

# `remember(compute, from_rows)` stores `compute()` during the fit, and returns the stored value on
# new data. `from_rows` says that the value depends on which rows were fitted.
Remember: TypeAlias = Callable[[Callable[[], Any], bool], Any]

_BOUND = r"\s*(-?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?))\s*"
_INTERVAL = re.compile(rf"([(\[]){_BOUND},{_BOUND}([)\]])", re.I)


class DeclaredFactor(NamedTuple):
    """What `C(...)` returns: values to be taken as labels, and how to order and code them."""

    data: Any
    contrast: Any = None
    levels: Sequence[Any] | None = None
    # What each relevel() moves to the front, the innermost first.
    references: tuple[Any, ...] = ()
    # Whether the levels are those that the rows have, rather than a categorical's own.
    from_rows: bool = True


class UnseenLabels(Exception):
    """Some rows have labels that had no place among the fitted levels."""

    def __init__(self, values: "pd.Series[Any]", rows: Array, known: Sequence[Label]) -> None:
        self.labels = [plain_label(label) for label in values[rows].unique()]
        self.rows, self.known = rows, known


def is_factor(value: Any) -> bool:
    dtype = getattr(value, "dtype", None)
    return isinstance(value, DeclaredFactor) or isinstance(dtype, pd.CategoricalDtype)


def unwrapped(value: Any) -> Any:
    """Return a declared factor's values, or any other value as it is."""
    return value.data if isinstance(value, DeclaredFactor) else value


def as_factor(x: Any) -> DeclaredFactor:
    return x if isinstance(x, DeclaredFactor) else DeclaredFactor(x, from_rows=not is_factor(x))


def text_of(label: Any) -> str:
    """Write a value as R does, so that 2, 2.0 and "2" are one label."""
    if isinstance(label, bool | np.bool_):
        return str(label).upper()
    return f"{label + 0.0:.15g}" if isinstance(label, float) else str(label)


def _key(label: Any) -> str:
    """Write a label as `text_of` does, but with one spelling for "(1,2]" and "(1.0, 2.0]"."""
    if isinstance(label, str) and (found := _INTERVAL.fullmatch(label)):
        return f"{found[1]}{float(found[2])},{float(found[3])}{found[4]}"
    return text_of(label)


def places_among(labels: Sequence[Any], levels: Sequence[Any]) -> Array:
    """Return each label's place among the levels, by value or else by text; -1 if it has none."""
    exact = {level: at for at, level in enumerate(levels)}
    places = [exact.get(label, -1) for label in labels]
    if -1 in places:
        by_text = {_key(level): at for at, level in enumerate(levels)}
        places = [exact.get(label, by_text.get(_key(label), -1)) for label in labels]
    return np.array(places, dtype=np.intp)


def codes_among(value: Any, levels: Sequence[Any]) -> Array:
    """Return each row's place among the levels: -1 if it has none, and -2 if it is missing."""
    codes, distinct = pd.factorize(pd.Series(unwrapped(value)))
    return np.asarray(np.r_[places_among(list(map(plain_label, distinct)), levels), -2][codes])


def known_codes(value: Any, levels: Sequence[Label]) -> Array:
    """Return each row's place among fitted levels, or -1 if it is missing."""
    codes = codes_among(value, levels)
    if (unseen := codes == -1).any():
        raise UnseenLabels(pd.Series(unwrapped(value)), unseen, levels)
    return np.asarray(np.maximum(codes, -1))


def levels_of(value: Any, seen: Sequence[Label] | None = None, name: str = "") -> list[Label]:
    """Return a factor's levels in order, unused ones too. `seen` are the labels that occur."""
    factor = as_factor(value)
    if seen is None:
        seen = read_column(pd.Series(factor.data), name).coded().levels
    if factor.levels is not None:
        source = f"levels= in {name}" if name else "levels="
        levels = list(in_given_order(seen, factor.levels, source, unused=True))
    elif factor.from_rows:
        levels = list(seen)
    else:
        levels = list(map(plain_label, pd.Series(factor.data).cat.categories))
    for reference in factor.references:
        levels.insert(0, levels.pop(_place_of_reference(reference, levels, name or "relevel")))
    return levels


def in_given_order(
    seen: Sequence[Label], given: Sequence[Any], source: str, *, unused: bool = False
) -> tuple[Label, ...]:
    """Sort the labels that occur as `given`; with `unused`, keep the others given among them."""
    listed = [plain_label(level) for level in given]
    if len(set(listed)) < len(listed):
        raise DataError(f"{source} lists a value twice.")
    places = places_among(seen, listed).tolist()
    if unlisted := [label for label, at in zip(seen, places, strict=True) if at < 0]:
        raise DataError(f"The data have {listing(unlisted)}, which {source} does not list.")
    by_place = (dict(enumerate(listed)) if unused else {}) | dict(zip(places, seen, strict=True))
    return tuple(by_place[at] for at in sorted(by_place))


def _place_of_reference(reference: Any, levels: Sequence[Label], name: str) -> int:
    """R takes text for a label and a number for a position; a number may also be a label."""
    by_label = int(places_among([reference], levels)[0])
    is_number = isinstance(reference, int | float) and not isinstance(reference, bool)
    if is_number and reference in range(1, len(levels) + 1):
        by_position = int(reference) - 1
        if by_label not in (-1, by_position):
            raise DataError(
                f"{name}: ref={reference} is ambiguous, since R takes it for a position, where the "
                f'level is {levels[by_position]!r}. Quote the level that you mean: ref="'
                f'{text_of(reference)}" or ref="{text_of(levels[by_position])}".'
            )
        return by_position
    if by_label < 0:
        raise DataError(f"{name}: {reference!r} is not among {listing(levels)}.")
    return by_label


def fitted_levels(remember: Remember, value: Any) -> list[Label]:
    """Return the levels that a factor had in the fitted rows."""
    factor = as_factor(value)
    return list(remember(lambda: levels_of(factor), factor.from_rows and factor.levels is None))


def as_character(x: Any) -> Any:
    if np.ndim(x := unwrapped(x)) == 0:
        return None if pd.isna(x) else text_of(x)
    codes, distinct = pd.factorize(pd.Series(x))
    labels = [text_of(plain_label(label)) for label in distinct]
    texts = np.array([*labels, None], dtype=object)[codes]
    return pd.Series(texts, dtype=object) if isinstance(x, pd.Series) else texts.tolist()
