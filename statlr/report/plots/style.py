"""What all plots share: colours, axes and text."""

import textwrap
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from statlr.arrays import Array

Axes: TypeAlias = Any
# Okabe and Ito's palette, which the commoner kinds of colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GUIDE = {"color": "#777777", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
BAND, SLANTED = {"alpha": 0.15, "linewidth": 0}, {"rotation": 45, "ha": "right"}
_DASHES, _MARKERS = ("-", "--", "-.", ":"), "os^DvPX"


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": _DASHES[number % len(_DASHES)]}


def point_style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": _MARKERS[(number + number // 7) % 7]}


def literal(text: object, width: int | None = None) -> str:
    """Keep matplotlib from reading text as mathematics; wrap it if a width is given."""
    plain = " ".join(str(text).split())
    return (textwrap.fill(plain, width) if width else plain).replace("$", r"\$")


def new_figure(height: float) -> Any:
    """Return a figure as wide as a report's page, which pyplot knows nothing of."""
    from matplotlib.figure import Figure

    return Figure(figsize=(7.5, height), layout="constrained")


def axes_for(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    return ax


def finish(
    ax: Axes, x: object, y: object, keys: Sequence[tuple[Any, object]] = (), title: object = None
) -> Axes:
    """Label the axes and, for more than one key, add a legend: beside the plot if it is long."""
    ax.set_xlabel(literal(x, 70))
    ax.set_ylabel(literal(y, 45))
    ax.spines[["top", "right"]].set_visible(False)
    if len(keys) > 1:
        look: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small"}
        if len(keys) > 4 or (len(keys) > 2 and title):
            look |= {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(keys) // 21}
        labels = [" " + literal(label, 40) for _, label in keys]
        title = None if title is None else literal(title, 30)
        ax.legend([handle for handle, _ in keys], labels, title=title, **look)
    return ax


def thinned(count: int, most: int = 2000) -> Array:
    """Return evenly spaced positions, ends included, so that a long curve stays a small file."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(np.intp))
