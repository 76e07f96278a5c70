"""R's functions that make factors, and that turn factors into numbers or text."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.columns import Label, plain_label, read_column
from statlr.errors import DataError, listing
from statlr.formula.algebra import MOST_COEFFICIENTS
from statlr.formula.arguments import constants, flag, whole_number
from statlr.formula.contrasts import R_CONTRASTS

# Returns what a function gave on the fitted rows. The flag says that their values decided it.
Keep: TypeAlias = Callable[[Callable[[], Any], bool], Any]
Series: TypeAlias = "pd.Series[Any]"

_BOUND = r"\s*(-?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?))\s*"
_INTERVAL = re.compile(rf"([(\[]){_BOUND},{_BOUND}([)\]])", re.I)
_MOST_CELLS = 200_000


class Categorical(NamedTuple):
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

    def __init__(self, values: Series, rows: Array, known: Sequence[Label]) -> None:
        self.labels = [plain_label(label) for label in values[rows].unique()]
        self.rows, self.known = rows, known


def is_factor(value: Any) -> bool:
    dtype = getattr(value, "dtype", None)
    return isinstance(value, Categorical) or isinstance(dtype, pd.CategoricalDtype)


def unwrapped(value: Any) -> Any:
    return value.data if isinstance(value, Categorical) else value


def as_factor(x: Any) -> Categorical:
    return x if isinstance(x, Categorical) else Categorical(x, from_rows=not is_factor(x))


def text_of(label: Any) -> str:
    """Write a value as R does, so that 2, 2.0 and "2" are one label."""
    if isinstance(label, bool | np.bool_):
        return str(label).upper()
    return f"{label + 0.0:.15g}" if isinstance(label, float) else str(label)


def _key(label: Any) -> str:
    """As `text_of`, and the same for R's "(1,2]" as for "(1.0, 2.0]"."""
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
    own = as_factor(value)
    if seen is None:
        seen = read_column(pd.Series(own.data), name).coded().levels
    if own.levels is not None:
        levels = in_given_order(seen, own.levels, f"levels={name and ' in ' + name}", unused=True)
    elif own.from_rows:
        levels = tuple(seen)
    else:
        levels = tuple(map(plain_label, pd.Series(own.data).cat.categories))
    ordered = list(levels)
    for reference in own.references:
        ordered.insert(0, ordered.pop(_place_of_reference(reference, ordered, name or "relevel")))
    return ordered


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
    by_place = dict(zip(places, seen, strict=True))
    return tuple(by_place.get(at, own) for at, own in enumerate(listed) if unused or at in by_place)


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


def kept_levels(keep: Keep, value: Any) -> list[Label]:
    own = as_factor(value)
    return list(keep(lambda: levels_of(own), own.from_rows and own.levels is None))


def _labelled(codes: Array, labels: Sequence[Any], ordered: bool) -> Series:
    """Return a categorical; as in R, equal labels merge their levels."""
    merged, distinct = pd.factorize(np.array(labels, dtype=object))
    values = pd.Categorical.from_codes(
        np.r_[merged, -1][codes], pd.Index(distinct), ordered=ordered
    )
    return pd.Series(values)


def coded_factor(data: Any, contrast: Any = None, levels: Any = None) -> Categorical:
    """`C`: a factor with a contrast."""
    own = as_factor(data)
    if levels is not None:
        own = own._replace(levels=constants(levels, "levels"), references=())
    return own if contrast is None else own._replace(contrast=contrast)


def factor(
    keep: Keep, x: Any, levels: Any = None, labels: Any = None, *, ordered: Any = False
) -> Categorical:
    own = coded_factor(x, levels=levels)._replace(contrast=None, from_rows=True)
    if flag(ordered, "ordered"):
        own = own._replace(contrast=R_CONTRASTS["contr.poly"])
    if labels is None:
        data = pd.Series(own.data).astype("category").cat.as_ordered() if ordered else own.data
        return own._replace(data=data)
    known, names = kept_levels(keep, own), constants(labels, "labels")
    if len(names) == 1 < len(known):
        names = [f"{text_of(names[0])}{at + 1}" for at in range(len(known))]
    if len(names) != len(known):
        raise ValueError(f"labels= has {len(names)} values for the levels {listing(known)}")
    data = _labelled(known_codes(own, known), names, ordered)
    return Categorical(data, own.contrast, list(dict.fromkeys(names)))


