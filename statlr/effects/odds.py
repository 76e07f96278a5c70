"""Odds ratios between chosen values of a variable, through the formula."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array, as_list
from statlr.effects import variables
from statlr.effects.baselines import are_comparisons, is_ratio
from statlr.effects.variables import Setting, Variable, shown
from statlr.errors import StatlrError, listing
from statlr.formula.qualifiers import qualifiers
from statlr.inference.coefficients import linear_estimates, tidy
from statlr.inference.conditioning import labelled
from statlr.inference.estimates import COLUMNS, EXPONENTIAL, Columns, Estimates
from statlr.inference.intervals import IntervalMethod, MethodChoice, interval_method

_MOST_COMPARISONS = 20_000
NO_RATIO = "There is no odds ratio for {}: in this model, it stands in for the intercept."


class Comparison(NamedTuple):
    label: str
    contrast: str
    low: Setting
    high: Setting


class LogRatios(NamedTuple):
    """The log odds ratios for some changes of a row of the design."""

    analysis: Analysis
    estimates: Estimates
    # For each: its weights on the coefficients, its outcome or cut point, and which change it is.
    weights: Array
    equations: tuple[Any, ...]
    places: tuple[int, ...]

    @classmethod
    def of(cls, analysis: Analysis, labels: Sequence[str], changes: Array) -> "LogRatios":
        parameters = analysis.fitted.parameters
        equations, places, weights = zip(*parameters.log_ratios(changes), strict=True)
        keys = [(equation, labels[at]) for equation, at in zip(equations, places, strict=True)]
        index: pd.Index[Any] = pd.MultiIndex.from_tuples(keys, names=["outcome", "term"])
        if parameters.index.nlevels == 1:
            names = [name if cut is None else f"{cut}:{name}" for cut, name in keys]
            index = pd.Index(names, name="term")
        estimates = linear_estimates(analysis, index, matrix := np.array(weights))
        return cls(analysis, estimates, matrix, equations, places)

    def limits(self, method: IntervalMethod, level: float) -> Columns:
        return method.limits(self.analysis, self.estimates, self.weights, level)

    def inferred(self, method: IntervalMethod, level: float) -> Columns:
        """Return the limits and the tests that replace Wald's."""
        return self.limits(method, level) | method.tests(
            self.analysis, self.estimates, self.weights
        )

    def exponentiated(self, level: float, method: IntervalMethod, columns: Columns) -> pd.DataFrame:
        ratios = replace(self.estimates, back_transform=EXPONENTIAL)
        return ratios.table(level, method.name, columns)


def check_has_odds(analysis: Analysis) -> None:
    if (link := analysis.specification.link).ratio is None:
        raise StatlrError(
            f"Coefficients under the {link.name} link are not log odds ratios. "
            "Use marginal_effects() for effects on the probability scale."
        )


