"""Several models as the columns of one table."""

import operator
import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from statlr.errors import StatlrError
from statlr.estimation.analysis import Analysis
from statlr.inference import coefficients, statistics
from statlr.inference.baselines import is_ratio
from statlr.inference.covariance import covariance
from statlr.inference.matching import comparability
from statlr.inference.notes import outcome_statement
from statlr.report.document import Document, Row, Table, format_of, write
from statlr.report.names import Names
from statlr.report.numbers import for_console, for_print, with_interval
from statlr.report.summary import model_title


def coefficient_labels(analysis: Analysis, names: Names, *, qualified: bool = False) -> list[str]:
    """Name each reported coefficient, with its outcome or cut point first.

    If `qualified`, add what a reader must know to take it as an odds ratio.
    """
    design = analysis.recipe.design
    readable, labels = names.coefficients(design), []
    if qualified:
        readable = list(map(operator.add, readable, names.qualifiers(design)))
    for key, column in zip(
        analysis.index, analysis.estimate.coordinates.design_column, strict=True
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
        as_ratios = all(own.specification.link == "logit" for own in analyses)
    references = [names.references(own.recipe.design) for own in analyses]
    agreed = {
        name: level
        for own in references
        for name, level in own.items()
        if all(other.get(name, level) == level for other in references)
    }
    cells, facts, notes = [], [], []
    for heading, own, reference in zip(headings, analyses, references, strict=True):
        if as_ratios:
            coefficients.check_has_odds(own)
        table = coefficients.intervals(own, 0.95, None)
        shown, values = np.flatnonzero(is_ratio(own) | (not as_ratios)), table.to_numpy()
        disputed = {name: level for name, level in reference.items() if name not in agreed}
        named = map(
            operator.add,
            coefficient_labels(own, names, qualified=as_ratios),
            _against(own, names, disputed),
        )
        # A line is shared only by coefficients of one name that compare the same things.
        keys = list(zip(own.flat_names, named, strict=True))
        cells.append({keys[at]: with_interval(*values[at], ratio=as_ratios) for at in shown})
        numbers = {
            "Log-likelihood": statistics.loglik(own),
            "AIC": statistics.aic(own),
            "BIC": statistics.bic(own),
        }
        facts.append(
            {"Observations": f"{own.totals.observations:,}"}
            | {k: for_print(v, 1) for k, v in numbers.items()}
        )
        errors = f"{table.columns.name} intervals, {covariance(own).description}"
        notes.append(
            (
                heading,
                f"{model_title(own)} of {outcome_statement(own)}"
                + f"; {errors}" * (not own.specification.is_shrunk),
            )
        )
    rows = [
        Row([key[1], *(own.get(key, "") for own in cells)])
        for key in dict.fromkeys(k for own in cells for k in own)
    ]
    rows += [Row([key, *(own[key] for own in facts)]) for key in facts[0]]
    note = " ".join(
        f"{', '.join(heading for heading, own in notes if own == text)}: {text}."
        for text in dict.fromkeys(t for _, t in notes)
    )
    if agreed:
        note += f" Reference levels: {'; '.join(f'{k} = {v}' for k, v in agreed.items())}."
    if doubt := comparability(analyses):
        note += f" {doubt}"
    limits = " (95% confidence intervals)" * (
        not all(own.specification.is_shrunk for own in analyses)
    )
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
    return [by_column[column] for column in analysis.estimate.coordinates.design_column]
