"""Probabilities averaged over normal noise in the linear predictors, with their derivatives.

Every integral is by the trapezoidal rule, whose error falls exponentially for smooth functions.
The derivative in a variance is half the second one in the mean, so zero is an ordinary point.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
import scipy

from statlr.arrays import Array
from statlr.errors import StatlrError
from statlr.families.base import Family
from statlr.families.binomial import Binomial
from statlr.families.cumulative import Cumulative
from statlr.families.links import Link, Tail
from statlr.families.multinomial import Multinomial

# In SDs, how far out the noise is followed: in one dimension, and in several.
_REACH, _RADIUS = 8.5, 6.8
# Below this SD, five Gauss-Hermite nodes are exact to 1e-11.
_SLIGHT = 0.05
# The moments grow as the nodes times the cube of the outcomes.
_MOST_NODES, _MOST_OUTCOMES = 2**15, 15
_CACHED_VALUES = 2**17


class Average(NamedTuple):
    """Outcomes run along the first axis, and rows along the last."""

    probabilities: Array
    # Their derivatives in each linear predictor, and in each entry of the noise's covariance.
    by_predictor: Array
    by_covariance: Array


def average(family: Family, eta: Array, covariance: Array) -> Average:
    """`covariance` is noises by noises by rows. A single noise moves all predictors alike."""
    if isinstance(family, Multinomial):
        return _multinomial(family, eta, covariance)
    assert isinstance(family, Binomial | Cumulative)
    link, variance = family.link, np.broadcast_to(covariance[0, 0], eta.shape)
    beyond, density, bend = found = np.empty((3, *eta.shape))
    is_upper = eta > 0
    for side, tail, at in ((1, link.upper, is_upper), (-1, link.lower, ~is_upper)):
        found[:, at] = _Side(link, tail, side).averaged(side * eta[at], variance[at])
    # Outcomes by predictors: the sign with which each distribution function enters.
    signs = np.sign(family.pullback(np.zeros((len(eta), 1)), np.eye(family.outcomes))).T
    below, above = np.where(is_upper, 1 - beyond, beyond), np.where(is_upper, beyond, 1 - beyond)
    net = signs.sum(axis=1, keepdims=True)
    # Differences are taken in the nearer tail, where they keep their digits.
    chances = np.where(
        np.abs(signs) @ eta > 0, (net > 0) - signs @ above, (net < 0) + signs @ below
    )
    return Average(chances.clip(0), signs[..., None] * density, (signs @ bend / 2)[:, None, None])


class _Side(NamedTuple):
    """One tail of a link. `out` is how far a predictor lies towards it."""

    link: Link
    tail: Tail
    sign: int

    def averaged(self, out: Array, variance: Array) -> Array:
        """Return the mean of the tail's probability, of the density, and of the density's slope."""
        # Separation puts a predictor exactly there, and no noise brings it back.
        sd = np.sqrt(np.where(out == self.link.far, 0, variance.clip(0)))
        is_slight = sd < np.maximum(_SLIGHT, 1e-4 * out)
        bands = np.floor(4 * np.log2(np.where(is_slight, 1, sd)))
        result = np.empty((3, len(out)))
        result[:, is_slight] = self._by_hermite(out[is_slight], sd[is_slight])
        for band in np.unique(bands[~is_slight]):
            at = (bands == band) & ~is_slight
            result[:, at] = self._by_lattice(out[at], sd[at], 2 ** (band / 4))
        return result

    def _by_hermite(self, out: Array, sd: Array) -> Array:
        nodes, weights = np.polynomial.hermite_e.hermegauss(5 if sd.any() else 1)
        points = out[:, None] + sd[:, None] * nodes
        density = self.link.pdf(self.sign * points)
        bend = density * self.link.pdf_slope(self.sign * points)
        values = np.array([np.exp(self.tail.log(points)), density, bend])
        return np.asarray(values @ weights / weights.sum())

    def _by_lattice(self, out: Array, sd: Array, lowest: float) -> Array:
        """Tabulate the tail under most of the noise, and add each row's remainder to that.

        The table is as smooth as the noise is wide, so a row takes about 30 nodes at any SD.
        """
        step, shared = 0.35 * lowest, 0.8 * lowest**2
        # From here on, distances are in steps.
        rest, nearest = (sd**2 - shared) / step**2, np.rint(out / step)
        reach = math.ceil(_REACH * math.sqrt(rest.max()))
        offsets = np.arange(-reach, reach + 1.0)
        centres, centre_of = np.unique(nearest, return_inverse=True)
        points, point_of = np.unique(centres[:, None] + offsets, return_inverse=True)
        windows = self._tabulated(points * step, math.sqrt(shared))[point_of]
        windows = windows.reshape(len(centres), -1)
        miss, sums = out / step - nearest, np.empty((len(out), 3))
        powers = np.vander(offsets, 3, increasing=True)
        exponents = np.column_stack([-(miss**2) / 2, miss, np.full(len(out), -0.5)]) / rest[:, None]
        for at in _runs(len(out), len(offsets)):
            sums[at] = (np.exp(exponents[at] @ powers.T) * windows[centre_of[at]]) @ powers
        mass, first, second = sums.T / np.sqrt(2 * np.pi * rest)
        slope = (first - miss * mass) / rest
        bend = ((second - 2 * miss * first + miss**2 * mass) / rest - mass) / rest
        return np.array([mass, -slope / step, -self.sign * bend / step**2])

    def _tabulated(self, out: Array, sd: float) -> Array:
        """The nodes are even in the inverse sinh, and so are dense where the link bends."""
        count = max(math.ceil(35 * math.asinh(_REACH * sd)), 30)
        even = np.linspace(np.arcsinh(out - _REACH * sd), np.arcsinh(out + _REACH * sd), count)
        points = np.sinh(even)
        weights = np.cosh(even) * np.exp(-(((points - out) / sd) ** 2) / 2)
        return np.asarray(
            (weights * np.exp(self.tail.log(points))).sum(axis=0) / weights.sum(axis=0)
        )


def _runs(rows: int, depth: int) -> list[slice]:
    length = _CACHED_VALUES // depth + 1
    return [slice(start, start + length) for start in range(0, rows, length)]


def _multinomial(family: Multinomial, eta: Array, covariance: Array) -> Average:
    """Integrate along the noise's principal axes. The derivatives follow from three moments."""
    count, rows = family.outcomes, eta.shape[1]
    if count > _MOST_OUTCOMES and covariance.any():
        raise StatlrError(
            f"Averaging over the random effects of {count} outcomes is not available; the limit is "
            f"{_MOST_OUTCOMES}. Merge outcomes, or predict with random='zero'."
        )
    is_shared = bool((covariance == covariance[..., :1]).all())
    variances, axes = np.linalg.eigh((covariance[..., :1] if is_shared else covariance).T)
    roots = np.zeros((len(axes), count, count - 1))
    roots[:, family.others] = (axes * np.sqrt(variances.clip(0))[:, None])[..., ::-1]
    roots *= np.where(roots.sum(axis=1, keepdims=True) < 0, -1, 1)
    # Rows that need about the same steps share a rule.
    spreads = np.ptp(roots, axis=1)
    grades = np.where(spreads < 1e-5, 0, np.ceil(4 * np.log2(1 + spreads)))
    distinct, rule_of = np.unique(grades, axis=0, return_inverse=True)
    chances = family.probabilities(eta).T
    first, second, third = moments = [np.empty((*[count] * order, rows)) for order in (1, 2, 3)]
    for number, grade in enumerate(distinct):
        nodes, weights = _rule(tuple(2 ** (grade / 4) - 1))
        members = np.arange(rows) if is_shared else np.flatnonzero(rule_of.ravel() == number)
        own = roots if is_shared else roots[members]
        shared = _Nodes.of(own[:1] @ nodes, weights) if (own == own[0]).all() else None
        for run in _runs(
            len(members), len(weights) // 4 + count**3 if shared else len(weights) * 8
        ):
            at = members[run]
            found = (shared or _Nodes.of(roots[at] @ nodes, weights)).moments(chances[at])
            for moment, values in zip(moments, found, strict=True):
                moment[..., at] = values
    same = np.eye(count)[..., None]
    slopes = same * first[:, None] - second
    pair_slopes = (same[:, None] + same) * second[:, :, None] - 2 * third
    bends = (same[:, :, None] * slopes[:, None] - pair_slopes)[:, family.others]
    return Average(first, slopes[:, family.others], bends[:, :, family.others] / 2)


