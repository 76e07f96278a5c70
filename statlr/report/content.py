"""The report: its sections in order, and its opening and closing words."""

import os
import platform
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from statlr.analysis.analysis import Analysis
from statlr.effects.odds import check_units
from statlr.errors import StatlrError, StatlrWarning
from statlr.inference import notes
from statlr.inference.statistics import outcome_counts
from statlr.model_frame.request import NOT_IN_EARLIER_FIT
from statlr.progress import with_progress
from statlr.report import appraisal, associations, diagnostics, risks, sample
from statlr.report.document import Block, Code, Document, Heading, Paragraph, format_of, write
from statlr.report.names import Names, in_words
from statlr.report.numbers import percentage
from statlr.report.subject import Subject, as_clause
from statlr.report.summary import likelihood_name, model_title, overdispersion_note

_DEFAULTS = {"link": "logit", "method": "newton", "missing": "drop", "fractional": False}
# Matplotlib's settings are global, so reports on two threads would restore each other's.
_DRAWING = threading.RLock()


def write_report(
    analysis: Analysis,
    path: str | os.PathLike[str],
    title: str | None,
    names: Names,
    units: Mapping[str, Any],
) -> Path:
    import matplotlib.style

    format_of(path)
    names.check(
        [*analysis.sample.data_for("A report").source.names, analysis.recipe.response.label]
    )
    check_units(analysis, units)
    subject = Subject(analysis, names, units)
    sections: list[tuple[str | None, str, Callable[[Subject], Iterator[Block]]]] = [
        ("Question and data", "The opening", _opening),
        (None, "The description of the sample", sample.description),
        ("Results", "The table of estimates", associations.associations),
        (None, "The table of risks", risks.risks),
        (None, "An effect plot", risks.curves),
        ("Prediction", "The section on prediction", appraisal.performance),
        ("Checks", "The section of checks", diagnostics.model_checks),
        ("Methods", "The methods", _methods),
    ]
    document = Document(title or model_title(analysis, subject.outcome))
    # What the warnings would say, the tables show in place.
    with (
        _DRAWING,
        matplotlib.style.context("default"),
        warnings.catch_warnings(action="ignore", category=StatlrWarning),
    ):
        for heading, name, section in with_progress(sections, "Report"):
            blocks: list[Block] = []
            try:
                blocks.extend(section(subject))
            except StatlrError as error:
                subject.shortcuts.append(f"{name} is left out: {as_clause(error)}")
            document.blocks.extend([Heading(heading), *blocks] if heading and blocks else blocks)
        return write(document, path)


def _opening(subject: Subject) -> Iterator[Block]:
    analysis, names = subject.analysis, subject.names
    response = analysis.recipe.response
    totals = analysis.sample.outcome_totals
    accounting = analysis.sample.accounting
    levels = [subject.outcome_level(label) for label in response.labels]
    predictors = in_words([names.column(name) for name in analysis.recipe.design.variables])
    question = (
        f"How does {subject.outcome} depend on {predictors}?"
        if predictors
        else f"How is {subject.outcome} distributed?"
    )
    counts, kind = outcome_counts(analysis), "weighted, " * bool(analysis.recipe.roles.prob_weights)
    mean = percentage(totals[-1] / totals.sum())
    share = f"{counts[-1]:,.0f} of {counts.sum():,.0f} ({kind}{mean})"
    statement = {
        "binary": (
            f"The event modelled is {subject.outcome} = {levels[1]}, against {levels[0]}. "
            f"It occurs in {share}."
        ),
        "nominal": f"Each outcome is compared with {levels[response.reference]}.",
        "ordinal": (
            f"The outcome runs from {levels[0]} up to {levels[-1]}; a positive effect, or "
            "an odds ratio above 1, favours higher values."
        ),
    }[response.scale]
    if response.fractional:
        statement = f"It is a share, whose mean is {mean}{' (weighted)' * bool(kind)}."
    elif response.is_counts:
        statement = f"Events are counted out of trials: {share}."
    yield Paragraph(f"{question} {statement}")
    reasons = [
        f"{count:,} missing {names.column(name)}" for name, count in accounting.missing.items()
    ]
    reasons += [f"{count:,} ({reason})" for reason, count in accounting.excluded.items()]
    dropped, observations = accounting.given - accounting.used, analysis.sample.totals.observations
    used = (
        f"Of {accounting.given:,} rows, {accounting.used:,} were used and {dropped:,} "
        f"dropped: {'; '.join(reasons)}."
    )
    used += " A row can be missing more than one." * (
        sum([*accounting.missing.values(), *accounting.excluded.values()]) > dropped
    )
    weighted = f" The rows used stand for {observations:,} observations." * (
        observations != accounting.used
    )
    yield Paragraph((used if dropped else f"All {accounting.used:,} rows were used.") + weighted)
    for note in filter(
        None, [*notes.notes(analysis, with_rows=False), overdispersion_note(analysis)]
    ):
        yield Paragraph(note, "Note.")


