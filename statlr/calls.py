"""From the keywords of a call to a finished analysis, with its warnings issued."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from statlr.data.frames import Frame
from statlr.errors import FormulaError, StatlrError, listing, warn
from statlr.estimators.analysis import Analysis
from statlr.estimators.pipeline import KINDS, SHARED_KEYWORDS, analyse, keywords_of, refit
from statlr.estimators.specification import ModelName, Specification, checked_roles
from statlr.formula.parser import Formula, names_in, parse
from statlr.inference.covariance import covariance
from statlr.inference.notes import warnings_for
from statlr.inference.variables import as_list
from statlr.model_frame.recipe import Roles

_ROLES = [role.name for role in fields(Roles)]


def callers_names(depth: int) -> Mapping[str, Any]:
    """Return the names visible `depth` calls above the function that asks."""
    frame = sys._getframe(depth + 1)
    return ChainMap(frame.f_locals, frame.f_globals)


def fit(
    model: ModelName, formula: str, data: Any, keywords: Mapping[str, Any], scope: Mapping[str, Any]
) -> Analysis:
    frame = Frame(data, snapshot=True)
    return finished(analyse(_specify(model, formula, frame, keywords), frame, scope))


def update(
    analysis: Analysis,
    formula: str | None,
    data: Any,
    changes: Mapping[str, Any],
    scope: Mapping[str, Any],
) -> Analysis:
    earlier = analysis.specification
    frame = (
        analysis.rows_for("update without data").frame
        if data is None
        else Frame(data, snapshot=True)
    )
    keywords = keywords_of(earlier) | dict(changes)
    specification = _specify(
        earlier.model, ". ~ ." if formula is None else formula, frame, keywords, earlier.formula
    )
    if "nonproportional" not in changes:
        # A freed term that leaves the formula is no longer there to be freed.
        freed = (own for own in earlier.nonproportional if _has_term(specification, analysis, own))
        specification = replace(specification, nonproportional=tuple(freed))
    if data is not None:
        return finished(
            analyse(specification, frame, ChainMap(analysis.recipe.captured, dict(scope)))
        )
    result = refit(analysis, specification, scope)
    if lost := analysis.accounting.used - result.accounting.used:
        warn(f"The refit drops {lost:,} more rows, so it cannot be compared with the earlier fit.")
    return finished(result)


def _has_term(specification: Specification, earlier: Analysis, name: str) -> bool:
    design = earlier.recipe.design
    factors = design.terms[design.term_number(name)].factors
    wanted = {design.factors[at].expression.label for at in factors}
    return any({piece.label for piece in term} == wanted for term in specification.formula.terms)


def finished(analysis: Analysis) -> Analysis:
    """Raise now what would otherwise be raised on first use, and warn of what a reader must know."""
    if analysis.specification.covariance_kind != "model":
        covariance(analysis)
    for message in warnings_for(analysis):
        warn(message)
    return analysis


def _specify(
    model: ModelName,
    text: str,
    frame: Frame,
    keywords: Mapping[str, Any],
    previous: Formula | None = None,
) -> Specification:
    if not isinstance(text, str):
        raise FormulaError("The formula comes first, as text: logit('y ~ x', data).")
    chosen, *_ = own = KINDS[model].keywords
    if unknown := [keyword for keyword in keywords if keyword not in (*own, *SHARED_KEYWORDS)]:
        raise StatlrError(
            f"{model} has no keyword {listing(unknown)}; it takes {listing((*own, *SHARED_KEYWORDS), 20)}."
        )
    options = dict(keywords)
    roles = checked_roles(**{role: options.pop(role) for role in _ROLES if role in options})
    if "nonproportional" in options:
        options["nonproportional"] = tuple(as_list(options["nonproportional"] or ()))
    formula = parse(text, frame.names, roles.names, previous)
    if previous is not None:
        # A column that only a dot brought in leaves when a keyword gives it another role.
        leaving = set(roles.names) - names_in(previous.text) - names_in(text)
        terms = [
            term
            for term in formula.terms
            if not leaving.intersection(piece.label for piece in term)
        ]
        formula = (
            previous
            if text == ". ~ ." and len(terms) == len(previous.terms)
            else formula.with_terms(terms)
        )
    if KINDS[model].implies_intercept:
        formula = replace(formula, intercept=True)
    return Specification(model, formula, roles, chosen=options.pop(chosen, None), **options)
