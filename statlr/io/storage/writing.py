"""An analysis as the JSON of the current format version."""

import math
import os
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from statlr.errors import StatlrError
from statlr.estimators.analysis import Analysis
from statlr.estimators.maximum import Maximum
from statlr.files import write_atomically
from statlr.formula.design import Design
from statlr.formula.expression import Expression
from statlr.inference import baselines, coefficients, dispersion, notes, statistics
from statlr.inference.covariance import covariance
from statlr.io.storage import FORMAT, VERSION
from statlr.io.storage.encoding import encode

_OPTIONS = ("link", "method", "penalty", "vcov", "missing", "nonproportional", "fractional")


def save(analysis: Analysis, path: str | os.PathLike[str]) -> Path:
    return write_atomically(path, encode(_document(analysis)))


def _document(analysis: Analysis) -> dict[str, Any]:
    specification, recipe = analysis.specification, analysis.recipe
    response, formula = recipe.response, specification.formula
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
        "columns": asdict(specification.roles),
        "options": {name: _option(getattr(specification, name)) for name in _OPTIONS},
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
        "rows": analysis.accounting._asdict(),
        "totals": {**analysis.totals._asdict(), "outcomes": analysis.outcome_totals},
        "estimate": _estimate(analysis.estimate),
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
        "piece": expression.piece,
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


def _estimate(estimate: Maximum) -> dict[str, Any]:
    basis = estimate.coordinates.basis
    separation = estimate.separation
    shrinkage = estimate.shrinkage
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
        "information": estimate.information,
        "inverse_root": estimate.inverse_root,
        "separation": separation
        and {
            "unbounded": separation.unbounded.directions,
            "pivots": separation.unbounded.pivots,
            "direction": separation.direction,
        },
        "lam": shrinkage and shrinkage.lam,
    }


def _results(analysis: Analysis) -> dict[str, Any]:
    """Return what the default summary needs that only the rows can give."""
    method, specification = coefficients.interval_method(analysis, None), analysis.specification
    is_robust = specification.covariance_kind not in ("model", "none")
    return {
        "covariance": covariance(analysis) if is_robust else None,
        "null_fit": statistics.null_fit(analysis),
        "overall_test": statistics.overall_test(analysis),
        "separated_rows": notes.separated_rows(analysis) if analysis.estimate.separation else None,
        "crossed_rows": notes.crossed_rows(analysis) if specification.nonproportional else None,
        "dispersion": dispersion.dispersion_test(analysis),
        "constant": baselines.constant_combination(analysis),
        "profile": coefficients.coefficient_columns(analysis, 0.95, method)
        if method == "profile"
        else None,
    }
