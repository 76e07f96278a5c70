"""An analysis as the JSON of the current format version."""

import math
import os
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Fitted
from statlr.diagnostics import dispersion
from statlr.effects import baselines
from statlr.errors import StatlrError, check_choice
from statlr.estimators.maximum_likelihood import LikelihoodFit
from statlr.files import write_atomically
from statlr.formula.design import Design, Subterm, Term
from statlr.formula.evaluation.expression import Expression
from statlr.formula.factors import Factor
from statlr.formula.functions.contrasts import Coding
from statlr.formula.parsing.parser import Formula
from statlr.formula.parsing.random_terms import RandomTerm
from statlr.inference import coefficients, intraclass, notes, statistics, variance_components
from statlr.inference.group_structure import group_structure
from statlr.inference.intervals import interval_method
from statlr.io.storage import FORMAT, VERSION, random_effects
from statlr.io.storage.encoding import encode
from statlr.keywords import DEFAULTS
from statlr.model_frame.roles import ROLE_KEYWORDS

_OPTIONS = (*DEFAULTS, "penalty", "vcov", "subset")
_OF_RESPONSE = ("expression", "labels", "reference", "is_counts", "is_proportion")


def save(analysis: Analysis, path: str | os.PathLike[str], with_groups: bool = False) -> Path:
    check_choice("random_effects", with_groups, (False, True))
    return write_atomically(path, encode(_document(analysis, with_groups), _as_fields))


def _document(analysis: Analysis, with_groups: bool) -> dict[str, Any]:
    specification, recipe, sample = analysis.specification, analysis.recipe, analysis.sample
    factors = (factor for design in recipe.designs for factor in design.factors)
    for labels in (recipe.response.labels, *(factor.levels for factor in factors)):
        if {math.inf, -math.inf} & {*(labels or ())}:
            raise StatlrError("A model with an infinite value as a level cannot be stored.")
    keywords = DEFAULTS | dict(specification.keywords)
    return {
        "format": FORMAT,
        "version": VERSION,
        "model": specification.model,
        "formula": specification.formula,
        "columns": {role: keywords.get(role) for role in ROLE_KEYWORDS},
        "options": {name: _option(keywords[name]) for name in _OPTIONS},
        "response": {name: getattr(recipe.response, name) for name in _OF_RESPONSE},
        "design": recipe.design,
        "offsets": recipe.offsets,
        "weight_scale": recipe.weight_scale,
        "rows": sample.accounting._asdict(),
        "totals": {**sample.totals._asdict(), "outcomes": sample.outcome_totals},
        "estimate": _estimate(analysis.fitted),
        "random": random_effects.written(analysis, with_groups),
        "results": _results(analysis),
        "remarks": analysis.remarks,
    }


def _option(value: Any) -> Any:
    if not is_dataclass(value) or isinstance(value, type):
        return value
    settings = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    return {"class": type(value).__name__, "settings": settings}


def _as_fields(value: Any) -> Any:
    """Return a part of the formula or the design as a dict, and anything else as it is."""
    if isinstance(value, Formula | RandomTerm | Design | Factor | Term | Subterm | Coding):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return _expression(value) if isinstance(value, Expression) else value


def _expression(expression: Expression) -> dict[str, Any]:
    used = {name: expression.captured[name] for name in expression.stored_names()}
    constants = {
        name: {"value": value, "is_array": isinstance(value, np.ndarray)}
        for name, value in used.items()
        if not callable(value)
    }
    return {
        "piece": expression.operand,
        "columns": expression.columns,
        "constants": constants,
        "functions": [name for name in used if name not in constants],
        "learned": expression.learned,
        "types": expression.types,
    }


def _estimate(fitted: Fitted) -> dict[str, Any]:
    assert isinstance(fitted, LikelihoodFit)
    estimate, basis, separation = fitted.maximum, fitted.basis, fitted.maximum.separation
    limit = None
    if separation is not None:
        directions, pivots = separation.unbounded.directions, separation.unbounded.pivots
        limit = {"unbounded": directions, "pivots": pivots, "direction": separation.direction}
    return {
        "centre": basis.centre,
        "scale": basis.scale,
        "columns": basis.columns,
        "replaced": list(basis.replaced.items()),
        "aliased": [(column, *relation) for column, relation in basis.aliased.items()],
        "path": estimate.solution.path,
        "heights": estimate.solution.logliks,
        "converged": estimate.solution.converged,
        "loglik": estimate.loglik,
        "information": estimate.information and estimate.information.entries,
        "inverse_root": estimate.inverse_root,
        "separation": limit,
        "lam": fitted.shrinkage.lam if fitted.shrinkage else None,
    }


def _results(analysis: Analysis) -> dict[str, Any]:
    """Return what the default summary needs that only the rows can give."""
    variance, is_freed, profile = (
        analysis.variance.record,
        analysis.specification.nonproportional,
        None,
    )
    if interval_method(analysis, None).name == "profile":
        table = coefficients.tidy(analysis, 0.95, None)
        profile = {name: table[name].to_numpy() for name in table}
    components = variance_components.to_store(analysis)
    return {
        "covariance": None if variance.matrix is None else variance,
        "null_fit": statistics.null_fit(analysis),
        "overall_test": statistics.overall_test(analysis),
        "separated_rows": notes.separated_rows(analysis) if analysis.fitted.is_separated else None,
        "crossed_rows": notes.crossed_rows(analysis) if is_freed else None,
        "dispersion": dispersion.dispersion_test(analysis),
        "constant": baselines.constant_combination(analysis),
        "profile": profile,
        "components": components,
        "icc_odds": None if components is None else intraclass.to_store(analysis),
        "group_structure": group_structure(analysis) if analysis.recipe.random else None,
    }
