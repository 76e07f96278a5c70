"""Preparing a problem whose rows lie in the partitions of a Dask frame."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from statlr.data.frames import Frame, needs_all_rows
from statlr.data.partitions import Partitions, computed, frames_of, task, tree_sum
from statlr.data.selection import Accounting
from statlr.estimators.analysis import Data, Totals
from statlr.estimators.problem import Problem
from statlr.likelihood.model import Model
from statlr.matrix.basis import robust_scales
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.request import Request, samples_of
from statlr.model_frame.rows import Rows
from statlr.model_frame.scan import Survey, learn_from_survey, survey

# Enough that Newton's method needs three or four passes from the sample's estimate.
_PILOT_VALUES, _FEWEST_PILOT_ROWS = 4_000_000, 20_000


def _knowing_proportions(request: Request, frames: Partitions[Frame]) -> Request:
    """Decide for all partitions at once: in one, every proportion may be 0 or 1."""

    def shows(own: Frame) -> bool:
        table = request.usable(own.read(request.columns)).table
        return bool(len(table)) and request.response.shows_proportions(table)

    is_proportion = bool(frames.total(shows))
    return replace(request, response=replace(request.response, is_proportion=is_proportion))


def prepare(
    request: Request, frame: Frame, build: Callable[[Recipe], Model]
) -> tuple[Recipe, Accounting, Totals, Data]:
    """Survey the partitions once. The sample that this yields stays on a worker, as the pilot."""
    if request.roles.strata is not None:
        raise needs_all_rows("clogit, whose strata can span partitions,")
    frames = frames_of(frame, request.columns)
    if request.roles.trials is not None:
        request = _knowing_proportions(request, frames)
    wanted = (
        max(_PILOT_VALUES // (len(request.columns) + 5), _FEWEST_PILOT_ROWS) // len(frames.parts)
        + 1
    )

    def surveyed(own: Frame) -> tuple[Survey, Totals]:
        found, rows = survey(request, own, wanted)
        return found, Totals(0, 0.0, 0.0) if rows is None else Totals.of(rows)

    def learned(summed: tuple[Survey, Totals]) -> tuple[Any, Rows]:
        found, totals = summed
        recipe, pilot = learn_from_survey(request, found, totals.observations)
        outcomes = recipe.weight_scale * np.array(
            [found.outcomes[label] for label in recipe.response.labels]
        )
        totals = totals._replace(
            constant=totals.constant * recipe.weight_scale,
            saturated=totals.saturated * recipe.weight_scale,
        )
        scales = robust_scales(pilot.matrix, recipe.design.has_intercept)
        return (recipe, found.accounting, totals, outcomes, scales), pilot

    leaves = frames.tasks(surveyed)
    kept = computed(task(learned, tree_sum(leaves)), leaves, keep=True)
    recipe, accounting, totals, outcomes, (centre, scale) = task(
        operator.itemgetter(0), kept
    ).compute()
    # A later refit needs the learned outcome to find the rows that have no trials.
    request = replace(request, response=recipe.response)
    samples = samples_of(frame, request, recipe)
    rows = samples.map(lambda sample: sample.rows.collapsed())
    pilot: Partitions[Rows] = Partitions([kept], (operator.itemgetter(1),))
    # Reading dominates a pass, so the information comes with every one.
    problem = Problem(
        build(recipe),
        rows,
        pilot,
        accounting.used,
        recipe.design.has_intercept,
        centre,
        scale,
        outcomes,
        0.0,
    )
    return recipe, accounting, totals, Data(frame, request, samples, problem)
