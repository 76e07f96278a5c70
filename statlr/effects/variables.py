"""The data's own variables, seen through the formula: their values, and rows with others."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array, as_list
from statlr.caching import remembered
from statlr.data.columns import Column, Label, plain_label
from statlr.data.frames import Table
from statlr.errors import DataError, StatlrError, checked_name, listing, suggestion
from statlr.formula.design import Design
from statlr.model_frame.frame import ModelFrame
from statlr.model_frame.recipe import Recipe

Setting = dict[str, Any]


class _InOffsetToo(float):
    """The example of a band, which cannot stand for it where the offset reads the value itself."""


class _Level(NamedTuple):
    label: Label
    example: Any
    # What the formula makes of the value: the level's name if other values share it.
    band: str | None = None
    is_shared: bool = False


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    # A column of no rows, which shows the type.
    blank: Column
    # For a discrete variable: a value for each level, by that level's label, the reference first.
    levels: dict[Label, Any] | None
    mean: float = np.nan
    sd: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def column(self, value: Any, rows: int) -> Column:
        """Return a column that holds one value throughout."""
        if isinstance(value, _InOffsetToo) and rows:
            raise StatlrError(
                f"{self.name!r} is cut into bands but is also in the offset, so the risk differs "
                f"within a band. Give values, as in margins({{{self.name!r}: [1, 2]}}); or make the "
                "bands a column of their own, to vary them with each row's offset as observed."
            )
        if self.blank.is_coded:
            if plain_label(value) not in self.blank.levels:
                raise DataError(
                    f"{self.name!r} has no level {value!r}; it has {listing(self.blank.levels, 20)}."
                )
            code = self.blank.levels.index(plain_label(value))
            return replace(self.blank, values=np.full(rows, code, dtype=self.blank.values.dtype))
        if self.blank.kind != "number":
            values = pd.array([value], dtype=self.blank.values.dtype).repeat(rows)
            return replace(self.blank, values=values)
        if not isinstance(value, Real | np.bool_) or not np.isfinite(float(value)):
            raise DataError(f"{self.name!r} takes finite numbers, not {value!r}.")
        return Column(np.full(rows, value), "number")

    def label(self, value: Any) -> Any:
        """Return a value, or the name of the band that it is the example of."""
        labels = (label for label, example in (self.levels or {}).items() if example == value)
        return next(labels, value)

    @property
    def typical(self) -> list[Any]:
        """Every level, or the mean."""
        return [self.mean] if self.levels is None else list(self.levels.values())


def names(recipe: Recipe) -> list[str]:
    """List the variables of the fixed terms, and then those that only a random slope reads."""
    return list(dict.fromkeys(name for design in recipe.designs for name in design.variables))


def check_is_fixed(analysis: Analysis, name: str) -> None:
    if variable(analysis, name).name not in analysis.recipe.design.variables:
        raise StatlrError(f"{name!r} is in no fixed term, so it has no odds ratio to estimate.")


def variable(analysis: Analysis, name: str) -> Variable:
    return _variable(analysis, checked_name(name))


@remembered
def _variable(analysis: Analysis, name: str) -> Variable:
    designs, known = analysis.recipe.designs, names(analysis.recipe)
    if name not in known:
        raise StatlrError(
            f"The model has no variable {name!r}; it has {listing(known, 20)}."
            f"{suggestion(name, known)}"
        )
    frames = analysis.sample.frames(f"Describing {name!r}")
    blanks, found, moments = frames.total(lambda frame: _describe(designs, frame, name))
    levels = dict.fromkeys(level for part in blanks for level in part.levels)
    blank = replace(blanks[0], levels=tuple(levels))
    if blank.kind == "other" and not found:
        raise StatlrError(
            f"{name!r} is not a number or a factor; make it a numeric column to vary it."
        )
    if found and len(found) == len(blanks):
        in_offset = name in analysis.recipe.offset_columns and blank.kind == "number"
        return Variable(name, blank, _merged(found, in_offset))
    weight, mean, variance, low, high = np.array(moments).T
    overall = float(np.average(mean, weights=weight))
    sd = float(np.sqrt(np.average(variance + (mean - overall) ** 2, weights=weight)))
    return Variable(name, blank, None, overall, sd, float(low.min()), float(high.max()))


def _merged(found: Sequence[Mapping[Any, _Level]], in_offset: bool) -> dict[Label, Any]:
    """Unite the partitions' levels. If any level has several values, all are named as bands."""
    by_key: dict[Any, list[_Level]] = {}
    for key, level in (pair for piece in found for pair in piece.items()):
        by_key.setdefault(key, []).append(level)
    levels = [by_key[key] for key in sorted(by_key)]
    if not any(
        level.band and (level.is_shared or level.example != same[0].example)
        for same in levels
        for level in same
    ):
        return {same[-1].label: same[-1].example for same in levels}
    examples = {str(same[0].band): max(level.example for level in same) for same in levels}
    return {band: _InOffsetToo(value) if in_offset else value for band, value in examples.items()}


