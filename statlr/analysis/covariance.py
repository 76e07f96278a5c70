"""A covariance of the parameters, and the delta method's products with it."""

from dataclasses import dataclass
from typing import Protocol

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
