"""Learning a recipe from the usable rows of a frame."""

from collections.abc import Iterable

import numpy as np

from statlr.arrays import Array
from statlr.data.frames import Frame, Table
from statlr.data.selection import Selection
from statlr.errors import DataError, FormulaError, listing
from statlr.formula.design import learn_design
from statlr.formula.factors import check_distinct_labels
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.groupings import learn_groupings
from statlr.model_frame.recipe import NO_TRIALS, Recipe
from statlr.model_frame.request import Request
from statlr.model_frame.response import learn_response
from statlr.model_frame.roles import Roles


def learn(request: Request, frame: Frame, selection: Selection) -> tuple[Recipe, ModelFrame]:
    """Learn the recipe from usable rows, and apply it to them."""
    selection.check_not_empty()
    table, roles = selection.table, request.roles
    frequency = None if roles.freq_weights is None else table.numbers(roles.freq_weights, "weights")
    for name in filter(None, (roles.matched_sets, *roles.cluster)):
        if table[name].kind == "text":
            check_distinct_labels(table[name].levels, name)
    response, y, trials = learn_response(request.response, table, frequency, request.chosen)
    for dropped, reason in _uninformative(table, roles, y, trials):
        if dropped.any():
            return learn(request, frame, selection.without(dropped, reason))
    predictors = response.predictors
    design, values = learn_design(request.terms, request.intercept, table, frequency, predictors)
    if repeated := _repeated(design.names):
        raise FormulaError(f"Two coefficients would be named {listing(repeated)}; rename a column.")
    offsets = tuple(offset.learn(table, frequency)[0] for offset in request.offsets)
    scale = 1.0
    if roles.prob_weights is not None:
        scale = 1 / float(
            np.average(table.numbers(roles.prob_weights, "weights"), weights=frequency)
        )
    random, grouped = learn_groupings(request.random, table, frequency, predictors)
    recipe = Recipe(response, design, offsets, roles, scale, random)
    return recipe, recipe.model_frame(frame, selection, values, (y, trials), grouped)


def _uninformative(
    table: Table, roles: Roles, y: Array, trials: Array | None
) -> Iterable[tuple[Array, str]]:
    if trials is not None:
        yield trials == 0, NO_TRIALS
    if roles.matched_sets is not None:
        sets = table[roles.matched_sets].coded().values
        _check_constant_within(table, sets, [*roles.cluster, *filter(None, [roles.prob_weights])])
        events, sizes = np.bincount(sets, y), np.bincount(sets)
        uniform = (events == 0) | (events == sizes)
        counted = "1 stratum" if uniform.sum() == 1 else f"{uniform.sum():,} strata"
        yield uniform[sets], f"{counted} with one outcome only"


def _check_constant_within(table: Table, sets: Array, names: Iterable[str]) -> None:
    for name in names:
        codes, of_set = table[name].coded().values, np.zeros(int(sets.max()) + 1, dtype=np.int64)
        of_set[sets] = codes
        if (differs := of_set[sets] != codes).any():
            raise DataError(
                f"{name!r} varies within the stratum of {table.row_label(differs)}. A stratum is "
                "one unit, so its rows must share their cluster and their sampling weight."
            )


def _repeated(names: tuple[str, ...]) -> list[str]:
    if len(set(names)) == len(names):
        return []
    return [name for name in dict.fromkeys(names) if names.count(name) > 1]
