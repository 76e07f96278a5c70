"""Stepwise selection of terms by AIC or BIC, as R's `step`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statlr.design.formula import parse, term_label
from statlr.errors import DataError, StatlrError, check_choice
from statlr.estimation.analysis import Analysis, Search, Stepped
from statlr.estimation.estimate import Estimate
from statlr.estimation.pipeline import refit
from statlr.estimation.problem import Problem
from statlr.estimation.solve import solve
from statlr.inference.variables import as_list
from statlr.parallel import THREADED_ROWS, each
from statlr.progress import with_progress

Terms = frozenset[int]
Step = tuple[str, float]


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
    if specification.penalty is not None or not specification.likelihood_is_valid:
        raise StatlrError(
            "step compares likelihoods, so it needs a fit with no penalty and model-based errors."
        )
    if scope is not None:
        if direction == "backward":
            raise StatlrError("scope= lists terms to add, and a backward search adds none.")
        text = f". ~ . + {' + '.join(as_list(scope)).rpartition('~')[2]}"
        formula = parse(text, analysis.rows_for("step").frame.names, (), specification.formula)
        widest = refit(analysis, replace(specification.for_refits(), formula=formula), names)
        if widest.accounting.used < analysis.accounting.used:
            raise DataError(
                "A variable in scope= is missing in some fitted rows; drop those rows first."
            )
    design = widest.recipe.design
    fixed = frozenset(map(design.term_number, (*keep, *specification.nonproportional)))
    fixed |= {0} if design.has_intercept else set()
    given = frozenset(design.term_number(term.label) for term in analysis.recipe.design.terms)
    charge = 2 if criterion.lower() == "aic" else math.log(analysis.totals.observations)
    search = Search(
        design,
        fixed if direction == "forward" and scope is None else given,
        fixed,
        direction,
        charge,
    )
    terms, _, steps = select(search, widest.rows_for("step").problem)
    labels = {design.terms[number].label for number in terms}
    wide = widest.specification.formula
    formula = wide.with_terms([term for term in wide.terms if term_label(term) in labels])
    chosen = refit(widest, replace(specification, formula=formula))
    trace = pd.DataFrame(steps, columns=["change", criterion.lower()]).rename_axis("step")
    trace[criterion.lower()] -= 2 * analysis.totals.constant
    note = (
        f"Terms were selected stepwise ({direction}, by {criterion.upper()}) on these same rows. "
        "P-values and intervals follow that selection without allowing for it, "
        "so they are too small and too narrow."
    )
    return replace(chosen, stepped=Stepped(search, widest, trace), remarks=(note,))


def select(search: Search, problem: Problem) -> tuple[Terms, Estimate, list[Step]]:
    """Take the best single change until none improves the criterion."""
    design = search.design

    def fitted(terms: Terms) -> tuple[float, Estimate]:
        columns = [column for number in terms for column in design.term_columns[number]]
        estimate = solve(
            problem.on(np.intersect1d(problem.model.columns, np.array(columns, dtype=np.intp)))
        )
        return -2 * estimate.loglik + search.charge * estimate.rank, estimate

    terms = search.start
    score, estimate = fitted(terms)
    steps = [("start", score)]
    while changes := _changes(search, terms):
        threaded = problem.data.in_memory and problem.rows > THREADED_ROWS
        trials = each(fitted, [terms ^ {number} for number in changes], threaded=threaded)
        results = list(with_progress(trials, f"Step {len(steps)}", len(changes)))
        # A term that adds no coefficient goes first, the last such before the others.
        idle = [
            at
            for at, number in enumerate(changes)
            if number in terms and results[at][1].rank == estimate.rank
        ]
        best = idle[-1] if idle else min(range(len(changes)), key=lambda at: results[at][0])
        if not idle and results[best][0] >= score - 1e-7:
            break
        number, (score, estimate) = changes[best], results[best]
        steps.append((f"{'-' if number in terms else '+'} {design.terms[number].label}", score))
        terms ^= {number}
    return terms, estimate, steps


def _changes(search: Search, terms: Terms) -> list[int]:
    """Return the terms that may leave or enter without parting an interaction from its margins."""
    factors = [set(term.factors) for term in search.design.terms]
    absent = set(range(len(factors))) - terms
    leaving = [
        a for a in sorted(terms - search.fixed) if not any(factors[a] < factors[b] for b in terms)
    ]
    entering = [a for a in sorted(absent) if not any(factors[b] < factors[a] for b in absent)]
    return leaving * (search.direction != "forward") + entering * (search.direction != "backward")
