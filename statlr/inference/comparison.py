"""Several fits to the same rows, side by side."""

import zlib
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.design.sample import Sample
from statlr.errors import StatlrError
from statlr.estimation.analysis import Analysis
from statlr.inference import statistics
from statlr.inference.covariance import check_has_errors
from statlr.inference.hypotheses import Tested, chosen_test, columns_test, referred
from statlr.inference.profile import check_likelihood_inference
from statlr.likelihood.model import irregular
from statlr.linalg import inverse


def compare(analyses: Sequence[Analysis], test: str | None) -> pd.DataFrame:
    if len(analyses) < 2:
        raise StatlrError("compare takes two or more fits.")
    for own in analyses:
        check_has_errors(own, "compare")
    for other in analyses[1:]:
        check_same_rows(analyses[0], other)
    rows = []
    for at, analysis in enumerate(analyses):
        pair = sorted(analyses[max(at - 1, 0) : at + 1], key=lambda own: own.estimate.rank)
        tested = _nested_test(pair[0], pair[1], test) if at else None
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


def check_same_rows(first: Analysis, second: Analysis) -> None:
    """Refuse fits whose outcomes, weights or rows differ."""
    one, other = (
        own.rows_for("Comparing fits").samples.total(
            partial(_fingerprints, own.recipe.response.is_counts)
        )
        for own in (first, second)
    )
    same = len(one) == len(other) and first.totals == second.totals
    for left, right in zip(one, other, strict=False):
        shared = [
            left[key] == right[key] for key in left.keys() & right.keys() if key[0] == "column"
        ]
        same_places = left["index",] == right["index",] or all(shared)
        same = same and same_places and left["outcome",] == right["outcome",]
    if not same or first.recipe.roles.strata != second.recipe.roles.strata:
        raise StatlrError(
            f"These fits use different rows, outcomes or weights ({first.totals.observations:,} and "
            f"{second.totals.observations:,} observations), so they cannot be compared. Fit the "
            "larger model first and reach the smaller with update(), which keeps its rows."
        )


def _fingerprints(is_counts: bool, sample: Sample) -> list[dict[tuple[str, ...], int]]:
    def digest(*arrays: Array) -> int:
        hashes = [pd.util.hash_array(np.asarray(values), categorize=False) for values in arrays]
        return zlib.crc32(np.concatenate(hashes).data)

    rows = sample.rows
    # Codes in order of appearance are the same whichever outcome is the event or the reference.
    outcome = rows.y if is_counts else pd.factorize(rows.y)[0]
    return [
        {
            ("outcome",): digest(outcome, rows.each_weight),
            ("index",): digest(pd.util.hash_pandas_object(sample.table.index).to_numpy()),
            **{
                ("column", name): digest(column.values)
                for name, column in sample.table.columns.items()
            },
        }
    ]


def _nested_test(smaller: Analysis, larger: Analysis, test: str | None) -> Tested | None:
    """Test the smaller model against the larger, or return None if it is not a special case."""
    small, large = smaller.specification, larger.specification
    if (small.model, small.link, small.penalty) != (large.model, large.link, large.penalty):
        return None
    test = chosen_test(larger, test)
    names, kept = larger.recipe.design.names, set(smaller.recipe.design.names)
    in_memory = larger.rows_for().samples.in_memory
    if in_memory and not _spans(larger, smaller):
        return None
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


def _spans(larger: Analysis, smaller: Analysis) -> bool:
    """Tell whether the larger model can reproduce an arbitrary predictor of the smaller."""
    big, small = (
        own.working_rows("Comparing fits").whole("Comparing fits") for own in (larger, smaller)
    )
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
