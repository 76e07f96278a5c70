"""Dividing rows into folds."""

from collections.abc import Callable

import numpy as np

from statlr.arrays import Array
from statlr.design.rows import Rows
from statlr.errors import (
    DataError,
    StatlrError,
    check_positive,
    checked_seed,
)

_MOST_DEALT_SINGLY = 10_000_000
# Gives, for a fold's number, the share of each row's weight that is in that fold.
Folds = Callable[[int], Array]


def shuffled_ranks(classes: Array, generator: np.random.Generator) -> Array:
    """Rank items at random within each class, one class after another."""
    shuffled = generator.permutation(len(classes))
    ranks = np.empty(len(classes), dtype=np.intp)
    ranks[shuffled[np.argsort(classes[shuffled], kind="stable")]] = np.arange(len(classes))
    return ranks


def random_folds(
    rows: Rows, count: int, seed: int, groups: Array | None, *, stratify: bool = True
) -> Folds:
    """Deal rows, or whole groups, to folds, with each outcome spread evenly if `stratify`."""
    generator = np.random.default_rng(checked_seed(seed))
    if groups is None and (frequency := rows.frequency) is not None:
        # A row that stands for several is dealt out as they would be.
        if frequency.sum() > _MOST_DEALT_SINGLY:
            dealt = generator.multinomial(frequency.astype(np.int64), np.full(count, 1 / count))
            return lambda fold: np.asarray(dealt[:, fold] / frequency)
        owner = np.repeat(np.arange(len(rows)), frequency.astype(np.intp))
        _check_enough(len(owner), count)
        dealt = shuffled_ranks(rows.y[owner] * stratify, generator) % count
        return lambda fold: np.asarray(np.bincount(owner, dealt == fold) / frequency)
    shares = rows.y if groups is None else np.bincount(groups, rows.y) / np.bincount(groups)
    _check_enough(len(shares), count)
    labels = shuffled_ranks(shares * stratify, generator) % count
    return labelled_folds(labels if groups is None else labels[groups])


def labelled_folds(labels: Array) -> Folds:
    return lambda fold: np.asarray(labels == fold, dtype=np.float64)


def _check_enough(units: int, count: int) -> None:
    if units < count:
        raise DataError(
            f"{count} folds need at least {count} rows or groups, and there are {units}."
        )


def check_fold_count(count: int) -> None:
    check_positive("folds", count, whole=True)
    if count < 2:
        raise StatlrError("Cross-validation needs at least two folds.")
