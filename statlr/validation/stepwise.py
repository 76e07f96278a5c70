"""Stepwise selection of terms by AIC or BIC, as R's `step`."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from statlr.analysis.analysis import Analysis, Search, Stepped, reanalyse
from statlr.analysis.fitted import Fitted, Refits, require
from statlr.arrays import as_list
from statlr.errors import DataError, StatlrError, check_choice
from statlr.formula.functions.contrasts import plan_subterms
from statlr.formula.parsing.parser import Formula, parse
from statlr.parallel import THREADED_ROWS, each
from statlr.progress import with_progress

TermNumbers = frozenset[int]
Step = tuple[str, float]
_MOST_KEPT_DESIGNS = 64


def step(
    analysis: Analysis,
    direction: str,
    criterion: str,
    scope: str | None,
    keep: Sequence[str],
    names: Mapping[str, Any],
) -> Analysis:
    check_choice("direction", direction, ("both", "backward", "forward"))
    check_choice("criterion", str(criterion).lower(), ("aic", "bic"))
    specification, widest = analysis.specification, analysis
    if specification.estimator.penalty or not analysis.trusts_likelihood:
        raise StatlrError(
            "step compares likelihoods, so it needs a fit with no penalty and model-based errors."
        )
    if scope is not None:
        if direction == "backward":
            raise StatlrError("scope= lists terms to add, and a backward search adds none.")
        formula = _widened(analysis, scope)
        widest = reanalyse(specification.for_refits(formula), analysis.sample, names)
        if widest.sample.accounting.used < analysis.sample.accounting.used:
            raise DataError(
                "A variable in scope= is missing in some fitted rows; drop those rows first."
            )
    design = widest.recipe.design
    fixed = frozenset(map(design.term_number, (*keep, *specification.nonproportional)))
    fixed |= {0} if design.has_intercept else set()
    given = frozenset(design.term_number(term.label) for term in analysis.recipe.design.terms)
    charge = 2 if criterion.lower() == "aic" else math.log(analysis.sample.totals.observations)
    start = fixed if direction == "forward" and scope is None else given
    search = Search(design, start, fixed, direction, charge)
    terms, _, _, steps = select(
        Candidates(search, widest), lambda host: require(host.fitted.refits, "step")
    )
    chosen = reanalyse(replace(specification, formula=_formula_of(widest, terms)), widest.sample)
    trace = pd.DataFrame(steps, columns=["change", criterion.lower()]).rename_axis("step")
    trace[criterion.lower()] -= 2 * analysis.sample.totals.constant
    note = (
        f"Terms were selected stepwise ({direction}, by {criterion.upper()}) on these same rows. "
        "P-values and intervals follow that selection without allowing for it, "
        "so they are too small and too narrow."
    )
    return replace(chosen, stepped=Stepped(search, widest, trace), remarks=(note,))


def _widened(analysis: Analysis, scope: str) -> Formula:
    """Return the fit's formula with the scope's terms added, and nothing else changed."""
    start = analysis.specification.formula
    text = f". ~ {' + '.join(as_list(scope)).rpartition('~')[2]}"
    offered = parse(text, analysis.sample.data_for("step").source.names, (), start)
    if not set(offered.offsets) <= set(start.offsets):
        raise StatlrError("scope= lists terms to select among; put an offset in the fit itself.")
    if not {term.source for term in offered.random} <= {term.source for term in start.random}:
        raise StatlrError("step selects among fixed terms; put a random term in the fit itself.")
    known = {frozenset(operand.code for operand in term) for term in start.terms}
    added = [term for term in offered.terms if {operand.code for operand in term} not in known]
    return start.with_terms([*start.terms, *added])


def _formula_of(widest: Analysis, terms: TermNumbers) -> Formula:
    formula, first = widest.specification.formula, widest.recipe.design.has_intercept
    return formula.with_terms([term for at, term in enumerate(formula.terms, first) if at in terms])


class Candidates:
    """The models of a search, each coded as its own formula would be.

    A factor's columns depend on the terms beside it, as in `a + a:x` or `0 + a + b`. So a model is
    some columns of the widest only if its terms are coded alike in both.
    """

    def __init__(self, search: Search, widest: Analysis) -> None:
        self.search, self._widest = search, widest
        self._plans = self._plans_of(frozenset(range(len(search.design.terms))))
        self._recoded = functools.lru_cache(_MOST_KEPT_DESIGNS)(self._fitted_afresh)

    def _plans_of(self, terms: TermNumbers) -> dict[int, Any]:
        design, numbers = self.search.design, sorted(terms)
        categorical = frozenset(
            at for at, factor in enumerate(design.factors) if factor.levels is not None
        )
        plans = plan_subterms(tuple(design.terms[at].factors for at in numbers), categorical)
        return dict(zip(numbers, plans, strict=True))

    def _fitted_afresh(self, terms: TermNumbers) -> Analysis:
        specification = self._widest.specification.for_refits(_formula_of(self._widest, terms))
        return reanalyse(specification, self._widest.sample)

    def located(self, terms: TermNumbers) -> tuple[Analysis, Sequence[int]]:
        """Return a fit whose design holds the model with these terms, and in which columns."""
        if all(plan == self._plans[number] for number, plan in self._plans_of(terms).items()):
            columns = self.search.design.term_columns
            return self._widest, [column for number in terms for column in columns[number]]
        recoded = self._recoded(terms)
        return recoded, range(len(recoded.recipe.design.names))


def select(
    candidates: Candidates, refits_of: Callable[[Analysis], Refits]
) -> tuple[TermNumbers, Fitted, Analysis, list[Step]]:
    """Take the best single change until none improves the criterion.

    Return the terms, their estimate, the fit whose design that is on, and the steps.
    """
    search, design = candidates.search, candidates.search.design
    refits_of = functools.lru_cache(_MOST_KEPT_DESIGNS)(refits_of)

    def fitted(terms: TermNumbers) -> tuple[float, Fitted]:
        host, columns = candidates.located(terms)
        estimate = refits_of(host).fit(columns)
        return -2 * estimate.loglik + search.charge * estimate.rank, estimate

    terms = search.start
    score, estimate = fitted(terms)
    steps, start = [("start", score)], candidates.located(terms)[0]
    # A caller's own function may not be safe on another thread.
    is_large = start.sample.frames().in_memory and refits_of(start).size > THREADED_ROWS
    threaded = is_large and not start.recipe.captured
    while changes := _changes(search, terms):
        trials = each(fitted, [terms ^ {number} for number in changes], threaded=threaded)
        results = list(with_progress(trials, f"Step {len(steps)}", len(changes)))
        # A term that adds no coefficient goes first, the last such before the others.
        ranks = [fit.rank for _, fit in results]
        idle = [
            at for at, term in enumerate(changes) if term in terms and ranks[at] == estimate.rank
        ]
        best = idle[-1] if idle else min(range(len(changes)), key=lambda at: results[at][0])
        if not idle and results[best][0] >= score - 1e-7:
            break
        number, (score, estimate) = changes[best], results[best]
        steps.append((f"{'-' if number in terms else '+'} {design.terms[number].label}", score))
        terms ^= {number}
    return terms, estimate, candidates.located(terms)[0], steps


def _changes(search: Search, terms: TermNumbers) -> list[int]:
    """Return the terms that may leave or enter without parting an interaction from its margins."""
    factors = [set(term.factors) for term in search.design.terms]
    absent = set(range(len(factors))) - terms
    leaving = [
        a for a in sorted(terms - search.fixed) if not any(factors[a] < factors[b] for b in terms)
    ]
    entering = [a for a in sorted(absent) if not any(factors[b] < factors[a] for b in absent)]
    return {"backward": leaving, "forward": entering, "both": leaving + entering}[search.direction]
