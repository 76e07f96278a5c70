"""From the keywords of a call to a finished analysis, with its warnings issued."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from statlr.analysis.analysis import Analysis, analyse, reanalyse
from statlr.api.hints import check_keywords
from statlr.data.frames import Frame
from statlr.errors import FormulaError, warn
from statlr.estimators.kinds import KINDS
from statlr.formula.parsing.parser import Formula, parse
from statlr.formula.parsing.words import names_in
from statlr.inference.notes import warnings_for
from statlr.keywords import SHARED_KEYWORDS, roles_in, specify
from statlr.model_frame.subset import read_subset


def callers_names(depth: int) -> Mapping[str, Any]:
    """Return the names visible `depth` calls above the function that asks."""
    frame = sys._getframe(depth + 1)
    return ChainMap(frame.f_locals, frame.f_globals)


def fit(
    model: str, formula: str, data: Any, keywords: Mapping[str, Any], scope: Mapping[str, Any]
) -> Analysis:
    check_keywords(model, keywords, (*KINDS[model].keywords, *SHARED_KEYWORDS))
    _check_is_text(model, formula)
    frame = Frame(data, snapshot=True)
    specification = specify(model, _formula(formula, frame, keywords), keywords)
    subset = read_subset(keywords.get("subset"), frame.names, scope)
    return finished(analyse(replace(specification, subset=subset), frame, scope))


def update(
    analysis: Analysis,
    formula: str | None,
    data: Any,
    changes: Mapping[str, Any],
    scope: Mapping[str, Any],
) -> Analysis:
    earlier, text = analysis.specification, ". ~ ." if formula is None else formula
    check_keywords(earlier.model, changes, earlier.keywords)
    _check_is_text("update", text)
    if data is None:
        frame = analysis.sample.data_for("update without data").source
    else:
        frame = Frame(data, snapshot=True)
    keywords = {**earlier.keywords, **changes}
    updated = _formula(text, frame, keywords, earlier.formula)
    if earlier.nonproportional and "nonproportional" not in changes:
        # A freed term that leaves the formula is no longer there to be freed.
        freed = earlier.nonproportional
        keywords["nonproportional"] = [term for term in freed if _has_term(updated, analysis, term)]
    if not updated.random and "quadrature" not in changes:
        keywords.pop("quadrature", None)
    # Another subset is chosen from all the rows, with the caller's names as they are now.
    subset = None if "subset" in changes else earlier.subset
    subset = subset or read_subset(keywords["subset"], frame.names, scope)
    specification = replace(specify(earlier.model, updated, keywords), subset=subset)
    if data is not None or "subset" in changes:
        names = ChainMap(analysis.recipe.captured, dict(scope))
        return finished(analyse(specification, frame, names))
    result = reanalyse(specification, analysis.sample, scope)
    if lost := analysis.sample.accounting.used - result.sample.accounting.used:
        warn(f"The refit drops {lost:,} more rows, so it cannot be compared with the earlier fit.")
    return finished(result)


def by_laplace(analysis: Analysis) -> Analysis:
    """Fit the same model to the same sample by Laplace's approximation, and warn of nothing again."""
    earlier, sample = analysis.specification, analysis.sample
    specification = specify(earlier.model, earlier.formula, {**earlier.keywords, "quadrature": 1})
    fitted = specification.estimator.fit(sample)
    return Analysis(replace(specification, subset=earlier.subset), sample, fitted)


def _check_is_text(function: str, formula: object) -> None:
    if not isinstance(formula, str):
        raise FormulaError(
            f"The formula comes first, as text, and then the data: {function}('y ~ x', data). "
            f"For arrays y and X, write {function}('y ~ .', pd.DataFrame(X).add_prefix('x')"
            ".assign(y=y)), with no constant in X; or use statlr.sklearn.LogitClassifier."
        )


def _has_term(formula: Formula, earlier: Analysis, name: str) -> bool:
    design = earlier.recipe.design
    factors = design.terms[design.term_number(name)].factors
    wanted = {design.factors[at].expression.label for at in factors}
    return any({operand.label for operand in term} == wanted for term in formula.terms)


def finished(analysis: Analysis) -> Analysis:
    """Raise now what would otherwise be raised on first use, and warn of what a reader must know."""
    _ = analysis.variance.record
    for message in warnings_for(analysis):
        warn(message)
    return analysis


def _formula(
    text: str, frame: Frame, keywords: Mapping[str, Any], previous: Formula | None = None
) -> Formula:
    roles = roles_in(keywords)
    formula = parse(text, frame.names, roles.names, previous)
    if previous is None:
        return formula
    # A column that only a dot brought in leaves when a keyword gives it another role.
    leaving = set(roles.names) - names_in(previous.text) - names_in(text)
    terms = [term for term in formula.terms if leaving.isdisjoint(part.label for part in term)]
    is_unchanged = text == ". ~ ." and len(terms) == len(previous.terms)
    return previous if is_unchanged else formula.with_terms(terms)
