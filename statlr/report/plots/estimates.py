"""Plots of what a fit estimates."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.errors import StatlrError
from statlr.findings.plots import EffectCurves
from statlr.model_frame.response import Response
from statlr.report.names import Names
from statlr.report.numbers import with_interval
from statlr.report.plots import style
from statlr.report.plots.style import COLOURS, GUIDE, Axes, axes_for, finish, line_style, literal

_LABEL_WIDTH, _MOST_FOREST_ROWS = 38, 200


def _row_heights(labels: Sequence[str]) -> list[float]:
    return [0.11 + 0.15 * (literal(label, _LABEL_WIDTH).count("\n") + 1) for label in labels]


def forest_height(labels: Sequence[str]) -> float:
    return 1.0 + sum(_row_heights(labels))


def forest(
    ax: Axes | None, labels: Sequence[str], values: Array, ratio: str | None, method: str
) -> Axes:
    """Draw estimates and limits, given on the coefficients' scale. Arrows mark what runs off it.

    They are exponentiated if `ratio` names what they then are.
    """
    from matplotlib import ticker

    if not 0 < len(labels) <= _MOST_FOREST_ROWS:
        raise StatlrError(
            f"A forest plot takes 1 to {_MOST_FOREST_ROWS} rows, not {len(labels):,}; choose terms=."
        )
    ax, heights = axes_for(ax, 7.5, forest_height(labels)), np.array(_row_heights(labels))
    y, reach = heights / 2 - np.cumsum(heights), 9 if ratio else np.inf
    finite = np.clip(np.r_[values[np.isfinite(values)], 0], -reach, reach)
    margin = 0.06 * np.ptp(finite) or 1.0
    left = finite.min() - margin * (3 if (values < finite.min()).any() else 1)
    right = finite.max() + margin * (3 if (values > finite.max()).any() else 1)
    scaled: Any = np.exp if ratio else np.asarray
    estimate, low, high = scaled(clipped := np.clip(values, left, right)).T
    ax.hlines(y, low, high, color=COLOURS[0], linewidth=1.4)
    inside = clipped[:, 0] == values[:, 0]
    ax.plot(estimate[inside], y[inside], "s", color=COLOURS[0], markersize=4.5)
    for edge, beyond, marker in ((left, values < left, "<"), (right, values > right, ">")):
        rows = y[beyond.any(axis=1)]
        ax.plot(np.full(len(rows), scaled(edge)), rows, marker, color=COLOURS[0], clip_on=False)
    ax.axvline(1 if ratio else 0, **GUIDE)
    if ratio:
        ax.set_xscale("log")
        span = (right - left) / np.log(10)
        locator = ticker.LogLocator(subs=(1, 2, 5) if span < 2.2 else (1,), numticks=6)
        ax.xaxis.set_major_locator(ticker.MaxNLocator(4) if span < 0.8 else locator)
        ax.xaxis.set_major_formatter(ticker.FormatStrFormatter("%.12g"))
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.set(xlim=scaled([left, right]), ylim=(-heights.sum(), 0))
    ax.set_yticks(y, [literal(label, _LABEL_WIDTH) for label in labels], fontsize=9)
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(y, [with_interval(*row, ratio=bool(ratio)) for row in values], fontsize=9)
    for axes, side in ((ax, "left"), (beside, "right")):
        axes.tick_params(axis="y", length=0, pad=8)
        axes.spines[side].set_visible(False)
    interval = "" if np.isnan(values[:, 1]).all() else f" ({method} interval)"
    return finish(ax, (ratio or "coefficient").capitalize() + interval, "")


def effect(ax: Axes | None, curves: EffectCurves, response: Response, names: Names) -> Axes:
    name, is_discrete, points, by, groups, values = curves
    # The legend tells curves apart by their group, and by their outcome if there are several.
    keyed = [] if by is None else [(by, groups)]
    keyed += [] if response.is_binary else [(response.label, list(response.labels))]
    levels = ([names.level(column, level) for level in levels] for column, levels in keyed)
    ax, keys = axes_for(ax), []
    for number, label in enumerate(map(", ".join, itertools.product(*levels))):
        (estimate, low, high), colour = values[number], line_style(number)["color"]
        if is_discrete:
            shift = (number - (len(values) - 1) / 2) * min(0.12, 0.7 / len(values))
            ax.vlines(x := np.arange(len(points)) + shift, low, high, color=colour)
            keys.append((ax.plot(x, estimate, linestyle="", **style.point_style(number))[0], label))
        else:
            ax.fill_between(points, low, high, color=colour, **style.BAND)
            keys.append((ax.plot(points, estimate, **line_style(number))[0], label))
    if is_discrete:
        ticks = [literal(names.level(name, level), 18) for level in points]
        ax.set_xticks(range(len(ticks)), ticks, **(style.SLANTED if len(ticks) > 6 else {}))
        ax.set_xlim(-0.5, len(ticks) - 0.5)
    ax.set_ylim(bottom=0)
    measure = "Adjusted share" if response.fractional else "Adjusted probability"
    if response.is_binary and not response.fractional:
        event = names.setting({response.label: response.labels[1]})
        event = "an event" if response.is_counts else event
        measure += f" of {event if len(event) < 20 else 'the event'}"
    title = ", ".join(names.column(column) for column, _ in keyed)
    return finish(ax, names.column(name), measure, keys, title)


def profile(
    ax: Axes | None,
    name: str,
    curve: tuple[Array, Array, Sequence[float]],
    level: float,
    rise: float,
) -> Axes:
    """Draw values against deviances, and the limits at which the deviance has risen by `rise`."""
    ax, (values, deviances, limits) = axes_for(ax), curve
    keys = [(ax.plot(values, deviances, color=COLOURS[0])[0], "Profile")]
    keys.append((ax.axhline(rise, **GUIDE), f"{100 * level:g}% interval"))
    ax.vlines([limit for limit in limits if np.isfinite(limit)], 0, rise, **GUIDE)
    ax.set_ylim(bottom=0)
    return finish(ax, f"Coefficient of {name}", "Rise in deviance", keys)


def penalty_path(ax: Axes | None, slopes: pd.DataFrame, lam: float) -> Axes:
    ax, values = axes_for(ax, 7.5), slopes.to_numpy()
    named = np.argsort(-slopes.abs().max().to_numpy(), kind="stable")[:10]
    ax.plot(slopes.index, np.delete(values, named, axis=1), color="#bbbbbb", linewidth=0.6)
    keys = [
        (ax.plot(slopes.index, values[:, at], **line_style(number))[0], slopes.columns[at])
        for number, at in enumerate(named)
    ]
    keys.append((ax.axvline(lam, **GUIDE), "lam of this fit"))
    ax.set_xscale("log")
    return finish(ax, "Penalty strength, lam", "Coefficient", keys)


def loss(ax: Axes | None, losses: Array, label: str, penalty: str | None) -> Axes:
    from matplotlib import ticker

    ax, shown = axes_for(ax), style.thinned(len(losses))
    look = line_style(len(ax.lines)) | {"marker": "o" if len(losses) < 40 else "", "markersize": 4}
    ax.plot(shown, losses[shown], label=literal(label), **look)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    measure = "Mean log loss with the penalty" if penalty else "Mean log loss"
    return finish(ax, "Iteration", measure, [(line, line.get_label()) for line in ax.lines])
