"""Plots of what a fit estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.arrays import Array
from statlr.effects import by_variable, variables
from statlr.effects import marginal as effects
from statlr.errors import StatlrError, listing
from statlr.inference import coefficients
from statlr.inference.distributions import critical_value
from statlr.inference.intervals import profile_curve
from statlr.report.names import Names
from statlr.report.numbers import with_interval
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

_LABEL_WIDTH, _MOST_FOREST_ROWS, _MOST_CURVES = 38, 200, 14
# Each point of a curve is an average over all rows, so many rows get fewer points.
FEWEST_POINTS, _MOST_POINTS, _ROWS_PREDICTED = 15, 30, 1e7


def forest_height(labels: Sequence[str]) -> float:
    return 1.0 + sum(
        0.11 + 0.15 * (literal(label, _LABEL_WIDTH).count("\n") + 1) for label in labels
    )


def forest(
    ax: Axes | None, labels: Sequence[str], values: Array, *, ratios: bool, method: str
) -> Axes:
    """Draw estimates and limits, given on the coefficients' scale. Arrows mark what runs off it."""
    from matplotlib import ticker

    if not 0 < len(labels) <= _MOST_FOREST_ROWS:
        raise StatlrError(
            f"A forest plot takes 1 to {_MOST_FOREST_ROWS} rows, not {len(labels):,}; choose terms=."
        )
    ax = axes_for(ax, 7.5, forest_height(labels))
    wrapped = [literal(label, _LABEL_WIDTH) for label in labels]
    heights = np.array([0.11 + 0.15 * (label.count("\n") + 1) for label in wrapped])
    y = heights / 2 - np.cumsum(heights)
    finite = np.clip(
        np.r_[values[np.isfinite(values)], 0], *((-9, 9) if ratios else (-np.inf, np.inf))
    )
    margin = 0.06 * np.ptp(finite) or 1.0
    edges = (
        finite.min() - margin * (1 + 2 * (values < finite.min()).any()),
        finite.max() + margin * (1 + 2 * (values > finite.max()).any()),
    )
    clipped = np.clip(values, *edges)
    estimate, low, high = (np.exp(clipped) if ratios else clipped).T
    ax.hlines(y, low, high, color=COLOURS[0], linewidth=1.4)
    inside = clipped[:, 0] == values[:, 0]
    ax.plot(estimate[inside], y[inside], "s", color=COLOURS[0], markersize=4.5)
    for edge, beyond, marker in (
        (edges[0], values < edges[0], "<"),
        (edges[1], values > edges[1], ">"),
    ):
        rows = y[beyond.any(axis=1)]
        ax.plot(
            np.full(len(rows), np.exp(edge) if ratios else edge),
            rows,
            marker,
            color=COLOURS[0],
            clip_on=False,
        )
    ax.axvline(1 if ratios else 0, **GUIDE)
    if ratios:
        ax.set_xscale("log")
        span = (edges[1] - edges[0]) / np.log(10)
        locator = ticker.LogLocator(subs=(1, 2, 5) if span < 2.2 else (1,), numticks=6)
        ax.xaxis.set_major_locator(ticker.MaxNLocator(4) if span < 0.8 else locator)
        ax.xaxis.set_major_formatter(ticker.FormatStrFormatter("%.12g"))
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.set(xlim=np.exp(edges) if ratios else edges, ylim=(-heights.sum(), 0))
    ax.set_yticks(y, wrapped, fontsize=9)
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(y, [with_interval(*row, ratio=ratios) for row in values], fontsize=9)
    for own, side in ((ax, "left"), (beside, "right")):
        own.tick_params(axis="y", length=0, pad=8)
        own.spines[side].set_visible(False)
    interval = "" if np.isnan(values[:, 1]).all() else f" ({method} interval)"
    return finish(ax, ("Odds ratio" if ratios else "Coefficient") + interval, "")


