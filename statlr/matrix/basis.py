"""The well-conditioned columns that the solver works with, and the way back to the design's."""

from dataclasses import dataclass, field, replace

import numpy as np

from statlr.arrays import Array, spread_rows
from statlr.caching import cached_property
from statlr.matrix.linalg import LinearMap, linear_map
from statlr.matrix.matrix import Matrix
from statlr.matrix.parts import Part

_ROWS_INSPECTED = 512
# The square of anything smaller would underflow.
_TINY = 1e-150


@dataclass(frozen=True, eq=False)
class Basis:
    """Working columns: the design's `columns`, centred and scaled.

    A column that is nearly a combination of earlier ones is replaced by what they leave of it.
    A column that is exactly such a combination is aliased, and left out.
    """

    centre: Array
    scale: Array
    columns: Array
    # By design column: the combination of centred and scaled columns that replaces it.
    replaced: dict[int, Array] = field(default_factory=dict)
    # By aliased column: the combination that is zero in every fitted row, and how nearly.
    aliased: dict[int, tuple[Array, float]] = field(default_factory=dict)

    def standardised(self, matrix: Matrix) -> Matrix:
        if matrix.centre is self.centre and matrix.scale is self.scale:
            return matrix
        return replace(matrix, centre=self.centre, scale=self.scale, filled=None)

    def apply(self, matrix: Matrix) -> Matrix:
        """Return the working columns for any rows of the design."""
        base = self.standardised(matrix)
        if not self.replaced:
            return base.select(self.columns)
        source = np.arange(base.width)
        source[list(self.replaced)] = base.width + np.arange(len(self.replaced))
        residuals = base.times(np.array(list(self.replaced.values())))
        return base.extended(residuals).select(source[self.columns])

    def without_aliased(self) -> "Basis":
        """Rewrite every combination so that it draws on no aliased column but its own.

        An aliased column's coefficient is not reported, so nothing may be left in it.
        """
        replaced, aliased = dict(self.replaced), dict(self.aliased)
        for column in aliased:
            relation, slack = aliased[column]
            for other, (combination, its_slack) in aliased.items():
                if other != column and (share := combination[column] / relation[column]):
                    aliased[other] = (
                        _less(combination, relation, column),
                        its_slack + abs(share) * slack,
                    )
            for other, combination in replaced.items():
                replaced[other] = (
                    _less(combination, relation, column) if combination[column] else combination
                )
        return replace(self, replaced=replaced, aliased=aliased)

    def inestimable(self, matrix: Matrix) -> Array:
        """Flag the rows that break a relation which made a column aliased."""
        base = self.standardised(matrix)
        wide = base.wide.widen(np.array([relation for relation, _ in self.aliased.values()]))
        allowed = np.array([[slack] for _, slack in self.aliased.values()])
        broken = base.map_blocks(
            lambda block, _: (np.abs(block.times(wide)) - allowed).max(axis=0), 1
        )
        return np.asarray(broken[0] > 0)

    @cached_property
    def relations_in_design(self) -> Array:
        """For each aliased column, the combination of the design's own columns that is zero."""
        relations = np.reshape(
            [relation for relation, _ in self.aliased.values()],
            (len(self.aliased), len(self.scale)),
        )
        relations = np.where(np.abs(relations) > 1e-8, relations, 0) / self.scale
        if self.centre.any():
            size = np.abs(relations[:, 0]) + np.abs(relations) @ np.abs(self.centre)
            relations[:, 0] -= relations @ self.centre
            relations[np.abs(relations[:, 0]) < 1e-10 * size, 0] = 0
        return np.asarray(relations)

    @cached_property
    def to_design(self) -> LinearMap:
        """The map from working coefficients to the design's. A centre implies an intercept, first."""
        rows = [self.columns]
        columns = [np.arange(len(self.columns))]
        values = [np.ones(len(self.columns))]
        for at, column in enumerate(self.columns.tolist() if self.replaced else ()):
            if column in self.replaced:
                combination = self.replaced[column]
                values[0][at] = combination[column]
                others = np.setdiff1d(np.flatnonzero(combination), [column])
                rows.append(others)
                columns.append(np.full(len(others), at))
                values.append(combination[others])
        row, column_at = np.concatenate(rows), np.concatenate(columns)
        value = np.concatenate(values) / self.scale[row]
        if self.centre.any():
            shift = np.bincount(column_at, value * np.where(row == 0, 1, -self.centre[row]))
            kept = row != 0
            row = np.concatenate([row[kept], np.zeros(len(shift), dtype=np.intp)])
            column_at = np.concatenate([column_at[kept], np.arange(len(shift))])
            value = np.concatenate([value[kept], shift])
        return linear_map(value, row, column_at, (len(self.scale), len(self.columns)))


def _less(combination: Array, relation: Array, column: int) -> Array:
    """Subtract the multiple of a relation that removes a column from a combination."""
    result: Array = combination - combination[column] / relation[column] * relation
    result[column] = 0
    return result


def robust_scales(matrix: Matrix, intercept: bool) -> tuple[Array, Array]:
    """Return a centre and a scale for each column, from quantiles that outliers do not move."""
    centre, scale = np.zeros(matrix.width), np.ones(matrix.width)
    parts = [part for part in matrix.parts if part.numbers]
    if not parts:
        return centre, scale
    rows = spread_rows(matrix.rows, _ROWS_INSPECTED)
    ordered = np.sort([np.asarray(part.multiplier(rows)) for part in parts])
    last = ordered.shape[1] - 1
    quantiles = ordered[:, [last // 6, last // 2, last - last // 6]].tolist()
    for part, (low, middle, high) in zip(parts, quantiles, strict=True):
        origin = middle if intercept and part.codes is None else 0.0
        spread = (abs(high - origin) + abs(low - origin)) / 2
        centre[part.positions] = origin
        scale[part.positions] = spread if spread > _TINY else _typical_departure(part, origin)
    return centre, scale


def _typical_departure(part: Part, origin: float) -> float:
    """Return the scale of a column that mostly equals its origin."""
    departures = np.abs(np.asarray(part.multiplier(slice(None))) - origin)
    nonzero = departures[departures > _TINY]
    return float(np.median(nonzero)) if len(nonzero) else 1.0
