"""The groups over which effects vary."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.frames import Table
from statlr.data.groups import Labels, code_groups, find_groups
from statlr.errors import DataError, FormulaError
from statlr.formula.design import Design, learn_design
from statlr.formula.evaluation.expression import Expression
from statlr.formula.factors import check_distinct_labels
from statlr.formula.limits import MOST_RANDOM_EFFECTS
from statlr.formula.parsing.random_terms import RandomTerm


@dataclass(frozen=True, eq=False)
class Grouping:
    """One way of grouping the rows, with the effects that each of its groups has."""

    # Such as "school" or "school:class". The rows' codes are in `Rows.groupings` under this name.
    name: str
    # The names of its columns in `Rows.random`, which holds those of every grouping in turn.
    effects: tuple[str, ...]
    # The effects, by their places in `effects`, that are correlated with each other.
    blocks: tuple[tuple[int, ...], ...]
    count: int
    # In the order of their codes; a MultiIndex if several columns name a group. None in a model
    # that was stored without them.
    labels: "pd.Index[Any] | None"
    # The columns of the data whose values together name a group.
    columns: tuple[str, ...] = ()
    # The left side of each of its terms. Their columns, in turn, are the effects.
    designs: tuple[Design, ...] = ()

    def codes(self, table: Table) -> Array:
        """Return each row's group, or -1 if it is missing or unknown. Without labels, all are."""
        if self.labels is None:
            return np.full(len(table), -1, dtype=np.intp)
        return find_groups(table, self.columns, self.labels)


def blocks_of(groupings: Sequence[Grouping]) -> list[tuple[Grouping, list[int], list[str]]]:
    """Return each block's grouping, its places in `Rows.random`, and its effects' names."""
    firsts = itertools.accumulate((len(grouping.effects) for grouping in groupings), initial=0)
    return [
        (grouping, [first + at for at in block], [grouping.effects[at] for at in block])
        for grouping, first in zip(groupings, firsts, strict=False)
        for block in grouping.blocks
    ]


class RandomRequest(NamedTuple):
    """A random term, with the names on the left of its bar resolved."""

    written: RandomTerm
    terms: tuple[tuple[Expression, ...], ...]

    @classmethod
    def resolve(cls, written: RandomTerm, find: Callable[[Any], Expression]) -> "RandomRequest":
        return cls(written, tuple(tuple(map(find, term)) for term in written.terms))

    def with_expressions(self, change: Callable[[Expression], Expression]) -> "RandomRequest":
        return self._replace(terms=tuple(tuple(map(change, term)) for term in self.terms))


class Grouped(NamedTuple):
    """What `Rows.groupings` and `Rows.random` hold for some rows."""

    codes: dict[str, Array]
    columns: Array | None

    @classmethod
    def of(cls, groupings: Sequence[Grouping], table: Table) -> "Grouped":
        designs = [design for grouping in groupings for design in grouping.designs]
        columns = [_columns(design, design.known_values(table), len(table)) for design in designs]
        return cls({g.name: g.codes(table) for g in groupings}, _stacked(columns))


def learn_groupings(
    requests: Sequence[RandomRequest], table: Table, weights: Array | None, predictors: int
) -> tuple[tuple[Grouping, ...], Grouped]:
    """Learn the groups and their effects from complete rows. Terms on one grouping are merged."""
    by_columns: dict[frozenset[str], list[RandomRequest]] = {}
    for request in requests:
        by_columns.setdefault(frozenset(request.written.columns), []).append(request)
    groupings, codes, learned = [], {}, []
    for shared in by_columns.values():
        names = shared[0].written.columns
        if (name := ":".join(names)) in codes:
            raise FormulaError(f"Two groupings would be named {name!r}; rename a column.")
        codes[name], labels = learn_groups(shared, table)
        grouping = Grouping(name, (), (), len(labels), labels, names)
        for written, terms in shared:
            learned.append(learn_design(terms, written.intercept, table, weights))
            grouping = with_term(grouping, learned[-1][0], written)
        groupings.append(grouping)
    check_effects(groupings, predictors)
    columns = [_columns(design, values, len(table)) for design, values in learned]
    return tuple(groupings), Grouped(codes, _stacked(columns))


def learn_groups(shared: Sequence[RandomRequest], table: Table) -> tuple[Array, Labels]:
    """Return each row's group and the groups' labels, given the terms on one grouping."""
    names = shared[0].written.columns
    for column in set(names).difference(*(request.written.declared for request in shared)):
        if table[column].kind == "text":
            check_distinct_labels(table[column].levels, column)
    return code_groups(table, names)


def with_term(grouping: Grouping, design: Design, written: RandomTerm) -> Grouping:
    """Add the effects of one more term."""
    effects = (*grouping.effects, *design.names)
    places = tuple(range(len(grouping.effects), len(effects)))
    if not places:
        raise DataError(f"{written.source} has no effect: its factor has only one level here.")
    if twice := set(grouping.effects).intersection(design.names):
        raise FormulaError(f"{min(twice)!r} varies over {grouping.name!r} twice; keep one.")
    blocks = (*grouping.blocks, *([places] if written.correlated else [(at,) for at in places]))
    return replace(grouping, effects=effects, blocks=blocks, designs=(*grouping.designs, design))


def check_effects(groupings: Sequence[Grouping], predictors: int) -> None:
    count = predictors * sum(len(grouping.effects) for grouping in groupings)
    if count > MOST_RANDOM_EFFECTS:
        raise DataError(
            f"The random terms have {count:,} effects, and the limit is {MOST_RANDOM_EFFECTS}. "
            "For a factor f with many levels, write (1 | g/f) in place of (f | g)."
        )


def check_groups(groupings: Sequence[Grouping]) -> None:
    for grouping in groupings:
        if grouping.count < 2:
            raise DataError(
                f"{grouping.name!r} has only one group in the rows used, and a variance between "
                "groups needs at least two. Remove its random term."
            )


def _columns(design: Design, values: Sequence[list[Array]], rows: int) -> Array:
    if not design.factors:
        return np.ones((1, rows))
    return np.ascontiguousarray(design.matrix(values, rows).to_columns(), dtype=np.float64)


def _stacked(columns: Sequence[Array]) -> Array | None:
    return np.concatenate(columns) if len(columns) > 1 else next(iter(columns), None)
