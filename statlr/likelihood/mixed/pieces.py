"""Rows sorted into cells, and cut into pieces that share no group and so are integrated apart."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array, parents, renumbered
from statlr.errors import DataError
from statlr.families.base import weigh
from statlr.likelihood.mixed.crossed import MOST_CROSSED_EFFECTS, Crossed
from statlr.likelihood.mixed.layout import RandomLayout
from statlr.likelihood.mixed.responses import Responses, Terms, responses
from statlr.likelihood.mixed.runs import Runs
from statlr.likelihood.mixed.structure import Structure, Tree
from statlr.likelihood.model import Model
from statlr.model_frame.rows import Rows
from statlr.parallel import THREADED_ROWS, gather

# Long enough that threads seldom wait for the interpreter lock, and short enough for the cache.
_PIECE_ROWS = 50_000
_KEPT_VALUES = 2**23


class Channel(NamedTuple):
    """What some effects multiply, and the predictor that they move. Intercepts share one."""

    predictor: int
    # None for ones.
    column: Array | None

    def times(self, values: Array) -> Array:
        return values if self.column is None else values * self.column


@dataclass(frozen=True, eq=False)
class Piece:
    rows: Rows
    responses: Responses
    cells: Runs
    structure: Structure
    channels: list[Channel]
    # The layout's effects in the structure's order, and channels by the layout's effects.
    order: Array
    selector: Array
    # Groupings by cells: the codes as they were given.
    groups: Array

    @property
    def shifts(self) -> int:
        return 1 + max(channel.predictor for channel in self.channels)

    def terms(self, ends: Array, order: int) -> Terms:
        logs, score, curvature, chance = self.responses.terms(ends, order)
        weights = self.rows.weights
        curvature = weigh(curvature, weights) if order == 2 else curvature
        return Terms(weigh(logs, weights), weigh(score, weights), curvature, chance)

    def shift(self, by_channel: Array) -> Array:
        """Turn each cell's value for each channel into the shifts of its rows, using them up."""
        shifts: dict[int, Array] = {}
        for (predictor, column), by_row in zip(
            self.channels, self.cells.repeated(by_channel), strict=True
        ):
            weigh(by_row, column)
            if shifts.setdefault(predictor, by_row) is not by_row:
                shifts[predictor] += by_row
        return shifts[0][None] if len(shifts) == 1 else np.array([*shifts.values()])

    @property
    def _numbered(self) -> "enumerate[Channel]":
        return enumerate(self.channels)

    def sums(self, by_end: Array) -> Array:
        """Turn the rows' derivatives in their ends into each cell's, in each channel."""
        return self.channel_sums(self.responses.along_shift(by_end))

    def channel_sums(self, by_shift: Array) -> Array:
        return np.array([self.cells.sums(c.times(by_shift[c.predictor])) for c in self.channels])

    def curvature(self, by_shift: Array) -> Array:
        """Turn the rows' shifts by shifts into each cell's channels by channels."""
        result = np.empty((len(self.channels), len(self.channels), len(self.cells.starts)))
        for (a, first), (b, second) in itertools.combinations_with_replacement(self._numbered, 2):
            by_row = first.times(second.times(by_shift[first.predictor, second.predictor]))
            result[a, b] = result[b, a] = self.cells.sums(by_row)
        return result

    def shift_variance(self, by_channel: Array) -> Array:
        """The transpose of `curvature`."""
        by_row = self.cells.repeated(by_channel)
        if len(self.channels) == 1:
            return self.channels[0].times(self.channels[0].times(by_row))
        result = np.zeros((self.shifts, self.shifts, len(self.rows)))
        for (a, first), (b, second) in itertools.product(self._numbered, repeat=2):
            result[first.predictor, second.predictor] += first.times(second.times(by_row[a, b]))
        return result


