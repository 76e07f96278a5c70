"""From stored JSON back to an analysis that has no rows."""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from statlr.analysis.analysis import Analysis, Stored
from statlr.analysis.variance import VarianceRecord
from statlr.arrays import Array
from statlr.data.selection import Accounting
from statlr.errors import DataError, StatlrError, listing
from statlr.estimators.kinds import KINDS
from statlr.estimators.maximum import Coordinates, Maximum
from statlr.estimators.maximum_likelihood import MaximumLikelihood
from statlr.estimators.penalised import Penalised
from statlr.estimators.penalties import ElasticNet, Lasso, Ridge
from statlr.estimators.separation import Separation, Subspace
from statlr.formula.design import Design, Subterm, Term, check_size
from statlr.formula.evaluation.column_types import ColumnType
from statlr.formula.evaluation.expression import Expression
from statlr.formula.factors import Factor
from statlr.formula.functions.contrasts import Coding
from statlr.formula.parsing.operands import Operand
from statlr.formula.parsing.parser import Formula
from statlr.io.storage import FORMAT, VERSION, consistency, encoding, schema
from statlr.io.storage.migration import from_version_1
from statlr.keywords import DEFAULTS, specify
from statlr.likelihood.model import Model
from statlr.matrix.basis import Basis
from statlr.matrix.linalg import Symmetric
from statlr.model_frame.recipe import Recipe
from statlr.model_frame.response import Response
from statlr.model_frame.sample import Sample, Totals
from statlr.sampling.bootstrap import Bootstrap
from statlr.solvers.base import Solution
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.sgd import SGD

Functions = Mapping[str, Callable[..., Any]]
_OPTION_CLASSES = {
    own.__name__: own for own in (Newton, GradientAscent, SGD, Ridge, Lasso, ElasticNet, Bootstrap)
}


class _FunctionNeeded(StatlrError):
    """The file is whole, but calls a function of the caller's."""


def load(path: str | os.PathLike[str], functions: Functions) -> Analysis:
    content = Path(path).expanduser().read_bytes()
    try:
        document = encoding.decode(content)
    except (ValueError, TypeError, OverflowError, RecursionError):
        cause = (
            "is cut off or damaged" if FORMAT.encode() in content[:100] else "is not a statlr model"
        )
        raise DataError(f"{path} {cause}: it is not complete JSON.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{path} is not a statlr model.")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise DataError(
            f"{path} has format version {version}, and this statlr reads up to version {VERSION}. "
            "Upgrade statlr."
        )
    try:
        if version not in range(1, VERSION + 1):
            raise schema.Damage(f"there is no format version {version!r}")
        if version != 1 and not encoding.is_intact(content):
            raise schema.Damage("it was changed after it was saved, as its checksum shows")
        schema.check(document, schema.document_shape(document["version"]))
        if version == 1:
            from_version_1(document)
        analysis = _analysis(document, functions)
        consistency.check_analysis(analysis)
    except _FunctionNeeded as error:
        raise StatlrError(str(error)) from None
    except (schema.Damage, StatlrError) as error:
        raise DataError(f"{path} is damaged: {error}") from None
    except Exception as error:  # Values of the right types can still fail in any library.
        raise DataError(f"{path} is damaged: {type(error).__name__}: {error}") from error
    return analysis


def _analysis(document: dict[str, Any], functions: Functions) -> Analysis:
    written, response = document["formula"], document["response"]
    formula = Formula(
        written["text"],
        Operand(*written["response"]),
        written["intercept"],
        tuple(tuple(Operand(*operand) for operand in term) for term in written["terms"]),
        tuple(Operand(*operand) for operand in written["offsets"]),
    )
    kind, labels = KINDS[document["model"]], tuple(response["labels"])
    chosen = {"binary": labels[1], "nominal": labels[response["reference"]], "ordinal": labels}
    stored = {
        name: _option(value) for name, value in (document["options"] | document["columns"]).items()
    }
    stored[kind.keywords[0]] = None if response["is_counts"] else chosen[kind.scale]
    given = {name: value for name, value in stored.items() if value != DEFAULTS.get(name)}
    specification = specify(document["model"], formula, given)
    consistency.require(specification.formula == formula, "the model and its intercept")
    roles = specification.roles
    recipe = Recipe(
        Response(
            _expression(response["expression"], functions),
            kind.scale,
            labels,
            response["reference"],
            response["is_counts"],
            roles.trials,
            is_proportion=response["is_proportion"],
            fractional=stored["fractional"],
        ),
        _design(document["design"], functions),
        tuple(_expression(offset, functions) for offset in document["offsets"]),
        roles,
        document["weight_scale"],
    )
    totals, estimator = dict(document["totals"]), specification.estimator
    outcomes, width = _array(totals.pop("outcomes"), len(labels)), len(recipe.design.names)
    sample = Sample(recipe, Accounting(**document["rows"]), Totals(**totals), outcomes, None)
    assert isinstance(estimator, MaximumLikelihood)
    maximum = _estimate(document["estimate"], estimator.kind.model(recipe), width)
    lam, is_shrunk = document["estimate"]["lam"], isinstance(estimator, Penalised)
    consistency.check_maximum(maximum, is_shrunk, lam)
    fitted, results = (
        estimator.restored(maximum, sample, lam),
        _results(document["results"], maximum, width),
    )
    return Analysis(specification, sample, fitted, None, tuple(document["remarks"]), results)


