"""The caterpillar plot of random effects."""

from statlr.findings.variation import RankedEffects
from statlr.report.names import Names
from statlr.report.plots.style import COLOURS, GUIDE, Axes, axes_for, finish, literal

_LONGEST_LABEL = 30


def caterpillar(ax: Axes | None, ranked: RankedEffects, names: Names, scale: str) -> Axes:
    """Draw each group's effect and interval, from the lowest up. `scale` is that of the link."""
    from matplotlib import ticker

    effect, groups, level, ranks, values, labels = ranked
    ax = axes_for(ax, height=4.2 if labels is None else max(1.1 + 0.19 * groups, 2.5))
    (estimate, low, high), is_dense = values.T, len(ranks) > 40
    look = {"linewidth": 0.8, "alpha": 0.45} if is_dense else {"linewidth": 1.3}
    ax.hlines(ranks, low, high, color=COLOURS[0], **look)
    ax.plot(estimate, ranks, "o", color=COLOURS[0], markersize=1.8 if is_dense else 3.5)
    ax.axvline(0, **GUIDE)
    margin = max(0.7, 0.02 * groups)
    ax.set_ylim(1 - margin, groups + margin)
    side = names.grouping(effect.group)
    if labels is None:
        ax.yaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
        side += ", by rank" + (
            f" ({len(ranks)} of {groups:,} shown)" if len(ranks) < groups else ""
        )
    else:
        ax.set_yticks(ranks, list(map(_tick, labels)), fontsize=9)
        ax.tick_params(axis="y", length=0)
    measure = names.random_term(effect.term, effect.outcome)
    return finish(ax, f"Random {measure} ({scale} scale, {100 * level:g}% interval)", side)


def _tick(label: object) -> str:
    text = ":".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return literal(text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…")
