"""Transforms that learn from the fitted rows: centring, scaling, polynomials and splines.

Each has a `learn`, which takes the frequency weights and the call's arguments and returns plain
data, and an `apply`, which takes the columns and that data.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy
import scipy

from statlr.arrays import Array, weighted_quantiles
from statlr.formula import restricted_cubic
from statlr.formula.algebra import MOST_COEFFICIENTS
from statlr.formula.arguments import constants, flag, is_flag, whole_number
from statlr.parallel import by_blocks

State = dict[str, Any]
MOST_BASIS_COLUMNS = 500
# Eleven points hold the moments that a polynomial of degree ten needs.
_QUADRATURE_POINTS, _SKETCH_POINTS = 11, 2000


class Transform(NamedTuple):
    learn: Callable[..., State]
    apply: Callable[..., Array]
    # How many leading arguments are columns; None means all positional ones.
    inputs: int | None = 1
    # Reduces a partition's values and weights to a few from which `learn` gets the same, or nearly.
    sketch: Callable[[Array, Array | None], tuple[Array, Array]] | None = None


def _width(columns: object, name: str, least: int) -> int:
    return whole_number(columns, name, least, MOST_BASIS_COLUMNS)


def _learn_center(weights: Array | None, x: Array) -> State:
    return {"mean": np.average(x, axis=0, weights=weights).tolist(), "sd": 1.0}


def _learn_standardize(
    weights: Array | None, x: Array, center: bool = True, rescale: bool = True, ddof: int = 0
) -> State:
    center, rescale = flag(center, "center"), flag(rescale, "rescale")
    mean = np.average(x, axis=0, weights=weights)
    count = len(x) if weights is None else weights.sum()
    variance = np.average((x - mean) ** 2, axis=0, weights=weights) * count / (count - ddof)
    if rescale and not np.all(variance > 0):
        raise ValueError("the column is constant")
    return {
        "mean": mean.tolist() if center else 0.0,
        "sd": np.sqrt(variance).tolist() if rescale else 1.0,
    }


def _learn_scale(
    weights: Array | None,
    x: Array,
    center: Any = True,
    scale: Any = True,
    *,
    rescale: Any = True,
    ddof: int = 1,
) -> State:
    """Subtract the mean or a number; divide by a number, or the root mean square of what is left."""

    def given(value: Any, name: str) -> Array:
        if len(values := constants(value, name)) != math.prod(x.shape[1:]):
            raise ValueError(f"{name} must be TRUE, FALSE or one number for each column")
        return np.array(values, dtype=float).reshape(x.shape[1:])

    mean = (
        np.average(x, axis=0, weights=weights) * center
        if is_flag(center)
        else given(center, "center")
    )
    if not is_flag(scale):
        sd = given(scale, "scale")
    elif scale and flag(rescale, "rescale"):
        count = len(x) if weights is None else weights.sum()
        sd = np.sqrt(np.average((x - mean) ** 2, axis=0, weights=weights) * count / (count - ddof))
    else:
        sd = np.ones(())
    if not np.all(np.abs(sd) > 0):
        raise ValueError("the column is constant" if is_flag(scale) else "scale must not be zero")
    return {"mean": mean.tolist(), "sd": sd.tolist()}


def _standardize(x: Array, mean: Any, sd: Any) -> Array:
    return np.asarray((x - np.asarray(mean)) / np.asarray(sd))


def _learn_poly(weights: Array | None, x: Array, degree: int = 1, raw: bool = False) -> State:
    """Learn the three-term recurrence of the polynomials that are orthonormal over the rows."""
    if np.ndim(degree) or x.ndim > 1:
        raise ValueError("poly takes one column; for two, write poly(x, 2) * poly(z, 2)")
    degree = _width(degree, "degree", 1)
    if flag(raw, "raw"):
        return {"centres": [0.0] * degree, "norms": None}
    if len(np.unique(x)) <= degree:
        raise ValueError("degree must be less than the number of distinct values")
    weights = np.ones(len(x)) if weights is None else weights
    centres, norms = [], [float(np.sqrt(weights.sum()))]
    before, current = np.zeros(len(x)), np.full(len(x), 1 / norms[0])
    for _ in range(degree):
        centres.append(float(np.average(x, weights=weights * current**2)))
        following = (x - centres[-1]) * current - norms[-1] * before
        norms.append(float(np.sqrt(weights @ following**2)))
        before, current = current, following / norms[-1]
    return {"centres": centres, "norms": norms}


def _poly(x: Array, centres: list[float], norms: list[float] | None) -> Array:
    if norms is None:
        return x[:, None] ** np.arange(1, len(centres) + 1)
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for centre, norm, next_norm in zip(centres, norms[:-1], norms[1:], strict=True):
        columns.append(((x - centre) * columns[-1] - norm * columns[-2]) / next_norm)
    return np.array(columns[2:]).T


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
    _width(len(listed), "the number of knots", 0)
    if not np.isfinite(values := np.array(listed, dtype=float)).all():
        raise ValueError("knots must be finite")
    return np.sort(values)


def _bounds(boundary_knots: Any) -> list[Any]:
    bounds = [None, None] if boundary_knots is None else _given_knots(boundary_knots).tolist()
    if len(bounds) != 2:
        raise ValueError("Boundary.knots takes two numbers")
    return bounds


def _inner_count(df: int | None, without_knots: int) -> int | None:
    if df is None:
        return None
    return _width(df, "df", max(without_knots, 1)) - without_knots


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
    """Take patsy's arguments and R's, whose sixth is both bounds."""
    degree = _width(degree, "degree", 0)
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
    """Cubic B-splines, combined to have no curvature at the bounds and be straight beyond them."""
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
        count = _width(knots[0], "the number of knots", 3)
        knots = restricted_cubic.default_knots(values, np.bincount(places, weights), count)
    if len(knots := np.unique(knots)) < 3:
        raise ValueError("rcs needs three distinct knots; give rcs the knots")
    return {"knots": knots.tolist()}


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
    bounded = (
        np.clip(x, lower_bound, upper_bound) if (lower_bound, upper_bound) != (None, None) else x
    )
    constrained = 0 if constraints is None else len(np.atleast_2d(constraints))
    count = _inner_count(df, ends - constrained)
    placed = _place_knots(None, np.unique(x[bounded == x]), count, knots, lower_bound, upper_bound)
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


def moment_sketch(x: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the Gaussian quadrature of the values: a few points with the same first moments."""
    if len(np.unique(x[:1000])) <= 2 * _QUADRATURE_POINTS and len(pd.unique(x)) <= _SKETCH_POINTS:
        return quantile_sketch(x, weights)
    state = _learn_poly(weights, x, _QUADRATURE_POINTS)
    total, *norms = state["norms"]
    points, vectors = scipy.linalg.eigh_tridiagonal(state["centres"], norms[:-1])
    return points, (total * vectors[0]) ** 2


