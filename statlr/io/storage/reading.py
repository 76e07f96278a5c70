"""From stored JSON back to an analysis that has no rows."""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.data.selection import Accounting
from statlr.errors import DataError, StatlrError, listing
from statlr.estimators.analysis import Analysis, Totals
from statlr.estimators.maximum import Coordinates, Maximum, Shrinkage
from statlr.estimators.penalties import ElasticNet, Lasso, Ridge
from statlr.estimators.pipeline import KINDS, build_model
from statlr.estimators.separation import Separation, Subspace
from statlr.estimators.specification import Bootstrap, Specification
from statlr.formula.column_types import ColumnType
from statlr.formula.contrasts import Coding
from statlr.formula.design import Design, Subterm, Term, check_size
from statlr.formula.expression import Expression
from statlr.formula.factors import Factor
from statlr.formula.parser import Formula
from statlr.formula.pieces import Piece
from statlr.inference.covariance import Covariance
from statlr.inference.dispersion import Dispersion
from statlr.io.storage import FORMAT, VERSION, consistency, encoding, schema
from statlr.io.storage.migration import from_version_1
from statlr.likelihood.model import Model
from statlr.matrix.basis import Basis
from statlr.model_frame.recipe import Recipe, Roles
from statlr.model_frame.response import Response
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
    roles = Roles(**document["columns"] | {"cluster": tuple(document["columns"]["cluster"])})
    written, response = document["formula"], document["response"]
    formula = Formula(
        written["text"],
        Piece(*written["response"]),
        written["intercept"],
        tuple(tuple(Piece(*piece) for piece in term) for term in written["terms"]),
        tuple(Piece(*piece) for piece in written["offsets"]),
    )
    scale, labels = KINDS[document["model"]].scale, tuple(response["labels"])
    chosen = {"binary": labels[1], "nominal": labels[response["reference"]], "ordinal": labels}[
        scale
    ]
    options = {name: _option(value) for name, value in document["options"].items()}
    specification = Specification(
        document["model"], formula, roles, None if response["is_counts"] else chosen, **options
    )
    recipe = Recipe(
        Response(
            _expression(response["expression"], functions),
            scale,
            labels,
            response["reference"],
            response["is_counts"],
            roles.trials,
            is_proportion=response["is_proportion"],
            fractional=specification.fractional,
        ),
        _design(document["design"], functions),
        tuple(_expression(offset, functions) for offset in document["offsets"]),
        roles,
        document["weight_scale"],
    )
    estimate = _estimate(
        document["estimate"], build_model(specification, recipe), len(recipe.design.names)
    )
    totals = dict(document["totals"])
    outcomes = _array(totals.pop("outcomes"), len(labels))
    return Analysis(
        specification,
        recipe,
        Accounting(**document["rows"]),
        Totals(**totals),
        outcomes,
        estimate,
        None,
        remarks=tuple(document["remarks"]),
        memory=_memory(document["results"], estimate, len(recipe.design.names)),
    )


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
    piece = Piece(*stored["piece"])
    if lacking := [name for name in stored["functions"] if name not in functions]:
        consistency.require(all(name in piece.code for name in lacking), "a term and its functions")
        raise _FunctionNeeded(
            f"The model's term {piece.label} calls {listing(lacking)}, which is not stored. "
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
        piece,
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
        None if stored["information"] is None else _array(stored["information"], size, size),
        separation,
        None if stored["lam"] is None else Shrinkage(stored["lam"]),
        None if stored["inverse_root"] is None else _array(stored["inverse_root"], size, free),
    )


def _memory(results: dict[str, Any], estimate: Maximum, width: int) -> dict[tuple[Any, ...], Any]:
    memory: dict[tuple[Any, ...], Any] = {
        ("null_fit",): tuple(results["null_fit"]),
        ("overall_test",): tuple(results["overall_test"]),
        ("separated_rows",): results["separated_rows"],
        ("crossed_rows",): results["crossed_rows"],
        ("dispersion_test",): results["dispersion"] and Dispersion(*results["dispersion"]),
        ("constant_combination",): None
        if (own := results["constant"]) is None
        else _array(own, width),
    }
    if results["covariance"] is not None:
        matrix, *rest = results["covariance"]
        memory["covariance",] = Covariance(_array(matrix, estimate.rank, estimate.rank), *rest)
    if results["profile"] is not None:
        size = len(estimate.coefficients)
        memory["coefficient_columns", 0.95, "profile"] = {
            name: _array(own, size) for name, own in results["profile"].items()
        }
    return memory
