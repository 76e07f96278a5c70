"""Rules that integrate a piece's likelihood over its random effects."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from statlr.arrays import Array
from statlr.families.base import weigh
from statlr.likelihood.mixed.integrand import (
    Averages,
    Integral,
    Integrand,
    Mode,
    ModeNotFound,
    Point,
    Start,
    log_density,
)
from statlr.likelihood.mixed.structure import Tree, TreeFactor, applied, product, transposed

# Under a heavy tail, the data can flatten an effect's density until it splits in two. Laplace's
# approximation then grows without bound, so it is given up at so many times the prior's variance.
_FLATTEST = 4
# Differences of an exact gradient over this step leave errors near 1e-7 of the information.
_STEP = 3e-7
_SLAB_VALUES = 2**17
# The counts of nodes that are tried for an effect, and the most for all effects together.
NODES, MOST_POINTS = (5, 7, 9, 13, 19, 27, 39, 55, 77, 109, 153, 215, 301), 30_000
# Under quadrature the mode only centres the nodes, so the integral barely depends on it.
_INNER_TOLERANCE = 1e-9


class Rule(Protocol):
    @property
    def nodes(self) -> tuple[int, ...]:
        """For each effect."""

    @property
    def can_grow(self) -> bool:
        """Whether nodes are to be added for as long as they matter."""

    @property
    def difference_step(self) -> float:
        """The step over which differences of its score are least in error."""

    def finer(self, effect: int) -> "Rule | None":
        """Return the rule with more nodes for one effect, unless there can be no more."""

    def integrate(self, integrand: Integrand, mode: Mode) -> Integral: ...


@dataclass(frozen=True)
class Laplace:
    """Takes the integrand for a normal density, for any groupings."""

    nodes, can_grow, difference_step = (1,), False, _STEP

    def finer(self, effect: int) -> None:
        return None

    def integrate(self, integrand: Integrand, mode: Mode) -> Integral:
        point, _, factor = mode
        loglik = np.array([log_density(point) - factor.log_determinant / 2])
        loading = point.sums[:, None] * point.by_cell
        covariance = factor.covariance()
        if covariance.diagonal().max() > _FLATTEST:
            raise ModeNotFound("Laplace's approximation has broken down.")
        averages = Averages(loglik, point.terms.score, loading, point.slope, covariance)
        return integrand.integral(mode, averages)


@functools.lru_cache(64)
def _grid(*nodes: int) -> tuple[Array, Array]:
    """Return Gauss-Hermite nodes, as effects by nodes, and the log of weight over density."""
    rules = zip(*map(np.polynomial.hermite_e.hermegauss, nodes), strict=True)
    places, weights = (np.reshape(np.meshgrid(*parts), (len(nodes), -1)) for parts in rules)
    return places, (np.log(weights / np.sqrt(2 * np.pi)) + places**2 / 2).sum(axis=0)


@dataclass(frozen=True)
class Quadrature:
    """Adaptive Gauss-Hermite quadrature, for one grouping (Pinheiro and Bates, 1995)."""

    nodes: tuple[int, ...]
    can_grow: bool = False

    difference_step = _STEP

    def finer(self, effect: int) -> Self | None:
        more = next((count for count in NODES if count > self.nodes[effect]), MOST_POINTS + 1)
        nodes = (*self.nodes[:effect], more, *self.nodes[effect + 1 :])
        return replace(self, nodes=nodes) if math.prod(nodes) <= MOST_POINTS else None

    def integrate(self, integrand: Integrand, mode: Mode) -> Integral:
        piece, loading, (point, _, factor) = integrand.piece, integrand.loading, mode
        assert isinstance(factor, TreeFactor)
        # However flat the top is, the tails are no wider than the prior's.
        is_adapted = np.min(factor.pivots, axis=0) >= 1
        narrowed = replace(factor, pivots=[np.maximum(pivot, 1) for pivot in factor.pivots])
        centre, root = point.by_cell, narrowed.inverse_root()
        height = piece.cells.sums(point.terms.logs) - (centre**2).sum(axis=0) / 2
        scores, moments = self._weighted_sums(integrand, point, root, height)
        total, score, sums = moments[0, 0], scores[:, 0], piece.sums(scores)
        loglik = height + np.log(total * root.diagonal().prod(axis=1))
        # Each is a mean over the nodes z: of z, of z z', and of the channels' scores times 1 and z.
        mean, squares = moments[0, 1:] / total, moments[1:, 1:] / total
        sums, sums_by_node = sums[:, 0] / total, sums[:, 1:] / total
        by_loading = sums[:, None] * centre + product(sums_by_node, transposed(root))
        slope = np.dot(loading.T, sums) - centre - applied(root, mean)
        spread = product(loading.T[:, :, None], sums_by_node)
        spread -= centre[:, None] * mean + product(root, squares)
        # What stretching the nodes would gain, which is nothing once they are enough.
        stretch = product(transposed(root), spread) + np.eye(len(root))[:, :, None]
        is_upper = np.triu(np.ones((len(root), len(root)), dtype=bool))[:, :, None]
        stretch = np.where(is_upper, stretch, transposed(stretch)) * is_adapted
        covariance = product(product(root, stretch), transposed(root))
        score /= piece.cells.repeated(total)
        return integrand.integral(
            mode, Averages(loglik, score, by_loading, slope.ravel(), covariance)
        )

    def _weighted_sums(
        self, integrand: Integrand, point: Point, root: Array, height: Array
    ) -> tuple[Array, Array]:
        """Sum over the nodes z, each weighted by the density there over that at the mode.

        Return the rows' scores times 1 and z, and the groups' products of those with themselves.
        """
        piece, (places, log_weights) = integrand.piece, _grid(*self.nodes)
        powers = np.vstack([np.ones(len(log_weights)), places])
        pairs = (powers[:, None] * powers).reshape(len(powers) ** 2, -1)
        effects = np.concatenate([point.by_cell[:, None], root], axis=1)
        priors = (product(transposed(effects), effects) / 2).reshape(len(pairs), -1)
        priors[0] += height
        # Each row's ends are linear in z.
        shifts = piece.shift(product(integrand.loading[:, :, None], root))
        slopes = piece.responses.shifted(np.zeros((len(point.ends), 1, 1)), shifts)
        ends = np.concatenate([point.ends[:, None], slopes], axis=1)
        scores, moments = np.zeros(ends.shape), np.zeros(priors.shape)
        slab = _SLAB_VALUES // len(piece.rows) + 1
        for start in range(0, len(log_weights), slab):
            at = slice(start, start + slab)
            logs, score, *_ = piece.terms(powers[:, at].T @ ends, 1)
            logs = piece.cells.sums(logs) - pairs[:, at].T @ priors + log_weights[at, None]
            weights = np.exp(np.maximum(logs, -300, out=logs), out=logs)
            scores += powers[:, at] @ weigh(score, piece.cells.repeated(weights))
            moments += pairs[:, at] @ weights
        return scores, moments.reshape(len(powers), len(powers), -1)


class NestedQuadrature(Quadrature):
    """Quadrature over an outer intercept, at each of whose nodes the inner ones are integrated.

    The outer nodes are centred on the inner integrals' own peak. With many small inner groups,
    that lies many standard errors from the joint mode.
    """

    # Rounding in the outer nodes' weights does not cancel, as it does where the gradient is exact.
    difference_step = 10 * _STEP

    def integrate(self, integrand: Integrand, mode: Mode) -> Integral:
        piece, factor = integrand.piece, mode.factor
        assert isinstance(factor, TreeFactor)
        runs = factor.tree.outward[0]
        assert runs is not None
        within = replace(piece, structure=Tree(runs.items, (None,)))
        inner_mode, outer_mode = (mode.point.effects[span] for span in factor.tree.spans)

        def given(outer: Array) -> tuple[Integral, Array]:
            """Integrate at one value of each outer effect, and return the slope in it too."""
            by_cell = runs.repeated(outer)
            ends = piece.responses.shifted(
                integrand.ends, piece.shift(integrand.loading[:, 1:] * by_cell)
            )
            inner = Integrand(within, ends, integrand.loading[:, :1])
            start = inner_mode - factor.loadings[0][0] * (by_cell - mode.point.by_cell[1])
            found = Quadrature(self.nodes[:1]).integrate(
                inner, inner.mode(Start(start), _INNER_TOLERANCE)
            )
            sums = piece.sums(found.score)
            loading = np.concatenate([found.loading, (sums * by_cell)[:, None]], axis=1)
            integral = Integral(runs.sums(found.loglik) - outer**2 / 2, found.score, loading)
            return integral, runs.sums(integrand.loading[:, 1] @ sums) - outer

        # A fixed number of steps keeps the integral a smooth function of the parameters.
        scale = np.maximum(factor.pivots[1], 1) ** -0.5
        centre = outer_mode + given(outer_mode)[1] * scale**2
        below, above = given(centre - scale)[1], given(centre + scale)[1]
        scale = np.maximum((below - above) / (2 * scale), 1) ** -0.5
        centre += (below + above) / 2 * scale**2

        (places,), log_weights = _grid(max(self.nodes[1], NODES[0]))
        loglik, score, loading = np.full(len(centre), -np.inf), np.zeros(1), np.zeros(1)
        for place, log_weight in zip(places, log_weights, strict=True):
            found = given(centre + scale * place)[0]
            loglik = np.logaddexp(loglik, found.loglik + log_weight)
            share = runs.repeated(np.exp(found.loglik + log_weight - loglik))
            loading = loading + share * (found.loading - loading)
            score = score + piece.cells.repeated(share) * (found.score - score)
        return Integral(loglik + np.log(scale), score, loading)
