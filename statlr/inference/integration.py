"""How a fit's likelihood was integrated over its random effects."""

from collections.abc import Iterable

from statlr.analysis.analysis import Analysis


def integration_method(analysis: Analysis) -> str:
    """Name the method; a fit without random effects has none."""
    if not (random := analysis.fitted.random_effects):
        return ""
    if random.nodes == 1:
        return "Laplace's approximation"
    each = " for each effect" if len(random.effects) > 1 else ""
    return f"adaptive quadrature, {random.nodes} nodes{each}"


def chose_its_nodes(analysis: Analysis) -> bool:
    return analysis.specification.keywords.get("quadrature") is None


def are_integrated_alike(analyses: Iterable[Analysis]) -> bool:
    """Tell whether differences between these log-likelihoods are owed to the models alone.

    Fits that took as many nodes as they needed are all exact. A fit without random effects goes
    with any other, since every method is exact at a variance of zero.
    """
    mixed = [(a, random.nodes) for a in analyses if (random := a.fitted.random_effects)]
    are_exact = all(nodes > 1 and chose_its_nodes(analysis) for analysis, nodes in mixed)
    return are_exact or len({nodes for _, nodes in mixed}) == 1
