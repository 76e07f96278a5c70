"""The pieces that a design's columns are made of, and the fusing of small factors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.data.columns import joint_codes
from statlr.matrix.block import Indicators

# A factor with so few columns is quicker to expand than to keep as codes.
MOST_EXPANDED_COLUMNS = 6
# Joint levels stay in the fastest cache, and a table of two sets of them has fewer cells than rows.
_MOST_FUSED_CELLS = 1000


@dataclass(frozen=True, eq=False)
class Part:
    """Design columns that are a product of `numbers` and, given `codes`, a row of `contrast`.

    A dense contrast is expanded into the block; a sparse one is applied to the sums afterwards.
    """

    positions: Array
    numbers: tuple[Array, ...] = ()
    codes: Array | None = None
    contrast: Any = None  # levels by columns

    @property
    def is_coded(self) -> bool:
        return self.contrast is not None and not isinstance(self.contrast, np.ndarray)

    def exclusive_positions(self) -> Array:
        """Return the leading columns of a coded part among which no level has two entries."""
        by_level = self.contrast.tocsr().sorted_indices()
        seconds = by_level.indptr[:-1][np.diff(by_level.indptr) > 1] + 1
        return self.positions[: by_level.indices[seconds].min(initial=len(self.positions))]

    def multiplier(self, rows: Array | slice) -> Array | None:
        product = None
        for values in self.numbers:
            part = values[rows].astype(np.float64, copy=False)
            product = part if product is None else product * part
        return product

    def indicators(self, rows: slice) -> Indicators:
        codes = np.asarray(self.codes)[rows].astype(np.intp)
        return Indicators(codes, self.contrast.shape[0], self.multiplier(rows))

    def fill(self, rows: Array | slice, centre: Array, out: Array) -> None:
        product = self.multiplier(rows)
        if self.codes is None:
            np.subtract(1.0 if product is None else product, centre[0], out=out[0])
            return
        self.contrast.T.take(self.codes[rows], axis=1, out=out, mode="clip")
        if product is not None:
            out *= product


def fusible_groups(parts: Sequence[Part], rows: int) -> list[list[Part]]:
    """Return the factors that multiply no number, in groups whose joint levels are few."""
    groups: list[list[Part]] = []
    plain = [part for part in parts if part.codes is not None and not part.numbers]
    most = min(math.sqrt(rows / 2), _MOST_FUSED_CELLS)
    for part in sorted(plain, key=lambda factor: -factor.contrast.shape[0]):
        for group in groups:
            if math.prod(member.contrast.shape[0] for member in (*group, part)) <= most:
                group.append(part)
                break
        else:
            groups.append([part])
    return groups


def joined(parts: list[Part]) -> list[Part]:
    """Return a group of factors as one, unless their columns are few enough to expand."""
    positions = np.concatenate([part.positions for part in parts])
    if len(parts) == 1 or len(positions) <= MOST_EXPANDED_COLUMNS:
        return parts
    levels = [part.contrast.shape[0] for part in parts]
    codes, cells = joint_codes(
        [(np.asarray(part.codes), count) for part, count in zip(parts, levels, strict=True)]
    )
    members = np.unravel_index(np.arange(cells), levels, order="F")
    contrasts = [
        scipy.sparse.csr_array(part.contrast)[level]
        for part, level in zip(parts, members, strict=True)
    ]
    return [Part(positions, (), codes, scipy.sparse.hstack(contrasts, format="csr"))]
