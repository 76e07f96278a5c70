"""Checks that the parts of a stored model agree with each other. Version 1 has no checksum."""

import ast
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.estimators.maximum import Maximum
from statlr.formula.design import INTERCEPT, Design
from statlr.formula.evaluation.expression import Expression
from statlr.formula.evaluation.resolved import state_key
from statlr.formula.factors import Factor
from statlr.formula.functions.builtins import builtin
from statlr.formula.functions.contrasts import Coding
from statlr.formula.functions.summaries import SUMMARIES
from statlr.formula.functions.transforms import Transform
from statlr.formula.parsing.parser import Formula
from statlr.inference.intervals import interval_method
from statlr.io.storage import schema
from statlr.model_frame.groupings import Grouping, check_effects
from statlr.variance.base import ModelBased, NoVariance

_SEVERAL = ("quantile", "range")


def require(holds: object, parts: str) -> None:
    if not holds:
        raise schema.Damage(f"{parts} do not agree")


def sized(values: Any, *shape: int) -> Any:
    """Return stored numbers as an array, which must have this shape."""
    if values is None:
        return None
    array = np.array(values, dtype=np.float64)
    require(array.shape == shape or not array.size, "the sizes of its arrays")
    return array.reshape(shape)


def check_expression(expression: Expression, width: int = 1) -> None:
    tree, label = expression.tree, expression.label
    names = list(dict.fromkeys(expression.references(tree)))
    read = tuple(name for name, is_column in names if is_column)
    require(read and sorted(read) == sorted(expression.columns), f"{label} and its columns")
    require(expression.captured.keys() <= dict(names).keys(), f"{label} and its constants")
    require(set(expression.types) in (set(), set(read)), f"{label} and its columns' types")
    what = f"{label} and what it learned"
    for call in (node for node, _ in expression.evaluated(tree) if isinstance(node, ast.Call)):
        name, learned = expression.builtin_name(call), expression.learned_at(call)
        if isinstance(builtin(name), Transform):
            require(list(learned) == ["state"], what)
            columns = _columns_made(call, expression)
            require(columns is None or call is not tree or columns == width, what)
        elif name in SUMMARIES:
            require(list(learned) == (["value"] if expression.reads_rows(call) else []), what)
            value = np.asarray(learned.get("value", 0))
            kinds = "biufU" if name in ("min", "max") else "biuf"
            require(value.dtype.kind in kinds and value.ndim <= (name in _SEVERAL), what)
        else:
            is_known = list(learned) in (["kept"], ["value"])
            require(is_known or state_key(call) not in expression.learned, what)


def _columns_made(node: ast.expr, expression: Expression) -> int | None:
    """Count the columns of a transform by applying it to one row; None where only data can tell."""
    if expression.column_name(node):
        return 1
    learned = expression.learned_at(node)
    if not isinstance(node, ast.Call) or "state" not in learned:
        return None
    transform, state = builtin(ast.unparse(node.func)), learned["state"]
    shapes = [part for part in schema.STATES if part.keys() == state.keys()]
    require(shapes, "the parts of a transform")
    schema.check(state, shapes[0], "a transform")
    is_raw = state.get("norms", ()) is None
    require(not (is_raw and any(state["centres"])), "the parts of a polynomial")
    widths = [_columns_made(part, expression) for part in node.args[: transform.inputs]]
    if None in widths and (transform.inputs is None or "mean" in state):
        return None
    inputs = [np.zeros(1 if part in (None, 1) else (1, part or 1)) for part in widths]
    with np.errstate(all="ignore"):
        row = transform.apply(*inputs, **state)
    require(np.isfinite(row).all(), "the parts of a transform")
    return int(row.size)


def check_design(design: Design) -> None:
    used = {number for term in design.terms for number in term.factors}
    require(used == set(range(len(design.factors))), "the terms and their factors")
    for factor in design.factors:
        check_expression(factor.expression, factor.width)
        levels = factor.levels
        is_single = factor.width == 1 or (levels is None and not factor.expression.is_column)
        distinct = levels is None or 0 < len(set(levels)) == len(levels)
        require(factor.width and is_single and distinct, f"{factor.label} and its levels")
    for term in design.terms:
        label = ":".join(design.factors[number].label for number in term.factors) or INTERCEPT
        require(term.label == label, f"{term.label} and its factors")
        numeric = {number for number in term.factors if design.factors[number].levels is None}
        for subterm in term.subterms:
            in_order = tuple(number for number in term.factors if number in subterm.factors)
            is_whole = subterm.factors == in_order and numeric <= set(in_order)
            require(is_whole, f"{label} and its parts")
            for number, coding in zip(subterm.factors, subterm.codings, strict=True):
                require(_codes(coding, design.factors[number]), f"{label} and its contrast")