class _Nodes(NamedTuple):
    """What each node multiplies the outcomes' odds by: for all rows alike, or for each."""

    factors: Array
    # For each order: the weighted products of the factors, and the outcomes in each product.
    products: list[tuple[Array, Array]]

    @classmethod
    def of(cls, shifts: Array, weights: Array) -> "_Nodes":
        # The floor keeps the cube of a reciprocal finite.
        factors = np.exp(np.maximum(shifts - shifts.max(axis=1, keepdims=True), -230))
        products = []
        for order in (1, 2, 3):
            sets = itertools.combinations_with_replacement(range(shifts.shape[1]), order)
            outcomes = np.array(list(sets)).T
            product = functools.reduce(np.multiply, (factors[:, k] for k in outcomes), weights)
            products.append((product.transpose(0, 2, 1), outcomes))
        return cls(factors, products)

    def moments(self, chances: Array) -> list[Array]:
        """Return the mean products of one, two and three probabilities, given those at no noise."""
        rows, count = chances.shape
        inverse = 1 / (chances.reshape(len(self.factors), -1, count) @ self.factors)
        result, power = [], inverse
        for product, outcomes in self.products:
            values = (power @ product).reshape(rows, -1) * chances[:, outcomes].prod(axis=1)
            moment = np.empty((*[count] * len(outcomes), rows))
            for order in itertools.permutations(outcomes):
                moment[order] = values.T
            result.append(moment)
            if len(outcomes) < 3:
                power = power * inverse
        return result


