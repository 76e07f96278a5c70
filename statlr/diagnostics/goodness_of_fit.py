"""Checks of the model as a whole: dispersion, calibration in groups, the link, linearity."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis, analyse, reanalyse
from statlr.analysis.fitted import require
from statlr.analysis.fitted_values import FittedValues
from statlr.arrays import Array, as_list, quantile_groups, ratio
from statlr.data.frames import Frame
from statlr.diagnostics import dispersion
from statlr.effects import variables
from statlr.errors import (
    ConvergenceError,
    DataError,
    FormulaError,
    StatlrError,
    check_choice,
    check_positive,
)
from statlr.formula.parsing.operands import column_operand
from statlr.formula.parsing.parser import parse
from statlr.inference.distributions import JointTest, two_sided_p
from statlr.inference.hypotheses import chosen_test, columns_test
from statlr.inference.statistics import deviance, outcome_counts
from statlr.model_frame.rows import Rows

Results = Iterable[tuple[str, tuple[float, float, float]]]
_FEWEST_VALUES_FOR_A_CURVE = 5
NO_LINES = "No predictor with five or more values enters as a straight line that could be bent."
_CANNOT_FAIL = "{} has nothing to test: this model fits whatever it looks at exactly."


def events_per_parameter(analysis: Analysis) -> float:
    """Return the count of the rarest outcome over the slopes of one linear predictor.

    For ordered outcomes, the count is that of all but the commonest, and each freed slope counts.
    """
    if analysis.recipe.response.fractional:
        raise StatlrError("Shares with no trials have no events to count.")
    totals, parameters = outcome_counts(analysis), analysis.fitted.parameters
    slopes = parameters.columns[analysis.is_slope & ~parameters.aliased]
    if not len(slopes):
        return np.inf
    if analysis.recipe.response.scale == "ordinal":
        return float((totals.sum() - totals.max()) / len(slopes))
    return float(totals.min() / len(np.unique(slopes)))


def goodness_of_fit(analysis: Analysis, tests: Any, groups: int) -> pd.DataFrame:
    """Run the tests named, or all that have a meaning; `attrs["omitted"]` says why any has none."""
    check_positive("groups", groups, whole=True)
    available: dict[str, Callable[[], Results]] = {
        "dispersion": lambda: [(name, checked_dispersion(analysis)[:3])],
        "hosmer_lemeshow": lambda: _hosmer_lemeshow(analysis, groups),
        "le_cessie": lambda: _le_cessie(analysis),
        "link": lambda: _link(analysis),
        "linearity": lambda: _linearity(analysis),
        "events_per_parameter": lambda: [(name, (np.nan, events_per_parameter(analysis), np.nan))],
    }
    if dispersion.obstacle(analysis) and (tests is None or "dispersion" not in tests):
        analysis.sample.whole("goodness_of_fit")
    rows: dict[str, tuple[float, float, float]] = {}
    omitted = {}
    for name in available if tests is None else as_list(tests):
        check_choice("tests", name, available)
        try:
            rows |= (found := dict(available[name]()))
            if not found:
                omitted[name] = NO_LINES
        except StatlrError as error:
            if tests is not None:
                raise
            omitted[name] = str(error)
    index = pd.Index(list(rows), name="test")
    table = pd.DataFrame(list(rows.values()), index, list(JointTest._fields))
    table.attrs["omitted"] = omitted
    return table


def checked_dispersion(analysis: Analysis) -> dispersion.Dispersion:
    if obstacle := dispersion.obstacle(analysis):
        raise StatlrError(obstacle)
    if (found := dispersion.dispersion_test(analysis)) is None:
        analysis.sample.data_for("The test of dispersion")
        raise StatlrError(
            "The test of dispersion has nothing to test: each row has one trial, or is fitted exactly."
        )
    return found


def _rows_at_maximum(analysis: Analysis, purpose: str) -> Rows:
    if not (analysis.fitted.information and analysis.fitted.converged):
        raise StatlrError(f"{purpose} needs an unshrunk fit that has converged.")
    return analysis.sample.whole(purpose).rows


def _plain_rows(analysis: Analysis, purpose: str) -> tuple[Rows, FittedValues, Array]:
    """Return the rows, for a test that takes each trial as an independent draw from the model."""
    risks = require(analysis.fitted.risks, purpose)
    if analysis.recipe.random:
        raise StatlrError(
            f"{purpose} is not available with random effects: it needs independent rows."
        )
    if not analysis.recipe.roles.is_simple:
        raise StatlrError(f"{purpose} is not available: it needs independent, unweighted rows.")
    rows, is_robust = _rows_at_maximum(analysis, purpose), analysis.variance.dispersion is None
    if analysis.recipe.response.is_counts if is_robust else not analysis.trusts_likelihood:
        raise StatlrError(f"{purpose} takes the binomial variance as true, and this fit does not.")
    return rows, FittedValues.of(risks, rows), rows.each_weight


def _unexplained_rank(
    analysis: Analysis, weights: Array, vectors: Iterable[Array], gram: Array
) -> int:
    """Count the directions among some vectors that the design's columns do not span.

    `gram` holds the vectors' own weighted products. The fit leaves no residual in any other.
    """
    matrix = analysis.fitted.basis.apply(analysis.sample.whole().rows.matrix)
    across = np.vstack([matrix.transposed_times((weights * vector)[None]) for vector in vectors])
    columns = matrix.gram(weights).entries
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
    scores = np.arange(outcomes) if is_ordinal else np.arange(outcomes) != response.reference
    risk = scores @ expected
    # Rows of one pattern must tie, whatever rounding their place in a block gave them.
    risk = np.round(risk, 13)
    group = quantile_groups(risk, rows.weights, groups)
    seen = np.array([np.bincount(group, share * weights) for share in observed])
    due = np.array([np.bincount(group, share * weights) for share in expected])
    # Rows whose outcome is certain, as under separation, cannot depart from the fit.
    uncertain = weights * (expected.max(axis=0) < 1)
    sizes = np.bincount(group, uncertain)
    if (filled := int(np.count_nonzero(sizes))) < 3:
        raise StatlrError(f"{purpose} needs at least three distinct levels of risk.")
    members = (group == number for number in range(len(sizes)))
    free = _unexplained_rank(analysis, uncertain, members, np.diag(sizes))
    # Where the model follows the groups, as with few patterns, less is left to test than usual.
    left = free * (outcomes - 1) + is_ordinal * max(filled - 1 - free, 0) * (outcomes - 2)
    df = min((filled - 2) * (outcomes - 1) + is_ordinal * (outcomes - 2), left)
    statistic = float(ratio((seen - due) ** 2, due).sum())
    if not df or (not free and statistic < 1e-9):
        raise StatlrError(_CANNOT_FAIL.format(purpose))
    yield "hosmer_lemeshow", JointTest.of(statistic, df)


def _le_cessie(analysis: Analysis) -> Results:
    """The unweighted sum of squares test; its statistic is a z score."""
    purpose = "The le Cessie-van Houwelingen test"
    if not analysis.recipe.response.is_binary or analysis.specification.link.name != "logit":
        raise StatlrError(f"{purpose} is defined for a binary outcome under the logit link.")
    rows, (observed, expected, _), weights = _plain_rows(analysis, purpose)
    variance, tilt = weights * expected[0] * expected[1], expected[0] - expected[1]
    fitted, residual = analysis.fitted, weights * (observed[1] - expected[1])
    explained = require(fitted.risks, purpose)(rows).totals(weights * tilt)[1, 1:]
    ((_, (score,)),) = require(fitted.scores, purpose)(rows).by_group(np.zeros(len(rows), int), 1)
    slopes = require(fitted.information, purpose).model_covariance.matrix @ explained
    spread = variance @ tilt**2 - explained @ slopes
    if spread <= 1e-9 * variance @ tilt**2 + 1e-18 * variance.sum():
        raise StatlrError(_CANNOT_FAIL.format(purpose))
    # The score is zero, except under Firth's penalty, whose pull is no misfit.
    statistic = float((residual @ tilt - slopes @ score) / np.sqrt(spread))
    yield "le_cessie", (np.nan, statistic, float(two_sided_p(np.array(statistic))))


def _last_terms_test(larger: Analysis, labels: list[str]) -> JointTest:
    design = larger.recipe.design
    columns = [column for label in labels for column in design.columns_of(label)]
    return columns_test(larger, columns, chosen_test(larger, None))


def _link(analysis: Analysis) -> Results:
    """Refit on the linear predictors and their squares, and test the squares (Pregibon)."""
    risks, specification = require(analysis.fitted.risks, "The link test"), analysis.specification
    rows = _rows_at_maximum(analysis, "The link test")
    if analysis.fitted.is_separated or specification.nonproportional:
        raise StatlrError("The link test needs finite and proportional coefficients.")
    used = analysis.sample.whole()
    links = [link - link.mean() for link in risks(rows).links() if np.ptp(link) > 1e-12]
    if not links:
        raise StatlrError("The link test needs a predictor.")
    hats = [f"hat {at}" for at in range(len(links))]
    squares, added = [f"square of {name}" for name in hats], np.square(links)
    if not _unexplained_rank(analysis, np.ones(len(rows)), added, added @ added.T):
        raise StatlrError(_CANNOT_FAIL.format("The link test"))
    roles = replace(specification.roles, offset=None)
    recipe = analysis.recipe
    slopes = [name for design in recipe.designs[1:] for name in design.variables]
    kept = (*recipe.response.expression.columns, *roles.names, *recipe.group_columns, *slopes)
    # The unused rows stay, with missing predictors, since a sampled unit counts even when emptied.
    table = used.source.read(dict.fromkeys(kept))
    predictors = np.full((2 * len(links), len(table)), np.nan)
    predictors[:, used.places] = [*links, *added]
    columns: dict[str, Any] = {name: table[name].to_series() for name in kept}
    frame = Frame(columns | dict(zip([*hats, *squares], predictors, strict=True)))
    formula = replace(specification.formula, intercept=True, offsets=())
    formula = formula.with_terms([(column_operand(name),) for name in (*hats, *squares)])
    keywords = {**specification.keywords, "missing": "drop"}
    for_refits = specification.for_refits(formula)
    changed = replace(for_refits, roles=roles, keywords=keywords, subset=None)
    result = _last_terms_test(analyse(changed, frame, analysis.recipe.captured), squares)
    if not result.df:
        raise StatlrError(_CANNOT_FAIL.format("The link test"))
    if np.isnan(result.p_value):
        raise StatlrError("The link test has no Wald statistic here: its refit is undetermined.")
    yield "link", result


def _linearity(analysis: Analysis) -> Results:
    """For each predictor that enters as a straight line, test a natural spline with 3 df."""
    design, specification = analysis.recipe.design, analysis.specification
    _rows_at_maximum(analysis, "A test of linearity")
    if deviance(analysis) < 1e-6:
        raise StatlrError(_CANNOT_FAIL.format("A test of linearity"))
    table, columns = analysis.sample.whole().table, analysis.sample.whole().source.names

    def can_bend(name: str) -> bool:
        if table[name].kind != "number" or not variables.is_linear(design, name):
            return False
        first_then_all = table[name].values[:200], table[name].values
        return any(len(pd.unique(x)) >= _FEWEST_VALUES_FOR_A_CURVE for x in first_then_all)

    def curve(name: str) -> JointTest:
        # With many ties, the quantiles of the rows fall on a bound; those of the values do not.
        for spline in ("ns({}, df=3)", "cr({}, df=3, constraints='center')"):
            term = spline.format(column_operand(name).source)
            formula = parse(f". ~ . + {term}", columns, (), specification.formula)
            try:
                larger = reanalyse(specification.for_refits(formula), analysis.sample)
                return _last_terms_test(larger, [term])
            except (FormulaError, DataError, ConvergenceError):
                continue
        return JointTest(0, np.nan, np.nan)

    names = list(filter(can_bend, design.variables))
    results = analysis.sample.each_refit(curve, names, "Linearity")
    for name, result in zip(names, results, strict=True):
        # A test that could not be made is listed, as NaN, so that it is not taken to have passed.
        if result.df or np.isnan(result.statistic):
            yield f"linearity: {name}", result
