"""`fit.plot`. Matplotlib is imported only when something is drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.api.evaluation import Evaluation
from statlr.arrays import as_list
from statlr.effects.baselines import is_ratio
from statlr.inference import coefficients
from statlr.report.names import Names
from statlr.report.plots import estimates, predictions
from statlr.report.plots.style import Axes
from statlr.report.side_by_side import coefficient_labels
from statlr.validation import resampling as validation


class Plots:
    """Each method draws on `ax`, or on a new figure, and returns the axes."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def forest(
        self,
        terms: Sequence[str] | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        level: float = 0.95,
        method: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw odds ratios and intervals, for all slopes or chosen terms; coefficients for other links."""
        analysis, design = self._analysis, self._analysis.recipe.design
        table, shown = coefficients.intervals(analysis, level, method), is_ratio(analysis)
        if terms is not None:
            columns = [
                column
                for term in as_list(terms)
                for column in design.term_columns[design.term_number(term)]
            ]
            shown = shown & np.isin(analysis.fitted.parameters.columns, columns)
        ratios = analysis.specification.link.ratio is not None
        names = np.array(coefficient_labels(analysis, Names(labels or {}, {}), qualified=ratios))[
            shown
        ].tolist()
        values = table[["estimate", "conf_low", "conf_high"]].to_numpy()[shown]
        return estimates.forest(
            ax,
            names,
            values,
            ratios=ratios,
            method=str(table.columns.name),
        )

    def effects(
        self,
        variable: str,
        *,
        by: str | None = None,
        labels: Mapping[str, str] | None = None,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the adjusted probability along a variable, with its band, for each value of `by`."""
        return estimates.effect(self._analysis, variable, by, Names(labels or {}, {}), level, ax)

    def roc(self, newdata: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw the ROC curve; with several outcomes, one for each against the rest."""
        return predictions.roc(self._evaluated(newdata), ax)

    def precision_recall(self, newdata: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw precision against recall."""
        return predictions.precision_recall(self._evaluated(newdata), ax)

    def calibration(self, newdata: Any = None, *, groups: int = 10, ax: Axes | None = None) -> Axes:
        """Draw observed against predicted risk, in groups of about equal size."""
        return predictions.calibration(self._evaluated(newdata), groups, ax)

    def confusion(
        self, newdata: Any = None, *, threshold: float = 0.5, ax: Axes | None = None
    ) -> Axes:
        """Draw the confusion matrix, shaded by each cell's share of its row."""
        return predictions.confusion(self._evaluated(newdata, threshold), ax)

    def binned_residuals(
        self, *, outcome: Any = None, bins: int | None = None, ax: Axes | None = None
    ) -> Axes:
        """Draw mean residuals in bins of fitted risk, for the event or the last outcome by default."""
        return predictions.binned_residuals(self._analysis, outcome, bins, ax)

    def influence(self, *, labelled: int = 3, ax: Axes | None = None) -> Axes:
        """Draw residuals against leverage, and name the rows with the largest Cook's distance."""
        return predictions.influence(self._analysis, labelled, ax)

    def profile(self, coefficient: str, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
        """Draw a coefficient's profile likelihood and its interval."""
        return estimates.profile(self._analysis, coefficient, level, ax)

    def penalty_path(self, *, ax: Axes | None = None) -> Axes:
        """Draw the slopes against the penalty's strength, naming the ten largest."""
        return estimates.penalty_path(self._analysis, ax)

    def learning_curve(
        self, *, folds: int = 5, groups: str | None = None, seed: int = 0, ax: Axes | None = None
    ) -> Axes:
        """Draw training and cross-validated error against the training size."""
        curve = validation.learning_curve(self._analysis, validation.SHARES, folds, groups, seed)
        return predictions.learning_curve(curve, ax)

    def loss(self, *, label: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw the loss at each iteration. Pass the same `ax` to compare solvers."""
        return estimates.loss(self._analysis, label, ax)

    def boundary(self, *, iterations: Sequence[int] | None = None, ax: Axes | None = None) -> Axes:
        """Draw the decision boundary of a model of two variables, or where it lay at some iterations."""
        return predictions.boundary(self._analysis, iterations, ax)

    def _evaluated(self, newdata: Any, threshold: float = 0.5) -> Evaluation:
        return Evaluation(self._analysis, newdata, threshold, True)
