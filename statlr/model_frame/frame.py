"""The model frame: the rows that a fit uses, both as they were given and as numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array
from statlr.data.frames import Frame, Table
from statlr.data.selection import Accounting
from statlr.model_frame.rows import Rows


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The rows used from one data frame or partition. Taking some keeps all parts in step."""

    source: Frame
    table: Table
    positions: Array | None  # None when every row is used
    rows: Rows
    accounting: Accounting

    @property
    def places(self) -> Array:
        return np.arange(len(self.rows)) if self.positions is None else self.positions

    def take(self, kept: Array) -> "ModelFrame":
        table, rows = self.table.take(kept), self.rows.take(kept)
        return replace(self, table=table, positions=self.places[kept], rows=rows)

    def with_columns(self, names: Iterable[str]) -> "ModelFrame":
        """Add columns of the data frame to the table, whether the model reads them or not."""
        table = self.source.read(name for name in names if name not in self.table.columns)
        table = table if self.positions is None else table.take(self.positions)
        return replace(self, table=self.table.assign(table.columns))
