"""The report's table and figures of effects on the probability scale."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from statlr.errors import StatlrError
from statlr.inference import effects, variables
from statlr.inference.variables import shown
from statlr.report.document import Block, Picture, Row, Table
from statlr.report.layout import change_label, variable_rows
from statlr.report.numbers import with_interval
from statlr.report.plots import estimates
from statlr.report.subject import MOST_OUTCOMES, Subject

_MOST_EFFECT_PLOTS, _ROWS_AVERAGED = 6, 100_000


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
                labels = [change_label(subject, own, change[0], high) for high in change[1:]]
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
                variable_rows(subject, own, list(zip(labels, cells, strict=True)), [])
                if cells
                else []
            )
    note = (
        "Each compares the mean predicted risk with the variable changed for "
        "everyone, and all else as observed. "
        "Differences are in percentage points."
    )
    heading = "" if analysis.specification.is_shrunk else "\n(95% CI)"
    if heading:
        note += " Intervals are by the delta method."
    if heading and analysis.estimate.separation is not None:
        note += " An estimate that rests on an infinite coefficient has none, and may be far off."
    yield Table(
        "Adjusted risk differences and risk ratios.",
        ["", f"Risk difference{heading}", f"Risk ratio{heading}"],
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
