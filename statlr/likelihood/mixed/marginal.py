"""The likelihood of the coefficients and variance parameters, with the effects integrated out."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from statlr.arrays import Array
from statlr.data.sources import InMemory, Source
from statlr.likelihood.mixed.integrand import Integral, Integrand, Mode, ModeNotFound, Tangent
from statlr.likelihood.mixed.layout import RandomLayout
from statlr.likelihood.mixed.pieces import Piece
from statlr.likelihood.mixed.rules import Rule
from statlr.likelihood.mixed.structure import applied, transposed
from statlr.likelihood.model import Model
from statlr.matrix.linalg import Symmetric, root_of
from statlr.parallel import THREADED_ROWS, gather, sum_over
from statlr.solvers.objective import NOTHING, Derivatives

R = TypeVar("R")

# How near the modes are found: for a step, and for what is differenced or reported.
_NEAR, EXACT = 1e-7, 3e-13
_BATCH_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Marginal:
    """An `Objective` in the working coefficients, followed by the variance parameters."""

    model: Model
    layout: RandomLayout
    data: Source[list[Piece]]
    rule: Rule
    # The directions, one to a row, along which the coefficients' score is differenced.
    difference_axes: Array
    # Whether order 2 gives the Gauss-Newton matrix, which is cheap and never indefinite.
    is_rough: bool = False
    # By piece, the last modes that were found. Dask reads its partitions afresh, and keeps none.
    starts: dict[int, Tangent] = field(default_factory=dict)

    information_is_hessian = True
    # Other maxima are sought only by starting the variances away from zero.
    is_concave = True

    @property
    def size(self) -> int:
        return self.model.layout.size + self.layout.size

    @property
    def information_cost(self) -> float:
        return float(self.size)

    def limit(self, direction: Array) -> "Marginal":
        return replace(self, model=self.model.with_direction(direction[: self.model.layout.size]))

    def with_own_starts(self) -> "Marginal":
        """Return a copy for one search, whose results then do not depend on any other."""
        return replace(self, starts=dict(self.starts))

    def _without_data(self) -> "Marginal":
        """Return what the functions of a pass may hold, since Dask sends them to its workers."""
        return replace(self, data=InMemory([]))

    def _integrand(self, piece: Piece, theta: Array) -> Integrand:
        coefficients = theta[: self.model.layout.size]
        ends = piece.responses.ends(self.model.linear_predictors(piece.rows, coefficients))
        if not piece.responses.are_valid(ends):
            raise ModeNotFound("The cut points are out of order.")
        return Integrand(piece, ends, self._loading(piece, theta))

    def _loading(self, piece: Piece, theta: Array) -> Array:
        root = self.layout.root(theta[self.model.layout.size :])
        return np.asarray(piece.selector @ root[:, piece.order])

    def at_modes(self, theta: Array, tol: float, function: Callable[[Integrand, Mode], R]) -> R:
        """Add a function over the pieces, each at the mode of its effects."""
        light, keeps_starts = self._without_data(), self.data.in_memory

        def visit(piece: Piece, number: int) -> R:
            integrand = light._integrand(piece, theta)
            last = light.starts.get(number)
            mode = integrand.mode(last and integrand.start_from(last), tol)
            if keeps_starts:
                light.starts[number] = integrand.tangent(mode)
            return function(integrand, mode)

        return self.data.total(
            lambda pieces: sum_over(lambda at: visit(pieces[at], at), len(pieces))
        )

    def evaluate(self, theta: Array, order: int) -> Derivatives:
        light = self._without_data()

        def derivatives(integrand: Integrand, mode: Mode) -> tuple[float, Array, Array]:
            integral = light.rule.integrate(integrand, mode)
            loglik, (score,) = (
                float(integral.loglik.sum()),
                light._scores(integrand.piece, [integral]),
            )
            if order < 2:
                return loglik, score, NOTHING
            if light.is_rough:
                return loglik, score, light._gauss_newton(theta, integrand, mode)
            return loglik, score, light._falls(integrand, mode, score)

        try:
            tol = _NEAR if order == 1 or self.is_rough else EXACT
            loglik, score, matrix = self.at_modes(theta, tol, derivatives)
        except ModeNotFound:
            self.starts.clear()
            unit = Symmetric(np.eye(self.size)) if order == 2 else None
            return Derivatives(-np.inf, np.zeros(self.size), unit)
        if order < 2:
            return Derivatives(loglik, score)
        if not self.is_rough:
            matrix = np.linalg.solve(self._steps(), matrix)
        return Derivatives(loglik, score, Symmetric((matrix + matrix.T) / 2))

    def _scores(self, piece: Piece, integrals: Iterable[Integral]) -> Array:
        """Return the score of each integral, reading the design once for all."""
        by_row, by_root = [], []
        for _, score, loading in integrals:
            by_row.append(piece.responses.scattered(score))
            in_root = np.empty((self.layout.effects, self.layout.effects))
            in_root[:, piece.order] = piece.selector.T @ loading.sum(axis=-1)
            by_root.append(self.layout.pull(in_root))
        stacked = by_row[0] if len(by_row) == 1 else np.concatenate(by_row)
        by_column = piece.rows.matrix.transposed_times(stacked).reshape(
            len(by_row), len(by_row[0]), -1
        )
        return np.hstack([self.model.layout.pull(by_column), by_root])

    def _batches(self, piece: Piece, directions: Array) -> list[Array]:
        """Split directions into at least two lots, each of which is worth one reading of the design."""
        most = _BATCH_VALUES // (len(piece.rows) * self.model.layout.predictors) + 1
        size = min(most, (len(directions) + 1) // 2) or 1
        return [directions[at : at + size] for at in range(0, len(directions), size)]

    def _changes(self, piece: Piece, directions: Array) -> Iterator[tuple[Array, Array]]:
        """Yield what each direction of the parameters adds to the ends and to the loading."""
        layout = self.model.layout
        expanded = layout.expand(directions[:, : layout.size])
        moves = piece.rows.matrix.times(np.concatenate(expanded))
        for move, direction in zip(np.split(moves, len(directions)), directions, strict=True):
            yield piece.responses.ends(move, 0), self._loading(piece, direction)

    def _steps(self) -> Array:
        axes, coefficients = np.eye(self.size), self.model.layout.size
        axes[:coefficients, :coefficients] = self.difference_axes
        return self.rule.difference_step * axes

    def _falls(self, integrand: Integrand, mode: Mode, score: Array) -> Array:
        """Return how the score falls over each of the short steps."""
        piece, tangent = integrand.piece, integrand.tangent(mode)

        def integral(ends: Array, loading: Array) -> Integral:
            nearby = Integrand(piece, integrand.ends + ends, integrand.loading + loading)
            return self.rule.integrate(nearby, nearby.mode(nearby.start_from(tangent), EXACT))

        def scores(steps: Array) -> Array:
            return self._scores(piece, itertools.starmap(integral, self._changes(piece, steps)))

        batches, threaded = self._batches(piece, self._steps()), len(piece.rows) > THREADED_ROWS
        return np.asarray(score - np.vstack(gather(scores, batches, threaded=threaded)))

    def _gauss_newton(self, theta: Array, integrand: Integrand, mode: Mode) -> Array:
        """Take what each parameter does to the predictors as a column, and partial out the effects."""
        piece, model, (point, curvature, factor) = integrand.piece, self.model, mode
        rows, size = piece.rows, model.layout.size
        shift = point.shift[0] if len(point.shift) == 1 else point.shift
        offset = shift if rows.offset is None else shift + rows.offset
        plain = model.evaluate(replace(rows, offset=offset), theta[:size], 2).information
        columns = piece.selector @ self.layout.axes[:, :, piece.order] @ point.by_cell
        information, across = np.zeros((self.size, self.size)), []
        changes = (self._changes(piece, axes) for axes in self._batches(piece, np.eye(self.size)))
        for at, (ends, _) in enumerate(itertools.chain.from_iterable(changes)):
            if at < size:
                sums = piece.channel_sums(applied(transposed(point.terms.curvature), ends))
            else:
                sums = applied(curvature, columns[at - size])
            information[at, size:] = columns.reshape(len(columns), sums.size) @ sums.ravel()
            across.append(integrand.to_effects(sums))
        information[:size, :size], information[size:, :size] = plain, information[:size, size:].T
        information -= np.array(across) @ np.array(list(map(factor.solve, across))).T
        return information

    def violated(self, theta: Array) -> None:
        return None

    def information_root(self, theta: Array) -> Array:
        return root_of(np.asarray(self.evaluate(theta, 2).information))

    def units(self) -> int:
        """Crossed groups tie all rows together, so the sum is not offered in parts."""
        return 1

    def subset(self, units: Array) -> "Marginal":
        return self
