"""The report's tables and figures of the sample and of the estimated effects."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlr.errors import StatlrError
from statlr.inference import by_variable, effects, hypotheses, variables
from statlr.inference.by_variable import Effect
from statlr.inference.variables import Variable, shown
from statlr.report.document import Block, Picture, Row, Table
from statlr.report.numbers import decimals_for, for_print, p_value, with_interval
from statlr.report.plots import estimates
from statlr.report.subject import MOST_OUTCOMES, Subject

_FEWEST_TO_SUMMARISE, _MOST_FOREST_ROWS, _MOST_EFFECT_PLOTS, _ROWS_AVERAGED = 3, 60, 6, 100_000


def description(subject: Subject) -> Iterator[Block]:
    analysis, names = subject.analysis, subject.names
    labels, totals = analysis.recipe.response.labels, analysis.outcome_totals
    groups: list[int | None] = [None, *range(len(labels) if len(labels) <= 5 else 0)]
    header = ["", f"All\n(n = {totals.sum():,.0f})"]
    header += [
        f"{subject.outcome_level(labels[k])}\n(n = {totals[k]:,.0f})"
        for k in groups
        if k is not None
    ]
    rows = []
    for own in subject.variables:
        table = by_variable.describe_by_outcome(analysis, own, groups)
        if own.levels is None:
            places = decimals_for(own.sd, least=1)
            # The mean of one or two people would give their values away.
            cells = [
                f"{for_print(mean, places)} ({for_print(sd, places)})"
                if count >= _FEWEST_TO_SUMMARISE
                else "–"
                for count, mean, sd in table
            ]
            rows.append(Row([names.column(own.name), *cells]))
            continue
        rows.append(Row([names.column(own.name), *[""] * len(groups)]))
        for label, counts in zip(own.levels, table.T, strict=True):
            shares = 100 * counts / np.maximum(table.sum(axis=1), 1e-300)
            cells = [
                f"{count:,.0f} ({share:.1f}%)" for count, share in zip(counts, shares, strict=True)
            ]
            rows.append(Row([names.level(own.name, label), *cells], "indented"))
    if len(groups) == 1:
        subject.shortcuts.append(
            f"The sample is not described by outcome, which has {len(labels):,} values."
        )
    weighted = " Both are weighted by the sampling weights." * bool(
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


def _change_label(subject: Subject, own: Variable, low: Any, high: Any) -> str:
    """Say what is compared, without the variable's name."""
    if own.levels is not None:
        return subject.names.level(
            own.name, next(label for label, value in own.levels.items() if value == high)
        )
    change = subject.changes[own.name]
    is_step = not np.ndim(change) and variables.is_linear(subject.analysis.recipe.design, own.name)
    return (
        f"per {'unit' if change == 1 else shown(change)}"
        if is_step
        else f"{shown(high)} against {shown(low)}"
    )


def _variable_rows(
    subject: Subject, own: Variable, lines: Sequence[tuple[str, list[str]]], last: list[str]
) -> list[Row]:
    """Lay out one variable: on one line if it has one, else beneath its name and reference level."""
    name, width = subject.names.column(own.name), len(lines[0][1])
    if own.levels is None and len(lines) == 1:
        return [Row([f"{name}, {lines[0][0]}", *lines[0][1], *last])]
    if own.levels is not None:
        lines = [
            (subject.names.level(own.name, next(iter(own.levels))), ["reference"] * width),
            *lines,
        ]
    return [
        Row([name, *[""] * width, *last]),
        *(Row([label, *cells, *[""] * len(last)], "indented") for label, cells in lines),
    ]


