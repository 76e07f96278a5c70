"""The independent units of a sample, be they observations, rows or clusters, and sums over them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import scipy

from statlr.arrays import Array, parents
from statlr.data.frames import Frame, Table
from statlr.data.partitions import frames_of
from statlr.data.selection import Selection
from statlr.data.sources import InMemory, KeyedRows, Source
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.roles import Roles
from statlr.model_frame.rows import Rows
from statlr.model_frame.sample import Sample

T = TypeVar("T")
Way = tuple[str, ...]
# Each further way of grouping doubles the passes over the rows.
_MOST_WAYS = 6


@dataclass(frozen=True, eq=False)
class Sampling:
    """How a frame's rows were drawn. By default, as independent observations of equal weight."""

    roles: Roles = field(default_factory=Roles)
    frame: Frame | None = None
    # Whether the trials of a row may depend on each other, and by what factor if that is known.
    whole_rows: bool = False
    dispersion: float | None = None
    # Why the variance of a measure cannot be found, if it cannot.
    unknown: str | None = None
    # The columns of each grouping that has random effects, if those are the clusters.
    groupings: tuple[Way, ...] = ()

    @classmethod
    def of(cls, recipe: Recipe, frame: Frame, dispersion: float | None) -> "Sampling":
        """Describe the rows that a recipe reads, under a variance's `dispersion` of their trials."""
        roles = with_groups_as_clusters(recipe)
        return cls.under(recipe, roles, frame, dispersion, grouping_ways(recipe))

    @classmethod
    def under(
        cls,
        recipe: Recipe,
        roles: Roles,
        frame: Frame,
        dispersion: float | None,
        groupings: tuple[Way, ...],
    ) -> "Sampling":
        """Describe rows whose weights and clusters may not be the recipe's."""
        is_simple = roles.is_simple and not recipe.random
        whole_rows = recipe.response.is_counts and (dispersion != 1 or not is_simple)
        known = dispersion if whole_rows and is_simple else None
        if len(groupings) > _MOST_WAYS:
            doubt = f"They can allow for {_MOST_WAYS} groupings; name the main ones in cluster=."
            return cls(roles, frame, whole_rows, known, doubt)
        return cls(roles, frame, whole_rows, known, None, groupings)

    @property
    def clusters(self) -> tuple[Way, ...]:
        return self.groupings or tuple((name,) for name in self.roles.cluster)

    @property
    def ways(self) -> list[tuple[Way, int]]:
        return _with_overlaps(self.clusters)

    @property
    def is_simple(self) -> bool:
        return self.roles.is_simple and not self.whole_rows


def ways_of(clusters: Sequence[str]) -> list[tuple[Way, int]]:
    """Return each way of grouping rows, with its sign: two ways count their overlap twice."""
    return _with_overlaps([(name,) for name in clusters])


def _with_overlaps(ways: Sequence[Way]) -> list[tuple[Way, int]]:
    """Include and exclude. A way that is nested in another cancels with their overlap."""
    signed = [
        (tuple(dict.fromkeys(itertools.chain(*chosen))), 1 if count % 2 else -1)
        for count in range(1, len(ways) + 1)
        for chosen in itertools.combinations(ways, count)
    ]
    return signed or [((), 1)]


def grouping_ways(recipe: Recipe) -> tuple[Way, ...]:
    """Return the columns of each grouping, but for those that the formula nests in another."""
    ways = [grouping.columns for grouping in recipe.random]
    return tuple(way for way in ways if not any({*outer} < {*way} for outer in ways))


def with_groups_as_clusters(recipe: Recipe) -> Roles:
    columns = tuple(dict.fromkeys(itertools.chain(*grouping_ways(recipe))))
    return replace(recipe.roles, cluster=columns) if columns else recipe.roles


def outermost(rows: Rows) -> str | None:
    """Name the grouping within whose groups those of every other lie; None if they are crossed."""
    codes = rows.groupings
    holders = (
        a for a in codes if all(parents(codes[b], codes[a]) is not None for b in codes if b != a)
    )
    return next(holders, None)


def tables_of(frame: Frame, names: Sequence[str], function: Callable[[Table], T]) -> Source[T]:
    """Apply a function to the rows of each piece of a frame that are complete in some columns."""
    frames = frames_of(frame, names) if frame.is_partitioned else InMemory(frame)
    return frames.map(
        lambda piece: function(Selection.of(piece.read(names)).without_missing(names).table)
    )


def sampled_units(frame: Frame, roles: Roles, way: Way) -> int:
    """Count the clusters, or with no `way` the rows, that were drawn under sampling weights.

    Those that a zero weight or a missing value empties are counted, as in R's survey: that they
    add nothing was itself a matter of chance.
    """
    frequency = roles.freq_weights
    names = [*roles.groups, *filter(None, [roles.prob_weights, frequency])]

    def drawn(table: Table) -> tuple[Table, Array] | None:
        repeats = np.ones(len(table)) if frequency is None else table[frequency].values
        kept = np.flatnonzero(repeats > 0)
        return (table.take(kept), repeats[kept].astype(np.float64)) if len(kept) else None

    def labels(piece: tuple[Table, Array]) -> KeyedRows:
        keys, _ = _cluster_cells(piece[0], way, slice(None), np.zeros(len(piece[0]), np.intp))
        return [(keys, np.ones((len(keys), 1)))]

    pieces: Source[Any] = tables_of(frame, names, drawn)
    if not way:
        return round(float(pieces.total(lambda piece: piece[1].sum())))
    return pieces.total_by_key(labels, len)


