"""Transforms that learn from the fitted rows, and the simplest of them: scaling and polynomials.

Each has a `learn`, which takes the frequency weights and the call's arguments and returns plain
data, and an `apply`, which takes the columns and that data.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from statlr.arrays import Array
from statlr.formula.functions.arguments import constants, flag, is_flag, whole_number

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


def basis_size(columns: object, name: str, least: int) -> int:
    return whole_number(columns, name, least, MOST_BASIS_COLUMNS)


def _learn_center(weights: Array | None, x: Array) -> State:
    return _learn_scale(weights, x, scale=False)


def _learn_standardize(
    weights: Array | None, x: Array, center: bool = True, rescale: bool = True, ddof: int = 0
) -> State:
    """Learn patsy's version of `scale`, whose divisor is the standard deviation even uncentred."""
    center, state = flag(center, "center"), _learn_scale(weights, x, rescale=rescale, ddof=ddof)
    return state if center else state | {"mean": 0.0}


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

    average = functools.partial(np.average, axis=0, weights=weights)
    mean = average(x) * center if is_flag(center) else given(center, "center")
    if not is_flag(scale):
        sd = given(scale, "scale")
    elif scale and flag(rescale, "rescale"):
        count = len(x) if weights is None else weights.sum()
        sd = np.sqrt(average((x - mean) ** 2) * count / (count - ddof))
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
    degree = basis_size(degree, "degree", 1)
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
        ranks = np.linspace(0, below[-1], _SKETCH_POINTS)
        kept = np.unique(np.r_[0, np.searchsorted(below, ranks)])
    return values[kept], np.diff(below[kept], prepend=0)


TRANSFORMS = {
    "center": Transform(_learn_center, _standardize, sketch=moment_sketch),
    "standardize": Transform(_learn_standardize, _standardize, sketch=moment_sketch),
    "scale": Transform(_learn_scale, _standardize, sketch=moment_sketch),
    "poly": Transform(_learn_poly, _poly, sketch=moment_sketch),
}
