"""The maximum of a likelihood with random effects."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.caching import cached_property
from statlr.estimators.maximum import Maximum
from statlr.estimators.separation import Separation, Subspace
from statlr.likelihood.mixed.layout import RandomLayout


class Modes(NamedTuple):
    """For each effect, on the design's scale: every group's likeliest value, and the SD around it."""

    values: list[Array]
    sds: list[Array]


@dataclass(frozen=True, eq=False)
class MixedEstimate:
    # Its `theta` is the working coefficients and then the variance parameters.
    joint: Maximum
    layout: RandomLayout
    # The most that any effect has; 1 is Laplace's approximation.
    nodes: int
    # In standard errors, how far the last nodes that were added moved the estimate.
    movement: float = 0.0

    @property
    def coefficients(self) -> int:
        return self.joint.rank - self.layout.size

    @property
    def variance_parameters(self) -> Array:
        return self.joint.theta[self.coefficients :]

    @cached_property
    def root(self) -> Array:
        """What, times its own transpose, is the covariance of the design's effects."""
        return self.layout.design_root(self.variance_parameters)

    @cached_property
    def covariance_gradients(self) -> Array:
        """Effects by effects by `joint.theta`: the derivatives of that covariance."""
        half = self.layout.design_axes @ self.root.T
        gradients = np.moveaxis(half + half.transpose(0, 2, 1), 0, -1)
        return np.pad(gradients, ((0, 0), (0, 0), (self.coefficients, 0)))

    def separation_in(self, size: int) -> Separation | None:
        """Return the separation among the first parameters. It moves no variance."""
        if (separation := self.joint.separation) is None:
            return None
        unbounded = Subspace(separation.unbounded.directions[:, :size], separation.unbounded.pivots)
        return Separation(unbounded, separation.direction[:size], separation.constraints)

    @cached_property
    def fixed(self) -> Maximum:
        """The model with every effect at zero. It predicts, but has no information."""
        joint, size = self.joint, self.coefficients
        separation = self.separation_in(size)
        solution = joint.solution.mapped(lambda theta: theta[:size])
        coordinates = replace(joint.coordinates, extra=0)
        return Maximum(joint.model, coordinates, solution, joint.loglik, None, separation)
