"""Steps that keep every probability valid, for likelihoods that alone do not see to it."""

import numpy as np

from statlr.arrays import Array
from statlr.matrix.linalg import inverse_root_of, root_of
from statlr.solvers.objective import Curved

_MOST_ROUNDS = 100
# An outcome with few rows leaves directions that only the conditions bound. Each condition that is
# in play gets this share of the usual curvature, which changes nothing once it holds exactly.
_STIFFNESS = 1e-3


def valid_step(
    likelihood: Curved, theta: Array, score: Array, step: Array, root: Array | None = None
) -> Array | None:
    """Return `step` if it ends at a valid point, and otherwise the best one that does, if any.

    The best is that of the quadratic model at `theta`, whose information is `root.T @ root`.
    """
    if (broken := likelihood.violated(theta + step)) is None:
        return step
    if root is None:
        loglik, _, information = likelihood.evaluate(theta, 2)
        if not np.isfinite(loglik):
            return None
        root = root_of(np.asarray(information))
    slopes, constants = broken
    weight = _STIFFNESS * max(np.median(np.linalg.norm(root, axis=0)), 1e-3)
    for _ in range(_MOST_ROUNDS):
        stiff = weight * slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-100)
        axes = inverse_root_of(np.vstack([root, stiff, 1e-7 * np.eye(len(theta))]))
        step = axes @ (score @ axes)
        if (shortfalls := -(slopes @ (theta + step) + constants)).max() > 0:
            change, binding = _least_distance(slopes @ axes, shortfalls)
            step += axes @ change
            # Axes of very unequal length leave an error, which the plain coordinates remove.
            left = -(slopes[binding] @ (theta + step) + constants[binding])
            step += np.linalg.lstsq(slopes[binding], left, rcond=1e-10)[0]
        if (found := likelihood.violated(theta + step)) is None:
            return np.asarray(step)
        slopes, constants = np.vstack([slopes, found.slopes]), np.r_[constants, found.constants]
    return None


def feasible_start(likelihood: Curved, start: Array) -> Array:
    """Return the valid point nearest to a start that was borrowed from another fit."""
    step = valid_step(likelihood, start, 0 * start, 0 * start)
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
