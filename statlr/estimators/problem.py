"""A model with its rows made ready, from which any subset of the columns can be fitted."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from statlr.arrays import Array, spread_rows
from statlr.data.sources import InMemory, Source
from statlr.likelihood.model import Model
from statlr.matrix.basis import Basis, robust_scales
from statlr.model_frame.rows import Rows
from statlr.model_frame.sample import Sample

# Refits read the matrix many times, so up to 64 MB of it is filled once.
KEPT_FOR_REFITS = 2**23
_PILOT_SHARE = 16
_PILOT_ROWS_PER_COEFFICIENT = 40
_FEWEST_PILOT_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Problem:
    model: Model
    data: Source[Rows]
    # A weighted subsample to start from. It may cost time, but never changes the answer.
    pilot: Source[Rows] | None
    rows: int
    intercept: bool
    has_offset: bool
    centre: Array
    scale: Array
    outcome_totals: Array
    information_cost: float
    # The rows as they were given, if the model has changed their columns.
    unprepared: Rows | None = None

    @classmethod
    def of(cls, model: Model, sample: Sample, *, shortcuts: bool = True) -> "Problem":
        data, intercept = sample.data_for(), sample.recipe.design.has_intercept
        totals = sample.outcome_totals
        if data.pilot is None:
            return cls.of_rows(model, sample.whole().rows, intercept, totals, shortcuts=shortcuts)
        rows = data.frames.map(lambda frame: frame.rows.collapsed())
        centre, scale = data.pilot.total(lambda pilot: robust_scales(pilot.matrix, intercept))
        size, has_offset = sample.accounting.used, sample.recipe.has_offset
        # Reading dominates a pass, so the information comes with every one.
        return cls(model, rows, data.pilot, size, intercept, has_offset, centre, scale, totals, 0.0)

    @classmethod
    def of_rows(
        cls,
        model: Model,
        rows: Rows,
        intercept: bool,
        totals: Array | None = None,
        *,
        shortcuts: bool = True,
    ) -> "Problem":
        """Prepare rows in memory; with `shortcuts`, collapse repeated ones and draw a pilot."""
        given = rows.collapsed() if shortcuts else rows
        rows = model.prepare(given)
        totals = rows.outcome_totals(model.family.outcomes) if totals is None else totals
        usual = max(len(rows) // _PILOT_SHARE, _FEWEST_PILOT_ROWS)
        wanted = max(usual, _PILOT_ROWS_PER_COEFFICIENT * model.layout.size)
        cost = rows.matrix.gram_cost * (model.layout.size / max(model.layout.width, 1) + 1) / 2
        # With few rows to a coefficient, a pilot is a poor start, and pays only through its information.
        is_worthwhile = wanted == usual or cost > 2
        can_sample = shortcuts and model.rows_independent and 3 * wanted <= len(rows)
        pilot = _drawn(rows, wanted, totals) if can_sample and is_worthwhile else None
        if pilot and model.needs_every_outcome and not pilot.outcome_totals(len(totals)).all():
            pilot = None
        intercept = intercept and model.uses_intercept
        centre, scale = robust_scales(rows.matrix, intercept)
        if pilot is not None:
            # Made ready once, it serves both to find the rank and to fit.
            matrix = Basis(centre, scale, model.columns).standardised(pilot.matrix)
            pilot = pilot.with_matrix(matrix.fused().keep_filled())
        data, size, has_offset = InMemory(rows), len(rows), rows.offset is not None
        drawn = None if pilot is None else InMemory(pilot)
        problem = cls(model, data, drawn, size, intercept, has_offset, centre, scale, totals, cost)
        return problem if rows is given else replace(problem, unprepared=given)

    def on(self, columns: Array) -> "Problem":
        """Return the problem with these design columns only."""
        intercept = self.intercept and 0 in columns
        centre = self.centre if intercept else np.zeros_like(self.centre)
        return replace(self, model=self.model.on(columns), intercept=intercept, centre=centre)

    def among(self, columns: Collection[int] | None) -> "Problem":
        """Return the problem on those of its columns that are listed, or on all."""
        if columns is None:
            return self
        return self.on(np.intersect1d(self.model.columns, list(columns)).astype(int))

    @property
    def plain_basis(self) -> Basis:
        return Basis(self.centre, self.scale, self.model.solving_order())


def _drawn(rows: Rows, wanted: int, totals: Array) -> Rows:
    """Return a weighted subsample whose likelihood approximates that of all rows."""
    # Neighbours come from memory together, so with many columns they are taken in runs.
    chosen = spread_rows(len(rows), wanted, 8 if len(rows.matrix.parts) > 64 else 2)
    weights = np.full(len(chosen), len(rows) / len(chosen))
    # Rare outcomes carry most of the information, so more of their rows are taken.
    is_rare = totals * len(totals) < totals.sum() / 4
    for outcome in np.flatnonzero(is_rare & (rows.trials is None and len(totals) <= 32)):
        rare, others = np.flatnonzero(rows.y == outcome), rows.y[chosen] != outcome
        taken = rare[spread_rows(len(rare), wanted // len(totals))]
        chosen = np.r_[chosen[others], taken]
        weights = np.r_[weights[others], np.full(len(taken), len(rare) / max(len(taken), 1))]
    sample = rows.take(chosen)
    return replace(sample, weights=weights * sample.each_weight)


def in_basis(source: Source[Rows], basis: Basis, most_kept_values: int = 0) -> Source[Rows]:
    """Return the source with working columns in place of the design's."""

    def working(rows: Rows) -> Rows:
        return rows.with_matrix(basis.apply(rows.matrix).fused().keep_filled(most_kept_values))

    return source.map(working)
