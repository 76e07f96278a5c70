"""Tests that terms can go, by likelihood ratio, Wald or score."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import require
from statlr.analysis.variance import Gradients
from statlr.arrays import Array
from statlr.errors import check_choice
from statlr.inference.distributions import JointTest
from statlr.inference.estimates import Estimates

_NAMES = {"lr": "likelihood ratio", "wald": "Wald", "score": "score"}


def chosen_test(analysis: Analysis, test: str | None) -> str:
    """Return the test asked for, or the default: the likelihood ratio where it is valid."""
    check_choice("test", test, (None, *_NAMES))
    require(analysis.fitted.information, "A test")
    return test or ("lr" if analysis.trusts_likelihood else "wald")


def name_of(analysis: Analysis, test: str) -> str:
    if test == "lr" and analysis.specification.estimator.penalty:
        return "penalised likelihood ratio"
    return "Wald F" if test == "wald" and analysis.variance.record.df < np.inf else _NAMES[test]


def likelihood_test(analysis: Analysis, test: str, gradients: Array, values: Array) -> JointTest:
    """Test, by likelihood ratio or score, that independent linear functions equal `values`."""
    likelihood = analysis.likelihood("A likelihood-ratio or score test")
    statistic = likelihood.ratio_statistic if test == "lr" else likelihood.score_statistic
    return JointTest.of(statistic(gradients, values), len(gradients))


def _needless(analysis: Analysis, columns: Collection[int]) -> Estimates:
    """Return independent quantities that are all zero if these columns of the design can go."""
    values, gradients = analysis.fitted.parameters.without(columns)
    return Estimates(pd.RangeIndex(len(values)), values, Gradients(gradients), analysis.variance)


def columns_test(analysis: Analysis, columns: Collection[int], test: str) -> JointTest:
    """Test that some columns of the design are not needed."""
    estimates = _needless(analysis, columns)
    if test == "wald":
        return estimates.test()
    zeros = np.zeros(len(estimates.values))
    return likelihood_test(analysis, test, estimates.jacobian.gradients, zeros)


def anova(analysis: Analysis, kind: int, test: str | None) -> pd.DataFrame:
    check_choice("type", kind, (1, 2, 3))
    test, design = chosen_test(analysis, test), analysis.recipe.design
    numbers = [at for at, term in enumerate(design.terms) if term.factors]

    def left_out(number: int) -> frozenset[int]:
        """Return the columns that neither model has when this term is tested."""
        factors = set(design.terms[number].factors)
        absent = {
            1: [other for other in numbers if other > number],
            2: [other for other in numbers if factors < set(design.terms[other].factors)],
            3: [],
        }[kind]
        return frozenset(column for other in absent for column in design.term_columns[other])

    def by_refit(number: int) -> JointTest:
        return columns_test(analysis.without(left_out(number)), design.term_columns[number], test)

    def by_wald(number: int) -> JointTest:
        """As car does: what the term adds to the statistic of the absent ones, in the full fit."""
        others = _needless(analysis, absent := left_out(number))
        both = _needless(analysis, absent.union(design.term_columns[number]))
        added, df = both.chi_squared() - others.chi_squared(), len(both.values) - len(others.values)
        return JointTest.of(added, df, analysis.variance.record.df)

    if test == "wald":
        results = list(map(by_wald, numbers))
    else:
        results = analysis.sample.each_refit(by_refit, numbers, "anova")
    index = pd.Index([design.terms[number].label for number in numbers], name="term")
    return tests_table(analysis, results, index, test, f"type {kind}, ")


def tests_table(
    analysis: Analysis, results: Sequence[JointTest], index: Any, test: str, kind: str = ""
) -> pd.DataFrame:
    columns = pd.Index(JointTest._fields, name=kind + name_of(analysis, test))
    table = pd.DataFrame(results, index, columns)
    table.attrs["test"] = test
    return table
