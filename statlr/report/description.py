"""The opening of a report: the question, the rows that were used, and a table of the sample."""

import math
from collections.abc import Iterator

from statlr.findings.description import FEWEST_TO_SUMMARISE, GroupMeans
from statlr.findings.report import ReportFindings
from statlr.report.document import Element, Paragraph, ReportTable, Row
from statlr.report.names import Names, applicable, in_words
from statlr.report.numbers import decimals_for, for_print, percentage
from statlr.report.summary import OVERDISPERSED


def question(findings: ReportFindings, names: Names) -> Iterator[Element]:
    analysis, counts = findings.analysis, findings.outcome_counts
    response, totals = analysis.recipe.response, analysis.sample.outcome_totals
    outcome, labels = names.outcomes(analysis)
    levels, is_weighted = list(labels.values()), analysis.recipe.roles.prob_weights
    mean = percentage(totals[-1] / totals.sum())
    share = f"{counts[-1]:,.0f} of {counts.sum():,.0f} "
    share += f"(weighted, {mean})" if is_weighted else f"({mean})"
    if response.fractional:
        text = f"It is a share, whose mean is {mean}{' (weighted)' if is_weighted else ''}."
    elif response.is_counts:
        text = f"Events are counted out of trials: {share}."
    else:
        ratio = ", or an odds ratio above 1," if analysis.specification.link.ratio else ""
        text = {
            "binary": f"The event modelled is {outcome} = {levels[1]}, against {levels[0]}. "
            f"It occurs in {share}.",
            "nominal": f"Each outcome is compared with {levels[response.reference]}.",
            "ordinal": f"The outcome runs from {levels[0]} up to {levels[-1]}; a positive effect{ratio} "
            "favours higher values.",
        }[response.scale]
    if predictors := in_words(list(map(names.column, analysis.recipe.design.variables))):
        yield Paragraph(f"How does {outcome} depend on {predictors}? {text}")
    else:
        yield Paragraph(f"How is {outcome} distributed? {text}")


def rows_used(findings: ReportFindings, names: Names) -> Iterator[Element]:
    sample = findings.analysis.sample
    rows, observations = sample.accounting, sample.totals.observations
    reasons = [f"{count:,} missing {names.column(name)}" for name, count in rows.missing.items()]
    reasons += [f"{count:,} ({reason})" for reason, count in rows.excluded.items()]
    text = f"All {rows.used:,} rows were used."
    if dropped := rows.given - rows.used:
        text = f"Of {rows.given:,} rows, {rows.used:,} were used and {dropped:,} dropped: "
        text += f"{'; '.join(reasons)}."
        if sum([*rows.missing.values(), *rows.excluded.values()]) > dropped:
            text += " A row can be missing more than one."
    if observations != rows.used:
        text += f" The rows used stand for {observations:,} observations."
    yield Paragraph(text)
    for note in [*findings.notes, OVERDISPERSED] if findings.is_overdispersed else findings.notes:
        yield Paragraph(note, "Note.")


def variables(findings: ReportFindings, names: Names) -> Iterator[Element]:
    if not (findings.description and findings.description.variables):
        return
    (groups, described), recipe = findings.description, findings.analysis.recipe
    (outcome, labels), totals = names.outcomes(findings.analysis), findings.outcome_counts
    header = ["", f"All\n(n = {totals.sum():,.0f})"]
    header += [f"{labels[group]}\n(n = {totals[at]:,.0f})" for at, group in enumerate(groups)]
    rows = []
    for name, values in described.items():
        if isinstance(values, GroupMeans):
            pairs = zip(values.means, values.sds, strict=True)
            means = (_mean(mean, sd, values.overall_sd) for mean, sd in pairs)
            rows.append(Row([names.column(name), *means]))
            continue
        rows.append(Row([names.column(name), *[""] * (len(header) - 1)]))
        for level, counts, shares in zip(*values, strict=True):
            cells = map("{:,.0f} ({})".format, counts, map(percentage, shares))
            rows.append(Row([names.level(name, level), *cells], "indented"))
    remarks = {
        "Values are mean (standard deviation) or count (percentage).": True,
        "Each trial counts once.": recipe.response.is_counts and not recipe.response.fractional,
        "Counts are as observed; the other values use the sampling weights.": recipe.roles.prob_weights,
        f"A dash withholds a mean of fewer than {FEWEST_TO_SUMMARISE} observations, or one from "
        "which that would follow.": any("–" in row.cells[1:] for row in rows),
    }
    caption = f"The sample, by {outcome}." if groups else "The sample."
    yield ReportTable(caption, header, rows, " ".join(applicable(remarks)))


def _mean(mean: float, sd: float, overall_sd: float) -> str:
    if math.isnan(mean):
        return "–"
    # A group may be far tighter than the whole, and is then shown to its own scale.
    noise = 1e-6 * overall_sd
    scale = sd if noise < sd < overall_sd / 10 else overall_sd
    places = decimals_for(scale, least=1 if overall_sd < 1000 else 0)
    return f"{for_print(mean, places, noise=noise / 1e3)} ({for_print(sd, places, noise=noise)})"
