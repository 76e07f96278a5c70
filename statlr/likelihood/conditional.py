"""The conditional model for matched sets: each one's own intercept is conditioned away."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statlr.arrays import Array, renumbered
from statlr.errors import DataError
from statlr.families.base import FAR, TIE, push_out
from statlr.families.conditional import ABSENT, EventChances, choose, covariance_roots, within_reach
from statlr.likelihood.model import Model, distinct_constraints
from statlr.matrix.basis import robust_scales
from statlr.matrix.linalg import Symmetric, triangle_of
from statlr.matrix.matrix import Matrix
from statlr.model_frame.rows import MATCHED_SETS, Rows
from statlr.parallel import THREADED_ROWS, add_all, gather
from statlr.solvers.objective import NOTHING, Derivatives

# A set's rows times its events, or its non-events if they are fewer.
MOST_SET_STATES = 25_000_000
_VALUES_AT_ONCE = 2**18
# In spreads from a column's middle.
_WILD = 100


class _Batch(NamedTuple):
    """Sets of about one size. Where events are the majority, non-events are chosen instead."""

    members: Array  # rows by sets; -1 pads
    chosen: Array
    sign: Array
    weights: Array


class _MatchedSets(NamedTuple):
    codes: Array
    frequency: Array
    batches: list[_Batch]


def _grouped(rows: Rows) -> _MatchedSets:
    if "sets" not in rows.derived:
        rows.derived["sets"] = _batched(rows)
    sets: _MatchedSets = rows.derived["sets"]
    return sets


def matched_sets(rows: Rows) -> Array:
    """Return each row's matched set, numbering those that occur from zero."""
    return renumbered(np.asarray(rows.groupings[MATCHED_SETS], dtype=np.intp))[1]


