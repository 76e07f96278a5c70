"""A few thousand rows of the design, small enough to stay in the cache while they are used.

A block works in the wide basis: its dense columns, then one indicator for every level of each
coded factor. `Matrix` maps results from that basis to the design's columns.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.caching import cached_property

WIDE = 64


class Indicators(NamedTuple):
    """One indicator column per level, each times `multiplier`, kept as codes."""

    codes: Array
    levels: int
    multiplier: Array | None = None

    def scaled(self, values: Array) -> Array:
        return values if self.multiplier is None else values * self.multiplier

    def sums(self, values: Array) -> Array:
        return np.bincount(self.codes, self.scaled(values), self.levels)

    def cross(self, other: "Indicators", weights: Array) -> Array:
        cells = np.multiply(self.codes, other.levels)
        cells += other.codes
        table = np.bincount(cells, self.scaled(other.scaled(weights)), self.levels * other.levels)
        return table.reshape(self.levels, other.levels)

    def cross_dense(self, by_row: Array, weights: Array) -> Array:
        pointers = np.arange(len(self.codes) + 1)
        entries = (self.scaled(weights), self.codes, pointers)
        return np.asarray(
            scipy.sparse.csc_array(entries, shape=(self.levels, len(self.codes))) @ by_row
        )


class Uncentred(NamedTuple):
    """Dense columns read where they lie: an intercept, then `columns` less their `centre`."""

    columns: Array
    centre: Array

    def times(self, coefficients: Array) -> Array:
        result: Array = coefficients[:, 1:] @ self.columns
        result += (coefficients[:, 0] - coefficients[:, 1:] @ self.centre)[:, None]
        return result

    def transposed_times(self, values: Array) -> Array:
        totals = values.sum(axis=1, keepdims=True)
        return np.hstack([totals, values @ self.columns.T - totals * self.centre])

    def filled(self) -> Array:
        dense = np.empty((len(self.columns) + 1, self.columns.shape[1]))
        dense[0] = 1
        np.subtract(self.columns, self.centre[:, None], out=dense[1:])
        return dense


@dataclass(eq=False)
class Block:
    source: Array | Uncentred
    coded: list[Indicators]
    spans: list[slice]  # where the dense part, then each coded part, lies in the wide basis

    @cached_property
    def dense(self) -> Array:
        """Columns by rows."""
        return self.source.filled() if isinstance(self.source, Uncentred) else self.source

    @cached_property
    def by_row(self) -> Array:
        return np.ascontiguousarray(self.dense.T)

    def times(self, coefficients: Array) -> Array:
        """Return Zb for each row b of `coefficients`."""
        own = coefficients[:, self.spans[0]]
        result: Array = (
            self.source.times(own) if isinstance(self.source, Uncentred) else own @ self.source
        )
        for part, span in zip(self.coded, self.spans[1:], strict=True):
            result += part.scaled(coefficients[:, span].take(part.codes, axis=1))
        return result

    def transposed_times(self, values: Array) -> Array:
        """Return Z'v for each row v of `values`."""
        if isinstance(self.source, Uncentred):
            dense = self.source.transposed_times(values)
        else:
            # `dot` frees the interpreter lock where `matmul` does not, but copies a strided matrix.
            dense = (np.dot if self.source.flags.c_contiguous else np.matmul)(values, self.source.T)
        if not self.coded:
            return dense
        return np.hstack([dense, *([part.sums(row) for row in values] for part in self.coded)])

    def squares(self, weights: Array) -> Array:
        """Return the diagonal of Z'WZ."""
        coded = (part.sums(part.scaled(weights)) for part in self.coded)
        return np.concatenate([np.einsum("jn,jn,n->j", self.dense, self.dense, weights), *coded])

    def gram(self, weights: Array) -> tuple[Array, ...]:
        """Return the distinct pieces of Z'WZ, in the order that `assemble_gram` reads them."""
        pieces = [self._dense_gram(weights)]
        for part in self.coded:
            pieces += [part.sums(part.scaled(weights)), part.cross_dense(self.by_row, weights)]
        pieces += [a.cross(b, weights) for a, b in itertools.combinations(self.coded, 2)]
        return tuple(pieces)

    def _dense_gram(self, weights: Array) -> Array:
        # A matrix times its own transpose takes half the work, but needs weights of one sign.
        sign = 1 if weights.min(initial=0) >= 0 else -1 if weights.max() <= 0 else 0
        if not sign:
            return np.asarray((self.dense * weights) @ self.dense.T)
        if isinstance(self.source, Uncentred) and len(self.source.columns) > WIDE:
            # Two copies of a wide block would not fit in the cache together.
            rooted = self.source.filled()
            rooted *= np.sqrt(np.abs(weights))
        else:
            rooted = self.dense * np.sqrt(np.abs(weights))
        return np.asarray(sign * np.dot(rooted, rooted.T))

    def grouped(self, groups: Indicators, weights: Array) -> Array:
        """Return the weighted sum of Z's rows within each group."""
        coded = (groups.cross(part, weights) for part in self.coded)
        return np.hstack([groups.cross_dense(self.by_row, weights), *coded])

    def quadratic(self, form: Array) -> Array:
        """Return z'Vz for each row z, where V is symmetric."""
        dense = self.spans[0]
        result: Array = np.einsum("jn,jn->n", form[dense, dense] @ self.dense, self.dense)
        parts = list(zip(self.coded, self.spans[1:], strict=True))
        for part, span in parts:
            mixed = np.einsum("nj,nj->n", form[span, dense].take(part.codes, axis=0), self.by_row)
            result += part.scaled(2 * mixed + part.scaled(form.diagonal()[span].take(part.codes)))
        for (a, a_span), (b, b_span) in itertools.combinations(parts, 2):
            result += 2 * a.scaled(b.scaled(form[a_span, b_span][a.codes, b.codes]))
        return result


def assemble_gram(pieces: tuple[Array, ...], spans: list[slice]) -> Array:
    """Lay the pieces from `Block.gram` out as one symmetric matrix."""
    if len(spans) == 1:
        return pieces[0]
    gram = np.zeros((spans[-1].stop, spans[-1].stop))
    remaining = iter(pieces)
    dense, *coded = spans
    gram[dense, dense] = next(remaining)
    for span in coded:
        np.fill_diagonal(gram[span, span], next(remaining))
        gram[span, dense] = next(remaining)
        gram[dense, span] = gram[span, dense].T
    for a, b in itertools.combinations(coded, 2):
        gram[a, b] = next(remaining)
        gram[b, a] = gram[a, b].T
    return gram
