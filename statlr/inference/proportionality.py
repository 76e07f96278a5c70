"""Tests that an ordinal model's slopes are the same at every cut point."""

from dataclasses import replace

import numpy as np
import pandas as pd

from statlr.errors import StatlrError, check_choice
from statlr.estimators.analysis import Analysis
from statlr.estimators.problem import Problem
from statlr.estimators.solve import solve
from statlr.families.binomial import Logistic
from statlr.inference.hypotheses import Tested, referred
from statlr.inference.refits import refit_each
from statlr.inference.restricted_fits import check_likelihood_inference
from statlr.likelihood.model import Model
from statlr.likelihood.ordinal import OrdinalModel
from statlr.matrix.linalg import inverse
from statlr.model_frame.rows import Rows

ALL_TERMS = "all terms"
_MOST_OUTCOMES = 20
# The variance of a standardised slope, beyond which its fit is all but separated.
_UNDETERMINED = 1e6


def proportional_odds(analysis: Analysis, test: str) -> pd.DataFrame:
    check_choice("test", test, ("brant", "lr"))
    model, design = analysis.estimate.coordinates.full, analysis.recipe.design
    if not isinstance(model, OrdinalModel):
        raise StatlrError("Only an ordinal model assumes proportional odds.")
    check_likelihood_inference(analysis, "A test of proportional odds")
    if not 3 <= model.family.outcomes <= _MOST_OUTCOMES:
        raise StatlrError(
            f"A test of proportional odds needs 3 to {_MOST_OUTCOMES} outcome values."
        )
    tied = {
        term.label: list(columns)
        for term, columns in zip(design.terms, design.term_columns, strict=True)
        if term.factors and columns[0] not in model.freed
    }
    if not tied:
        raise StatlrError("No term of this model is assumed proportional.")
    groups = {ALL_TERMS: [column for columns in tied.values() for column in columns], **tied}
    results = (_by_brant if test == "brant" else _by_refitting)(
        analysis, model, list(groups.values())
    )
    heading = "Brant" if test == "brant" else "likelihood ratio"
    return pd.DataFrame(
        results, pd.Index(list(groups), name="term"), pd.Index(Tested._fields, name=heading)
    )


def _by_refitting(analysis: Analysis, model: OrdinalModel, groups: list[list[int]]) -> list[Tested]:
    problem, estimate = analysis.rows_for("A test of proportional odds").problem, analysis.estimate

    def freeing(columns: list[int]) -> Tested:
        freer = solve(replace(problem, model=replace(model, freed=model.freed.union(columns))))
        return referred(
            analysis, "lr", max(2 * (freer.loglik - estimate.loglik), 0), freer.rank - estimate.rank
        )

    return refit_each(analysis, freeing, groups, "Proportional odds")


def _by_brant(analysis: Analysis, model: OrdinalModel, groups: list[list[int]]) -> list[Tested]:
    """Fit a binary model at each cut point, and test that their slopes agree (Brant, 1990)."""
    if analysis.specification.link != "logit":
        raise StatlrError("Brant's test is for the logit link; use test='lr'.")
    rows = analysis.rows_for("Brant's test").samples.whole("Brant's test").rows
    cuts, basis = model.family.predictors, analysis.estimate.coordinates.basis
    binary = Model(Logistic(), basis.columns)
    fits = [
        solve(Problem.of(binary, replace(rows, y=(rows.y > k).view(np.int8)), True))
        for k in range(cuts)
    ]
    if any(fit.separation or fit.inverse_information.max() > _UNDETERMINED for fit in fits):
        raise StatlrError(
            "Brant's test is undefined: the data are separated at a cut point, or nearly. Use test='lr'."
        )
    working: Rows = rows.with_matrix(basis.apply(rows.matrix))
    functionals = np.asarray(basis.to_design @ np.eye(len(basis.columns)))[basis.columns]
    thetas = np.linalg.solve(functionals, np.nan_to_num([fit.coefficients for fit in fits]).T).T
    above = [binary.probabilities(working, theta)[1] for theta in thetas]
    weights, width = rows.each_weight, len(basis.columns)
    breads = [inverse(working.matrix.gram(weights * p * (1 - p))) for p in above]
    variance = np.zeros((cuts, width, cuts, width))
    for low in range(cuts):
        for high in range(low, cuts):
            # Separate fits can cross. Ordering each row's two keeps this a true covariance.
            smaller, larger = np.sort([above[low], above[high]], axis=0)
            meat = working.matrix.gram(weights * smaller * (1 - larger))
            variance[low, :, high] = breads[low] @ meat @ breads[high]
            variance[high, :, low] = variance[low, :, high].T
    differences, spread = np.diff(thetas, axis=0), np.diff(np.diff(variance, axis=0), axis=2)

    def agreement(columns: list[int]) -> Tested:
        axes = np.linalg.qr(functionals[np.isin(basis.columns, columns)].T)[0]
        gaps = (differences @ axes).ravel()
        matrix = np.einsum("ia,kilj,jb->kalb", axes, spread, axes, optimize=True)
        matrix = matrix.reshape(len(gaps), len(gaps))
        return referred(analysis, "wald", float(gaps @ inverse(matrix) @ gaps), len(gaps))

    return list(map(agreement, groups))
