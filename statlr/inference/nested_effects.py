"""Whether one fit's random effects are a special case of another's."""

import itertools

import numpy as np

from statlr.arrays import Array
from statlr.data.sources import Source
from statlr.inference.group_structure import lies_within, random_columns
from statlr.model_frame.groupings import Grouping
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.rows import Rows


def contains_effects(larger: Recipe, smaller: Recipe, pairs: Source[tuple[Rows, Rows]]) -> bool:
    """Tell whether each block of the smaller has its groups and columns in a block of the larger.

    Names do not matter. `pairs` are the same rows as the larger and the smaller read them.
    """
    if not (smaller.random and larger.random):
        return not smaller.random

    def differences(pair: tuple[Rows, Rows]) -> Array:
        large, small = (rows.random for rows in pair)
        assert large is not None
        assert small is not None
        return np.array([[not np.allclose(a, b, 1e-10, 0) for a in large] for b in small], np.intp)

    def same_groups(one: Grouping, other: Grouping) -> bool:
        names = one.name, other.name
        codes = pairs.map(lambda pair: (pair[0].groupings[names[0]], pair[1].groupings[names[1]]))
        return one.count == other.count and lies_within(codes)

    groupings = itertools.product(larger.random, smaller.random)
    alike = {pair for pair in groupings if same_groups(*pair)}
    is_same = (pairs.total(differences) == 0) & [
        [(one, other) in alike for one, _ in random_columns(larger)]
        for other, _ in random_columns(smaller)
    ]
    return all(
        any(is_same[np.ix_(small, large)].any(axis=1).all() for large in _blocks(larger))
        for small in _blocks(smaller)
    )


def _blocks(recipe: Recipe) -> list[list[int]]:
    """Return the places in `Rows.random` of each set of correlated columns."""
    starts = np.cumsum([0, *(len(grouping.effects) for grouping in recipe.random)])
    return [
        [start + at for at in block]
        for start, grouping in zip(starts, recipe.random, strict=False)
        for block in grouping.blocks
    ]