class Arrangement(NamedTuple):
    """How groupings meet."""

    # By their numbers: the innermost first or, if they are crossed, the one with most effects.
    order: list[int]
    # Each group's parent in the next grouping; None if they are crossed.
    nesting: list[Array] | None
    dense_effects: int = 0

    @classmethod
    def of(cls, codes: Sequence[Array], names: Sequence[str], effects: Array) -> "Arrangement":
        """`effects` counts those of one group, in each grouping."""
        counts = np.array([np.count_nonzero(np.bincount(groups)) for groups in codes])
        order = np.argsort(-counts, kind="stable").tolist()
        found = [parents(codes[inner], codes[outer]) for inner, outer in itertools.pairwise(order)]
        if len(nesting := [parent for parent in found if parent is not None]) == len(found):
            return cls(order, nesting)
        order = np.argsort(-counts * effects, kind="stable").tolist()
        if (rest := int((counts * effects)[order[1:]].sum())) > MOST_CROSSED_EFFECTS:
            raise DataError(
                f"These groupings are crossed, and those other than {names[order[0]]!r} have "
                f"{rest:,} effects between them. The limit is {MOST_CROSSED_EFFECTS:,}. Leave one "
                "out, or if one lies within another, write (1 | outer/inner)."
            )
        return cls(order, None, rest)

    def sorted_rows(self, codes: Sequence[Array]) -> Array:
        """Return an order of the rows in which cells lie together, and so do the groups of a tree."""
        if self.nesting is None:
            order = np.arange(len(codes[0]))
            for number in reversed(self.order):
                order = order[_stable_order(codes[number][order])]
            return order
        rank = None
        for parent in reversed(self.nesting):
            rank = np.argsort(_stable_order(parent if rank is None else rank[parent]))
        innermost = codes[self.order[0]]
        return _stable_order(innermost if rank is None else rank[innermost])


def _stable_order(codes: Array) -> Array:
    """Sorting plain integers is several times as quick as a stable `argsort`."""
    keys = codes.astype(np.int64) << 32 | np.arange(len(codes))
    keys.sort()
    return np.asarray(keys & 0xFFFFFFFF)


def cut_into_pieces(
    model: Model, rows: Rows, names: Sequence[str], layout: RandomLayout, arrangement: Arrangement
) -> list[Piece]:
    codes = [rows.groupings[name] for name in names]
    order, edges = arrangement.sorted_rows(codes), np.array([0, len(rows)])
    if arrangement.nesting is not None and len(rows) > THREADED_ROWS:
        starts = np.r_[Runs.of(codes[arrangement.order[-1]][order]).starts, len(rows)]
        count = 2 * -(-len(rows) // (2 * _PIECE_ROWS))
        edges = np.unique(starts[starts.searchsorted(np.linspace(0, len(rows), count + 1))])
    places = [order[start:stop] for start, stop in itertools.pairwise(edges)]
    return gather(lambda at: _piece(model, rows.take(at), names, layout, arrangement), places)


def _piece(
    model: Model, rows: Rows, names: Sequence[str], layout: RandomLayout, arrangement: Arrangement
) -> Piece:
    rows = rows.with_matrix(rows.matrix.keep_filled(_KEPT_VALUES))
    codes = [rows.groupings[name] for name in names]
    cells = Runs.of(*codes)
    if arrangement.nesting is None and 2 * len(cells.starts) > len(rows):
        # Merging so few rows would cost more than it saves.
        cells = Runs.of(np.arange(len(rows)))
    groups, effects = np.array([c[cells.starts] for c in codes]), np.bincount(layout.grouping)
    build = _crossed if arrangement.nesting is None else _tree
    structure = build(groups[arrangement.order], effects[arrangement.order].tolist())
    order = np.concatenate([np.flatnonzero(layout.grouping == at) for at in arrangement.order])
    channels, selector = _channels(rows, layout)
    return Piece(
        rows, responses(model.family, rows.y), cells, structure, channels, order, selector, groups
    )


def _tree(groups: Array, effects: list[int]) -> Structure:
    cells, outward = groups.shape[1], list[Runs | None]()
    for count in effects:
        runs = Runs.of(groups[1]) if len(groups) > 1 else None
        outward += [*[None] * (count - 1), runs]
        groups = groups[1:, runs.starts] if runs else groups
    return Tree(cells, tuple(outward))


def _crossed(groups: Array, effects: list[int]) -> Structure:
    places, rest = [], 0
    for given, count in zip(groups[1:], effects[1:], strict=True):
        occurring, codes = renumbered(given)
        places += [codes + rest + at * len(occurring) for at in range(count)]
        rest += count * len(occurring)
    return Crossed(Runs.of(groups[0]), effects[0], np.array(places), rest)


def _channels(rows: Rows, layout: RandomLayout) -> tuple[list[Channel], Array]:
    assert rows.random is not None
    channels: dict[tuple[int, int], Channel] = {}
    keys = []
    for at, column in enumerate(layout.to_design.T @ rows.random[layout.column]):
        is_ones = np.abs(column - 1).max() < 1e-13
        keys.append((predictor := int(layout.predictor[at]), -1 if is_ones else at))
        channels[keys[-1]] = Channel(predictor, None if is_ones else column)
    return list(channels.values()), np.array([[a == b for b in keys] for a in channels], np.float64)
