"""What a fit asks of a frame: the columns to read and the rows that are usable."""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from statlr.arrays import Array
from statlr.data.frames import Frame, Table
from statlr.data.partitions import frames_of
from statlr.data.selection import Selection
from statlr.data.sources import InMemory, Source
from statlr.errors import DataError
from statlr.formula.evaluation.expression import Expression, resolve
from statlr.formula.parsing.parser import Formula
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.groupings import RandomRequest
from statlr.model_frame.recipe import Recipe, with_trials
from statlr.model_frame.response import Response
from statlr.model_frame.roles import Roles
from statlr.model_frame.rows import part
from statlr.model_frame.subset import check_comparisons, in_subset

NOT_IN_EARLIER_FIT = "not in the earlier fit"


@dataclass(frozen=True, eq=False)
class Request:
    """A formula with its names resolved, before anything is learned from rows."""

    response: Response
    terms: tuple[tuple[Expression, ...], ...]
    intercept: bool
    offsets: tuple[Expression, ...]
    roles: Roles
    # The caller's event, reference or order of outcomes.
    chosen: Any = None
    raise_on_missing: bool = False
    subset: Expression | None = None
    is_partitioned: bool = False
    # What an earlier fit asked of a partitioned frame: the rows that it left out stay out.
    inherited: tuple["Request", ...] = ()
    random: tuple[RandomRequest, ...] = ()
    # Columns that are read although a row can do without a value in them, as a new row's group.
    optional: tuple[str, ...] = ()

    @classmethod
    def resolve(
        cls, formula: Formula, columns: Collection[str], scope: Mapping[str, Any], roles: Roles
    ) -> "Request":
        known = dict.fromkeys(columns)
        find = functools.cache(lambda operand: resolve(operand, known, scope, formula.text))
        response = Response(find(formula.response), "binary", trials=roles.trials)
        terms = tuple(tuple(map(find, term)) for term in formula.terms)
        offsets = tuple(map(find, formula.offsets))
        random = tuple(RandomRequest.resolve(term, find) for term in formula.random)
        return cls(response, terms, formula.intercept, offsets, roles, random=random)

    @classmethod
    def of(cls, recipe: Recipe) -> "Request":
        """Return the request that reads the same columns as a learned recipe."""
        terms = tuple((f.expression,) for design in recipe.designs for f in design.factors)
        intercept, groups = recipe.design.has_intercept, recipe.group_columns
        return cls(recipe.response, terms, intercept, recipe.offsets, recipe.roles, optional=groups)

    @property
    def group_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.random for name in term.written.columns))

    @property
    def expressions(self) -> list[Expression]:
        terms = (*self.terms, *(term for random in self.random for term in random.terms))
        operands = (operand for term in terms for operand in term)
        return list(dict.fromkeys([self.response.expression, *operands, *self.offsets]))

    @property
    def columns(self) -> list[str]:
        """Every column that the fit reads."""
        used = [name for expression in self.expressions for name in expression.columns]
        tested = self.subset.columns if self.subset else ()
        earlier = [name for request in self.inherited for name in request.columns]
        groups = (*self.group_columns, *self.optional)
        return list(dict.fromkeys([*used, *groups, *self.roles.names, *tested, *earlier]))

    @property
    def required(self) -> tuple[str, ...]:
        """The columns in which a missing value drops a row."""
        used = (name for expression in self.expressions for name in expression.required)
        return (*used, *self.group_columns, *self.roles.names)

    def with_expressions(self, change: Callable[[Expression], Expression]) -> "Request":
        once = functools.cache(change)
        response = replace(self.response, expression=once(self.response.expression))
        terms = tuple(tuple(map(once, term)) for term in self.terms)
        offsets = tuple(map(once, self.offsets))
        random = tuple(term.with_expressions(once) for term in self.random)
        return replace(self, response=response, terms=terms, offsets=offsets, random=random)

    def usable(self, table: Table, among: Array | None = None) -> Selection:
        """Drop the rows outside the subset or `among`, and those with a missing value or no weight."""
        selection = Selection.of(table)
        if self.subset is not None and len(table):
            frequency, response = self.roles.freq_weights, self.response
            ordinal = response.expression.columns if response.scale == "ordinal" else ()
            check_comparisons(self.subset, table, ordinal)
            inside, unknown = in_subset(self.subset, table, frequency, self.is_partitioned)
            selection = selection.without(~inside & ~unknown, "outside the subset")
            if self.raise_on_missing and unknown.any():
                raise DataError(
                    f"A missing value leaves subset= open in {table.row_label(unknown)}."
                )
            selection = selection.without(unknown[selection.at], "subset unknown")
        selection = selection.without_missing(self.required, self.raise_on_missing)
        for earlier in self.inherited:
            among = with_trials(earlier.response, earlier.usable(table)).positions
        if among is not None:
            chosen = np.isin(np.arange(len(table)), among)
            selection = selection.without(
                ~np.asarray(part(chosen, selection.at)), NOT_IN_EARLIER_FIT
            )
        for name in (self.roles.freq_weights, self.roles.prob_weights):
            if name is not None:
                weights = _weights(selection.table, name, whole=name == self.roles.freq_weights)
                selection = selection.without(weights == 0, "zero weight")
        return selection


def _weights(table: Table, name: str, *, whole: bool) -> Array:
    weights = table.numbers(name, "weights")
    bad = (weights < 0) | (weights != np.round(weights)) if whole else weights < 0
    if bad.any():
        rule = (
            "freq_weights count repeated rows, so they are whole and not negative; for sampling "
            "or inverse-probability weights, use prob_weights="
            if whole
            else "prob_weights must not be negative"
        )
        raise DataError(f"{name!r} is {weights[bad][0]:g} in {table.row_label(bad)}: {rule}.")
    return weights


def model_frames(
    frame: Frame, request: Request, recipe: Recipe, extra: Iterable[str] = ()
) -> Source[ModelFrame]:
    """Apply a recipe to the usable rows of any frame, whose `extra` columns stay within reach."""
    columns, is_whole = request.columns, not frame.is_partitioned

    def applied(piece: Frame) -> ModelFrame | None:
        selection = with_trials(recipe.response, request.usable(piece.read(columns)))
        if is_whole:
            selection.check_not_empty()
        return recipe.model_frame(piece, selection) if len(selection.table) else None

    pieces: Source[Any] = InMemory(frame) if is_whole else frames_of(frame, [*columns, *extra])
    return pieces.map(cast(Callable[[Frame], ModelFrame], applied))