def _describe(
    designs: Sequence[Design], frame: ModelFrame, name: str
) -> tuple[list[Column], list[Any], list[Any]]:
    """Return, each in a list so that partitions add: the type, any levels, and any moments."""
    column, weights = frame.table[name], frame.rows.weights
    levels = _levels(designs, frame.table, name)
    moments = []
    if column.kind == "number":
        known = slice(None) if column.missing is None else ~column.missing
        x = column.values[known].astype(np.float64)
        weights = None if weights is None else weights[known]
        mean = np.average(x, weights=weights)
        total = len(x) if weights is None else weights.sum()
        moments = [(total, mean, np.average((x - mean) ** 2, weights=weights), x.min(), x.max())]
    is_factor = column.kind in ("text", "category", "ordered")
    blank = column.take(np.zeros(0, dtype=np.intp))
    blank = replace(blank, levels=column.coded().levels) if is_factor else blank
    return [blank], [] if levels is None else [levels], moments


def _levels(designs: Sequence[Design], table: Table, name: str) -> dict[Any, _Level] | None:
    """Return a label and an example value for each level, keyed by its order; None if continuous."""
    column = table[name]
    factors = [f for design in designs for f in design.factors if name in f.expression.columns]
    users = [f for at, f in enumerate(factors) if f.label not in [g.label for g in factors[:at]]]
    alone = [f for f in users if f.levels is not None and f.expression.columns == (name,)]
    if column.kind == "number" and len(alone) < len(users):
        if any(name in factor.expression.labelled for factor in users):
            return {(value,): _Level(value, value) for value in column.coded().levels}
        is_indicator = column.missing is None and all(
            np.isin(v, (0, 1)).all() for v in (column.values[:64], column.values)
        )
        return {(0,): _Level(0, 0), (1,): _Level(1, 1)} if is_indicator else None
    if not column.is_coded and len(alone) < len(users):
        return None
    coded = column.coded()
    codes, rows = np.unique(coded.values, return_index=True)
    codes, rows = codes[codes >= 0], rows[codes >= 0]
    is_other = column.kind == "other"
    values = list(column.values[rows]) if is_other else [coded.levels[code] for code in codes]
    examples = table.take(rows)
    keys = list(zip(*(factor.evaluate(examples)[0].tolist() for factor in alone), strict=True))
    tells_values_apart = len(alone) < len(users) or len(set(keys)) > 1
    if not alone or (column.is_coded and tells_values_apart and len(set(keys)) < len(values)):
        return {
            (value if column.kind == "text" else code,): _Level(value, value)
            for code, value in zip(codes.tolist(), values, strict=True)
        }
    design = next(design for design in designs if alone[0] in design.factors)
    first = _reference_code(design, design.factors.index(alone[0]))
    is_shared = len(set(keys)) < len(keys)

    def band(key: tuple[int, ...]) -> str:
        return ", ".join(
            f"{f.label} = {(f.levels or ())[c]}" for f, c in zip(alone, key, strict=True)
        )

    return {
        (key[0] != first, *key): _Level(value, value, band(key), is_shared)
        for key, value in dict(zip(keys, values, strict=True)).items()
    }


