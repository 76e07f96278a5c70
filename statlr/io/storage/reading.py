"""From stored JSON back to an analysis that has no rows."""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from statlr.analysis.analysis import Analysis, Stored
from statlr.analysis.estimator import Estimator
from statlr.analysis.fitted import Fitted
from statlr.analysis.variance import VarianceRecord
from statlr.data.selection import Accounting
from statlr.errors import DataError, StatlrError, listing
from statlr.estimators.kinds import KINDS
from statlr.estimators.maximum import Coordinates, Maximum
from statlr.estimators.maximum_likelihood import MaximumLikelihood
from statlr.estimators.mixed.estimate import MixedEstimate
from statlr.estimators.mixed.fit import Mixed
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
from statlr.io.storage import FORMAT, VERSION, consistency, encoding, random_effects, schema
from statlr.io.storage.consistency import sized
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
    kind.__name__: kind
    for kind in (Newton, GradientAscent, SGD, Ridge, Lasso, ElasticNet, Bootstrap)
}


class _FunctionNeeded(StatlrError):
    """The file is whole, but calls a function of the caller's."""


def load(path: str | os.PathLike[str], functions: Functions) -> Analysis:
    content = Path(path).expanduser().read_bytes()
    try:
        document = encoding.decode(content)
    except (ValueError, TypeError, OverflowError, RecursionError):
        is_ours = FORMAT.encode() in content[:100]
        cause = "is cut off or damaged" if is_ours else "is not a statlr model"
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
        if version == 1:
            schema.check(document, schema.VERSION_1)
            from_version_1(document)
        analysis = _analysis(document, functions)
        if version == 1:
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
    terms = tuple(tuple(map(Operand._make, term)) for term in written["terms"])
    outcome, offsets = Operand(*written["response"]), tuple(map(Operand._make, written["offsets"]))
    random = tuple(random_effects.term(**term) for term in written.get("random", ()))
    formula = Formula(written["text"], outcome, written["intercept"], terms, offsets, random)
    kind, labels = KINDS[document["model"]], tuple(response["labels"])
    chosen = {"binary": labels[1], "nominal": labels[response["reference"]], "ordinal": labels}
    options = document["options"] | document["columns"]
    stored = {name: _option(value) for name, value in options.items()}
    stored[kind.keywords[0]] = None if response["is_counts"] else chosen[kind.scale]
    given = {name: value for name, value in stored.items() if value != DEFAULTS.get(name)}
    specification = specify(document["model"], formula, given)
    consistency.require(specification.formula == formula, "the model and its intercept")
    response |= {"expression": _expression(response["expression"], functions), "labels": labels}
    response |= {
        "scale": kind.scale,
        "trials": stored["trials"],
        "fractional": stored["fractional"],
    }
    design, scale = _design(document["design"], functions), document["weight_scale"]
    fixed = tuple(_expression(offset, functions) for offset in document["offsets"])
    groupings = tuple(
        random_effects.grouping(entry, tuple(_design(part, functions) for part in entry["designs"]))
        for entry in (document["random"]["groupings"] if random else ())
    )
    consistency.check_groupings(groupings, formula)
    recipe = Recipe(Response(**response), design, fixed, specification.roles, scale, groupings)
    totals = dict(document["totals"])
    outcomes, width = sized(totals.pop("outcomes"), len(labels)), len(recipe.design.names)
    sample = Sample(recipe, Accounting(**document["rows"]), Totals(**totals), outcomes, None)
    fitted, maximum = _fitted(document, specification.estimator, sample)
    results = _results(document["results"], maximum, width)
    return Analysis(specification, sample, fitted, None, tuple(document["remarks"]), results)


def _fitted(
    document: dict[str, Any], estimator: Estimator, sample: Sample
) -> tuple[Fitted, Maximum]:
    assert isinstance(estimator, MaximumLikelihood)
    recipe, stored = sample.recipe, document["estimate"]
    model, width = estimator.kind.model(recipe), len(recipe.design.names)
    if isinstance(estimator, Mixed):
        layout = random_effects.layout(random := document["random"], recipe)
        maximum = _estimate(stored, model, width, layout.size)
        consistency.check_maximum(maximum, False, stored["lam"])
        estimate = MixedEstimate(maximum, layout, random["nodes"], random["movement"])
        modes = random_effects.modes(random, recipe, estimate)
        return estimator.from_estimate(estimate, sample, modes), maximum
    maximum = _estimate(stored, model, width)
    consistency.check_maximum(maximum, isinstance(estimator, Penalised), stored["lam"])
    return estimator.restored(maximum, sample, stored["lam"]), maximum


