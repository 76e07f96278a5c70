"""A report's checks of the model, in plain words."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array
from statlr.errors import StatlrError
from statlr.findings.plan import as_clause
from statlr.findings.report import ReportFindings
from statlr.findings.summary import SIGNIFICANT
from statlr.report.document import Element, Paragraph
from statlr.report.names import Names, applicable, in_words
from statlr.report.numbers import for_print, p_clause
from statlr.report.summary import OVERDISPERSED

_HIGH_INFLATION, _FEW_EVENTS, _LARGE_SHIFT = 5, 10, 0.5


def model_checks(findings: ReportFindings, names: Names) -> Iterator[Element]:
    analysis, is_overdispersed = findings.analysis, findings.is_overdispersed
    wordings: dict[str, Callable[[Any], str]] = {
        "Separation": lambda rows: _separation(analysis, rows),
        "Dispersion": lambda test: _dispersion(analysis, is_overdispersed, *test),
        "Collinearity": lambda factors: _collinearity(analysis, names, factors),
        "Events per parameter": lambda count: _events(analysis, count),
        "Linearity": lambda tests: _linearity(findings, names, *tests),
        "Influential rows": lambda shifts: _influence(analysis, names, shifts),
        "Proportional odds": lambda tests: _proportional_odds(analysis, names, *tests),
    }
    for check, result in (findings.checks or {}).items():
        is_refused = isinstance(result, StatlrError)
        text = f"Not checked: {as_clause(result)}" if is_refused else wordings[check](result)
        lacks_odds = check == "Proportional odds" and not analysis.specification.link.ratio
        yield Paragraph(text, "Parallel slopes." if lacks_odds else f"{check}.")


def _separation(analysis: Analysis, rows: int) -> str:
    if not analysis.fitted.is_separated:
        return (
            "None: no combination of the terms gives the outcome away, so no estimate is infinite."
        )
    return (
        f"Present. The predictors rule an outcome out in {rows:,} of "
        f"{analysis.sample.accounting.used:,} rows, so some coefficients are infinite, and the data bound "
        f"them on one side at most. For finite estimates, {analysis.specification.remedy}."
    )


def _dispersion(analysis: Analysis, is_overdispersed: bool, ratio: float, p: float) -> str:
    verdict = "That is no evidence of overdispersion."
    if p < SIGNIFICANT:
        verdict = OVERDISPERSED if is_overdispersed else "The standard errors allow for that."
    if (scale := analysis.variance.record.dispersion) != 1:
        verdict += (
            f" The variances are scaled by Pearson's estimate, {for_print(scale, noise=1e-9)}."
        )
    return (
        f"The counts' variance is {for_print(ratio, noise=1e-9)} times the binomial variance "
        f"({p_clause(p)} for an excess). {verdict}"
    )


def _collinearity(analysis: Analysis, names: Names, factors: "pd.Series[float]") -> str:
    if analysis.fitted.parameters.aliased.any():
        return "Complete: some columns are determined by others, and so are not estimated."
    design = analysis.recipe.design
    term = design.terms[design.term_number(str(factors.idxmax()))]
    largest = (
        "The largest variance inflation factor, per degree of freedom, is "
        f"{for_print(factors.max(), 1)}, for {names.term(design, term)}."
    )
    if factors.max() < _HIGH_INFLATION:
        return f"{largest} That is below the usual guide of {_HIGH_INFLATION}."
    others = (design.variables_of(other.factors) for other in design.terms if other is not term)
    is_shared = any(design.variables_of(term.factors) & variables for variables in others)
    expected = ", as is usual where terms share a variable" if is_shared else ""
    return f"{largest} Overlap with other terms makes its coefficients imprecise{expected}."


def _events(analysis: Analysis, count: float) -> str:
    response, roles = analysis.recipe.response, analysis.recipe.roles
    counted = "outside the commonest" if response.scale == "ordinal" else "with the rarest"
    # A count just below the guide must not be rounded up to it.
    rounded = min(count, _FEW_EVENTS - 0.1) if count < _FEW_EVENTS else count
    shown = for_print(rounded, 1 if count < 100 else 0)
    text = f"There are {shown} for each slope, counting the observations {counted} outcome."
    if count < _FEW_EVENTS:
        risk = ", so estimates may be biased away from no effect, and predictions too extreme"
        risk = "" if analysis.specification.estimator.penalty else risk
        return f"{text} That is below the usual guide of {_FEW_EVENTS}{risk}."
    caveats = {
        "independent observations of equal weight": roles.groups
        or roles.prob_weights
        or analysis.recipe.random,
        "terms that were chosen beforehand": analysis.stepped,
    }
    assumed = " and ".join(applicable(caveats))
    but = f", but that guide is for {assumed}" if assumed else ""
    return f"{text} That meets the usual guide of {_FEW_EVENTS}{but}."


def _linearity(findings: ReportFindings, names: Names, tests: dict[str, float], rows: int) -> str:
    tested = {name: p for name, p in tests.items() if not np.isnan(p)}
    significant = {name: p for name, p in tested.items() if p < SIGNIFICANT}
    bent = [f"{names.column(name)} ({p_clause(p)})" for name, p in significant.items()]
    sentences = []
    if bent:
        sentences = [
            f"A curve fits better than a straight line for {in_words(bent)}. Consider a spline."
        ]
        if len(tested) > 1:
            sentences.append(
                f"Each of the {len(tested)} tests flags a true line one time in twenty."
            )
        if findings.is_overdispersed:
            sentences.append("Overdispersion makes such a finding more likely still.")
    elif tested:
        smallest = ("smallest " if len(tested) > 1 else "") + p_clause(min(tested.values()))
        lines = f"{in_words(list(map(names.column, tested)))} ({smallest})"
        sentences = [
            f"There is no evidence that a spline fits better than a straight line for {lines}."
        ]
    if untested := [names.column(name) for name in tests if name not in tested]:
        sentences.append(f"No test could be made for {in_words(untested)}.")
    if rows < findings.analysis.sample.accounting.used:
        sentences.append(f"To save time, this was tested on a sample of {rows:,} rows.")
    return " ".join(sentences)


def _influence(analysis: Analysis, names: Names, shifts: Array) -> str:
    labels = names.coefficients(analysis)
    order = [at for at in np.argsort(-shifts, kind="stable") if not np.isnan(shifts[at])]
    row = "observation" if analysis.recipe.roles.freq_weights else "row"
    if shifts[order[0]] < _LARGE_SHIFT:
        start = f"No single {row} moves the estimates much"
        if len(order) < np.count_nonzero(~analysis.fitted.parameters.aliased):
            start = f"No coefficient that has a standard error rests on one {row}"
        return (
            f"{start}: the largest change from leaving one out is about "
            f"{for_print(shifts[order[0]], noise=1e-9)} standard errors, for {labels[order[0]]}."
        )
    held = [labels[at] for at in order if np.isinf(shifts[at])]
    large = [at for at in order if _LARGE_SHIFT <= shifts[at] < np.inf]
    moved = [f"{labels[at]} ({for_print(shifts[at], 1)})" for at in large]
    sentences = {
        f"The estimate for {'each of ' if len(held) > 1 else ''}{in_words(held, 'other coefficients')} "
        f"rests on one {row}: without it, there would be no finite estimate.": held,
        f"Leaving out one {row} can move {'these coefficients' if len(moved) > 1 else 'a coefficient'} "
        f"by half a standard error or more: {in_words(moved, 'other coefficients')}.": moved,
    }
    return " ".join([*applicable(sentences), "The fit's influence() shows which rows to check."])


def _proportional_odds(analysis: Analysis, names: Names, test: str, p: "pd.Series[float]") -> str:
    design, overall, by_term = analysis.recipe.design, p.iloc[0], p.iloc[1:]
    numbers = map(design.term_number, by_term.index[by_term < SIGNIFICANT])
    terms = in_words([names.term(design, design.terms[number]) for number in numbers])
    evidence = "evidence" if overall < SIGNIFICANT else "no evidence"
    effects = "the shared effects" if analysis.specification.nonproportional else "effects"
    text = (
        f"{test} finds {evidence} that {effects} differ between cut points ({p_clause(overall)})."
    )
    return f"{text} Term by term, there is such evidence for {terms}." if terms else text
