"""The recipe that turns any rows into numbers, and the sample that it gives."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.data.frames import Frame, Table
from statlr.data.selection import Accounting, Selection
from statlr.formula.design import Design, Values
from statlr.formula.expression import Expression
from statlr.formula.factors import as_columns, numbers_of
from statlr.model_frame.response import Response
from statlr.model_frame.rows import Rows

NO_TRIALS = "no trials"


@dataclass(frozen=True)
class Roles:
    """The columns that keywords name."""

    trials: str | None = None
    freq_weights: str | None = None
    prob_weights: str | None = None
    offset: str | None = None
    strata: str | None = None
    cluster: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        single = (self.trials, self.freq_weights, self.prob_weights, self.offset, self.strata)
        return (*(name for name in single if name is not None), *self.cluster)

    @property
    def groups(self) -> tuple[str, ...]:
        """The columns within which rows may depend on each other."""
        return self.cluster or ((self.strata,) if self.strata else ())


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The rows used: their columns as given, their place in the frame, and their design."""

    frame: Frame
    table: Table
    positions: Array | None  # None when every row is used
    rows: Rows
    accounting: Accounting

    @property
    def places(self) -> Array:
        return np.arange(len(self.rows)) if self.positions is None else self.positions

    def take(self, kept: Array) -> "ModelFrame":
        positions = kept if self.positions is None else self.positions[kept]
        return replace(
            self, table=self.table.take(kept), positions=positions, rows=self.rows.take(kept)
        )


def with_trials(response: Response, selection: Selection) -> Selection:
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

    @property
    def predictor_expressions(self) -> list[Expression]:
        return [*(factor.expression for factor in self.design.factors), *self.offsets]

    @property
    def captured(self) -> dict[str, Any]:
        """The caller's functions and constants that the formula uses."""
        expressions = (self.response.expression, *self.predictor_expressions)
        return {name: found for own in expressions for name, found in own.captured.items()}

    @property
    def predictor_columns(self) -> list[str]:
        """The columns that a prediction reads."""
        used = [name for expression in self.predictor_expressions for name in expression.columns]
        return list(dict.fromkeys([*used, *self._predictor_roles]))

    @property
    def required_for_prediction(self) -> list[str]:
        required = [name for e in self.predictor_expressions for name in e.required]
        return [*required, *self._predictor_roles]

    @property
    def _predictor_roles(self) -> list[str]:
        roles = self.roles
        # Within a stratum, a row's repeats compete with the others.
        names = (roles.offset, roles.strata, roles.strata and roles.freq_weights)
        return [name for name in names if name is not None]

    def predictors(self, table: Table, values: Values | None = None) -> Rows:
        """Return the design, offset and strata of complete rows, with no outcome."""
        values = self.design.known_values(table) if values is None else values
        offsets = [
            numbers_of(as_columns(e.evaluate(table), e.label, table)[0], e.label, table)
            for e in self.offsets
        ]
        if self.roles.offset is not None:
            offsets.append(table.numbers(self.roles.offset, "offset"))
        return Rows(
            self.design.matrix(values, len(table)),
            np.zeros(len(table), dtype=np.int8),
            frequency=table.numbers(name, "weights")
            if self.roles.strata and (name := self.roles.freq_weights)
            else None,
            offset=np.array(offsets, dtype=np.float64).sum(axis=0) if offsets else None,
            strata=None if self.roles.strata is None else table[self.roles.strata].coded().values,
        )

    def predictable(self, table: Table, skip_unseen: bool) -> tuple[Selection, Rows | None]:
        """Return the rows that have all that a prediction needs, and their design if any do."""
        selection = Selection.of(table).without_missing(self.required_for_prediction)
        if not len(selection.table):
            return selection, None
        values = (self.design.values if skip_unseen else self.design.known_values)(selection.table)
        if unseen := list(self.design.unseen(values)):
            dropped = functools.reduce(np.logical_or, [rows for _, rows in unseen])
            selection = selection.without(dropped, "unseen level")
            values = [[array[~dropped] for array in arrays] for arrays in values]
        return selection, self.predictors(selection.table, values) if len(selection.table) else None

    def with_trials(self, selection: Selection) -> Selection:
        """Leave out the rows of counts that have no trials."""
        return with_trials(self.response, selection)

    def sample(
        self,
        frame: Frame,
        selection: Selection,
        values: Values | None = None,
        outcome: tuple[Array, Array | None] | None = None,
    ) -> ModelFrame:
        """Build the sample of usable rows, given what learning has already computed."""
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
            self.predictors(table, values), y=y, weights=weights, frequency=frequency, trials=trials
        )
        return ModelFrame(frame, table, selection.positions, rows, selection.accounting)
