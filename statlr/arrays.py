"""The array type, and the few operations on rows that every layer shares."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def as_list(values: Any) -> list[Any]:
    """Return one value, or several, as a list."""
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)


def ratio(numerator: Array, denominator: Array) -> Array:
    """Divide, taking nothing over nothing as nothing: a certain outcome that did occur."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0, numerator / denominator)


def weighted_sum(values: Array, weights: Array | None) -> float:
    """Sum one value per row."""
    return float(values.sum() if weights is None else values @ weights)


def weighted_quantiles(values: Array, weights: Array | None, probabilities: Array) -> Array:
    """Return R's default quantiles of the values, each repeated as often as its weight says."""
    if weights is None:
        return np.asarray(np.quantile(values, probabilities))
    order = np.argsort(values)
    ends = np.cumsum(weights[order])
    rank = (ends[-1] - 1) * probabilities
    below, above = (
        values[order[np.minimum(np.searchsorted(ends, edge, side="right"), len(values) - 1)]]
        for edge in (np.floor(rank), np.ceil(rank))
    )
    return np.asarray(below + (rank - np.floor(rank)) * (above - below))


def quantile_groups(values: Array, weights: Array | None, count: int) -> Array:
    """Return each value's place among `count` groups of about equal weight; ties stay together."""
    edges = np.unique(weighted_quantiles(values, weights, np.linspace(0, 1, count + 1)))
    return np.searchsorted(edges[1:-1], values)


def renumbered(codes: Array) -> tuple[Array, Array]:
    """Return the codes that occur, in order, and each row's place among them."""
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(codes)


def parents(inner: Array, outer: Array) -> Array | None:
    """Return the outer group of each inner one, or None if some lies in several."""
    parent = np.zeros(int(inner.max(initial=-1)) + 1, dtype=np.intp)
    parent[inner] = outer
    return parent if np.array_equal(parent.take(inner), outer) else None


def spread_rows(rows: int, wanted: int, run: int = 1) -> Array:
    """Pick about `wanted` positions across all rows, in runs of neighbours, the same on every call.

    Each run comes from its own stretch of rows, at an irregular place within it, so that neither
    sorted nor periodic data mislead.
    """
    if wanted >= rows:
        return np.arange(rows)
    stretch = np.arange(count := wanted // run)
    within = stretch * 0.6180339887498949
    within -= np.floor(within)
    edges = np.arange(count + 1) * rows // count
    starts = edges[:-1] + (within * (np.diff(edges) - run + 1)).astype(np.intp)
    return np.asarray((starts[:, None] + np.arange(run)).ravel())
