"""Steps that keep every probability valid, for likelihoods that alone do not see to it."""

from collections.abc import Callable

import numpy as np

from statlr.arrays import Array
from statlr.likelihood.base import Curved
from statlr.linalg import cholesky

_MOST_ROUNDS = 100


def feasible_step(
    likelihood: Curved, theta: Array, step: Array, whitening: Callable[[], Array]
) -> Array | None:
    """Return the step nearest to `step` that ends at a valid point, or None if there is none.

    Distance is in the axes that `whitening` gives, so a Newton step becomes the best valid one.
    """
    if (found := likelihood.violated(theta + step)) is None:
        return step
    axes, slopes, constants = whitening(), found.slopes, found.constants
    for _ in range(_MOST_ROUNDS):
        shortfalls = -(slopes @ (theta + step) + constants)
        change, binding = _least_distance(slopes @ axes, shortfalls)
        result: Array = step + axes @ change
        # Axes of very unequal length leave an error, which the plain coordinates remove.
        left = -(slopes[binding] @ (theta + result) + constants[binding])
        result += np.linalg.lstsq(slopes[binding], left, rcond=None)[0]
        if (found := likelihood.violated(theta + result)) is None:
            return result
        slopes, constants = np.vstack([slopes, found.slopes]), np.r_[constants, found.constants]
    return None


def feasible_start(likelihood: Curved, start: Array) -> Array:
    """Return the valid point nearest to a start that was borrowed from another fit."""

    def whitening() -> Array:
        return cholesky(np.asarray(likelihood.evaluate(start, 2).information), 1e-6).inverse_root

    if likelihood.violated(start) is None or not np.isfinite(likelihood.evaluate(start, 0).loglik):
        return start
    step = feasible_step(likelihood, start, np.zeros(len(start)), whitening)
    return start if step is None else start + step


def _least_distance(slopes: Array, shortfalls: Array) -> tuple[Array, Array]:
    """Return the shortest u with `slopes @ u >= shortfalls`, and flag the conditions that bind."""
    from scipy.optimize import nnls

    lengths = np.maximum(np.linalg.norm(slopes, axis=1), 1e-100)
    unit, distances = slopes / lengths[:, None], shortfalls / lengths
    system = np.vstack([unit.T, distances / distances.max()])
    target = np.r_[np.zeros(unit.shape[1]), 1]
    binding = nnls(system, target, maxiter=100 + 30 * len(unit))[0] > 0
    return np.linalg.lstsq(unit[binding], distances[binding], rcond=None)[0], binding
