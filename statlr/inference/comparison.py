"""Several fits to the same rows, side by side."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from statlr.errors import StatlrError
from statlr.estimators.analysis import Analysis
from statlr.inference import statistics
from statlr.inference.covariance import check_has_errors
from statlr.inference.hypotheses import Tested, chosen_test, columns_test, referred
from statlr.inference.matching import Match, check_same_rows
from statlr.inference.restricted_fits import check_likelihood_inference
from statlr.likelihood.model import irregular
from statlr.matrix.linalg import inverse


def compare(analyses: Sequence[Analysis], test: str | None) -> pd.DataFrame:
    if len(analyses) < 2:
        raise StatlrError("compare takes two or more fits.")
    for own in analyses:
        check_has_errors(own, "compare")
    rows = []
    for at, analysis in enumerate(analyses):
        tested = None
        if at:
            smaller, larger = sorted(analyses[at - 1 : at + 1], key=lambda own: own.estimate.rank)
            tested = _nested_test(smaller, larger, check_same_rows(larger, smaller), test)
        rows.append(
            {
                "n_coef": analysis.estimate.rank,
                "loglik": statistics.loglik(analysis),
                "deviance": statistics.deviance(analysis),
                "aic": statistics.aic(analysis),
                "bic": statistics.bic(analysis),
                "nested": tested is not None,
                **(tested._asdict() if tested else dict.fromkeys(Tested._fields, np.nan)),
            }
        )
    return pd.DataFrame(
        rows, pd.Index([own.specification.formula.text for own in analyses], name="model")
    )


def _nested_test(
    smaller: Analysis, larger: Analysis, match: Match, test: str | None
) -> Tested | None:
    """Test the smaller model against the larger, or return None if it is not a special case."""
    small, large = smaller.specification, larger.specification
    if (small.model, small.link, small.penalty) != (large.model, large.link, large.penalty):
        return None
    test = chosen_test(larger, test)
    names, kept = larger.recipe.design.names, set(smaller.recipe.design.names)
    in_memory = all(own.rows_for().samples.in_memory for own in (smaller, larger))
    if not _spans(larger, smaller, match) if in_memory else match.edited:
        return None
    if not set(small.roles.cluster) <= set(large.roles.cluster) or (
        large.likelihood_is_valid and not small.likelihood_is_valid
    ):
        raise StatlrError(
            "The test uses the larger fit's standard errors, which do not allow for all that the "
            "smaller fit's do. Give both the same cluster= and vcov=."
        )
    same_offsets = (small.formula.offsets, small.roles.offset) == (
        large.formula.offsets,
        large.roles.offset,
    )
    same_layout = (
        smaller.estimate.model.layout.patterns.shape == larger.estimate.model.layout.patterns.shape
    )
    if kept <= set(names) and same_offsets and same_layout:
        result = columns_test(
            larger, [at for at, name in enumerate(names) if name not in kept], test
        )
        if result.df == larger.estimate.rank - smaller.estimate.rank:
            return result
    if not in_memory:
        return None
    if test != "lr" or large.is_firth:
        raise StatlrError(
            "These fits are nested, but the smaller is not the larger less some terms, so only a "
            "plain likelihood ratio can compare them. State the hypothesis with test()."
        )
    for own in (smaller, larger):
        check_likelihood_inference(own, "A likelihood-ratio test")
    fall = max(2 * (larger.estimate.loglik - smaller.estimate.loglik), 0.0)
    return referred(larger, test, fall, larger.estimate.rank - smaller.estimate.rank)


def _spans(larger: Analysis, smaller: Analysis, match: Match) -> bool:
    """Tell whether the larger model can reproduce an arbitrary predictor of the smaller."""
    one, other = (own.rows_for().samples.whole("Comparing fits") for own in (larger, smaller))
    big = larger.estimate.working_rows(one.rows)
    small = smaller.estimate.working_rows(match.in_order_of(one, other).rows)
    model = larger.estimate.model.with_direction(None)
    target = smaller.estimate.model.with_direction(None).linear_predictors(
        small, irregular(smaller.estimate.rank)
    )
    if big.offset is not None:
        target -= model.offset_sign * big.offset
    target = model.identified(big, target)
    # Least squares for each predictor, projected on the coefficients that the larger model has.
    expanded = big.matrix.transposed_times(target) @ inverse(big.matrix.gram())
    residual = target - model.identified(
        big, big.matrix.times(model.layout.expand(model.layout.extract(expanded)))
    )
    return bool(np.abs(residual).max() <= 1e-6 * (1 + np.abs(target).max()))
