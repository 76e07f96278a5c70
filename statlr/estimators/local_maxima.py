"""The search for the other local maxima of an objective that is not concave.

Firth's penalty rewards information, and a row far from the others gives a great deal while its
probability is moderate. A heavy-tailed link can give up such a row at little cost. So there can be
one maximum where the row is held, and another where it is let go. The search starts afresh from
points that move the least certain rows one by one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from statlr.arrays import Array
from statlr.likelihood.firth import Firth
from statlr.likelihood.model import Model
from statlr.likelihood.summed import Summed
from statlr.matrix.block import Block
from statlr.matrix.linalg import Symmetric, cholesky, inverse, root_of
from statlr.model_frame.rows import Rows
from statlr.solvers.base import Solution
from statlr.solvers.newton import Newton
from statlr.solvers.restricted import Restricted

# The objective is concave wherever every row's log-odds has a variance below 2.
_CONCAVE, _SURELY_CONCAVE = 2.0, 0.5
# A row is drawn back if, to a quadratic approximation, that would lose less than this.
_AFFORDABLE = 3.0
_MOST_ROWS, _MOST_STARTS, _MOST_PEAKS = 40, 8, 4
# In standard errors, how far a row is swung under a heavy-tailed link.
_SWING = 5.0
# In squared standard errors.
_DISTINCT = 0.25
_ROUGH = Newton(tol=1e-3)
_UNPENALISED = Newton(tol=0.1, max_iter=8)

# A cost, by which moves are ranked, and a change to make in a linear function of the coefficients.
_Move = tuple[float, float, Array]
_Moves = Callable[[Model, Rows, Array, Array], list[_Move]]


def local_maxima(
    held: Restricted, first: Solution, landmarks: Sequence[Array], starts: Sequence[Array] = ()
) -> list[Solution]:
    """Return the local maxima found from a first one, highest first.

    The search climbs from all `starts`. If any row is uncertain enough to make another maximum, it
    also climbs from the points that `held` allows nearest to the `landmarks`.
    """
    if held.is_concave or not (first.converged and len(first.theta)):
        return [first]
    held = held.flattened()
    is_firth = isinstance(held.inner, Firth)
    plain = held.inner.plain if isinstance(held.inner, Firth) else held.inner
    assert isinstance(plain, Summed)
    found = [first]
    searched: list[Solution] = []

    def climb(start: Array) -> None:
        peak = _ROUGH.maximize(held, start, height_only=True)
        if peak.converged and all(abs(peak.loglik - known.loglik) > 1e-5 for known in found):
            found.append(peak)
            found.sort(key=lambda known: -known.loglik)

    for start in starts:
        climb(start)
    while len(searched) < _MOST_PEAKS and (left := [p for p in found if p not in searched]):
        searched.append(peak := left[0])
        if (moved := _restarts(held, plain, peak, _drawn_back if is_firth else _swung)) is None:
            continue
        if peak is first and is_firth:
            loose = _UNPENALISED.maximize(replace(held, inner=plain), peak.theta, height_only=True)
            # A long first step from out there could cross a narrow peak.
            climb((loose.theta + peak.theta) / 2)
            climb(loose.theta)
        for point in landmarks if peak is first else ():
            root = root_of(np.asarray(plain.evaluate(point, 2).information))
            pull = held.axes.T @ (root @ (point - held.origin) @ root)
            climb(cholesky(Symmetric(root.T @ root).along(held.axes)).solve(pull))
        for start in moved:
            climb(start)
    return found


def _restarts(held: Restricted, plain: Summed, peak: Solution, moves: _Moves) -> list[Array] | None:
    """Return starts that each move one row, or None if no row could make another maximum."""
    phi, information = peak.theta, peak.information
    theta, model = held.embed(phi), plain.model
    information = information or replace(held, inner=plain).evaluate(phi, 2).information
    assert information is not None
    covariance = inverse(information)
    whole = held.axes @ (held.axes @ covariance).T
    # With several predictors, the log-odds of one outcome against another is a difference of two.
    largest = max(plain.data.total(lambda rows: [_variances(model, rows, whole).max(initial=0)]))
    if min(model.family.predictors, 2) * largest < _SURELY_CONCAVE:
        return None
    candidates = plain.data.total(lambda rows: moves(model, rows, theta, whole))
    starts: list[Array] = []
    for _, change, functional in sorted(candidates, key=lambda move: move[0]):
        way = covariance @ (restricted := held.axes.T @ functional)
        start = phi + way * change / (way @ restricted)
        # Neighbouring rows lead to the same place.
        gaps = (start - other for other in starts)
        if all(gap @ information.entries @ gap > _DISTINCT for gap in gaps):
            starts.append(start)
    return starts[:_MOST_STARTS]


def _variances(model: Model, rows: Rows, covariance: Array) -> Array:
    """Return the sum of the variances of each row's predictors."""
    spread = model.layout.predictor_covariance(rows.matrix, covariance)
    depth = model.family.predictors**2
    return rows.matrix.map_blocks(lambda block, _: spread(block).trace(), 1, depth).ravel()


