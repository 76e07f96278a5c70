"""A report's results: tables and plots of odds ratios, and of effects on the scale of risks."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from statlr.findings.effects import MOST_PLOTTED, VariableEffect
from statlr.findings.report import ReportFindings
from statlr.report.document import Element, Picture, ReportTable, Row
from statlr.report.names import Names, applicable, in_words, ratio_name
from statlr.report.numbers import p_value, with_interval
from statlr.report.plots import estimates
from statlr.report.plots.style import new_figure


def _label(effect: VariableEffect, names: Names, *, with_cut_point: bool) -> str:
    label = names.change(effect.change)
    if effect.condition is None:
        label += ", overall"
    elif effect.condition:
        label += f", at {names.setting(effect.condition)}"
    return f"{label}, cut point {effect.outcome}" if with_cut_point and effect.outcome else label


def _rows(
    effects: Sequence[VariableEffect],
    names: Names,
    cells: Callable[[VariableEffect], list[str]],
    bands: dict[object, str] | None,
    tests: dict[str, str] | None = None,
) -> Iterator[Row]:
    """Lay out each variable: on one line if it has one, else beneath its name and reference level.

    `bands` heads the rows of each outcome, and `tests` fills a last column beside each name.
    """
    for outcome, band in (bands or {None: ""}).items():
        shown = [effect for effect in effects if not bands or effect.outcome == outcome]
        if bands and shown:
            yield Row([band], "band")
        for variable, group in itertools.groupby(shown, lambda effect: effect.change.variable):
            first, *_ = members = list(group)
            lines = [[_label(e, names, with_cut_point=not bands), *cells(e)] for e in members]
            name, width = names.column(variable), len(first.intervals)
            test = [] if tests is None else [tests.get(variable, "")]
            if first.change.kind == "levels":
                lines.insert(0, [names.level(variable, first.change.low), *["reference"] * width])
            if len(lines) == 1:
                yield Row([f"{name}, {lines[0][0]}", *lines[0][1:], *test])
            else:
                yield Row([name, *[""] * width, *test])
                yield from (Row([*line, *[""] * len(test)], "indented") for line in lines)


def associations(findings: ReportFindings, names: Names) -> Iterator[Element]:
    """Yield the table of crude and adjusted effects, and their forest plot."""
    if findings.associations is None:
        return
    effects, has_crude, test, variable_tests, term_tests = findings.associations
    recipe, link = findings.analysis.recipe, findings.analysis.specification.link
    response, (_, outcomes) = recipe.response, names.outcomes(findings.analysis)
    ratio, within = ratio_name(findings.analysis), "within-group " if recipe.random else ""
    measure = f"{ratio}s" if ratio else f"{within}coefficients on the {link.name} scale"
    method = "profile-likelihood" if findings.uses_profiles else "Wald"
    reference, bands = outcomes[response.labels[response.reference]], None
    if response.scale == "nominal":
        bands = {outcome: f"{label} against {reference}" for outcome, label in outcomes.items()}

    def cells(effect: VariableEffect) -> list[str]:
        return [with_interval(*v, ratio=bool(link.ratio)) if v else "" for v in effect.intervals]

    tests = {name: p_value(p) or "–" for name, p in variable_tests.items()}
    rows = list(_rows(effects, names, cells, bands, tests if test else None))
    header = ["Crude\n(95% CI)"] if has_crude else []
    header += ["Adjusted\n(95% CI)", "P"] if test else ["Adjusted"]
    rows += [Row(["Tests of terms"], "band")] if term_tests else []
    for term, p in term_tests.items():
        blanks = [""] * len(header[1:])
        rows.append(Row([names.term(recipe.design, term), *blanks, p_value(p) or "–"]))
    held = {"the offset": recipe.has_offset, "the random effects": recipe.random}
    kept = in_words(["that variable", *applicable(held)])
    in_offset = in_words(findings.in_offset)
    remarks = {
        f"Crude estimates are from a model of {kept} alone, on the same rows.": has_crude,
        "Adjusted estimates allow for every other term.": True,
        "Within-group estimates compare rows that have the same random effects, and are usually "
        "further from no effect than those of a whole population.": recipe.random,
        "An effect that varies between groups is given for the median group.": any(
            design.variables for design in recipe.designs[1:]
        ),
        "Odds are the expected share over the rest.": link.ratio and response.fractional,
        f"The offset is held fixed, so the effect of {in_offset} is beyond it.": in_offset,
        f"CI: {method} confidence interval. P: {test} test of the whole term, after all terms that "
        "do not contain it.": test,
    }
    if rows:
        caption = f"{'Crude and adjusted' if has_crude else 'Adjusted'} {measure}."
        yield ReportTable(caption, ["", *header], rows, " ".join(applicable(remarks)))
    adjusted, labels = [effect for effect in effects if effect.intervals[-1]], []
    if bands:
        adjusted.sort(key=lambda effect: response.labels.index(effect.outcome))
    for effect in adjusted[:MOST_PLOTTED]:
        label = f"{outcomes[effect.outcome]}: " if bands else ""
        label += names.column(effect.change.variable)
        label += ": " if effect.change.kind == "levels" else ", "
        labels.append(label + _label(effect, names, with_cut_point=not bands))
    if labels:
        figure = new_figure(estimates.forest_height(labels))
        values = np.array([effect.intervals[-1] for effect in adjusted[:MOST_PLOTTED]])
        estimates.forest(figure.subplots(), labels, values, ratio, f"95% {method}")
        has_levels = any(effect.change.kind == "levels" for effect in effects)
        against = " Each level is compared with its reference." if has_levels else ""
        yield Picture(f"Adjusted {measure}.{against}", figure)


def risk_table(findings: ReportFindings, names: Names) -> Iterator[Element]:
    if findings.risks is None:
        return
    (effects, why_undefined), analysis = findings.risks, findings.analysis
    response, (outcome, labels) = analysis.recipe.response, names.outcomes(analysis)

    def cells(effect: VariableEffect) -> list[str]:
        difference, ratio = filter(None, effect.intervals)
        return [with_interval(*difference, least=1), with_interval(*ratio, ratio=True)]

    bands = {value: f"{outcome}: {label}" for value, label in labels.items()}
    rows = list(_rows(effects, names, cells, None if response.is_binary else bands))
    risk, has_limits = "share" if response.fractional else "risk", analysis.fitted.information
    mean = "weighted mean" if analysis.recipe.roles.prob_weights else "mean"
    in_offset = in_words(findings.in_offset)
    is_undefined = any(math.isnan(e.intervals[0][0]) for e in effects if e.intervals[0])
    is_unbounded = has_limits and analysis.fitted.is_separated
    caveat = analysis.specification.estimator.risk_caveat
    remarks = {
        f"Each compares the {mean} predicted {risk} with the variable changed in every row, and "
        "all else as observed. Differences are in percentage points.": True,
        "Risks are averaged over the random effects, so they describe the population of groups "
        "and not any one.": analysis.recipe.random,
        "Intervals are by the delta method.": has_limits,
        "An estimate that rests on an infinite coefficient has none, and may be far off.": is_unbounded,
        f"Effects that are not estimable {why_undefined}.": is_undefined,
        f"The offset changes with {in_offset} here, unlike in the table before.": in_offset,
        caveat: caveat,
    }
    limits = "\n(95% CI)" if has_limits else ""
    header = ["", f"{risk.title()} difference{limits}", f"{risk.title()} ratio{limits}"]
    caption = f"Adjusted {risk} differences and {risk} ratios."
    yield ReportTable(caption, header, rows, " ".join(applicable(remarks)))


def effect_plots(findings: ReportFindings, names: Names) -> Iterator[Element]:
    fitted, response = findings.analysis.fitted, findings.analysis.recipe.response
    measure, limits = "share" if response.fractional else "probability", ""
    if fitted.information:
        limits = ", with 95% confidence limits"
        limits += " where they exist" if fitted.is_separated else ""
    limits = f", averaged over the random effects{limits}" if fitted.random_effects else limits
    for curves in findings.curves or ():
        figure = new_figure(3.8)
        estimates.effect(figure.subplots(), curves, response, names)
        across = " and ".join(map(names.column, filter(None, [curves.variable, curves.by])))
        yield Picture(f"Adjusted {measure} by {across}{limits}.", figure)
