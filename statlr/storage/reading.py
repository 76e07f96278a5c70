"""From stored JSON back to an analysis that has no rows."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from statlr.arrays import Array
from statlr.design.basis import Basis
from statlr.design.contrasts import Coding
from statlr.design.design import Design, Subterm, Term, check_size
from statlr.design.expression import Expression
from statlr.design.factors import Factor
from statlr.design.formula import Formula, Piece
from statlr.design.response import Response
from statlr.design.sample import Recipe, Roles
from statlr.design.selection import Accounting
from statlr.errors import DataError, StatlrError, listing
from statlr.estimation.analysis import Analysis, Totals
from statlr.estimation.estimate import Coordinates, Estimate, Shrinkage
from statlr.estimation.penalties import ElasticNet, Lasso, Ridge
from statlr.estimation.pipeline import KINDS, build_model
from statlr.estimation.separation import Separation, Subspace
from statlr.estimation.specification import Bootstrap, Specification
from statlr.inference.covariance import Covariance
from statlr.likelihood.model import Model
from statlr.solvers.base import Solution
from statlr.solvers.gradient import GradientAscent
from statlr.solvers.newton import Newton
from statlr.solvers.sgd import SGD
from statlr.storage import FORMAT, VERSION

Functions = Mapping[str, Callable[..., Any]]
_OPTION_CLASSES = {
    own.__name__: own for own in (Newton, GradientAscent, SGD, Ridge, Lasso, ElasticNet, Bootstrap)
}


def load(path: str | os.PathLike[str], functions: Functions) -> Analysis:
    content = Path(path).expanduser().read_bytes()
    try:
        document = json.loads(
            content, object_hook=lambda own: float(own["float"]) if list(own) == ["float"] else own
        )
    except (ValueError, TypeError, RecursionError):
        cause = (
            "is cut off or damaged" if FORMAT.encode() in content[:100] else "is not a statlr model"
        )
        raise DataError(f"{path} {cause}: it is not complete JSON.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{path} is not a statlr model.")
    if document.get("version") != VERSION:
        raise DataError(
            f"{path} has format version {document.get('version')!r}, and this statlr reads up to "
            f"version {VERSION}. Upgrade statlr."
        )
    try:
        return _analysis(document, functions)
    except StatlrError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        SyntaxError,
        RecursionError,
    ) as error:
        raise DataError(f"{path} is damaged: {type(error).__name__}: {error}") from None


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
        memory=_memory(document["results"], estimate),
    )


def _option(value: Any) -> Any:
    if isinstance(value, dict):
        return _OPTION_CLASSES[value["class"]](**value["settings"])
    return tuple(value) if isinstance(value, list) else value


def _array(values: Any, *shape: int) -> Array:
    return np.array(values, dtype=np.float64).reshape(shape)


def _expression(stored: dict[str, Any], functions: Functions) -> Expression:
    piece = Piece(*stored["piece"])
    if lacking := [name for name in stored["functions"] if name not in functions]:
        raise StatlrError(
            f"The model's term {piece.label} calls {listing(lacking)}, which is not stored. "
            f"If it is yours, pass it: load(path, functions={{{lacking[0]!r}: ...}})."
        )
    captured = {
        name: np.array(own["value"]) if own["is_array"] else own["value"]
        for name, own in stored["constants"].items()
    }
    captured |= {name: functions[name] for name in stored["functions"]}
    expression = Expression(piece, tuple(stored["columns"]), captured, stored["learned"])
    # The guard: it raises if the code holds anything that a stored model may not run.
    expression.stored_names()
    return expression


def _design(stored: dict[str, Any], functions: Functions) -> Design:
    def coding(own: dict[str, Any]) -> Coding:
        matrix = own["matrix"] and _array(own["matrix"], -1, len(own["suffixes"]))
        return Coding(tuple(own["suffixes"]), own["omitted"], matrix)

    factors = tuple(
        Factor(
            _expression(own["expression"], functions),
            own["levels"] and tuple(own["levels"]),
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
    check_size(design, 1)
    return design


def _estimate(stored: dict[str, Any], full: Model, width: int) -> Estimate:
    basis = Basis(
        _array(stored["centre"], width),
        _array(stored["scale"], width),
        np.arange(width)[np.array(stored["columns"], dtype=np.intp)],
        {column: _array(own, width) for column, own in stored["replaced"]},
        {column: (_array(own, width), slack) for column, own, slack in stored["aliased"]},
    )
    model, separation = full.on(basis.columns), None
    size = model.layout.size
    if (own := stored["separation"]) is not None:
        unbounded = Subspace(
            _array(own["unbounded"], len(own["pivots"]), size), np.array(own["pivots"])
        )
        separation = Separation(unbounded, _array(own["direction"], size))
    return Estimate(
        model.with_direction(None if separation is None else separation.direction),
        Coordinates(basis, model.layout, full),
        Solution(
            list(_array(stored["path"], len(stored["heights"]), size)),
            stored["heights"],
            stored["converged"],
        ),
        float(stored["loglik"]),
        None if stored["information"] is None else _array(stored["information"], size, size),
        separation,
        stored["lam"] and Shrinkage(stored["lam"]),
    )


def _memory(results: dict[str, Any], estimate: Estimate) -> dict[tuple[Any, ...], Any]:
    memory: dict[tuple[Any, ...], Any] = {
        ("null_fit",): tuple(results["null_fit"]),
        ("overall_test",): tuple(results["overall_test"]),
        ("separated_rows",): results["separated_rows"],
        ("crossed_rows",): results["crossed_rows"],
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
