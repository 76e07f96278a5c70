"""The report's description of the sample."""

from collections.abc import Iterator

import numpy as np

from statlr.arrays import Array
from statlr.effects import by_variable
from statlr.inference.statistics import outcome_counts
from statlr.report.document import Block, Row, Table
from statlr.report.numbers import decimals_for, for_print, percentage
from statlr.report.subject import Subject

# The mean of one or two people would give their values away.
FEWEST_TO_SUMMARISE = 3
_MOST_GROUPS = 5


def description(subject: Subject) -> Iterator[Block]:
    analysis, names, response = subject.analysis, subject.names, subject.analysis.recipe.response
    labels, totals = response.labels, outcome_counts(analysis)
    by_outcome = len(labels) <= _MOST_GROUPS and not response.fractional
    groups: list[int | None] = [None, *range(len(labels) * by_outcome)]
    header = ["", f"All\n(n = {totals.sum():,.0f})"]
    header += [
        f"{subject.outcome_level(labels[k])}\n(n = {totals[k]:,.0f})"
        for k in groups
        if k is not None
    ]
    rows, withholds = [], False
    for own in subject.variables:
        counted, table = by_variable.describe_by_outcome(analysis, own, groups)
        if own.levels is None:
            hidden = _withheld(counted)
            cells = [
                "–" if hide else _moments(mean, sd, own.sd)
                for hide, (mean, sd) in zip(hidden, table, strict=True)
            ]
            rows.append(Row([names.column(own.name), *cells]))
            withholds = withholds or bool(hidden.any())
            continue
        rows.append(Row([names.column(own.name), *[""] * len(groups)]))
        for label, counts, shares in zip(own.levels, counted.T, table.T, strict=True):
            cells = [
                f"{count:,.0f} ({percentage(share)})"
                for count, share in zip(counts, shares, strict=True)
            ]
            rows.append(Row([names.level(own.name, label), *cells], "indented"))
    if len(labels) > _MOST_GROUPS:
        subject.shortcuts.append(
            f"The sample is not described by outcome, which has {len(labels):,} values."
        )
    is_weighted = bool(analysis.recipe.roles.prob_weights)
    remarks = {
        "Values are mean (standard deviation) or count (percentage).": True,
        "Each trial counts once.": response.is_counts and not response.fractional,
        "Counts are as observed; the other values use the sampling weights.": is_weighted,
        f"A dash withholds a mean of fewer than {FEWEST_TO_SUMMARISE} observations, or one from "
        "which that would follow.": withholds,
    }
    caption = f"The sample, by {subject.outcome}." if by_outcome else "The sample."
    if rows:
        yield Table(
            caption, header, rows, " ".join(text for text, shown in remarks.items() if shown)
        )


def _moments(mean: float, sd: float, overall_sd: float) -> str:
    # A group may be far tighter than the whole, and is then shown to its own scale.
    noise = 1e-6 * overall_sd
    places = decimals_for(
        sd if noise < sd < overall_sd / 10 else overall_sd, least=int(overall_sd < 1000)
    )
    return f"{for_print(mean, places, noise=noise / 1e3)} ({for_print(sd, places, noise=noise)})"


def _withheld(counts: Array) -> Array:
    """Flag the means to hide, given the size of the whole sample and then of each group.

    The whole less the shown groups gives the pooled mean of the hidden ones, so the smallest
    others are hidden with them until that pool is large enough.
    """
    hidden = counts < FEWEST_TO_SUMMARISE
    for at in 1 + np.argsort(counts[1:], kind="stable"):
        hidden[at] |= 0 < counts[1:][hidden[1:]].sum() < FEWEST_TO_SUMMARISE
    return hidden
