"""From a frame to the rows that a model is fitted on: one row mask, then the design."""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from statlr.arrays import Array
from statlr.design.design import Design, Values, learn_design
from statlr.design.expression import Expression, resolve
from statlr.design.factors import as_columns, check_distinct_labels, numbers_of
from statlr.design.formula import Formula
from statlr.design.frames import Frame, Table
from statlr.design.response import Response, Scale, learn_response
from statlr.design.rows import Rows, part
from statlr.errors import DataError, FormulaError, listing

_NO_TRIALS = "no trials"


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


class Accounting(NamedTuple):
    """What became of the frame's rows. It adds across partitions."""

    given: int
    used: int
    # Rows dropped for each reason; a row with several missing values counts under each.
    missing: dict[str, int]
    excluded: dict[str, int]


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows used: their columns as given, their place in the frame, and their design."""

    frame: Frame
    table: Table
    positions: Array | None  # None when every row is used
    rows: Rows
    accounting: Accounting

    def take(self, kept: Array) -> "Sample":
        positions = kept if self.positions is None else self.positions[kept]
        return replace(
            self, table=self.table.take(kept), positions=positions, rows=self.rows.take(kept)
        )


@dataclass(frozen=True, eq=False)
class Request:
    """A formula with its names resolved, before anything is learned from rows."""

    response: Response
    terms: tuple[tuple[Expression, ...], ...]
    intercept: bool
    offsets: tuple[Expression, ...]
    roles: Roles
    # The caller's event, reference or order of outcomes.
    chosen: Any
    raise_on_missing: bool
    # Columns of an earlier fit, whose missing values drop rows here too.
    inherited: tuple[str, ...] = ()

    @classmethod
    def resolve(
        cls,
        formula: Formula,
        columns: Collection[str],
        scope: Mapping[str, Any],
        scale: Scale,
        roles: Roles,
        chosen: Any,
        raise_on_missing: bool,
    ) -> "Request":
        known = dict.fromkeys(columns)
        find = functools.cache(lambda piece: resolve(piece, known, scope, formula.text))
        response = Response(find(formula.response), scale, trials=roles.trials)
        terms = tuple(tuple(map(find, term)) for term in formula.terms)
        offsets = tuple(map(find, formula.offsets))
        return cls(response, terms, formula.intercept, offsets, roles, chosen, raise_on_missing)

    @classmethod
    def of(cls, recipe: "Recipe") -> "Request":
        """Return the request that reads the same columns as a learned recipe."""
        terms = tuple((factor.expression,) for factor in recipe.design.factors)
        return cls(
            recipe.response,
            terms,
            recipe.design.has_intercept,
            recipe.offsets,
            recipe.roles,
            None,
            False,
        )

    @property
    def expressions(self) -> list[Expression]:
        return [self.response.expression, *(e for term in self.terms for e in term), *self.offsets]

    @property
    def columns(self) -> list[str]:
        """Every column that the fit reads."""
        used = [name for expression in self.expressions for name in expression.columns]
        return list(dict.fromkeys([*used, *self.roles.names, *self.inherited]))

    @property
    def required(self) -> tuple[str, ...]:
        """The columns in which a missing value drops a row."""
        own = (name for expression in self.expressions for name in expression.required)
        return (*own, *self.roles.names, *self.inherited)

    def with_expressions(self, change: Callable[[Expression], Expression]) -> "Request":
        once = functools.cache(change)
        return replace(
            self,
            response=replace(self.response, expression=once(self.response.expression)),
            terms=tuple(tuple(map(once, term)) for term in self.terms),
            offsets=tuple(map(once, self.offsets)),
        )

    def usable(self, table: Table, among: Array | None = None) -> "Selection":
        """Drop the rows with a missing value or no weight, from all or from those `among`."""
        selection = Selection.of(table).without_missing(self.required, self.raise_on_missing)
        if among is not None:
            chosen = np.isin(np.arange(len(table)), among)
            selection = selection.without(
                ~np.asarray(part(chosen, selection.at)), "not in the earlier fit"
            )
        for name in (self.roles.freq_weights, self.roles.prob_weights):
            if name is not None:
                weights = _weights(selection.table, name, whole=name == self.roles.freq_weights)
                selection = selection.without(weights == 0, "zero weight")
        return selection


class Selection(NamedTuple):
    """Some rows of a frame, and why the others were left out."""

    table: Table
    positions: Array | None
    accounting: Accounting

    @classmethod
    def of(cls, table: Table) -> "Selection":
        return cls(table, None, Accounting(len(table), len(table), {}, {}))

    @property
    def at(self) -> Array | slice:
        return slice(None) if self.positions is None else self.positions

    def without(self, dropped: Array, reason: str | None) -> "Selection":
        if not dropped.any():
            return self
        kept = np.flatnonzero(~dropped)
        counted = {reason: int(dropped.sum())} if reason else {}
        accounting = self.accounting._replace(
            used=len(kept), excluded=self.accounting.excluded | counted
        )
        positions = kept if self.positions is None else self.positions[kept]
        return Selection(self.table.take(kept), positions, accounting)

    def without_missing(self, names: Iterable[str], refuse: bool = False) -> "Selection":
        masks = {name: mask for name in names if (mask := self.table[name].missing) is not None}
        if not masks:
            return self
        if refuse:
            name, mask = next(iter(masks.items()))
            raise DataError(
                f"{name!r} is missing in {self.table.row_label(mask)} ({mask.sum():,} in all). "
                "Fill in or drop the rows that hold NaN."
            )
        counts = {name: int(mask.sum()) for name, mask in masks.items()}
        counted = self._replace(accounting=self.accounting._replace(missing=counts))
        return counted.without(functools.reduce(np.logical_or, masks.values()), None)

    def check_not_empty(self) -> None:
        if self.accounting.used:
            return
        reasons = [f"{name!r} is missing in {n:,}" for name, n in self.accounting.missing.items()]
        reasons += [f"{reason} in {n:,}" for reason, n in self.accounting.excluded.items()]
        given = f"the {self.accounting.given:,} given"
        raise DataError(f"No rows are left to use of {'; '.join([given, *reasons])}.")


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
        if not (self.response.is_counts and len(selection.table)):
            return selection
        return selection.without(
            np.asarray(self.response.encode(selection.table)[1]) == 0, _NO_TRIALS
        )

    def sample(
        self,
        frame: Frame,
        selection: Selection,
        values: Values | None = None,
        outcome: tuple[Array, Array | None] | None = None,
    ) -> Sample:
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
        return Sample(frame, table, selection.positions, rows, selection.accounting)


def learn(request: Request, frame: Frame, selection: Selection) -> tuple[Recipe, Sample]:
    """Learn the recipe from usable rows, and apply it to them."""
    selection.check_not_empty()
    table, roles = selection.table, request.roles
    frequency = None if roles.freq_weights is None else table.numbers(roles.freq_weights, "weights")
    for name in filter(None, (roles.strata, *roles.cluster)):
        if table[name].kind == "text":
            check_distinct_labels(table[name].levels, name)
    response, y, trials = learn_response(request.response, table, frequency, request.chosen)
    for dropped, reason in _uninformative(table, roles, y, trials):
        if dropped.any():
            return learn(request, frame, selection.without(dropped, reason))
    design, values = learn_design(request.terms, request.intercept, table, frequency)
    if repeated := _repeated(design.names):
        raise FormulaError(f"Two coefficients would be named {listing(repeated)}; rename a column.")
    offsets = tuple(offset.learn(table, frequency)[0] for offset in request.offsets)
    scale = 1.0
    if roles.prob_weights is not None:
        scale = 1 / float(
            np.average(table.numbers(roles.prob_weights, "weights"), weights=frequency)
        )
    recipe = Recipe(response, design, offsets, roles, scale)
    return recipe, recipe.sample(frame, selection, values, (y, trials))


def _uninformative(
    table: Table, roles: Roles, y: Array, trials: Array | None
) -> Iterable[tuple[Array, str]]:
    if trials is not None:
        yield trials == 0, _NO_TRIALS
    if roles.strata is not None:
        strata = table[roles.strata].coded().values
        _check_constant_within(table, strata, [*roles.cluster, *filter(None, [roles.prob_weights])])
        events, sizes = np.bincount(strata, y), np.bincount(strata)
        uniform = (events == 0) | (events == sizes)
        counted = "1 stratum" if uniform.sum() == 1 else f"{uniform.sum():,} strata"
        yield uniform[strata], f"{counted} with one outcome only"


def _check_constant_within(table: Table, strata: Array, names: Iterable[str]) -> None:
    for name in names:
        codes, own = table[name].coded().values, np.zeros(int(strata.max()) + 1, dtype=np.int64)
        own[strata] = codes
        if (differs := own[strata] != codes).any():
            raise DataError(
                f"{name!r} varies within the stratum of {table.row_label(differs)}. A stratum is "
                "one unit, so its rows must share their cluster and their sampling weight."
            )


def _repeated(names: tuple[str, ...]) -> list[str]:
    if len(set(names)) == len(names):
        return []
    return [name for name in dict.fromkeys(names) if names.count(name) > 1]


def read_sample(
    request: Request, frame: Frame, among: Array | None = None
) -> tuple[Recipe, Sample]:
    """Read a frame's columns, choose the usable rows and learn from them."""
    return learn(request, frame, request.usable(frame.read(request.columns), among))
