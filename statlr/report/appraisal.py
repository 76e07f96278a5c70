"""The report's account of how well the model predicts."""

from collections.abc import Iterator

import numpy as np

from statlr.errors import StatlrError
from statlr.report.document import Block, Picture, Row, Table
from statlr.report.numbers import decimals_for, for_print
from statlr.report.plots import predictions
from statlr.report.sample import FEWEST_TO_SUMMARISE
from statlr.report.subject import MOST_OUTCOMES, Subject
from statlr.validation.cases import cases_of
from statlr.validation.held_out import Declared, rows_to_test
from statlr.validation.performance import Performance
from statlr.validation.resampling import validate

_METRICS = {
    "auc": "Area under the ROC curve",
    "brier": "Brier score",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
}
_REPLICATES, _FEWEST_REPLICATES, _MOST_CURVES = 200, 5, 4
# Rows times coefficients, over all resamples.
_BOOTSTRAP_WORK = 4e7


def performance(subject: Subject) -> Iterator[Block]:
    analysis = subject.analysis
    outcomes = len(analysis.recipe.response.labels)
    if not analysis.recipe.design.variables:
        return
    if outcomes > 5 * MOST_OUTCOMES:
        raise StatlrError(f"the outcome has {outcomes:,} values.")
    if analysis.recipe.response.fractional:
        raise StatlrError("shares have no events to rank.")
    if not analysis.fitted.converged:
        raise StatlrError("the fit has not converged.")
    repeats_a_search = analysis.stepped is not None or analysis.specification.estimator.is_tuned
    work = max(analysis.sample.accounting.used * (analysis.fitted.rank + 5 * outcomes), 4e4) * (
        40 if repeats_a_search else 1
    )
    replicates = int(np.clip(_BOOTSTRAP_WORK / work, _FEWEST_REPLICATES, _REPLICATES))
    table = validate(analysis, "bootstrap", replicates, None, True, None, None, 0)
    if replicates < _REPLICATES:
        subject.shortcuts.append(
            f"{replicates} resamples were drawn for the optimism, not {_REPLICATES}, to save time."
        )
    rows, defined = [], table.loc[list(_METRICS)].dropna(subset="apparent")
    for name in defined.index:
        label = _METRICS[name]
        values = [table[own][name] for own in ("apparent", "optimism", "corrected")]
        # The Brier score of a rare outcome is small.
        places = decimals_for(values[0] * (name == "brier"), least=3)
        rows.append(
            Row(
                [
                    label,
                    *(for_print(own, places, noise=1e-7 * 10.0 ** (3 - places)) for own in values),
                ]
            )
        )
    fewest = int(defined["resamples"].min())
    note = (
        f"Optimism is estimated by refitting the model to {replicates} bootstrap resamples"
        f"{' of whole clusters' * bool(analysis.recipe.roles.cluster)}"
        f"{', repeating its selection or tuning in each' * repeats_a_search}"
        f"{f'; some measures are defined in only {fewest} of them' * (fewest < replicates)}. The "
        "corrected column estimates what to expect in new data from the same population. "
        "Perfect calibration has intercept 0 and slope 1."
    )
    if outcomes > 2:
        note += " Each outcome is set against the rest: the Brier scores are added, and the others averaged."
    yield Table(
        "Discrimination and calibration.", ["", "Apparent", "Optimism", "Corrected"], rows, note
    )
    if outcomes > _MOST_CURVES:
        subject.shortcuts.append(
            f"ROC and calibration curves are not drawn for more than {_MOST_CURVES} outcomes."
        )
    else:
        samples, sampling, _ = rows_to_test(analysis, None, Declared(True))
        cases, figure = cases_of(analysis.fitted, samples, False), subject.figure(7.5, 3.6)
        result = Performance(cases, analysis.recipe.response, 0.5, sampling)
        left, right = figure.subplots(1, 2)
        groups = int(np.clip(analysis.sample.totals.observations // FEWEST_TO_SUMMARISE, 2, 10))
        predictions.roc(result, left)
        predictions.calibration(result, groups, right)
        curve = result.calibration_curve(analysis.recipe.response.labels[-1], groups=groups)
        limits = " with 95% intervals" * bool(curve["conf_low"].notna().any())
        yield Picture(
            f"ROC curve, and calibration in groups of similar risk{limits}, on the fitted rows.",
            figure,
        )
