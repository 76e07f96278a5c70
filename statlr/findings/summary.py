"""The coefficients and statistics of a fit, for its summary and for a table of several models."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Effect
from statlr.arrays import Array
from statlr.diagnostics.dispersion import Dispersion, dispersion_test
from statlr.effects.baselines import is_ratio
from statlr.effects.odds import check_has_odds
from statlr.inference import coefficients, notes, statistics
from statlr.inference.integration import are_integrated_alike, integration_method
from statlr.inference.intervals import MethodChoice
from statlr.inference.same_rows import data_sets
from statlr.inference.variance_components import estimated_components

SIGNIFICANT = 0.05


class RandomPart(NamedTuple):
    """What takes no refit to say of the random effects. Both are empty if there are none."""

    # Two effects, which are the same for an SD, and the estimate.
    components: list[tuple[Effect, Effect, float]]
    integration: str

    @classmethod
    def of(cls, analysis: Analysis) -> "RandomPart":
        return cls(estimated_components(analysis), integration_method(analysis))


class SummaryFindings(NamedTuple):
    analysis: Analysis
    outcome_statement: str
    rows_statement: str
    tidy: pd.DataFrame
    is_ratio: Array
    glance: dict[str, Any]
    overall_test: str
    dispersion: Dispersion | None
    is_overdispersed: bool
    notes: list[str]
    random: RandomPart


class ModelColumn(NamedTuple):
    """One model of a table that sets several side by side."""

    analysis: Analysis
    outcome_statement: str
    intervals: pd.DataFrame
    is_ratio: Array
    loglik: float
    aic: float
    bic: float
    # Models have the same number if they have the same rows, outcomes and weights.
    data_set: int
    random: RandomPart
    # Whether all the table's models were, so that their likelihoods can be compared.
    integrated_alike: bool


def is_overdispersed(analysis: Analysis) -> bool:
    """Tell whether counts vary more than the fit's standard errors assume."""
    test = dispersion_test(analysis)
    return test is not None and test.p_value < SIGNIFICANT and analysis.trusts_likelihood


def summary_findings(analysis: Analysis, level: float, method: MethodChoice) -> SummaryFindings:
    return SummaryFindings(
        analysis,
        notes.outcome_statement(analysis),
        notes.rows_statement(analysis),
        coefficients.tidy(analysis, level, method),
        is_ratio(analysis),
        statistics.glance(analysis),
        statistics.overall_test(analysis)[0],
        dispersion_test(analysis),
        is_overdispersed(analysis),
        notes.notes(analysis, with_rows=False),
        RandomPart.of(analysis),
    )


def model_columns(analyses: Sequence[Analysis], as_ratios: bool | None) -> list[ModelColumn]:
    columns, numbers = [], data_sets([analysis.sample for analysis in analyses])
    for analysis, number in zip(analyses, numbers, strict=True):
        if as_ratios:
            check_has_odds(analysis)
        outcome = notes.outcome_statement(analysis)
        table = coefficients.intervals(analysis, 0.95, None)
        criteria = statistics.loglik(analysis), statistics.aic(analysis), statistics.bic(analysis)
        random = RandomPart.of(analysis), are_integrated_alike(analyses)
        columns.append(
            ModelColumn(analysis, outcome, table, is_ratio(analysis), *criteria, number, *random)
        )
    return columns
