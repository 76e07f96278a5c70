"""What an estimator gives: the `Fitted` protocol, and the optional ones that it may offer.

A fit's internal parameters are in whatever coordinates suit it. They show only as the columns of
gradients and covariances, which callers pass on without reading.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from statlr.analysis.variance import Covariance, Jacobian
from statlr.arrays import Array
from statlr.data.sources import Source
from statlr.errors import StatlrError
from statlr.matrix.basis import Basis
from statlr.matrix.matrix import Matrix
from statlr.model_frame.rows import Rows

T = TypeVar("T")


@dataclass(frozen=True)
class Lack:
    """Stands in for a protocol that a fit does not offer. It is false."""

    # The rest of a sentence that starts with what was asked for.
    reason: str

    def __bool__(self) -> Literal[False]:
        return False


def require(offered: T | Lack, purpose: str) -> T:
    """Return an optional protocol of a fit, or refuse `purpose` with the fit's reason."""
    if isinstance(offered, Lack):
        raise StatlrError(f"{purpose} {offered.reason}")
    return offered


class Parameters(Jacobian, Protocol):
    """The parameters as they are reported. Each array has an entry for each of them."""

    @property
    def index(self) -> "pd.Index[Any]": ...
    @property
    def names(self) -> list[str]:
        """The index, with any levels joined by colons."""

    @property
    def values(self) -> Array:
        """NaN if aliased, and infinite if separated."""

    @property
    def blocks(self) -> Array:
        """The name of each one's block: "slope", "intercept" or "cut point"."""

    @property
    def equations(self) -> list[Any]:
        """The outcome or cut point that each belongs to; None if it is in every equation."""

    @property
    def columns(self) -> Array:
        """The column of the design that each multiplies."""

    @property
    def aliased(self) -> Array: ...

    def linear(self, weights: Array) -> tuple[Array, Array]:
        """Return the values and gradients of `weights @ parameters`; NaN if not estimable."""

    def without(self, columns: Collection[int]) -> tuple[Array, Array]:
        """Return the same for independent functions that are zero if these columns can go."""

    def log_ratios(self, changes: Array) -> Iterator[tuple[Any, int, Array]]:
        """For changes of a row of the design, yield the log odds ratios as `linear` weights.

        Each comes with its outcome or cut point, if it has one, and the number of its change.
        """


class Predictions(Protocol):
    """What a fit says of some rows. Rows run along the last axis of every array."""

    def probabilities(self) -> Array: ...
    def links(self) -> Array: ...
    def expected(self) -> Array:
        """Return the probabilities that the observed outcomes are to be held against."""

    def inestimable(self) -> Array | None:
        """Flag the rows that depend on aliased coefficients, if any do."""

    def separated(self) -> Array:
        """Flag the fitted rows in which separation rules out some outcome."""

    def count_at_edge(self) -> int:
        """Count the rows in which two cumulative curves meet."""


class Risks(Predictions, Protocol):
    """Predictions that are each row's own risks, whatever the other rows, with their Jacobian.

    A total is, for each outcome, a weighted sum over the rows followed by its gradient.
    """

    def log_probabilities(self) -> Array: ...
    def variances(self, parameters: Covariance, outcomes: slice = ...) -> Array: ...
    def link_variances(self, parameters: Covariance) -> Array: ...
    def totals(self, weights: Array) -> Array: ...
    def slope_totals(
        self, weights: Array, changes: Sequence[tuple[Array, Matrix]], random: Array | None = None
    ) -> Array:
        """Total the risks' derivatives, given columns' numbers and their derivatives per spread.

        `random` is the derivative of `Rows.random`, if that has any.
        """


class Information(Protocol):
    """The curvature at the estimate, which is the bread of every variance."""

    @property
    def model_covariance(self) -> Covariance: ...
    @property
    def is_definite(self) -> bool:
        """Whether the objective curves downwards in every direction, as any variance needs."""

    @property
    def is_ill_conditioned(self) -> bool: ...
    def lost_to_rounding(self, gradients: Array, /, *, sandwich: bool) -> Array: ...


class Scores(Protocol):
    """Some rows' terms in the estimating equations."""

    def outer_products(self, leverage_power: float) -> Array:
        """Sum each observation's score times itself, over (1 - leverage) to twice that power."""

    def by_group(self, codes: Array, groups: int) -> Iterator[tuple[slice, Array]]:
        """Yield a run of groups at a time, and their summed scores."""


class OneStep(NamedTuple):
    """For each row, the Newton step that leaving it out would start. NaN if it is fitted exactly."""

    leverage: Array
    # In model-based standard errors.
    squared_length: Array
    # The model-based variance of the row's linear predictors, and the step's largest change to one.
    variance: Array
    change: Array
    # Linear predictors by rows: the score, inflated for leverage.
    scores: Array


class Influence(Protocol):
    def leverages(self) -> Array: ...
    def one_step(self) -> OneStep: ...
    def sum_gradients(
        self, scores: Array, function: Callable[[Array, slice], T], among: Array | None = None
    ) -> T:
        """Add a function over blocks of rows, given their `scores` as parameters by rows."""


class Profile(Protocol):
    """The highest likelihood at each value of one linear function of the parameters."""

    def deviance(self, value: float) -> float: ...
    def bound(self, side: int, critical: float) -> float: ...


