"""Plots of how predictions meet the outcomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from statlr.findings.plots import MOST_OUTCOMES_DRAWN, DecisionSurface
from statlr.model_frame.response import Response
from statlr.report.plots import style
from statlr.report.plots.style import COLOURS, GUIDE, Axes, axes_for, finish, line_style, literal

_UNIT_SQUARE = {"xlim": (-0.01, 1.01), "ylim": (-0.01, 1.01), "aspect": "equal"}


def _square_axes(ax: Axes | None, curves: int) -> Axes:
    """Leave room beside the square for a long legend."""
    return axes_for(ax, 6.6 if curves > 4 else 4.6)


def roc(ax: Axes | None, curves: Mapping[Any, tuple[pd.DataFrame, float]]) -> Axes:
    ax, keys = _square_axes(ax, len(curves)), []
    for number, (outcome, (curve, area)) in enumerate(curves.items()):
        curve = curve.iloc[style.thinned(len(curve))]
        line = ax.plot(1 - curve["specificity"], curve["sensitivity"], **line_style(number))[0]
        keys.append((line, f"{outcome}: AUC {area:.2f}"))
    if len(keys) == 1:
        ax.text(0.97, 0.04, f"AUC {area:.3f}", ha="right")
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(**_UNIT_SQUARE)
    return finish(ax, "1 − specificity", "Sensitivity", keys)


def precision_recall(ax: Axes | None, curves: Mapping[Any, pd.DataFrame], area: float) -> Axes:
    ax, keys = _square_axes(ax, len(curves)), []
    for number, (outcome, curve) in enumerate(curves.items()):
        curve = curve.iloc[1 + style.thinned(len(curve) - 1)]
        look = line_style(number) | {"drawstyle": "steps-pre"}
        line = ax.plot(curve["recall"], curve["precision"], **look)[0]
        keys.append((line, outcome if len(curves) > 1 else f"Average precision {area:.2f}"))
    if len(keys) == 1:
        keys.append((ax.axhline(curve["precision"].iloc[-1], **GUIDE), "Chance"))
    ax.set(**_UNIT_SQUARE)
    return finish(ax, "Recall", "Precision", keys)


def calibration(ax: Axes | None, curves: Mapping[Any, pd.DataFrame]) -> Axes:
    ax, keys, top = _square_axes(ax, len(curves)), [], 0.0
    for number, (outcome, curve) in enumerate(curves.items()):
        look = style.point_style(number) | {"linestyle": "", "markersize": 4.5, "clip_on": False}
        x, low, high = curve["predicted"], curve["conf_low"], curve["conf_high"]
        ax.vlines(x, low, high, color=look["color"], linewidth=0.8, alpha=0.6)
        keys.append((ax.plot(x, curve["observed"], **look)[0], outcome))
        top = max(top, 1.05 * high.max(), 1.05 * x.max(), 1.05 * curve["observed"].max())
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=(0, min(top, 1)), ylim=(0, min(top, 1)), aspect="equal")
    return finish(ax, "Predicted probability", "Observed proportion", keys)


def confusion(ax: Axes | None, table: pd.DataFrame) -> Axes:
    counts, size = table.to_numpy(), len(table)
    ax = axes_for(ax, 4.2 + size / 6, 3.8 + size / 6)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    look = {"ha": "center", "va": "center", "fontsize": 11 if size < 6 else 8}
    for (row, column), count in np.ndenumerate(counts) if size <= MOST_OUTCOMES_DRAWN else ():
        colour = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, f"{count:,.0f}", color=colour, **look)
    labels = [literal(label, 16) for label in table.index]
    ax.set_xticks(range(size), labels, **(style.SLANTED if sum(map(len, labels)) > 45 else {}))
    ax.set_yticks(range(size), labels)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return finish(ax, "Predicted", "Observed")


def learning_curve(ax: Axes | None, curve: pd.DataFrame) -> Axes:
    ax, keys = axes_for(ax), []
    errors = {"Held-out rows": curve["test_error"], "Training rows": curve["training_error"]}
    for number, (label, error) in enumerate(errors.items()):
        look = line_style(number) | style.point_style(number)
        keys.append((ax.plot(curve.index, error, **look)[0], label))
    error, reach = curve["test_error"], 2 * curve["test_error_std_error"]
    ax.fill_between(curve.index, error - reach, error + reach, color=COLOURS[0], **style.BAND)
    return finish(ax, "Training size", "Share misclassified", keys)


def binned_residuals(ax: Axes | None, table: pd.DataFrame, response: Response, code: int) -> Axes:
    ax, fitted, reach = axes_for(ax), table["fitted"], table["band"]
    band = ax.fill_between(fitted, -reach, reach, color="#999999", alpha=0.2, linewidth=0)
    ax.axhline(0, **GUIDE)
    points = ax.plot(fitted, table["residual"], linestyle="", **style.point_style(0))[0]
    x = f"Fitted probability of {response.label} = {response.labels[code]}"
    return finish(ax, x, "Mean residual", [(points, "Bin"), (band, "Two standard errors")])


def influence(ax: Axes | None, table: pd.DataFrame, labelled: int) -> Axes:
    ax, points = axes_for(ax), table[["leverage", "residual"]]
    sizes = 6 + 220 * table["cooks_distance"] / max(table["cooks_distance"].max(), 1e-300)
    ax.scatter(*points.to_numpy().T, sizes, color=COLOURS[0], alpha=0.45, linewidths=0)
    for label, *point in points.iloc[:labelled].itertuples():
        ax.annotate(literal(label), point, (7, 5), textcoords="offset points", fontsize=8)
    ax.axhline(0, **GUIDE)
    ax.margins(0.08)
    return finish(ax, "Leverage (area shows Cook's distance)", "Deviance residual")


def boundary(ax: Axes | None, surface: DecisionSurface, response: Response) -> Axes:
    from matplotlib import colormaps
    from matplotlib.lines import Line2D

    ax, keys, (x, y), (across, up) = axes_for(ax), [], surface.grid.values(), surface.grid
    for code, label in enumerate(response.labels):
        points = (values[surface.outcome_codes == code] for values in surface.points.values())
        look = style.point_style(code) | {"alpha": 0.7, "linewidths": 0, "zorder": 3}
        keys.append((ax.scatter(*points, 16, **look), label))
    for number, (iteration, leads) in enumerate(surface.leads.items(), 1):
        colour: Any = "black"
        if iteration is not None:
            colour = colormaps["viridis"](0.85 - 0.85 * number / len(surface.leads))
            keys.append((Line2D([], [], color=colour), f"iteration {iteration}"))
        for code, lead in enumerate(leads):
            if lead.min() < 0 < lead.max():
                ax.contour(x, y, lead, [0], colors=[colour], linewidths=1.3)
            if iteration is None and lead.max() > 0:
                ax.contourf(x, y, lead, [0, np.inf], colors=[line_style(code)["color"]], alpha=0.08)
    ax.use_sticky_edges = False
    ax.margins(0.03)
    return finish(ax, across, up, keys, response.label)