def ordered(keep: Keep, x: Any, levels: Any = None, labels: Any = None) -> Categorical:
    return factor(keep, x, levels, labels, ordered=True)


def relevel(x: Any, ref: Any) -> Categorical:
    if np.ndim(ref):
        raise ValueError("ref= takes one level")
    own = as_factor(x)
    return own._replace(references=(*own.references, plain_label(ref)))


def interaction(
    keep: Keep, *factors: Any, drop: Any = False, sep: str = ".", lex_order: Any = False
) -> Categorical:
    """Return one factor with a level for each combination; the first factor varies fastest."""
    parts = [as_factor(own) for own in factors]
    # Only relevel() needs every level to be present; the others sort whichever are.
    if any(own.references for own in parts):
        levels = keep(lambda: [levels_of(own) for own in parts], True)
    else:
        levels = [levels_of(own) for own in parts]
    shape = [max(len(own), 1) for own in levels]
    if not parts or math.prod(shape) > _MOST_CELLS:
        raise ValueError(f"interaction takes factors with at most {_MOST_CELLS:,} combinations")
    codes = np.array([known_codes(*pair) for pair in zip(parts, levels, strict=True)])
    step = 1 if flag(lex_order, "lex.order") else -1
    cells = np.ravel_multi_index(tuple(np.maximum(codes, 0)[::step]), shape[::step])
    texts = [list(map(text_of, own)) for own in levels]
    names = [sep.join(cell[::step]) for cell in itertools.product(*texts[::step])]
    data = _labelled(np.where((codes < 0).any(axis=0), -1, cells), names, False)
    return Categorical(data, from_rows=flag(drop, "drop"))


def cut(
    keep: Keep,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
    dig_lab: Any = 3,
    ordered_result: Any = False,
) -> Any:
    if is_factor(x):
        raise TypeError("cut takes numbers, not a factor")
    x, right = pd.Series(x), flag(right, "right")
    edges = sorted(constants(breaks, "breaks"))
    if len(edges) == 1:
        count = whole_number(edges[0], "a count of breaks", 2, MOST_COEFFICIENTS)
        edges = keep(lambda: _equal_widths(float(x.min()), float(x.max()), count), True)
    if len(edges) > MOST_COEFFICIENTS or len(set(edges)) < len(edges) or pd.isna(edges).any():
        raise ValueError(
            f"the breaks must be distinct and at most {MOST_COEFFICIENTS:,}, not {listing(edges)}"
        )
    bands = pd.cut(x, edges, right=right, precision=whole_number(dig_lab, "dig.lab", 1, 22))
    codes, names = bands.cat.codes.to_numpy(np.intp), list(map(str, bands.cat.categories))
    if flag(include_lowest, "include.lowest"):
        end = 0 if right else -1
        codes = np.where(x == edges[end], end % len(names), codes)
        names[end] = f"[{names[end][1:-1]}]"
    if labels is False:
        return _counted_from_one(codes)
    if labels is not None and len(labels := constants(labels, "labels")) != len(names):
        raise ValueError(f"labels= has {len(labels)} values for {len(names)} intervals")
    data = _labelled(codes, names if labels is None else labels, True)
    if flag(ordered_result, "ordered_result"):
        return Categorical(data, R_CONTRASTS["contr.poly"], from_rows=False)
    return data


def _equal_widths(low: float, high: float, count: int) -> list[float]:
    """Divide a range, and move its ends out by a thousandth so that they are included."""
    if not low < high:
        raise ValueError("the column is constant")
    margin = (high - low) / 1000
    return [low - margin, *np.linspace(low, high, count + 1)[1:-1].tolist(), high + margin]


def _counted_from_one(codes: Array) -> Series:
    return pd.Series(np.where(codes < 0, np.nan, codes + 1) if (codes < 0).any() else codes + 1)


def positions(keep: Keep, value: Any) -> Series:
    """Return each row's place among a factor's fitted levels, counting from one."""
    return _counted_from_one(known_codes(value, kept_levels(keep, value)))


def as_character(x: Any) -> Any:
    if np.ndim(x := unwrapped(x)) == 0:
        return None if pd.isna(x) else text_of(x)
    codes, distinct = pd.factorize(pd.Series(x))
    texts = np.array([*(text_of(plain_label(own)) for own in distinct), None], dtype=object)[codes]
    return pd.Series(texts, dtype=object) if isinstance(x, pd.Series) else texts.tolist()
