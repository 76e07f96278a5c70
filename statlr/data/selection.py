"""Which of a frame's rows are used, and why the others are not."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.data.frames import Table
from statlr.errors import DataError


class Accounting(NamedTuple):
    """What became of the frame's rows. It adds across partitions."""

    given: int
    used: int
    # Rows dropped for each reason; a row with several missing values counts under each.
    missing: dict[str, int]
    excluded: dict[str, int]


class Selection(NamedTuple):
    """Some rows of a frame, and why the others were left out."""

    table: Table
    positions: Array | None
    accounting: Accounting

    @classmethod
    def of(cls, table: Table) -> "Selection":
        return cls(table, None, Accounting(len(table), len(table), {}, {}))

    @property
    def at(self) -> Array | slice:
        """An index that takes the selected rows from an array of all the frame's rows."""
        return slice(None) if self.positions is None else self.positions

    def without(self, dropped: Array, reason: str | None) -> "Selection":
        """Drop the flagged rows, and count them under `reason` if there is one."""
        if not dropped.any():
            return self
        kept = np.flatnonzero(~dropped)
        excluded = dict(self.accounting.excluded)
        if reason:
            excluded[reason] = excluded.get(reason, 0) + int(dropped.sum())
        accounting = self.accounting._replace(used=len(kept), excluded=excluded)
        positions = kept if self.positions is None else self.positions[kept]
        return Selection(self.table.take(kept), positions, accounting)

    def without_missing(self, names: Iterable[str], refuse: bool = False) -> "Selection":
        """Drop the rows in which any named column is missing or, with `refuse`, raise an error."""
        masks = {name: mask for name in names if (mask := self.table[name].missing) is not None}
        if not masks:
            return self
        if refuse:
            name, mask = next(iter(masks.items()))
            raise DataError(
                f"{name!r} is missing in {self.table.row_label(mask)} ({mask.sum():,} in all). "
                "Fill in or drop the rows that hold NaN."
            )
        counts = {name: int(mask.sum()) for name, mask in masks.items()}
        counted = self._replace(accounting=self.accounting._replace(missing=counts))
        return counted.without(functools.reduce(np.logical_or, masks.values()), None)

    def check_not_empty(self) -> None:
        if self.accounting.used:
            return
        reasons = [f"{name!r} is missing in {n:,}" for name, n in self.accounting.missing.items()]
        reasons += [f"{reason} in {n:,}" for reason, n in self.accounting.excluded.items()]
        given = f"the {self.accounting.given:,} given"
        raise DataError(f"No rows are left to use of {'; '.join([given, *reasons])}.")
