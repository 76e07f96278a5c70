"""A likelihood in other coordinates: rescaled, or confined to where linear constraints hold."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.matrix.linalg import LinearMap, Symmetric, linear_map
from statlr.solvers.objective import Derivatives, Inequalities, Objective


@dataclass(frozen=True, eq=False)
class Restricted:
    """The inner likelihood at `origin + axes @ phi`, as a function of `phi`."""

    inner: Objective
    origin: Array
    axes: LinearMap

    @property
    def information_cost(self) -> float:
        return self.inner.information_cost

    @property
    def information_is_hessian(self) -> bool:
        return self.inner.information_is_hessian

    @property
    def is_concave(self) -> bool:
        return self.inner.is_concave

    def flattened(self) -> "Restricted":
        """Return the same function of `phi` as one restriction, if it is a restriction of another."""
        if not isinstance(outer := self.inner, Restricted):
            return self
        return Restricted(outer.inner, outer.embed(self.origin), outer.axes @ self.axes)

    def embed(self, phi: Array) -> Array:
        return np.asarray(self.origin + self.axes @ phi)

    def restrict(self, information: Symmetric | None) -> Symmetric | None:
        return None if information is None else information.along(self.axes)

    def evaluate(self, theta: Array, order: int) -> Derivatives:
        loglik, score, information = self.inner.evaluate(self.embed(theta), order)
        if not order:
            return Derivatives(loglik)
        return Derivatives(loglik, self.axes.T @ score, self.restrict(information))

    def violated(self, theta: Array) -> Inequalities | None:
        if (found := self.inner.violated(self.embed(theta))) is None:
            return None
        slopes, constants = found
        return Inequalities((self.axes.T @ slopes.T).T, constants + slopes @ self.origin)

    def information_root(self, theta: Array) -> Array:
        return np.asarray((self.axes.T @ self.inner.information_root(self.embed(theta)).T).T)

    def units(self) -> int:
        return self.inner.units()

    def subset(self, units: Array) -> "Restricted":
        return replace(self, inner=self.inner.subset(units))


def coordinate_axes(size: int, free: Array) -> LinearMap:
    """Return axes along which only the `free` coordinates move."""
    return linear_map(np.ones(len(free)), free, np.arange(len(free)), (size, len(free)))


def axes_keeping(functionals: Array) -> LinearMap:
    """Return axes along which each of these independent linear functions stays constant."""
    count, size = functionals.shape
    unit = functionals / np.abs(functionals).max(axis=1, keepdims=True)
    triangle, order = scipy.linalg.qr(unit, mode="r", pivoting=True)
    solved = -scipy.linalg.solve_triangular(triangle[:, :count], triangle[:, count:])
    bound, free = np.nonzero(solved)
    return linear_map(
        np.r_[np.ones(size - count), solved[bound, free]],
        np.r_[order[count:], order[bound]],
        np.r_[np.arange(size - count), free],
        (size, size - count),
    )
