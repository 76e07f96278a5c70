"""Several fits to the same rows, side by side."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.errors import StatlrError
from statlr.inference import statistics
from statlr.inference.distributions import JointTest
from statlr.inference.group_structure import random_columns
from statlr.inference.hypotheses import chosen_test, columns_test
from statlr.inference.integration import integrated_alike
from statlr.inference.nested_effects import contains_effects
from statlr.inference.same_rows import check_same_rows
from statlr.inference.variance_components import variance_parameters


def compare(
    given: Sequence[Analysis], test: str | None, by_laplace: Callable[[Analysis], Analysis]
) -> pd.DataFrame:
    if len(given) < 2:
        raise StatlrError("compare takes two or more fits.")
    for analysis in given:
        require(analysis.fitted.information, "compare")
    analyses = integrated_alike(given, by_laplace)
    rows = []
    for at, analysis in enumerate(analyses):
        pair = sorted(analyses[max(at - 1, 0) : at + 1], key=lambda fit: fit.fitted.rank)
        tested = _nested_test(pair[0], pair[1], test) if at else None
        measures = statistics.loglik, statistics.deviance, statistics.aic, statistics.bic
        row = {"n_coef": analysis.fitted.rank, **{f.__name__: f(analysis) for f in measures}}
        results = (tested or JointTest(np.nan, np.nan, np.nan))._asdict()
        rows.append({**row, "nested": tested is not None, **results})
        if any(fit.recipe.random for fit in analyses):
            rows[-1]["boundary"] = tested is not None and _drops_a_variance(*pair)
    formulas = [analysis.specification.formula.text for analysis in analyses]
    table = pd.DataFrame(rows, pd.Index(formulas, name="model"))
    if any(refitted := [new is not old for new, old in zip(analyses, given, strict=True)]):
        return table.assign(refitted=refitted).rename_axis(columns="by Laplace's approximation")
    return table


def _drops_a_variance(smaller: Analysis, larger: Analysis) -> bool:
    return len(random_columns(smaller.recipe)) < len(random_columns(larger.recipe))


def _nested_test(smaller: Analysis, larger: Analysis, test: str | None) -> JointTest | None:
    """Test the smaller model against the larger, or return None if it is not a special case."""
    match = check_same_rows(larger.sample, smaller.sample)
    small, large = smaller.specification, larger.specification
    if len({(s.model, s.link.name, s.estimator.penalty) for s in (small, large)}) > 1:
        return None
    test, pairs = chosen_test(larger, test), match.paired_rows(larger.sample, smaller.sample)
    if not contains_effects(larger.recipe, smaller.recipe, pairs):
        return None
    if not require(larger.fitted.likelihood, "Comparing fits").contains(smaller.fitted, pairs):
        return None
    if not set(small.roles.cluster) <= set(large.roles.cluster) or (
        larger.trusts_likelihood and not smaller.trusts_likelihood
    ):
        remedy = "Give both the same cluster= and vcov=."
        if larger.recipe.random:
            remedy = "Beside random effects, fit the smaller without cluster= or vcov=."
        raise StatlrError(
            "The test uses the larger fit's standard errors, which do not allow for all that the "
            f"smaller fit's do. {remedy}"
        )
    names, kept = larger.recipe.design.names, set(smaller.recipe.design.names)
    df = larger.fitted.rank - smaller.fitted.rank
    offsets = {(s.formula.offsets, s.roles.offset) for s in (small, large)}
    varies_alike = variance_parameters(smaller) == variance_parameters(larger)
    if not varies_alike and test != "lr":
        raise StatlrError(
            "Wald and score tests are not available for fits whose random effects differ; use "
            "test='lr'."
        )
    if varies_alike and kept <= set(names) and len(offsets) == 1:
        dropped = [at for at, name in enumerate(names) if name not in kept]
        result = columns_test(larger, dropped, test)
        if result.df == df:
            return result
    if test != "lr" or large.estimator.penalty:
        raise StatlrError(
            "These fits are nested, but the smaller is not the larger less some terms, so only a "
            "plain likelihood ratio can compare them. State the hypothesis with test()."
        )
    for analysis in (smaller, larger):
        analysis.check_likelihood("A likelihood-ratio test")
    referred = JointTest.at_boundary if _drops_a_variance(smaller, larger) else JointTest.of
    return referred(max(2 * (larger.fitted.loglik - smaller.fitted.loglik), 0.0), df)
