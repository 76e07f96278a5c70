"""Which rule integrates a model's random effects."""

from statlr.errors import StatlrError
from statlr.likelihood.mixed.layout import RandomLayout
from statlr.likelihood.mixed.rules import (
    MOST_POINTS,
    NODES,
    Laplace,
    NestedQuadrature,
    Quadrature,
    Rule,
)

_MOST_EFFECTS = 3


def rule_for(layout: RandomLayout, is_nested: bool, nodes: int | None) -> Rule:
    """Return the rule that was asked for, or else the best there is, with its fewest nodes."""
    groupings, effects = int(layout.grouping.max()) + 1, layout.effects
    is_single = groupings == 1 and effects <= _MOST_EFFECTS
    is_possible = is_single or (groupings == effects == 2 and is_nested)
    if nodes == 1 or (nodes is None and not is_possible):
        return Laplace()
    if not is_possible:
        raise StatlrError(
            f"quadrature={nodes} is not available for these random effects. It serves one grouping "
            f"with up to {_MOST_EFFECTS} effects, or two nested intercepts. Leave it out."
        )
    if nodes and nodes > (most := min(NODES[-1], int(MOST_POINTS ** (1 / effects)))):
        raise StatlrError(f"With these random effects, quadrature= can be at most {most}.")
    kind = Quadrature if is_single else NestedQuadrature
    return kind((int(nodes or NODES[0]),) * effects, can_grow=nodes is None)
