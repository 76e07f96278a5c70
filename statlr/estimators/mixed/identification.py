"""Whether the data can tell the variances of the random effects, and a basis in which to seek them."""

import itertools
from collections.abc import Sequence

import numpy as np

from statlr.arrays import Array
from statlr.data.sources import Source
from statlr.errors import DataError, listing
from statlr.formula.design import INTERCEPT
from statlr.matrix.linalg import triangle_of
from statlr.model_frame.groupings import Grouping, blocks_of
from statlr.model_frame.rows import Rows

_ALIASED = 1e-9


def orthonormalising(groupings: Sequence[Grouping], data: Source[Rows], weight: float) -> Array:
    """Return the map to the design's effects from those of orthonormal columns, block by block.

    The search then has no units, and a slope's origin cannot make it ill conditioned.
    """
    blocks = blocks_of(groupings)
    to_design = np.eye(sum(len(places) for _, places, _ in blocks))
    for grouping, places, names in blocks:
        if names == [INTERCEPT]:
            continue

        def triangle(rows: Rows, places: list[int] = places) -> list[Array]:
            columns = np.asarray(rows.random)[places] * np.sqrt(rows.each_weight / weight)
            return [triangle_of([np.zeros((len(places), len(places))), columns.T])]

        root = triangle_of(data.total(triangle))
        is_aliased = np.abs(root.diagonal()) <= _ALIASED * np.linalg.norm(root, axis=0)
        if is_aliased.any():
            raise DataError(
                f"The effect of {names[int(is_aliased.argmax())]!r} cannot vary over "
                f"{grouping.name!r}: in these rows it is constant, or determined by the effects "
                "before it. Remove it from the random term."
            )
        to_design[np.ix_(places, places)] = np.linalg.inv(root * np.sign(root.diagonal())[:, None])
    return to_design


def check_outcomes_vary(groupings: Sequence[Grouping], data: Source[Rows]) -> None:
    def varies(rows: Rows) -> Array:
        if rows.trials is not None and ((rows.y > 0) & (rows.y < 1)).any():
            return np.ones(len(groupings))
        return np.array([_varies_within(rows.y, rows.groupings[g.name]) for g in groupings], float)

    for grouping, count in zip(groupings, data.total(varies), strict=True):
        if not count:
            raise DataError(
                f"The outcome never varies within a group of {grouping.name!r}, so the variance "
                "between its groups has no finite estimate. If each group has one row or one "
                "outcome, keep one row of each and leave the random term out."
            )


def _varies_within(y: Array, codes: Array) -> bool:
    of_group = np.zeros(int(codes.max(initial=0)) + 1, y.dtype)
    of_group[codes] = y
    return not np.array_equal(of_group.take(codes), y)


def check_distinct_variances(
    groupings: Sequence[Grouping], data: Source[Rows], to_design: Array
) -> None:
    """Refuse variances and covariances of which two sets give all rows the same covariance.

    Each adds its own matrix V to that covariance. The V are linearly independent if and only if
    the values of w'Vw are, over a few arbitrary vectors w.
    """
    entries = [
        (grouping.name, *pair)
        for grouping, places, _ in blocks_of(groupings)
        for pair in itertools.combinations_with_replacement(places, 2)
    ]
    if len(entries) == 1:
        return
    names = [grouping.name for grouping in groupings for _ in grouping.effects]

    def forms(rows: Rows) -> Array:
        generator, columns, found = (
            np.random.default_rng(0),
            to_design.T @ np.asarray(rows.random),
            [],
        )
        for _ in range(len(entries) + 2):
            probe = generator.random(len(rows)) - 0.5
            sums = [
                np.bincount(rows.groupings[name], column * probe)
                for name, column in zip(names, columns, strict=True)
            ]
            found.append([sums[first] @ sums[second] for _, first, second in entries])
        return np.array(found)

    values = data.total(forms)
    _, sizes, directions = np.linalg.svd(values / np.linalg.norm(values, axis=0).max())
    if sizes[-1] < 1e-12:
        involved = (
            entry[0] for entry, x in zip(entries, directions[-1], strict=True) if abs(x) > 1e-4
        )
        raise DataError(
            f"The variances over {listing(dict.fromkeys(involved))} cannot be told apart. That "
            "happens when two groupings make the same groups, or a random slope is on a variable "
            "that never changes within a group. Remove one of those effects."
        )


def check_despite_separation(groupings: Sequence[Grouping], open_rows: Source[Rows]) -> None:
    """`open_rows` are those whose outcome is still uncertain at the limit. No others tell a variance."""
    try:
        check_outcomes_vary(groupings, open_rows)
        check_distinct_variances(groupings, open_rows, orthonormalising(groupings, open_rows, 1))
    except DataError as error:
        raise DataError(
            "Separation: the fixed terms predict some outcomes perfectly, and the other rows cannot "
            "determine the variances of the random effects. Fit without the random terms to see "
            "which coefficients are infinite. Then merge those levels or drop those terms, or use "
            "fewer random effects."
        ) from error