def _option(value: Any) -> Any:
    if isinstance(value, dict):
        kind, settings = _OPTION_CLASSES[value["class"]], value["settings"]
        names = {field.name for field in fields(kind) if field.init}
        consistency.require(settings.keys() == names, f"{kind.__name__} and its settings")
        return kind(**settings)
    return _frozen(value)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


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
    captured: dict[str, Any] = {name: functions[name] for name in stored["functions"]}
    for name, constant in stored["constants"].items():
        captured[name] = np.array(constant["value"]) if constant["is_array"] else constant["value"]
    types = {name: ColumnType(*_frozen(entry)) for name, entry in stored["types"].items()}
    columns, learned = tuple(stored["columns"]), stored["learned"]
    expression = Expression(
        operand, columns, captured, learned, types=types, as_written=bool(types)
    )
    # The guard: it raises if the code holds anything that a stored model may not run.
    expression.stored_names()
    return expression


def _design(stored: dict[str, Any], functions: Functions) -> Design:
    def coding(suffixes: list[str], omitted: int | None, matrix: Any) -> Coding:
        return Coding(tuple(suffixes), omitted, sized(matrix, len(matrix or ()), len(suffixes)))

    def subterm(factors: list[int], codings: list[Any]) -> Subterm:
        return Subterm(tuple(factors), tuple(entry and coding(**entry) for entry in codings))

    def term(label: str, factors: list[int], subterms: list[Any]) -> Term:
        return Term(label, tuple(factors), tuple(subterm(**entry) for entry in subterms))

    def factor(expression: dict[str, Any], levels: list[Any] | None, width: int) -> Factor:
        return Factor(_expression(expression, functions), _frozen(levels), width)

    factors = tuple(factor(**entry) for entry in stored["factors"])
    design = Design(factors, tuple(term(**entry) for entry in stored["terms"]))
    consistency.check_design(design)
    check_size(design, 1)
    return design


def _estimate(stored: dict[str, Any], full: Model, width: int, extra: int = 0) -> Maximum:
    basis = Basis(
        sized(stored["centre"], width),
        sized(stored["scale"], width),
        np.arange(width)[np.array(stored["columns"], dtype=np.intp)],
        {column: sized(values, width) for column, values in stored["replaced"]},
        {column: (sized(values, width), slack) for column, values, slack in stored["aliased"]},
    )
    listed = len(stored["replaced"]) + len(stored["aliased"])
    consistency.require(listed == len(basis.replaced | basis.aliased), "the estimate's columns")
    model, separation = full.on(basis.columns), None
    size = free = model.layout.size + extra
    if (limit := stored["separation"]) is not None:
        pivots, direction = np.array(limit["pivots"]), sized(limit["direction"], size)
        unbounded = Subspace(sized(limit["unbounded"], len(pivots), size), pivots)
        separation, free = Separation(unbounded, direction), len(unbounded.free)
        model = model.with_direction(direction[: size - extra])
    # Version 1 could leave part of other coefficients in an aliased one.
    coordinates = Coordinates(basis.without_aliased(), model.layout, full, extra)
    path = list(sized(stored["path"], len(stored["heights"]), size))
    solution, loglik = Solution(path, stored["heights"], stored["converged"]), stored["loglik"]
    information = (
        None if (rows := stored["information"]) is None else Symmetric(sized(rows, size, size))
    )
    root = sized(stored["inverse_root"], size, free)
    return Maximum(model, coordinates, solution, float(loglik), information, separation, root)


def _results(results: dict[str, Any], maximum: Maximum, width: int) -> Stored:
    variance, profile, size = results.pop("covariance"), results["profile"], maximum.rank
    reported = len(maximum.coefficients)
    results["profile"] = profile and {name: sized(profile[name], reported) for name in profile}
    results["constant"] = sized(results["constant"], width)
    record = variance and VarianceRecord(sized(variance[0], size, size), *variance[1:])
    return Stored(record, **{name: _frozen(value) for name, value in results.items()})
