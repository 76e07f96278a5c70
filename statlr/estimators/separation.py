"""Whether the likelihood has a maximum, decided by linear programming.

Each row gives constraints a'd >= 0 that a direction d must meet if moving along it is never to
lower the likelihood. The data are separated if some d meets them all, and one of them strictly.
Any such d is flat in the information where Newton's method comes to rest, so only the flat
directions are searched, and a fit that has none is known to be finite at no further cost.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.data.frames import needs_all_rows
from statlr.data.sources import Source
from statlr.estimators.linear_programs import (
    SeparationUndecided,
    Vertex,
    best_direction,
    strict_constraints,
    strict_vertex,
    unit_rows,
    widest_margin,
)
from statlr.families.base import TIE
from statlr.likelihood.model import Model, distinct_constraints
from statlr.matrix.linalg import try_cholesky
from statlr.model_frame.rows import Rows
from statlr.solvers.base import Solution
from statlr.solvers.newton import PERFECT

# Information, in standardised units, below which a direction gives cause to look,
_CAUSE = 1e-6
# and below which it is then searched. The gap keeps the directions found accurate.
_SEARCHED = 1e-3
# From each partition. A level with no events gives one constraint, however many rows it has.
_MOST_GATHERED = 2000


@dataclass(frozen=True, eq=False)
class Subspace:
    """Directions, one to a row, in which direction i alone moves coordinate `pivots[i]`, by one."""

    directions: Array
    pivots: Array

    @classmethod
    def everything(cls, size: int) -> "Subspace":
        return cls(np.eye(size), np.arange(size))

    @classmethod
    def spanned_by(cls, directions: Array, rounding: float = TIE / 10) -> "Subspace":
        pivots = scipy.linalg.qr(directions, mode="r", pivoting=True)[1][: len(directions)]
        reduced = np.linalg.solve(directions[:, pivots], directions)
        return cls(np.where(np.abs(reduced) > rounding, reduced, 0), pivots)

    @property
    def free(self) -> Array:
        """The coordinates that remain once the subspace is factored out."""
        return np.delete(np.arange(self.directions.shape[1]), self.pivots)

    def factor_out(self, theta: Array) -> Array:
        return np.asarray(theta - theta[self.pivots] @ self.directions)

    def keeping(self, functionals: Array) -> "Subspace | None":
        """Return the directions along which linear functions stay constant, if there are any."""
        changes = functionals[self.moves(functionals)] @ self.directions.T
        within = scipy.linalg.null_space(unit_rows(changes), rcond=TIE).T
        return Subspace.spanned_by(within @ self.directions) if len(within) else None

    def moves(self, functionals: Array) -> Array:
        """Flag each linear function of the coefficients that some direction changes."""
        change = np.abs(functionals @ self.directions.T)
        size = np.abs(functionals) @ np.abs(self.directions).T
        return np.asarray((change > TIE * size).any(axis=-1))


@dataclass(frozen=True, eq=False)
class Separation:
    # The directions that the overlapping rows cannot pin down.
    unbounded: Subspace
    # The one among them that separates by the widest margin, which predictions follow.
    direction: Array
    # The separated rows' constraints on those directions. They are data, so they are not stored.
    constraints: Array | None = None

    def can_increase(self, functional: Array) -> bool:
        """Tell whether a linear function can grow without bound at no loss of likelihood."""
        assert self.constraints is not None
        gain = self.unbounded.directions @ functional
        gain /= np.linalg.norm(gain)
        return bool(gain @ best_direction(unit_rows(self.constraints), gain) > TIE)


def flat_directions(solution: Solution) -> Subspace | None:
    """Return the directions in which the likelihood is flat, if any give cause for concern."""
    information = solution.information
    assert information is not None
    size = len(information.entries)
    if size and solution.loglik > -PERFECT:
        return Subspace.everything(size)
    # Rounding in the information grows with the total weight.
    allowance = max(1.0, 1e-6 * abs(solution.loglik))
    if try_cholesky(information, -_CAUSE * allowance) is not None:
        return None
    factor, order, rank = _pivoted_cholesky(information.entries, _SEARCHED * allowance)
    if rank == size:
        return None
    directions = np.zeros((size - rank, size))
    directions[np.arange(size - rank), order[rank:]] = 1
    if rank:
        solved = scipy.linalg.solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
        directions[:, order[:rank]] = -solved.T
    return Subspace.spanned_by(directions)


def _pivoted_cholesky(matrix: Array, tolerance: float) -> tuple[Array, Array, int]:
    factor, order, rank, _ = scipy.linalg.lapack.dpstrf(matrix, tol=tolerance)
    # LAPACK accepts the first pivot whatever its size.
    return factor, order - 1, int(rank) if matrix.diagonal().max() > tolerance else 0


def _gathered(model: Model, data: Source[Rows], directions: Array) -> Array:
    """Return the distinct constraints that all rows put on some directions."""
    most = np.inf if data.in_memory else _MOST_GATHERED

    def distinct(rows: Rows) -> list[Array]:
        if len(constraints := model.constraints(rows, directions)) > most:
            raise needs_all_rows(
                "These data look separated by a continuous predictor, and deciding that"
            )
        return [constraints]

    return distinct_constraints(np.vstack(data.total(distinct)))


def find_separation(
    model: Model, data: Source[Rows], flat: Subspace, theta: Array
) -> Separation | None:
    """Search the flat directions for separation. `theta` is where Newton's method came to rest."""
    directions = flat.directions
    constraints = _gathered(model, data, directions)
    strict = strict_constraints(unit_rows(constraints), theta[flat.pivots])
    if not strict.any():
        return None
    overlapping = unit_rows(constraints[~strict])
    within = np.eye(len(directions))
    if len(overlapping):
        within = scipy.linalg.null_space(np.linalg.qr(overlapping, mode="r"), rcond=TIE / 10).T
    if not len(within):
        raise SeparationUndecided
    unbounded = Subspace.spanned_by(within @ directions)
    cone = distinct_constraints(constraints[strict] @ unbounded.directions[:, flat.pivots].T)
    direction = widest_margin(cone) @ unbounded.directions
    direction[np.abs(direction) < 1e-13 * np.abs(direction).max()] = 0
    # Margins are now at least one. Scale so that rounding stays below TIE and they stay above it.
    return Separation(unbounded, direction * max(1 / np.abs(direction).max(), 10 * TIE), cone)