def _swung(model: Model, rows: Rows, theta: Array, covariance: Array) -> list[_Move]:
    """Return moves that swing the least certain rows' predictors far to either side."""
    count = model.family.predictors
    variance = _variances(model, rows, covariance) / count
    # Rows that are alike have the same variance, and one of them is enough.
    chosen = np.unique(-variance.astype(np.float32), return_index=True)[1][:_MOST_ROWS]
    columns = rows.matrix.take(chosen).to_columns()
    gradients = model.layout.by_row(np.full((count, 1), 1 / count), columns).T
    return [
        (-variance[row], side * _SWING * np.sqrt(variance[row]), gradient)
        for row, gradient in zip(chosen, gradients, strict=True)
        for side in (-1, 1)
        if variance[row] > 1e-8
    ]


def _drawn_back(model: Model, rows: Rows, theta: Array, covariance: Array) -> list[_Move]:
    """Return the cheapest moves that put an outcome of a row at even odds with its likeliest."""
    count, family, predict = model.family.predictors, model.family, model.predictor(rows, theta)
    spread = model.layout.predictor_covariance(rows.matrix, covariance)
    # Row k is the derivative of the log-odds of outcome k, against any one outcome, in the predictors.
    slopes = family.log_probabilities(np.eye(count)) - family.log_probabilities(0 * np.eye(count))

    def by_outcome(block: Block, at: slice) -> Array:
        log_chance, of_predictors = family.log_probabilities(predict(block, at)), spread(block)
        likeliest = log_chance.argmax(axis=0)
        contrasts = slopes[:, :, None] - slopes[likeliest].T
        variance = np.einsum("kan,abn,kbn->kn", contrasts, of_predictors, contrasts)
        return np.vstack([log_chance - log_chance.max(axis=0), variance])

    both = rows.matrix.map_blocks(by_outcome, 2 * count + 2, (count + 1) ** 2)
    log_odds, variance = np.split(both, 2)
    outcome, row = np.nonzero((variance > _CONCAVE) & (log_odds < -1.5))
    uncertainty = variance[outcome, row]
    cost = (log_odds[outcome, row] ** 2 / uncertainty - np.log1p(uncertainty)) / 2
    # Rows that are alike cost the same, and one of them is enough.
    chosen = np.unique(cost.round(8), return_index=True)[1][:_MOST_ROWS]
    chosen = chosen[cost[chosen] < _AFFORDABLE]
    outcome, row = outcome[chosen], row[chosen]
    contrasts = (slopes[outcome] - slopes[log_odds[:, row].argmax(axis=0)]).T
    columns = rows.matrix.take(row).to_columns() if len(row) else np.zeros((rows.matrix.width, 0))
    gradients = model.layout.by_row(contrasts, columns).T
    return list(zip(cost[chosen], -log_odds[outcome, row], gradients, strict=True))
