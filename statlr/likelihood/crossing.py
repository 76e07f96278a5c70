"""The order of the cut points, which slopes that differ by cut point could break in some rows."""

from dataclasses import dataclass

import numpy as np

from statlr.arrays import Array
from statlr.families.base import TIE
from statlr.likelihood.layout import Layout
from statlr.model_frame.rows import Rows


@dataclass(frozen=True, eq=False)
class CutPointOrder:
    layout: Layout
    # The direction of separation, if there is one.
    direction: Array | None

    def _gaps(self, rows: Rows, theta: Array) -> Array:
        """Return how far each cut point lies above the one before; infinite if the limit decides."""
        gaps = rows.matrix.times(np.diff(self.layout.expand(theta), axis=0))
        if self.direction is not None:
            drifts = np.abs(rows.matrix.times(self.layout.expand(self.direction))) > TIE
            gaps[drifts[1:] | drifts[:-1]] = np.inf
        return gaps

    def count_meetings(self, rows: Rows, theta: Array) -> int:
        return int((self._gaps(rows, theta) < TIE).any(axis=0).sum())

    def worst_crossings(self, rows: Rows, theta: Array) -> list[Array]:
        """Return the gradient of the most negative gap between each two cut points that cross."""
        gaps = self._gaps(rows, theta)
        if not len(below := np.flatnonzero(gaps.min(axis=1, initial=0) < -TIE / 100)):
            return []
        columns = rows.matrix.take(gaps[below].argmin(axis=1)).to_columns()
        differences = np.diff(np.eye(self.layout.predictors), axis=0)[below]
        return list(self.layout.by_row(differences.T, columns).T)
