"""The joint density of a piece's outcomes and effects: its mode, and how that moves.

Every rule of integration is centred on the mode and scaled by the information there, so the exact
gradient of each is its own part, `Averages`, and what those two add, which is written here once.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.errors import ConvergenceError
from statlr.likelihood.mixed.pieces import Piece
from statlr.likelihood.mixed.responses import Terms
from statlr.likelihood.mixed.structure import Factor, applied, product, transposed
from statlr.solvers.objective import NOTHING

# A step below this that no longer shrinks is rounding, and one below the other needs no check.
_ROUNDING, _SAFE = 1e-8, 1e-3
_MOST_STEPS, _WORTH_REUSING = 300, 0.3


class ModeNotFound(ConvergenceError):
    pass


class Point(NamedTuple):
    """The integrand at some value of the effects, which are scaled to a variance of one."""

    effects: Array
    by_cell: Array
    shift: Array
    ends: Array
    terms: Terms
    # Channels by cells, and then the derivative of the log density in each effect.
    sums: Array
    slope: Array


class Start(NamedTuple):
    """A guess at the mode, and perhaps a factor of the information near it."""

    effects: Array
    factor: Factor | None = None


class Mode(NamedTuple):
    point: Point
    # Channels by channels by cells.
    curvature: Array
    factor: Factor


class Tangent(NamedTuple):
    """A mode, with the ends and the loading at which it was found."""

    ends: Array
    loading: Array
    mode: Mode


class Averages(NamedTuple):
    """What a rule gives while its nodes stay where they are."""

    loglik: Array
    # Averaged over the nodes: the derivatives in the ends, the loading and the effects.
    score: Array
    loading: Array
    slope: Array
    # For each cell: minus twice the derivative in the effects' information.
    covariance: Array


class Integral(NamedTuple):
    """The log-likelihood, in parts that add up, and its derivatives by row and by cell."""

    loglik: Array
    score: Array
    loading: Array


@dataclass(frozen=True, eq=False)
class Integrand:
    piece: Piece
    ends: Array
    # Channels by effects.
    loading: Array

    @cached_property
    def _both_sides(self) -> Array:
        pairs = self.loading[:, None, :, None] * self.loading[:, None]
        return pairs.reshape(len(self.loading) ** 2, -1)

    def channel_covariance(self, covariance: Array) -> Array:
        flat = np.dot(self._both_sides, covariance.reshape(-1, covariance.shape[-1]))
        return flat.reshape(len(self.loading), len(self.loading), -1)  # type: ignore[no-any-return]

    def to_effects(self, by_channel: Array) -> Array:
        return self.piece.structure.from_cells(np.dot(self.loading.T, by_channel))

    def at(self, effects: Array) -> Point:
        piece, by_cell = self.piece, self.piece.structure.to_cells(effects)
        shift = piece.shift(np.dot(self.loading, by_cell))
        terms = piece.terms(ends := piece.responses.shifted(self.ends, shift), 2)
        sums = piece.sums(terms.score)
        return Point(effects, by_cell, shift, ends, terms, sums, self.to_effects(sums) - effects)

    def _factored(self, point: Point, *, concave: bool = False) -> Mode | None:
        by_shift, effects = (
            self.piece.responses.along_shift(point.terms.curvature),
            len(point.by_cell),
        )
        curvature = self.piece.curvature(np.maximum(by_shift, 0) if concave else by_shift)
        flat = np.dot(self._both_sides.T, curvature.reshape(-1, curvature.shape[-1]))
        factor = self.piece.structure.factor(flat.reshape(effects, effects, -1))
        return None if factor is None else Mode(point, curvature, factor)

    def mode(self, start: Start | None, tol: float) -> Mode:
        """Climb by Newton's method until no effect has further than `tol` to go."""
        structure, previous = self.piece.structure, math.inf
        point = self.at(np.zeros(structure.size) if start is None else start.effects)
        factor = start.factor if start else None
        for _ in range(_MOST_STEPS):
            mode = None
            if factor is None:
                # A heavy tail curves upwards, which can make the information indefinite.
                mode = self._factored(point)
                if (usable := mode or self._factored(point, concave=True)) is None:
                    break
                factor = usable.factor
            step = factor.solve(point.slope)
            size = float(np.abs(step).max())
            if size < tol or previous / 2 < size < _ROUNDING:
                if mode := mode or self._factored(point):
                    return mode
                break
            point, is_whole = self._stepped(point, step, size)
            if not (structure.is_dear and is_whole and size < _WORTH_REUSING * previous):
                factor = None
            previous = size
        raise ModeNotFound("The random effects' likeliest values could not be found.")

    def tangent(self, mode: Mode) -> Tangent:
        """Keep of a mode only what is needed to follow it."""
        point, terms = mode.point, Terms(NOTHING, NOTHING, mode.point.terms.curvature)
        point = point._replace(shift=NOTHING, ends=NOTHING, terms=terms)
        return Tangent(self.ends, self.loading, mode._replace(point=point))

    def start_from(self, tangent: Tangent) -> Start:
        """Follow the mode of an integrand at other parameters, to first order if they are near."""
        piece, (point, curvature, factor) = self.piece, tangent.mode
        by_shift = applied(transposed(point.terms.curvature), self.ends - tangent.ends)
        stretch = np.dot(self.loading - tangent.loading, point.by_cell)
        sums = point.sums - piece.channel_sums(by_shift)
        sums -= applied(curvature, stretch)
        step = factor.solve(self.to_effects(sums) - point.effects)
        effects = point.effects + step if np.abs(step).max() < 2 else point.effects
        return Start(effects, factor if piece.structure.is_dear else None)

    def _stepped(self, point: Point, step: Array, size: float) -> tuple[Point, bool]:
        """Halve a step until the density rises; tell whether it was taken whole."""
        if size * np.abs(self.loading).max() < _SAFE:
            return self.at(point.effects + step), True
        height, slope = log_density(point), float(point.slope @ step)
        for halvings in range(60):
            trial = self.at(point.effects + step / 2**halvings)
            if log_density(trial) > height + 0.1 * slope / 2**halvings - 1e-13 * abs(height):
                return trial, not halvings
        raise ModeNotFound("The random effects' likeliest values could not be found.")

    def integral(self, mode: Mode, averages: Averages) -> Integral:
        """Add to a rule's averages what comes from its nodes' moving with the parameters."""
        piece, (point, curvature, factor) = self.piece, mode
        variance = piece.shift_variance(self.channel_covariance(averages.covariance * -0.5))
        tilt = piece.responses.curvature_slope(
            point.ends, point.terms, variance, piece.rows.weights
        )
        pull = piece.sums(tilt)
        # One solve gives the effect of the mode's movement for every parameter at once.
        adjoint = piece.structure.to_cells(factor.solve(averages.slope + self.to_effects(pull)))
        moved = np.dot(self.loading, adjoint)
        tilt += averages.score
        tilt -= applied(point.terms.curvature, piece.shift(moved.copy()))
        pull -= applied(curvature, moved)
        loading = averages.loading + pull[:, None] * point.by_cell + point.sums[:, None] * adjoint
        loading -= product(curvature, product(self.loading[:, :, None], averages.covariance))
        return Integral(averages.loglik, tilt, loading)


def log_density(point: Point) -> float:
    return float(point.terms.logs.sum() - point.effects @ point.effects / 2)
