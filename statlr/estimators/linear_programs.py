"""Questions about the cone of directions d with `constraints @ d >= 0`."""

import functools
from typing import NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.errors import ConvergenceError
from statlr.families.base import TIE
from statlr.likelihood.model import generic_multipliers

# What is left of an entry is rounding if it is below this share of the values that went into it.
_CANCELLED = 4e-15


class SeparationUndecided(ConvergenceError):
    def __init__(self) -> None:
        super().__init__(
            "The outcomes overlap by so little that separation cannot be decided in double "
            "precision. Correct or transform the most extreme predictors, or use fewer terms."
        )


def unit_rows(matrix: Array) -> Array:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))


def strict_constraints(constraints: Array, guess: Array) -> Array:
    """Flag every constraint that some direction meets strictly while meeting all the others."""
    if (constraints @ guess > 1e-12 * np.abs(guess).max()).all():
        return np.ones(len(constraints), dtype=bool)
    strict = np.zeros(len(constraints), dtype=bool)
    # Constraints once met strictly can be set aside: a large multiple of that direction holds them.
    while not strict.all():
        left = constraints[~strict]
        gained = left @ best_direction(left, left.sum(axis=0)) > TIE
        if not gained.any():
            break
        strict[~strict] = gained
    return strict


def _working_set(constraints: Array) -> Array:
    count, size = constraints.shape
    return np.arange(0, count, count // (1000 + 4 * size) + 1)


def _worst(slack: Array, working: Array, size: int) -> Array:
    """Return the most violated constraints that are not yet in the working set."""
    violated = np.setdiff1d(np.flatnonzero(slack < 0), working)
    return np.asarray(violated[np.argsort(slack[violated])[: 200 + 2 * size]])


def best_direction(constraints: Array, gain: Array) -> Array:
    """Maximise gain'd over the unit box, adding constraints to the program as they are violated."""
    from scipy.optimize import linprog

    working = _working_set(constraints)
    while True:
        program = (-gain, -constraints[working], np.zeros(len(working)))
        # The program always has a solution, but a fine tolerance can miss it in a narrow cone.
        for tolerance in (1e-10, 1e-8):
            options = {f"{side}_feasibility_tolerance": tolerance for side in ("primal", "dual")}
            options["maxiter"] = 1000 * len(gain)
            result = linprog(*program, bounds=(-1, 1), options=options)
            if result.success:
                break
        else:
            raise SeparationUndecided
        violated = _worst(constraints @ result.x + 1e-10, working, len(gain))
        if not len(violated):
            return np.asarray(result.x)
        working = np.r_[working, violated]


def widest_margin(constraints: Array) -> Array:
    """Return the shortest d with every margin at least one.

    Length is the margins' own sum of squares, so units, origins and row order do not affect it.
    """
    from scipy.optimize import nnls

    whitened, triangle = np.linalg.qr(constraints)
    whitened *= np.sqrt(len(constraints))
    size, pivots = whitened.shape[1], np.abs(triangle.diagonal())
    if size < constraints.shape[1] or not pivots.all():
        raise SeparationUndecided
    working = _working_set(whitened)
    while True:
        # The nearest point of the constraints' convex hull to the origin marks those that bind.
        system = np.vstack([whitened[working].T, np.ones(len(working))])
        shares = nnls(system, np.r_[np.zeros(size), 1], maxiter=30 * len(working))[0]
        binding = whitened[working[shares > 0]]
        direction = np.linalg.lstsq(binding, np.ones(len(binding)), rcond=None)[0]
        margins = whitened @ direction
        violated = _worst(margins - (1 - 1e-6), working, size)
        if not len(violated):
            break
        working = np.r_[working, violated]
    if margins.min() <= 0:
        raise SeparationUndecided
    scaled = direction * np.sqrt(len(constraints)) / margins.min()
    return np.asarray(scipy.linalg.solve_triangular(triangle, scaled))


class Vertex(NamedTuple):
    """The directions that move no overlapping row, one to a column, and the rows that they do move.

    The directions' sum gives each of those rows a margin of a half or more.
    """

    axes: Array
    # Flags the entries of `axes` that are more than rounding.
    sure: Array
    strict: Array


def strict_vertex(constraints: Array, magnitudes: Array) -> Vertex:
    """Tell overlapping rows from the rest, taking for zero only what rounding could make so.

    `magnitudes` are the sizes that each entry's rounding is relative to. This is the dual simplex
    method. It decides by signs, so unlike a solver with fixed tolerances it is not misled by rows
    of very different scale.
    """
    count, size = constraints.shape
    basic = scipy.linalg.qr(unit_rows(constraints).T, mode="r", pivoting=True)[1][:size]
    objective = generic_multipliers(size) @ constraints[basic]
    # Each axis moves one basic row by one. It is live until that row is found to overlap.
    live, strict = np.ones(size, dtype=bool), np.ones(count, dtype=bool)
    for _ in range(200 + 50 * size):
        axes = _refined_inverse(constraints[basic])
        moves = functools.partial(_moves, axes, magnitudes[basic])
        margins = constraints @ (axes @ live)
        short = np.flatnonzero(strict & (margins < 0.5))
        moved = moves(constraints[short], magnitudes[short]) * live
        strict[short] = moved.any(axis=1)
        if not moved.any():
            sure = moves(np.eye(size), np.zeros((size, size))) != 0
            return Vertex(axes[:, live], sure[:, live], strict)
        shortfall = (1 - margins[short]) / np.maximum(np.linalg.norm(moved.clip(0), axis=1), 1e-200)
        worst = int(np.argmax(shortfall * strict[short]))
        if (helping := np.flatnonzero(moved[worst] > 0)).size:
            costs = np.maximum(objective @ axes, 0)[helping] / moved[worst, helping]
            basic[helping[np.argmin(costs)]] = short[worst]
        else:
            live &= moved[worst] == 0
    raise SeparationUndecided


def _moves(axes: Array, basic_magnitudes: Array, rows: Array, magnitudes: Array) -> Array:
    """Return how far each axis moves each row: zero if rounding in the data could explain it."""
    moved = rows @ axes
    rounding = _CANCELLED * (magnitudes + np.abs(moved) @ basic_magnitudes) @ np.abs(axes)
    return np.where(np.abs(moved) > rounding, moved, 0)


def _refined_inverse(matrix: Array) -> Array:
    """Invert so that each entry's error is what the rounding of the matrix's own entries causes."""
    try:
        scale = np.abs(matrix).max(axis=1)
        inverse = np.linalg.inv(matrix / scale[:, None]) / scale
    except np.linalg.LinAlgError:
        raise SeparationUndecided from None
    for _ in range(2):
        inverse += inverse @ (np.eye(len(matrix)) - matrix @ inverse)
    return np.asarray(inverse)
