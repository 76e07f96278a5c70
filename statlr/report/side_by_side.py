"""Several models as the columns of one table."""

import itertools
import operator
import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.effects.baselines import is_ratio
from statlr.effects.odds import check_has_odds
from statlr.errors import StatlrError
from statlr.inference import coefficients, statistics
from statlr.inference.notes import outcome_statement
from statlr.inference.same_rows import data_sets
from statlr.report.document import Document, Row, Table, format_of, write
from statlr.report.names import Names
from statlr.report.numbers import for_console, for_print, with_interval
from statlr.report.summary import likelihood_name, model_title

_CRITERIA = ("AIC", "BIC")


def coefficient_labels(analysis: Analysis, names: Names, *, qualified: bool = False) -> list[str]:
    """Name each reported coefficient, with its outcome or cut point first.

    If `qualified`, add what a reader must know to take it as an odds ratio.
    """
    design = analysis.recipe.design
    readable, labels = names.coefficients(design), []
    if qualified:
        readable = list(map(operator.add, readable, names.qualifiers(design)))
    for key, column in zip(
        analysis.fitted.parameters.index, analysis.fitted.parameters.columns, strict=True
    ):
        prefix = (
            str(key[0])
            if isinstance(key, tuple)
            else key.removesuffix(design.names[column]).rstrip(":")
        )
        is_cut = analysis.recipe.response.scale == "ordinal" and not column
        labels.append(
            f"Cut point {key}" if is_cut else f"{prefix}: " * bool(prefix) + readable[column]
        )
    return labels


def side_by_side(
    analyses: Sequence[Analysis],
    path: str | os.PathLike[str] | None,
    headings: Sequence[str] | None,
    names: Names,
    as_ratios: bool | None,
) -> pd.DataFrame:
    headings = (
        [f"Model {at + 1}" for at in range(len(analyses))]
        if headings is None
        else list(map(str, headings))
    )
    if not analyses or len(headings) != len(analyses):
        raise StatlrError("table takes one or more fits, and one name for each.")
    if path is not None:
        format_of(path)
    if as_ratios is None:
        as_ratios = all(own.specification.link.ratio is not None for own in analyses)
    references = [names.references(own.recipe.design) for own in analyses]
    agreed = {
        name: level
        for own in references
        for name, level in own.items()
        if all(other.get(name, level) == level for other in references)
    }
    outcomes = [_outcome(own, names) for own in analyses]
    cells, facts, notes = [], [], []
    for heading, own, reference in zip(headings, analyses, references, strict=True):
        if as_ratios:
            check_has_odds(own)
        table = coefficients.intervals(own, 0.95, None)
        shown, values = np.flatnonzero(is_ratio(own) | (not as_ratios)), table.to_numpy()
        disputed = {name: level for name, level in reference.items() if name not in agreed}
        named = map(
            operator.add,
            coefficient_labels(own, names, qualified=as_ratios),
            _against(own, names, disputed),
        )
        # A line is shared only by coefficients of one name that compare the same things.
        if (response := own.recipe.response).scale == "nominal" and len(set(outcomes)) > 1:
            against = f" (against {response.labels[response.reference]})"
            named = map(operator.add, named, itertools.repeat(against))
        keys = list(zip(own.fitted.parameters.names, named, strict=True))
        cells.append({keys[at]: with_interval(*values[at], ratio=as_ratios) for at in shown})
        numbers = {
            likelihood_name(own).format("log-likelihood").capitalize(): statistics.loglik(own),
            "AIC": statistics.aic(own),
            "BIC": statistics.bic(own),
        }
        facts.append(
            {"Observations": f"{own.sample.totals.observations:,}"}
            | {k: for_print(v, 1) for k, v in numbers.items()}
        )
        errors = f"{table.columns.name} intervals, {own.variance.record.description}"
        notes.append(
            (
                heading,
                model_title(own, outcome_statement(own))
                + f"; {errors}" * (bool(own.fitted.information)),
            )
        )
    rows = [
        Row([key[1], *(own.get(key, "") for own in cells)])
        for key in dict.fromkeys(k for own in cells for k in own)
    ]
    # The note is not printed with the returned table, so what differs has a line as well.
    sets = [f"set {number + 1}" for number in data_sets([own.sample for own in analyses])]
    differing = {"Outcome": outcomes, "Data": sets}
    rows += [Row([key, *own]) for key, own in differing.items() if len(set(own)) > 1]
    keys_of_facts = sorted(
        dict.fromkeys(k for own in facts for k in own), key=_CRITERIA.__contains__
    )
    rows += [Row([key, *(own.get(key, "") for own in facts)]) for key in keys_of_facts]
    note = " ".join(
        f"{', '.join(heading for heading, own in notes if own == text)}: {text}."
        for text in dict.fromkeys(t for _, t in notes)
    )
    if agreed:
        note += f" Reference levels: {'; '.join(f'{k} = {v}' for k, v in agreed.items())}."
    if len(set(sets)) > 1:
        note += (
            " The sets of data have different rows, outcomes or weights, so likelihoods can be "
            "compared only within one."
        )
    if any(
        own.sample.data is None and sets.count(s) > 1 for own, s in zip(analyses, sets, strict=True)
    ):
        note += " A stored model holds no rows, so it is not known that it used the same."
    limits = " (95% confidence intervals)" * (any(own.fitted.information for own in analyses))
    caption = f"{'Odds ratios' if as_ratios else 'Coefficients'}{limits}."
    if path is not None:
        write(Document("", [Table(caption, ["", *headings], rows, note)]), path)
    result = pd.DataFrame(
        [list(map(for_console, row.cells[1:])) for row in rows],
        [row.cells[0] for row in rows],
        headings,
    )
    result.attrs["note"] = f"{caption} {note}"
    return result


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


def _against(analysis: Analysis, names: Names, references: Mapping[str, str]) -> list[str]:
    """Return, for each coefficient, words that name any of these factors' reference levels."""
    design = analysis.recipe.design
    by_column = [
        "".join(
            f" (against {references[name]})"
            for number, _ in parts
            if (name := names.factor(design, number)) in references
        )
        for parts in design.column_parts()
    ]
    return [by_column[column] for column in analysis.fitted.parameters.columns]
