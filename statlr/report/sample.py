"""The report's description of the sample."""

from collections.abc import Iterator

from statlr.inference import by_variable
from statlr.inference.statistics import outcome_counts
from statlr.report.document import Block, Row, Table
from statlr.report.numbers import decimals_for, for_print
from statlr.report.subject import Subject

_FEWEST_TO_SUMMARISE = 3


def description(subject: Subject) -> Iterator[Block]:
    analysis, names = subject.analysis, subject.names
    labels, totals = analysis.recipe.response.labels, outcome_counts(analysis)
    groups: list[int | None] = [None, *range(len(labels) if len(labels) <= 5 else 0)]
    header = ["", f"All\n(n = {totals.sum():,.0f})"]
    header += [
        f"{subject.outcome_level(labels[k])}\n(n = {totals[k]:,.0f})"
        for k in groups
        if k is not None
    ]
    rows = []
    for own in subject.variables:
        counted, table = by_variable.describe_by_outcome(analysis, own, groups)
        if own.levels is None:
            places = decimals_for(own.sd, least=1)
            # The mean of one or two people would give their values away.
            cells = [
                f"{for_print(mean, places)} ({for_print(sd, places)})"
                if count >= _FEWEST_TO_SUMMARISE
                else "–"
                for count, (mean, sd) in zip(counted, table, strict=True)
            ]
            rows.append(Row([names.column(own.name), *cells]))
            continue
        rows.append(Row([names.column(own.name), *[""] * len(groups)]))
        for label, counts, shares in zip(own.levels, counted.T, 100 * table.T, strict=True):
            cells = [
                f"{count:,.0f} ({share:.1f}%)" for count, share in zip(counts, shares, strict=True)
            ]
            rows.append(Row([names.level(own.name, label), *cells], "indented"))
    if len(groups) == 1:
        subject.shortcuts.append(
            f"The sample is not described by outcome, which has {len(labels):,} values."
        )
    weighted = " Counts are as observed; the other values use the sampling weights." * bool(
        analysis.recipe.roles.prob_weights
    )
    caption = f"The sample, by {subject.outcome}." if len(groups) > 1 else "The sample."
    if rows:
        yield Table(
            caption,
            header,
            rows,
            f"Values are mean (standard deviation) or count (percentage).{weighted}",
        )
