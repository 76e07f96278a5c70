"""How the effects' information is factored, which follows from how the groupings meet.

A cell is a run of rows that share their group in every grouping. Given each cell's curvature in
its own effects, the information is their sum plus the identity. Cells run along the last axis. A
vector of all effects holds the first effect of every group, then the second, and so on.
"""

import itertools
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.likelihood.mixed.runs import Runs


class Factor(Protocol):
    @property
    def log_determinant(self) -> float: ...

    def solve(self, right: Array) -> Array: ...

    def covariance(self) -> Array:
        """Return the part of the inverse that joins each cell's own effects."""


class Structure(Protocol):
    @property
    def size(self) -> int:
        """The effects of all groups."""

    @property
    def is_dear(self) -> bool:
        """Whether a factor costs many passes over the rows, so that an old one is worth reusing."""

    def to_cells(self, effects: Array) -> Array: ...

    def from_cells(self, values: Array) -> Array:
        """Sum by group: the transpose of `to_cells`."""

    def factor(self, curvature: Array) -> Factor | None:
        """Return None unless the information is positive definite."""


@dataclass(frozen=True, eq=False)
class Tree:
    """One grouping, or nested ones from the innermost out, whose groups are the cells."""

    cells: int
    # For each effect: if the next is of an outer grouping, which groups lie together in that one.
    outward: tuple[Runs | None, ...]

    is_dear = False

    @cached_property
    def spans(self) -> list[slice]:
        """Where each effect lies in a vector of all."""
        counts = [self.cells]
        for runs in self.outward[:-1]:
            counts.append(len(runs.starts) if runs else counts[-1])
        ends = itertools.accumulate(counts, initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    @property
    def size(self) -> int:
        return int(self.spans[-1].stop)

    @cached_property
    def is_one_level(self) -> bool:
        return not any(self.outward)

    def to_cells(self, effects: Array) -> Array:
        if self.is_one_level:
            return effects.reshape(-1, self.cells)
        result = effects[None, self.spans[-1]]
        for span, runs in zip(self.spans[-2::-1], self.outward[-2::-1], strict=True):
            result = np.concatenate(
                [effects[None, span], runs.repeated(result) if runs else result]
            )
        return result

    def from_cells(self, values: Array) -> Array:
        if self.is_one_level:
            return values.ravel()
        parts = []
        for runs in self.outward:
            parts.append(values[0])
            values = runs.sums(values[1:]) if runs else values[1:]
        return np.concatenate(parts)

    def factor(self, curvature: Array) -> "TreeFactor | None":
        pivots, loadings = [], []
        for runs in self.outward:
            pivots.append(curvature[0, 0] + 1)
            if not pivots[-1].min() > 0:
                return None
            if len(curvature) > 1:
                loadings.append(curvature[1:, 0] / pivots[-1])
                curvature = curvature[1:, 1:] - loadings[-1][:, None] * curvature[0, 1:]
                curvature = runs.sums(curvature) if runs else curvature
        return TreeFactor(self, pivots, loadings)


@dataclass(frozen=True, eq=False)
class TreeFactor:
    """L D L', found by eliminating one effect of all groups at a time. Nothing fills in."""

    tree: Tree
    pivots: list[Array]
    # For each effect but the last: its regression on the later effects of its own groups.
    loadings: list[Array]

    @property
    def log_determinant(self) -> float:
        return float(sum(np.log(pivot).sum() for pivot in self.pivots))

    @property
    def _steps(self) -> list[tuple[Array, Array, Runs | None]]:
        return list(zip(self.pivots, self.loadings, self.tree.outward, strict=False))

    def solve(self, right: Array) -> Array:
        if not self.loadings:
            return np.asarray(right / self.pivots[0])
        result, spans = np.empty(len(right)), self.tree.spans
        carried = np.zeros((len(spans), 1))
        for span, (pivot, loading, runs) in zip(spans, self._steps, strict=False):
            left = right[span] - carried[0]
            result[span], carried = left / pivot, carried[1:] + loading * left
            carried = runs.sums(carried) if runs else carried
        result[spans[-1]] = (right[spans[-1]] - carried[0]) / self.pivots[-1]
        later = result[None, spans[-1]]
        for span, (_, loading, runs) in zip(spans[-2::-1], self._steps[::-1], strict=True):
            later = runs.repeated(later) if runs else later
            result[span] -= (loading * later).sum(axis=0)
            later = np.concatenate([result[None, span], later])
        return result

    def covariance(self) -> Array:
        later = 1 / self.pivots[-1][None, None]
        for pivot, loading, runs in self._steps[::-1]:
            wider = np.empty((len(later) + 1, len(later) + 1, len(pivot)))
            wider[1:, 1:] = runs.repeated(later) if runs else later
            wider[0, 1:] = wider[1:, 0] = -(wider[1:, 1:] * loading).sum(axis=1)
            wider[0, 0] = 1 / pivot - (wider[0, 1:] * loading).sum(axis=0)
            later = wider
        return later

    def inverse_root(self) -> Array:
        """For one grouping: the upper triangle that, times its transpose, is each covariance."""
        root = np.zeros((len(self.pivots), len(self.pivots), self.tree.cells))
        for at in reversed(range(len(self.pivots))):
            if at < len(self.loadings):
                root[at] = -(self.loadings[at][:, None] * root[at + 1 :]).sum(axis=0)
            root[at, at] = self.pivots[at] ** -0.5
        return root


def product(left: Array, right: Array) -> Array:
    """Multiply small matrices, of which there is one for each place along the last axis."""
    result: Array = left[:, 0, None] * right[0]
    for at in range(1, len(right)):
        result += left[:, at, None] * right[at]
    return result


def applied(matrices: Array, vectors: Array) -> Array:
    return product(matrices, vectors[:, None])[:, 0]


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(0, 1)
