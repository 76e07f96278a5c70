"""`Evaluation`: the measures of prediction, with a readable print-out."""

import math
from dataclasses import replace
from typing import Any

from statlr.analysis.analysis import Analysis
from statlr.inference.prediction import check_threshold
from statlr.report.numbers import for_console, for_print
from statlr.report.summary import Summary
from statlr.validation.cases import cases_of
from statlr.validation.held_out import Declared, rows_to_test
from statlr.validation.performance import Performance

_OPTIMISTIC = (
    "These are the training rows, so the measures are optimistic. Use validate(), or new data."
)
_AVERAGED = (
    "Rates, ranking and calibration are means over outcomes, each against the rest; see by_outcome."
)


class Evaluation(Performance):
    """The measures of how well a fit predicts, as `Fit.evaluate` returns them.

    It prints as a table, and each measure is an attribute. With more than two outcomes, a measure
    that is about one outcome against the rest is averaged over the outcomes, and a curve takes the
    `outcome` to look at.

    Attributes
    ----------
    threshold : float
        The probability from which an event was called.
    on_training_rows : bool
        Whether no new rows were given, in which case the measures are optimistic.

    See Also
    --------
    Fit.evaluate : Make an evaluation.
    Fit.validate : Correct the measures for optimism, without new rows.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> evaluation = statlr.logit("low ~ lwt + smoke + race", births).evaluate()
    >>> round(evaluation.auc, 3), evaluation.on_training_rows
    (0.686, True)
    """

    def __init__(
        self,
        analysis: Analysis,
        newdata: Any,
        threshold: float,
        weights: bool | str,
        **declared: Any,
    ) -> None:
        check_threshold(analysis, threshold)
        samples, sampling, self._dropped = rows_to_test(
            analysis, newdata, Declared(weights, **declared)
        )
        cases = cases_of(analysis.fitted, samples, newdata is not None)
        super().__init__(cases, analysis.recipe.response, threshold, sampling)
        self.on_training_rows = newdata is None

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def _summary(self) -> Summary:
        def shown(value: float) -> str:
            return "undefined" if value != value else for_console(for_print(value, 3, noise=1e-7))

        response, (low, high) = self._response, self.auc_interval
        interval = "no interval" if math.isnan(low) else f"95% {shown(low)} to {shown(high)}"
        left_out = f"; {self._dropped:,} rows left out for a missing value or no weight" * bool(
            self._dropped
        )
        event = (
            f"{response.label} = {response.labels[1]}, called from probability {self.threshold:.3g}"
        )
        above = [
            ("Rows", f"{self.n:,} observations{left_out}"),
            ("Event", event)
            if self._is_binary
            else ("Outcome", f"{response.label}; the likeliest is called"),
        ]
        rates = ", ".join(
            f"{name} {shown(getattr(self, name))}"
            for name in ("precision", "recall", "specificity")
        )
        below = [
            ("Classes", f"accuracy {shown(self.accuracy)}, {rates}, F1 {shown(self.f1)}"),
            (
                "Ranking",
                f"AUC {shown(self.auc)} ({interval}), "
                f"average precision {shown(self.average_precision)}",
            ),
            ("Loss", f"log loss {shown(self.log_loss)}, Brier score {shown(self.brier)}"),
            (
                "Calibration",
                f"intercept {shown(self.calibration_intercept)}, slope {shown(self.calibration_slope)}",
            ),
        ]
        sampling, roles = self._sampling, self._sampling.roles
        features = {
            "sampling weights": roles.prob_weights,
            f"clustering by {' and '.join(roles.cluster)}": roles.cluster,
            "dependence between the trials of a row": sampling.whole_rows and not roles.cluster,
        }
        allowed = [feature for feature, is_present in features.items() if is_present]
        notes = {
            _OPTIMISTIC: self.on_training_rows,
            _AVERAGED: not self._is_binary,
            f"Intervals allow for {' and '.join(allowed)}.": allowed and not sampling.unknown,
            f"No intervals are given. {sampling.unknown}": sampling.unknown,
        }
        title = f"Performance on {'the training' if self.on_training_rows else 'new'} rows"
        summary = Summary(
            title, above, [], [], below, [note for note, applies in notes.items() if applies]
        )
        confusion = self.confusion
        rows = [
            [
                str(label),
                *(f"{cell:,.6g}" if isinstance(cell, float) else f"{cell:,}" for cell in cells),
            ]
            for label, cells in zip(confusion.index, confusion.to_numpy().tolist(), strict=True)
        ]
        return replace(
            summary, header=["Observed \\ predicted", *map(str, confusion.columns)], rows=rows
        )
