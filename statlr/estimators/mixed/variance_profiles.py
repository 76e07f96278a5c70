"""Profile likelihoods of the random effects' SDs and correlations."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.errors import ConvergenceError
from statlr.estimators.maximiser import determined_part, limit_likelihood
from statlr.estimators.mixed.climb import away_from_zero, rough_information
from statlr.estimators.mixed.estimate import MixedEstimate
from statlr.estimators.mixed.ratios import MixedHeldMaxima
from statlr.likelihood.mixed.marginal import Marginal
from statlr.matrix.linalg import Symmetric
from statlr.solvers.objective import Derivatives
from statlr.solvers.restricted import Restricted, axes_keeping

# In working units. An SD this large that still fits has no upper limit.
_UNBOUNDED = 100.0
# Among parameters that are all much smaller, an ordinary step would turn their direction at random.
_LEAST_ANCHOR = 0.3


class _Reordered:
    """The likelihood in parameters whose first few describe some effects alone."""

    def __init__(
        self,
        maxima: MixedHeldMaxima,
        estimate: MixedEstimate,
        first: Sequence[int] = (),
        without: Collection[int] = (),
    ) -> None:
        joint, self.maxima = estimate.joint, maxima
        self.layout, parameters = estimate.layout.leading(
            estimate.variance_parameters, first, without
        )
        marginal = replace(maxima.objective, layout=self.layout)
        self.likelihood = limit_likelihood(marginal, estimate.separation_in(marginal.size))
        coefficients = determined_part(joint.theta, joint.separation)[: -estimate.layout.size]
        self.theta = np.concatenate([coefficients, parameters])
        # Where the variance parameters begin.
        self.first = len(coefficients)
        self._curvature: Symmetric | None = None

    def top(
        self, start: Array, held: Array | None = None, likelihood: Restricted | None = None
    ) -> tuple[Array, float]:
        """Climb, keeping a linear function of the variance parameters; return the top and deviance."""
        axes = (
            np.eye(len(start))
            if held is None
            else axes_keeping(np.pad(held, (self.first, 0))[None])
        )
        restricted = Restricted(likelihood or self.likelihood, start, axes)
        if self._curvature is None:
            free = Restricted(self.likelihood, start, np.eye(len(start))).flattened()
            self._curvature = rough_information(free, away_from_zero(free))
        solution = self.maxima.climb(restricted, restricted.restrict(self._curvature), 0)
        if not solution.converged:
            raise ConvergenceError("The likelihood could not be maximised at a given variance.")
        fall = self.maxima.maximum.loglik - solution.loglik
        return restricted.embed(solution.theta), max(2 * fall, 0.0)


def deviance_without(
    maxima: MixedHeldMaxima, estimate: MixedEstimate, effects: Collection[int]
) -> float:
    if not estimate.root[list(effects)].any():
        return 0.0
    smaller = _Reordered(maxima, estimate, without=effects)
    return smaller.top(smaller.theta)[1]


class _Profile:
    """The root of the deviance along one quantity, each fit starting from the nearest one."""

    def __init__(
        self, centre: float, theta: Array, fit_at: Callable[[float, Array], tuple[Array, float]]
    ) -> None:
        self._centre, self._fit_at, self._solved = centre, fit_at, {centre: (theta, 0.0)}

    def root(self, value: float) -> float:
        if value not in self._solved:
            nearest = min(self._solved, key=lambda known: abs(known - value))
            self._solved[value] = self._fit_at(value, self._solved[nearest][0].copy())
        return math.sqrt(self._solved[value][1])

    def limit(self, stride: float, edge: float, critical: float) -> float:
        """Search from the estimate towards `edge`, which is returned if it fits well enough."""
        inside, room = self._centre, abs(edge - self._centre)
        while True:
            outside = (
                edge if stride >= room else self._centre + math.copysign(stride, edge - inside)
            )
            if (root := self.root(outside)) >= critical:
                break
            if outside == edge:
                return edge
            inside, stride = outside, stride * min(1.1 * critical / max(root, 1e-9), 3)
        tolerance = 1e-4 * abs(outside - self._centre)
        return float(
            scipy.optimize.brentq(
                lambda at: self.root(at) - critical, inside, outside, xtol=tolerance
            )
        )


def _reach(estimate: MixedEstimate, gradient: Array, critical: float, most: float) -> float:
    """Return half of Wald's interval as a first stride, or `most` where that says nothing."""
    reach = critical * math.sqrt(abs(gradient @ estimate.joint.inverse_information @ gradient))
    return reach if 1e-6 * most < reach < most else most


def sd_limits(
    maxima: MixedHeldMaxima, estimate: MixedEstimate, effect: int, critical: float
) -> tuple[float, float]:
    ordered = _Reordered(maxima, estimate, [effect])
    held, unit = (
        np.eye(ordered.layout.size)[0],
        float(ordered.layout.design_axes[0, effect, effect]),
    )
    sd = float(ordered.theta[ordered.first] * unit)

    def fit_at(value: float, start: Array) -> tuple[Array, float]:
        start[ordered.first] = value / unit
        return ordered.top(start, held)

    profile, gradient = (
        _Profile(sd, ordered.theta, fit_at),
        estimate.covariance_gradients[effect, effect],
    )
    stride = _reach(estimate, gradient / (2 * sd or 1), critical, max(sd, unit / 2))
    edge = max(_UNBOUNDED * unit, 2 * sd)
    low, high = (profile.limit(stride, end, critical) for end in (0.0, edge))
    return low, math.inf if high == edge else high


