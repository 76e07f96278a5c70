"""The report's table and figures of effects on the probability scale."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from statlr.effects import marginal as effects
from statlr.effects import variables
from statlr.errors import StatlrError
from statlr.report.document import Block, Picture, Row, Table
from statlr.report.layout import change_label, step_label, variable_rows
from statlr.report.numbers import with_interval
from statlr.report.plots import estimates
from statlr.report.subject import MOST_OUTCOMES, Subject, as_clause

_MOST_EFFECT_PLOTS = 6


def risks(subject: Subject) -> Iterator[Block]:
    analysis, response = subject.analysis, subject.analysis.recipe.response
    if len(response.labels) > MOST_OUTCOMES:
        raise StatlrError(
            f"there are more than {MOST_OUTCOMES} outcomes; see the fit's marginal_effects()."
        )
    varied = [own for own in subject.variables if own.levels is None or len(own.levels) > 1]
    if not varied:
        return
    # Each level, or end of a step, is predicted for every row, once on each scale.
    passes = np.cumsum([2 * len(own.levels or (0, 1)) for own in varied])
    shown = varied[: max(int((passes <= subject.affordable_passes).sum()), 1)]
    changes = {own.name: subject.changes[own.name] for own in shown}
    estimated = effects.effects_on_scales(analysis, changes, None, None, effects.SCALES)
    differences, ratios = (effect.table(0.95) for effect in estimated)
    if len(shown) < len(varied):
        subject.shortcuts.append(
            f"To save time, risks are shown for the first {len(shown)} of {len(varied)} variables; "
            "see the fit's marginal_effects()."
        )
    numbers, rows = ["estimate", "conf_low", "conf_high"], []
    for outcome in [None] if response.scale == "binary" else response.labels:
        rows += (
            []
            if outcome is None
            else [Row([f"{subject.outcome}: {subject.outcome_level(outcome)}"], "band")]
        )
        for own in shown:
            mine: pd.Series[bool] = differences["variable"] == own.name
            mine &= outcome is None or differences["outcome"] == outcome
            change = subject.changes[own.name]
            if own.levels is not None:
                labels = [subject.names.level(own.name, label) for label in list(own.levels)[1:]]
            elif np.ndim(change):
                labels = [change_label(subject, own, change[0], high) for high in change[1:]]
            else:
                labels = [step_label(change)]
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
    risk = "share" if response.fractional else "risk"
    note = (
        f"Each compares the {'weighted ' * bool(analysis.recipe.roles.prob_weights)}mean predicted "
        f"{risk} with the variable changed in every row, and all else as observed. Differences are "
        "in percentage points."
    )
    heading = "" if not analysis.fitted.information else "\n(95% CI)"
    if heading:
        note += " Intervals are by the delta method."
    if heading and analysis.fitted.is_separated:
        note += " An estimate that rests on an infinite coefficient has none, and may be far off."
    if differences["estimate"].isna().any():
        note += f" Effects that are not estimable {effects.why_undefined(analysis)}."
    if subject.in_offset:
        note += f" The offset changes with {subject.in_offset} here, unlike in the table before."
    if caveat := analysis.specification.estimator.risk_caveat:
        note += f" {caveat}"
    yield Table(
        f"Adjusted {risk} differences and {risk} ratios.",
        ["", *(f"{risk.title()} {kind}{heading}" for kind in ("difference", "ratio"))],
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
    most = int(
        np.clip(subject.affordable_passes / (3 * estimates.FEWEST_POINTS), 1, _MOST_EFFECT_PLOTS)
    )
    if len(wanted) > most:
        subject.shortcuts.append(
            f"Effect plots after the first {most} of {len(wanted)} are not drawn."
        )
    for name, by in wanted[:most]:
        figure = subject.figure(7.5, 3.8)
        across = names.column(name) + ("" if by is None else f" and {names.column(by)}")
        try:
            estimates.effect(analysis, name, by, names, 0.95, figure.subplots())
        except StatlrError as error:
            subject.shortcuts.append(f"The effect plot of {across} is left out: {as_clause(error)}")
            continue
        limits = ", with 95% confidence limits" * (bool(analysis.fitted.information))
        limits += " where they exist" * bool(limits and analysis.fitted.is_separated)
        measure = "share" if analysis.recipe.response.fractional else "probability"
        yield Picture(f"Adjusted {measure} by {across}{limits}.", figure)