def associations(subject: Subject) -> Iterator[Block]:
    analysis, names = subject.analysis, subject.names
    specification, design, response = (
        analysis.specification,
        analysis.recipe.design,
        analysis.recipe.response,
    )
    if response.scale == "nominal" and len(response.labels) > MOST_OUTCOMES:
        raise StatlrError(
            f"there are more than {MOST_OUTCOMES} outcomes; see the fit's odds_ratios()."
        )
    method, ratios = "profile" if subject.can_refit_often else "wald", specification.link == "logit"
    with_crude = (
        design.has_intercept
        and not specification.is_shrunk
        and analysis.estimate.solution.converged
    )
    found = {
        own.name: list(
            by_variable.effects_of(
                analysis, own, subject.changes[own.name], method, with_crude=with_crude
            )
        )
        for own in subject.variables
    }
    tests = (
        None
        if specification.is_shrunk
        else hypotheses.anova(analysis, 2, "lr" if method == "profile" else "wald")
    )
    untold = (
        {term.label: term for term in design.terms if term.factors} if tests is not None else {}
    )

    def label_of(own: Variable, effect: Effect) -> str:
        where = (
            f", at {names.setting(effect.condition)}"
            if effect.condition
            else ", overall" * (effect.condition is None)
        )
        cut = (
            f", cut point {effect.outcome}"
            if response.scale == "ordinal" and effect.outcome
            else ""
        )
        return _change_label(subject, own, effect.low, effect.high) + where + cut

    def test_of(own: Variable) -> list[str]:
        """Return the p-value if the variable is exactly one term, the first time it is asked for."""
        terms = [
            t
            for t in design.terms
            if any(own.name in design.factors[f].expression.columns for f in t.factors)
        ]
        is_alone = (
            len(terms) == 1
            and not variables.partners(design, own.name)
            and untold.pop(terms[0].label, None) is not None
        )
        return (
            [] if tests is None else [p_value(tests["p_value"][terms[0].label]) if is_alone else ""]
        )

    header = [
        "",
        *["Crude\n(95% CI)"] * with_crude,
        "Adjusted" + "\n(95% CI)" * (tests is not None),
        *["P"] * (tests is not None),
    ]
    rows, drawn = [], []
    is_nominal = response.scale == "nominal"
    for outcome in (
        [v for at, v in enumerate(response.labels) if at != response.reference]
        if is_nominal
        else [None]
    ):
        versus = (
            f"{subject.outcome_level(outcome)} against "
            f"{subject.outcome_level(response.labels[response.reference])}"
        )
        rows += [Row([versus], "band")] * is_nominal
        for own in subject.variables:
            mine = [
                effect for effect in found[own.name] if not is_nominal or effect.outcome == outcome
            ]
            lines = [
                (
                    label_of(own, e),
                    [
                        with_interval(*v, ratio=ratios) if v else ""
                        for v in (e.crude, e.adjusted)[not with_crude :]
                    ],
                )
                for e in mine
            ]
            if lines:
                rows += _variable_rows(
                    subject, own, lines, [""] * (tests is not None) if is_nominal else test_of(own)
                )
            prefix = f"{subject.outcome_level(outcome)}: " * is_nominal + names.column(own.name)
            drawn += [
                (f"{prefix}{', ' if own.levels is None else ': '}{label_of(own, e)}", e.adjusted)
                for e in mine
                if e.adjusted
            ]
    if untold and tests is not None:
        rows.append(Row(["Tests of terms"], "band"))
        blank = [""] * (len(header) - 2)
        rows += [
            Row([names.term(design, t), *blank, p_value(tests["p_value"][t.label]) or "–"])
            for t in list(untold.values())[:100]
        ]
    measure = "odds ratios" if ratios else f"coefficients on the {specification.link} scale"
    interval = "profile-likelihood" if method == "profile" else "Wald"
    note = (
        "Crude estimates are from a model of that variable alone, on the same rows. " * with_crude
    )
    note += "Adjusted estimates allow for every other term."
    if tests is not None:
        test = hypotheses.name_of(analysis, tests.attrs["test"])
        note += (
            f" CI: {interval} confidence interval. P: {test} test of the whole term in the "
            "adjusted model."
        )
    if rows:
        yield Table(
            f"{'Crude and adjusted' if with_crude else 'Adjusted'} {measure}.", header, rows, note
        )
    if len(drawn) > _MOST_FOREST_ROWS:
        subject.shortcuts.append(
            f"The forest plot shows the first {_MOST_FOREST_ROWS} of {len(drawn):,} estimates."
        )
    if drawn:
        labels, values = zip(*drawn[:_MOST_FOREST_ROWS], strict=True)
        figure = subject.figure(7.5, estimates.forest_height(labels))
        estimates.forest(
            figure.subplots(), labels, np.array(values), ratios=ratios, method=f"95% {interval}"
        )
        yield Picture(f"Adjusted {measure}. Each level is compared with its reference.", figure)


