"""The one thing that solvers and inference see of a model."""

from typing import NamedTuple, Protocol

import numpy as np

from statlr.arrays import Array
from statlr.matrix.linalg import Symmetric

NOTHING = np.zeros(0)


class Derivatives(NamedTuple):
    """The log-likelihood and the derivatives that were asked for. It adds across rows."""

    loglik: float
    score: Array = NOTHING
    information: Symmetric | None = None


class Inequalities(NamedTuple):
    """The conditions `slopes @ theta + constants >= 0`."""

    slopes: Array
    constants: Array


class Scored(Protocol):
    def evaluate(self, theta: Array, order: int) -> Derivatives:
        """Return the log-likelihood; at order 1 the score too; at order 2 the information too."""


class Curved(Scored, Protocol):
    @property
    def information_cost(self) -> float:
        """Roughly, the extra time for the information over the time for the score."""

    @property
    def information_is_hessian(self) -> bool:
        """False when the information only approximates minus the second derivative."""

    def violated(self, theta: Array) -> Inequalities | None:
        """Return the worst of the conditions for valid probabilities that `theta` breaks, if any."""


class Objective(Curved, Protocol):
    @property
    def is_concave(self) -> bool:
        """False if there can be several local maxima."""

    def information_root(self, theta: Array) -> Array:
        """Return a matrix whose cross-products are the information, without ever forming those."""

    def units(self) -> int:
        """Count the independent pieces, rows or strata, of which this is the sum."""

    def subset(self, units: Array) -> "Objective":
        """Return the sum over some units only."""
