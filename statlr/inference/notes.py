"""What a reader of the fit must know, in words."""

import math

import numpy as np

from statlr.errors import listing
from statlr.estimators.analysis import Analysis, remembered
from statlr.estimators.maximum import SHRUNK
from statlr.estimators.penalties import ElasticNet
from statlr.inference.covariance import covariance, without_replication, without_sure_errors

_FEW_CLUSTERS = 20


def outcome_statement(analysis: Analysis) -> str:
    """Say what is modelled."""
    response, totals = analysis.recipe.response, analysis.outcome_totals
    name, labels = response.label, response.labels
    percent = 100 * totals[-1] / totals.sum()
    # Enough decimals that a rare outcome, or a rare non-event, is not rounded away.
    decimals = max(
        1 if percent >= 10 else 2, 1 - math.floor(math.log10(min(percent, 100 - percent)))
    )
    share = f"{round(percent, decimals):.{decimals}f}".rstrip("0").rstrip(".") + "%"
    weighted = analysis.recipe.roles.prob_weights is not None
    count = (
        f"weighted, {share}" if weighted else f"{totals[-1]:,.0f} of {totals.sum():,.0f}, {share}"
    )
    if response.fractional:
        return f"{name}, a share whose {'weighted ' * weighted}mean is {share}"
    if response.is_counts:
        out_of = f"out of {response.trials}" if response.trials else "(events first)"
        return f"{name} {out_of}; events are {count}"
    if response.scale == "binary":
        return f"{name} = {labels[1]} (the event: {count}) against {labels[0]}"
    if response.scale == "nominal":
        return f"{name}, each outcome against the reference {labels[response.reference]}"
    shown = [*labels[:3], "...", *labels[-2:]] if len(labels) > 8 else labels
    return f"{name}, in the order {' < '.join(map(str, shown))}"


def rows_statement(analysis: Analysis) -> str:
    """Say how many rows were used, and why the others were not."""
    accounting, observations = analysis.accounting, analysis.totals.observations
    text = f"{accounting.used:,} used"
    if observations != accounting.used:
        text += f", standing for {observations:,} observations"
    reasons = [f"missing {name}: {count:,}" for name, count in accounting.missing.items()]
    reasons += [f"{reason}: {count:,}" for reason, count in accounting.excluded.items()]
    dropped = accounting.given - accounting.used
    return (
        f"{text}, {dropped:,} dropped ({'; '.join(reasons)})"
        if dropped
        else f"{text}, none dropped"
    )


@remembered
def separated_rows(analysis: Analysis) -> int:
    estimate = analysis.estimate
    rows = analysis.working_rows("Counting separated rows")
    return rows.total(lambda own: int(estimate.model.separated_rows(own).sum()))


@remembered
def crossed_rows(analysis: Analysis) -> int:
    estimate = analysis.estimate
    return analysis.working_rows("Counting crossed rows").total(
        lambda rows: int(estimate.model.edge_rows(rows, estimate.theta).sum())
    )


def warnings_for(analysis: Analysis) -> list[str]:
    """Return the notes that are too important to wait until the summary is read."""
    estimate, specification = analysis.estimate, analysis.specification
    notes = []
    if not estimate.solution.converged:
        notes.append(
            f"Not converged: {specification.solver.name} stopped after "
            f"{len(estimate.solution.path) - 1:,} iterations (max_iter={specification.solver.max_iter}). "
            "The estimates are not the maximum, and their errors and tests are not valid."
        )
    if specification.nonproportional and (crossed := crossed_rows(analysis)):
        notes.append(
            f"The freed slopes leave some outcome no probability in {crossed:,} fitted "
            f"{'row' if crossed == 1 else 'rows'}, where the cumulative curves meet. At this edge "
            "of the model, standard errors and p-values are approximate and tend to be too large. "
            "Free fewer terms, merge rare outcomes, or use mnlogit."
        )
    if estimate.separation is not None:
        infinite = np.flatnonzero(np.isinf(estimate.coefficients))
        certain = (
            "is predicted perfectly"
            if len(analysis.outcome_totals) == 2
            else "has a value ruled out"
        )
        notes.append(
            f"Separation: in {separated_rows(analysis):,} of {analysis.accounting.used:,} rows the "
            f"outcome {certain}, so the likelihood has no maximum, and these coefficients are "
            f"infinite: {listing(analysis.flat_names[at] for at in infinite)}. The other results "
            f"are those of the limit. For finite estimates, {specification.remedy}."
        )
    return notes


def notes(analysis: Analysis, *, with_rows: bool = True) -> list[str]:
    result = warnings_for(analysis)
    if with_rows and analysis.accounting.used < analysis.accounting.given:
        result.append(f"Rows: {rows_statement(analysis)}.")
    coordinates, names = analysis.estimate.coordinates, analysis.recipe.design.names
    if aliased := [names[column] for column in sorted(coordinates.basis.aliased)]:
        result.append(
            f"Aliased, being constant or determined by earlier columns, and so not estimated: "
            f"{listing(aliased, 20)}."
        )
    if len(unsure := np.flatnonzero(without_sure_errors(analysis))):
        result.append(
            f"No standard error is given for {listing(analysis.flat_names[at] for at in unsure)}: "
            "extreme predictors, or outcomes that barely overlap, leave it to rounding. Check "
            f"the largest values, or {analysis.specification.remedy}."
        )
    if len(lacking_error := np.flatnonzero(without_replication(analysis))):
        result.append(
            f"No standard error is given for {listing(analysis.flat_names[at] for at in lacking_error)}: "
            "the robust variance is zero, as it is for what rests on one cluster or is fitted exactly."
        )
    penalty, shrinkage = analysis.specification.penalty, analysis.estimate.shrinkage
    if shrinkage is not None and isinstance(penalty, ElasticNet):
        rule = "the least log loss" if penalty.rule == "min" else "one standard error"
        chosen = f", chosen by {penalty.folds}-fold cross-validation ({rule})" * (
            penalty.lam is None
        )
        result.append(f"The {penalty.name} penalty has lam = {shrinkage.lam:.4g}{chosen}. {SHRUNK}")
    elif not analysis.specification.likelihood_is_valid:
        lacking = "" if analysis.specification.has_criteria else " AIC and BIC are undefined."
        result.append(
            "Likelihood-ratio tests are not used, since these errors do not take the likelihood as "
            f"true.{lacking}"
        )
    if (
        analysis.recipe.roles.cluster
        and (clusters := covariance(analysis).clusters) < _FEW_CLUSTERS
    ):
        result.append(
            f"With only {clusters} clusters, the standard errors are unreliable and probably too small."
        )
    if analysis.specification.is_firth:
        result.append(
            "Firth's penalty: estimates are bias-reduced. Deviance and AIC leave the penalty out."
        )
    return [*result, *analysis.remarks]
