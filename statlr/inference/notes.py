"""What a reader of the fit must know, in words."""

import math

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Effect, RandomEffects
from statlr.analysis.variance import Trust
from statlr.arrays import Array
from statlr.caching import remembered
from statlr.errors import listing
from statlr.inference.integration import chose_its_nodes
from statlr.inference.variance_components import ROUNDING, estimated_components

_FEW_CLUSTERS = 20


def outcome_statement(analysis: Analysis) -> str:
    """Say what is modelled."""
    response, totals = analysis.recipe.response, analysis.sample.outcome_totals
    name, labels = response.label, response.labels
    percent = 100 * totals[-1] / totals.sum()
    # Enough decimals that a rare outcome, or a rare non-event, is not rounded away.
    to_show_rarer = 1 - math.floor(math.log10(min(percent, 100 - percent)))
    decimals = max(1 if percent >= 10 else 2, to_show_rarer)
    share = f"{round(percent, decimals):.{decimals}f}".rstrip("0").rstrip(".") + "%"
    weighted = analysis.recipe.roles.prob_weights is not None
    counted = f"{totals[-1]:,.0f} of {totals.sum():,.0f}"
    count = f"weighted, {share}" if weighted else f"{counted}, {share}"
    if response.fractional:
        return f"{name}, a share whose {'weighted mean' if weighted else 'mean'} is {share}"
    if response.is_counts:
        out_of = f"out of {response.trials}" if response.trials else "(events first)"
        return f"{name} {out_of}; events are {count}"
    if response.is_binary:
        return f"{name} = {labels[1]} (the event: {count}) against {labels[0]}"
    if response.scale == "nominal":
        return f"{name}, each outcome against the reference {labels[response.reference]}"
    shown = [*labels[:3], "...", *labels[-2:]] if len(labels) > 8 else labels
    return f"{name}, in the order {' < '.join(map(str, shown))}"


def rows_statement(analysis: Analysis) -> str:
    """Say how many rows were used, and why the others were not."""
    accounting, observations = analysis.sample.accounting, analysis.sample.totals.observations
    text = f"{accounting.used:,} used"
    if observations != accounting.used:
        text += f", standing for {observations:,} observations"
    reasons = [f"missing {name}: {count:,}" for name, count in accounting.missing.items()]
    reasons += [f"{reason}: {count:,}" for reason, count in accounting.excluded.items()]
    dropped = accounting.given - accounting.used
    left_out = f"{dropped:,} dropped ({'; '.join(reasons)})" if dropped else "none dropped"
    return f"{text}, {left_out}"


@remembered
def separated_rows(analysis: Analysis) -> int:
    if (stored := analysis.stored.separated_rows) is not None:
        return stored
    predict = analysis.fitted.predict
    return analysis.sample.total(lambda rows: int(predict(rows).separated().sum()))


@remembered
def crossed_rows(analysis: Analysis) -> int:
    if (stored := analysis.stored.crossed_rows) is not None:
        return stored
    predict = analysis.fitted.predict
    return analysis.sample.total(lambda rows: predict(rows).count_at_edge())


def named(analysis: Analysis, flags: Array) -> str:
    """List the flagged coefficients."""
    return listing(analysis.fitted.parameters.names[at] for at in np.flatnonzero(flags))


def warnings_for(analysis: Analysis) -> list[str]:
    """Return the notes that are too important to wait until the summary is read."""
    fitted, specification, notes = analysis.fitted, analysis.specification, []
    if not fitted.converged:
        solver = specification.estimator.solver
        notes.append(
            f"Not converged: {solver.name} stopped after {len(fitted.heights) - 1:,} iterations "
            f"(max_iter={solver.max_iter}). The estimates are not the maximum, and their errors "
            "and tests are not valid."
        )
    if specification.nonproportional and (crossed := crossed_rows(analysis)):
        notes.append(
            f"The freed slopes leave some outcome no probability in {crossed:,} fitted "
            f"{'row' if crossed == 1 else 'rows'}, where the cumulative curves meet. At this edge "
            "of the model, standard errors and p-values are approximate and tend to be too large. "
            "Free fewer terms, merge rare outcomes, or use mnlogit."
        )
    if fitted.is_separated:
        has_two = len(analysis.sample.outcome_totals) == 2
        notes.append(
            f"Separation: in {separated_rows(analysis):,} of {analysis.sample.accounting.used:,} "
            f"rows the outcome {'is predicted perfectly' if has_two else 'has a value ruled out'}, "
            "so the likelihood has no maximum, and these coefficients are infinite: "
            f"{named(analysis, np.isinf(fitted.parameters.values))}. The other results are those "
            f"of the limit. For finite estimates, {specification.remedy}."
        )
    return notes


