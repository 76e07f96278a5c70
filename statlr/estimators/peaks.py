"""The highest of the peaks that Firth's penalised likelihood can have.

The penalty rewards information, and a row far from the others gives a great deal while its
probability is moderate. So there can be one peak where such a row is held near even odds, and
another where it is let go. The search lets all rows go, then draws the likeliest back one by one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from statlr.arrays import Array
from statlr.likelihood.firth import Firth
from statlr.likelihood.model import Model
from statlr.matrix.block import Block
from statlr.matrix.linalg import cholesky, inverse
from statlr.model_frame.rows import Rows
from statlr.solvers.base import Solution
from statlr.solvers.newton import Newton
from statlr.solvers.objective import Objective
from statlr.solvers.restricted import Restricted, coordinate_axes

# The objective is concave wherever every row's log-odds has a variance below 2.
_CONCAVE, _SURELY_CONCAVE = 2.0, 0.5
# A row is drawn back if, to a quadratic approximation, that would lose less than this.
_AFFORDABLE = 3.0
_MOST_ROWS, _MOST_STARTS, _MOST_PEAKS = 40, 8, 4
# In squared standard errors.
_DISTINCT = 0.25
_ROUGH = Newton(tol=1e-3)
_UNPENALISED = Newton(tol=0.1, max_iter=8)


def peaks(held: Restricted, first: Solution, landmarks: Sequence[Array]) -> list[Solution]:
    """Return the peaks found from a first one, highest first. Without the penalty there is one.

    The search also starts from the points that `held` allows nearest to the `landmarks`.
    """
    firth = held.inner
    if not (isinstance(firth, Firth) and first.converged and len(first.theta)):
        return [first]
    found = [first]
    searched: list[Solution] = []

    def climb(start: Array) -> None:
        peak = _ROUGH.maximize(held, start, height_only=True)
        if peak.converged and all(abs(peak.loglik - own.loglik) > 1e-5 for own in found):
            found.append(peak)
            found.sort(key=lambda own: -own.loglik)

    while len(searched) < _MOST_PEAKS and (left := [own for own in found if own not in searched]):
        searched.append(peak := left[0])
        starts = _drawn_back(held, firth, peak)
        if starts is not None and peak is first:
            plain = replace(held, inner=firth.plain)
            loose = _UNPENALISED.maximize(plain, peak.theta, height_only=True).theta
            # A long first step from out there could cross a narrow peak.
            climb((loose + peak.theta) / 2)
            climb(loose)
            for point in landmarks:
                information = np.asarray(firth.plain.evaluate(point, 2).information)
                pull = held.axes.T @ (information @ (point - held.origin))
                climb(cholesky(held.restrict(information)).solve(pull))
        for start in starts or ():
            climb(start)
    return found


def free_peaks(objective: Objective, first: Solution, landmarks: Sequence[Array]) -> list[Solution]:
    """Return `peaks` with no coefficient held."""
    size = len(first.theta)
    free = Restricted(objective, np.zeros(size), coordinate_axes(size, np.arange(size)))
    return peaks(free, first, landmarks)


def _drawn_back(held: Restricted, firth: Firth, peak: Solution) -> list[Array] | None:
    """Return starts that each put one row at even odds, or None if no row could make a peak."""
    phi, information, plain = peak.theta, peak.information, firth.plain
    theta, model = held.embed(phi), plain.model
    if information is None:
        information = held.restrict(np.asarray(plain.evaluate(theta, 2).information))
    covariance = inverse(information)
    whole = held.axes @ (held.axes @ covariance).T
    if max(plain.data.total(lambda rows: _variance_bounds(model, rows, whole))) < _SURELY_CONCAVE:
        return None
    candidates = plain.data.total(lambda rows: _candidates(model, rows, theta, whole))
    starts: list[Array] = []
    for _, log_odds, functional in sorted(candidates, key=lambda own: own[0]):
        way = covariance @ (restricted := held.axes.T @ functional)
        start = phi - way * log_odds / (way @ restricted)
        # Neighbouring rows lead to the same place.
        if all((start - own) @ information @ (start - own) > _DISTINCT for own in starts):
            starts.append(start)
    return starts[:_MOST_STARTS]


def _variance_bounds(model: Model, rows: Rows, covariance: Array) -> list[float]:
    """Return, for each block of rows, what the variance of no log-odds there exceeds."""
    count, spread = model.family.predictors, model.predictor_covariance(rows.matrix, covariance)
    return rows.matrix.sum_blocks(
        lambda block, _: [min(count, 2) * spread(block).trace().max(initial=0)], count**2
    )


def _candidates(
    model: Model, rows: Rows, theta: Array, covariance: Array
) -> list[tuple[float, float, Array]]:
    """Return the log-odds that are cheapest to draw back.

    Each comes as its cost, its value and its gradient. It is of one outcome against the likeliest.
    """
    count, family = model.family.predictors, model.family
    spread, predict = (
        model.predictor_covariance(rows.matrix, covariance),
        model.predictor(rows, theta),
    )
    # Row k is the derivative of the log-odds of outcome k, against any one outcome, in the predictors.
    slopes = family.log_probabilities(np.eye(count)) - family.log_probabilities(
        np.zeros((count, 1))
    )

    def by_outcome(block: Block, at: slice) -> Array:
        log_chance, own = family.log_probabilities(predict(block, at)), spread(block)
        likeliest = log_chance.argmax(axis=0)
        contrasts = slopes[:, :, None] - slopes[likeliest].T
        variance = np.einsum("kan,abn,kbn->kn", contrasts, own, contrasts)
        return np.vstack([log_chance - log_chance.max(axis=0), variance])

    log_odds, variance = np.split(
        rows.matrix.map_blocks(by_outcome, 2 * count + 2, (count + 1) ** 2), 2
    )
    outcome, row = np.nonzero((variance > _CONCAVE) & (log_odds < -1.5))
    own = variance[outcome, row]
    cost = (log_odds[outcome, row] ** 2 / own - np.log1p(own)) / 2
    # Rows that are alike cost the same, and one of them is enough.
    chosen = np.unique(cost.round(8), return_index=True)[1][:_MOST_ROWS]
    chosen = chosen[cost[chosen] < _AFFORDABLE]
    outcome, row = outcome[chosen], row[chosen]
    contrasts = (slopes[outcome] - slopes[log_odds[:, row].argmax(axis=0)]).T
    columns = rows.matrix.take(row).to_columns() if len(row) else np.zeros((rows.matrix.width, 0))
    gradients = model.layout.by_row(contrasts, columns).T
    return list(zip(cost[chosen], log_odds[outcome, row], gradients, strict=True))
