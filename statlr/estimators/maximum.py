"""The point at which a solver came to rest, in its own coordinates and in the reported ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from statlr.analysis.variance import Covariance
from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.estimators.separation import Separation
from statlr.likelihood.layout import Layout
from statlr.likelihood.model import Model
from statlr.matrix.basis import Basis
from statlr.matrix.block import Block
from statlr.matrix.linalg import Symmetric, inverse, try_cholesky
from statlr.matrix.matrix import Matrix
from statlr.model_frame.rows import Rows
from statlr.parallel import add_all, blas_for
from statlr.solvers.base import Solution
from statlr.solvers.restricted import coordinate_axes

_MOST_AMPLIFICATION = 1e12


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The map between the solver's coefficients, `theta`, and the ones that are reported."""

    basis: Basis
    working: Layout
    # The model on every column of the design, aliased ones included.
    full: Model
    # How many parameters that multiply no column follow the coefficients in `theta`.
    extra: int = 0

    def to_reported(self, theta: Array) -> Array:
        """Map along the last axis. An aliased coefficient gets zero."""
        expanded = self.working.expand(theta[..., : self.working.size])
        flat = expanded.reshape(int(np.prod(expanded.shape[:-1])), self.working.width)
        on_design = (self.basis.to_design @ flat.T).T[:, self.full.columns]
        shape = *expanded.shape[:-1], len(self.full.columns)
        return self.full.layout.extract(on_design.reshape(shape))

    def covariance_to_reported(self, covariance: Array) -> Array:
        return self.to_reported(self.to_reported(covariance).T)

    @cached_property
    def functionals(self) -> Array:
        """Row i gives reported coefficient i as a linear function of `theta`."""
        return self.to_reported(np.eye(self.working.size + self.extra)).T

    @cached_property
    def design_column(self) -> Array:
        """The design column that each reported coefficient multiplies."""
        return np.asarray(self.full.columns[self.full.layout.column])

    @cached_property
    def aliased(self) -> Array:
        in_use = np.zeros(len(self.basis.scale), dtype=bool)
        in_use[self.basis.columns] = True
        return np.asarray(~in_use[self.design_column])

    def estimable(self, weights: Array) -> Array:
        """Flag each linear function of the reported coefficients that aliasing leaves determined."""
        shape = *weights.shape[:-1], len(self.full.layout.patterns), len(self.basis.scale)
        by_column = np.zeros(shape)
        by_column[..., self.full.layout.pattern, self.design_column] = weights
        relations = self.basis.relations_in_design.T
        broken = np.abs(by_column @ relations) > 1e-6 * (np.abs(by_column) @ np.abs(relations))
        return np.asarray(~broken.any(axis=(-1, -2)))

    @cached_property
    def from_reported(self) -> Array:
        """The matrix that maps the reported coefficients that are not aliased to `theta`."""
        return np.linalg.inv(self.functionals[~self.aliased])


