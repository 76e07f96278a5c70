"""Each variable's effects: crude and adjusted with tests of terms, and on the scale of risks."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.arrays import Array
from statlr.effects import marginal, odds, variables
from statlr.effects.baselines import are_comparisons, is_ratio
from statlr.effects.variables import Variable
from statlr.errors import StatlrError
from statlr.findings.plan import MOST_OUTCOMES, ReportPlan, rounded
from statlr.formula.design import Term
from statlr.inference import hypotheses
from statlr.inference.coefficients import INTERVAL
from statlr.inference.intervals import interval_method

MOST_PLOTTED, _MOST_TESTS = 60, 100
Interval = Sequence[float]


class Change(NamedTuple):
    """A change in a variable: from one level or value to another, or by the step `high`."""

    variable: str
    kind: Literal["levels", "values", "step"]
    low: Any
    high: Any


class VariableEffect(NamedTuple):
    change: Change
    # The outcome or cut point, if the effect is for one alone.
    outcome: Any
    # An estimate and its limits for each column of the table; None where it has none.
    intervals: Sequence[Interval | None]
    # The values of the variables that it interacts with; None on a row that is crude only.
    condition: Mapping[str, Any] | None = {}


class Associations(NamedTuple):
    """Effects on the scale of the coefficients: crude if `has_crude`, and then adjusted."""

    effects: list[VariableEffect]
    has_crude: bool
    # The name of the test of terms, if there is one.
    test: str | None
    # The p-values of the terms that are one variable and no more, and of the other terms.
    variable_tests: dict[str, float]
    term_tests: dict[Term, float]


class RiskEffects(NamedTuple):
    """Risk differences in percentage points, and then the logarithms of risk ratios."""

    effects: list[VariableEffect]
    why_undefined: str


def _changes(variable: Variable, unit: Any) -> list[Change]:
    if variable.levels is not None:
        reference, *others = variable.levels
        return [Change(variable.name, "levels", reference, level) for level in others]
    if np.ndim(unit):
        return [Change(variable.name, "values", unit[0], high) for high in unit[1:]]
    return [Change(variable.name, "step", 0, unit)]


def associations(plan: ReportPlan) -> Associations:
    analysis, design, fitted = plan.analysis, plan.analysis.recipe.design, plan.analysis.fitted
    response = analysis.recipe.response
    if response.scale == "nominal" and len(response.labels) > MOST_OUTCOMES:
        raise StatlrError(
            f"there are more than {MOST_OUTCOMES} outcomes; see the fit's odds_ratios()."
        )
    method, test = ("profile", "lr") if plan.uses_profiles else ("wald", "wald")
    has_crude = design.has_intercept and bool(fitted.information) and fitted.converged
    crude_fits = len(plan.variables) if len(design.variables) > 1 else 0
    if has_crude and analysis.recipe.random and crude_fits > 2 * plan.affordable_refits:
        has_crude = False
        plan.omissions.append(
            "Crude estimates are left out: a refit for each variable would take long."
        )
    effects: list[VariableEffect] = []
    for variable in plan.variables:
        subject = f"The estimates for {plan.label_of(variable.name)} are"
        effects += plan.attempt(subject, _effects_of, plan, variable, method, has_crude) or []
    variable_tests, term_tests = _tests(plan, test, effects) if fitted.information else ({}, {})
    if (count := sum(effect.condition is not None for effect in effects)) > MOST_PLOTTED:
        plan.omissions.append(
            f"The forest plot shows the first {MOST_PLOTTED} of {count:,} estimates."
        )
    name = hypotheses.name_of(analysis, test) if fitted.information else None
    return Associations(effects, has_crude, name, variable_tests, term_tests)


def _tests(
    plan: ReportPlan, test: str, effects: list[VariableEffect]
) -> tuple[dict[str, float], dict[Term, float]]:
    analysis, design = plan.analysis, plan.analysis.recipe.design
    table = plan.attempt("The tests of terms are", hypotheses.anova, analysis, 2, test)
    # The test of the intercept, or of a term that stands in for it, is not one of its ratios.
    baselines = analysis.fitted.parameters.columns[~is_ratio(analysis)]
    by_term = {
        term: np.nan if table is None else table["p_value"][term.label]
        for term, columns in zip(design.terms, design.term_columns, strict=True)
        if term.factors and not np.isin(columns, baselines).any()
    }
    by_variable = {}
    # A multinomial term is tested for all outcomes at once, so no one line can hold its test.
    if analysis.recipe.response.scale != "nominal":
        for name in {effect.change.variable for effect in effects}:
            term, *others = (
                term for term in design.terms if name in design.variables_of(term.factors)
            )
            if term in by_term and not others and design.variables_of(term.factors) == {name}:
                by_variable[name] = by_term.pop(term)
    if (count := len(by_term)) > _MOST_TESTS:
        plan.omissions.append(f"The first {_MOST_TESTS} of {count:,} tests of terms are shown.")
    return by_variable, dict(list(by_term.items())[:_MOST_TESTS])


def _effects_of(
    plan: ReportPlan, variable: Variable, method: str, has_crude: bool
) -> list[VariableEffect]:
    analysis, design, name = plan.analysis, plan.analysis.recipe.design, variable.name
    steps = list(odds.steps_of(analysis, variable, plan.units, {}))
    changes = _changes(variable, plan.units.get(name))
    # The effect of a step along a curve depends on where it starts.
    if changes and changes[0].kind == "step" and not variables.is_linear(design, name):
        changes = [Change(name, "values", steps[0].low[name], steps[0].high[name])]
    partners = [variables.variable(analysis, other) for other in variables.partners(design, name)]
    held = {p.name: [rounded(p, p.mean, p.sd)] for p in partners if p.levels is None}
    comparisons = odds.under_conditions(analysis, name, steps, held)
    differences = odds.design_changes(analysis, comparisons)
    if not are_comparisons(analysis, differences).all():
        raise StatlrError(odds.NO_RATIO.format(repr(name)))
    others = {
        column
        for term, columns in zip(design.terms, design.term_columns, strict=True)
        for column in columns
        if any(design.factors[number].expression.columns != (name,) for number in term.factors)
    }
    crude, effects = {}, []
    if has_crude and len(design.names) - len(others) > 1:
        crude = _intervals(analysis.without(others), odds.design_changes(analysis, steps), method)
    if partners:
        for (outcome, at), interval in crude.items():
            effects.append(VariableEffect(changes[at], outcome, [interval, None], None))
        crude = {}
    for (outcome, at), interval in _intervals(analysis, differences, method).items():
        condition = {p.name: p.label(comparisons[at].low[p.name]) for p in partners}
        intervals = [crude.get((outcome, at)), interval] if has_crude else [interval]
        # The comparisons repeat the steps under each condition in turn.
        effects.append(VariableEffect(changes[at % len(steps)], outcome, intervals, condition))
    return effects


def _intervals(analysis: Analysis, changes: Array, method: str) -> dict[tuple[Any, int], Interval]:
    """Return the effect of each change of a design row, by its outcome and its number."""
    if not len(changes):
        return {}
    chosen = interval_method(analysis, method)
    ratios = odds.LogRatios.of(analysis, [""] * len(changes), changes)
    table = ratios.estimates.table(0.95, chosen.name, ratios.limits(chosen, 0.95))[INTERVAL]
    keys = zip(ratios.equations, ratios.places, strict=True)
    return dict(zip(keys, table.itertuples(index=False, name=None), strict=True))


def risk_effects(plan: ReportPlan) -> RiskEffects | None:
    analysis, response = plan.analysis, plan.analysis.recipe.response
    if len(response.labels) > MOST_OUTCOMES:
        raise StatlrError(
            f"there are more than {MOST_OUTCOMES} outcomes; see the fit's marginal_effects()."
        )
    if not (varied := [v for v in plan.variables if v.levels is None or len(v.levels) > 1]):
        return None
    # Each level, or end of a step, is predicted for every row, once on each scale.
    passes = np.cumsum([2 * len(variable.levels or (0, 1)) for variable in varied])
    plan.check_averaging(passes[0], "marginal_effects")
    shown = varied[: max(int((passes <= plan.affordable_passes).sum()), 1)]
    units = {variable.name: plan.units.get(variable.name) for variable in shown}
    estimates = marginal.effects_on_scales(analysis, units, None, None, marginal.SCALES)
    differences, ratios = (scale.table(0.95)[INTERVAL].to_numpy() for scale in estimates)
    if len(shown) < len(varied):
        plan.omissions.append(
            f"To save time, risks are shown for the first {len(shown)} of {len(varied)} variables; "
            "see the fit's marginal_effects()."
        )
    changes = [change for variable in shown for change in _changes(variable, units[variable.name])]
    outcomes = [None] if response.is_binary else response.labels
    with np.errstate(divide="ignore"):
        intervals = np.stack([100 * differences, np.log(ratios)], axis=1).tolist()
    rows = zip(itertools.product(changes, outcomes), intervals, strict=True)
    effects = [VariableEffect(change, outcome, pair) for (change, outcome), pair in rows]
    return RiskEffects(effects, marginal.why_undefined(analysis))
