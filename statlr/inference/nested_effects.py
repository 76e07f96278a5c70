"""Whether one fit's random effects are a special case of another's."""

import numpy as np

from statlr.arrays import Array
from statlr.data.sources import Source
from statlr.inference.group_structure import lies_within, random_columns
from statlr.matrix.linalg import triangle_of
from statlr.model_frame.groupings import Grouping, blocks_of
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.rows import Rows

# What rounding can leave of a column that others determine, as a share of its length.
_SPANNED = 1e-9


def contains_effects(larger: Recipe, smaller: Recipe, pairs: Source[tuple[Rows, Rows]]) -> bool:
    """Tell whether a block of the larger, on the same groups, spans each block of the smaller.

    Names and codings do not matter, since a block's covariance is free. `pairs` are the same rows
    as the larger and the smaller read them.
    """
    if not (smaller.random and larger.random):
        return not smaller.random

    def triangle(pair: tuple[Rows, Rows]) -> list[Array]:
        columns = np.concatenate([np.asarray(rows.random) for rows in pair])
        return [triangle_of([np.zeros((len(columns), len(columns))), columns.T])]

    def same_groups(one: Grouping, other: Grouping) -> bool:
        names = one.name, other.name
        codes = pairs.map(lambda pair: (pair[0].groupings[names[0]], pair[1].groupings[names[1]]))
        return one.count == other.count and lies_within(codes)

    def spans(large: list[int], small: list[int]) -> bool:
        columns = root[:, large + [first_small + at for at in small]]
        reduced = triangle_of([columns])[:, len(large) :]
        left, whole = (np.linalg.norm(part, axis=0) for part in (reduced[len(large) :], reduced))
        return bool((left <= _SPANNED * whole).all())

    root, first_small = triangle_of(pairs.total(triangle)), len(random_columns(larger))
    return all(
        any(
            spans(large, small) and same_groups(one, other)
            for one, large, _ in blocks_of(larger.random)
        )
        for other, small, _ in blocks_of(smaller.random)
    )