def _codes(coding: Coding | None, factor: Factor) -> bool:
    if coding is None or factor.levels is None:
        return coding is None and factor.levels is None
    if coding.matrix is not None:
        return len(coding.matrix) == len(factor.levels) and coding.omitted is None
    named = Coding.treatment(factor.levels, coding.omitted).suffixes
    return coding.suffixes == named and (coding.omitted or 0) < len(factor.levels)


def check_groupings(groupings: Sequence[Grouping], formula: Formula) -> None:
    stored = [sorted(grouping.columns) for grouping in groupings for _ in grouping.designs]
    written = [sorted(term.columns) for term in formula.random]
    require(sorted(stored) == sorted(written), "the formula and the groupings")
    for grouping in groupings:
        names = tuple(name for design in grouping.designs for name in design.names)
        places = [at for block in grouping.blocks for at in block]
        is_whole = names == grouping.effects and places == list(range(len(names)))
        require(is_whole, f"{grouping.name} and its effects")
        labels = grouping.labels
        is_counted = labels is None or (labels.is_unique and len(labels) == grouping.count)
        require(is_counted and grouping.count > 1, f"{grouping.name} and its groups")
    check_effects(groupings, 1)


def check_analysis(analysis: Analysis) -> None:
    specification, recipe, stored = analysis.specification, analysis.recipe, analysis.stored
    formula, response, rows = specification.formula, recipe.response, analysis.sample.accounting
    for expression in (response.expression, *recipe.offsets):
        check_expression(expression)
    terms = [len(term.factors) for term in recipe.design.terms]
    written = [len(term) for term in formula.terms]
    require(terms == ([0, *written] if formula.intercept else written), "the formula and the terms")
    require(len(formula.offsets) == len(recipe.offsets), "the formula and the offsets")

    labels, roles = response.labels, recipe.roles
    require(len(set(labels)) == len(labels) >= 2, "the outcome and its values")
    require(response.scale != "binary" or len(labels) == 2, "the model and the outcome")
    require(response.scale == "nominal" or response.reference == 0, "the model and the reference")
    has_cbind = re.search(r"\bcbind ?\(", response.expression.operand.code)
    is_counts = bool(response.trials or response.fractional or has_cbind)
    has_labels = not is_counts or labels == ("failure", "success")
    require(response.is_counts == is_counts and has_labels, "the outcome and its trials")
    require(recipe.weight_scale == 1 or roles.prob_weights, "the weights and their scale")

    dropped = max([sum(rows.excluded.values()), *rows.missing.values()])
    require(0 < rows.used <= rows.given - dropped, "the counts of rows")
    repeats = analysis.sample.totals.observations - rows.used
    require(repeats == 0 or (repeats > 0 and roles.freq_weights), "the rows and their weights")

    needs_rows = specification.variance not in (ModelBased, NoVariance)
    require((stored.variance is not None) == needs_rows, "vcov and the covariance")
    what = "the estimate and its results"
    require((stored.separated_rows is not None) == analysis.fitted.is_separated, what)
    require((stored.crossed_rows is None) == (not specification.nonproportional), what)
    require(
        (stored.profile is not None) == (interval_method(analysis, None).name == "profile"), what
    )


def check_maximum(estimate: Maximum, is_shrunk: bool, lam: float | None) -> None:
    basis, what = estimate.coordinates.basis, "the design and the estimate's columns"
    kept = basis.columns.tolist()
    require(sorted([*kept, *basis.aliased]) == estimate.coordinates.full.columns.tolist(), what)
    require(basis.replaced.keys() <= set(kept), what)
    require(estimate.solution.path, "the estimate and its path")
    information = estimate.information
    require((information is None) == is_shrunk == (lam is not None), "the penalty and the estimate")
    if estimate.separation is not None:
        pivots = estimate.separation.unbounded.pivots
        is_distinct = 0 < len(set(pivots)) == len(pivots)
        require(is_distinct and max(pivots) < len(estimate.theta), "the parts of the limit")
    if information is not None:
        entries = information.entries
        asymmetry = np.abs(entries - entries.T).max(initial=0)
        require(asymmetry <= 1e-6 * np.abs(entries).max(initial=0), "the halves of the information")
