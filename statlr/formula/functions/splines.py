"""Spline bases: R's bs and ns, Harrell's rcs, and mgcv's cr, cc and te as patsy gives them."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import patsy

from statlr.arrays import Array, weighted_quantiles
from statlr.formula.functions.arguments import constants, flag
from statlr.formula.functions.transforms import State, Transform, basis_size, quantile_sketch
from statlr.formula.limits import MOST_COEFFICIENTS
from statlr.parallel import by_blocks

# rms moves the outer knots of rcs if one value has this share of the rows, or the rows are this few.
_HEAVY_SHARE, _FEW_ROWS = 0.05, 100


def _place_knots(
    weights: Array | None, x: Array, count: int | None, knots: Any, lower: Any, upper: Any
) -> list[float]:
    """Return the lower bound, inner knots (given, or `count` quantiles) and the upper bound."""
    lower = float(x.min() if lower is None else lower)
    upper = float(x.max() if upper is None else upper)
    if knots is None and count:
        if not (inside := (x >= lower) & (x <= upper)).any():
            raise ValueError(f"no value lies between the bounds, {lower:g} and {upper:g}")
        x, weights = x[inside], None if weights is None else weights[inside]
        knots = weighted_quantiles(x, weights, np.linspace(0, 1, count + 2)[1:-1])
    inner = _given_knots([] if knots is None else knots)
    if count is not None and len(inner) != count:
        raise ValueError(f"df asks for {count} inner knots, but {len(inner)} were given")
    if lower >= upper or np.any(inner < lower) or np.any(inner > upper):
        raise ValueError(f"the knots must lie inside a range, which here is {lower:g} to {upper:g}")
    return [lower, *inner.tolist(), upper]


def _given_knots(knots: Any) -> Array:
    listed = constants(knots, "knots")
    basis_size(len(listed), "the number of knots", 0)
    if not np.isfinite(values := np.array(listed, dtype=float)).all():
        raise ValueError("knots must be finite")
    return np.sort(values)


def _bounds(boundary_knots: Any) -> list[Any]:
    bounds = [None, None] if boundary_knots is None else _given_knots(boundary_knots).tolist()
    if len(bounds) != 2:
        raise ValueError("Boundary.knots takes two numbers")
    return bounds


def _inner_count(df: int | None, without_knots: int) -> int | None:
    """Return how many inner knots give `df` columns, if none gives `without_knots` columns."""
    if df is None:
        return None
    return basis_size(df, "df", max(without_knots, 1)) - without_knots


def _b_splines(knots: list[float], degree: int) -> Any:
    from scipy.interpolate import BSpline

    padded = [knots[0]] * degree + knots + [knots[-1]] * degree
    return BSpline(padded, np.eye(len(padded) - degree - 1), degree)


def _learn_bs(
    weights: Array | None,
    x: Array,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: Any = None,
    upper_bound: float | None = None,
    boundary_knots: Any = None,
    intercept: bool = False,
) -> State:
    """Take patsy's arguments and R's. In R the sixth argument holds both bounds."""
    degree = basis_size(degree, "degree", 0)
    intercept = flag(intercept, "intercept") or flag(include_intercept, "include_intercept")
    boundary_knots = lower_bound if np.ndim(lower_bound) else boundary_knots
    bounds = [lower_bound, upper_bound] if boundary_knots is None else _bounds(boundary_knots)
    placed = _place_knots(weights, x, _inner_count(df, degree + intercept), knots, *bounds)
    return {"knots": placed, "degree": degree, "intercept": intercept}


def _bs(x: Array, knots: list[float], degree: int, intercept: bool) -> Array:
    # A knot tied with the upper bound leaves an empty last interval, where every spline is zero.
    inside = np.where(at_bound := x == knots[-1], np.nextafter(knots[-1], -np.inf), x)
    splines, first = _b_splines(knots, degree), 0 if intercept else 1
    values = by_blocks(lambda at: splines(inside[at]).T[first:], len(splines.c) - first, len(x)).T
    # At that bound one spline is 1 and the rest 0. A trace more could hide that a column is aliased.
    values[at_bound] = values[at_bound].round()
    return values


def _learn_ns(
    weights: Array | None,
    x: Array,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    boundary_knots: Any = None,
) -> State:
    count = _inner_count(df, 1 + flag(intercept, "intercept"))
    placed = _place_knots(weights, x, count, knots, *_bounds(boundary_knots))
    if placed[0] == placed[1] or placed[-2] == placed[-1]:
        raise ValueError("so many values are tied that a knot falls on a bound; give knots=")
    return {"knots": placed, "intercept": bool(intercept)}


def _ns(x: Array, knots: list[float], intercept: bool) -> Array:
    """Return cubic B-splines, combined to have no curvature at the bounds and be straight beyond."""
    splines, first = _b_splines(knots, 3), 0 if intercept else 1
    curvature = splines([knots[0], knots[-1]], 2)[:, first:]
    straight = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]

    def columns(at: slice) -> Array:
        inside = np.clip(x[at], knots[0], knots[-1])
        basis, beyond = splines(inside), np.flatnonzero(inside != x[at])
        basis[beyond] += (x[at] - inside)[beyond, None] * splines(inside[beyond], 1)
        return np.asarray(straight.T @ basis[:, first:].T)

    return by_blocks(columns, straight.shape[1], len(x)).T


def _learn_rcs(weights: Array | None, x: Array, parms: Any = 5) -> State:
    """Take the knots of a restricted cubic spline, or their number."""
    knots = _given_knots(parms)
    if len(knots) == 1:
        values, places = np.unique(x, return_inverse=True)
        count = basis_size(knots[0], "the number of knots", 3)
        knots = _rcs_knots(values, np.bincount(places, weights), count)
    if len(knots := np.unique(knots)) < 3:
        raise ValueError("rcs needs three distinct knots; give rcs the knots")
    return {"knots": knots.tolist()}


def _rcs_knots(values: Array, counts: Array, count: int) -> Array:
    """Place knots as rms does, among the sorted distinct `values`, which occur `counts` times."""
    if len(values) <= count + 2:
        return values[1:-1]
    tail = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    # An end that alone holds many rows gets a knot beside it, and the rest share the other knots.
    is_heavy = counts / counts.sum() >= _HEAVY_SHARE
    low, high = (is_heavy[[0, -1]] & ~is_heavy[1:-1].any()).tolist()
    beside = values[[1, -2]][[low, high]]
    rest = slice(2 * low, len(values) - 2 * high)
    values, counts, count = values[rest], counts[rest], count - low - high
    shares = np.linspace(tail if count > 2 else 0.5, 1 - tail, count)
    knots = weighted_quantiles(values, counts, shares)
    if len(np.unique(knots)) < min(count, 3) or counts.sum() < 6:
        raise ValueError("too many values are tied; give rcs the knots")
    if counts.sum() < _FEW_ROWS and count > 1:
        rows = np.repeat(values, counts.astype(np.intp))
        knots[0], knots[-1] = knots[0] if low else rows[4], knots[-1] if high else rows[-5]
    return np.concatenate([beside, knots])


def _rcs(x: Array, knots: list[float]) -> Array:
    """Return x, and truncated cubes that are straight beyond the last knot, in the units of x."""
    *inner, before, last = knots

    def cube(knot: float) -> Array:
        return np.asarray(np.maximum(x - knot, 0) ** 3 / (last - knots[0]) ** 2)

    ends = cube(before) / (last - before), cube(last) / (last - before)
    curves = [cube(k) - (last - k) * ends[0] + (before - k) * ends[1] for k in inner]
    return np.array([x, *curves]).T


def _learn_cubic(
    spline: Callable[..., Array],
    ends: int,
    weights: Array | None,
    x: Array,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: Any = None,
) -> State:
    """Learn patsy's `cr` or `cc`, whose knots are quantiles of the distinct values."""
    if df is None and knots is None:
        raise ValueError("give df= or knots=")
    constrained = 0 if constraints is None else len(np.atleast_2d(constraints))
    count = _inner_count(df, ends - constrained)
    placed = _place_knots(None, np.unique(x), count, knots, lower_bound, upper_bound)
    state = {"knots": placed[1:-1], "lower_bound": placed[0], "upper_bound": placed[-1]}
    return state | _constraints(constraints, lambda: spline(x, **state), weights)


def _learn_te(weights: Array | None, *bases: Array, constraints: Any = None) -> State:
    if math.prod(math.prod(basis.shape[1:]) for basis in bases) > MOST_COEFFICIENTS:
        raise ValueError(f"the product is past the limit of {MOST_COEFFICIENTS:,} coefficients")
    return _constraints(constraints, lambda: patsy.te(*bases), weights)


def _constraints(given: Any, basis: Callable[[], Array], weights: Array | None) -> State:
    if isinstance(given, str) and given == "center":
        given = np.average(basis(), axis=0, weights=weights)
    return {"constraints": None if given is None else np.atleast_2d(given).astype(float).tolist()}


SPLINES = {
    "bs": Transform(_learn_bs, _bs, sketch=quantile_sketch),
    "ns": Transform(_learn_ns, _ns, sketch=quantile_sketch),
    "rcs": Transform(_learn_rcs, _rcs, sketch=quantile_sketch),
    "cr": Transform(functools.partial(_learn_cubic, patsy.cr, 2), patsy.cr, sketch=quantile_sketch),
    "cc": Transform(functools.partial(_learn_cubic, patsy.cc, 1), patsy.cc, sketch=quantile_sketch),
    "te": Transform(_learn_te, patsy.te, inputs=None),
}
