"""The exact likelihood of which rows are the events, given how many each matched set has.

Rows are taken in turn. B[t, j] sums exp(total eta) over all ways of choosing j events among the
first t rows; it is kept as a logarithm, so nothing overflows. Its ratios are the chances that
row t is an event given j events so far, from which the moments follow without cancellation.
Many sets of about one size go through these steps together.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.families.base import FAR

# The predictor of a row that only pads its set, and the logarithm of an impossible count.
ABSENT = -1e200
_IMPOSSIBLE = -1e100


class EventChances(NamedTuple):
    """Arrays are rows by (events so far, less one, by) sets."""

    log_total: Array  # for each set
    chance: Array  # that the row is an event, given the events among it and earlier rows
    inclusion: Array  # that the row is an event
    spread: Array  # the variance of that step, times the chance of coming to it


def choose(eta: Array, events: Array, order: int) -> EventChances:
    """`eta` is rows by sets, and `events` each set's count."""
    steps, sets, most = len(eta), np.arange(len(events)), int(events.max())
    log_ways = np.full((most + 1, len(events)), _IMPOSSIBLE)
    log_ways[0] = 0
    log_odds = np.empty((steps if order else 0, most, len(events)))
    for t in range(steps):
        taking = eta[t] + log_ways[:-1]
        if order:
            log_odds[t] = taking - log_ways[1:]
        np.logaddexp(log_ways[1:], taking, out=log_ways[1:])
    odds = np.exp(np.clip(log_odds, -700, 700))
    passed_over = 1 / (1 + odds)
    chance = np.multiply(odds, passed_over, out=odds)
    # Backwards from the known total: the chance of each count of events among the first t rows.
    reached = np.zeros_like(log_ways)
    reached[events, sets] = 1
    taken = log_odds
    for t in reversed(range(len(chance))):
        np.multiply(reached[1:], chance[t], out=taken[t])
        reached[1:] *= passed_over[t]
        reached[:-1] += taken[t]
    return EventChances(log_ways[events, sets], chance, taken.sum(axis=1), taken * passed_over)


def covariance_roots(x: Array, choice: EventChances, weights: Array) -> Iterator[Array]:
    """Yield matrices whose cross-products add up to the covariance of the events' total of `x`.

    `x` is rows by sets by columns, and the sets' covariances are added.
    """
    _, sets, width = x.shape
    # The mean total over the rows so far, for each count of events among them.
    means = np.zeros((choice.chance.shape[1] + 1, sets, width))
    for row, chance, spread in zip(x, choice.chance, choice.spread, strict=True):
        gain = row + means[:-1] - means[1:]
        yield (gain * np.sqrt(spread * weights)[..., None]).reshape(spread.size, width)
        means[1:] += chance[..., None] * gain


def within_reach(eta: Array, events: Array) -> tuple[Array, Array]:
    """Measure predictors from where each set's events would end, and clip the far ones.

    Return them and what was clipped off. Sums with huge predictors would lose the others' digits.
    """
    ranked = np.sort(eta, axis=0)
    centred = eta - ranked[len(eta) - events, np.arange(len(events))]
    clipped = np.clip(centred, -FAR, FAR)
    return clipped, centred - clipped
