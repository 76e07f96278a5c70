"""Some rows of the design in its wide basis, few enough to stay in the cache while they are used."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.caching import cached_property

GRAMS_AT_ONCE, _MOST_PRODUCTS = 16, 2**22
# So many scaled values are still in the cache when they are multiplied.
_CACHED_VALUES = 2**17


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
        indicators = scipy.sparse.csc_array(entries, shape=(self.levels, len(self.codes)))
        return np.asarray(indicators @ by_row)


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

    def filled(self, rows: slice = slice(None)) -> Array:
        dense = np.empty((len(self.columns) + 1, self.columns[:, rows].shape[1]))
        dense[0] = 1
        np.subtract(self.columns[:, rows], self.centre[:, None], out=dense[1:])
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
    def _by_row(self) -> Array:
        """The source as rows by columns, which is how a sparse matrix multiplies it."""
        source = self.source
        return np.ascontiguousarray((source.columns if isinstance(source, Uncentred) else source).T)

    def times(self, coefficients: Array) -> Array:
        """Return Zb for each row b of `coefficients`."""
        of_dense = coefficients[:, self.spans[0]]
        result: Array = (
            self.source.times(of_dense)
            if isinstance(self.source, Uncentred)
            else of_dense @ self.source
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
        """Return the distinct pieces of Z'WZ, in the order that `WideBasis.narrow_gram` reads them."""
        return self._with_coded(self._dense_gram(weights), weights)

    def grams(self, many: Sequence[Array]) -> list[tuple[Array, ...]]:
        """Return `gram` for each set of weights. With many, each pair of columns is multiplied once."""
        width = self.spans[0].stop
        if len(many) < GRAMS_AT_ONCE or not 0 < width**2 * len(many[0]) <= 2 * _MOST_PRODUCTS:
            return list(map(self.gram, many))
        grams, (left, right) = np.empty((len(many), width, width)), np.triu_indices(width)
        grams[:, left, right] = grams[:, right, left] = np.dot(many, self._products.T)
        return list(map(self._with_coded, grams, many))

    @cached_property
    def _products(self) -> Array:
        return np.concatenate([self.dense[at:] * column for at, column in enumerate(self.dense)])

    def _with_coded(self, dense_gram: Array, weights: Array) -> tuple[Array, ...]:
        pieces = [dense_gram]
        for part in self.coded:
            across = self._dense_sums(part, weights)
            has_counts = isinstance(self.source, Uncentred) and part.multiplier is None
            pieces += [across[:, 0] if has_counts else part.sums(part.scaled(weights)), across]
        pieces += [a.cross(b, weights) for a, b in itertools.combinations(self.coded, 2)]
        return tuple(pieces)

    def _dense_sums(self, groups: Indicators, weights: Array) -> Array:
        sums = groups.cross_dense(self._by_row, weights)
        if not isinstance(self.source, Uncentred):
            return sums
        totals = groups.sums(weights)[:, None]
        return np.hstack([totals, sums - totals * self.source.centre])

    def _dense_gram(self, weights: Array) -> Array:
        # A matrix times its own transpose takes half the work, but needs weights of one sign.
        if weights.min(initial=0) < 0 < weights.max():
            return np.asarray((self.dense * weights) @ self.dense.T)
        roots, width, source = np.sqrt(np.abs(weights)), self.spans[0].stop, self.source
        gram, run = np.zeros((width, width)), max(_CACHED_VALUES // max(width, 1), 4096)
        for start in range(0, len(roots), run):
            rows = slice(start, start + run)
            if isinstance(source, Uncentred):
                rooted = source.filled(rows)
                rooted *= roots[rows]
            else:
                rooted = source[:, rows] * roots[rows]
            gram += np.dot(rooted, rooted.T)
        return np.asarray(np.sign(weights.sum()) * gram)

    def grouped(self, groups: Indicators, weights: Array) -> Array:
        """Return the weighted sum of Z's rows within each group."""
        coded = (groups.cross(part, weights) for part in self.coded)
        return np.hstack([self._dense_sums(groups, weights), *coded])

    def quadratic(self, form: Array) -> Array:
        """Return z'Vz for each row z, where V is symmetric."""
        dense = self.spans[0]
        result: Array = np.einsum("jn,jn->n", form[dense, dense] @ self.dense, self.dense)
        parts = list(zip(self.coded, self.spans[1:], strict=True))
        for part, span in parts:
            mixed = np.einsum("jn,jn->n", form[dense, span].take(part.codes, axis=1), self.dense)
            result += part.scaled(2 * mixed + part.scaled(form.diagonal()[span].take(part.codes)))
        for (a, a_span), (b, b_span) in itertools.combinations(parts, 2):
            result += 2 * a.scaled(b.scaled(form[a_span, b_span][a.codes, b.codes]))
        return result
