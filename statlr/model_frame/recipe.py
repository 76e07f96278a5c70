"""The recipe that turns any rows into numbers, in the same way as the fitted ones."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.data.frames import Frame, Table
from statlr.data.selection import Selection
from statlr.formula.design import Design, FactorValues
from statlr.formula.evaluation.expression import Expression
from statlr.formula.factors import as_columns, numbers_of
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.groupings import Grouped, Grouping
from statlr.model_frame.response import Response
from statlr.model_frame.roles import Roles
from statlr.model_frame.rows import MATCHED_SETS, Rows

NO_TRIALS = "no trials"


def with_trials(response: Response, selection: Selection) -> Selection:
    """Leave out the rows of counts that have no trials."""
    if not (response.is_counts and len(selection.table)):
        return selection
    return selection.without(np.asarray(response.encode(selection.table)[1]) == 0, NO_TRIALS)


@dataclass(frozen=True, eq=False)
class Recipe:
    """Everything learned from the fitted rows that turns any rows into numbers."""

    response: Response
    design: Design
    offsets: tuple[Expression, ...]
    roles: Roles
    # What sampling weights are multiplied by, to average one over the fitted rows.
    weight_scale: float = 1.0
    random: tuple[Grouping, ...] = ()

    def without_groups(self) -> "Recipe":
        """Return the recipe that reads no grouping column, and takes every row's group as new."""
        return replace(self, random=tuple(replace(g, labels=None) for g in self.random))

    def without_random(self) -> "Recipe":
        """Return the recipe of the fixed part, which reads nothing that only a random term uses."""
        return replace(self, random=())

    @property
    def designs(self) -> list[Design]:
        """The fixed design, then those whose columns make `Rows.random`."""
        return [self.design, *(design for grouping in self.random for design in grouping.designs)]

    @property
    def group_columns(self) -> tuple[str, ...]:
        """The columns that are read to find a row's groups."""
        known = (grouping for grouping in self.random if grouping.labels is not None)
        return tuple(dict.fromkeys(name for grouping in known for name in grouping.columns))

    @property
    def predictor_expressions(self) -> list[Expression]:
        return [*(f.expression for design in self.designs for f in design.factors), *self.offsets]

    @property
    def captured(self) -> dict[str, Any]:
        """The caller's functions and constants that the formula uses."""
        expressions = (self.response.expression, *self.predictor_expressions)
        return {name: found for e in expressions for name, found in e.captured.items()}

    @property
    def offset_columns(self) -> set[str]:
        """The columns that any offset reads."""
        named = [name for offset in self.offsets for name in offset.columns]
        return {*named, *filter(None, [self.roles.offset])}

    @property
    def has_offset(self) -> bool:
        return bool(self.offsets) or self.roles.offset is not None

    @property
    def predictor_columns(self) -> list[str]:
        """The columns that a prediction reads."""
        used = [name for expression in self.predictor_expressions for name in expression.columns]
        return list(dict.fromkeys([*used, *self._predictor_roles, *self.group_columns]))

    @property
    def required_for_prediction(self) -> list[str]:
        required = [name for e in self.predictor_expressions for name in e.required]
        return [*required, *self._predictor_roles]

    @property
    def _predictor_roles(self) -> list[str]:
        roles = self.roles
        # Within a matched set, a row's repeats compete with the others.
        names = (roles.offset, roles.matched_sets, roles.matched_sets and roles.freq_weights)
        return [name for name in names if name is not None]

    def predictors(
        self, table: Table, values: FactorValues | None = None, grouped: Grouped | None = None
    ) -> Rows:
        """Return the design, offset and groupings of complete rows, with no outcome."""
        values = self.design.known_values(table) if values is None else values
        offsets = [
            numbers_of(as_columns(e.evaluate(table), e.label, table)[0], e.label, table)
            for e in self.offsets
        ]
        if self.roles.offset is not None:
            offsets.append(table.numbers(self.roles.offset, "offset"))
        sets, repeats = self.roles.matched_sets, self.roles.freq_weights
        codes, random = grouped or Grouped.of(self.random, table)
        return Rows(
            self.design.matrix(values, len(table)),
            np.zeros(len(table), dtype=np.int8),
            frequency=table.numbers(repeats, "weights") if sets and repeats else None,
            offset=np.array(offsets, dtype=np.float64).sum(axis=0) if offsets else None,
            groupings=codes if sets is None else {MATCHED_SETS: table[sets].coded().values},
            random=random,
        )

    def predictable(self, table: Table, skip_unseen: bool) -> tuple[Selection, Rows | None]:
        """Return the rows that have all that a prediction needs, and their design if any do."""
        selection = Selection.of(table).without_missing(self.required_for_prediction)
        if not len(selection.table):
            return selection, None
        values = (self.design.values if skip_unseen else self.design.known_values)(selection.table)
        unseen = list(self.design.unseen(values))
        for design in self.designs[1:] if skip_unseen else ():
            unseen += design.unseen(design.values(selection.table))
        if unseen:
            dropped = functools.reduce(np.logical_or, [rows for _, rows in unseen])
            selection = selection.without(dropped, "unseen level")
            values = [[array[~dropped] for array in arrays] for arrays in values]
        return selection, self.predictors(selection.table, values) if len(selection.table) else None

    def model_frame(
        self,
        frame: Frame,
        selection: Selection,
        values: FactorValues | None = None,
        outcome: tuple[Array, Array | None] | None = None,
        grouped: Grouped | None = None,
    ) -> ModelFrame:
        """Build the model frame of usable rows, given what learning has already computed."""
        table, roles = selection.table, self.roles
        y, trials = outcome or self.response.encode(table)
        frequency, sampling = (
            table.numbers(name, "weights") if name in table.columns and name else None
            for name in (roles.freq_weights, roles.prob_weights)
        )
        factors = [frequency, trials, None if sampling is None else sampling * self.weight_scale]
        present = [factor for factor in factors if factor is not None]
        weights = functools.reduce(np.multiply, present) if present else None
        rows = replace(
            self.predictors(table, values, grouped),
            y=y,
            weights=weights,
            frequency=frequency,
            trials=trials,
        )
        return ModelFrame(frame, table, selection.positions, rows, selection.accounting)
