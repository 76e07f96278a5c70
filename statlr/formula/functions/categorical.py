"""The functions that make factors: C, factor, ordered, relevel, interaction and cut."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.columns import plain_label
from statlr.errors import listing
from statlr.formula.functions.arguments import constants, flag, whole_number
from statlr.formula.functions.contrasts import R_CONTRASTS
from statlr.formula.functions.levels import (
    DeclaredFactor,
    Remember,
    as_factor,
    fitted_levels,
    is_factor,
    known_codes,
    levels_of,
    text_of,
)
from statlr.formula.limits import MOST_COEFFICIENTS

_MOST_CELLS = 200_000


def _labelled(codes: Array, labels: Sequence[Any], ordered: bool) -> "pd.Series[Any]":
    """Return a categorical; as in R, equal labels merge their levels."""
    merged, distinct = pd.factorize(np.array(labels, dtype=object))
    codes = np.r_[merged, -1][codes]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(distinct), ordered=ordered))


def coded_factor(data: Any, contrast: Any = None, levels: Any = None) -> DeclaredFactor:
    """Return `C(data, contrast, levels)`, a factor with a contrast."""
    declared = as_factor(data)
    if levels is not None:
        declared = declared._replace(levels=constants(levels, "levels"), references=())
    return declared if contrast is None else declared._replace(contrast=contrast)


def factor(
    remember: Remember, x: Any, levels: Any = None, labels: Any = None, *, ordered: Any = False
) -> DeclaredFactor:
    declared = coded_factor(x, levels=levels)._replace(contrast=None, from_rows=True)
    if flag(ordered, "ordered"):
        declared = declared._replace(contrast=R_CONTRASTS["contr.poly"])
    if labels is None and ordered:
        return declared._replace(data=pd.Series(declared.data).astype("category").cat.as_ordered())
    if labels is None:
        return declared
    known, names = fitted_levels(remember, declared), constants(labels, "labels")
    if len(names) == 1 < len(known):
        names = [f"{text_of(names[0])}{at + 1}" for at in range(len(known))]
    if len(names) != len(known):
        raise ValueError(f"labels= has {len(names)} values for the levels {listing(known)}")
    data = _labelled(known_codes(declared, known), names, ordered)
    return DeclaredFactor(data, declared.contrast, list(dict.fromkeys(names)))


def ordered(remember: Remember, x: Any, levels: Any = None, labels: Any = None) -> DeclaredFactor:
    return factor(remember, x, levels, labels, ordered=True)


def relevel(x: Any, ref: Any) -> DeclaredFactor:
    if np.ndim(ref):
        raise ValueError("ref= takes one level")
    declared = as_factor(x)
    return declared._replace(references=(*declared.references, plain_label(ref)))


def interaction(
    remember: Remember, *factors: Any, drop: Any = False, sep: str = ".", lex_order: Any = False
) -> DeclaredFactor:
    """Return one factor with a level for each combination; the first factor varies fastest."""
    parts = list(map(as_factor, factors))
    # Only relevel() needs every level to be present; the others sort whichever are.
    if any(part.references for part in parts):
        levels = remember(lambda: list(map(levels_of, parts)), True)
    else:
        levels = list(map(levels_of, parts))
    shape = [max(len(labels), 1) for labels in levels]
    if not parts or math.prod(shape) > _MOST_CELLS:
        raise ValueError(f"interaction takes factors with at most {_MOST_CELLS:,} combinations")
    codes = np.array([known_codes(*pair) for pair in zip(parts, levels, strict=True)])
    step = 1 if flag(lex_order, "lex.order") else -1
    cells = np.ravel_multi_index(tuple(np.maximum(codes, 0)[::step]), shape[::step])
    texts = [list(map(text_of, labels)) for labels in levels]
    names = [sep.join(cell[::step]) for cell in itertools.product(*texts[::step])]
    data = _labelled(np.where((codes < 0).any(axis=0), -1, cells), names, False)
    return DeclaredFactor(data, from_rows=flag(drop, "drop"))


def cut(
    remember: Remember,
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
        edges = remember(lambda: _equal_widths(float(x.min()), float(x.max()), count), True)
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
        return DeclaredFactor(data, R_CONTRASTS["contr.poly"], from_rows=False)
    return data


def _equal_widths(low: float, high: float, count: int) -> list[float]:
    """Divide a range, and move its ends out by a thousandth so that they are included."""
    if not low < high:
        raise ValueError("the column is constant")
    margin = (high - low) / 1000
    return [low - margin, *np.linspace(low, high, count + 1)[1:-1].tolist(), high + margin]


def _counted_from_one(codes: Array) -> "pd.Series[Any]":
    return pd.Series(np.where(codes < 0, np.nan, codes + 1) if (codes < 0).any() else codes + 1)


def positions(remember: Remember, value: Any) -> "pd.Series[Any]":
    """Return each row's place among a factor's fitted levels, counting from one."""
    return _counted_from_one(known_codes(value, fitted_levels(remember, value)))
