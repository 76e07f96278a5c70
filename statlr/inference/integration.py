"""How a fit's likelihood was integrated over its random effects."""

from collections.abc import Callable, Iterable, Sequence

from statlr.analysis.analysis import Analysis
from statlr.errors import StatlrError


def integration_method(analysis: Analysis) -> str:
    """Name the method; a fit without random effects has none."""
    if not (random := analysis.fitted.random_effects):
        return ""
    if random.nodes == 1:
        return "Laplace's approximation"
    if len(random.effects) == 1:
        return f"adaptive quadrature, {random.nodes} nodes"
    at_most = "up to " if chose_its_nodes(analysis) else ""
    return f"adaptive quadrature, {at_most}{random.nodes} nodes for each effect"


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


def integrated_alike(
    analyses: Sequence[Analysis], by_laplace: Callable[[Analysis], Analysis]
) -> Sequence[Analysis]:
    """Return the fits, or refits of them, whose log-likelihoods can be compared.

    Beside a fit by Laplace's approximation, those that chose their own nodes take it too. Its error
    in the effects that they share then largely cancels. Nodes that were asked for are kept.
    """
    if are_integrated_alike(analyses):
        return analyses
    exact = [a for a in analyses if (random := a.fitted.random_effects) and random.nodes > 1]
    if not all(chose_its_nodes(analysis) and analysis.sample.data for analysis in exact):
        methods = "; ".join(dict.fromkeys(filter(None, map(integration_method, analyses))))
        raise StatlrError(
            f"These fits were integrated in different ways ({methods}), which moves a "
            "log-likelihood as a change of model would. Give them all the same quadrature=, as in "
            "fit.update(quadrature=1), which every structure of random effects allows."
        )
    return [by_laplace(analysis) if analysis in exact else analysis for analysis in analyses]