def _option(value: Any) -> Any:
    if isinstance(value, dict):
        kind, settings = _OPTION_CLASSES[value["class"]], value["settings"]
        names = {own.name for own in fields(kind) if own.init}
        consistency.require(settings.keys() == names, f"{kind.__name__} and its settings")
        return kind(**settings)
    return tuple(value) if isinstance(value, list) else value


def _array(values: Any, *shape: int) -> Array:
    array = np.array(values, dtype=np.float64)
    consistency.require(array.shape == shape or not array.size, "the sizes of its arrays")
    return array.reshape(shape)


def _expression(stored: dict[str, Any], functions: Functions) -> Expression:
    operand = Operand(*stored["piece"])
    if lacking := [name for name in stored["functions"] if name not in functions]:
        consistency.require(
            all(name in operand.code for name in lacking), "a term and its functions"
        )
        raise _FunctionNeeded(
            f"The model's term {operand.label} calls {listing(lacking)}, which is not stored. "
            f"If it is yours, pass it: load(path, functions={{{lacking[0]!r}: ...}})."
        )
    captured = {
        name: np.array(own["value"]) if own["is_array"] else own["value"]
        for name, own in stored["constants"].items()
    }
    captured |= {name: functions[name] for name in stored["functions"]}
    types = {
        name: ColumnType(kind, tuple(levels), closed)
        for name, (kind, levels, closed) in stored["types"].items()
    }
    expression = Expression(
        operand,
        tuple(stored["columns"]),
        captured,
        stored["learned"],
        types=types,
        as_written=bool(types),
    )
    # The guard: it raises if the code holds anything that a stored model may not run.
    expression.stored_names()
    return expression


def _design(stored: dict[str, Any], functions: Functions) -> Design:
    def coding(own: dict[str, Any]) -> Coding:
        matrix = (
            None
            if (rows := own["matrix"]) is None
            else _array(rows, len(rows), len(own["suffixes"]))
        )
        return Coding(tuple(own["suffixes"]), own["omitted"], matrix)

    factors = tuple(
        Factor(
            _expression(own["expression"], functions),
            None if own["levels"] is None else tuple(own["levels"]),
            own["width"],
        )
        for own in stored["factors"]
    )
    terms = tuple(
        Term(
            term["label"],
            tuple(term["factors"]),
            tuple(
                Subterm(tuple(own["factors"]), tuple(c and coding(c) for c in own["codings"]))
                for own in term["subterms"]
            ),
        )
        for term in stored["terms"]
    )
    design = Design(factors, terms)
    consistency.check_design(design)
    check_size(design, 1)
    return design


def _estimate(stored: dict[str, Any], full: Model, width: int) -> Maximum:
    basis = Basis(
        _array(stored["centre"], width),
        _array(stored["scale"], width),
        np.arange(width)[np.array(stored["columns"], dtype=np.intp)],
        {column: _array(own, width) for column, own in stored["replaced"]},
        {column: (_array(own, width), slack) for column, own, slack in stored["aliased"]},
    )
    listed = len(stored["replaced"]), len(stored["aliased"])
    consistency.require(
        listed == (len(basis.replaced), len(basis.aliased)), "the estimate's columns"
    )
    model, separation = full.on(basis.columns), None
    size = model.layout.size
    if (own := stored["separation"]) is not None:
        unbounded = Subspace(
            _array(own["unbounded"], len(own["pivots"]), size), np.array(own["pivots"])
        )
        separation = Separation(unbounded, _array(own["direction"], size))
    free = size if separation is None else len(separation.unbounded.free)
    return Maximum(
        model.with_direction(None if separation is None else separation.direction),
        # Version 1 could leave part of other coefficients in an aliased one.
        Coordinates(basis.without_aliased(), model.layout, full),
        Solution(
            list(_array(stored["path"], len(stored["heights"]), size)),
            stored["heights"],
            stored["converged"],
        ),
        float(stored["loglik"]),
        None
        if stored["information"] is None
        else Symmetric(_array(stored["information"], size, size)),
        separation,
        None if stored["inverse_root"] is None else _array(stored["inverse_root"], size, free),
    )


def _results(results: dict[str, Any], maximum: Maximum, width: int) -> Stored:
    variance, constant, profile = (results[key] for key in ("covariance", "constant", "profile"))
    size, reported = maximum.rank, len(maximum.coefficients)
    return Stored(
        variance and VarianceRecord(_array(variance[0], size, size), *variance[1:]),
        tuple(results["null_fit"]),
        tuple(results["overall_test"]),
        results["separated_rows"],
        results["crossed_rows"],
        results["dispersion"] and tuple(results["dispersion"]),
        None if constant is None else _array(constant, width),
        profile and {name: _array(column, reported) for name, column in profile.items()},
    )
