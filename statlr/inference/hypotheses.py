"""Tests of linear hypotheses about the coefficients, by likelihood ratio, Wald or score."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from statlr.arrays import Array
from statlr.errors import StatlrError, check_choice
from statlr.estimators.analysis import Analysis
from statlr.formula.parser import linear_constraints
from statlr.inference.coefficients import function_columns
from statlr.inference.covariance import (
    check_has_errors,
    covariance,
    covariance_of,
    is_unreplicated,
    lost_to_rounding,
)
from statlr.inference.refits import refit_each
from statlr.inference.restricted_fits import constrained_maximum, score_statistic
from statlr.inference.wald import chi_squared_p

_NAMES = {"lr": "likelihood ratio", "wald": "Wald", "score": "score"}


class Tested(NamedTuple):
    df: int
    statistic: float
    p_value: float


def chosen_test(analysis: Analysis, test: str | None) -> str:
    """Return the test asked for, or the default: the likelihood ratio where it is valid."""
    check_choice("test", test, (None, *_NAMES))
    check_has_errors(analysis, "A test")
    return test or ("lr" if analysis.specification.likelihood_is_valid else "wald")


def name_of(analysis: Analysis, test: str) -> str:
    if test == "lr" and analysis.specification.is_firth:
        return "penalised likelihood ratio"
    return "Wald F" if test == "wald" and covariance(analysis).df < np.inf else _NAMES[test]


def chi_squared(
    analysis: Analysis, functionals: Array, test: str, values: Array | None = None
) -> float:
    """Return the statistic for the hypothesis that independent functions of `theta` equal `values`."""
    values = np.zeros(len(functionals)) if values is None else values
    if test == "wald":
        return _wald(analysis, functionals, values)
    if test == "score" and analysis.specification.is_firth:
        raise StatlrError("A Firth fit has no score test; use test='lr' or test='wald'.")
    theta, fall = constrained_maximum(analysis, functionals, values)
    if test == "lr":
        return fall
    return score_statistic(analysis, theta)


def _wald(analysis: Analysis, functionals: Array, values: Array) -> float:
    """NaN if the hypothesis involves an infinite coefficient, or more than the clusters can test."""
    estimate = analysis.estimate
    if not np.isfinite(estimate.value_of(functionals)).all():
        return np.nan
    if (
        lost_to_rounding(analysis, functionals).any()
        or len(functionals) >= covariance(analysis).clusters
    ):
        return np.nan
    axes, triangle = np.linalg.qr(functionals.T)
    departure = axes.T @ estimate.theta - np.linalg.solve(triangle.T, values)
    variance = covariance_of(analysis, axes.T)
    spread = np.sqrt(np.abs(variance.diagonal()))
    eigenvalues, vectors = np.linalg.eigh(variance / np.maximum(np.outer(spread, spread), 1e-300))
    if (eigenvalues < 1e-12).any():
        return np.nan
    principal = axes / spread @ vectors
    by_model = (estimate.inverse_information @ principal * principal).sum(axis=0)
    if is_unreplicated(analysis, eigenvalues, lambda: by_model).any():
        return np.nan
    return float(((departure / spread @ vectors) ** 2 / eigenvalues).sum())


def referred(analysis: Analysis, test: str, statistic: float, df: int) -> Tested:
    """Refer a statistic to chi-squared or, where the covariance has its own df, to F."""
    if not df or np.isnan(statistic):
        return Tested(df, np.nan if df else 0.0, np.nan)
    residual_df = covariance(analysis).df if test == "wald" else np.inf
    shown = statistic if residual_df == np.inf else statistic / df
    return Tested(df, shown, chi_squared_p(statistic, df, residual_df))


def without_columns(analysis: Analysis, columns: Collection[int]) -> Array:
    """Return independent functions of `theta` that are zero when these design columns can go.

    An aliased column that stays may take over from one that goes, and then costs no constraint.
    """
    coordinates = analysis.estimate.coordinates
    basis, column = coordinates.basis, coordinates.design_column
    going = np.isin(column, list(columns)) & ~coordinates.aliased
    stand_ins = basis.relations_in_design[[own not in columns for own in basis.aliased]]
    if not len(stand_ins):
        return np.asarray(coordinates.functionals[going])
    pattern, blocks = coordinates.full.layout.pattern, [np.zeros((0, analysis.estimate.rank))]
    for own in np.unique(pattern[going]):
        slots = going & (pattern == own)
        scale = basis.scale[column[slots]]
        free = scipy.linalg.null_space(stand_ins[:, column[slots]] * scale, rcond=1e-8).T
        blocks.append(free * scale @ coordinates.functionals[slots])
    return np.vstack(blocks)


def columns_test(analysis: Analysis, columns: Collection[int], test: str) -> Tested:
    """Test that some design columns are not needed."""
    functionals = without_columns(analysis, columns)
    return referred(analysis, test, chi_squared(analysis, functionals, test), len(functionals))


def anova(analysis: Analysis, kind: int, test: str | None) -> pd.DataFrame:
    check_choice("type", kind, (1, 2, 3))
    test, design = chosen_test(analysis, test), analysis.recipe.design
    numbers = [at for at, term in enumerate(design.terms) if term.factors]

    def left_out(number: int) -> frozenset[int]:
        """Return the columns that neither model has when this term is tested."""
        own = set(design.terms[number].factors)
        absent = {
            1: [other for other in numbers if other > number],
            2: [other for other in numbers if own < set(design.terms[other].factors)],
            3: [],
        }[kind]
        return frozenset(column for other in absent for column in design.term_columns[other])

    def tested(number: int) -> Tested:
        absent, own = left_out(number), design.term_columns[number]
        if test != "wald":
            return columns_test(analysis.without(absent), own, test)
        # As car does: what the term adds to the Wald statistic of the absent ones, in the full fit.
        both, others = (
            without_columns(analysis, columns) for columns in (absent.union(own), absent)
        )
        statistic = chi_squared(analysis, both, test) - chi_squared(analysis, others, test)
        return referred(analysis, test, statistic, len(both) - len(others))

    results = (
        list(map(tested, numbers))
        if test == "wald"
        else refit_each(analysis, tested, numbers, "anova")
    )
    index = pd.Index([design.terms[number].label for number in numbers], name="term")
    return _table(results, index, f"type {kind}, {name_of(analysis, test)}", test)


def _table(results: Sequence[Tested], index: Any, heading: str, test: str) -> pd.DataFrame:
    table = pd.DataFrame(results, index, pd.Index(Tested._fields, name=heading))
    table.attrs["test"] = test
    return table


def linear_test(
    analysis: Analysis, hypotheses: str | Sequence[str], test: str, level: float
) -> pd.DataFrame:
    """Test hypotheses jointly; a single one also gets its estimate, left side less right."""
    test = chosen_test(analysis, test)
    text = hypotheses if isinstance(hypotheses, str) else ", ".join(map(str, hypotheses))
    weights, values = linear_constraints(text, analysis.flat_names)
    coordinates = analysis.estimate.coordinates
    if not coordinates.estimable(weights).all():
        raise StatlrError(f"{text!r} cannot be tested: it depends on an aliased coefficient.")
    unit = weights / np.abs(weights).max(axis=1, keepdims=True)
    rank = int(np.linalg.matrix_rank(unit))
    kept = np.sort(scipy.linalg.qr(unit.T, mode="r", pivoting=True)[1][:rank])
    if not np.allclose(
        weights @ np.linalg.lstsq(weights[kept], values[kept], rcond=None)[0], values
    ):
        raise StatlrError(f"The hypotheses {text!r} contradict each other.")
    statistic = chi_squared(analysis, weights[kept] @ coordinates.functionals, test, values[kept])
    if np.isnan(statistic):
        raise StatlrError(
            f"{text!r} has no Wald test: it involves an infinite or all but undetermined "
            "coefficient, for which use "
            "test='lr', or more than the clusters can test."
        )
    result = referred(analysis, test, statistic, rank)
    table = _table([result], pd.Index([text], name="hypothesis"), name_of(analysis, test), test)
    if len(weights) == 1:
        method = "profile" if test == "lr" else "wald"
        columns = function_columns(analysis, weights, level, method, tested=False)
        if test == "score":
            # Wald's limits could disagree with this p-value.
            columns |= {name: np.full(1, np.nan) for name in ("conf_low", "conf_high")}
        for name in ("estimate", "std_error", "conf_low", "conf_high"):
            table[name] = columns[name] - (name != "std_error") * values
    return table