def as_odds_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Choose and name the columns of a table of exponentiated estimates."""
    names = pd.Index(["odds_ratio", "conf_low", "conf_high", "p_value"], name=table.columns.name)
    places = [COLUMNS.index(name) for name in ("estimate", *names[1:])]
    shown = pd.DataFrame(table.to_numpy()[:, places], table.index, names)
    shown.attrs = table.attrs
    return shown


def odds_ratios(
    analysis: Analysis,
    level: float,
    method: MethodChoice,
    units: Mapping[str, Any] | None,
    at: Mapping[str, Any] | None,
) -> pd.DataFrame:
    check_has_odds(analysis)
    design, ratios = analysis.recipe.design, is_ratio(analysis)
    ratio_columns = analysis.fitted.parameters.columns[ratios].tolist()
    phrases = qualifiers(design)
    if not units and not at:
        table = as_odds_ratios(tidy(analysis, level, method, EXPONENTIAL)[ratios])
        contrast = [phrases[column] for column in ratio_columns]
        return labelled(
            analysis, table.assign(contrast=contrast) if any(contrast) else table, "within"
        )
    if not isinstance(units, Mapping | None):
        raise StatlrError("units= takes a dict, such as {'age': 10} or {'age': (20, 30)}.")
    units = dict(units or {})
    fixed = variables.checked_values(analysis, at)
    check_units(analysis, units)
    for name in fixed:
        if not variables.partners(design, name) and variables.is_linear(design, name):
            raise StatlrError(
                f"at= changes nothing for {name!r}: it is linear and in no interaction."
            )
    # A variable that is named, or that interacts, is reported by variable, not by coefficient.
    reworded = {*units, *fixed, *(n for n in design.variables if variables.partners(design, n))}
    pending, listed = set(reworded), set(ratio_columns)
    labels: list[tuple[str, str]] = []
    changes: list[Array] = []
    for term, columns in zip(design.terms, design.term_columns, strict=True):
        names = design.variables_of(term.factors)
        for column in filter(listed.__contains__, columns if reworded.isdisjoint(names) else ()):
            labels.append((design.names[column], phrases[column]))
            changes.append(np.eye(1, len(design.names), column)[0])
        for name in filter(pending.__contains__, names):
            pending.remove(name)
            steps = steps_of(analysis, variables.variable(analysis, name), units, fixed)
            comparisons = under_conditions(analysis, name, list(steps), fixed)
            found = design_changes(analysis, comparisons)
            for at_place in np.flatnonzero(are_comparisons(analysis, found)):
                labels.append((comparisons[at_place].label, comparisons[at_place].contrast))
                changes.append(found[at_place])
    if not changes:
        raise StatlrError(NO_RATIO.format(listing(sorted(reworded))))
    chosen = interval_method(analysis, method)
    log_ratios = LogRatios.of(analysis, [label for label, _ in labels], np.array(changes))
    table = log_ratios.exponentiated(level, chosen, log_ratios.inferred(chosen, level))
    table = as_odds_ratios(table).assign(contrast=[labels[at][1] for at in log_ratios.places])
    return labelled(analysis, table, "within")


def check_units(analysis: Analysis, units: Mapping[str, Any]) -> None:
    for name, unit in units.items():
        variables.check_is_fixed(analysis, name)
        variable, values = variables.variable(analysis, name), as_list(unit)
        if variable.levels is not None:
            raise StatlrError(f"{name!r} is discrete, so it has no units; use contrasts({name!r}).")
        if len(values) < 2 if np.ndim(unit) else unit == 0 or isinstance(unit, str):
            raise StatlrError(
                f"The unit of {name!r} must be a step other than zero, or two or more values."
            )
        for value in values if unit is not None else ():
            variable.column(value, 0)


def steps_of(
    analysis: Analysis, variable: Variable, units: Mapping[str, Any], fixed: Mapping[str, list[Any]]
) -> Iterator[Comparison]:
    """Yield the changes of one variable to report."""
    name = variable.name

    def step(label: str, contrast: str, low: Any, high: Any) -> Comparison:
        return Comparison(label, contrast, {name: low}, {name: high})

    if variable.levels is not None:
        (reference, low), *others = variable.levels.items()
        is_indicator = list(variable.levels) == [0, 1] and not variable.blank.is_coded
        for level, high in others:
            label = name if is_indicator else f"{name}[T.{level}]"
            yield step(label, f"{level} vs {reference}", low, high)
        return
    unit, is_linear = units.get(name), variables.is_linear(analysis.recipe.design, name)
    ends = as_list(unit) if unit is not None and np.ndim(unit) else []
    if unit is None and not is_linear and len(fixed.get(name, ())) > 1:
        ends = fixed[name]
    for high in ends[1:]:
        contrast = f"{shown(high)} vs {shown(ends[0])}"
        yield step(name if len(ends) == 2 else f"{name}: {contrast}", contrast, ends[0], high)
    size = 1 if unit is None else unit
    starts = [] if ends else [variable.mean] if is_linear else fixed.get(name, [variable.mean])
    for low in starts:
        contrast = f"{size:+g}" if is_linear else f"{shown(low + size)} vs {shown(low)}"
        yield step(name if len(starts) == 1 else f"{name}: {contrast}", contrast, low, low + size)


def under_conditions(
    analysis: Analysis, name: str, steps: Sequence[Comparison], fixed: Mapping[str, list[Any]]
) -> list[Comparison]:
    """Repeat each change at every value, given or typical, of the variables it interacts with."""
    others = variables.partners(analysis.recipe.design, name)
    choices = {
        other: fixed.get(other) or variables.variable(analysis, other).typical for other in others
    }
    if (count := len(steps) * math.prod(map(len, choices.values()))) > _MOST_COMPARISONS:
        raise StatlrError(
            f"{name!r} has {count:,} odds ratios at the levels of the variables that it interacts "
            "with, too many to list. Choose levels with odds_ratios(at=...)."
        )
    result = []
    for condition in variables.grid(choices):
        where = ", ".join(variables.described(analysis, *pair) for pair in condition.items())
        suffix = f" at {where}" if where else ""
        result += [
            Comparison(s.label + suffix, s.contrast, s.low | condition, s.high | condition)
            for s in steps
        ]
    return result


def design_changes(analysis: Analysis, comparisons: Sequence[Comparison]) -> Array:
    sides = [side for step in comparisons for side in (step.low, step.high)]
    rows = variables.design_rows(analysis, sides)
    return np.asarray(rows[1::2] - rows[::2])
