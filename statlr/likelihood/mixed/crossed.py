"""Crossed groupings: the largest is eliminated, and the effects of the rest are factored densely."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.likelihood.mixed.meetings import Meetings
from statlr.likelihood.mixed.runs import Runs
from statlr.likelihood.mixed.structure import Tree, product, transposed
from statlr.matrix.linalg import DenseFactor

# The dense factor takes 800 MB at this size, and a fit several minutes.
MOST_CROSSED_EFFECTS = 10_000


@dataclass(frozen=True, eq=False)
class Crossed:
    # The largest grouping: which cells lie in each group, and how many effects it has.
    runs: Runs
    effects: int
    # The other effects by cells: their places among the `rest`.
    places: Array
    rest: int

    is_dear = True

    @property
    def eliminated(self) -> int:
        return self.effects * len(self.runs.starts)

    @property
    def size(self) -> int:
        return self.eliminated + self.rest

    def to_cells(self, effects: Array) -> Array:
        first = self.runs.repeated(effects[: self.eliminated].reshape(self.effects, -1))
        return np.concatenate([first, effects[self.eliminated :].take(self.places)])

    def from_cells(self, values: Array) -> Array:
        rest = np.bincount(self.places.ravel(), values[self.effects :].ravel(), self.rest)
        return np.concatenate([self.runs.sums(values[: self.effects]).ravel(), rest])

    @cached_property
    def pairs(self) -> Array:
        """Where each pair of a cell's other effects lies in a matrix over the rest."""
        return np.asarray(self.places[:, None] * self.rest + self.places)

    @cached_property
    def meetings(self) -> Meetings:
        """The eliminated effects by the rest."""
        counts = np.tile(self.runs.sizes * len(self.places), self.effects)
        columns = np.tile(self.places.T.ravel(), self.effects)
        return Meetings(columns, np.r_[0, np.cumsum(counts)], self.rest)

    def factor(self, curvature: Array) -> "CrossedFactor | None":
        own, others = slice(self.effects), slice(self.effects, None)
        tree = Tree(len(self.runs.starts), (None,) * self.effects)
        if (first := tree.factor(self.runs.sums(curvature[own, own]))) is None:
            return None
        root = first.inverse_root()
        by_cell = product(transposed(self.runs.repeated(root)), curvature[own, others])
        across = self.meetings.matrix(by_cell.transpose(0, 2, 1).ravel())
        sums = np.bincount(self.pairs.ravel(), curvature[others, others].ravel(), self.rest**2)
        remainder = sums.reshape(self.rest, self.rest)
        remainder -= self.meetings.gram(across.data)
        if (last := DenseFactor.of(remainder, 1.0)) is None:
            return None
        log_determinant = first.log_determinant + float(np.log(last.pivots).sum())
        return CrossedFactor(self, root, by_cell, across, last, log_determinant)


@dataclass(frozen=True, eq=False)
class CrossedFactor:
    crossed: Crossed
    # Of the largest grouping's own blocks.
    inverse_root: Array
    # What joins its effects to the rest, whitened by that root: by cell, and as a sparse matrix.
    by_cell: Array
    across: Any
    last: DenseFactor
    log_determinant: float

    def solve(self, right: Array) -> Array:
        crossed, root = self.crossed, self.inverse_root
        shape = crossed.effects, 1, -1
        first = product(transposed(root), right[: crossed.eliminated].reshape(shape)).ravel()
        rest = self.last.solve(right[crossed.eliminated :] - self.across.T @ first)
        first = product(root, (first - self.across @ rest).reshape(shape))
        return np.concatenate([first.ravel(), rest])

    def covariance(self) -> Array:
        crossed, root, inverse = self.crossed, self.inverse_root, self.last.inverse()
        solved = crossed.meetings.times(self.across.data, inverse)
        solved = solved.reshape(crossed.effects, -1, len(crossed.places)).transpose(0, 2, 1)
        widened = crossed.runs.sums(product(solved, transposed(self.by_cell)))
        widened += np.eye(crossed.effects)[:, :, None]
        own = crossed.runs.repeated(product(product(root, widened), transposed(root)))
        between = -product(crossed.runs.repeated(root), solved)
        lower = np.concatenate([transposed(between), inverse.take(crossed.pairs)], axis=1)
        return np.concatenate([np.concatenate([own, between], axis=1), lower])
