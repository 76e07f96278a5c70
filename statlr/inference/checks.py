"""Checks of the model as a whole: calibration in groups, the link, linearity."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array, quantile_groups
from statlr.design.formula import column_piece, parse
from statlr.design.frames import Frame
from statlr.errors import DataError, FormulaError, StatlrError, check_choice, check_positive
from statlr.estimation.analysis import Analysis
from statlr.estimation.pipeline import analyse, refit
from statlr.inference import variables
from statlr.inference.hypotheses import Tested, chosen_test, columns_test
from statlr.inference.refits import refit_each
from statlr.inference.row_statistics import Misfit, ratio
from statlr.inference.statistics import outcome_counts
from statlr.inference.wald import chi_squared_p, two_sided_p

Results = Iterator[tuple[str, tuple[float, float, float]]]
_FEWEST_VALUES_FOR_A_CURVE = 5


def events_per_parameter(analysis: Analysis) -> float:
    """Return the count of the rarest outcome over the slopes of one linear predictor.

    For ordered outcomes, the count is that of all but the commonest.
    """
    totals, estimate = outcome_counts(analysis), analysis.estimate
    events = (
        totals.sum() - totals.max() if analysis.recipe.response.scale == "ordinal" else totals.min()
    )
    slopes = estimate.coordinates.design_column[analysis.is_slope & ~estimate.coordinates.aliased]
    return float(events / len(set(slopes.tolist()))) if len(slopes) else np.inf


def goodness_of_fit(analysis: Analysis, tests: Any, groups: int) -> pd.DataFrame:
    """Run the tests named, or all that have a meaning; `attrs["omitted"]` says why any has none."""
    check_positive("groups", groups, whole=True)
    available: dict[str, Callable[[], Results]] = {
        "hosmer_lemeshow": lambda: _hosmer_lemeshow(analysis, groups),
        "le_cessie": lambda: _le_cessie(analysis),
        "link": lambda: _link(analysis),
        "linearity": lambda: _linearity(analysis),
        "events_per_parameter": lambda: iter(
            [("events_per_parameter", (np.nan, events_per_parameter(analysis), np.nan))]
        ),
    }
    analysis.rows_for("goodness_of_fit").samples.whole("goodness_of_fit")
    rows: dict[str, tuple[float, float, float]] = {}
    omitted = {}
    for name in available if tests is None else variables.as_list(tests):
        check_choice("tests", name, available)
        try:
            rows |= dict(available[name]())
        except StatlrError as error:
            if tests is not None:
                raise
            omitted[name] = str(error)
    table = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="test"), list(Tested._fields)
    )
    table.attrs["omitted"] = omitted
    return table


def _plain_rows(analysis: Analysis, purpose: str) -> tuple[Any, Misfit, Array]:
    analysis.estimate.model.check_rows_independent(purpose)
    roles = analysis.recipe.roles
    if (
        roles.cluster
        or roles.prob_weights
        or analysis.specification.vcov == "quasi"
        or analysis.estimate.information is None
    ):
        raise StatlrError(f"{purpose} needs independent, unweighted rows and an unshrunk fit.")
    rows = analysis.working_rows(purpose).whole(purpose)
    weights = rows.each_weight
    return rows, Misfit.of(analysis.estimate, rows), weights


def _hosmer_lemeshow(analysis: Analysis, groups: int) -> Results:
    """For several outcomes, the versions of Fagerland and Hosmer."""
    rows, (observed, expected, _), weights = _plain_rows(analysis, "The Hosmer-Lemeshow test")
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
    filled = int(np.count_nonzero(seen.sum(axis=0)))
    if filled < 3:
        raise StatlrError("The Hosmer-Lemeshow test needs at least three distinct levels of risk.")
    statistic = float(ratio((seen - due) ** 2, due).sum())
    df = (filled - 2) * (outcomes - 1) + is_ordinal * (outcomes - 2)
    yield "hosmer_lemeshow", (df, statistic, chi_squared_p(statistic, df))


def _le_cessie(analysis: Analysis) -> Results:
    """The unweighted sum of squares test; its statistic is a z score."""
    purpose = "The le Cessie-van Houwelingen test"
    if analysis.recipe.response.scale != "binary" or analysis.specification.link != "logit":
        raise StatlrError(f"{purpose} is defined for a binary outcome under the logit link.")
    rows, (observed, expected, _), weights = _plain_rows(analysis, purpose)
    variance, tilt = weights * expected[0] * expected[1], expected[0] - expected[1]
    explained = rows.matrix.transposed_times((variance * tilt)[None])[0]
    spread = variance @ tilt**2 - explained @ analysis.estimate.inverse_information @ explained
    if spread <= 1e-9 * variance.sum():
        raise StatlrError(f"{purpose} has nothing to test: the model fits every pattern exactly.")
    statistic = float((weights * (observed[1] - expected[1])) @ tilt / np.sqrt(spread))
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
    if (
        estimate.separation is not None
        or estimate.information is None
        or specification.nonproportional
    ):
        raise StatlrError("The link test needs finite, unshrunk and proportional coefficients.")
    sample = analysis.rows_for().samples.whole("The link test")
    links = estimate.links(estimate.working_rows(sample.rows))
    hats = {f"hat {at}": link for at, link in enumerate(links) if np.ptp(link)}
    if not hats:
        raise StatlrError("The link test needs a predictor.")
    squares = {f"square of {name}": link**2 for name, link in hats.items()}
    roles = replace(specification.roles, offset=None)
    kept = (*analysis.recipe.response.expression.columns, *roles.names)
    frame = Frame({name: sample.table[name].to_series() for name in kept} | hats | squares)
    formula = replace(specification.formula, intercept=True, offsets=())
    formula = formula.with_terms([(column_piece(name),) for name in (*hats, *squares)])
    changed = replace(specification.for_refits(), formula=formula, roles=roles)
    result = _last_terms_test(analyse(changed, frame, analysis.recipe.captured), list(squares))
    if not result.df:
        raise StatlrError(
            "The link test has nothing to test: the model fits every pattern exactly."
        )
    yield "link", result


def _linearity(analysis: Analysis) -> Results:
    """For each predictor that enters as a straight line, test a natural spline with 3 df."""
    design = analysis.recipe.design
    specification = analysis.specification
    data = analysis.rows_for()
    if analysis.estimate.information is None:
        raise StatlrError("A test of linearity needs an unshrunk fit.")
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

    def curve(name: str) -> Tested | None:
        # With many ties, the quantiles of the rows fall on a bound; those of the values do not.
        for spline in ("ns({}, df=3)", "cr({}, df=3, constraints='center')"):
            term = spline.format(column_piece(name).source)
            formula = parse(f". ~ . + {term}", data.frame.names, (), specification.formula)
            try:
                larger = refit(analysis, replace(specification.for_refits(), formula=formula))
            except (FormulaError, DataError):
                continue
            return _last_terms_test(larger, [term])
        return None

    for name, result in zip(names, refit_each(analysis, curve, names, "Linearity"), strict=True):
        if result is not None and result.df:
            yield f"linearity: {name}", result
