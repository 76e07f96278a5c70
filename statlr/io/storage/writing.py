"""An analysis as the JSON of the current format version."""

import math
import os
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Fitted
from statlr.diagnostics import dispersion
from statlr.effects import baselines
from statlr.errors import StatlrError
from statlr.estimators.maximum_likelihood import LikelihoodFit
from statlr.files import write_atomically
from statlr.formula.design import Design
from statlr.formula.evaluation.expression import Expression
from statlr.inference import coefficients, notes, statistics
from statlr.inference.intervals import interval_method
from statlr.io.storage import FORMAT, VERSION
from statlr.io.storage.encoding import encode
from statlr.keywords import DEFAULTS
from statlr.model_frame.roles import ROLE_KEYWORDS

_OPTIONS = (*DEFAULTS, "penalty", "vcov", "subset")


def save(analysis: Analysis, path: str | os.PathLike[str]) -> Path:
    return write_atomically(path, encode(_document(analysis)))


def _document(analysis: Analysis) -> dict[str, Any]:
    specification, recipe = analysis.specification, analysis.recipe
    response, formula, sample = recipe.response, specification.formula, analysis.sample
    keywords = DEFAULTS | dict(specification.keywords)
    return {
        "format": FORMAT,
        "version": VERSION,
        "model": specification.model,
        "formula": {
            "text": formula.text,
            "response": formula.response,
            "intercept": formula.intercept,
            "terms": formula.terms,
            "offsets": formula.offsets,
        },
        "columns": {role: keywords.get(role) for role in ROLE_KEYWORDS},
        "options": {name: _option(keywords[name]) for name in _OPTIONS},
        "response": {
            "expression": _expression(response.expression),
            "labels": _labels(response.labels),
            "reference": response.reference,
            "is_counts": response.is_counts,
            "is_proportion": response.is_proportion,
        },
        "design": _design(recipe.design),
        "offsets": [_expression(offset) for offset in recipe.offsets],
        "weight_scale": recipe.weight_scale,
        "rows": sample.accounting._asdict(),
        "totals": {**sample.totals._asdict(), "outcomes": sample.outcome_totals},
        "estimate": _estimate(analysis.fitted),
        "results": _results(analysis),
        "remarks": analysis.remarks,
    }


def _option(value: Any) -> Any:
    if not is_dataclass(value) or isinstance(value, type):
        return value
    settings = {
        name: setting
        for name, setting in asdict(value).items()
        if value.__dataclass_fields__[name].init
    }
    return {"class": type(value).__name__, "settings": settings}


def _labels(labels: Any) -> Any:
    if labels is not None and any(
        isinstance(label, float) and not math.isfinite(label) for label in labels
    ):
        raise StatlrError("A model with an infinite value as a level cannot be stored.")
    return labels


def _expression(expression: Expression) -> dict[str, Any]:
    functions = expression.stored_names()
    constants = {
        name: value
        for name, value in expression.captured.items()
        if name in functions and not callable(value)
    }
    return {
        "piece": expression.operand,
        "columns": expression.columns,
        "constants": {
            name: {"value": value, "is_array": isinstance(value, np.ndarray)}
            for name, value in constants.items()
        },
        "functions": [name for name in functions if name not in constants],
        "learned": expression.learned,
        "types": expression.types,
    }


def _design(design: Design) -> dict[str, Any]:
    return {
        "factors": [
            {
                "expression": _expression(factor.expression),
                "levels": _labels(factor.levels),
                "width": factor.width,
            }
            for factor in design.factors
        ],
        "terms": [
            {
                "label": term.label,
                "factors": term.factors,
                "subterms": [
                    {
                        "factors": subterm.factors,
                        "codings": [
                            own
                            and {
                                "suffixes": own.suffixes,
                                "omitted": own.omitted,
                                "matrix": own.matrix,
                            }
                            for own in subterm.codings
                        ],
                    }
                    for subterm in term.subterms
                ],
            }
            for term in design.terms
        ],
    }


def _estimate(fitted: Fitted) -> dict[str, Any]:
    assert isinstance(fitted, LikelihoodFit)
    estimate, basis, separation = fitted.maximum, fitted.basis, fitted.maximum.separation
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
        "separation": separation
        and {
            "unbounded": separation.unbounded.directions,
            "pivots": separation.unbounded.pivots,
            "direction": separation.direction,
        },
        "lam": fitted.shrinkage.lam if fitted.shrinkage else None,
    }


def _results(analysis: Analysis) -> dict[str, Any]:
    """Return what the default summary needs that only the rows can give."""
    variance, profile = analysis.variance.record, None
    if interval_method(analysis, None).name == "profile":
        table = coefficients.tidy(analysis, 0.95, None)
        profile = {name: table[name].to_numpy() for name in table}
    return {
        "covariance": None if variance.matrix is None else variance,
        "null_fit": statistics.null_fit(analysis),
        "overall_test": statistics.overall_test(analysis),
        "separated_rows": notes.separated_rows(analysis) if analysis.fitted.is_separated else None,
        "crossed_rows": notes.crossed_rows(analysis)
        if analysis.specification.nonproportional
        else None,
        "dispersion": dispersion.dispersion_test(analysis),
        "constant": baselines.constant_combination(analysis),
        "profile": profile,
    }