def correlation_limits(
    maxima: MixedHeldMaxima, estimate: MixedEstimate, first: int, second: int, critical: float
) -> tuple[float, float]:
    # Where either effect can go, any correlation fits.
    least = min(deviance_without(maxima, estimate, [effect]) for effect in (first, second))
    if least <= critical**2:
        return -1.0, 1.0
    ordered = _Reordered(maxima, estimate, [first, second])
    # The second effect's row of the root. Its angle to the first's gives the correlation.
    row, own = ordered.layout.design_axes[:, second, [first, second]].T, slice(ordered.first, None)

    def fit_at(value: float, start: Array) -> tuple[Array, float]:
        way, here = np.array([value, math.sqrt(1 - value**2)]), row @ start[own]
        start[own][1:3] += np.linalg.solve(row[:, 1:3], way * np.linalg.norm(here) - here)
        theta, deviance = ordered.top(start, way[1] * row[0] - way[0] * row[1])
        # An SD that passed through zero has turned the correlation over.
        has_turned = theta[ordered.first] < 0 or way @ row @ theta[own] < 0
        return (start, least) if has_turned else (theta, deviance)

    here = row @ ordered.theta[own]
    profile = _Profile(float(here[0] / np.linalg.norm(here)), ordered.theta, fit_at)
    sds = np.linalg.norm(estimate.root[[first, second]], axis=1)
    stride = _reach(
        estimate, estimate.covariance_gradients[first, second] / sds.prod(), critical, 0.5
    )
    return profile.limit(stride, -1.0, critical), profile.limit(stride, 1.0, critical)


@dataclass(frozen=True, eq=False)
class _Ratio:
    """The root of one variance over another, each a quadratic form in its own parameters."""

    shared: Array
    rest: Array
    residual: float

    @property
    def is_shared(self) -> Array:
        return np.asarray(self.shared.diagonal() > 1e-12)

    def of(self, parameters: Array) -> float:
        above, below = (parameters @ form @ parameters for form in (self.shared, self.rest))
        return math.sqrt(max(above, 0) / (below + self.residual))

    def log_gradient(self, parameters: Array) -> Array:
        above, below = self.shared @ parameters, self.rest @ parameters
        return np.asarray(
            above / (above @ parameters) - below / (below @ parameters + self.residual)
        )

    def scales(self, value: float, parameters: Array) -> Array:
        """Return what multiplies each parameter, for the ratio to be `value`."""
        return np.where(self.is_shared, value / self.of(parameters), 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class _AtRatio(Marginal):
    """The likelihood once the shared parameters are scaled, so that a ratio has a given value.

    Their own scale then changes nothing. A penalty, which is zero at the top, keeps it in place.
    """

    ratio: _Ratio
    value: float
    # The ratio at which the penalty keeps the unscaled parameters.
    anchor: float
    stiffness: float

    def evaluate(self, theta: Array, order: int) -> Derivatives:
        own, before = theta[-self.layout.size :], (self.model.layout.size, 0)
        scales = np.pad(self.ratio.scales(self.value, own), before, constant_values=1)
        slope, point = np.pad(self.ratio.log_gradient(own), before), scales * theta
        jacobian = np.diag(scales) - np.outer(np.pad(self.ratio.is_shared, before) * point, slope)
        loglik, score, information = super().evaluate(point, order)
        gap = math.log(self.ratio.of(own) / self.anchor)
        if information is not None:
            penalty = self.stiffness * np.outer(slope, slope)
            information = Symmetric(information.along(jacobian).entries + penalty)
        pull = self.stiffness * gap
        return Derivatives(loglik - pull * gap / 2, score @ jacobian - pull * slope, information)


def ratio_limits(
    maxima: MixedHeldMaxima,
    estimate: MixedEstimate,
    weights: tuple[Array, Array],
    residual: float,
    critical: float,
) -> tuple[float, float]:
    ordered = _Reordered(maxima, estimate)
    axes, own, free = ordered.layout.design_axes, slice(ordered.first, None), ordered.likelihood
    shared, rest = (np.einsum("ajk,bmk,jm->ab", axes, axes, part) for part in weights)
    ratio = _Ratio(shared, rest, residual)
    settings = {field.name: getattr(free.inner, field.name) for field in fields(Marginal)}

    def fit_at(value: float, start: Array) -> tuple[Array, float]:
        if not value:
            return start, deviance_without(
                maxima, estimate, np.flatnonzero(weights[0].diagonal()).tolist()
            )
        if not ratio.of(start[own]):
            start[own] += ratio.is_shared & ordered.layout.diagonal
        start[own] *= ratio.scales(anchor := max(value, _LEAST_ANCHOR), start[own])
        stiffness = (critical * anchor / stride) ** 2
        inner = _AtRatio(**settings, ratio=ratio, value=value, anchor=anchor, stiffness=stiffness)
        return ordered.top(start, likelihood=replace(free, inner=inner))

    profile = _Profile(centre := ratio.of(ordered.theta[own]), ordered.theta, fit_at)
    edge = max(_UNBOUNDED, 2 * centre)
    gradient = np.tensordot(weights[0], estimate.covariance_gradients) / (
        2 * centre * residual or 1
    )
    stride = _reach(estimate, gradient, critical, max(centre, 0.25))
    low, high = (profile.limit(stride, end, critical) for end in (0.0, edge))
    return low**2, math.inf if high == edge else high**2
