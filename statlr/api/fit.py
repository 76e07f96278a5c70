"""`Fit`: what every model returns. Most of its methods are in `methods`, by topic."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from statlr.analysis.analysis import Analysis
from statlr.api import calls, hints
from statlr.api.methods.diagnostics import DiagnosticMethods
from statlr.api.methods.effects import EffectMethods
from statlr.api.methods.inference import InferenceMethods
from statlr.api.methods.prediction import PredictionMethods
from statlr.api.methods.properties import Properties
from statlr.api.methods.random import RandomEffectMethods
from statlr.errors import StatlrError
from statlr.inference import notes
from statlr.io.storage import writing
from statlr.report.formats import checked_path
from statlr.report.names import Names, model_title

if TYPE_CHECKING:
    from statlr.api.plots import Plots


class Fit(
    Properties,
    InferenceMethods,
    EffectMethods,
    PredictionMethods,
    DiagnosticMethods,
    RandomEffectMethods,
):
    """A fitted model, as `logit`, `mnlogit`, `ologit` and `clogit` return it.

    Start with `summary`. For what the model says, see `odds_ratios` and `marginal_effects`; for
    tests, `anova` and `test`; for predictions, `predict` and `evaluate`; and for checks,
    `goodness_of_fit` and `plot`. With random effects, see `variance_components` too.

    A fit never changes, and every table that it returns is your copy to alter. Whatever its model
    cannot do raises a `StatlrError` that says why. You never make a `Fit` directly.

    See Also
    --------
    logit : Fit a model.
    load : Read a saved one.

    Examples
    --------
    >>> import statlr
    >>> births = statlr.datasets.load("birthwt")
    >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
    >>> fit.nobs, round(fit.aic, 1)
    (189, 225.0)
    """

    __slots__ = ("_analysis",)

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def __repr__(self) -> str:
        return f"<{model_title(self._analysis, notes.outcome_statement(self._analysis))}>"

    # Type checkers must not see this, or they would accept any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if hasattr(type(self), name):
                # Python comes here too when a property raises AttributeError; let that one through.
                return object.__getattribute__(self, name)
            raise hints.unknown_attribute(name, dir(self))

    def update(self, formula: str | None = None, data: Any = None, **keywords: Any) -> "Fit":
        """Fit the model again with another formula, other keywords or other data.

        The refit uses this fit's rows, so that the two can be compared, unless you give `data` or
        `subset`. If a new variable is missing in some of those rows, they are dropped with a
        warning.

        Parameters
        ----------
        formula : str, default=None
            The new formula, in which a dot stands for that side of the old one: `". ~ . + age"`
            adds a term, and `". ~ . - age"` removes it. If None, the formula stays.
        data : data frame, default=None
            Other rows to fit to.
        **keywords
            Any keywords of the function that made this fit, such as `vcov="HC3"`. The rest keep
            their values.

        Returns
        -------
        Fit
            A new fit. This one is unchanged.

        See Also
        --------
        compare : Test one fit against the other.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.update(". ~ . - race + ht").formula
        'low ~ lwt + smoke + ht'
        >>> fit.update(subset="age >= 18").nobs
        164
        """
        return Fit(calls.update(self._analysis, formula, data, keywords, calls.callers_names(1)))

    def save(self, path: str | os.PathLike[str], *, random_effects: bool = False) -> Path:
        """Write the model to a JSON file that holds no rows of data.

        The file has the formula, the levels and knots that were learned, and the estimates with
        their covariance. Later releases of statlr can read it, which is not true of a pickle.

        With random effects, the profile intervals of `variance_components` and `icc` are stored if
        they are quick to find or have been found. Otherwise the loaded model gives Wald's.

        Parameters
        ----------
        path : str or path
            The file to write. If writing fails, an earlier file is left whole.
        random_effects : bool, default=False
            Whether to store each group's label and effects too, which can identify people. A model
            that is loaded without them predicts with `random="average"` or `random="zero"` only.

        Returns
        -------
        pathlib.Path
            The file that was written.

        See Also
        --------
        load : Read the model back.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> fit.save("model.json").name
        'model.json'
        """
        return writing.save(self._analysis, path, random_effects)

    @property
    def plot(self) -> "Plots":
        """The plots of this fit, such as `fit.plot.forest()`.

        Returns
        -------
        Plots
            Each of its methods draws on `ax=`, or on a new figure, and returns the axes.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ lwt + smoke + race", births)
        >>> ax = fit.plot.forest()
        """
        from statlr.api.plots import Plots

        return Plots(self._analysis)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        level_labels: Mapping[str, Mapping[Any, str]] | None = None,
        units: Mapping[str, Any] | None = None,
    ) -> Path:
        """Write a full report on the fit, for readers who do not use Python.

        It describes the sample, and gives crude and adjusted odds ratios, effects on the risk, the
        quality of the predictions, checks in plain words and a methods paragraph. It holds no
        individual rows. With random effects, a section shows how much the groups differ, and names
        none of them.

        Parameters
        ----------
        path : str or path
            The file to write: .html, .docx, .md or .tex, by the extension. The last two put their
            figures in a folder beside the file.
        title : str, default=None
            The report's title. If None, one is made from the model.
        labels : dict of str to str, default=None
            Readable names for columns of the data.
        level_labels : dict of str to dict, default=None
            Readable names for the values in columns, such as `{"smoke": {0: "No", 1: "Yes"}}`.
        units : dict, default=None
            The steps that effects are reported for, such as `{"age": 10}` for a decade. By default
            a curved variable is reported between its quartiles, and a straight one per unit, or per
            power of ten if its spread is very small or large.

        Returns
        -------
        pathlib.Path
            The file that was written.

        See Also
        --------
        summary : The fit at a glance, on the screen.
        table : Several models side by side.

        Examples
        --------
        >>> import statlr
        >>> births = statlr.datasets.load("birthwt")
        >>> fit = statlr.logit("low ~ smoke", births)
        >>> fit.report("births.html", labels={"low": "Low birth weight"}).name
        'births.html'
        """
        from statlr.findings.report import report_findings
        from statlr.report.full_report import write_report

        checked_path(path)
        (names := Names(labels or {}, level_labels or {})).check(self._analysis)
        findings = report_findings(self._analysis, units or {}, names.column)
        return write_report(findings, path, title, names)


def analyses_of(fits: Sequence[Fit]) -> list[Analysis]:
    if not all(isinstance(fit, Fit) for fit in fits):
        raise StatlrError("Give fits, each as its own argument.")
    return [fit._analysis for fit in fits]
