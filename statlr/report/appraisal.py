"""The report's account of how well the model predicts, and of its checks, in plain words."""

from collections.abc import Callable, Iterator

import numpy as np

from statlr.assessment.validation import validate
from statlr.errors import StatlrError
from statlr.estimation.penalties import ElasticNet
from statlr.estimation.pipeline import refit
from statlr.inference import checks, collinearity, notes, proportionality, residuals
from statlr.report.document import Block, Paragraph, Picture, Row, Table
from statlr.report.evaluation import Evaluation
from statlr.report.numbers import for_print, p_clause
from statlr.report.plots import predictions
from statlr.report.subject import MOST_OUTCOMES, Subject, as_clause

_METRICS = {
    "auc": "Area under the ROC curve",
    "brier": "Brier score",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
}
_REPLICATES, _FEWEST_REPLICATES = 200, 5
# Rows times coefficients, over all resamples.
_BOOTSTRAP_WORK = 4e7
_ROWS_FOR_LINEARITY, _MOST_LINEARITY_WORK = 50_000, 2e9
_HIGH_INFLATION, _FEW_EVENTS, _HIGH_COOK, _SIGNIFICANT = 5, 10, 0.5, 0.05


def performance(subject: Subject) -> Iterator[Block]:
    analysis = subject.analysis
    outcomes, penalty = len(analysis.recipe.response.labels), analysis.specification.penalty
    if outcomes > 5 * MOST_OUTCOMES:
        raise StatlrError(f"the outcome has {outcomes:,} values.")
    result = Evaluation(analysis, None, 0.5, True)
    repeats_a_search = analysis.stepped is not None or (
        isinstance(penalty, ElasticNet) and penalty.lam is None
    )
    work = max(analysis.accounting.used * (analysis.estimate.rank + 5 * outcomes), 4e4) * (
        40 if repeats_a_search else 1
    )
    replicates = int(np.clip(_BOOTSTRAP_WORK / work, _FEWEST_REPLICATES, _REPLICATES))
    table = validate(analysis, "bootstrap", replicates, None, True, None, None, 0)
    if replicates < _REPLICATES:
        subject.shortcuts.append(
            f"Optimism is estimated from {replicates} resamples, not {_REPLICATES}, to save time."
        )
    columns = ("apparent", "optimism", "corrected")
    rows = [
        Row([label, *(for_print(table[own][name], 3) for own in columns)])
        for name, label in _METRICS.items()
    ]
    note = (
        f"Optimism is estimated by refitting the model to {replicates} bootstrap resamples"
        f"{', repeating its selection or tuning in each' * repeats_a_search}. The "
        "corrected column is what to expect "
        "in new data from the same population. Perfect calibration has intercept 0 and slope 1."
    )
    if outcomes > 2:
        note += " Each outcome is set against the rest: the Brier scores are added, and the others averaged."
    yield Table(
        "Discrimination and calibration.", ["", "Apparent", "Optimism", "Corrected"], rows, note
    )
    if outcomes <= 4:
        figure = subject.figure(7.5, 3.6)
        left, right = figure.subplots(1, 2)
        predictions.roc(result, left)
        predictions.calibration(result, 10, right)
        yield Picture(
            "ROC curve, and calibration by tenths of risk with 95% intervals, on the fitted rows.",
            figure,
        )


def _separation(subject: Subject) -> str:
    analysis = subject.analysis
    if analysis.specification.penalty is not None:
        return "The penalty keeps every estimate finite, whether or not the data are separated."
    if not analysis.estimate.solution.converged:
        raise StatlrError("the fit has not converged.")
    if analysis.estimate.separation is None:
        return "None: no combination of predictors gives the outcome away, so every estimate is finite."
    return (
        "Present. The predictors rule an outcome out in "
        f"{notes.separated_rows(analysis):,} rows, so some estimates "
        "are infinite, and only the finite end of their intervals is informative. A "
        "penalty gives finite estimates."
    )


