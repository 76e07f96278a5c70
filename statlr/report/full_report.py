"""A full report: its sections in order, and its account of the methods."""

import os
import platform
import threading
from collections.abc import Iterator
from dataclasses import is_dataclass
from importlib.metadata import version
from pathlib import Path

from statlr.findings.plan import as_clause
from statlr.findings.report import ReportFindings
from statlr.report import checks, description, effects, performance, variation
from statlr.report.document import Code, Element, Heading, Paragraph, Report
from statlr.report.formats import write
from statlr.report.names import Names, applicable, in_words, likelihood_name, model_title

_DEFAULTS = {"link": "logit", "method": "newton", "missing": "drop", "fractional": False}
_LIBRARIES = ("statlr", "numpy", "scipy", "pandas", "patsy")
# Matplotlib's settings are global, so reports on two threads would restore each other's.
_DRAWING = threading.RLock()


def write_report(
    findings: ReportFindings, path: str | os.PathLike[str], title: str | None, names: Names
) -> Path:
    import matplotlib.style

    sections = {
        "Question and data": [description.question, description.rows_used, description.variables],
        "Results": [effects.associations, effects.risk_table, effects.effect_plots],
        "Variation between groups": [variation.between_groups],
        "Prediction": [performance.corrected_performance],
        "Checks": [checks.model_checks],
        "Methods": [_methods, _call],
    }
    outcome, _ = names.outcomes(findings.analysis)
    report = Report(title or model_title(findings.analysis, outcome), [])
    with _DRAWING, matplotlib.style.context("default"):
        for heading, parts in sections.items():
            if elements := [element for part in parts for element in part(findings, names)]:
                report.elements.extend([Heading(heading), *elements])
        return write(report, path)


def _methods(findings: ReportFindings, names: Names) -> Iterator[Element]:
    analysis, specification = findings.analysis, findings.analysis.specification
    design, roles = analysis.recipe.design, analysis.recipe.roles
    terms = in_words([names.term(design, term) for term in design.terms if term.factors])
    terms = terms or ("an intercept alone" if design.terms else "no terms")
    title = model_title(analysis, f"{names.outcomes(analysis)[0]} on {terms}")
    penalised = "penalised " if specification.estimator.penalty else ""
    conditional = "exact conditional " if roles.matched_sets else ""
    ending = "" if analysis.fitted.converged else ", but stopped before the maximum was reached"
    sentences = [
        f"We fitted {'an' if title[0] in 'AEIOU' else 'a'} {as_clause(title)}, by maximising the "
        f"{penalised}{conditional}{likelihood_name(analysis, 'likelihood')}{ending}."
    ]
    sentences += variation.methods_sentences(findings, names)
    by_role = {
        "Rows were matched within {}.": roles.matched_sets,
        "Rows were counted as often as {} says.": roles.freq_weights,
        "Rows were weighted by the sampling weights in {}.": roles.prob_weights,
        "{} entered as an offset.": roles.offset,
    }
    sentences += [phrase.format(names.column(name)) for phrase, name in by_role.items() if name]
    for offset in analysis.recipe.offsets:
        sentences.append(f"The term {offset.label} had its coefficient fixed at one.")
    freed = in_words(list(map(names.column, specification.nonproportional)))
    subset = specification.keywords.get("subset")
    remarks = {
        f"The analysis is of the rows where {subset}.": subset,
        "They were analysed as a domain, so the whole sample counts in the standard errors.": subset
        and roles.prob_weights
        and analysis.fitted.information,
        f"The effects of {freed} could differ between cut points.": freed,
        "Rows that lacked a value which the model needs were left out.": analysis.sample.accounting.missing,
        "So that the two can be compared, only the rows of an earlier fit were "
        "used.": findings.keeps_earlier_rows,
        "Terms were chosen stepwise on the same data, which the intervals and tests do not allow "
        "for.": analysis.stepped,
    }
    sentences += applicable(remarks)
    if analysis.fitted.shrinkage:
        sentences.append("Predictors were standardised for the penalty.")
        sentences.append("Shrunk estimates have no intervals or tests.")
    elif findings.uses_profiles:
        sentences.append(
            f"Confidence intervals for coefficients are from the {penalised}profile likelihood, "
            f"and terms were tested by {penalised}likelihood ratios (type II)."
        )
    else:
        sentences.append(
            "Confidence intervals and tests of terms (type II) are Wald's; standard errors are "
            f"{analysis.variance.record.description}."
        )
    sentences.append(f"The analysis used statlr {version('statlr')}.")
    yield Paragraph(" ".join(sentences))
    if findings.omissions:
        yield Paragraph(" ".join(findings.omissions), "Left out or simplified.")


def _call(findings: ReportFindings, names: Names) -> Iterator[Element]:
    specification, lines = findings.analysis.specification, []
    arguments = [repr(specification.formula.text), "data"]
    if findings.keeps_earlier_rows:
        arguments[1] = "earlier_rows"
        lines.append("# earlier_rows: the rows of the data that the earlier fit used")
    for name, value in specification.keywords.items():
        if value is not None and value != () and value != _DEFAULTS.get(name):
            arguments.append(f"{name}={'statlr.' if is_dataclass(value) else ''}{value!r}")
    lines.append(f"fit = statlr.{specification.model}({', '.join(arguments)})")
    versions = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    yield Code("\n".join([*lines, f"# Python {platform.python_version()}, {versions}"]))
