"""`Evaluation`: the measures of prediction, with a readable print-out."""

from typing import Any

from statlr.analysis.analysis import Analysis
from statlr.inference.prediction import check_threshold
from statlr.report.summary import Summary
from statlr.validation.cases import cases_of
from statlr.validation.held_out import Declared, rows_to_test
from statlr.validation.performance import Performance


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
    random : str or None
        How random effects entered the predictions: "average", "fitted" or "zero". None for a fit
        that has none.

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
        declared: Declared,
        random: str = "average",
    ) -> None:
        check_threshold(analysis, threshold)
        samples, sampling, self._dropped = rows_to_test(analysis, newdata, declared, random)
        cases = cases_of(analysis, samples, newdata is not None, random)
        super().__init__(cases, analysis.recipe.response, threshold, sampling)
        self.on_training_rows = newdata is None
        self.random = random if analysis.recipe.random else None

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def _summary(self) -> Summary:
        from statlr.findings.performance import MEASURES, EvaluationFindings
        from statlr.report.performance import evaluation_summary

        measures = {name: getattr(self, name) for name in MEASURES}
        measures["low"], measures["high"] = self.auc_interval
        rows = self._response, self._sampling, self.n, self._dropped, self.on_training_rows
        findings = EvaluationFindings(*rows, self.threshold, self.confusion, measures, self.random)
        return evaluation_summary(findings)