def _batched(rows: Rows) -> _MatchedSets:
    codes = matched_sets(rows)
    frequency = rows.each_frequency
    sizes = np.bincount(codes, frequency).astype(np.int64)
    events = np.bincount(codes, frequency * rows.y).astype(np.int64)
    counts = np.maximum(np.minimum(events, sizes - events), 1)
    largest = int(np.argmax(sizes * counts.astype(np.float64)))
    if float(sizes[largest]) * counts[largest] > MOST_SET_STATES:
        raise DataError(
            f"A stratum has {sizes[largest]:,} rows and {events[largest]:,} events; rows times "
            f"events may be at most {MOST_SET_STATES:,}. With strata that large, logit with "
            "the stratum as a factor gives all but the same answer."
        )
    order = np.argsort(codes, kind="stable")
    repeated = np.repeat(order, frequency[order].astype(np.intp))
    starts = np.cumsum(sizes) - sizes
    weights = np.bincount(codes, rows.weights) / sizes
    shape = np.ceil(np.log(sizes) / np.log(1.25)) * 64 + np.ceil(np.log2(counts))
    batches = []
    for kind in np.unique(shape):
        alike = np.flatnonzero(shape == kind)
        length = int(sizes[alike].max()) + rows.matrix.width
        values = len(alike) * int(counts[alike].max()) * length
        for sets in np.array_split(alike, min(values // _VALUES_AT_ONCE + 1, len(alike))):
            place = np.arange(sizes[sets].max())[:, None]
            members = repeated.take(starts[sets] + place, mode="clip")
            members[place >= sizes[sets]] = -1
            sign = np.where(2 * events[sets] > sizes[sets], -1, 1)
            batches.append(_Batch(members, counts[sets], sign, weights[sets]))
    return _MatchedSets(codes, frequency, batches)


def _extreme(values: Array, codes: Array, count: int) -> Array:
    """Return each set's largest value."""
    largest = np.full(count, -np.inf)
    np.maximum.at(largest, codes, values)
    return largest


def _cross_products(roots: Iterator[Array]) -> Array:
    return np.asarray(sum(root.T @ root for root in roots))


def _from_origins(rows: Rows, values: Array, wildness: Array) -> Array:
    """Subtract, in place, the values of each set's least wild row."""
    codes = matched_sets(rows)
    count = int(codes.max(initial=-1)) + 1
    tamest = np.flatnonzero(-wildness == _extreme(-wildness, codes, count)[codes])
    first = np.full(count, len(codes))
    np.minimum.at(first, codes[tamest], tamest)
    origin = first.take(codes)

    def shift(column: Array) -> None:
        column -= column.take(origin)

    gather(shift, list(values), threaded=len(rows) > THREADED_ROWS)
    return values


@dataclass(frozen=True, eq=False)
class ConditionalModel(Model):
    uses_intercept = False
    rows_independent = False

    def prepare(self, rows: Rows) -> Rows:
        """Measure from a row of each set, so that what is constant within is exactly zero."""
        columns, (centre, scale) = rows.matrix.to_columns(), robust_scales(rows.matrix, True)
        # A wild row as the origin would cost the others their digits.
        wildness = np.zeros(len(rows))
        for column, middle, spread in zip(columns, centre, scale, strict=True):
            reach = max(column.max(initial=middle) - middle, middle - column.min(initial=middle))
            if reach > _WILD * spread:
                wildness += np.abs(column - middle) / spread
        return rows.with_matrix(Matrix.from_columns(_from_origins(rows, columns, wildness)))

    def identified(self, rows: Rows, eta: Array) -> Array:
        return _from_origins(rows, eta, np.zeros(len(rows)))

    def links(self, rows: Rows, theta: Array, reported: Array) -> Array:
        """Return x'b less its mean in the set."""
        codes, eta = matched_sets(rows), super().links(rows, theta, reported)
        totals = np.bincount(codes, eta[0] * rows.each_frequency)
        return np.asarray(eta - (totals / np.bincount(codes, rows.frequency))[codes])

    def _plain_predictor(self, rows: Rows, theta: Array) -> Array:
        return np.asarray(self.with_direction(None).linear_predictors(rows, theta)[0])

    def _drift(self, rows: Rows, direction: Array) -> Array:
        return np.asarray(rows.matrix.times(direction[None])[0])

    def probabilities(self, rows: Rows, theta: Array) -> Array:
        """Return each row's chance of being its set's event, were there exactly one."""
        codes, eta = matched_sets(rows), self._plain_predictor(rows, theta)
        count = int(codes.max()) + 1
        if self.direction is not None:
            drift = self._drift(rows, self.direction)
            eta[drift < _extreme(drift, codes, count)[codes] - TIE] = -FAR
        odds = np.exp(eta - _extreme(eta, codes, count)[codes])
        chance = odds / np.bincount(codes, odds * rows.each_frequency)[codes]
        return np.array([1 - chance, chance])

    def _past_the_boundary(self, rows: Rows, direction: Array) -> Array:
        """Return how far each row drifts from midway between its set's events and others."""
        codes, drift = _grouped(rows).codes, self._drift(rows, direction)
        count, is_event = int(codes.max()) + 1, rows.y > 0
        lowest_event = -_extreme(-drift[is_event], codes[is_event], count)
        highest_other = _extreme(drift[~is_event], codes[~is_event], count)
        return np.asarray(drift - (lowest_event + highest_other)[codes] / 2)

    def separated_rows(self, rows: Rows) -> Array:
        assert self.direction is not None
        return np.asarray(np.abs(self._past_the_boundary(rows, self.direction)) > TIE)

    def _sweep(
        self,
        rows: Rows,
        theta: Array,
        order: int,
        reduce: Callable[[Iterator[Array]], Any] = _cross_products,
    ) -> tuple[float, Array, Any]:
        """Return the log-likelihood, each row's chance given its set's total, and the information.

        The last is the sum over batches of what `reduce` makes of their roots.
        """
        sets, eta = _grouped(rows), self._plain_predictor(rows, theta)
        if self.direction is not None:
            drift = self._past_the_boundary(rows, self.direction)
            # Rows that drift must pass all those that stay, however far out these are.
            eta = push_out(eta, drift, 2 * np.abs(eta).max() + FAR)
        is_far = np.abs(eta).max(initial=0) > FAR
        if order == 2 and "by_row" not in rows.derived:
            rows.derived["by_row"] = np.ascontiguousarray(rows.matrix.to_columns().T)

        def visit(batch: _Batch) -> tuple[float, list[tuple[Array, Array]], Any]:
            present = batch.members >= 0
            signed = np.where(present, batch.sign * eta.take(batch.members), ABSENT)
            is_chosen = present & ((rows.y.take(batch.members) > 0) == (batch.sign > 0))
            loglik, excess = 0.0, NOTHING
            if is_far:
                signed, excess = within_reach(signed, batch.chosen)
                loglik -= np.abs(excess * (is_chosen != (excess > 0))).sum(axis=0) @ batch.weights
            choice: EventChances = choose(signed, batch.chosen, order)
            loglik += float(((signed * is_chosen).sum(axis=0) - choice.log_total) @ batch.weights)
            if not order:
                return loglik, [], None
            chance = np.where(batch.sign > 0, choice.inclusion, 1 - choice.inclusion).clip(0, 1)
            x = rows.derived["by_row"].take(batch.members, axis=0) if order == 2 else None
            if is_far:
                # A sure row adds nothing, and its values could swamp the others' in the sums.
                chance = np.where(excess == 0, chance, chance.round())
                x = None if x is None else x * (excess == 0)[..., None]
            information = None if x is None else reduce(covariance_roots(x, choice, batch.weights))
            return loglik, [(batch.members[present], chance[present])], information

        by_batch = gather(visit, sets.batches, threaded=len(rows) > THREADED_ROWS)
        loglik, found, information = add_all(by_batch)
        if not order:
            return loglik, NOTHING, None
        members, chances = map(np.concatenate, zip(*found, strict=True))
        return loglik, np.bincount(members, chances) / sets.frequency, information

    def information_root(self, rows: Rows, theta: Array) -> Array:
        return triangle_of(self._sweep(rows, theta, 2, lambda roots: [triangle_of(roots)])[2])

    def evaluate(self, rows: Rows, theta: Array, order: int) -> Derivatives:
        loglik, chance, information = self._sweep(rows, theta, order)
        if not order:
            return Derivatives(loglik)
        score = rows.matrix.transposed_times(_residual(rows, chance))[0]
        return Derivatives(loglik, score, None if information is None else Symmetric(information))

    def fitted(self, rows: Rows, theta: Array) -> Array:
        chance = self._sweep(rows, theta, 1)[1]
        return np.array([1 - chance, chance])

    def row_scores(self, rows: Rows, theta: Array) -> Array:
        """These mean something only when added over a set."""
        return _residual(rows, self._sweep(rows, theta, 1)[1])

    def constraints(self, rows: Rows, directions: Array, tie: float = TIE) -> Array:
        """Each event must not fall behind any non-event of its set."""
        codes, moved = _grouped(rows).codes, rows.matrix.times(directions).T
        # Rows that are alike give the same constraints.
        distinct = np.unique(np.column_stack([codes, rows.y, moved]), axis=0)
        events, others = distinct[distinct[:, 1] > 0], distinct[distinct[:, 1] == 0]
        first = np.searchsorted(others[:, 0], events[:, 0], side="left")
        last = np.searchsorted(others[:, 0], events[:, 0], side="right")
        pairs = np.repeat(np.arange(len(events)), last - first)
        rival = np.arange(len(pairs)) - np.repeat(np.cumsum(last - first) - last, last - first)
        return distinct_constraints(events[pairs, 2:] - others[rival, 2:], tie)


def _residual(rows: Rows, chance: Array) -> Array:
    return np.asarray((rows.y - chance) * rows.each_weight)[None]
