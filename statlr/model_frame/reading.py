"""From a request and a data frame to the sample, whether in memory or in a Dask frame."""

import operator
from dataclasses import replace

import numpy as np

from statlr.arrays import Array
from statlr.data.frames import Frame, needs_all_rows
from statlr.data.partitions import Partitions, computed, frames_of, task, tree_sum
from statlr.data.selection import Accounting
from statlr.data.sources import InMemory
from statlr.errors import DataError
from statlr.model_frame.groupings import check_groups
from statlr.model_frame.learning import learn
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.request import Request, model_frames
from statlr.model_frame.rows import Rows
from statlr.model_frame.sample import Data, Sample, Totals
from statlr.model_frame.scan import Scan, learn_from_scan, scan
from statlr.model_frame.whole_groups import check_one_grouping, grouped_frames
from statlr.parallel import single_threaded_blas

# Enough that Newton's method needs three or four passes from the pilot's estimate.
_PILOT_VALUES, _FEWEST_PILOT_ROWS = 4_000_000, 20_000


def read_sample(request: Request, frame: Frame, earlier: Data | None = None) -> Sample:
    """Learn from all usable rows of the frame, or from those of them that an `earlier` fit used."""
    sample = (_partitioned if frame.is_partitioned else _in_memory)(request, frame, earlier)
    response, totals = sample.recipe.response, sample.outcome_totals
    check_groups(sample.recipe.random)
    if not totals.all():
        raise DataError(f"{response.label!r} has only events, or none: there is nothing to model.")
    if response.fractional and totals.min() < 1e-8 * totals.sum():
        raise DataError(
            f"{response.label!r} averages within 1e-8 of 0 or 1, which is too near to fit. "
            "Rescale it."
        )
    return sample


def _in_memory(request: Request, frame: Frame, earlier: Data | None) -> Sample:
    among = earlier.frames.whole().positions if earlier else None
    with single_threaded_blas():
        recipe, used = learn(request, frame, request.usable(frame.read(request.columns), among))
        outcomes = used.rows.outcome_totals(len(recipe.response.labels))
        data = Data(frame, request, InMemory(used))
        return Sample(recipe, used.accounting, Totals.of(used.rows), outcomes, data)


def _partitioned(request: Request, frame: Frame, earlier: Data | None) -> Sample:
    """Scan the partitions once. The rows that this yields stay on a worker, as the pilot."""
    if request.roles.matched_sets is not None:
        raise needs_all_rows("clogit, whose strata can span partitions,")
    check_one_grouping(request)
    request = replace(request, is_partitioned=True, inherited=(earlier.request,) if earlier else ())
    pieces = frames_of(frame, request.columns)
    if request.roles.trials is not None:
        request = _knowing_proportions(request, pieces)
    pilot_rows = max(_PILOT_VALUES // (len(request.columns) + 5), _FEWEST_PILOT_ROWS)
    wanted = pilot_rows // len(pieces.parts) + 1

    def learned(found: Scan) -> tuple[tuple[Recipe, Accounting, Totals, Array], Rows]:
        recipe, pilot = learn_from_scan(request, found)
        (observations, *sums), scale = found.totals, recipe.weight_scale
        totals = Totals(observations, *(scale * total for total in sums))
        outcomes = scale * np.array([found.outcomes[label] for label in recipe.response.labels])
        return (recipe, found.accounting, totals, outcomes), pilot

    leaves = pieces.tasks(lambda piece: scan(request, piece, wanted))
    kept = computed(task(learned, tree_sum(leaves)), leaves, keep=True)
    recipe, accounting, totals, outcomes = task(operator.itemgetter(0), kept).compute()
    # A later refit needs the learned outcome to find the rows that have no trials.
    request = replace(request, response=recipe.response)
    pilot: Partitions[Rows] = Partitions([kept], (operator.itemgetter(1),))
    frames = (
        grouped_frames(pieces, request, recipe)
        if request.random
        else model_frames(frame, request, recipe)
    )
    data = Data(frame, request, frames, pilot)
    return Sample(recipe, accounting, totals, outcomes, data)


def _knowing_proportions(request: Request, pieces: Partitions[Frame]) -> Request:
    """Decide for all partitions at once: in one, every proportion may be 0 or 1."""

    def shows(piece: Frame) -> bool:
        table = request.usable(piece.read(request.columns)).table
        return bool(len(table)) and request.response.shows_proportions(table)

    is_proportion = bool(pieces.total(shows))
    return replace(request, response=replace(request.response, is_proportion=is_proportion))
