"""The report's checks of the model, in plain words. One that cannot fail says nothing."""

from collections.abc import Callable, Iterator

import numpy as np

from statlr.analysis.analysis import reanalyse
from statlr.diagnostics import collinearity, deletion
from statlr.diagnostics import goodness_of_fit as checks
from statlr.diagnostics import proportional_odds as proportionality
from statlr.effects import variables
from statlr.errors import StatlrError
from statlr.inference import notes
from statlr.report.document import Block, Paragraph
from statlr.report.names import in_words
from statlr.report.numbers import for_print, p_clause
from statlr.report.side_by_side import coefficient_labels
from statlr.report.subject import Subject, as_clause
from statlr.report.summary import SIGNIFICANT, overdispersion_note

# Rows times coefficients times variables, beyond which linearity is tested on a sample.
_LINEARITY_WORK, _FEWEST_ROWS_FOR_LINEARITY = 2e8, 20_000
_HIGH_INFLATION, _FEW_EVENTS, _LARGE_SHIFT = 5, 10, 0.5


def model_checks(subject: Subject) -> Iterator[Block]:
    wanted: dict[str, Callable[[Subject], str | None]] = {
        "Separation": _separation,
        "Dispersion": _dispersion,
        "Collinearity": _collinearity,
        "Events per parameter": _events,
        "Linearity": _linearity,
        "Influential rows": _influence,
        "Proportional odds": _proportionality,
    }
    if not subject.analysis.fitted.converged:
        raise StatlrError("the fit has not converged.")
    for name, check in wanted.items():
        try:
            text = check(subject)
        except StatlrError as error:
            text = f"Not checked: {as_clause(error)}"
        if text is not None:
            yield Paragraph(text, f"{name}.")


def _separation(subject: Subject) -> str | None:
    analysis = subject.analysis
    if analysis.specification.estimator.penalty is not None or not analysis.recipe.design.variables:
        return None
    if not analysis.fitted.is_separated:
        return (
            "None: no combination of the terms gives the outcome away, so no estimate is infinite."
        )
    return (
        f"Present. The predictors rule an outcome out in {notes.separated_rows(analysis):,} of "
        f"{analysis.sample.accounting.used:,} rows, so some coefficients are infinite, and the data bound "
        f"them on one side at most. For finite estimates, {analysis.specification.remedy}."
    )


def _dispersion(subject: Subject) -> str | None:
    analysis, response = subject.analysis, subject.analysis.recipe.response
    if not response.is_counts or response.fractional:
        return None
    found = checks.checked_dispersion(analysis)
    verdict = overdispersion_note(analysis) or (
        "The standard errors allow for that."
        if found.p_value < SIGNIFICANT
        else "That is no evidence of overdispersion."
    )
    if analysis.specification.keywords["vcov"] == "quasi":
        scale = for_print(analysis.variance.record.dispersion, noise=1e-9)
        verdict += f" The variances are scaled by Pearson's estimate, {scale}."
    return (
        f"The counts' variance is {for_print(found.ratio, noise=1e-9)} times the binomial variance "
        f"({p_clause(found.p_value)} for an excess). {verdict}"
    )


def _collinearity(subject: Subject) -> str | None:
    analysis, design = subject.analysis, subject.analysis.recipe.design
    if sum(bool(term.factors) for term in design.terms) < 2:
        return None
    if analysis.fitted.parameters.aliased.any():
        return "Complete: some columns are determined by others, and so are not estimated."
    if not analysis.fitted.information or analysis.fitted.is_separated:
        raise StatlrError("shrunk or infinite coefficients have no variance to inflate.")
    if not design.has_intercept:
        raise StatlrError("without an intercept, inflation factors do not measure it.")
    inflation = collinearity.vif(analysis)["gvif_adjusted"] ** 2
    if inflation.isna().any():
        raise StatlrError("the variance of some coefficients is unknown.")
    term = design.terms[design.term_number(str(inflation.idxmax()))]
    largest = (
        "The largest variance inflation factor, per degree of freedom, is "
        f"{for_print(inflation.max(), 1)}, for {subject.names.term(design, term)}."
    )
    if inflation.max() < _HIGH_INFLATION:
        return f"{largest} That is below the usual guide of {_HIGH_INFLATION}."
    own = subject.variables_of(term)
    is_repeated = any(own & subject.variables_of(t) for t in design.terms if t is not term)
    expected = ", as is usual where terms share a variable" * is_repeated
    return f"{largest} Overlap with other terms makes its coefficients imprecise{expected}."


def _events(subject: Subject) -> str | None:
    analysis = subject.analysis
    if analysis.recipe.response.fractional or np.isinf(
        count := checks.events_per_parameter(analysis)
    ):
        return None
    counted = (
        "outside the commonest"
        if analysis.recipe.response.scale == "ordinal"
        else "with the rarest"
    )
    # A count just below the guide must not be rounded up to it.
    shown = for_print(
        min(count, _FEW_EVENTS - 0.1) if count < _FEW_EVENTS else count, int(count < 100)
    )
    text = f"There are {shown} for each slope, counting the observations {counted} outcome."
    if count < _FEW_EVENTS:
        risk = ", so estimates may be biased away from no effect, and predictions too extreme"
        is_plain = analysis.specification.estimator.penalty is None
        return f"{text} That is below the usual guide of {_FEW_EVENTS}{risk * is_plain}."
    roles = analysis.recipe.roles
    caveats = {
        "independent observations of equal weight": bool(roles.groups or roles.prob_weights),
        "terms that were chosen beforehand": analysis.stepped is not None,
    }
    assumed = " and ".join(caveat for caveat, applies in caveats.items() if applies)
    but = f", but that guide is for {assumed}" * bool(assumed)
    return f"{text} That meets the usual guide of {_FEW_EVENTS}{but}."