@functools.lru_cache(maxsize=16)
def _rule(spreads: tuple[float, ...]) -> tuple[Array, Array]:
    """Return standard normal nodes, axes by nodes, and weights, given each axis's SD of log odds.

    A lattice within a ball is right to 1e-8. Where that needs too many nodes it is thinned, and
    where it would be too thin, Sobol's points take its place.
    """
    used = np.flatnonzero(spreads)
    # The probabilities have poles this far from the real line.
    pole = np.minimum(np.pi / np.array(spreads)[used], 6)
    steps, size = 2 * np.pi * pole / (22 + pole**2 / 2), len(used)
    ball = np.pi ** (size / 2) / math.gamma(size / 2 + 1) * _RADIUS**size
    thinning = max(ball / steps.prod() / _MOST_NODES, 1) ** (1 / max(size, 1))
    if thinning > 2 or (steps * thinning > 1.4).any():
        even = scipy.stats.qmc.Sobol(size, seed=0).random(_MOST_NODES)
        points, weights = scipy.special.ndtri(even.T + 2.0**-31), np.ones(_MOST_NODES)
    else:
        points = np.zeros((0, 1))
        for step in steps * thinning:
            line = step * np.arange(-(_RADIUS // step), _RADIUS // step + 1)
            points = np.vstack([points.repeat(len(line), axis=1), np.tile(line, points.shape[1])])
            points = points[:, (points**2).sum(axis=0) <= _RADIUS**2]
        weights = np.exp(-(points**2).sum(axis=0) / 2)
    nodes = np.zeros((len(spreads), len(weights)))
    nodes[used] = points
    return nodes, weights / weights.sum()
