"""Whether two fits used the same rows, whatever their order, storage or partitions.

Where the models' columns hold the same values, the fits are comparable by that alone. Where a column
was edited between the fits, or the frames share too few, the rows' labels and other columns decide.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.columns import Column, Label, read_column
from statlr.data.frames import needs_all_rows
from statlr.data.sources import Source
from statlr.errors import DataError, StatlrError
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.rows import Rows
from statlr.model_frame.sample import Sample

_MOST_WITNESSES = 20


class Match(NamedTuple):
    """What identifies the rows of two fits, and which of their columns changed between them."""

    columns: tuple[str, ...]
    by_label: bool = False
    edited: tuple[str, ...] = ()

    def hashes(self, frame: ModelFrame) -> Array:
        index = frame.table.index
        levels = map(index.get_level_values, range(index.nlevels) if self.by_label else ())
        labels = (read_column(pd.Series(level), "index") for level in levels)
        columns = itertools.chain((_column(frame, name) for name in self.columns), labels)
        return functools.reduce(_mixed, map(_hashed, columns), np.ones(len(index), np.uint64))

    def in_order_of(self, first: ModelFrame, second: ModelFrame) -> ModelFrame:
        """Return the second model frame with its rows where the first has them."""

        def keys(frame: ModelFrame) -> tuple[Array, Array, Array]:
            rows, hashes = frame.rows, self.hashes(frame)
            # Outcomes are ranked by their rows, since which is the event may differ.
            rank = np.argsort(np.argsort(_digest(frame, hashes)))
            outcome = rank[rows.y] if rows.trials is None else rows.y * (rank[1] - rank[0])
            return rows.each_weight, outcome, hashes

        one, other = keys(first), keys(second)
        if all(map(np.array_equal, one, other)):
            return second
        return second.take(np.lexsort(other)[np.argsort(np.lexsort(one))])

    def paired_rows(self, first: Sample, second: Sample) -> Source[tuple[Rows, Rows]]:
        """Return the first fit's rows, each piece beside the same rows as the second reads them."""
        recipe, columns = second.recipe, second.recipe.predictor_columns
        one, other = (sample.frames(extra=self.columns) for sample in (first, second))
        purpose = "Comparing fits whose columns differ"
        is_whole = one.in_memory and other.in_memory
        if not (is_whole or self.edited) and {*columns} <= {*self.columns}:
            # The partitions need not line up, since one frame has all that both models read.
            return one.map(
                lambda frame: (frame.rows, recipe.predictors(frame.with_columns(columns).table))
            )

        def aligned(frames: tuple[ModelFrame, ...]) -> tuple[Rows, Rows]:
            rows = {np.sort(self.hashes(frame)).tobytes() for frame in frames if not is_whole}
            if len(frames) < 2 or len(rows) > 1:
                raise needs_all_rows(purpose)
            return frames[0].rows, self.in_order_of(*frames).rows

        return one.beside(other, purpose).map(aligned)


def _column(frame: ModelFrame, name: str) -> Column:
    return frame.with_columns([name]).table[name]


def _hashed(column: Column) -> Array:
    """Hash each value by what it means, not by how it is stored."""

    def of_numbers(values: Array | Sequence[Label]) -> Array:
        return pd.util.hash_array(np.asarray(values, dtype=np.float64) + 0.0)

    if column.kind == "number":
        hashes = of_numbers(column.values)
    else:
        coded = column.coded()
        is_text = any(isinstance(level, str) for level in coded.levels)
        texts = np.array(list(map(str, coded.levels)), dtype=object)
        levels = pd.util.hash_array(texts) if is_text else of_numbers(coded.levels)
        hashes = np.append(levels, np.uint64(0))[coded.values]
    return hashes if column.missing is None else np.where(column.missing, np.uint64(1), hashes)


def _mixed(hashes: Array, more: Array) -> Array:
    return pd.util.hash_array(hashes * np.uint64(1_000_003) + more)


def _digest(frame: ModelFrame, hashes: Array, outcomes: int = 2) -> Array:
    """Sum each outcome's weights, each times a number near zero that its row's hash decides."""
    rows = frame.rows
    terms = rows.each_weight * (hashes / 2.0**64 - 0.5)
    if rows.trials is not None:
        return np.array([terms @ (1 - rows.y), terms @ rows.y])
    return np.bincount(rows.y, terms, outcomes)


def _agree(one: Array, other: Array, rows: int) -> bool:
    """Compare sums by outcome, to the rounding that another order or scale of weights brings."""
    slack = 1e-12 * (np.sqrt(rows) + np.abs(one).max())
    return one.shape == other.shape and np.allclose(np.sort(one), np.sort(other), 0, 1e3 * slack)


def _holds(
    fits: Sequence[Sample], hashes: Callable[[ModelFrame], Array], names: Sequence[str] = ()
) -> bool:
    """Tell whether the same outcomes and weights go with the same hashes in both fits."""

    def digest(fit: Sample) -> Array:
        outcomes, frames = len(fit.outcome_totals), fit.frames(extra=names)
        return frames.total(lambda frame: _digest(frame, hashes(frame), outcomes))

    return _agree(digest(fits[0]), digest(fits[1]), fits[0].accounting.used)