def find_separation_by_signs(model: Model, data: Source[Rows], gains: Array) -> Separation | None:
    """Search every direction, taking for a tie only what rounding could make one.

    `gains` say how much each coordinate's column has magnified the rounding of the data.
    """
    every = np.eye(len(gains))
    constraints = np.vstack(data.total(lambda rows: [model.constraints(rows, every, 0)]))
    constraints = distinct_constraints(constraints, 0)
    constraints[np.abs(constraints) < 1e-14 * gains] = 0
    constraints = constraints[constraints.any(axis=1)]
    magnitudes = np.maximum(np.abs(constraints), np.where(constraints, gains, 1e-10))
    # The bound on rounding is an estimate. Too wide, it ties rows that move; too narrow, it
    # follows noise. Either way the direction fails its check.
    for widening in (1, 0.1, 0.01, 10):
        with suppress(SeparationUndecided):
            vertex = strict_vertex(constraints, magnitudes * widening)
            return _checked_separation(constraints, vertex)
    raise SeparationUndecided


def _checked_separation(constraints: Array, vertex: Vertex) -> Separation | None:
    if not (vertex.strict.any() and vertex.axes.size):
        return None
    for axes, strict, rounding in _readings(constraints, vertex):
        try:
            direction = axes @ widest_margin(constraints[strict] @ axes)
        except SeparationUndecided:
            direction = axes.sum(axis=1)
        drift = constraints @ direction
        if (least := drift[strict].min()) > 10 * np.abs(drift[~strict]).max(initial=0):
            unbounded = Subspace.spanned_by(axes.T, rounding)
            cone = constraints[strict] @ unbounded.directions.T
            return Separation(unbounded, direction * 3 * TIE / least, cone)
    raise SeparationUndecided


def _readings(constraints: Array, vertex: Vertex) -> Iterator[tuple[Array, Array, float]]:
    """Yield the axes, the rows that they move and the rounding left in them, read in each way."""
    axes, sure, strict = vertex
    # Rounding may be what moves a wild row, or what keeps one still.
    yield axes * sure, strict, 1e-13
    yield axes, strict, 1e-10
    if np.count_nonzero(~strict) >= len(axes):
        # A few rows that are nearly alike fix the axes poorly, and all overlapping rows well.
        null = np.linalg.svd(unit_rows(constraints[~strict]), full_matrices=False)[2]
        axes = null[-axes.shape[1] :].T @ (null[-axes.shape[1] :] @ axes)
        drift = constraints @ axes.sum(axis=1)
        if (moved := drift > 100 * np.abs(drift[~strict]).max()).any():
            yield axes, moved, TIE / 10
