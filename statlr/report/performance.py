"""How well a model predicts: the print-out of `evaluate`, and a report's section."""

import math
from collections.abc import Iterator

from statlr.findings.performance import EvaluationFindings
from statlr.findings.report import ReportFindings
from statlr.report.document import Element, Picture, ReportTable, Row
from statlr.report.names import Names, applicable
from statlr.report.numbers import decimals_for, for_console, for_print
from statlr.report.plots import predictions
from statlr.report.plots.style import new_figure
from statlr.report.summary import Summary

_EVALUATED = {
    "Classes": "accuracy {accuracy}, precision {precision}, recall {recall}, "
    "specificity {specificity}, F1 {f1}",
    "Ranking": "AUC {auc} ({interval}), average precision {average_precision}",
    "Loss": "log loss {log_loss}, Brier score {brier}",
    "Calibration": "intercept {calibration_intercept}, slope {calibration_slope}",
}
_RANDOM = {
    "average": "Predictions are averaged over the random effects, as for new groups.",
    "fitted": "Predictions use each fitted group's own effects, and average over any other's.",
    "zero": "Predictions take the random effects as zero.",
}
_CORRECTED = {
    "auc": "Area under the ROC curve",
    "brier": "Brier score",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
}


def evaluation_summary(findings: EvaluationFindings) -> Summary:
    response, sampling, observations, dropped, on_training_rows, threshold, confusion, *_ = findings
    shown = {
        name: "undefined" if math.isnan(value) else for_console(for_print(value, 3, noise=1e-7))
        for name, value in findings.measures.items()
    }
    has_interval = not math.isnan(findings.measures["low"])
    interval = f"95% {shown['low']} to {shown['high']}" if has_interval else "no interval"
    left_out = f"; {dropped:,} rows left out for a missing value or no weight" if dropped else ""
    above = [("Rows", f"{observations:,} observations{left_out}")]
    if response.is_binary:
        called = f"called from probability {threshold:.3g}"
        above.append(("Event", f"{response.label} = {response.labels[1]}, {called}"))
    else:
        above.append(("Outcome", f"{response.label}; the likeliest is called"))
    below = [(name, line.format(interval=interval, **shown)) for name, line in _EVALUATED.items()]
    clusters = " and ".join(sampling.roles.cluster)
    features = {
        "sampling weights": sampling.roles.prob_weights,
        f"clustering by {clusters}": clusters,
        "dependence between the trials of a row": sampling.whole_rows and not clusters,
    }
    allowed = " and ".join(applicable(features))
    notes = {
        "These are the training rows, so the measures are optimistic. Use validate(), or new "
        "data.": on_training_rows,
        "Rates, ranking and calibration are means over outcomes, each against the rest; see "
        "by_outcome.": not response.is_binary,
        _RANDOM.get(findings.random or "", ""): findings.random,
        f"Intervals allow for {allowed}.": allowed and not sampling.unknown,
        f"No intervals are given. {sampling.unknown}": sampling.unknown,
    }
    header = ["Observed \\ predicted", *map(str, confusion.columns)]
    pattern = "{:,.6g}" if confusion.to_numpy().dtype.kind == "f" else "{:,}"
    rows = [[str(label), *map(pattern.format, cells)] for label, *cells in confusion.itertuples()]
    title = f"Performance on {'the training' if on_training_rows else 'new'} rows"
    return Summary(title, above, header, rows, below, applicable(notes))


def corrected_performance(findings: ReportFindings, names: Names) -> Iterator[Element]:
    if findings.performance is None:
        return
    table, replicates, repeats_a_search, roc, calibration = findings.performance
    recipe, rows = findings.analysis.recipe, []
    defined = table.loc[list(_CORRECTED)].dropna(subset="apparent")
    columns = ["apparent", "optimism", "corrected"] if replicates else ["apparent"]
    for name, *values in defined[columns].itertuples():
        # The Brier score of a rare outcome is small.
        places = decimals_for(values[0], least=3) if name == "brier" else 3
        cells = [for_print(value, places, noise=10.0 ** -(places + 4)) for value in values]
        rows.append(Row([_CORRECTED[name], *cells]))
    note = "These are of the fitted rows, and are not corrected for optimism."
    if replicates:
        fewest = int(defined["resamples"].min())
        details = {
            " of whole clusters": recipe.roles.cluster,
            " of whole groups": recipe.random,
            ", repeating its selection or tuning in each": repeats_a_search,
            f"; some measures are defined in only {fewest} of them": fewest < replicates,
        }
        note = (
            f"Optimism is estimated by refitting the model to {replicates} bootstrap resamples"
            f"{''.join(applicable(details))}. The corrected column estimates what to expect in new "
            "data from the same population."
        )
    note += " Perfect calibration has intercept 0 and slope 1."
    if recipe.random:
        note += f" {_RANDOM['average']}"
    if len(recipe.response.labels) > 2:
        note += " Each outcome is set against the rest: the Brier scores are added, and the others averaged."
    header = ["", *map(str.capitalize, columns)]
    yield ReportTable("Discrimination and calibration.", header, rows, note)
    if roc:
        left, right = (figure := new_figure(3.6)).subplots(1, 2)
        predictions.roc(left, roc)
        predictions.calibration(right, calibration)
        has_limits = any(curve["conf_low"].notna().any() for curve in calibration.values())
        groups = "groups of similar risk" + (" with 95% intervals" if has_limits else "")
        yield Picture(f"ROC curve, and calibration in {groups}, on the fitted rows.", figure)