def units_drawn(sample: Sample, way: Way, used: int) -> int:
    """Return how many units a fit's variance is over, given how many hold a row that it used."""
    roles, accounting = sample.recipe.roles, sample.accounting
    if roles.prob_weights is None or accounting.used == accounting.given:
        return used
    return sampled_units(sample.data_for("A robust covariance").source, roles, way)


class Entries(NamedTuple):
    """Values that each belong to a row of a model frame, and to one of some cells."""

    frame: ModelFrame
    row: Array
    cell: Array
    values: Array  # quantities by entries


def _cluster_cells(
    table: Table, way: Way, row: Array | slice, cell: Array
) -> tuple[pd.MultiIndex, Array]:
    """Return the labels of each pair of a cluster and a cell, and every entry's pair."""
    columns = [table[name].coded() for name in way]
    levels = [*(pd.Index(column.levels) for column in columns), pd.Index(range(cell.max() + 1))]
    parts = [*(column.values[row] for column in columns), cell]
    shape = [*(len(column.levels) for column in columns), int(cell.max()) + 1]
    codes, example = np.zeros(len(cell), np.int64), np.empty(len(cell), np.intp)
    # Numbering the pairs afresh at each column keeps their codes small, however many there are.
    for part, size in zip(parts, shape, strict=True):
        codes, pairs = pd.factorize(codes * size + part)
    example[codes] = np.arange(len(codes))
    places = [part[example[: len(pairs)]] for part in parts]
    return pd.MultiIndex(levels, places, verify_integrity=False), codes  # type: ignore[arg-type]


def squared_totals(entries: Source[Entries], way: Way, cells: int) -> Array:
    """Total each quantity within each unit and cell; return, by cell, the sums of their squares.

    The result's first row counts the units. They are clusters or, with no `way`, the repeats of rows.
    """

    def squares(cell: Array, totals: Array, repeats: Array) -> Array:
        columns = (repeats, *totals**2 / repeats)
        return np.array([np.bincount(cell, column, cells) for column in columns])

    def by_row(piece: Entries) -> Array:
        codes, pairs = pd.factorize(piece.row * cells + piece.cell)
        totals = np.array([np.bincount(codes, values) for values in piece.values])
        return squares(pairs % cells, totals, piece.frame.rows.each_frequency[pairs // cells])

    def by_cluster(piece: Entries) -> KeyedRows:
        keys, codes = _cluster_cells(piece.frame.table, way, piece.row, piece.cell)
        # Only sums come back, so the cell is carried as one, with the count that divides it.
        carried = (np.ones(len(codes)), piece.cell)
        columns = [np.bincount(codes, values) for values in itertools.chain(carried, piece.values)]
        return [(keys, np.column_stack(columns))]

    def finished(sums: Array) -> Array:
        cell = np.round(sums[:, 1] / sums[:, 0]).astype(np.intp)
        return squares(cell, sums[:, 2:].T, np.ones(len(sums)))

    return entries.total_by_key(by_cluster, finished) if way else entries.total(by_row)


def effective_sizes(sampling: Sampling, entries: Source[Entries], cells: int) -> Array:
    """Return how many independent observations each cell's share of events is worth.

    The entries' values are weights, weighted events, and the weight of one observation. The size is
    Korn and Graubard's: the binomial variance over the linearised one, lowered for the few units
    that estimate it. That allowance stops at the worst case, in which all of a unit's observations
    are alike, and that case serves where a cell has one unit or one outcome.
    """

    def by_cell(piece: Entries) -> Array:
        values = (*piece.values[:2], *piece.values[:2] * piece.values[2])
        return np.array([np.bincount(piece.cell, column, cells) for column in values])

    totals = entries.total(by_cell)
    weights, events = totals[:2]
    if sampling.unknown:
        return np.full(cells, np.nan)
    if sampling.is_simple or sampling.dispersion is not None:
        return np.asarray(weights / (sampling.dispersion or 1.0))
    shares = events / np.maximum(weights, 1e-300)

    def departures(piece: Entries) -> Entries:
        weights, events = piece.values[:2]
        return piece._replace(values=np.array([weights, events - weights * shares[piece.cell]]))

    centred = entries.map(departures)
    ways, singly = sampling.ways, slice(len(sampling.clusters) or 1)
    sums = np.array([squared_totals(centred, way, cells) for way, _ in ways])
    units = sums[:, 0].min(axis=0)
    # Subtracting the overlap of two ways can leave less than one way shows by itself.
    squared_weights, variance = np.maximum(
        np.tensordot([sign for _, sign in ways], sums[:, 1:], 1), sums[singly, 1:].max(axis=0)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        worst, size = weights**2 / squared_weights, events * (weights - events) / variance
        widening = scipy.special.stdtrit(units - 1, 0.975) / scipy.special.ndtri(0.975)
        lowered = np.maximum(size * (units - 1) / units / widening**2, np.minimum(size, worst))
        lowered = np.minimum(lowered, _independent_sizes(*totals))
    is_shown = (units > 1) & (variance > 1e-20 * squared_weights)
    return np.asarray(np.where(is_shown, lowered, worst))


def _independent_sizes(
    weights: Array, events: Array, squares: Array, event_squares: Array
) -> Array:
    """Return what cells would be worth with no clusters, which a variance can pass only by chance.

    That is Kish's size or, if larger, the size that weights which follow the outcome imply. The
    latter pools all cells, since one cell's few events say little about their weights.
    """
    shares = events / weights
    of_events = event_squares.sum() / events.sum()
    of_others = (squares - event_squares).sum() / (weights - events).sum()
    by_outcome = weights / ((1 - shares) * of_events + shares * of_others)
    return np.asarray(np.fmax(weights**2 / squares, by_outcome))