def effect(
    analysis: Analysis, name: str, by: str | None, names: Names, level: float, ax: Axes | None
) -> Axes:
    own, response = variables.variable(analysis, name), analysis.recipe.response
    span = max(own.low, own.mean - 3 * own.sd), min(own.high, own.mean + 3 * own.sd)
    points = int(
        np.clip(_ROWS_PREDICTED / analysis.sample.accounting.used, FEWEST_POINTS, _MOST_POINTS)
    )
    grid = {name: np.linspace(*span, points).tolist() if own.levels is None else own.typical}
    if by is not None:
        other = variables.variable(analysis, by)
        spread = np.clip(other.mean + other.sd * np.array([-1, 0, 1]), other.low, other.high)
        grid[by] = (
            other.typical
            if other.levels
            else list(
                dict.fromkeys(by_variable.rounded(other, value, other.sd) for value in spread)
            )
        )
    curves = len(grid.get(by or "", [0])) * (
        1 if response.scale == "binary" else len(response.labels)
    )
    if curves > _MOST_CURVES or len(grid[name]) > 60:
        raise StatlrError(
            f"Plotting {name!r} would take {curves} curves of {len(grid[name])} points, too many to read."
        )
    table = effects.margins(analysis, None, grid, None, None, level)
    # Rows come by the variable, then by the other, then by outcome.
    values = (
        table[["estimate", "conf_low", "conf_high"]].to_numpy().reshape(len(grid[name]), curves, 3)
    )
    outcomes = (
        [""]
        if response.scale == "binary"
        else [names.level(response.label, v) for v in response.labels]
    )
    groups = [""] if by is None else [names.level(by, value) for value in grid[by]]
    ax, keys = axes_for(ax), []
    for number, label in enumerate(
        ", ".join(filter(None, (g, o))) for g in groups for o in outcomes
    ):
        estimate, low, high = values[:, number].T
        if own.levels is None:
            ax.fill_between(
                grid[name], low, high, color=line_style(number)["color"], alpha=0.15, linewidth=0
            )
            keys.append((ax.plot(grid[name], estimate, **line_style(number))[0], label))
        else:
            x = np.arange(len(estimate)) + (number - (curves - 1) / 2) * min(0.12, 0.7 / curves)
            ax.vlines(x, low, high, color=point_style(number)["color"])
            keys.append((ax.plot(x, estimate, linestyle="", **point_style(number))[0], label))
    if own.levels is not None:
        slant = {"rotation": 45, "ha": "right"} if len(own.levels) > 6 else {}
        ax.set_xticks(
            range(len(own.levels)), [literal(names.level(name, v), 18) for v in own.levels], **slant
        )
        ax.set_xlim(-0.5, len(own.levels) - 0.5)
    ax.set_ylim(bottom=0)
    title = ", ".join(
        [
            *([] if by is None else [names.column(by)]),
            *[names.column(response.label)] * (outcomes != [""]),
        ]
    )
    return finish(
        ax,
        names.column(name),
        probability_label(analysis, names, "Adjusted probability"),
        keys,
        title,
    )


def probability_label(analysis: Analysis, names: Names, start: str) -> str:
    response = analysis.recipe.response
    if response.fractional:
        return start.replace("probability", "share")
    if response.scale != "binary":
        return start
    event = (
        "an event" if response.is_counts else names.setting({response.label: response.labels[1]})
    )
    return f"{start} of {event}" if len(event) < 20 else f"{start} of the event"


def profile(analysis: Analysis, coefficient: str, level: float, ax: Axes | None) -> Axes:
    values, deviances, limits = profile_curve(analysis, coefficient, level)
    ax = axes_for(ax)
    curve = ax.plot(values, deviances, color=COLOURS[0])[0]
    cut = ax.axhline(critical_value(level) ** 2, **GUIDE)
    ax.vlines(
        [limit for limit in limits if np.isfinite(limit)], 0, critical_value(level) ** 2, **GUIDE
    )
    ax.set_ylim(bottom=0)
    keys = [(curve, "Profile"), (cut, f"{100 * level:g}% interval")]
    return finish(ax, f"Coefficient of {coefficient}", "Rise in deviance", keys)


def penalty_path(analysis: Analysis, ax: Axes | None) -> Axes:
    table = coefficients.penalty_path(analysis)
    slopes = table.iloc[:, -len(analysis.fitted.parameters.index) :].loc[:, analysis.is_slope]
    named = np.argsort(-slopes.abs().max().to_numpy(), kind="stable")[:10]
    ax = axes_for(ax, 7.5)
    ax.plot(
        table.index, np.delete(slopes.to_numpy(), named, axis=1), color="#bbbbbb", linewidth=0.6
    )
    keys: list[tuple[Any, object]] = [
        (ax.plot(table.index, slopes.iloc[:, at], **line_style(number))[0], slopes.columns[at])
        for number, at in enumerate(named)
    ]
    keys.append(
        (ax.axvline(require(analysis.fitted.shrinkage, "This").lam, **GUIDE), "lam of this fit")
    )
    ax.set_xscale("log")
    return finish(ax, "Penalty strength, lam", "Coefficient", keys)


def loss(analysis: Analysis, label: str | None, ax: Axes | None) -> Axes:
    from matplotlib import ticker

    losses = -np.array(analysis.fitted.heights) / analysis.sample.outcome_totals.sum()
    ax, shown = axes_for(ax), thinned(len(losses))
    name = literal(label or analysis.specification.estimator.solver.name)
    ax.plot(
        shown,
        losses[shown],
        marker="o" * (len(losses) < 40),
        markersize=4,
        label=name,
        **line_style(len(ax.lines)),
    )
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    penalised = " with the penalty" * (analysis.specification.estimator.penalty is not None)
    return finish(
        ax,
        "Iteration",
        f"Mean log loss{penalised}",
        [(line, line.get_label()) for line in ax.lines],
    )


def outcome_code(analysis: Analysis, outcome: Any) -> int:
    labels = analysis.recipe.response.labels
    if outcome is not None and outcome not in labels:
        raise StatlrError(f"outcome={outcome!r} is not among {listing(labels)}.")
    return len(labels) - 1 if outcome is None else labels.index(outcome)
