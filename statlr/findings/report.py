"""All that a full report says of a fit."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array
from statlr.errors import StatlrWarning
from statlr.findings.checks import model_checks
from statlr.findings.description import Description, describe
from statlr.findings.effects import Associations, RiskEffects, associations, risk_effects
from statlr.findings.performance import CorrectedPerformance, corrected_performance
from statlr.findings.plan import ReportPlan
from statlr.findings.plots import EffectCurves, report_curves
from statlr.findings.summary import RandomPart, is_overdispersed
from statlr.findings.variation import GroupVariation, group_variation
from statlr.inference.notes import notes
from statlr.inference.statistics import outcome_counts
from statlr.model_frame.request import NOT_IN_EARLIER_FIT
from statlr.progress import with_progress

_SECTIONS: dict[str, Callable[[ReportPlan], Any]] = {
    "The description of the sample is": describe,
    "The table of estimates is": associations,
    "The table of risks is": risk_effects,
    "An effect plot is": report_curves,
    "The section on variation between groups is": group_variation,
    "The section on prediction is": corrected_performance,
    "The section of checks is": model_checks,
}


@dataclass(frozen=True)
class ReportFindings:
    analysis: Analysis
    # The results of `_SECTIONS`, in order. One is None if it is refused or does not apply.
    description: Description | None
    associations: Associations | None
    risks: RiskEffects | None
    curves: list[EffectCurves] | None
    variation: GroupVariation | None
    performance: CorrectedPerformance | None
    checks: dict[str, Any] | None
    _: KW_ONLY
    outcome_counts: Array
    notes: list[str]
    random: RandomPart
    is_overdispersed: bool
    # The labels of the listed variables that an offset reads too.
    in_offset: list[str]
    # Whether a refit left out rows that its own formula could have used.
    keeps_earlier_rows: bool
    uses_profiles: bool
    omissions: list[str]


def report_findings(
    analysis: Analysis, units: Mapping[str, Any], label_of: Callable[[str], str]
) -> ReportFindings:
    """Compute a report. `label_of` names a column in the record of what was left out."""
    plan, recipe = ReportPlan(analysis, units, label_of), analysis.recipe
    accounting = analysis.sample.accounting
    required = set(replace(analysis.sample.data_for().request, inherited=()).required)
    lost_elsewhere = NOT_IN_EARLIER_FIT in accounting.excluded or {*accounting.missing} - required
    sections = with_progress(_SECTIONS.items(), "Report")
    # What the warnings would say, the tables show in place.
    with warnings.catch_warnings(action="ignore", category=StatlrWarning):
        return ReportFindings(
            analysis,
            *(plan.attempt(subject, compute, plan) for subject, compute in sections),
            outcome_counts=outcome_counts(analysis),
            notes=notes(analysis, with_rows=False),
            random=RandomPart.of(analysis),
            is_overdispersed=is_overdispersed(analysis),
            in_offset=[label_of(v.name) for v in plan.variables if v.name in recipe.offset_columns],
            keeps_earlier_rows=bool(lost_elsewhere),
            uses_profiles=plan.uses_profiles,
            omissions=list(dict.fromkeys(plan.omissions)),
        )
