"""The report's table and forest plot of crude and adjusted effects."""

import itertools
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from statlr.caching import cached_property
from statlr.effects import by_variable, variables
from statlr.effects.baselines import is_ratio
from statlr.effects.by_variable import Effect
from statlr.effects.variables import Variable
from statlr.errors import ConvergenceError, StatlrError
from statlr.formula.design import Term
from statlr.inference import hypotheses
from statlr.report.document import Block, Picture, Row, Table
from statlr.report.layout import change_label, variable_rows
from statlr.report.numbers import p_value, with_interval
from statlr.report.plots import estimates
from statlr.report.subject import MOST_OUTCOMES, Subject, as_clause

_MOST_FOREST_ROWS, _MOST_TESTS = 60, 100


def associations(subject: Subject) -> Iterator[Block]:
    response = subject.analysis.recipe.response
    if response.scale == "nominal" and len(response.labels) > MOST_OUTCOMES:
        raise StatlrError(
            f"there are more than {MOST_OUTCOMES} outcomes; see the fit's odds_ratios()."
        )
    found = _Associations(subject)
    yield from found.table()
    yield from found.forest()


class _Associations:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.analysis, self.names = subject, subject.analysis, subject.names
        specification, self.design = self.analysis.specification, self.analysis.recipe.design
        self.response = self.analysis.recipe.response
        self.are_ratios = specification.link.ratio is not None
        self.measure = (
            "odds ratios"
            if self.are_ratios
            else f"coefficients on the {specification.link.name} scale"
        )
        method, test, self.interval = (
            ("profile", "lr", "profile-likelihood")
            if subject.can_refit_often
            else ("wald", "wald", "Wald")
        )
        self.with_crude = (
            self.design.has_intercept
            and bool(self.analysis.fitted.information)
            and self.analysis.fitted.converged
        )
        self.effects: dict[str, list[Effect]] = {own.name: [] for own in subject.variables}
        for own in subject.variables:
            change = subject.changes[own.name]
            try:
                self.effects[own.name] = list(
                    by_variable.effects_of(
                        self.analysis, own, change, method, with_crude=self.with_crude
                    )
                )
            except StatlrError as error:
                subject.shortcuts.append(
                    f"The estimates for {self.names.column(own.name)} are left out: {as_clause(error)}"
                )
        self.test = test
        self.tests = self.p_values() if self.analysis.fitted.information else None

    def p_values(self) -> dict[Hashable, float]:
        """Return the test of each term, or NaN for all if the refits fail."""
        try:
            return hypotheses.anova(self.analysis, 2, self.test)["p_value"].to_dict()
        except ConvergenceError as error:
            self.subject.shortcuts.append(f"The tests of terms are left out: {as_clause(error)}")
            return {term.label: np.nan for term in self.design.terms}

    @property
    def outcomes(self) -> list[Any]:
        """The outcomes that have their own effects, or just None."""
        if self.response.scale != "nominal":
            return [None]
        return [v for at, v in enumerate(self.response.labels) if at != self.response.reference]

    @cached_property
    def tested_terms(self) -> list[Term]:
        """All but the intercept or its stand-in, whose test is not one of its ratios."""
        pairs = zip(self.design.terms, self.design.term_columns, strict=True)
        baselines = self.analysis.fitted.parameters.columns[~is_ratio(self.analysis)]
        return [term for term, own in pairs if term.factors and not np.isin(own, baselines).any()]

    def labelled(self, own: Variable, outcome: Any) -> Iterator[tuple[str, Effect]]:
        for effect in self.effects[own.name]:
            if outcome is not None and effect.outcome != outcome:
                continue
            label = change_label(self.subject, own, effect.low, effect.high)
            if effect.condition is None:
                label += ", overall"
            elif effect.condition:
                label += f", at {self.names.setting(effect.condition)}"
            if self.response.scale == "ordinal" and effect.outcome:
                label += f", cut point {effect.outcome}"
            yield label, effect

    def sole_term(self, own: Variable) -> str | None:
        """Return the term that is this variable and no more, whose test goes on its line."""
        terms = [
            term.label for term in self.design.terms if own.name in self.subject.variables_of(term)
        ]
        is_sole = len(terms) == 1 and not variables.partners(self.design, own.name)
        is_sole = is_sole and terms[0] in (term.label for term in self.tested_terms)
        return terms[0] if is_sole and self.response.scale != "nominal" else None

    def rows_of(self, own: Variable, outcome: Any) -> list[Row]:
        def cells(effect: Effect) -> list[str]:
            shown = (effect.crude, effect.adjusted) if self.with_crude else (effect.adjusted,)
            return [with_interval(*v, ratio=self.are_ratios) if v else "" for v in shown]

        lines = [(label, cells(effect)) for label, effect in self.labelled(own, outcome)]
        test = []
        if self.tests is not None:
            term = self.sole_term(own)
            test = [(p_value(self.tests[term]) or "–") if term else ""]
        return variable_rows(self.subject, own, lines, test) if lines else []

    def remaining_tests(self) -> list[Row]:
        """Return the tests of the terms that no variable's line has room for."""
        told = {self.sole_term(own) for own in self.subject.variables if self.effects[own.name]}
        terms = [term for term in self.tested_terms if term.label not in told]
        if self.tests is None or not terms:
            return []
        if len(terms) > _MOST_TESTS:
            self.subject.shortcuts.append(
                f"The first {_MOST_TESTS} of {len(terms):,} tests of terms are shown."
            )
        blank, p_values = [""] * (1 + self.with_crude), self.tests
        return [Row(["Tests of terms"], "band")] + [
            Row([self.names.term(self.design, term), *blank, p_value(p_values[term.label]) or "–"])
            for term in terms[:_MOST_TESTS]
        ]

    def table(self) -> Iterator[Table]:
        subject, rows = self.subject, []
        reference = subject.outcome_level(self.response.labels[self.response.reference])
        for outcome in self.outcomes:
            if outcome is not None:
                rows.append(Row([f"{subject.outcome_level(outcome)} against {reference}"], "band"))
            rows += [row for own in subject.variables for row in self.rows_of(own, outcome)]
        rows += self.remaining_tests()
        kinds, header, note = (
            "Adjusted",
            ["Adjusted"],
            "Adjusted estimates allow for every other term."
            + " Odds are the expected share over the rest."
            * (self.are_ratios and self.response.fractional),
        )
        if subject.in_offset:
            note += f" The offset is held fixed, so the effect of {subject.in_offset} is beyond it."
        if self.tests is not None:
            test = hypotheses.name_of(self.analysis, self.test)
            header = ["Adjusted\n(95% CI)", "P"]
            note += (
                f" CI: {self.interval} confidence interval. P: {test} test of the whole term, after "
                "all terms that do not contain it."
            )
        if self.with_crude:
            kinds, header = "Crude and adjusted", ["Crude\n(95% CI)", *header]
            recipe = self.analysis.recipe
            kept = " and the offset" * recipe.has_offset
            note = f"Crude estimates are from a model of that variable{kept} alone, on the same rows. {note}"
        if rows:
            yield Table(f"{kinds} {self.measure}.", ["", *header], rows, note)

    def forest(self) -> Iterator[Picture]:
        subject, drawn = self.subject, []
        for outcome, own in itertools.product(self.outcomes, subject.variables):
            lead = "" if outcome is None else f"{subject.outcome_level(outcome)}: "
            lead += self.names.column(own.name) + (", " if own.levels is None else ": ")
            drawn += [
                (lead + label, effect.adjusted)
                for label, effect in self.labelled(own, outcome)
                if effect.adjusted
            ]
        if len(drawn) > _MOST_FOREST_ROWS:
            subject.shortcuts.append(
                f"The forest plot shows the first {_MOST_FOREST_ROWS} of {len(drawn):,} estimates."
            )
        if drawn:
            labels, values = zip(*drawn[:_MOST_FOREST_ROWS], strict=True)
            figure = subject.figure(7.5, estimates.forest_height(labels))
            estimates.forest(
                figure.subplots(),
                labels,
                np.array(values),
                ratios=self.are_ratios,
                method=f"95% {self.interval}",
            )
            has_levels = any(own.levels and self.effects[own.name] for own in subject.variables)
            against = " Each level is compared with its reference." * has_levels
            yield Picture(f"Adjusted {self.measure}.{against}", figure)
