"""Checks of the model as a whole: dispersion, calibration in groups, the link, linearity."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array, quantile_groups
from statlr.data.frames import Frame
from statlr.errors import (
    ConvergenceError,
    DataError,
    FormulaError,
    StatlrError,
    check_choice,
    check_positive,
)
from statlr.estimators.analysis import Analysis
from statlr.estimators.pipeline import analyse, refit
from statlr.formula.parser import parse
from statlr.formula.pieces import column_piece
from statlr.inference import dispersion, variables
from statlr.inference.hypotheses import Tested, chosen_test, columns_test
from statlr.inference.refits import refit_each
from statlr.inference.row_statistics import Misfit, ratio
from statlr.inference.statistics import deviance, outcome_counts
from statlr.inference.wald import chi_squared_p, two_sided_p
from statlr.model_frame.rows import Rows

Results = Iterator[tuple[str, tuple[float, float, float]]]
_FEWEST_VALUES_FOR_A_CURVE = 5
NO_LINES = "No predictor with five or more values enters as a straight line that could be bent."
_CANNOT_FAIL = "{} has nothing to test: this model fits whatever it looks at exactly."


def events_per_parameter(analysis: Analysis) -> float:
    """Return the count of the rarest outcome over the slopes of one linear predictor.

    For ordered outcomes, the count is that of all but the commonest, and each freed slope counts.
    """
    if analysis.recipe.response.fractional:
        raise StatlrError("Shares with no trials have no events to count.")
    totals, estimate = outcome_counts(analysis), analysis.estimate
    slopes = estimate.coordinates.design_column[analysis.is_slope & ~estimate.coordinates.aliased]
    if not len(slopes):
        return np.inf
    if analysis.recipe.response.scale == "ordinal":
        return float((totals.sum() - totals.max()) / len(slopes))
    return float(totals.min() / len(np.unique(slopes)))


def goodness_of_fit(analysis: Analysis, tests: Any, groups: int) -> pd.DataFrame:
    """Run the tests named, or all that have a meaning; `attrs["omitted"]` says why any has none."""
    check_positive("groups", groups, whole=True)
    available: dict[str, Callable[[], Results]] = {
        "dispersion": lambda: iter([("dispersion", checked_dispersion(analysis)[:3])]),
        "hosmer_lemeshow": lambda: _hosmer_lemeshow(analysis, groups),
        "le_cessie": lambda: _le_cessie(analysis),
        "link": lambda: _link(analysis),
        "linearity": lambda: _linearity(analysis),
        "events_per_parameter": lambda: iter(
            [("events_per_parameter", (np.nan, events_per_parameter(analysis), np.nan))]
        ),
    }
    if dispersion.obstacle(analysis) and (tests is None or "dispersion" not in tests):
        analysis.rows_for("goodness_of_fit").samples.whole("goodness_of_fit")
    rows: dict[str, tuple[float, float, float]] = {}
    omitted = {}
    for name in available if tests is None else variables.as_list(tests):
        check_choice("tests", name, available)
        try:
            rows |= (found := dict(available[name]()))
            if not found:
                omitted[name] = NO_LINES
        except StatlrError as error:
            if tests is not None:
                raise
            omitted[name] = str(error)
    table = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="test"), list(Tested._fields)
    )
    table.attrs["omitted"] = omitted
    return table


def checked_dispersion(analysis: Analysis) -> dispersion.Dispersion:
    if obstacle := dispersion.obstacle(analysis):
        raise StatlrError(obstacle)
    if (found := dispersion.dispersion_test(analysis)) is None:
        analysis.rows_for("The test of dispersion")
        raise StatlrError(
            "The test of dispersion has nothing to test: each row has one trial, or is fitted exactly."
        )
    return found


def _rows_at_maximum(analysis: Analysis, purpose: str) -> Rows:
    estimate = analysis.estimate
    if estimate.information is None or not estimate.solution.converged:
        raise StatlrError(f"{purpose} needs an unshrunk fit that has converged.")
    return analysis.working_rows(purpose).whole(purpose)


def _plain_rows(analysis: Analysis, purpose: str) -> tuple[Rows, Misfit, Array]:
    """Return the rows, for a test that takes each trial as an independent draw from the model."""
    analysis.estimate.model.check_rows_independent(purpose)
    roles, specification = analysis.recipe.roles, analysis.specification
    if roles.cluster or roles.prob_weights:
        raise StatlrError(f"{purpose} needs independent, unweighted rows.")
    rows = _rows_at_maximum(analysis, purpose)
    doubts_variance = analysis.recipe.response.is_counts and not specification.likelihood_is_valid
    if doubts_variance or specification.vcov == "quasi":
        raise StatlrError(f"{purpose} takes the binomial variance as true, and this fit does not.")
    return rows, Misfit.of(analysis.estimate, rows), rows.each_weight


def _unexplained_rank(rows: Rows, weights: Array, vectors: Iterable[Array], gram: Array) -> int:
    """Count the directions among some vectors that the design's columns do not span.

    `gram` holds the vectors' own weighted products. The fit leaves no residual in any other.
    """
    across = np.vstack([rows.matrix.transposed_times((weights * own)[None]) for own in vectors])
    columns = rows.matrix.gram(weights)
    scale = np.sqrt(np.maximum(columns.diagonal(), 1e-300))
    across = across / scale
    solved = np.linalg.lstsq(columns / np.outer(scale, scale), across.T, rcond=1e-13)[0]
    size = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    return int((np.linalg.eigvalsh((gram - across @ solved) / np.outer(size, size)) > 1e-9).sum())


def _hosmer_lemeshow(analysis: Analysis, groups: int) -> Results:
    """For several outcomes, the versions of Fagerland and Hosmer."""
    purpose = "The Hosmer-Lemeshow test"
    rows, (observed, expected, _), weights = _plain_rows(analysis, purpose)
    response, outcomes = analysis.recipe.response, len(expected)
    is_ordinal = response.scale == "ordinal"
    risk = (
        np.arange(outcomes) @ expected
        if is_ordinal
        else np.delete(expected, response.reference, axis=0).sum(axis=0)
    )
    # Rows of one pattern must tie, whatever rounding their place in a block gave them.
    risk = np.round(risk, 13)
    group = quantile_groups(risk, rows.weights, groups)
    seen, due = (
        np.array([np.bincount(group, own * weights) for own in shares])
        for shares in (observed, expected)
    )
    # Rows whose outcome is certain, as under separation, cannot depart from the fit.
    uncertain = weights * (expected.max(axis=0) < 1)
    sizes = np.bincount(group, uncertain)
    if (filled := int(np.count_nonzero(sizes))) < 3:
        raise StatlrError(f"{purpose} needs at least three distinct levels of risk.")
    members = (group == number for number in range(len(sizes)))
    free = _unexplained_rank(rows, uncertain, members, np.diag(sizes))
    # Where the model follows the groups, as with few patterns, less is left to test than usual.
    left = free * (outcomes - 1) + is_ordinal * max(filled - 1 - free, 0) * (outcomes - 2)
    df = min((filled - 2) * (outcomes - 1) + is_ordinal * (outcomes - 2), left)
    statistic = float(ratio((seen - due) ** 2, due).sum())
    if not df or (not free and statistic < 1e-9):
        raise StatlrError(_CANNOT_FAIL.format(purpose))
    yield "hosmer_lemeshow", (df, statistic, chi_squared_p(statistic, df))


def _le_cessie(analysis: Analysis) -> Results:
    """The unweighted sum of squares test; its statistic is a z score."""
    purpose = "The le Cessie-van Houwelingen test"
    if analysis.recipe.response.scale != "binary" or analysis.specification.link != "logit":
        raise StatlrError(f"{purpose} is defined for a binary outcome under the logit link.")
    rows, (observed, expected, _), weights = _plain_rows(analysis, purpose)
    variance, tilt = weights * expected[0] * expected[1], expected[0] - expected[1]
    residual = weights * (observed[1] - expected[1])
    explained, score = rows.matrix.transposed_times(np.array([variance * tilt, residual]))
    slopes = analysis.estimate.inverse_information @ explained
    spread = variance @ tilt**2 - explained @ slopes
    if spread <= 1e-9 * variance @ tilt**2 + 1e-18 * variance.sum():
        raise StatlrError(_CANNOT_FAIL.format(purpose))
    # The score is zero, except under Firth's penalty, whose pull is no misfit.
    statistic = float((residual @ tilt - slopes @ score) / np.sqrt(spread))
    yield "le_cessie", (np.nan, statistic, float(two_sided_p(np.array(statistic))))


def _last_terms_test(larger: Analysis, labels: list[str]) -> Tested:
    design = larger.recipe.design
    columns = [
        column for label in labels for column in design.term_columns[design.term_number(label)]
    ]
    return columns_test(larger, columns, chosen_test(larger, None))


def _link(analysis: Analysis) -> Results:
    """Refit on the linear predictors and their squares, and test the squares (Pregibon)."""
    estimate, specification = analysis.estimate, analysis.specification
    estimate.model.check_rows_independent("The link test")
    rows = _rows_at_maximum(analysis, "The link test")
    if estimate.separation is not None or specification.nonproportional:
        raise StatlrError("The link test needs finite and proportional coefficients.")
    sample = analysis.rows_for().samples.whole("The link test")
    links = [link - link.mean() for link in estimate.links(rows) if np.ptp(link) > 1e-12]
    if not links:
        raise StatlrError("The link test needs a predictor.")
    hats = [f"hat {at}" for at in range(len(links))]
    squares, added = [f"square of {name}" for name in hats], np.square(links)
    if not _unexplained_rank(rows, np.ones(len(rows)), added, added @ added.T):
        raise StatlrError(_CANNOT_FAIL.format("The link test"))
    roles = replace(specification.roles, offset=None)
    kept = (*analysis.recipe.response.expression.columns, *roles.names)
    # The unused rows stay, with missing predictors, since a sampled unit counts even when emptied.
    table = sample.frame.read(dict.fromkeys(kept))
    predictors = np.full((2 * len(links), len(table)), np.nan)
    predictors[:, slice(None) if sample.positions is None else sample.positions] = [*links, *added]
    columns: dict[str, Any] = {name: table[name].to_series() for name in kept}
    frame = Frame(columns | dict(zip([*hats, *squares], predictors, strict=True)))
    formula = replace(specification.formula, intercept=True, offsets=())
    formula = formula.with_terms([(column_piece(name),) for name in (*hats, *squares)])
    changed = replace(specification.for_refits(), formula=formula, roles=roles, missing="drop")
    result = _last_terms_test(analyse(changed, frame, analysis.recipe.captured), squares)
    if not result.df:
        raise StatlrError(_CANNOT_FAIL.format("The link test"))
    if np.isnan(result.p_value):
        raise StatlrError("The link test has no Wald statistic here: its refit is undetermined.")
    yield "link", result


def _linearity(analysis: Analysis) -> Results:
    """For each predictor that enters as a straight line, test a natural spline with 3 df."""
    design = analysis.recipe.design
    specification = analysis.specification
    data = analysis.rows_for()
    _rows_at_maximum(analysis, "A test of linearity")
    if deviance(analysis) < 1e-6:
        raise StatlrError(_CANNOT_FAIL.format("A test of linearity"))
    table = data.samples.whole("A test of linearity").table
    names = [
        name
        for name in design.variables
        if table[name].kind == "number"
        and variables.is_linear(design, name)
        and any(
            len(pd.unique(v)) >= _FEWEST_VALUES_FOR_A_CURVE
            for v in (table[name].values[:200], table[name].values)
        )
    ]

    def curve(name: str) -> Tested:
        # With many ties, the quantiles of the rows fall on a bound; those of the values do not.
        for spline in ("ns({}, df=3)", "cr({}, df=3, constraints='center')"):
            term = spline.format(column_piece(name).source)
            formula = parse(f". ~ . + {term}", data.frame.names, (), specification.formula)
            try:
                larger = refit(analysis, replace(specification.for_refits(), formula=formula))
                return _last_terms_test(larger, [term])
            except (FormulaError, DataError, ConvergenceError):
                continue
        return Tested(0, np.nan, np.nan)

    for name, result in zip(names, refit_each(analysis, curve, names, "Linearity"), strict=True):
        # A test that could not be made is listed, as NaN, so that it is not taken to have passed.
        if result.df or np.isnan(result.statistic):
            yield f"linearity: {name}", result
