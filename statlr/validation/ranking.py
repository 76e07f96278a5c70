"""One outcome against the rest, as the weight of each at every distinct predicted log-odds.

Every curve and every measure of discrimination or calibration follows from this small table.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from statlr.arrays import Array, quantile_groups, ratio, renumbered
from statlr.caching import cached_property
from statlr.families.binomial import Logistic
from statlr.matrix.linalg import Symmetric
from statlr.parallel import CACHED_ROWS, gather, sum_over_blocks
from statlr.solvers.newton import Newton
from statlr.solvers.objective import Derivatives

# Log-odds this close are a tie: equal rows can differ by rounding with their place in a block.
_TIED = 1e-11
_CERTAIN = 1e300
_SOLVER = Newton(tol=1e-4)


def _finite(log_odds: Array) -> Array:
    return np.asarray(np.clip(log_odds, -_CERTAIN, _CERTAIN))


@dataclass(frozen=True, eq=False)
class _Recalibration:
    """A logistic likelihood on one or two columns, too few to be worth a `Matrix`."""

    columns: Array
    offset: Array
    shares: Array
    weights: Array

    information_cost = 0.0
    information_is_hessian = True

    def evaluate(self, theta: Array, order: int) -> Derivatives:
        def visit(at: slice) -> Derivatives:
            columns = self.columns[:, at]
            eta = (theta @ columns + self.offset[at])[None]
            loglik, score, ((_, _, curvature),) = Logistic().terms(
                eta, self.shares[at], self.weights[at], 2, True
            )
            information = np.array([columns @ (column * curvature) for column in columns])
            return Derivatives(loglik, columns @ np.asarray(score)[0], Symmetric(information))

        return sum_over_blocks(visit, len(self.shares), CACHED_ROWS)

    def violated(self, theta: Array) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Ranking:
    log_odds: Array  # ascending
    events: Array
    others: Array
    # The entries that this was made from, in order, and which of them begin a new value.
    origin: tuple[Array, Array] | None = None

    @classmethod
    def of(cls, log_odds: Array, events: Array, others: Array) -> "Ranking":
        order = np.argsort(log_odds)
        columns, threaded = (log_odds, events, others), len(order) > CACHED_ROWS
        ordered, events, others = gather(
            lambda column: column.take(order), columns, threaded=threaded
        )
        ordered, is_first = _finite(ordered), np.ones(len(order), dtype=bool)
        is_first[1:] = np.diff(ordered) > _TIED
        if is_first.all():
            return cls(ordered, events, others, (order, is_first))
        starts, tied = np.flatnonzero(is_first), np.flatnonzero(~is_first)
        # Ties are often few, so only they are added in.
        place = tied - np.arange(1, len(tied) + 1)
        events_tied, others_tied = events[tied], others[tied]
        events, others = events[starts], others[starts]
        np.add.at(events, place, events_tied)
        np.add.at(others, place, others_tied)
        return cls(ordered[starts], events, others, (order, is_first))

    def __add__(self, other: "Ranking") -> "Ranking":
        columns = ((table.log_odds, table.events, table.others) for table in (self, other))
        return replace(self.of(*map(np.concatenate, zip(*columns, strict=True))), origin=None)

    @cached_property
    def risks(self) -> Array:
        return np.asarray(scipy.special.expit(self.log_odds))

    @cached_property
    def _at_or_above(self) -> tuple[Array, Array]:
        """The events and the others called positive by each threshold, from the highest down."""
        return np.cumsum(self.events[::-1]), np.cumsum(self.others[::-1])

    @property
    def has_both(self) -> bool:
        return bool(self.events.any() and self.others.any())

    @cached_property
    def _placements(self) -> tuple[Array, Array]:
        """For an event, the share of others ranked below it; for another, of events ranked above."""
        below = (np.cumsum(self.others) - self.others / 2) / self.others.sum()
        return below, 1 - (np.cumsum(self.events) - self.events / 2) / self.events.sum()

    @cached_property
    def auc(self) -> float:
        if not self.has_both:
            return np.nan
        return float(self._placements[0] @ self.events / self.events.sum())

    def places(self, log_odds: Array) -> Array:
        """Return where in this table some of the entries' log-odds are."""
        return np.searchsorted(self.log_odds, _finite(log_odds), side="right") - 1

    def auc_influence(self, is_event: Array, log_odds: Array | None = None) -> Array:
        """Return DeLong's term for each entry: how a unit of its weight moves the AUC.

        The entries are those that this was made from, unless their `log_odds` are given.
        """
        if log_odds is None:
            assert self.origin is not None
            order, place = self.origin[0], np.cumsum(self.origin[1]) - 1
        else:
            # Looking values up in order keeps the search in the cache.
            order = np.argsort(log_odds)
            place = self.places(log_odds[order])
        (below, above), auc, result = self._placements, self.auc, np.empty(len(order))
        events, others = self.events.sum(), self.others.sum()

        def fill(at: slice) -> None:
            as_event = (below[place[at]] - auc) / events
            as_other = (above[place[at]] - auc) / others
            result[order[at]] = np.where(is_event[order[at]], as_event, as_other)

        sum_over_blocks(fill, len(order), CACHED_ROWS)
        return result

    @property
    def average_precision(self) -> float:
        hits, alarms = self._at_or_above
        precision = ratio(hits, hits + alarms)
        return float(precision @ self.events[::-1] / hits[-1]) if hits[-1] else np.nan

    def thresholds(self) -> pd.DataFrame:
        """Return the result of calling an event at each distinct probability, from none to all."""
        hits, alarms = (np.r_[0, counts] for counts in self._at_or_above)
        with np.errstate(invalid="ignore", divide="ignore"):
            columns = {
                "threshold": np.r_[np.inf, self.risks[::-1]],
                "sensitivity": hits / hits[-1],
                "specificity": 1 - alarms / alarms[-1],
                "precision": np.r_[1, hits[1:] / (hits + alarms)[1:]],
                "f1": 2 * hits / (hits + alarms + hits[-1]),
                "false_positives": alarms,
                "false_negatives": hits[-1] - hits,
            }
        return pd.DataFrame(columns)

    def net_benefit(self, thresholds: Array) -> pd.DataFrame:
        hits, alarms = (np.r_[0, counts] for counts in self._at_or_above)
        called = len(self.risks) - np.searchsorted(self.risks, thresholds)
        odds, total = thresholds / (1 - thresholds), hits[-1] + alarms[-1]
        columns = {
            "model": (hits[called] - odds * alarms[called]) / total,
            "treat_all": (hits[-1] - odds * alarms[-1]) / total,
            "treat_none": 0.0,
        }
        return pd.DataFrame(columns, pd.Index(thresholds, name="threshold"))

    def risk_groups(self, count: int) -> Array:
        """Return the group of each distinct risk, among groups of about equal weight."""
        if len(self.risks) <= count:
            return np.arange(len(self.risks))
        # Rounded, so that the scale that weights came on moves no edge.
        weights = np.round(self.events + self.others, 9)
        return renumbered(quantile_groups(self.risks, weights, count))[1]

    def calibration_curve(self, group: Array, counts: Array, sizes: Array) -> pd.DataFrame:
        """Return mean predicted and observed risks, given the groups' counts and effective sizes."""
        weights = self.events + self.others
        predicted = np.bincount(group, weights * self.risks) / np.bincount(group, weights)
        observed = np.bincount(group, self.events) / np.bincount(group, weights)
        # Wilson's interval.
        pull = scipy.special.ndtri(0.975) ** 2 / sizes
        centre = observed + pull / 2
        reach = np.sqrt(pull * (observed * (1 - observed) + pull / 4))
        columns = {"predicted": predicted, "observed": observed, "n": counts}
        low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
        columns |= {"conf_low": low, "conf_high": high}
        return pd.DataFrame(columns)

    @cached_property
    def _uncertain(self) -> "Ranking":
        """The rows with finite log-odds, which alone can be recalibrated."""
        kept = (np.abs(self.log_odds) < _CERTAIN) & (self.events + self.others > 0)
        if kept.all():
            return self
        return Ranking(self.log_odds[kept], self.events[kept], self.others[kept])

    def _recalibrated(self, columns: Array, offset: Array | float, start: Array) -> Array:
        weights = self.events + self.others
        offsets, shares = np.broadcast_to(offset, len(weights)), self.events / weights
        solution = _SOLVER.maximize(_Recalibration(columns, offsets, shares, weights), start)
        return solution.theta if solution.converged else start * np.nan

    @cached_property
    def calibration_line(self) -> tuple[float, float]:
        """The intercept and slope of the outcome on the log-odds; NaN unless the two overlap."""
        finite = self._uncertain
        events, others = finite.log_odds[finite.events > 0], finite.log_odds[finite.others > 0]
        if not finite.has_both or events[0] >= others[-1] or others[0] >= events[-1]:
            return np.nan, np.nan
        columns = np.array([np.ones(len(finite.log_odds)), finite.log_odds])
        start = np.array([0, min(1, 30 / np.abs(finite.log_odds).max())])
        intercept, slope = finite._recalibrated(columns, 0.0, start)
        return float(intercept), float(slope)

    @property
    def calibration_in_the_large(self) -> float:
        """The intercept when the slope is held at one."""
        finite = self._uncertain
        ones = np.ones((1, len(finite.log_odds)))
        if not finite.has_both:
            return np.nan
        return float(finite._recalibrated(ones, finite.log_odds, np.zeros(1))[0])
