"""Harrell's restricted cubic spline, with the knots that rms gives it."""

import numpy as np

from statlr.arrays import Array, weighted_quantiles

_HEAVY_SHARE, _FEW_ROWS = 0.05, 100


def default_knots(values: Array, counts: Array, count: int) -> Array:
    """Place knots at quantiles of the sorted distinct `values`, which occur `counts` times."""
    if len(values) <= count + 2:
        return values[1:-1]
    tail = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    # An end that alone holds many rows gets a knot beside it, and the rest share the other knots.
    is_heavy = counts / counts.sum() >= _HEAVY_SHARE
    low, high = (is_heavy[[0, -1]] & ~is_heavy[1:-1].any()).tolist()
    beside = values[[1] * low + [-2] * high]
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


def basis(x: Array, knots: list[float]) -> Array:
    """Return x, and truncated cubes that are straight beyond the last knot, in the units of x."""
    *inner, before, last = knots

    def cube(knot: float) -> Array:
        return np.asarray(np.maximum(x - knot, 0) ** 3 / (last - knots[0]) ** 2)

    ends = cube(before) / (last - before), cube(last) / (last - before)
    curves = [cube(k) - (last - k) * ends[0] + (before - k) * ends[1] for k in inner]
    return np.array([x, *curves]).T
