"""How a vector of variance parameters makes the covariance of the random effects.

The effects are `root @ u`, where `u` is standard normal. The root is linear in its parameters and
they are free of sign, so a variance of zero is an ordinary point.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array
from statlr.model_frame.groupings import Grouping


@dataclass(frozen=True, eq=False)
class RandomLayout:
    """Effect j belongs to `grouping[j]`, multiplies `Rows.random[column[j]]`, and moves `predictor[j]`.

    Only a multinomial model has several predictors to move. Effects in one `block` are correlated.
    """

    grouping: Array
    column: Array
    predictor: Array
    block: Array
    # From the working effects, whose columns are orthonormal within a block, to the design's.
    to_design: Array
    # Parameters by effects by effects: what one unit of each adds to the working root.
    axes: Array
    # Flags the parameters that give an effect a variance of its own.
    diagonal: Array

    @classmethod
    def of(cls, groupings: Sequence[Grouping], predictors: int, to_design: Array) -> "RandomLayout":
        """`to_design` is over the columns, and joins only those of one block."""
        slots, first, blocks = [], 0, 0
        for number, grouping in enumerate(groupings):
            block_of = {at: blocks + b for b, block in enumerate(grouping.blocks) for at in block}
            for predictor in range(predictors):
                slots += [(number, first + at, predictor, block_of[at]) for at in sorted(block_of)]
            first, blocks = first + len(grouping.effects), blocks + len(grouping.blocks)
        number, column, predictor, block = np.array(slots).T
        by_effect = to_design[np.ix_(column, column)] * (predictor == predictor[:, None])
        return cls(
            number, column, predictor, block, by_effect, *_triangular_axes(block, range(len(block)))
        )

    @property
    def size(self) -> int:
        return len(self.axes)

    @property
    def effects(self) -> int:
        return len(self.block)

    def root(self, parameters: Array) -> Array:
        """Return the root of the working effects' covariance."""
        flat = parameters @ self.axes.reshape(self.size, self.effects**2)
        return np.asarray(flat.reshape(self.effects, self.effects))

    def pull(self, gradient: Array) -> Array:
        """Turn a derivative in the working root into one in the parameters."""
        return np.asarray(self.axes.reshape(self.size, self.effects**2) @ gradient.ravel())

    def design_root(self, parameters: Array) -> Array:
        return np.asarray(self.to_design @ self.root(parameters))

    @property
    def design_axes(self) -> Array:
        """The derivative of `design_root` in each parameter."""
        return np.asarray(self.to_design @ self.axes)

    def leading(
        self, parameters: Array, first: Sequence[int], without: Collection[int] = ()
    ) -> tuple["RandomLayout", Array]:
        """Return the layout whose design root is triangular with these effects first.

        Its first parameter is in proportion to the first effect's SD, and the effects in `without`
        have no variance. With it come its parameters for the covariance that these ones give.
        """
        kept = [*first, *(j for j in range(self.effects) if j not in {*without, *first})]
        rotation, triangle = np.zeros((2, self.effects, self.effects))
        for block in np.unique(self.block):
            members = [j for j in (*without, *kept) if self.block[j] == block]
            rotation[np.ix_(members, members)] = _lower_times_rotation(
                self.to_design[np.ix_(members, members)]
            )[1].T
            members = [j for j in members if j in kept]
            root = (rotation.T @ self.root(parameters))[members]
            triangle[np.ix_(members, members)] = _lower_times_rotation(root)[0]
        axes, diagonal = _triangular_axes(self.block, kept)
        return replace(self, axes=rotation @ axes, diagonal=diagonal), np.tensordot(axes, triangle)


def _lower_times_rotation(matrix: Array) -> tuple[Array, Array]:
    """Factor into a lower triangle with no negative diagonal, and orthonormal rows."""
    axes, triangle = np.linalg.qr(matrix.T)
    signs = np.where(triangle.diagonal() < 0, -1, 1)
    return triangle.T * signs, (axes * signs).T


def _triangular_axes(block: Array, order: Sequence[int]) -> tuple[Array, Array]:
    """Return a unit matrix for each entry of a root that is triangular in this order, by rows.

    With them come flags for those on the diagonal.
    """
    entries = [
        (j, k) for at, j in enumerate(order) for k in order[: at + 1] if block[j] == block[k]
    ]
    axes = np.zeros((len(entries), len(block), len(block)))
    for number, entry in enumerate(entries):
        axes[number][entry] = 1
    return axes, np.array([j == k for j, k in entries], dtype=bool)