def quantile_sketch(x: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the distinct values if they are few; else evenly spaced ranks, both ends included."""
    values, places = np.unique(x, return_inverse=True)
    below = np.cumsum(np.bincount(places, weights).astype(np.float64))
    kept = np.arange(len(values))
    if len(values) > _SKETCH_POINTS:
        kept = np.unique(
            np.r_[0, np.searchsorted(below, np.linspace(0, below[-1], _SKETCH_POINTS))]
        )
    return values[kept], np.diff(below[kept], prepend=0)


TRANSFORMS = {
    "center": Transform(_learn_center, _standardize, sketch=moment_sketch),
    "standardize": Transform(_learn_standardize, _standardize, sketch=moment_sketch),
    "scale": Transform(_learn_scale, _standardize, sketch=moment_sketch),
    "poly": Transform(_learn_poly, _poly, sketch=moment_sketch),
    "bs": Transform(_learn_bs, _bs, sketch=quantile_sketch),
    "ns": Transform(_learn_ns, _ns, sketch=quantile_sketch),
    "rcs": Transform(_learn_rcs, restricted_cubic.basis, sketch=quantile_sketch),
    "cr": Transform(functools.partial(_learn_cubic, patsy.cr, 2), patsy.cr, sketch=quantile_sketch),
    "cc": Transform(functools.partial(_learn_cubic, patsy.cc, 1), patsy.cc, sketch=quantile_sketch),
    "te": Transform(_learn_te, patsy.te, inputs=None),
}
