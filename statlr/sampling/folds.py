"""Dividing rows into folds."""

from collections.abc import Callable, Sequence

import numpy as np

from statlr.arrays import Array
from statlr.errors import DataError, StatlrError, check_positive, checked_seed
from statlr.model_frame.rows import Rows

_MOST_DEALT_SINGLY = 10_000_000
# Gives, for a fold's number, the share of each row's weight that is in that fold.
Folds = Callable[[int], Array]


def shuffled_ranks(classes: Array, generator: np.random.Generator) -> Array:
    """Rank items at random within each class, one class after another."""
    shuffled = generator.permutation(len(classes))
    ranks = np.empty(len(classes), dtype=np.intp)
    ranks[shuffled[np.argsort(classes[shuffled], kind="stable")]] = np.arange(len(classes))
    return ranks


def _units(rows: Rows, groups: Array | None) -> tuple[Array, Callable[[Array], Array]] | None:
    """Return each unit's mean outcome, and what turns flags on units into shares of rows.

    A row that stands for several is as many units. None if those are too many to list.
    """
    frequency = rows.frequency
    if groups is not None:
        counts = rows.unweighted().each_weight
        means = np.bincount(groups, rows.y * counts) / np.bincount(groups, counts)
        return means, lambda flags: flags[groups].astype(np.float64)
    if frequency is None:
        return rows.y, lambda flags: flags.astype(np.float64)
    if frequency.sum() > _MOST_DEALT_SINGLY:
        return None
    owner = np.repeat(np.arange(len(rows)), frequency.astype(np.intp))
    return rows.y[owner], lambda flags: np.bincount(owner, flags) / frequency


def _dealt(classes: Array, count: int, seed: int) -> Array:
    _check_enough(len(classes), count)
    return shuffled_ranks(classes, np.random.default_rng(checked_seed(seed))) % count


def random_folds(
    rows: Rows, count: int, seed: int, groups: Array | None, *, stratify: bool = True
) -> Folds:
    """Deal rows, or whole groups, to folds, with each outcome spread evenly if `stratify`."""
    if (units := _units(rows, groups)) is None:
        frequency, generator = rows.each_frequency, np.random.default_rng(checked_seed(seed))
        dealt = generator.multinomial(frequency.astype(np.int64), np.full(count, 1 / count))
        return lambda fold: np.asarray(dealt[:, fold] / frequency)
    classes, spread = units
    labels = _dealt(classes * stratify, count, seed)
    return lambda fold: spread(labels == fold)


def training_sets(
    rows: Rows, count: int, seed: int, groups: Array | None, shares: Sequence[float]
) -> Callable[[int, int], Array]:
    """Return what gives, for a share's number and one of `random_folds`, that much of the others."""
    if (units := _units(rows, groups)) is None:
        folds, frequency = random_folds(rows, count, seed, groups), rows.each_frequency

        def thinned(size: int, fold: int) -> Array:
            others = np.round((1 - folds(fold)) * frequency).astype(np.int64)
            generator = np.random.default_rng([seed, size, fold])
            return np.asarray(generator.binomial(others, shares[size]) / frequency)

        return thinned
    classes, spread = units
    labels, steps = _dealt(classes, count, seed), min(100, len(classes))
    # A hundred small folds, of which each training set takes so many, well apart.
    slices, order = _dealt(classes, steps, seed + 1), np.arange(steps) * (37 if steps % 37 else 1)
    taken = [np.isin(slices, order[: max(round(share * steps), 1)] % steps) for share in shares]
    return lambda size, fold: spread(taken[size] & (labels != fold))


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