class Likelihood(Protocol):
    """The function that was maximised. A hypothesis holds linear functions at given values."""

    def at(self, coefficients: Array, order: int) -> tuple[float, Array]:
        """Return the log-likelihood without any penalty and, at order 1, its score."""

    def null(self) -> tuple[float, int]:
        """Return the log-likelihood and rank of the model with the intercept and offsets alone."""

    def ratio_statistic(self, gradients: Array, values: Array) -> float: ...
    def score_statistic(self, gradients: Array, values: Array) -> float: ...
    def profile(self, gradient: Array) -> Profile: ...
    def deviance_at_zero(self, gradient: Array) -> float:
        """Return `ratio_statistic` for one function by any means, or else NaN."""

    def contains(self, smaller: "Fitted", pairs: Source[tuple[Rows, Rows]]) -> bool:
        """Tell whether another model is a special case, given the same rows as each reads them."""


class Refits(Protocol):
    """The same estimator on the same design, tuned afresh: the one route to a refit."""

    @property
    def size(self) -> int:
        """The rows that a refit visits, once repeated ones are merged."""

    def fit(self, columns: Collection[int] | None = None) -> "Fitted":
        """Fit on some columns of the design, or on all."""

    def reweighted(self, multiplier: Array) -> "Refits": ...
    def on(self, rows: Rows) -> "Refits": ...


class CutPoints(Protocol):
    @property
    def freed(self) -> frozenset[int]:
        """The columns that have a slope at each cut point."""

    def freeing(self, columns: Collection[int]) -> "Fitted": ...
    def dichotomised(self, rows: Rows, cut: int) -> "Fitted":
        """Fit a logistic model of lying above one cut point, on the columns of the `basis`."""


class PenaltyPath(NamedTuple):
    strengths: Array
    coefficients: Array  # strengths by reported coefficients
    # The cross-validated mean log loss, if the strength was chosen by it.
    loss: Array | None = None
    loss_error: Array | None = None


class Shrinkage(Protocol):
    @property
    def lam(self) -> float: ...
    def penalty_path(self) -> PenaltyPath: ...


class Effect(NamedTuple):
    """One random effect. Those that share a `block` are correlated."""

    group: str
    term: str
    # None unless the model is multinomial.
    outcome: Any
    block: int


class RandomEffects(Protocol):
    """The effects that vary between groups. An effect is given by its place in `effects`."""

    @property
    def effects(self) -> Sequence[Effect]: ...

    @property
    def nodes(self) -> int:
        """The most quadrature nodes that any effect has; 1 is Laplace's approximation."""

    @property
    def covariance(self) -> Array:
        """Effects by effects. An effect at the boundary has exactly no variance."""

    @property
    def covariance_gradients(self) -> Array:
        """The same, by the fit's internal parameters."""

    def modes(self) -> tuple[list[Array], list[Array]]:
        """Return for each effect every group's likeliest value, and the SDs around those."""

    def sd_limits(self, effect: int, critical: float) -> tuple[float, float]:
        """Return where the profile deviance of an effect's SD is `critical` squared."""

    def correlation_limits(
        self, first: int, second: int, critical: float
    ) -> tuple[float, float]: ...

    def ratio_limits(
        self, weights: tuple[Array, Array], residual: float, critical: float
    ) -> tuple[float, float]:
        """Return the same for one weighted sum of the covariance over another plus `residual`.

        Each sum takes whole groupings, for one outcome, and no effect is in both.
        """

    def deviance_without(self, effects: Collection[int]) -> float:
        """Return twice the fall in the log-likelihood when these effects have no variance."""

    def risks(self, rows: Rows, random: str) -> Risks:
        """Predict with the groups' effects as "fitted", at "zero", or to "average" over them."""

    def simulated(self, rows: Rows, generator: np.random.Generator) -> Rows:
        """Return the rows with new effects for their groups, and outcomes drawn given those."""


class Fitted(Protocol):
    """A model at its estimate. The functions of rows hold no data, so Dask can ship them."""

    @property
    def parameters(self) -> Parameters: ...
    @property
    def rank(self) -> int: ...
    @property
    def basis(self) -> Basis:
        """The design's columns that are not aliased, made well conditioned."""

    @property
    def loglik(self) -> float:
        """Without any penalty or binomial coefficients."""

    @property
    def converged(self) -> bool: ...
    @property
    def is_separated(self) -> bool: ...
    @property
    def prefers_profile(self) -> bool:
        """Whether Wald's intervals would mislead."""

    @property
    def notes(self) -> list[str]:
        """What a reader must know about the estimator."""

    @property
    def heights(self) -> list[float]:
        """The objective at each iteration, from the start."""

    def path(self) -> Array:
        """Return iterations by reported parameters."""

    def at_iteration(self, iteration: int) -> "Fitted": ...
    def without_rows(self) -> "Fitted": ...
    @property
    def link_labels(self) -> list[Any]: ...
    @property
    def predict(self) -> Callable[[Rows], Predictions]: ...

    @property
    def risks(self) -> Callable[[Rows], Risks] | Lack: ...
    @property
    def information(self) -> Information | Lack: ...
    @property
    def scores(self) -> Callable[[Rows], Scores] | Lack: ...
    @property
    def influence(self) -> Callable[[Rows], Influence] | Lack: ...
    @property
    def likelihood(self) -> Likelihood | Lack: ...
    @property
    def refits(self) -> Refits | Lack: ...
    @property
    def cut_points(self) -> CutPoints | Lack: ...
    @property
    def shrinkage(self) -> Shrinkage | Lack: ...

    @property
    def random_effects(self) -> RandomEffects | Lack: ...
