"""Learning a design from partitions, in one pass.

Each partition gives exact counts, a sketch of what each transform learns from, and a few rows: a
sample, plus a row of every level. The design is then learned from those rows as it is in memory.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.arrays import Array, spread_rows
from statlr.data.categories import concatenated
from statlr.data.frames import Frame, Table
from statlr.data.selection import Accounting, Selection
from statlr.errors import StatlrError
from statlr.formula.design import Design
from statlr.formula.evaluation.expression import Expression, Sketches
from statlr.formula.factors import as_columns, numbers_of
from statlr.formula.functions.builtins import Counts
from statlr.formula.functions.levels import DeclaredFactor
from statlr.formula.limits import MOST_COEFFICIENTS
from statlr.model_frame.learning import learn
from statlr.model_frame.recipe import Recipe, with_trials
from statlr.model_frame.request import Request
from statlr.model_frame.response import Response
from statlr.model_frame.rows import Rows
from statlr.model_frame.sample import Totals
from statlr.model_frame.whole_groups import SeenGroups

_MOST_BALANCED_OUTCOMES = 32


class Scan(NamedTuple):
    """What partitions report. It adds across them."""

    accounting: Accounting
    totals: Totals
    # The weight of each outcome, and the sum of frequency times sampling weight.
    outcomes: dict[Any, float]
    sampling_weight: float
    sketches: dict[str, Sketches]
    # Rows, each with how many of the partition's it stands for.
    examples: list[tuple[pd.DataFrame, Array]]
    groups: SeenGroups | None = None


def scan(request: Request, frame: Frame, wanted: int) -> Scan:
    """Scan one partition, and keep about `wanted` of its rows."""
    selection = request.usable(frame.read(request.columns))
    if not len(selection.table):
        return Scan(selection.accounting, Totals(0), {}, 0.0, {}, [])
    recipe = Recipe(
        _local_response(request.response, selection.table), Design((), ()), (), request.roles
    )
    selection = with_trials(recipe.response, selection)
    if not len(table := selection.table):
        return Scan(selection.accounting, Totals(0), {}, 0.0, {}, [])
    rows, labels = recipe.model_frame(frame, selection).rows, recipe.response.labels
    weights, totals = rows.each_weight, rows.outcome_totals(len(labels))
    stands_for = np.zeros(len(rows))
    is_balanced = rows.trials is None and len(labels) <= _MOST_BALANCED_OUTCOMES
    classes, count = (rows.y, len(labels)) if is_balanced else (np.zeros(len(rows)), 1)
    groups = [np.flatnonzero(classes == code) for code in range(count)]
    for group in groups:
        taken = group[spread_rows(len(group), max(wanted // len(groups), 1))]
        stands_for[taken] = len(group) / len(taken)
    sketches = {}
    for expression in request.expressions:
        sketches[expression.operand.code] = expression.sketches(table, rows.frequency)
        is_outcome = expression is request.response.expression and rows.trials is None
        learns = bool(sketches[expression.operand.code])
        first = _first_rows(rows.y) if is_outcome else _level_rows(expression, table, learns)
        stands_for[first] = np.maximum(stands_for[first], 1)
    kept = np.flatnonzero(stands_for)
    examples = frame.rows(kept if selection.positions is None else selection.positions[kept])
    sampling = float((weights if rows.trials is None else weights / rows.trials).sum())
    outcomes, kept_rows = dict(zip(labels, totals, strict=True)), [(examples, stands_for[kept])]
    seen = SeenGroups.of(request, frame, selection) if request.random else None
    return Scan(
        selection.accounting, Totals.of(rows), outcomes, sampling, sketches, kept_rows, seen
    )


def _local_response(blank: Response, table: Table) -> Response:
    """Return the outcome as this partition alone shows it, which may be with one value."""
    if blank.expression.sketches(table, None):
        raise StatlrError(
            "On a Dask frame, the outcome cannot use a transform that learns from the rows."
        )
    value = blank.expression.evaluate(table)
    if counts := blank.as_counts(value):
        return counts
    return replace(blank, labels=as_columns(value, blank.label, table)[0].coded().levels)


def _first_rows(codes: Array) -> Array:
    """Return a row of each code, looking no further than the first rows if they hold all."""
    count = np.count_nonzero(np.bincount(codes[codes >= 0]))
    for end in (64 * count, len(codes)):
        first = np.flatnonzero(~pd.Series(codes[:end]).duplicated().to_numpy())
        if len(first) >= count + bool(codes.min() < 0):
            break
    return first[: MOST_COEFFICIENTS + 1]


def _level_rows(expression: Expression, table: Table, learns: bool) -> Array:
    """Return a row of each level that a term's operand has here; check its numbers if it has none."""
    if learns:
        return np.zeros(0, dtype=np.intp)
    value = expression.evaluate(table)
    columns = [] if isinstance(value, Counts) else as_columns(value, expression.label, table)
    if columns and (isinstance(value, DeclaredFactor) or columns[0].is_coded):
        return _first_rows((columns[0] if columns[0].is_coded else columns[0].coded()).values)
    for column in columns:
        numbers_of(column, expression.label, table)
    return np.zeros(0, dtype=np.intp)


def learn_from_scan(request: Request, found: Scan) -> tuple[Recipe, Rows]:
    """Return the recipe, and the example rows weighted to stand for all."""
    frames, stands_for = zip(*found.examples, strict=True) if found.examples else ((), ())
    Selection(Table({}, pd.RangeIndex(0)), None, found.accounting).check_not_empty()
    frame = Frame(concatenated(frames))
    table = frame.read(request.columns)
    sketches = found.sketches
    taught = request.with_expressions(
        lambda e: e.learn_from_sketches(sketches[e.operand.code], table)
    )
    recipe, examples = learn(taught, frame, taught.usable(table))
    rows, multiplier = examples.rows, np.concatenate(stands_for)
    if found.groups is not None:
        recipe = found.groups.taught(request, recipe)
        rows = replace(rows, groupings={g.name: g.codes(examples.table) for g in recipe.random})
    if request.roles.prob_weights is not None:
        scale = found.totals.observations / found.sampling_weight
        multiplier *= scale / recipe.weight_scale
        recipe = replace(recipe, weight_scale=scale)
    return recipe, rows.reweighted(multiplier)