def risks(subject: Subject) -> Iterator[Block]:
    analysis, response = subject.analysis, subject.analysis.recipe.response
    if len(response.labels) > MOST_OUTCOMES:
        raise StatlrError(
            f"there are more than {MOST_OUTCOMES} outcomes; see the fit's marginal_effects()."
        )
    if not subject.variables:
        return
    averaged = analysis.thinned(_ROWS_AVERAGED)
    differences, ratios = (
        effects.marginal_effects(averaged, subject.changes, None, None, scale, 0.95)
        for scale in ("difference", "ratio")
    )
    if averaged is not analysis:
        subject.shortcuts.append(
            "Risk differences and ratios use the full fit, averaged over a sample of "
            f"{_ROWS_AVERAGED:,} rows."
        )
    numbers, rows = ["estimate", "conf_low", "conf_high"], []
    for outcome in [None] if response.scale == "binary" else response.labels:
        rows += (
            []
            if outcome is None
            else [Row([f"{subject.outcome}: {subject.outcome_level(outcome)}"], "band")]
        )
        for own in subject.variables:
            mine: pd.Series[bool] = differences["variable"] == own.name
            mine &= outcome is None or differences["outcome"] == outcome
            change = subject.changes[own.name]
            if own.levels is not None:
                labels = [subject.names.level(own.name, label) for label in list(own.levels)[1:]]
            elif np.ndim(change):
                labels = [_change_label(subject, own, change[0], high) for high in change[1:]]
            else:
                labels = [f"per {'unit' if change == 1 else shown(change)}"]
            with np.errstate(divide="ignore"):
                pairs = zip(
                    100 * differences[mine][numbers].to_numpy(),
                    np.log(ratios[mine][numbers].to_numpy()),
                    strict=True,
                )
            cells = [
                [with_interval(*gap, least=1), with_interval(*times, ratio=True)]
                for gap, times in pairs
            ]
            rows += (
                _variable_rows(subject, own, list(zip(labels, cells, strict=True)), [])
                if cells
                else []
            )
    note = (
        "Each compares the mean predicted risk with the variable changed for "
        "everyone, and all else as observed. "
        "Differences are in percentage points; intervals are by the delta method."
    )
    yield Table(
        "Adjusted risk differences and risk ratios.",
        ["", "Risk difference\n(95% CI)", "Risk ratio\n(95% CI)"],
        rows,
        note,
    )


def curves(subject: Subject) -> Iterator[Block]:
    """Plot each variable that bends, and each pair that interacts."""
    analysis, design, names = subject.analysis, subject.analysis.recipe.design, subject.names
    ordered = sorted(subject.variables, key=lambda own: own.levels is not None)
    wanted: list[tuple[str, str | None]] = [
        (a.name, b.name)
        for a, b in itertools.combinations(ordered, 2)
        if b.name in variables.partners(design, a.name)
    ]
    paired = {name for pair in wanted for name in pair}
    wanted += [
        (own.name, None)
        for own in ordered
        if own.levels is None
        and own.name not in paired
        and not variables.is_linear(design, own.name)
    ]
    if len(wanted) > _MOST_EFFECT_PLOTS:
        subject.shortcuts.append(
            f"The first {_MOST_EFFECT_PLOTS} of {len(wanted)} effect plots are shown."
        )
    if wanted and analysis.accounting.used > estimates.ROWS_AVERAGED:
        subject.shortcuts.append(
            f"Effect plots are averaged over a sample of {estimates.ROWS_AVERAGED:,} rows."
        )
    for name, by in wanted[:_MOST_EFFECT_PLOTS]:
        figure = subject.figure(7.5, 3.8)
        estimates.effect(analysis, name, by, names, 0.95, figure.subplots())
        across = names.column(name) + ("" if by is None else f" and {names.column(by)}")
        limits = ", with 95% confidence limits" * (not analysis.specification.is_shrunk)
        yield Picture(f"Adjusted probability by {across}{limits}.", figure)
