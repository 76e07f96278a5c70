"""Tests that an ordinal model's slopes are the same at every cut point."""

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import CutPoints, require
from statlr.errors import StatlrError, check_choice
from statlr.inference.distributions import JointTest
from statlr.matrix.linalg import inverse

_PURPOSE = "A test of proportional odds"
ALL_TERMS = "all terms"
_MOST_OUTCOMES = 20
# The variance of a standardised slope, beyond which its fit is all but separated.
_UNDETERMINED = 1e6


def proportional_odds(analysis: Analysis, test: str) -> pd.DataFrame:
    check_choice("test", test, ("brant", "lr"))
    cut_points, design = require(analysis.fitted.cut_points, _PURPOSE), analysis.recipe.design
    analysis.check_likelihood(_PURPOSE)
    if not 3 <= len(analysis.recipe.response.labels) <= _MOST_OUTCOMES:
        raise StatlrError(f"{_PURPOSE} needs 3 to {_MOST_OUTCOMES} outcome values.")
    tied = {
        term.label: list(columns)
        for term, columns in zip(design.terms, design.term_columns, strict=True)
        if term.factors and columns[0] not in cut_points.freed
    }
    if not tied:
        raise StatlrError("No term of this model is assumed proportional.")
    groups = {ALL_TERMS: [column for columns in tied.values() for column in columns], **tied}

    def by_freeing(columns: list[int]) -> JointTest:
        fitted, freer = analysis.fitted, cut_points.freeing(columns)
        return JointTest.of(max(2 * (freer.loglik - fitted.loglik), 0), freer.rank - fitted.rank)

    if test == "brant":
        results = _by_brant(analysis, cut_points, list(groups.values()))
    else:
        results = analysis.sample.each_refit(by_freeing, list(groups.values()), "Proportional odds")
    heading = "Brant" if test == "brant" else "likelihood ratio"
    columns = pd.Index(JointTest._fields, name=heading)
    return pd.DataFrame(results, pd.Index(list(groups), name="term"), columns)


def _by_brant(
    analysis: Analysis, cut_points: CutPoints, groups: list[list[int]]
) -> list[JointTest]:
    """Fit a binary model at each cut point, and test that their slopes agree (Brant, 1990)."""
    if analysis.specification.link.name != "logit":
        raise StatlrError("Brant's test is not available under this link; use test='lr'.")
    rows, basis = analysis.sample.whole("Brant's test").rows, analysis.fitted.basis
    cuts = len(analysis.recipe.response.labels) - 1
    fits = [cut_points.dichotomised(rows, cut) for cut in range(cuts)]
    variances = (require(fit.information, _PURPOSE).model_covariance.matrix for fit in fits)
    if any(fit.is_separated for fit in fits) or max(map(np.max, variances)) > _UNDETERMINED:
        raise StatlrError(
            "Brant's test is undefined: the data are separated at a cut point, or nearly. Use test='lr'."
        )
    working = basis.apply(rows.matrix)
    functionals = np.asarray(basis.to_design @ np.eye(len(basis.columns)))[basis.columns]
    coefficients = np.nan_to_num([fit.parameters.values for fit in fits])
    thetas = np.linalg.solve(functionals, coefficients.T).T
    above = [fit.predict(rows).probabilities()[1] for fit in fits]
    weights, width = rows.each_weight, len(basis.columns)
    breads = [inverse(working.gram(weights * p * (1 - p))) for p in above]
    variance = np.zeros((cuts, width, cuts, width))
    for low in range(cuts):
        for high in range(low, cuts):
            # Separate fits can cross. Ordering each row's two keeps this a true covariance.
            smaller, larger = np.sort([above[low], above[high]], axis=0)
            meat = working.gram(weights * smaller * (1 - larger)).entries
            variance[low, :, high] = breads[low] @ meat @ breads[high]
            variance[high, :, low] = variance[low, :, high].T
    differences, spread = np.diff(thetas, axis=0), np.diff(np.diff(variance, axis=0), axis=2)

    def agreement(columns: list[int]) -> JointTest:
        axes = np.linalg.qr(functionals[np.isin(basis.columns, columns)].T)[0]
        gaps = (differences @ axes).ravel()
        matrix = np.einsum("ia,kilj,jb->kalb", axes, spread, axes, optimize=True)
        matrix = matrix.reshape(len(gaps), len(gaps))
        return JointTest.of(float(gaps @ inverse(matrix) @ gaps), len(gaps))

    return list(map(agreement, groups))