def _reference_code(design: Design, factor: int) -> int:
    subterms = (subterm for term in design.terms for subterm in term.subterms)
    codings = (s.codings[s.factors.index(factor)] for s in subterms if factor in s.factors)
    return next((c.omitted for c in codings if c is not None and c.omitted is not None), 0)


def partners(design: Design, name: str) -> list[str]:
    """Return the other variables that share a term with this one."""
    by_term = (design.variables_of(term.factors) for term in design.terms)
    together = dict.fromkeys(other for term in by_term if name in term for other in term)
    return [other for other in together if other != name]


def is_linear(design: Design, name: str) -> bool:
    """Tell whether a variable enters only as itself, perhaps centred or scaled."""
    return all(f.expression.is_affine for f in design.factors if name in f.expression.columns)


def grid(choices: Mapping[str, Sequence[Any]]) -> list[Setting]:
    """Return every combination of the variables' values."""
    combinations = itertools.product(*choices.values())
    return [dict(zip(choices, values, strict=True)) for values in combinations]


def checked_values(analysis: Analysis, at: Mapping[str, Any] | str | None) -> dict[str, list[Any]]:
    """Return the values that `at=` asks for, by variable. "mean" stands for the mean."""
    if isinstance(at, str) and at == "mean":
        every = (variable(analysis, name) for name in names(analysis.recipe))
        return {found.name: [found.mean] for found in every if found.levels is None}
    if not isinstance(at, Mapping | None):
        raise StatlrError("at= takes a dict, such as {'age': [20, 30]}, or 'mean'.")
    chosen = {}
    for name, values in (at or {}).items():
        found = variable(analysis, name)
        chosen[name] = [
            found.mean if found.levels is None and v == "mean" else v for v in as_list(values)
        ]
        for value in chosen[name]:
            found.column(value, 0)
        if not chosen[name]:
            raise StatlrError(f"at= gives no value for {name!r}.")
    return chosen


def shown(value: Any) -> str:
    """Write six digits, or all of a number that was evidently typed with more."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.12g}" if float(f"{value:.12g}") == value else f"{value:g}"


def design_rows(analysis: Analysis, settings: Sequence[Setting]) -> Array:
    """Return a row of the design for each setting, with unset variables at some fixed value."""
    design = analysis.recipe.design
    columns = {}
    for name in design.variables:
        found = variable(analysis, name)
        chosen = (setting.get(name, found.typical[0]) for setting in settings)
        # The design has no offset, so any value of a band serves.
        parts = [found.column(float(v) if isinstance(v, _InOffsetToo) else v, 1) for v in chosen]
        values = [part.values for part in parts]
        is_other = found.blank.kind == "other"
        joined = pd.array([v[0] for v in values]) if is_other else np.concatenate(values)
        columns[name] = replace(parts[0], values=joined)
    table = Table(columns, pd.RangeIndex(len(settings)))
    return design.matrix(design.known_values(table), len(table)).to_columns().T


def level_codes(design: Design, discrete: Variable, table: Table) -> Array:
    """Return the place of each row among a discrete variable's levels."""
    examples, column = list((discrete.levels or {}).values()), table[discrete.name].coded()
    codes = column.codes_in([plain_label(example) for example in examples])
    if codes.min(initial=0) >= 0 or column.missing is not None:
        return codes.astype(np.intp)
    # Several values share a level, as under cut(): find the level that the formula gives each.
    users = [factor for factor in design.factors if discrete.name in factor.expression.columns]
    shown = Table(
        {discrete.name: Column(np.array(examples), "number")}, pd.RangeIndex(len(examples))
    )
    keys = (
        pd.MultiIndex.from_arrays([factor.evaluate(rows)[0] for factor in users])
        for rows in (shown, table)
    )
    return np.asarray(next(keys).get_indexer(next(keys)))


def described(analysis: Analysis, name: str, value: Any) -> str:
    """Write 'age=30', or the band that the value is the example of."""
    label = variable(analysis, name).label(value)
    return as_text(name, value) if label == value else str(label)


def as_text(name: str, value: Any) -> str:
    return f"{name}={shown(value)}"
