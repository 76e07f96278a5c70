"""Plots of how predictions meet the outcomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.arrays import spread_rows
from statlr.diagnostics import binned_residuals as displays
from statlr.diagnostics import residuals
from statlr.effects.boundary import surface, two_predictors
from statlr.errors import StatlrError
from statlr.report.plots.estimates import outcome_code
from statlr.report.plots.style import (
    COLOURS,
    GUIDE,
    Axes,
    axes_for,
    finish,
    line_style,
    literal,
    point_style,
    thinned,
)
from statlr.validation.performance import Performance

_MOST_POINTS, _MOST_OUTCOMES = 5000, 40


def _outcomes(result: Performance) -> "pd.Series[float]":
    """Return the AUC of each outcome that occurs."""
    areas = result.by_outcome["auc"].dropna()
    if not 0 < len(areas) <= _MOST_OUTCOMES:
        raise StatlrError(f"This plot needs rows with 2 to {_MOST_OUTCOMES} different outcomes.")
    return areas


def _unit_square(ax: Axes) -> None:
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")


def roc(result: Performance, ax: Axes | None) -> Axes:
    areas = _outcomes(result)
    ax, keys = axes_for(ax, 4.6 + 2 * (len(areas) > 4)), []
    for number, (outcome, area) in enumerate(areas.items()):
        curve = result.roc_curve(outcome)
        curve = curve.iloc[thinned(len(curve))]
        line = ax.plot(1 - curve["specificity"], curve["sensitivity"], **line_style(number))[0]
        keys.append((line, f"{outcome}: AUC {area:.2f}"))
    if len(keys) == 1:
        ax.text(0.97, 0.04, f"AUC {result.auc:.3f}", ha="right")
    ax.plot([0, 1], [0, 1], **GUIDE)
    _unit_square(ax)
    return finish(ax, "1 − specificity", "Sensitivity", keys)


def precision_recall(result: Performance, ax: Axes | None) -> Axes:
    outcomes = _outcomes(result).index
    ax, keys = axes_for(ax, 4.6 + 2 * (len(outcomes) > 4)), []
    for number, outcome in enumerate(outcomes):
        curve = result.precision_recall_curve(outcome)[1:]
        curve = curve.iloc[thinned(len(curve))]
        line = ax.plot(
            curve["recall"], curve["precision"], drawstyle="steps-pre", **line_style(number)
        )[0]
        keys.append(
            (
                line,
                outcome
                if len(outcomes) > 1
                else f"Average precision {result.average_precision:.2f}",
            )
        )
    if len(keys) == 1:
        keys.append((ax.axhline(curve["precision"].iloc[-1], **GUIDE), "Chance"))
    _unit_square(ax)
    return finish(ax, "Recall", "Precision", keys)


def calibration(result: Performance, groups: int, ax: Axes | None) -> Axes:
    outcomes = _outcomes(result).index
    ax, keys, top = axes_for(ax, 4.6 + 2 * (len(outcomes) > 4)), [], 0.0
    for number, outcome in enumerate(outcomes):
        curve, style = result.calibration_curve(outcome, groups=groups), point_style(number)
        ax.vlines(
            curve["predicted"],
            curve["conf_low"],
            curve["conf_high"],
            color=style["color"],
            linewidth=0.8,
            alpha=0.6,
        )
        keys.append(
            (
                ax.plot(
                    curve["predicted"],
                    curve["observed"],
                    linestyle="",
                    markersize=4.5,
                    clip_on=False,
                    **style,
                )[0],
                outcome,
            )
        )
        top = max(top, 1.05 * curve["conf_high"].max(), 1.05 * curve["predicted"].max())
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=(0, min(top, 1)), ylim=(0, min(top, 1)), aspect="equal")
    return finish(ax, "Predicted probability", "Observed proportion", keys)


def confusion(result: Performance, ax: Axes | None) -> Axes:
    table = result.confusion
    counts, size = table.to_numpy(), len(table)
    ax = axes_for(ax, 4.2 + size / 6, 3.8 + size / 6)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts) if size <= _MOST_OUTCOMES else ():
        colour = "white" if shares[row, column] > 0.55 else "black"
        ax.text(
            column,
            row,
            f"{count:,.0f}",
            ha="center",
            va="center",
            color=colour,
            fontsize=11 if size < 6 else 8,
        )
    labels = [literal(label, 16) for label in table.index]
    slant = {"rotation": 45, "ha": "right"} if sum(map(len, labels)) > 45 else {}
    ax.set_xticks(range(size), labels, **slant)
    ax.set_yticks(range(size), labels)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return finish(ax, "Predicted", "Observed")


def learning_curve(curve: pd.DataFrame, ax: Axes | None) -> Axes:
    ax, reach = axes_for(ax), 2 * curve["test_error_std_error"]
    keys = [
        (
            ax.plot(curve.index, curve[column], **(line_style(number) | point_style(number)))[0],
            label,
        )
        for number, (column, label) in enumerate(
            {"test_error": "Held-out rows", "training_error": "Training rows"}.items()
        )
    ]
    ax.fill_between(
        curve.index,
        curve["test_error"] - reach,
        curve["test_error"] + reach,
        color=COLOURS[0],
        alpha=0.15,
        linewidth=0,
    )
    return finish(ax, "Training size", "Share misclassified", keys)


def binned_residuals(analysis: Analysis, outcome: Any, bins: int | None, ax: Axes | None) -> Axes:
    code, response = outcome_code(analysis, outcome), analysis.recipe.response
    table, ax = displays.binned_residuals(analysis, code, bins), axes_for(ax)
    band = ax.fill_between(
        table["fitted"], -table["band"], table["band"], color="#999999", alpha=0.2, linewidth=0
    )
    ax.axhline(0, **GUIDE)
    points = ax.plot(table["fitted"], table["residual"], linestyle="", **point_style(0))[0]
    x = f"Fitted probability of {response.label} = {response.labels[code]}"
    return finish(ax, x, "Mean residual", [(points, "Bin"), (band, "Two standard errors")])


def influence(analysis: Analysis, labelled: int, ax: Axes | None) -> Axes:
    table = residuals.influence(analysis, False).assign(
        residual=np.asarray(residuals.residuals(analysis, "deviance", 0))
    )
    table = table.dropna().sort_values("cooks_distance", ascending=False)
    table = pd.concat(
        [table[:500], table[500:].iloc[spread_rows(max(len(table) - 500, 0), _MOST_POINTS)]]
    )
    ax = axes_for(ax)
    sizes = 6 + 220 * table["cooks_distance"] / max(table["cooks_distance"].max(), 1e-300)
    ax.scatter(
        table["leverage"], table["residual"], sizes, color=COLOURS[0], alpha=0.45, linewidths=0
    )
    for label, row in table[:labelled].iterrows():
        ax.annotate(
            literal(label),
            (row["leverage"], row["residual"]),
            (7, 5),
            textcoords="offset points",
            fontsize=8,
        )
    ax.axhline(0, **GUIDE)
    ax.margins(0.08)
    return finish(ax, "Leverage (area shows Cook's distance)", "Deviance residual")


def boundary(analysis: Analysis, iterations: Sequence[int] | None, ax: Axes | None) -> Axes:
    from matplotlib import colormaps
    from matplotlib.lines import Line2D

    across, up = two_predictors(analysis)
    sample = analysis.sample.thinned(_MOST_POINTS).whole("A decision boundary")
    # Stay within the data, where any transform in the formula is known to be defined.
    x, y = np.meshgrid(*(np.linspace(own.low, own.high, 200) for own in (across, up)))
    ax, response = axes_for(ax), analysis.recipe.response
    keys: list[tuple[Any, object]] = []
    for code, label in enumerate(response.labels):
        own = np.round(sample.rows.y) == code
        points = (sample.table[variable.name].values[own] for variable in (across, up))
        keys.append(
            (ax.scatter(*points, 16, alpha=0.7, linewidths=0, zorder=3, **point_style(code)), label)
        )
    for number, iteration in enumerate([None] if iterations is None else iterations):
        logs = np.nan_to_num(
            surface(analysis, {across.name: x, up.name: y}, iteration), neginf=-1e4
        )
        colour = (
            "black"
            if iterations is None
            else colormaps["viridis"](0.85 - 0.85 * (number + 1) / len(iterations))
        )
        for code in range(len(logs)):
            lead = logs[code] - np.delete(logs, code, axis=0).max(axis=0)
            if lead.min() < 0 < lead.max():
                ax.contour(x, y, lead, [0], colors=[colour], linewidths=1.3)
            if iterations is None and lead.max() > 0:
                ax.contourf(
                    x, y, lead, [0, np.inf], colors=[point_style(code)["color"]], alpha=0.08
                )
        if iterations is not None:
            keys.append((Line2D([], [], color=colour), f"iteration {iteration}"))
    ax.use_sticky_edges = False
    ax.margins(0.03)
    return finish(ax, across.name, up.name, keys, response.label)
