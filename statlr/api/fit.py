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
from statlr.errors import StatlrError
from statlr.findings.report import report_findings
from statlr.inference import notes
from statlr.io.storage import writing
from statlr.report.formats import checked_path
from statlr.report.full_report import write_report
from statlr.report.names import Names, model_title

if TYPE_CHECKING:
    from statlr.api.plots import Plots


class Fit(Properties, InferenceMethods, EffectMethods, PredictionMethods, DiagnosticMethods):
    """A fitted model. It never changes, and every table it returns is the caller's own copy."""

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
        """Refit with a changed formula, such as `". ~ . + x"`, or changed keywords.

        The refit uses this fit's rows, unless other `data` are given.
        """
        return Fit(calls.update(self._analysis, formula, data, keywords, calls.callers_names(1)))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the model as JSON that holds no rows of data. `statlr.load` reads it."""
        return writing.save(self._analysis, path)

    @property
    def plot(self) -> "Plots":
        """The plots, such as `fit.plot.forest()`. Each draws on `ax=`, or new axes, and returns them."""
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
        """Write a full report: .html, .docx, .md or .tex, by the extension.

        `labels` gives readable names for columns, `level_labels` for their values, as in
        `{"smoke": {0: "No", 1: "Yes"}}`, and `units` the steps that effects are reported for.
        """
        checked_path(path)
        (names := Names(labels or {}, level_labels or {})).check(self._analysis)
        findings = report_findings(self._analysis, units or {}, names.column)
        return write_report(findings, path, title, names)


def analyses_of(fits: Sequence[Fit]) -> list[Analysis]:
    if not all(isinstance(fit, Fit) for fit in fits):
        raise StatlrError("Give fits, each as its own argument.")
    return [fit._analysis for fit in fits]