def _have_same_totals(first: Sample, second: Sample) -> bool:
    rows, fits = first.accounting.used, (first, second)
    sizes = {(s.accounting.used, s.totals.observations, s.recipe.roles.matched_sets) for s in fits}
    is_alike = len(sizes) == 1 and np.allclose(first.totals, second.totals, rtol=1e-9)
    return is_alike and _agree(first.outcome_totals, second.outcome_totals, rows)


def matched(first: Sample, second: Sample) -> Match | None:
    """Return what shows that two fits share their rows, outcomes and weights, or None."""
    fits = (first, second)
    left, right = (fit.data_for("Comparing fits").source.names for fit in fits)
    if not _have_same_totals(first, second):
        return None
    common = [name for name in left if left.count(name) == right.count(name) == 1]
    needed = [{*fit.recipe.predictor_columns, *fit.recipe.roles.cluster} for fit in fits]
    shared = tuple(name for name in common if name in needed[0] | needed[1])
    # Rows that agree in all that one model reads give that model the same likelihood.
    is_enough = any(columns <= set(shared) and (shared or not any(needed)) for columns in needed)
    match = Match(shared, by_label=not is_enough)
    if _holds(fits, match.hashes, shared):
        return match
    # Labels may repeat, so frames of one length must also have lost rows in the same places.
    lose_alike = first.accounting.given == second.accounting.given > first.accounting.used
    if not _holds(fits, Match((), True).hashes) or (
        lose_alike and not _holds(fits, lambda frame: pd.util.hash_array(frame.places))
    ):
        return None
    others = [name for name in common if name not in shared][:_MOST_WITNESSES]
    return _despite_edits(fits, shared, others)


def _despite_edits(
    fits: Sequence[Sample], shared: Sequence[str], others: Sequence[str]
) -> Match | None:
    """Tell an edited column from other rows under the same labels, as after `reset_index`.

    The rows are the same if the columns were only rescaled or relabelled, or if those that did not
    change are enough to tell most rows apart.
    """
    names, rows = [*shared, *others], fits[0].accounting.used

    def digests(frame: ModelFrame) -> dict[str, Array]:
        labels, found = Match((), True).hashes(frame), {}
        for name in names:
            # A column that no model uses may hold anything.
            with contextlib.suppress(DataError):
                column = _column(frame, name)
                both = _hashed(column), _pattern(column)
                found[name] = np.array([_digest(frame, _mixed(labels, h)).sum() for h in both])
        return found

    one, other = (fit.frames(extra=names).total(digests) for fit in fits)
    readable = [name for name in one if name in other]
    kept = tuple(name for name in readable if _agree(one[name][:1], other[name][:1], rows))
    recoded = [name for name in readable if _agree(one[name][1:], other[name][1:], rows)]
    changed = set(shared) - {*kept, *recoded}
    if changed:
        frames = fits[0].frames(extra=kept)
        distinct = frames.total(lambda frame: len(pd.unique(Match(kept).hashes(frame))))
        if 2 * distinct <= rows or fits[0].recipe.roles.matched_sets in changed:
            return None
    edited = tuple(name for name in shared if name not in kept)
    return Match(tuple(name for name in shared if name in kept), True, edited)


def _pattern(column: Column) -> Array:
    """Return what recoding leaves alone: which rows share a value or, with few ties, their ranks."""
    coded = column.coded()
    has_ties = 2 * len(coded.levels) <= len(coded.values)
    return np.asarray(pd.factorize(coded.values)[0] if has_ties else coded.values).astype(np.uint64)


def check_same_rows(first: Sample, second: Sample) -> Match:
    """Refuse fits whose outcomes, weights or rows differ."""
    if (match := matched(first, second)) is None:
        raise StatlrError(
            f"These fits use different rows, outcomes or weights ({first.totals.observations:,} and "
            f"{second.totals.observations:,} observations), or different values in a column, so they "
            "cannot be compared. Fit the larger model first and reach the smaller with update(), "
            "which keeps its rows."
        )
    return match


def data_sets(samples: Sequence[Sample]) -> list[int]:
    """Number the fits so that those with the same rows, outcomes and weights share a number.

    A stored model holds no rows, and is judged by its totals.
    """

    def agree(one: Sample, other: Sample) -> bool:
        if one.data is None or other.data is None:
            return _have_same_totals(one, other)
        return matched(one, other) is not None

    sets: dict[int, list[Sample]] = {}
    numbers = []
    for sample in samples:
        # One with rows speaks for its set, since a stored one agrees with more than it should.
        witnesses = (min(fits, key=lambda fit: fit.data is None) for fits in sets.values())
        number = next((at for at, fit in enumerate(witnesses) if agree(fit, sample)), len(sets))
        sets.setdefault(number, []).append(sample)
        numbers.append(number)
    return numbers