def _linearity(subject: Subject) -> str | None:
    analysis, design = subject.analysis, subject.analysis.recipe.design
    numbers = {name for f in design.factors if f.levels is None for name in f.expression.columns}
    numbers -= {own.name for own in subject.variables if own.levels is not None}
    if not (lines := [name for name in numbers if variables.is_linear(design, name)]):
        return None
    analysis.sample.frames().whole("A test of linearity")
    most = int(_LINEARITY_WORK / max(analysis.fitted.rank * len(lines), 1))
    sample, thinned, where = analysis, analysis.sample.thinned(max(most, 1)), ""
    if thinned is not analysis.sample and bool(analysis.fitted.information):
        if most < _FEWEST_ROWS_FOR_LINEARITY:
            raise StatlrError(
                "a refit for each predictor would take long; see the fit's goodness_of_fit()."
            )
        sample = reanalyse(analysis.specification.for_refits(), thinned)
        where = (
            f" To save time, this was tested on a sample of {sample.sample.accounting.used:,} rows."
        )
    found = checks.goodness_of_fit(sample, "linearity", 10)["p_value"].rename(
        lambda name: subject.names.column(str(name).removeprefix("linearity: "))
    )
    tested, sentences = found.dropna(), []
    if bent := [f"{name} ({p_clause(p)})" for name, p in tested.items() if p < SIGNIFICANT]:
        sentences.append(
            f"A curve fits better than a straight line for {in_words(bent)}. Consider a spline."
        )
        if len(tested) > 1:
            sentences.append(
                f"Each of the {len(tested)} tests flags a true line one time in twenty."
            )
        if overdispersion_note(analysis):
            sentences.append("Overdispersion makes such a finding more likely still.")
    elif len(tested):
        smallest = "smallest " * (len(tested) > 1)
        sentences.append(
            f"There is no evidence that a spline fits better than a straight line for "
            f"{in_words(list(tested.index))} ({smallest}{p_clause(tested.min())})."
        )
    if untested := list(found.index[found.isna()]):
        sentences.append(f"No test could be made for {in_words(untested)}.")
    return " ".join(sentences) + where if sentences else None


def _influence(subject: Subject) -> str | None:
    analysis = subject.analysis
    if not analysis.fitted.rank:
        return None
    if not analysis.fitted.information:
        raise StatlrError("a shrunk fit has no standard errors to measure a change by.")
    shifts = deletion.largest_shifts(analysis)
    labels = coefficient_labels(analysis, subject.names)
    order = [at for at in np.argsort(-shifts, kind="stable") if not np.isnan(shifts[at])]
    if not order:
        raise StatlrError("no coefficient has a standard error to measure a change by.")
    row = "observation" if analysis.recipe.roles.freq_weights else "row"
    if shifts[order[0]] < _LARGE_SHIFT:
        lacks_some = len(order) < np.count_nonzero(~analysis.fitted.parameters.aliased)
        start = (
            f"No coefficient that has a standard error rests on one {row}"
            if lacks_some
            else f"No single {row} moves the estimates much"
        )
        return (
            f"{start}: the largest change from leaving one out is about "
            f"{for_print(shifts[order[0]], noise=1e-9)} standard errors, for {labels[order[0]]}."
        )
    sentences = []
    if held := [labels[at] for at in order if np.isinf(shifts[at])]:
        sentences.append(
            f"The estimate for {'each of ' * (len(held) > 1)}{in_words(held, 'other coefficients')} rests "
            f"on one {row}: without it, there would be no finite estimate."
        )
    moved = [
        f"{labels[at]} ({for_print(shifts[at], 1)})"
        for at in order
        if _LARGE_SHIFT <= shifts[at] < np.inf
    ]
    if moved:
        sentences.append(
            f"Leaving out one {row} can move {'these coefficients' if len(moved) > 1 else 'a coefficient'} "
            f"by half a standard error or more: {in_words(moved, 'other coefficients')}."
        )
    return " ".join([*sentences, "The fit's influence() shows which rows to check."])


def _proportionality(subject: Subject) -> str | None:
    analysis, design = subject.analysis, subject.analysis.recipe.design
    response = analysis.recipe.response
    if response.scale != "ordinal" or len(response.labels) < 3 or not design.variables:
        return None
    if not analysis.trusts_likelihood:
        raise StatlrError("its tests do not allow for this fit's weights, penalty or covariance.")
    try:
        test, table = "Brant's test", proportionality.proportional_odds(analysis, "brant")
    except StatlrError:
        test, table = "A likelihood-ratio test", proportionality.proportional_odds(analysis, "lr")
    overall, by_term = table["p_value"].iloc[0], table["p_value"].iloc[1:]
    if np.isnan(overall):
        raise StatlrError("the data are too sparse to estimate the effects at each cut point.")
    terms = [
        subject.names.term(design, design.terms[design.term_number(str(label))])
        for label in by_term.index[by_term < SIGNIFICANT]
    ]
    effects = "the shared effects" if analysis.specification.nonproportional else "effects"
    return (
        f"{test} finds {'no ' * (not overall < SIGNIFICANT)}evidence that {effects} differ between "
        f"cut points ({p_clause(overall)})."
    ) + f" Term by term, there is such evidence for {in_words(terms)}." * bool(terms)
