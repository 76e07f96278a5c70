"""How well predictions match outcomes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array, ratio
from statlr.caching import cached_property
from statlr.data.sources import InMemory, Source
from statlr.errors import StatlrError, check_choice, check_fraction, check_positive, listing
from statlr.inference.distributions import critical_value
from statlr.inference.prediction import classify
from statlr.model_frame.response import Response
from statlr.parallel import CACHED_ROWS, THREADED_ROWS, gather, sum_over_blocks
from statlr.sampling.units import Entries, Sampling, effective_sizes
from statlr.validation.cases import Cases
from statlr.validation.delong import AucError, EntryInfluence, auc_error
from statlr.validation.ranking import Ranking

# Rows held in partitions are ranked on a grid of log-odds this fine, so that tables stay small.
_GRID = 2.0**-14


class Performance:
    """Measures of prediction. With several outcomes, those that are about one outcome against the
    rest are averaged over outcomes, and curves take the `outcome` to look at."""

    def __init__(
        self,
        cases: Source[Cases],
        response: Response,
        threshold: float = 0.5,
        sampling: Sampling | None = None,
    ) -> None:
        check_has_events(response)
        self._sampling = sampling or Sampling()
        self._cases, self._response, self.threshold = cases, response, threshold
        self._is_binary = response.is_binary
        count = len(response.labels)
        self._targets = range(self._is_binary, count)
        is_binary = self._is_binary

        def sums(cases: Cases) -> tuple[Array, float, float, Array]:
            chances = np.exp(cases.log_chances)
            observed = np.take_along_axis(cases.log_chances, cases.outcome[None], axis=0)[0]
            cells = cases.outcome * count + classify(chances, threshold, is_binary)
            chances -= np.arange(count)[:, None] == cases.outcome
            return (
                np.bincount(cells, cases.weights, count**2).reshape(count, count),
                float(-observed @ cases.weights),
                float((chances[is_binary:] ** 2).sum(axis=0) @ cases.weights),
                np.bincount(cases.outcome, cases.counts, count),
            )

        self._confusion, self._loss, self._squares, self._counts = cases.total(
            lambda cases: sum_over_blocks(
                lambda at: sums(cases.part(at)), len(cases.outcome), CACHED_ROWS
            )
        )
        self._weight = float(self._confusion.sum())
        # Quantiles and the solver's tolerance take a unit of weight for one observation.
        self._scale = float(self._counts.sum()) / self._weight if self._weight else 1.0

    @property
    def n(self) -> int:
        """The number of observations."""
        return round(float(self._counts.sum()))

    @property
    def confusion(self) -> pd.DataFrame:
        """Observed outcomes down the side, predicted ones along the top."""
        observed, predicted = (
            pd.Index(self._response.labels, name=name) for name in ("observed", "predicted")
        )
        whole = np.allclose(
            self._confusion, np.round(self._confusion), rtol=1e-12, atol=1e-6 / max(self._scale, 1)
        )
        values = np.round(self._confusion).astype(np.int64) if whole else self._confusion
        return pd.DataFrame(values, observed, predicted, copy=True)

    @property
    def accuracy(self) -> float:
        """The share classified correctly."""
        return float(self._confusion.trace() / self._weight)

    @property
    def log_loss(self) -> float:
        """Minus the mean log-probability of what happened."""
        return self._loss / self._weight

    @property
    def brier(self) -> float:
        """The mean squared error of the probabilities; summed over outcomes if there are several."""
        return self._squares / self._weight

    @cached_property
    def _rates(self) -> dict[str, Array]:
        hits = self._confusion.diagonal()
        seen = self._confusion.sum(axis=1)
        called = self._confusion.sum(axis=0)
        # As in scikit-learn, a rate with nothing to count is zero.
        rates = {
            "precision": ratio(hits, called),
            "recall": ratio(hits, seen),
            "specificity": ratio(self._weight - seen - called + hits, self._weight - seen),
            "f1": ratio(2 * hits, seen + called),
        }
        return {name: values[self._targets.start :] for name, values in rates.items()}

    def _mean(self, values: Sequence[float] | Array) -> float:
        """Average over the outcomes that occur."""
        return float(values[0] if self._is_binary else np.asarray(values)[self._counts > 0].mean())

    @property
    def precision(self) -> float:
        """The share of predicted events that are events."""
        return self._mean(self._rates["precision"])

    @property
    def recall(self) -> float:
        """The share of events that are predicted: sensitivity."""
        return self._mean(self._rates["recall"])

    @property
    def specificity(self) -> float:
        """The share of non-events that are predicted as such."""
        return self._mean(self._rates["specificity"])

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return self._mean(self._rates["f1"])

    @cached_property
    def _rankings(self) -> list[Ranking]:
        targets, exact, scale = self._targets, self._cases.in_memory, self._scale

        def rank(cases: Cases) -> tuple[Ranking, ...]:
            weights = cases.weights * scale

            def against_the_rest(outcome: int) -> Ranking:
                events = (cases.outcome == outcome) * weights
                ranking = Ranking.of(_log_odds(cases, outcome, exact), events, weights - events)
                return ranking if exact else replace(ranking, origin=None)

            return tuple(
                gather(against_the_rest, targets, threaded=len(cases.outcome) > THREADED_ROWS)
            )

        return list(self._cases.total(rank))

    def _position(self, outcome: Any) -> int:
        labels = self._response.labels[self._targets.start :]
        if outcome not in labels and not (outcome is None and self._is_binary):
            raise StatlrError(
                f"Give outcome=, one of {listing(labels, 20)}, to set against the rest."
            )
        return 0 if outcome is None else labels.index(outcome)

    def _ranking(self, outcome: Any) -> Ranking:
        return self._rankings[self._position(outcome)]

    @property
    def auc(self) -> float:
        """The area under the ROC curve."""
        return self._mean([ranking.auc for ranking in self._rankings])

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve."""
        return self._mean([ranking.average_precision for ranking in self._rankings])

    def _influence(self) -> EntryInfluence:
        ranked = [
            pair for pair in zip(self._targets, self._rankings, strict=True) if pair[1].has_both
        ]
        exact, scale = self._cases.in_memory, self._scale

        def by_entry(cases: Cases) -> tuple[Cases, Array]:
            def terms(pair: tuple[int, Ranking]) -> Array:
                outcome, ranking = pair
                log_odds = None if exact else _log_odds(cases, outcome, exact)
                return ranking.auc_influence(cases.outcome == outcome, log_odds)

            if not ranked:
                return cases, np.full(len(cases.outcome), np.nan)
            threaded = len(cases.outcome) > THREADED_ROWS
            total = sum(gather(terms, ranked, threaded=threaded), np.zeros(1))
            return cases, total * cases.weights * (scale / len(ranked))

        return self._cases.map(by_entry)

    @cached_property
    def _auc_error(self) -> AucError:
        return auc_error(self._influence(), self._sampling, self._counts)

    @property
    def auc_std_error(self) -> float:
        """DeLong's standard error of the AUC, allowing for any sampling weights and clusters."""
        return self._auc_error.std_error

    @property
    def auc_interval(self) -> tuple[float, float]:
        """The 95% interval for the AUC; NaN if it is not known how the rows were sampled."""
        reach = critical_value(0.95, self._auc_error.df) * self.auc_std_error
        return float(np.maximum(self.auc - reach, 0)), float(np.minimum(self.auc + reach, 1))

    @property
    def calibration_intercept(self) -> float:
        """The intercept of the outcome's regression on the predicted log-odds; ideally 0."""
        return self._mean([ranking.calibration_line[0] for ranking in self._rankings])

    @property
    def calibration_slope(self) -> float:
        """The slope of that regression; below 1 means that predictions are too extreme."""
        return self._mean([ranking.calibration_line[1] for ranking in self._rankings])

    @property
    def calibration_in_the_large(self) -> float:
        """The intercept with the slope held at 1; above 0 means that predictions are too low."""
        return self._mean([ranking.calibration_in_the_large for ranking in self._rankings])

    @property
    def by_outcome(self) -> pd.DataFrame:
        """The measures for each outcome against the rest."""
        intercepts, slopes = zip(
            *(ranking.calibration_line for ranking in self._rankings), strict=True
        )
        columns: dict[str, Any] = {
            "n": self._counts[self._targets.start :].round().astype(int),
            **self._rates,
        }
        columns |= {"auc": [ranking.auc for ranking in self._rankings]}
        columns |= {"calibration_intercept": intercepts, "calibration_slope": slopes}
        return pd.DataFrame(
            columns, pd.Index(self._response.labels[self._targets.start :], name="outcome")
        )

    def roc_curve(self, outcome: Any = None) -> pd.DataFrame:
        """Return `threshold, sensitivity, specificity` at each distinct probability."""
        return self._ranking(outcome).thresholds()[["threshold", "sensitivity", "specificity"]]

    def precision_recall_curve(self, outcome: Any = None) -> pd.DataFrame:
        """Return `threshold, recall, precision` at each distinct probability."""
        table = self._ranking(outcome).thresholds().rename(columns={"sensitivity": "recall"})
        return table[["threshold", "recall", "precision"]]

    def calibration_curve(self, outcome: Any = None, *, groups: int = 10) -> pd.DataFrame:
        """Return `predicted, observed, n` and a 95% interval, in groups of rising risk."""
        check_positive("groups", groups, whole=True)
        ranking, code = self._ranking(outcome), self._targets[self._position(outcome)]
        group, exact = ranking.risk_groups(groups), self._cases.in_memory
        if self._sampling.is_simple and not self._sampling.unknown:
            counts = np.bincount(group, ranking.events + ranking.others)
            return ranking.calibration_curve(group, counts, counts)
        # The lowest log-odds of each group are all that it takes to place an entry.
        first = np.flatnonzero(np.diff(group, prepend=-1))
        edges = Ranking(ranking.log_odds[first], ranking.events[first], ranking.others[first])

        def entries(piece: tuple[Cases, Array]) -> Entries:
            cases, cell = piece
            events = cases.weights * (cases.outcome == code)
            return cases.entries(
                cell, np.array([cases.weights, events, cases.weights / cases.counts])
            )

        placed = self._cases.map(lambda cases: (cases, edges.places(_log_odds(cases, code, exact))))
        counts = placed.total(lambda piece: np.bincount(piece[1], piece[0].counts, len(first)))
        sizes = effective_sizes(self._sampling, placed.map(entries), len(first))
        return ranking.calibration_curve(group, counts, sizes)

    def net_benefit(self, thresholds: Any = None, *, outcome: Any = None) -> pd.DataFrame:
        """Return the decision curve: the net benefit of the model, of treating all and of none."""
        chosen = np.arange(1, 100) / 100 if thresholds is None else np.atleast_1d(thresholds)
        for threshold in chosen.tolist():
            check_fraction("thresholds", threshold)
        return self._ranking(outcome).net_benefit(chosen)

    def best_threshold(
        self, rule: str = "youden", *, costs: tuple[float, float] | None = None, outcome: Any = None
    ) -> float:
        """Return the threshold that is best on these rows, midway between two probabilities.

        `rule` is "youden", "f1", or "cost" with `costs=(false positive, false negative)`.
        """
        check_choice("rule", rule, ("youden", "f1", "cost"))
        if (rule == "cost") != (costs is not None):
            raise StatlrError("rule='cost' and costs=(false positive, false negative) go together.")
        if not self._ranking(outcome).has_both:
            raise StatlrError(
                "A threshold can be chosen only on rows with both events and non-events."
            )
        table = self._ranking(outcome).thresholds()
        merit = table["f1"] if rule == "f1" else table["sensitivity"] + table["specificity"]
        if costs is not None:
            for cost in costs:
                check_positive("costs", cost)
            merit = -costs[0] * table["false_positives"] - costs[1] * table["false_negatives"]
        edges, best = np.r_[1, table["threshold"][1:], 0], int(merit.argmax())
        return float(edges[best] + edges[best + 1]) / 2


def check_has_events(response: Response) -> None:
    if response.fractional:
        raise StatlrError(
            "Measuring predictions needs events, and a share is not one. Compare predict() with the "
            "shares, or see plot.binned_residuals()."
        )


def _log_odds(cases: Cases, outcome: int, exact: bool) -> Array:
    log_odds = cases.log_odds(outcome)
    return log_odds if exact else np.round(log_odds / _GRID) * _GRID


def paired_auc_error(one: Performance, other: Performance) -> AucError:
    """Return the error of the AUCs' difference on the same rows, sampled as the first says."""
    (cases, influence), (other_cases, other_influence) = (
        fit._influence().whole("A paired test") for fit in (one, other)
    )
    if not np.array_equal(pd.factorize(cases.outcome)[0], pd.factorize(other_cases.outcome)[0]):
        raise StatlrError("The two fits have different outcomes, so they cannot be compared.")
    return auc_error(InMemory((cases, influence - other_influence)), one._sampling, one._counts)
