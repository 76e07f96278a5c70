"""How well a fit predicts: as `evaluate` prints it, and corrected for optimism in a report."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.errors import StatlrError
from statlr.findings.description import FEWEST_TO_SUMMARISE
from statlr.findings.plan import ReportPlan
from statlr.findings.plots import MOST_OUTCOMES_DRAWN, calibration_curves, roc_curves
from statlr.model_frame.response import Response
from statlr.sampling.units import Sampling, outermost
from statlr.validation.cases import cases_of
from statlr.validation.held_out import Declared, rows_to_test
from statlr.validation.performance import Performance
from statlr.validation.resampling import METRICS, validate

_REPLICATES, _FEWEST_REPLICATES, _MOST_CURVES = 200, 5, 4
# Rows times coefficients, over all resamples.
_BOOTSTRAP_WORK = 4e7
# The refits that one stepwise search, or one choice of a penalty, is worth.
_SEARCH_REFITS = 40
MEASURES = (
    *("accuracy", "precision", "recall", "specificity", "f1", "auc", "average_precision"),
    *("log_loss", "brier", "calibration_intercept", "calibration_slope"),
)


class EvaluationFindings(NamedTuple):
    response: Response
    sampling: Sampling
    observations: int
    dropped: int
    on_training_rows: bool
    threshold: float
    confusion: pd.DataFrame
    # The `MEASURES`, and the ends of the AUC's interval as "low" and "high".
    measures: dict[str, float]
    # The choice of `random=`, if the fit has random effects.
    random: str | None = None


class CorrectedPerformance(NamedTuple):
    # As `validate` returns it; with no replicates, its "apparent" column alone.
    table: pd.DataFrame
    replicates: int
    repeats_a_search: bool
    # On the fitted rows, for each outcome. There are no curves if the outcomes are many.
    roc: dict[Any, tuple[pd.DataFrame, float]]
    calibration: dict[Any, pd.DataFrame]


def corrected_performance(plan: ReportPlan) -> CorrectedPerformance | None:
    analysis, response = plan.analysis, plan.analysis.recipe.response
    if not analysis.recipe.design.variables:
        return None
    if (outcomes := len(response.labels)) > MOST_OUTCOMES_DRAWN:
        raise StatlrError(f"the outcome has {outcomes:,} values.")
    if response.fractional:
        raise StatlrError("measures of prediction are not available for shares.")
    if not analysis.fitted.converged:
        raise StatlrError("the fit has not converged.")
    analysis.sample.whole("Validation")
    plan.check_averaging(2, "evaluate")
    repeats_a_search = analysis.stepped is not None or analysis.specification.estimator.is_tuned
    # With random effects, the apparent measures stand alone where no resample can be drawn.
    if analysis.recipe.random:
        replicates = plan.attempt("The optimism is", _mixed_replicates, plan, repeats_a_search) or 0
    else:
        work = max(analysis.sample.accounting.used * (analysis.fitted.rank + 5 * outcomes), 4e4)
        affordable = _BOOTSTRAP_WORK / (_SEARCH_REFITS * work if repeats_a_search else work)
        replicates = int(np.clip(affordable, _FEWEST_REPLICATES, _REPLICATES))
    frames, sampling, _ = rows_to_test(analysis, None, Declared())
    apparent = Performance(cases_of(analysis, frames, False), response, sampling=sampling)
    if replicates:
        table = validate(analysis, "bootstrap", replicates, None, True, None, None, 0)
    else:
        table = pd.DataFrame({"apparent": {name: getattr(apparent, name) for name in METRICS}})
    if 0 < replicates < _REPLICATES:
        plan.omissions.append(
            f"{replicates} resamples were drawn for the optimism, not {_REPLICATES}, to save time."
        )
    if outcomes > _MOST_CURVES:
        plan.omissions.append(
            f"ROC and calibration curves are not drawn for more than {_MOST_CURVES} outcomes."
        )
        return CorrectedPerformance(table, replicates, repeats_a_search, {}, {})
    groups = int(np.clip(analysis.sample.totals.observations // FEWEST_TO_SUMMARISE, 2, 10))
    curves = roc_curves(apparent), calibration_curves(apparent, groups)
    return CorrectedPerformance(table, replicates, repeats_a_search, *curves)


def _mixed_replicates(plan: ReportPlan, repeats_a_search: bool) -> int:
    if outermost(plan.analysis.sample.whole("Validation").rows) is None:
        raise StatlrError(
            "crossed groups cannot all be resampled whole; see the fit's validate(groups=)."
        )
    refits = _SEARCH_REFITS if repeats_a_search else 1
    affordable = 1 / (refits / plan.affordable_refits + 1 / plan.affordable_passes)
    if 2 * affordable < _FEWEST_REPLICATES:
        raise StatlrError("refits to resamples would take long; see the fit's validate().")
    return int(np.clip(affordable, _FEWEST_REPLICATES, _REPLICATES))