def _methods(subject: Subject) -> Iterator[Block]:
    analysis, names = subject.analysis, subject.names
    specification = analysis.specification
    design = analysis.recipe.design
    roles = analysis.recipe.roles
    terms = in_words([names.term(design, term) for term in design.terms if term.factors])
    likelihood = "exact conditional " * bool(roles.matched_sets) + likelihood_name(analysis).format(
        "likelihood"
    )
    on = terms or ("an intercept alone" if design.terms else "no terms")
    title = model_title(analysis, f"{subject.outcome} on {on}")
    sentences = [
        f"We fitted {'an' if title[0] in 'AEIOU' else 'a'} "
        f"{as_clause(title)}, "
        f"by maximising the {'penalised ' * (specification.estimator.penalty is not None)}{likelihood}"
        f"{'' if analysis.fitted.converged else ', but stopped before the maximum was reached'}."
    ]
    phrases = {
        "Rows were matched within {}.": roles.matched_sets,
        "Rows were counted as often as {} says.": roles.freq_weights,
        "Rows were weighted by the sampling weights in {}.": roles.prob_weights,
        "{} entered as an offset.": roles.offset,
    }
    sentences += [
        phrase.format(names.column(name)) for phrase, name in phrases.items() if name is not None
    ]
    sentences += [
        f"The term {offset.label} had its coefficient fixed at one."
        for offset in analysis.recipe.offsets
    ]
    if specification.nonproportional:
        sentences.append(
            "The effects of "
            f"{in_words(list(map(names.column, specification.nonproportional)))} "
            "could differ between cut points."
        )
    if analysis.sample.accounting.missing:
        sentences.append("Rows that lacked a value which the model needs were left out.")
    if _keeps_earlier_rows(analysis):
        sentences.append(
            "So that the two can be compared, only the rows of an earlier fit were used."
        )
    if analysis.stepped is not None:
        sentences.append(
            "Terms were chosen stepwise on the same data, which the intervals and tests do not allow for."
        )
    if analysis.fitted.shrinkage:
        sentences.append(
            "Predictors were standardised for the penalty. Shrunk estimates have no intervals or tests."
        )
    elif subject.can_refit_often:
        penalised = "penalised " * bool(specification.estimator.penalty)
        sentences.append(
            f"Confidence intervals for coefficients are from the {penalised}profile "
            f"likelihood, and terms were tested by {penalised}likelihood ratios (type "
            "II)."
        )
    else:
        sentences.append(
            "Confidence intervals and tests of terms (type II) are Wald's; standard "
            f"errors are {analysis.variance.record.description}."
        )
    sentences.append(f"The analysis used statlr {version('statlr')}.")
    yield Paragraph(" ".join(sentences))
    if subject.shortcuts:
        yield Paragraph(" ".join(dict.fromkeys(subject.shortcuts)), "Left out or simplified.")
    yield _call(analysis)


def _keeps_earlier_rows(analysis: Analysis) -> bool:
    """Tell whether a refit left out rows that its own formula could have used."""
    own, accounting = (
        replace(analysis.sample.data_for().request, inherited=()),
        analysis.sample.accounting,
    )
    return NOT_IN_EARLIER_FIT in accounting.excluded or not {*accounting.missing} <= {*own.required}


def _call(analysis: Analysis) -> Code:
    specification = analysis.specification
    given = {
        name: value
        for name, value in specification.keywords.items()
        if value is not None and value != () and value != _DEFAULTS.get(name)
    }
    keywords = "".join(
        f", {name}={'statlr.' * hasattr(value, '__dataclass_fields__')}{value!r}"
        for name, value in given.items()
    )
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("statlr", "numpy", "scipy", "pandas", "patsy")
    )
    data, remark = "data", ""
    if _keeps_earlier_rows(analysis):
        data, remark = (
            "earlier_rows",
            "# earlier_rows: the rows of the data that the earlier fit used\n",
        )
    return Code(
        f"{remark}fit = statlr.{specification.model}({specification.formula.text!r}, {data}{keywords})\n"
        f"# Python {platform.python_version()}, {libraries}"
    )
