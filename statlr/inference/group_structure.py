"""How the groupings of a fit lie within each other, and what their effects multiply."""

import itertools
from typing import NamedTuple

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array, parents
from statlr.caching import remembered
from statlr.data.sources import Source
from statlr.model_frame.groupings import Grouping
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.rows import Rows


class GroupStructure(NamedTuple):
    # Groupings by groupings: whether rows that share a group of the first share one of the second.
    within: Array
    # The mean products of the columns of `Rows.random`.
    products: Array


def random_columns(recipe: Recipe) -> list[tuple[Grouping, str]]:
    """Return the grouping and name of each column of `Rows.random`."""
    return [(grouping, term) for grouping in recipe.random for term in grouping.effects]


def lies_within(codes: Source[tuple[Array, Array]]) -> bool:
    """Tell whether the first code of each row determines its second."""

    def pairs(piece: tuple[Array, Array]) -> tuple[int, list[Array]]:
        if (parent := parents(*piece)) is None:
            return 1, []
        return 0, [np.array([present := np.flatnonzero(np.bincount(piece[0])), parent[present]])]

    conflicts, found = codes.total(pairs)
    return not conflicts and parents(*np.hstack(found)) is not None


@remembered
def group_structure(analysis: Analysis) -> GroupStructure:
    if (stored := analysis.stored.group_structure) is not None:
        return GroupStructure(*map(np.asarray, stored))
    sample, purpose = analysis.sample, "An intraclass correlation"

    def is_within(inner: Grouping, outer: Grouping) -> bool:
        if set(outer.columns) <= set(inner.columns):
            return True
        names = inner.name, outer.name
        codes = sample.frames(purpose).map(
            lambda frame: (frame.rows.groupings[names[0]], frame.rows.groupings[names[1]])
        )
        return inner.count >= outer.count and lies_within(codes)

    def products(rows: Rows) -> Array:
        assert rows.random is not None
        return np.asarray(rows.random * rows.each_weight @ rows.random.T)

    groupings = analysis.recipe.random
    within = list(itertools.starmap(is_within, itertools.product(groupings, repeat=2)))
    means = sample.total(products, purpose) / sample.outcome_totals.sum()
    return GroupStructure(np.reshape(within, (len(groupings), -1)), means)