@dataclass(frozen=True, eq=False)
class Maximum:
    # On the working columns; under separation, the model's limit.
    model: Model
    coordinates: Coordinates
    solution: Solution
    # Without any penalty, and without the binomial coefficients.
    loglik: float
    # None where it says nothing about the estimate's variance.
    information: Symmetric | None
    separation: Separation | None = None
    # Where the information is too ill-conditioned to invert: a matrix from a weighted QR that,
    # times its own transpose, is the inverse.
    inverse_root: Array | None = None
    # The other local maxima that the fit found, if its objective is not concave.
    lower_maxima: Sequence[Solution] = ()

    @property
    def theta(self) -> Array:
        return self.solution.theta

    @property
    def rank(self) -> int:
        return len(self.theta)

    @cached_property
    def free(self) -> Array:
        """The working coordinates that the information determines."""
        return np.arange(self.rank) if self.separation is None else self.separation.unbounded.free

    @property
    def free_information(self) -> Symmetric:
        assert self.information is not None
        if self.separation is None:
            return self.information
        return self.information.along(coordinate_axes(self.rank, self.free))

    @cached_property
    def inverse_information(self) -> Array:
        """Zero in the coordinates that separation leaves undetermined."""
        if self.inverse_root is not None:
            return np.asarray(self.inverse_root @ self.inverse_root.T)
        with blas_for(self.rank):
            if self.separation is None:
                return inverse(self.free_information)
            result = np.zeros((self.rank, self.rank))
            result[np.ix_(self.free, self.free)] = inverse(self.free_information)
        return result

    @cached_property
    def model_covariance(self) -> Covariance:
        return Covariance(self.inverse_information, self.inverse_root)

    @cached_property
    def is_definite(self) -> bool:
        if self.model.family.is_concave or self.model.expected_information:
            return True
        return try_cholesky(self.free_information, 1e-14) is not None

    @cached_property
    def is_ill_conditioned(self) -> bool:
        """Whether rounding in the information could spoil any variance, or there is none."""
        if self.information is None:
            return False
        inflation = self.inverse_information.diagonal() @ np.diagonal(self.information)
        return bool(inflation * self.rank > _MOST_AMPLIFICATION) or not self.is_definite

    def lost_to_rounding(self, functionals: Array, /, *, sandwich: bool) -> Array:
        """Flag the linear functions of `theta` whose variance has fewer than four sure digits."""
        if self.information is None or not (self.is_ill_conditioned and self.is_definite):
            return np.full(functionals.shape[:-1], self.is_ill_conditioned)
        solved = functionals @ self.inverse_information
        exposure = (np.abs(solved) @ np.sqrt(np.abs(np.diagonal(self.information)))) ** 2
        if self.inverse_root is not None and not sandwich:
            # A root keeps nearly twice the digits, both in the factorisation and in a function.
            cancelling = (np.abs(functionals) @ np.sqrt(self.inverse_information.diagonal())) ** 2
            exposure = np.maximum(exposure, cancelling) * 1e-10
        variances = np.abs((solved * functionals).sum(axis=-1))
        return np.asarray(exposure > _MOST_AMPLIFICATION * variances)

    @property
    def has_lost_errors(self) -> bool:
        axes = np.eye(self.rank)[self.free] if self.is_ill_conditioned else np.zeros((0, self.rank))
        return bool(self.lost_to_rounding(axes, sandwich=False).any())

    def unconverged(self) -> "Maximum":
        return replace(self, solution=replace(self.solution, converged=False))

    def predictor_covariance(self, matrix: Matrix, theta: Covariance) -> Callable[[Block], Array]:
        """Return the function that gives each row's predictors' covariance, given that of `theta`."""
        if theta.root is None:
            return self.model.layout.predictor_covariance(matrix, theta.matrix)
        wide = [matrix.wide.widen(axis) for axis in self.model.layout.expand(theta.root.T)]
        return lambda block: add_all(eta[:, None] * eta for eta in map(block.times, wide))

    def value_of(self, functionals: Array) -> Array:
        """Return linear functions of `theta`: infinite where separation leaves them unbounded."""
        values = functionals @ self.theta
        if self.separation is None:
            return np.asarray(values)
        drift = functionals @ self.separation.direction
        falling = drift < -1e-8 * (np.abs(functionals) @ np.abs(self.separation.direction))
        infinite = np.where(falling, -np.inf, np.inf)
        return np.where(self.separation.unbounded.moves(functionals), infinite, values)

    @cached_property
    def coefficients(self) -> Array:
        """The reported coefficients: NaN if aliased, infinite if separated."""
        coordinates = self.coordinates
        if self.separation is None:
            return np.where(coordinates.aliased, np.nan, coordinates.to_reported(self.theta))
        return np.where(coordinates.aliased, np.nan, self.value_of(coordinates.functionals))

    def working_rows(self, rows: Rows) -> Rows:
        """Return any rows of the design as `model` reads them."""
        rows = self.model.prepare(rows)
        return rows.with_matrix(self.coordinates.basis.apply(rows.matrix))

    def count_edge_rows(self, rows: Rows) -> int:
        """Count the working rows in which two cut points meet, and leave an outcome no probability."""
        order = self.model.cut_point_order
        return 0 if order is None else order.count_meetings(rows, self.theta)
