"""Several models side by side, as the columns of one table."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.errors import StatlrError
from statlr.findings.summary import ModelColumn
from statlr.report.document import Report, ReportTable, Row
from statlr.report.formats import write
from statlr.report.names import Names, likelihood_name, model_title
from statlr.report.numbers import for_console, for_print, with_interval


def model_table(
    models: Sequence[ModelColumn],
    path: str | os.PathLike[str] | None,
    headings: Sequence[str] | None,
    names: Names,
    as_ratios: bool | None,
) -> pd.DataFrame:
    numbered = [f"Model {number + 1}" for number in range(len(models))]
    headings = numbered if headings is None else list(map(str, headings))
    if not models or len(headings) != len(models):
        raise StatlrError("table takes one or more fits, and one name for each.")
    if as_ratios is None:
        as_ratios = all(model.analysis.specification.link.ratio for model in models)
    references = [names.references(model.analysis.recipe.design) for model in models]
    agreed = {
        name: level
        for levels in references
        for name, level in levels.items()
        if all(others.get(name, level) == level for others in references)
    }
    outcomes = [_outcome(model.analysis, names) for model in models]
    lines: dict[tuple[str, str], list[str]] = {}
    for number, model in enumerate(models):
        # A line is shared only by coefficients of one name that compare the same things.
        analysis, values = model.analysis, model.intervals.to_numpy()
        disputed = {name: level for name, level in references[number].items() if name not in agreed}
        against = _against(analysis, names, disputed, outcomes_differ=len(set(outcomes)) > 1)
        labels = names.coefficients(analysis, as_ratios=as_ratios)
        for at in np.flatnonzero(model.is_ratio | (not as_ratios)):
            key = analysis.fitted.parameters.names[at], labels[at] + against[at]
            line = lines.setdefault(key, [""] * len(models))
            line[number] = with_interval(*values[at], ratio=as_ratios)
    rows = [[label, *line] for (_, label), line in lines.items()]
    # The note is not printed with the returned table, so what differs has a line as well.
    sets = [f"set {model.data_set + 1}" for model in models]
    rows += [row for row in (["Outcome", *outcomes], ["Data", *sets]) if len(set(row[1:])) > 1]
    rows += [*_random_rows(models, names), *_statistics(models)]
    has_limits = any(model.analysis.fitted.information for model in models)
    caption = "Odds ratios" if as_ratios else "Coefficients"
    caption += " (95% confidence intervals)." if has_limits else "."
    note = _note(models, headings, agreed)
    if path is not None:
        write(Report("", [ReportTable(caption, ["", *headings], list(map(Row, rows)), note)]), path)
    cells = [list(map(for_console, row[1:])) for row in rows]
    result = pd.DataFrame(cells, [row[0] for row in rows], headings)
    result.attrs["note"] = f"{caption} {note}"
    return result


def _random_rows(models: Sequence[ModelColumn], names: Names) -> list[list[str]]:
    """Return the SDs and correlations, the numbers of groups, and any methods that differ."""
    components, groups = dict[str, list[str]](), dict[str, list[str]]()
    for number, model in enumerate(models):
        analysis, random = model.analysis, model.random
        labelled = zip(names.components(analysis, random), random.components, strict=True)
        for label, (effect, _, value) in labelled:
            key = f"{label}, by {names.grouping(effect.group)}"
            components.setdefault(key, [""] * len(models))[number] = for_print(value)
        for grouping in analysis.recipe.random:
            key = f"Groups of {names.grouping(grouping.name)}"
            groups.setdefault(key, [""] * len(models))[number] = f"{grouping.count:,}"
    if not models[0].integrated_alike:
        groups["Integration"] = [model.random.integration for model in models]
    return [[label, *cells] for label, cells in (components | groups).items()]


def _statistics(models: Sequence[ModelColumn]) -> list[list[str]]:
    """Return the last rows of the table. Each kind of likelihood has its own."""
    counts = [f"{model.analysis.sample.totals.observations:,}" for model in models]
    logliks: dict[str, list[str]] = {}
    for number, model in enumerate(models):
        kind = likelihood_name(model.analysis, "log-likelihood").capitalize()
        row = logliks.setdefault(kind, [kind, *[""] * len(models)])
        row[1 + number] = for_print(model.loglik, 1)
    aics, bics = [for_print(m.aic, 1) for m in models], [for_print(m.bic, 1) for m in models]
    return [["Observations", *counts], *logliks.values(), ["AIC", *aics], ["BIC", *bics]]


def _note(models: Sequence[ModelColumn], headings: Sequence[str], agreed: Mapping[str, str]) -> str:
    described: dict[str, list[str]] = {}
    for heading, model in zip(headings, models, strict=True):
        analysis, text = model.analysis, model_title(model.analysis, model.outcome_statement)
        if analysis.fitted.information:
            text += f"; {model.intervals.columns.name} intervals, {analysis.variance.record.description}"
        if analysis.recipe.random:
            text += f"; within-group effects, by {model.random.integration}"
        described.setdefault(text, []).append(heading)
    note = " ".join(f"{', '.join(alike)}: {text}." for text, alike in described.items())
    if agreed:
        note += f" Reference levels: {'; '.join(f'{name} = {agreed[name]}' for name in agreed)}."
    if len(set(sets := [model.data_set for model in models])) > 1:
        note += (
            " The sets of data have different rows, outcomes or weights, so likelihoods can be "
            "compared only within one."
        )
    if not models[0].integrated_alike:
        note += " Likelihoods that were integrated in different ways cannot be compared."
    stored = [model.data_set for model in models if model.analysis.sample.data is None]
    if any(sets.count(number) > 1 for number in stored):
        note += " A stored model holds no rows, so it is not known that it used the same."
    return note


def _outcome(analysis: Analysis, names: Names) -> str:
    """Say briefly which way the outcome runs, since that sets the direction of every ratio."""
    response = analysis.recipe.response
    name, labels = names.column(response.label), response.labels
    if response.is_counts or response.fractional:
        return name
    return {
        "binary": f"{name} = {labels[-1]}",
        "nominal": f"{name}, against {labels[response.reference]}",
        "ordinal": f"{name}, up to {labels[-1]}",
    }[response.scale]


def _against(
    analysis: Analysis, names: Names, disputed: Mapping[str, str], *, outcomes_differ: bool
) -> list[str]:
    """Return, for each coefficient, words that name the references on which the models differ."""
    design, response, by_column = analysis.recipe.design, analysis.recipe.response, []
    for parts in design.column_parts():
        factors = [names.factor(design, number) for number, _ in parts]
        references: list[object] = [disputed[factor] for factor in factors if factor in disputed]
        if outcomes_differ and response.scale == "nominal":
            references.append(response.labels[response.reference])
        by_column.append("".join(f" (against {reference})" for reference in references))
    return [by_column[column] for column in analysis.fitted.parameters.columns]
