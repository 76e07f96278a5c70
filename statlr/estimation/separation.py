"""Whether the likelihood has a maximum, decided by linear programming.

Each row gives constraints a'd >= 0 that a direction d must meet if moving along it is never to
lower the likelihood. The data are separated if some d meets them all, and one of them strictly.
Any such d is flat in the information where Newton's method comes to rest, so only the flat
directions are searched, and a fit that has none is known to be finite at no further cost.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.design.frames import needs_all_rows
from statlr.design.rows import Rows, Source
from statlr.errors import ConvergenceError
from statlr.families.base import TIE
from statlr.likelihood.model import Model, distinct_constraints
from statlr.linalg import try_cholesky
from statlr.solvers.base import Solution
from statlr.solvers.newton import PERFECT

# Information, in standardised units, below which a direction gives cause to look,
_CAUSE = 1e-6
# and below which it is then searched. The gap keeps the directions found accurate.
_SEARCHED = 1e-3
# From each partition. A level with no events gives one constraint, however many rows it has.
_MOST_GATHERED = 2000
UNDECIDED = (
    "The outcomes overlap by so little that separation cannot be decided in double precision. "
    "Use penalty='firth'."
)


@dataclass(frozen=True, eq=False)
class Subspace:
    """Directions, one to a row, in which direction i alone moves coordinate `pivots[i]`, by one."""

    directions: Array
    pivots: Array

    @classmethod
    def everything(cls, size: int) -> "Subspace":
        return cls(np.eye(size), np.arange(size))

    @classmethod
    def spanned_by(cls, directions: Array) -> "Subspace":
        pivots = scipy.linalg.qr(directions, mode="r", pivoting=True)[1][: len(directions)]
        reduced = np.linalg.solve(directions[:, pivots], directions)
        return cls(np.where(np.abs(reduced) > TIE / 10, reduced, 0), pivots)

    @property
    def free(self) -> Array:
        """The coordinates that remain once the subspace is factored out."""
        return np.delete(np.arange(self.directions.shape[1]), self.pivots)

    def factor_out(self, theta: Array) -> Array:
        return np.asarray(theta - theta[self.pivots] @ self.directions)

    def moves(self, functionals: Array) -> Array:
        """Flag each linear function of the coefficients that some direction changes."""
        change = np.abs(functionals @ self.directions.T)
        return np.asarray(
            (change > TIE * (np.abs(functionals) @ np.abs(self.directions).T)).any(axis=-1)
        )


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
        return bool(gain @ _best_direction(_unit_rows(self.constraints), gain) > TIE)


def flat_directions(solution: Solution) -> Subspace | None:
    """Return the directions in which the likelihood is flat, if any give cause for concern."""
    information = solution.information
    assert information is not None
    size = len(information)
    if size and solution.loglik > -PERFECT:
        return Subspace.everything(size)
    # Rounding in the information grows with the total weight.
    allowance = max(1.0, 1e-6 * abs(solution.loglik))
    if try_cholesky(information, -_CAUSE * allowance) is not None:
        return None
    factor, order, rank = _pivoted_cholesky(information, _SEARCHED * allowance)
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


def decide(model: Model, data: Source[Rows], flat: Subspace, theta: Array) -> Separation | None:
    """Search the flat directions for separation. `theta` is where Newton's method came to rest."""
    directions = flat.directions
    most = np.inf if data.in_memory else _MOST_GATHERED

    def distinct(rows: Rows) -> list[Array]:
        if len(own := model.constraints(rows, directions)) > most:
            raise needs_all_rows(
                "These data look separated by a continuous predictor, and deciding that"
            )
        return [own]

    found = data.total(distinct)
    constraints = distinct_constraints(np.vstack(found))
    strict = _strict_constraints(_unit_rows(constraints), theta[flat.pivots])
    if not strict.any():
        return None
    overlapping = _unit_rows(constraints[~strict])
    within = np.eye(len(directions))
    if len(overlapping):
        within = scipy.linalg.null_space(np.linalg.qr(overlapping, mode="r"), rcond=TIE / 10).T
    if not len(within):
        raise ConvergenceError(UNDECIDED)
    unbounded = Subspace.spanned_by(within @ directions)
    cone = distinct_constraints(constraints[strict] @ unbounded.directions[:, flat.pivots].T)
    direction = _widest_margin(cone) @ unbounded.directions
    # Margins are now at least one. Scale so that rounding stays below TIE and they stay above it.
    return Separation(unbounded, direction * max(1 / np.abs(direction).max(), 10 * TIE), cone)


def _unit_rows(matrix: Array) -> Array:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))


def _strict_constraints(constraints: Array, guess: Array) -> Array:
    """Flag every constraint that some direction meets strictly while meeting all the others."""
    if (constraints @ guess > 1e-12 * np.abs(guess).max()).all():
        return np.ones(len(constraints), dtype=bool)
    strict = np.zeros(len(constraints), dtype=bool)
    # Constraints once met strictly can be set aside: a large multiple of that direction holds them.
    while not strict.all():
        left = constraints[~strict]
        gained = left @ _best_direction(left, left.sum(axis=0)) > TIE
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


def _best_direction(constraints: Array, gain: Array) -> Array:
    """Maximise gain'd over the unit box, adding constraints to the program as they are violated."""
    from scipy.optimize import linprog

    working = _working_set(constraints)
    tolerances = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    while True:
        result = linprog(
            -gain, -constraints[working], np.zeros(len(working)), bounds=(-1, 1), options=tolerances
        )
        if result.x is None:
            raise ConvergenceError(UNDECIDED)
        violated = _worst(constraints @ result.x + 1e-10, working, len(gain))
        if not len(violated):
            return np.asarray(result.x)
        working = np.r_[working, violated]


def _widest_margin(constraints: Array) -> Array:
    """Return the shortest d with every margin at least one.

    Length is the margins' own sum of squares, so units, origins and row order do not affect it.
    """
    from scipy.optimize import nnls

    whitened, triangle = np.linalg.qr(constraints)
    whitened *= np.sqrt(len(constraints))
    size = whitened.shape[1]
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
    if margins.min() <= 0 or len(triangle) < triangle.shape[1]:
        raise ConvergenceError(UNDECIDED)
    scaled = direction * np.sqrt(len(constraints)) / margins.min()
    return np.asarray(scipy.linalg.solve_triangular(triangle, scaled))
