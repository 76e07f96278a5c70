"""The `Variance` protocol: where every standard error and Wald test gets its uncertainty."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from statlr.arrays import Array


@dataclass(frozen=True, eq=False)
class Covariance:
    matrix: Array
    # Where large entries of the matrix would cancel: what, times its own transpose, gives it.
    root: Array | None = None

    def scaled(self, factor: float) -> "Covariance":
        root = None if self.root is None else self.root * np.sqrt(factor)
        return Covariance(self.matrix * factor, root)


class Jacobian(Protocol):
    """How some quantities depend on a fit's internal parameters, to first order."""

    @property
    def gradients(self) -> Array:
        """Quantities by parameters."""

    def covariance(self, parameters: Covariance, /) -> Array: ...

    def variances(self, parameters: Covariance, /) -> Array: ...


@dataclass(frozen=True, eq=False)
class Gradients:
    """A Jacobian that is held as a matrix."""

    gradients: Array

    def covariance(self, parameters: Covariance) -> Array:
        if parameters.root is None:
            return np.asarray(self.gradients @ parameters.matrix @ self.gradients.T)
        return np.asarray((root := self.gradients @ parameters.root) @ root.T)

    def variances(self, parameters: Covariance) -> Array:
        if parameters.root is None:
            return np.asarray(np.vecdot(self.gradients @ parameters.matrix, self.gradients))
        return np.asarray(((self.gradients @ parameters.root) ** 2).sum(axis=1))


class Trust(enum.Enum):
    """How far a variance takes the likelihood as true."""

    FULL = "likelihood ratios are chi-squared, and AIC is defined"
    PARTIAL = "it is that of independent rows, so AIC is defined, but tests are Wald's"
    NONE = "it is weighted, quasi or penalised, so there is no AIC either"


class VarianceRecord(NamedTuple):
    """What a variance takes from the rows, which is all that a stored model keeps of it."""

    # Of the internal parameters; None if the information alone gives it.
    matrix: Array | None
    description: str
    # The degrees of freedom of joint tests: infinite for chi-squared.
    df: float = math.inf
    dispersion: float = 1.0
    clusters: float = math.inf


class Variance(Protocol):
    @property
    def trust(self) -> Trust: ...
    @property
    def record(self) -> VarianceRecord: ...
    @property
    def dispersion(self) -> float | None:
        """The variance of counts over the binomial's; None if nothing is assumed about it."""

    def std_errors(self, jacobian: Jacobian) -> Array:
        """Return NaN for what is `withheld`."""

    def withheld(self, jacobian: Jacobian) -> dict[str, Array]:
        """Flag the quantities that get no standard error, under each reason."""

    def covariance(self, jacobian: Jacobian) -> Array: ...
    def df(self, jacobian: Jacobian) -> Array | float:
        """Return the degrees of freedom of each quantity, or of all alike."""

    def row_errors(self, variances: Callable[[Covariance], Array]) -> Array:
        """Return standard errors of quantities too many for gradients, given their quadratic form."""

    def chi_squared(self, gradients: Array, departures: Array) -> float:
        """Return Wald's statistic for independent quantities; NaN if it cannot be estimated."""
