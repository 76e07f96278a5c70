"""A report's section on the variation between groups, and its account of the random effects."""

import itertools
import math
from collections.abc import Iterator

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array
from statlr.findings.report import ReportFindings
from statlr.formula.design import INTERCEPT
from statlr.report.document import Element, Picture, ReportTable, Row
from statlr.report.names import Names, applicable, in_words
from statlr.report.numbers import for_print, p_value
from statlr.report.plots.groups import caterpillar
from statlr.report.plots.style import new_figure

_METHODS = {"profile": "profile-likelihood", "wald": "Wald"}


def _with_limits(estimate: float, low: float, high: float) -> str:
    """Write an estimate that may be at its boundary, where Wald's method gives no interval."""
    if math.isnan(estimate):
        return "undefined"
    value, *limits = (
        for_print(v) if abs(v) < 1e6 else for_print(v * math.inf) for v in (estimate, low, high)
    )
    return value if math.isnan(high - low) else f"{value} ({limits[0]} to {limits[1]})"


def between_groups(findings: ReportFindings, names: Names) -> Iterator[Element]:
    if findings.variation is None:
        return
    analysis, (components, shares, ranked, within) = findings.analysis, findings.variation
    yield _components(findings, components, names)
    if shares is not None:
        yield _shares(analysis, shares, within, names)
    for effects in ranked:
        figure, effect = new_figure(3.4), effects.effect
        caterpillar(figure.subplots(), effects, names, analysis.specification.link.name)
        yield Picture(
            f"The random {names.random_term(effect.term, effect.outcome)} by "
            f"{names.grouping(effect.group)}, from the lowest group to the highest, with 95% "
            "intervals. Each is shrunk towards zero, and more so in a small group. The groups are "
            "not named.",
            figure,
        )


def _components(findings: ReportFindings, table: pd.DataFrame, names: Names) -> ReportTable:
    analysis = findings.analysis
    has_tests, rows = bool(table["p_value"].notna().any()), []
    counts = {grouping.name: grouping.count for grouping in analysis.recipe.random}
    labels = names.components(analysis, findings.random)
    for at, line in enumerate(table.to_dict("records")):
        if (count := counts.pop(line["group"], None)) is not None:
            rows.append(Row([f"{names.grouping(line['group'])} ({count:,} groups)"], "band"))
        cells = [labels[at], _with_limits(line["estimate"], line["conf_low"], line["conf_high"])]
        rows.append(Row([*cells, p_value(line["p_value"])] if has_tests else cells))
    remarks = {
        f"SD: standard deviation between groups, on the {analysis.specification.link.name} scale. "
        f"CI: {_METHODS[table.attrs['method']]} confidence interval.": True,
        "P: likelihood-ratio test of no variance, which allows for zero being the least that a "
        "variance can be. It can therefore be below 0.05 where the interval reaches zero.": has_tests,
        "An estimate at its boundary has no Wald interval.": table.attrs["method"] == "wald"
        and table[["conf_low", "conf_high"]].isna().any(axis=None),
    }
    header = ["", "Estimate\n(95% CI)", *["P"] * has_tests]
    return ReportTable("Variance components.", header, rows, " ".join(applicable(remarks)))


def _shares(analysis: Analysis, table: pd.DataFrame, within: Array, names: Names) -> ReportTable:
    has_ratios, rows = bool(table["median_odds_ratio"].notna().any()), []
    outcomes, groupings = names.outcomes(analysis)[1], analysis.recipe.random
    for line in table.to_dict("records"):
        label = names.grouping(line["group"])
        label += f", for {outcomes[line['outcome']]}" if "outcome" in line else ""
        cells = [label, _with_limits(line["icc"], line["conf_low"], line["conf_high"])]
        ratio = line["median_odds_ratio"], line["mor_low"], line["mor_high"]
        cells += ["–" if math.isnan(ratio[0]) else _with_limits(*ratio)] * has_ratios
        rows.append(Row(cells))
    remarks = {
        "The intraclass correlation is the share of the unexplained variance, on the latent scale, "
        "that rows of one group have in common.": True,
        "It includes that of any grouping which contains the group.": within.sum() > len(within),
        "Rows that share a group of one crossed grouping are taken to share none of another.": not (
            within | within.T
        ).all(),
        "Random slopes make the variance differ from row to row, so its mean is used.": any(
            grouping.effects != (INTERCEPT,) for grouping in groupings
        ),
        "The median odds ratio is the typical change in the odds on moving from one group to a "
        "group with higher odds, all else being equal.": has_ratios,
        f"CI: {_METHODS[table.attrs['method']]} confidence interval.": True,
    }
    header = ["", "Intraclass correlation\n(95% CI)", *["Median odds ratio\n(95% CI)"] * has_ratios]
    return ReportTable(
        "How alike the rows of a group are.", header, rows, " ".join(applicable(remarks))
    )


def _nesting(labels: list[str], within: Array) -> Iterator[str]:
    for pair in itertools.combinations(range(len(labels)), 2):
        inner, outer = pair if within[pair] or not within[pair[::-1]] else pair[::-1]
        relation = "nested in" if within[inner, outer] else "crossed with"
        yield f"The groups of {labels[inner]} were {relation} those of {labels[outer]}."


def methods_sentences(findings: ReportFindings, names: Names) -> list[str]:
    """Say what varied between which groups, and how the likelihood was integrated."""
    if not (analysis := findings.analysis).recipe.random:
        return []
    sentences = []
    for grouping in analysis.recipe.random:
        terms = in_words([f"the {names.random_term(term)}" for term in grouping.effects])
        sizes = {len(block) for block in grouping.blocks}
        relation = "independently" if sizes == {1} else "with some correlations"
        relation = "with correlations" if len(grouping.blocks) == 1 else relation
        sentences.append(
            f"T{terms[1:]} varied at random between the {grouping.count:,} groups of "
            f"{names.grouping(grouping.name)}{f', {relation}' * (len(grouping.effects) > 1)}."
        )
    if findings.variation is not None:
        labels = [names.grouping(grouping.name) for grouping in analysis.recipe.random]
        sentences += _nesting(labels, findings.variation.within)
    if analysis.recipe.response.scale == "nominal":
        sentences.append(
            "Each outcome but the reference had its own effects, which were correlated."
        )
    method = findings.random.integration.replace(", ", " with ")
    return [
        *sentences,
        f"The random effects were taken as normal, and integrated out by {method}.",
        "Coefficients are conditional on the random effects, and risks are averaged over them.",
    ]
