"""The one path from a specification and a frame to an analysis."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.data.frames import Frame
from statlr.data.sources import InMemory
from statlr.errors import DataError
from statlr.estimators import distributed
from statlr.estimators.analysis import Analysis, Data, Totals
from statlr.estimators.maximum import Maximum
from statlr.estimators.penalties import ElasticNet
from statlr.estimators.problem import Problem
from statlr.estimators.shrinkage import shrink
from statlr.estimators.solve import solve
from statlr.estimators.specification import Specification
from statlr.families.binomial import binomial
from statlr.families.cumulative import cumulative
from statlr.families.multinomial import Multinomial
from statlr.formula.algebra import MOST_COEFFICIENTS
from statlr.formula.design import check_size
from statlr.likelihood.conditional import ConditionalModel
from statlr.likelihood.model import Model
from statlr.likelihood.ordinal import OrdinalModel
from statlr.model_frame.learning import read_sample
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.request import Request
from statlr.model_frame.response import Scale
from statlr.parallel import single_threaded_blas
from statlr.solvers.sgd import SGD


class Kind(NamedTuple):
    """One kind of model: how its outcome is read, and how its likelihood is put together."""

    scale: Scale
    build: Callable[[Specification, Recipe, Array], Model]
    # Its own keywords; the first names the event, the reference or the order.
    keywords: tuple[str, ...]
    # Cut points and strata act as intercepts, whatever the formula says.
    implies_intercept: bool = False


def _binary(specification: Specification, recipe: Recipe, columns: Array) -> Model:
    return Model(binomial(specification.link), columns, expected_information=True)


def _multinomial(specification: Specification, recipe: Recipe, columns: Array) -> Model:
    family = Multinomial(len(recipe.response.labels), recipe.response.reference)
    check_size(recipe.design, family.predictors)
    return Model(family, columns)


def _ordinal(specification: Specification, recipe: Recipe, columns: Array) -> Model:
    design = recipe.design
    family = cumulative(len(recipe.response.labels), specification.link)
    freed = {
        c
        for term in specification.nonproportional
        for c in design.term_columns[design.term_number(term)]
    }
    if len(columns) + (family.predictors - 1) * (len(freed) + 1) > MOST_COEFFICIENTS:
        raise DataError(
            f"With these cut points the model has over {MOST_COEFFICIENTS:,} coefficients."
        )
    return OrdinalModel(family, columns, freed=frozenset(freed - {0}))


def _conditional(specification: Specification, recipe: Recipe, columns: Array) -> Model:
    if recipe.response.is_counts:
        raise DataError("clogit takes one outcome in each row; give counts through freq_weights=.")
    return ConditionalModel(binomial("logit"), columns[1:])


KINDS = {
    "logit": Kind("binary", _binary, ("event", "trials", "fractional", "link")),
    "mnlogit": Kind("nominal", _multinomial, ("reference",)),
    "ologit": Kind(
        "ordinal", _ordinal, ("order", "link", "nonproportional"), implies_intercept=True
    ),
    "clogit": Kind("binary", _conditional, ("event", "strata"), implies_intercept=True),
}


SHARED_KEYWORDS = (
    "method",
    "penalty",
    "freq_weights",
    "prob_weights",
    "offset",
    "cluster",
    "vcov",
    "missing",
)


def keywords_of(specification: Specification) -> dict[str, Any]:
    """Return the keywords that would give this specification."""
    chosen, *_ = own = KINDS[specification.model].keywords
    known = vars(specification) | vars(specification.roles) | {chosen: specification.chosen}
    return {keyword: known[keyword] for keyword in (*own, *SHARED_KEYWORDS)}


def build_model(specification: Specification, recipe: Recipe) -> Model:
    """Return the model on every column of the design."""
    columns = np.arange(len(recipe.design.names))
    return KINDS[specification.model].build(specification, recipe, columns)


def analyse(
    specification: Specification,
    frame: Frame,
    scope: Mapping[str, Any],
    earlier: Data | None = None,
) -> Analysis:
    """Fit on all usable rows of the frame, or on those of them that an `earlier` fit used."""
    request = Request.resolve(
        specification.formula,
        frame.names,
        scope,
        KINDS[specification.model].scale,
        specification.roles,
        specification.chosen,
        specification.missing == "raise",
    )
    request = replace(
        request, response=replace(request.response, fractional=specification.fractional)
    )
    if frame.is_partitioned:
        request = replace(request, inherited=(earlier.request,) if earlier else ())
        recipe, accounting, totals, data = distributed.prepare(
            request, frame, partial(build_model, specification)
        )
    else:
        with single_threaded_blas():
            recipe, sample = read_sample(
                request, frame, earlier.samples.whole().positions if earlier else None
            )
            # SGD visits the rows as they were given.
            shortcuts = not (
                isinstance(specification.solver, SGD) or specification.folds_sampled_rows
            )
            model = build_model(specification, recipe)
            problem = Problem.of(
                model, sample.rows, recipe.design.has_intercept, shortcuts=shortcuts
            )
            accounting, totals = sample.accounting, Totals.of(sample.rows)
            data = Data(frame, request, InMemory(sample), problem)
    problem = data.problem
    if not problem.outcome_totals.all():
        raise DataError(
            f"{recipe.response.label!r} has only events, or none: there is nothing to model."
        )
    if (
        specification.fractional
        and problem.outcome_totals.min() < 1e-8 * problem.outcome_totals.sum()
    ):
        raise DataError(
            f"{recipe.response.label!r} averages within 1e-8 of 0 or 1, which is too near to fit. "
            "Rescale it."
        )
    estimate = estimate_for(specification, problem)
    return Analysis(
        specification, recipe, accounting, totals, problem.outcome_totals, estimate, data
    )


def estimate_for(specification: Specification, problem: Problem) -> Maximum:
    if isinstance(specification.penalty, ElasticNet):
        return shrink(problem, specification.penalty)
    return solve(problem, specification.solver, firth=specification.is_firth)


def refit(
    analysis: Analysis, specification: Specification, scope: Mapping[str, Any] | None = None
) -> Analysis:
    """Fit another specification to the rows that an analysis used."""
    data = analysis.rows_for("A refit")
    return analyse(
        specification, data.frame, ChainMap(analysis.recipe.captured, dict(scope or {})), data
    )
