"""Which rules can integrate a model's random effects."""

from collections.abc import Callable

from statlr.errors import StatlrError
from statlr.likelihood.mixed.layout import RandomLayout
from statlr.likelihood.mixed.rules import Laplace, NestedQuadrature, Quadrature, Rule

_NODES = (5, 7, 11, 15, 21, 31, 45, 67, 101, 151, 227, 301)
_MOST_EFFECTS, _MOST_POINTS = 3, 30_000


def rules_for(layout: RandomLayout, is_nested: bool, nodes: int | None) -> list[Rule]:
    """Return the rules to try in turn: the one asked for, or all from Laplace's upwards."""
    groupings = int(layout.grouping.max()) + 1
    rule: Callable[[int], Rule] | None = None
    if groupings == 1 and layout.effects <= _MOST_EFFECTS:
        rule = Quadrature
    elif groupings == layout.effects == 2 and is_nested:
        rule = NestedQuadrature
    if nodes == 1 or (nodes is None and rule is None):
        return [Laplace()]
    if rule is None:
        raise StatlrError(
            f"quadrature={nodes} is not available for these random effects. It serves one grouping "
            f"with up to {_MOST_EFFECTS} effects, or two nested intercepts. Leave it out."
        )
    possible = [count for count in _NODES if count**layout.effects <= _MOST_POINTS]
    if nodes is None:
        return [Laplace(), *map(rule, possible)]
    if nodes > possible[-1]:
        raise StatlrError(f"With these random effects, quadrature= can be at most {possible[-1]}.")
    return [rule(nodes)]
