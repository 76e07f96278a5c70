"""`fit.plot`. Matplotlib is imported only when something is drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.api.evaluation import Evaluation
from statlr.diagnostics.binned_residuals import binned_residuals
from statlr.findings import plots, variation
from statlr.inference.distributions import critical_value
from statlr.inference.intervals import profile_curve
from statlr.report.names import Names, ratio_name
from statlr.report.plots import estimates, predictions
from statlr.report.plots.groups import caterpillar
from statlr.report.plots.style import Axes
from statlr.validation import resampling as validation
from statlr.validation.held_out import Declared


class Plots:
    """The plots of a fit, reached as `fit.plot`.

    Each method draws on `ax`, or on a new figure, in your matplotlib style, and returns the axes.
    To see the plot outside a notebook, call `matplotlib.pyplot.show()` or save the figure.

    See Also
    --------
    Fit.report : A document with the main plots and tables.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
    >>> fit.plot.forest().figure.savefig("forest.png")
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._response = analysis, analysis.recipe.response

    def forest(
        self,
        terms: Sequence[str] | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        level: float = 0.95,
        method: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the odds ratios with their confidence intervals.

        An arrow marks an interval that runs off the axis. Under a link that has no odds ratios, the
        coefficients are drawn.

        Parameters
        ----------
        terms : str or sequence of str, default=None
            The formula's terms to show. If None, all slopes are shown.
        labels : dict of str to str, default=None
            Readable names for columns of the data.
        level : float, default=0.95
            The confidence level, between 0 and 1.
        method : {"wald", "profile", "bootstrap"}, default=None
            The kind of interval, as in `Fit.tidy`.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.odds_ratios : The numbers behind the plot.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.forest(["smoke", "race"], labels={"smoke": "Smoking"})
        """
        places, values, interval = plots.forest_rows(self._analysis, terms, level, method)
        ratio = ratio_name(self._analysis)
        names = Names(labels or {}, {}).coefficients(self._analysis, as_ratios=bool(ratio))
        return estimates.forest(ax, [names[at] for at in places], values, ratio, interval)

    def random_effects(
        self,
        group: str | None = None,
        term: str | None = None,
        *,
        outcome: Any = None,
        named: bool = True,
        labels: Mapping[str, str] | None = None,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a caterpillar plot: one random effect in every group, from the lowest up.

        Up to 40 groups are named. Of more than 150, those at 150 evenly spaced ranks are drawn,
        the lowest and the highest among them.

        Parameters
        ----------
        group : str, default=None
            The grouping, as `Fit.variance_components` names it. If None, the first with `term`.
        term : str, default=None
            The effect, such as "Intercept". If None, the grouping's first.
        outcome : label, default=None
            In `mnlogit`, the outcome whose effect is drawn. If None, the first.
        named : bool, default=True
            False leaves out the groups' labels, which can identify people.
        labels : dict of str to str, default=None
            Readable names for columns of the data.
        level : float, default=0.95
            The level of the intervals, between 0 and 1.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.random_effects : The numbers, for every group.

        Examples
        --------
        >>> import statlr
        >>> herds = statlr.datasets.load("cbpp")
        >>> fit = statlr.logit("incidence ~ C(period) + (1 | herd)", herds, trials="size")
        >>> ax = fit.plot.random_effects()
        """
        at = variation.chosen_effect(self._analysis, group=group, term=term, outcome=outcome)
        ranked = variation.ranked_effects(self._analysis, at, level, named=named)
        return caterpillar(
            ax, ranked, Names(labels or {}, {}), self._analysis.specification.link.name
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
        """Draw the adjusted probability along a variable, with its confidence band.

        Each point is the average prediction with the variable set to that value in every row. This
        is the easiest way to read a spline or an interaction.

        Parameters
        ----------
        variable : str
            The column along the horizontal axis.
        by : str, default=None
            Another of the model's variables, for whose values separate lines are drawn.
        labels : dict of str to str, default=None
            Readable names for columns of the data.
        level : float, default=0.95
            The confidence level, between 0 and 1.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.margins : The numbers behind the plot.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.effects("lwt", by="smoke")
        """
        curves = plots.effect_curves(self._analysis, variable, by, level)
        return estimates.effect(ax, curves, self._response, Names(labels or {}, {}))

    def roc(self, newdata: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw the ROC curve: sensitivity against one less the specificity.

        The nearer it comes to the top left corner, the better the model ranks the rows. With
        several outcomes, there is a curve for each against the rest.

        Parameters
        ----------
        newdata : data frame, default=None
            New rows that include the outcome. If None, the fitted rows, on which the model looks
            better than it is.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Evaluation.roc_curve : The numbers behind the plot.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.roc()
        """
        return predictions.roc(ax, plots.roc_curves(self._evaluated(newdata)))

    def precision_recall(self, newdata: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw precision against recall, over all thresholds.

        The higher the curve, the fewer false alarms it costs to find a given share of the events.

        Parameters
        ----------
        newdata : data frame, default=None
            New rows that include the outcome. If None, the fitted rows, on which the model looks
            better than it is.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Evaluation.precision_recall_curve : The numbers behind the plot.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.precision_recall()
        """
        evaluation = self._evaluated(newdata)
        curves = plots.curves_by_outcome(evaluation, evaluation.precision_recall_curve)
        return predictions.precision_recall(ax, curves, evaluation.average_precision)

    def calibration(self, newdata: Any = None, *, groups: int = 10, ax: Axes | None = None) -> Axes:
        """Draw observed against predicted risk, in groups of rising risk.

        The points of a well-calibrated model lie near the diagonal.

        Parameters
        ----------
        newdata : data frame, default=None
            New rows that include the outcome. If None, the fitted rows, on which the model looks
            better than it is.
        groups : int, default=10
            The number of groups, of about equal size. Ties can leave fewer.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Evaluation.calibration_curve : The numbers behind the plot.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.calibration(groups=5)
        """
        curves = plots.calibration_curves(self._evaluated(newdata), groups)
        return predictions.calibration(ax, curves)

    def confusion(
        self, newdata: Any = None, *, threshold: float = 0.5, ax: Axes | None = None
    ) -> Axes:
        """Draw the confusion matrix, shaded by each cell's share of its row.

        Parameters
        ----------
        newdata : data frame, default=None
            New rows that include the outcome. If None, the fitted rows, on which the model looks
            better than it is.
        threshold : float, default=0.5
            The probability from which an event is called. With more than two outcomes, the
            likeliest is called.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Evaluation.confusion : The numbers behind the plot.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.confusion(threshold=0.3)
        """
        return predictions.confusion(ax, self._evaluated(newdata, threshold).confusion)

    def binned_residuals(
        self, *, outcome: Any = None, bins: int | None = None, ax: Axes | None = None
    ) -> Axes:
        """Draw the mean residual in bins of fitted risk.

        If the model is right, about 95% of the points lie within the band of two standard errors,
        with no pattern. A curve suggests a missing term or transform.

        Parameters
        ----------
        outcome : str, number or bool, default=None
            The outcome whose risk is binned. If None, the event, or the last of several outcomes.
        bins : int, default=None
            The number of bins. If None, the square root of the number of observations, kept from 3
            to 60.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.goodness_of_fit : Tests of the same question.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.binned_residuals()
        """
        code = plots.outcome_code(self._analysis, outcome)
        table = binned_residuals(self._analysis, code, bins)
        return predictions.binned_residuals(ax, table, self._response, code)

    def influence(self, *, labelled: int = 3, ax: Axes | None = None) -> Axes:
        """Draw deviance residuals against leverage, to find rows that sway the fit.

        A point's area shows its Cook's distance. Check the data in the rows that stand out.

        Parameters
        ----------
        labelled : int, default=3
            The number of rows to name, starting from the largest Cook's distance.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.influence : The numbers behind the plot.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.influence(labelled=2)
        """
        return predictions.influence(ax, plots.influential_rows(self._analysis), labelled)

    def profile(self, coefficient: str, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
        """Draw a coefficient's profile likelihood and its interval.

        The curve shows how much the deviance rises when the coefficient is held at a value and the
        others are refitted. If it is far from a parabola, prefer profile intervals to Wald's.

        Parameters
        ----------
        coefficient : str
            The coefficient's name, as in `fit.coef`. Write a multinomial one as `outcome:term`.
        level : float, default=0.95
            The confidence level, between 0 and 1.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.confint : The interval, with `method="profile"`.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.profile("smoke")
        """
        curve = profile_curve(self._analysis, coefficient, level)
        return estimates.profile(ax, coefficient, curve, level, critical_value(level) ** 2)

    def penalty_path(self, *, ax: Axes | None = None) -> Axes:
        """Draw a shrunk fit's slopes against the strength of its penalty.

        The ten largest slopes are named.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.penalty_path : The numbers behind the plot.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.update(penalty=statlr.Lasso(0.02)).plot.penalty_path()
        """
        return estimates.penalty_path(ax, *plots.slope_paths(self._analysis))

    def learning_curve(
        self, *, folds: int = 5, groups: str | None = None, seed: int = 0, ax: Axes | None = None
    ) -> Axes:
        """Draw training and cross-validated error against the number of training rows.

        A gap between the curves at the right means that more rows would still help.

        Parameters
        ----------
        folds : int, default=5
            The number of folds in the cross-validation.
        groups : str, default=None
            A column whose rows stay in the same fold. If None, the fit's clusters do.
        seed : int, default=0
            The same seed gives the same folds.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.learning_curve : The numbers behind the plot.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> ax = statlr.logit("low ~ lwt", births).plot.learning_curve(folds=3)
        """
        curve = validation.learning_curve(self._analysis, validation.SHARES, folds, groups, seed)
        return predictions.learning_curve(ax, curve)

    def loss(self, *, label: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw the mean log loss at each of the solver's iterations.

        Pass the same `ax` for several fits to compare their solvers.

        Parameters
        ----------
        label : str, default=None
            The line's name in the legend. If None, the solver's name.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.history : The log-likelihood and coefficients at each iteration.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.loss()
        >>> ax = fit.update(method="gradient").plot.loss(ax=ax)
        """
        analysis, estimator = self._analysis, self._analysis.specification.estimator
        losses = -np.array(analysis.fitted.heights) / analysis.sample.outcome_totals.sum()
        return estimates.loss(ax, losses, label or estimator.solver.name, estimator.penalty)

    def boundary(self, *, iterations: Sequence[int] | None = None, ax: Axes | None = None) -> Axes:
        """Draw the rows of a model with two numeric variables, and its decision boundary.

        The boundary is where the likeliest outcome changes.

        Parameters
        ----------
        iterations : sequence of int, default=None
            The solver's iterations at which to draw the boundary, to show how it settles. If None,
            only the final one is drawn.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        See Also
        --------
        Fit.predict : The likeliest outcome of any row, with `type="class"`.

        Examples
        --------
        >>> import statlr
        >>> fit = statlr.logit("y ~ x1 + x2", statlr.datasets.simulate(200))
        >>> ax = fit.plot.boundary(iterations=[1, 3])
        """
        surface = plots.decision_surface(self._analysis, iterations)
        return predictions.boundary(ax, surface, self._response)

    def _evaluated(self, newdata: Any, threshold: float = 0.5) -> Evaluation:
        return Evaluation(self._analysis, newdata, threshold, Declared())