def _collinearity(subject: Subject) -> str:
    design, table = subject.analysis.recipe.design, collinearity.vif(subject.analysis)
    inflation = (table["gvif_adjusted"] ** 2)[table["df"] > 0]
    if inflation.empty:
        return "There are no predictors to be collinear."
    term = subject.names.term(design, design.terms[design.term_number(str(inflation.idxmax()))])
    largest = (
        "The largest variance inflation factor, per degree of freedom, is "
        f"{inflation.max():,.1f}, for {term}."
    )
    if inflation.max() < _HIGH_INFLATION:
        return f"{largest} That is no cause for concern."
    return (
        f"{largest} It overlaps with other terms, so its own effect is imprecise; that is "
        "expected of interactions and powers."
    )


def _events(subject: Subject) -> str:
    count = checks.events_per_parameter(subject.analysis)
    verdict = (
        "which is few: estimates may be biased away from no effect, and predictions too extreme"
        if count < _FEW_EVENTS
        else "which is enough"
    )
    return f"There are {for_print(count, 1)} for each slope, {verdict} (the usual guide is {_FEW_EVENTS})."


def _linearity(subject: Subject) -> str:
    analysis, sample = subject.analysis, subject.analysis.thinned(_ROWS_FOR_LINEARITY)
    rows = min(analysis.accounting.used, _ROWS_FOR_LINEARITY)
    if (
        rows * analysis.estimate.rank * len(analysis.recipe.design.variables) * 10
        > _MOST_LINEARITY_WORK
    ):
        raise StatlrError(
            "a refit for each predictor would take long; see the fit's goodness_of_fit()."
        )
    if sample is not analysis:
        sample = refit(sample, analysis.specification.for_refits())
        subject.shortcuts.append(
            f"Linearity is tested on a sample of {_ROWS_FOR_LINEARITY:,} rows."
        )
    found = checks.goodness_of_fit(sample, "linearity", 10)["p_value"].dropna()
    tested = {
        subject.names.column(str(name).removeprefix("linearity: ")): p for name, p in found.items()
    }
    if not tested:
        return "Nothing to test: no predictor with five or more values enters as a straight line."
    if bent := [f"{name} ({p_clause(p)})" for name, p in tested.items() if p < _SIGNIFICANT]:
        chance = f" Of {len(tested)} tests, one in twenty would flag a curve by chance." * (
            len(tested) > 1
        )
        return f"A curve fits better than a straight line for {', '.join(bent)}. Consider a spline.{chance}"
    return (
        "A spline fits no better than a straight line for any continuous predictor "
        f"(smallest {p_clause(min(tested.values()))})."
    )


def _influence(subject: Subject) -> str:
    distances = residuals.influence(subject.analysis, False)["cooks_distance"]
    high = int((distances > _HIGH_COOK).sum() + distances.isna().sum())
    largest = f"The largest Cook's distance is {distances.max():.2g}."
    if not high:
        return f"{largest} No single row moves the estimates much."
    return (
        f"{largest} Rows above {_HIGH_COOK}, or fitted exactly, number {high:,}: check "
        "them, and refit without them."
    )


def _proportionality(subject: Subject) -> str:
    can_use_brant = (
        subject.analysis.specification.link == "logit"
        and subject.analysis.estimate.separation is None
    )
    found = proportionality.proportional_odds(subject.analysis, "brant" if can_use_brant else "lr")[
        "p_value"
    ]
    design = subject.analysis.recipe.design
    test = "Brant's test" if can_use_brant else "A likelihood-ratio test"
    overall = (
        f"{test} finds {'no ' * (not found.iloc[0] < _SIGNIFICANT)}evidence that effects "
        f"differ between cut points ({p_clause(found.iloc[0])})."
    )
    terms = [
        subject.names.term(design, design.terms[design.term_number(str(t))])
        for t, p in found[1:].items()
        if p < _SIGNIFICANT
    ]
    return overall + f" Taken alone, these terms do differ: {', '.join(terms)}." * bool(terms)


def model_checks(subject: Subject) -> Iterator[Block]:
    wanted: dict[str, Callable[[Subject], str]] = {
        "Separation": _separation,
        "Collinearity": _collinearity,
        "Events per parameter": _events,
        "Linearity": _linearity,
        "Influential rows": _influence,
    }
    if subject.analysis.recipe.response.scale == "ordinal":
        wanted["Proportional odds"] = _proportionality
    for name, check in wanted.items():
        try:
            yield Paragraph(check(subject), f"{name}.")
        except StatlrError as error:
            yield Paragraph(f"Not checked: {as_clause(error)}", f"{name}.")
