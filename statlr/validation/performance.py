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
        self._is_binary = is_binary = response.is_binary
        count = len(response.labels)
        self._targets = range(self._is_binary, count)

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

        def by_blocks(cases: Cases) -> tuple[Array, float, float, Array]:
            return sum_over_blocks(lambda at: sums(cases.part(at)), len(cases.outcome), CACHED_ROWS)

        self._confusion, self._loss, self._squares, self._counts = cases.total(by_blocks)
        self._weight = float(self._confusion.sum())
        # Quantiles and the solver's tolerance take a unit of weight for one observation.
        self._scale = float(self._counts.sum()) / self._weight if self._weight else 1.0

    @property
    def n(self) -> int:
        """The number of observations that were measured.

        Returns
        -------
        int
            The rows, each counted as often as its frequency weight and its trials say.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> evaluation.n
        189
        """
        return round(float(self._counts.sum()))

    @property
    def confusion(self) -> pd.DataFrame:
        """The confusion matrix: how often each outcome was predicted as each.

        Returns
        -------
        pandas.DataFrame
            Observed outcomes down the side, and predicted ones along the top. With sampling
            weights, the cells are sums of weights.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> evaluation.confusion
        predicted    0  1
        observed
        0          122  8
        1           50  9
        """
        observed, predicted = (
            pd.Index(self._response.labels, name=name) for name in ("observed", "predicted")
        )
        slack = 1e-6 / max(self._scale, 1)
        whole = np.allclose(self._confusion, np.round(self._confusion), rtol=1e-12, atol=slack)
        values = np.round(self._confusion).astype(np.int64) if whole else self._confusion
        return pd.DataFrame(values, observed, predicted, copy=True)

    @property
    def accuracy(self) -> float:
        """The share of observations whose outcome was predicted correctly.

        If one outcome is rare, always predicting the other scores well, so look at `recall` too.

        Returns
        -------
        float
            From 0 to 1; higher is better.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.accuracy, 3)
        0.693
        """
        return float(self._confusion.trace() / self._weight)

    @property
    def log_loss(self) -> float:
        """Minus the mean logarithm of the probability given to what happened.

        It punishes confident mistakes most, and does not depend on the threshold:

            log_loss = -mean(log(probability of the observed outcome))

        Returns
        -------
        float
            Zero or more; lower is better. It is infinite if something happened that was given no
            chance.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.log_loss, 3)
        0.569
        """
        return self._loss / self._weight

    @property
    def brier(self) -> float:
        """The Brier score: the mean squared error of the probabilities.

        With p for the predicted probability, and y as 1 for an event and 0 otherwise:

            brier = mean((p - y)^2)

        Returns
        -------
        float
            From 0 to 1; lower is better. With several outcomes it is summed over them, and can
            reach 2.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.brier, 3)
        0.195
        """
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
        """The share of predicted events that are events: the positive predictive value.

            precision = true positives / (true positives + false positives)

        Returns
        -------
        float
            From 0 to 1, and 0 if no event is predicted. With several outcomes, the mean over them.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.precision, 3)
        0.529
        """
        return self._mean(self._rates["precision"])

    @property
    def recall(self) -> float:
        """The share of events that are predicted as events: the sensitivity.

            recall = true positives / (true positives + false negatives)

        Returns
        -------
        float
            From 0 to 1, and 0 if there is no event. With several outcomes, the mean over them.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.recall, 3)
        0.153
        """
        return self._mean(self._rates["recall"])

    @property
    def specificity(self) -> float:
        """The share of non-events that are predicted as non-events.

            specificity = true negatives / (true negatives + false positives)

        Returns
        -------
        float
            From 0 to 1, and 0 if there is no non-event. With several outcomes, the mean over them.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.specificity, 3)
        0.938
        """
        return self._mean(self._rates["specificity"])

    @property
    def f1(self) -> float:
        """The F1 score, which is high only if precision and recall both are.

            f1 = 2 * precision * recall / (precision + recall)

        Returns
        -------
        float
            From 0 to 1. With several outcomes, the mean over them.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.f1, 3)
        0.237
        """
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

            threaded = len(cases.outcome) > THREADED_ROWS
            return tuple(gather(against_the_rest, targets, threaded=threaded))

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
        """The area under the ROC curve, also called the c statistic.

        It is the chance that a random event is given a higher probability than a random non-event,
        with ties counting half.

        Returns
        -------
        float
            0.5 for guessing, and 1 for a perfect ranking. With several outcomes, the mean over
            them.

        See Also
        --------
        auc_interval : Its confidence interval.
        statlr.compare_auc : Test the difference between two fits' areas.

        References
        ----------
        .. [1] Hanley, J. A. and McNeil, B. J. (1982). The meaning and use of the area under a
           receiver operating characteristic (ROC) curve. Radiology 143, 29-36.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.auc, 3)
        0.686
        """
        return self._mean([ranking.auc for ranking in self._rankings])

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, taken in steps.

        Over the thresholds from highest to lowest:

            average_precision = sum((recall - previous recall) * precision)

        Returns
        -------
        float
            From 0 to 1. Guessing scores about the share of events. With several outcomes, the mean
            over them.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.average_precision, 3)
        0.487
        """
        return self._mean([ranking.average_precision for ranking in self._rankings])

    def _influence(self) -> EntryInfluence:
        pairs = zip(self._targets, self._rankings, strict=True)
        ranked = [(outcome, ranking) for outcome, ranking in pairs if ranking.has_both]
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
        """DeLong's standard error of the AUC, allowing for any sampling weights and clusters.

        It takes the predictions as fixed, so it leaves out the uncertainty of the coefficients.

        Returns
        -------
        float
            The standard error, or NaN if it is not known how the rows were sampled.

        References
        ----------
        .. [1] DeLong, E. R., DeLong, D. M. and Clarke-Pearson, D. L. (1988). Comparing the areas
           under two or more correlated receiver operating characteristic curves: a nonparametric
           approach. Biometrics 44, 837-845.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.auc_std_error, 3)
        0.04
        """
        return self._auc_error.std_error

    @property
    def auc_interval(self) -> tuple[float, float]:
        """The 95% confidence interval for the AUC.

        The limits are kept between 0 and 1. With clusters, a t quantile takes the place of 1.96:

            auc +/- 1.96 * auc_std_error

        Returns
        -------
        tuple of (float, float)
            The lower and upper limits, or NaN if it is not known how the rows were sampled.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> [round(limit, 3) for limit in evaluation.auc_interval]
        [0.608, 0.763]
        """
        reach = critical_value(0.95, self._auc_error.df) * self.auc_std_error
        return float(np.maximum(self.auc - reach, 0)), float(np.minimum(self.auc + reach, 1))

    @property
    def calibration_intercept(self) -> float:
        """The intercept of the line that would correct the predicted log odds.

        It is a in this logistic regression of the outcome on the predicted probability p:

            logit(P(event)) = a + b * logit(p)

        Returns
        -------
        float
            Ideally 0, as it always is on the rows of a plain logistic fit. With several outcomes,
            the mean over them.

        References
        ----------
        .. [1] Miller, M. E., Hui, S. L. and Tierney, W. M. (1991). Validation techniques for
           logistic regression models. Statistics in Medicine 10, 1213-1226.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke", births.iloc[::2])
        >>> round(fit.evaluate(births.iloc[1::2]).calibration_intercept, 2)
        -0.07
        """
        return self._mean([ranking.calibration_line[0] for ranking in self._rankings])

    @property
    def calibration_slope(self) -> float:
        """The slope of the line that would correct the predicted log odds.

        It is b in this logistic regression of the outcome on the predicted probability p:

            logit(P(event)) = a + b * logit(p)

        Returns
        -------
        float
            Ideally 1. Below 1, predictions are too extreme, as after overfitting. With several
            outcomes, the mean over them.

        References
        ----------
        .. [1] Miller, M. E., Hui, S. L. and Tierney, W. M. (1991). Validation techniques for
           logistic regression models. Statistics in Medicine 10, 1213-1226.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke", births.iloc[::2])
        >>> round(fit.evaluate(births.iloc[1::2]).calibration_slope, 2)
        0.84
        """
        return self._mean([ranking.calibration_line[1] for ranking in self._rankings])

    @property
    def calibration_in_the_large(self) -> float:
        """How far the predicted log odds are too low overall.

        It is a in this logistic regression, in which the predicted probability p has a slope of 1:

            logit(P(event)) = a + logit(p)

        Returns
        -------
        float
            Ideally 0. Above 0, there are more events than predicted. With several outcomes, the
            mean over them.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke", births.iloc[::2])
        >>> round(fit.evaluate(births.iloc[1::2]).calibration_in_the_large, 2)
        0.06
        """
        return self._mean([ranking.calibration_in_the_large for ranking in self._rankings])

    @property
    def by_outcome(self) -> pd.DataFrame:
        """The measures for each outcome, set against all the others.

        Returns
        -------
        pandas.DataFrame
            A row for each outcome, or for the event alone if there are two. The columns are `n`,
            `precision`, `recall`, `specificity`, `f1`, `auc`, `calibration_intercept` and
            `calibration_slope`.

        Examples
        --------
        >>> import statlr
        >>> fit = statlr.mnlogit("Species ~ Sepal.Length", statlr.datasets.load("iris"))
        >>> fit.evaluate().by_outcome[["n", "recall", "auc"]].round(2)
                     n  recall   auc
        outcome
        setosa      50    0.90  0.96
        versicolor  50    0.60  0.78
        virginica   50    0.74  0.89
        """
        lines, first = [ranking.calibration_line for ranking in self._rankings], self._targets.start
        columns: dict[str, Any] = {"n": self._counts[first:].round().astype(int), **self._rates}
        columns["auc"] = [ranking.auc for ranking in self._rankings]
        columns["calibration_intercept"], columns["calibration_slope"] = zip(*lines, strict=True)
        return pd.DataFrame(columns, pd.Index(self._response.labels[first:], name="outcome"))

    def roc_curve(self, outcome: Any = None) -> pd.DataFrame:
        """Tabulate the ROC curve: how sensitivity trades against specificity.

        Parameters
        ----------
        outcome : str, number or bool, default=None
            The outcome to set against all the others. It is needed only if there are more than two.

        Returns
        -------
        pandas.DataFrame
            The columns `threshold`, `sensitivity` and `specificity`, for calling an event from each
            distinct probability upwards. In the first row the threshold is infinite, and no event
            is called.

        See Also
        --------
        auc : The area under this curve.
        Plots.roc : Draw it.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> evaluation.roc_curve().head(3).round(3)
           threshold  sensitivity  specificity
        0        inf        0.000          1.0
        1      0.703        0.017          1.0
        2      0.700        0.034          1.0
        """
        return self._ranking(outcome).thresholds()[["threshold", "sensitivity", "specificity"]]

    def precision_recall_curve(self, outcome: Any = None) -> pd.DataFrame:
        """Tabulate how precision trades against recall as the threshold falls.

        When events are rare, this shows more than the ROC curve does.

        Parameters
        ----------
        outcome : str, number or bool, default=None
            The outcome to set against all the others. It is needed only if there are more than two.

        Returns
        -------
        pandas.DataFrame
            The columns `threshold`, `recall` and `precision`, for each distinct probability. In the
            first row no event is called, and the precision is taken as 1.

        See Also
        --------
        average_precision : The area under this curve.
        Plots.precision_recall : Draw it.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> evaluation.precision_recall_curve().head(3).round(3)
           threshold  recall  precision
        0        inf   0.000        1.0
        1      0.703   0.017        1.0
        2      0.700   0.034        1.0
        """
        table = self._ranking(outcome).thresholds().rename(columns={"sensitivity": "recall"})
        return table[["threshold", "recall", "precision"]]

    def calibration_curve(self, outcome: Any = None, *, groups: int = 10) -> pd.DataFrame:
        """Compare predicted with observed risk, in groups of rising risk.

        If the model is well calibrated, the two are close in every group.

        Parameters
        ----------
        outcome : str, number or bool, default=None
            The outcome to set against all the others. It is needed only if there are more than two.
        groups : int, default=10
            The number of groups, of about equal size. Ties can leave fewer.

        Returns
        -------
        pandas.DataFrame
            A row for each group, with these columns:

            - `predicted`: the mean predicted probability.
            - `observed`: the share of events.
            - `n`: the number of observations.
            - `conf_low`, `conf_high`: Wilson's 95% interval for `observed`, allowing for any
              sampling weights and clusters.

        See Also
        --------
        calibration_slope : Calibration in one number.
        Plots.calibration : Draw this table.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> evaluation.calibration_curve(groups=3).round(2)
           predicted  observed     n  conf_low  conf_high
        0       0.15      0.16  63.0      0.09       0.27
        1       0.32      0.30  64.0      0.20       0.42
        2       0.47      0.48  62.0      0.36       0.61
        """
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
            values = np.array([cases.weights, events, cases.weights / cases.counts])
            return cases.entries(cell, values)

        placed = self._cases.map(lambda cases: (cases, edges.places(_log_odds(cases, code, exact))))
        counts = placed.total(lambda piece: np.bincount(piece[1], piece[0].counts, len(first)))
        sizes = effective_sizes(self._sampling, placed.map(entries), len(first))
        return ranking.calibration_curve(group, counts, sizes)

    def net_benefit(self, thresholds: Any = None, *, outcome: Any = None) -> pd.DataFrame:
        """Tabulate the decision curve: what is gained by acting on the predictions.

        Someone who would treat from a risk of t upwards counts a needless treatment as t / (1 - t)
        of a useful one. The model helps at thresholds where it beats both treating all and treating
        none. For n observations:

            net benefit = (true positives - false positives * t / (1 - t)) / n

        Parameters
        ----------
        thresholds : float or sequence of float, default=None
            The risks from which to treat, each between 0 and 1. If None, 0.01, 0.02 and so on to
            0.99.
        outcome : str, number or bool, default=None
            The outcome to set against all the others. It is needed only if there are more than two.

        Returns
        -------
        pandas.DataFrame
            A row for each threshold, with the net benefits `model`, `treat_all` and `treat_none`.

        See Also
        --------
        best_threshold : Choose one threshold.

        References
        ----------
        .. [1] Vickers, A. J. and Elkin, E. B. (2006). Decision curve analysis: a novel method for
           evaluating prediction models. Medical Decision Making 26, 565-574.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> evaluation.net_benefit([0.2, 0.4]).round(3)
                   model  treat_all  treat_none
        threshold
        0.2        0.169      0.140         0.0
        0.4        0.005     -0.146         0.0
        """
        chosen = np.arange(1, 100) / 100 if thresholds is None else np.atleast_1d(thresholds)
        for threshold in chosen.tolist():
            check_fraction("thresholds", threshold)
        return self._ranking(outcome).net_benefit(chosen)

    def best_threshold(
        self, rule: str = "youden", *, costs: tuple[float, float] | None = None, outcome: Any = None
    ) -> float:
        """Find the threshold that classifies these rows best.

        It will do somewhat less well on other rows, as it was chosen to suit these.

        Parameters
        ----------
        rule : {"youden", "f1", "cost"}, default="youden"
            "youden" maximises sensitivity plus specificity, "f1" maximises the F1 score, and "cost"
            minimises the total cost of mistakes.
        costs : tuple of (float, float), default=None
            The costs of one false positive and of one false negative. Give them with `rule="cost"`,
            and only then.
        outcome : str, number or bool, default=None
            The outcome to set against all the others. It is needed only if there are more than two.

        Returns
        -------
        float
            A probability midway between two predicted ones, to pass as `threshold=`.

        See Also
        --------
        roc_curve : Sensitivity and specificity at every threshold.
        Fit.predict : Classify rows at a threshold.

        References
        ----------
        .. [1] Youden, W. J. (1950). Index for rating diagnostic tests. Cancer 3, 32-35.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
        >>> round(evaluation.best_threshold(), 2)
        0.34
        >>> round(evaluation.best_threshold("cost", costs=(1, 5)), 2)
        0.17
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