def notes(analysis: Analysis, *, with_rows: bool = True) -> list[str]:
    result, fitted, variance = warnings_for(analysis), analysis.fitted, analysis.variance
    if with_rows and analysis.sample.accounting.used < analysis.sample.accounting.given:
        result.append(f"Rows: {rows_statement(analysis)}.")
    if aliased := [analysis.recipe.design.names[at] for at in sorted(fitted.basis.aliased)]:
        result.append(
            f"Aliased, being constant or determined by earlier columns, and so not estimated: "
            f"{listing(aliased, 20)}."
        )
    for reason, flags in variance.withheld(fitted.parameters).items():
        if (flags := flags & np.isfinite(fitted.parameters.values)).any():
            why = reason.format(remedy=analysis.specification.remedy)
            result.append(f"No standard error is given for {named(analysis, flags)}: {why}")
    if fitted.information and not analysis.trusts_likelihood:
        lacking = " AIC and BIC are undefined." if variance.trust is Trust.NONE else ""
        result.append(
            "Likelihood-ratio tests are not used, since these errors do not take the likelihood as "
            f"true.{lacking}"
        )
    if analysis.recipe.roles.cluster and (clusters := variance.record.clusters) < _FEW_CLUSTERS:
        result.append(
            f"With only {clusters} clusters, the standard errors are unreliable and probably too small."
        )
    return [*result, *_random_notes(analysis), *fitted.notes, *analysis.remarks]


def _effect_name(effect: Effect) -> str:
    return effect.term + ("" if effect.outcome is None else f" for {effect.outcome}")


def _random_notes(analysis: Analysis) -> list[str]:
    """Name what is at its boundary, and an approximation that the caller did not choose."""
    if not (random := analysis.fitted.random_effects):
        return []
    result, constant, tied = [], [], []
    for one, other, value in estimated_components(analysis):
        if one == other and not value:
            constant.append(f"{_effect_name(one)} by {one.group}")
        elif one != other and abs(value) == 1:
            tied.append(
                f"{_effect_name(one)} and {_effect_name(other)} by {one.group} ({value:+.0f})"
            )
    if constant:
        result.append(
            f"At the boundary: the SD is estimated as zero for {_all_of(constant)}. The groups "
            "differ in this no more than chance would make them, though the true SD may be above "
            "zero; variance_components() gives its interval. The other results hold."
        )
    if tied:
        result.append(
            f"At the boundary: the correlation is estimated as perfect for {_all_of(tied)}. The "
            "data cannot tell these effects apart; variance_components() gives the interval. The "
            "other results hold."
        )
    elif groups := _singular_groupings(random):
        result.append(
            f"At the boundary: one random effect by {_all_of(groups)} is estimated as an exact "
            "combination of the others. The other results hold."
        )
    if few := [g for g in analysis.recipe.random if g.count < _FEW_CLUSTERS]:
        result.append(
            f"With only {_all_of([f'{g.count} groups of {g.name}' for g in few])}, their variance is "
            "probably understated, and intervals are too narrow for whatever is constant within them."
        )
    if random.nodes == 1 and chose_its_nodes(analysis):
        result.append(
            "Quadrature is not available for this structure of random effects, so the fit uses "
            "Laplace's approximation. That can understate the variances when groups have few rows."
        )
    return result


def _all_of(names: list[str]) -> str:
    return "; ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _singular_groupings(random: RandomEffects) -> list[str]:
    sds, found = np.sqrt(random.covariance.diagonal()), []
    for group in dict.fromkeys(effect.group for effect in random.effects):
        kept = np.flatnonzero([effect.group == group for effect in random.effects] & (sds > 0))
        correlations = random.covariance[np.ix_(kept, kept)] / np.outer(sds[kept], sds[kept])
        found += [group] if (np.linalg.eigvalsh(correlations) < ROUNDING).any() else []
    return found
