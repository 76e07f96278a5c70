"""Readable names for models, columns, their values, terms and coefficients."""

from collections.abc import Mapping
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple

from statlr.analysis.analysis import Analysis
from statlr.analysis.fitted import Effect
from statlr.errors import StatlrError, suggestion
from statlr.findings.effects import Change
from statlr.findings.summary import RandomPart
from statlr.formula.design import INTERCEPT, Design, Term
from statlr.formula.qualifiers import qualifiers
from statlr.report.numbers import exact


def in_words(names: list[str], others: str = "other variables") -> str:
    """Write 'a, b and c', counting what is past the first ten of a long list."""
    if len(names) > 12:
        names = [*names[:10], f"{len(names) - 10:,} {others}"]
    separator = "; " if any("," in name for name in names) else ", "
    return " and ".join(filter(None, [separator.join(names[:-1]), *names[-1:]]))


def applicable(phrases: Mapping[str, object]) -> list[str]:
    """Return the phrases whose condition is true."""
    return [phrase for phrase, condition in phrases.items() if condition]


def model_title(analysis: Analysis, outcome: str = "") -> str:
    specification = analysis.specification
    title = f"{specification.title} of {outcome}" if outcome else specification.title
    if penalty := specification.estimator.penalty:
        title += f"{',' if outcome else ''} with {penalty} penalty"
    return title[0].upper() + title[1:]


def ratio_name(analysis: Analysis) -> str | None:
    """Say what an exponentiated slope is, if it is anything."""
    ratio = analysis.specification.link.ratio
    return f"within-group {ratio}" if ratio and analysis.recipe.random else ratio


def likelihood_name(analysis: Analysis, name: str) -> str:
    """Mark the name of a likelihood that is not that of the data."""
    if analysis.recipe.response.fractional:
        return f"quasi-{name}"
    return f"weighted {name}" if analysis.recipe.roles.prob_weights else name


class Names(NamedTuple):
    """The caller's labels for columns, and for the values of columns."""

    columns: Mapping[str, str]
    levels: Mapping[str, Mapping[Any, str]]

    def check(self, analysis: Analysis) -> None:
        known = [*analysis.sample.data_for("A report").source.names, analysis.recipe.response.label]
        for name in (*self.columns, *self.levels):
            if name not in known:
                raise StatlrError(
                    f"A label is given for {name!r}, which is not a column.{suggestion(name, known)}"
                )

    def column(self, name: str) -> str:
        return str(self.columns.get(name, name))

    def level(self, name: str, value: Any) -> str:
        return str(self.levels.get(name, {}).get(value, exact(value)))

    def setting(self, values: Mapping[str, Any]) -> str:
        return ", ".join(
            f"{self.column(name)} = {self.level(name, values[name])}" for name in values
        )

    def outcomes(self, analysis: Analysis) -> tuple[str, dict[Any, str]]:
        """Return the name of the outcome, and of each of its values."""
        name, values = analysis.recipe.response.label, analysis.recipe.response.labels
        return self.column(name), {value: self.level(name, value) for value in values}

    def change(self, change: Change) -> str:
        """Say what is compared, without the variable's name."""
        if change.kind == "levels":
            return self.level(change.variable, change.high)
        if change.kind == "step":
            return f"per {'unit' if change.high == 1 else exact(change.high)}"
        return f"{exact(change.high)} against {exact(change.low)}"

    def factor(self, design: Design, number: int) -> str:
        factor = design.factors[number]
        expression = factor.expression
        if expression.is_column or (
            factor.label.startswith(("C(", "factor(", "relevel(")) and expression.wraps_column
        ):
            return self.column(expression.columns[0])
        if len(expression.columns) == 1 and expression.columns[0] in self.columns:
            return f"{self.column(expression.columns[0])}, as {factor.label}"
        return factor.label

    def term(self, design: Design, term: Term) -> str:
        return " × ".join(self.factor(design, number) for number in term.factors) or term.label

    def grouping(self, name: str) -> str:
        return (
            self.column(name)
            if name in self.columns
            else ":".join(map(self.column, name.split(":")))
        )

    def random_term(self, term: str, outcome: Any = None) -> str:
        text = "intercept" if term == INTERCEPT else f"slope of {self.column(term)}"
        return text if outcome is None else f"{text} for {exact(outcome)}"

    def components(self, analysis: Analysis, random: RandomPart) -> list[str]:
        """Name each SD and correlation of the random effects, without its grouping."""
        outcomes = self.outcomes(analysis)[1]

        def name(effect: Effect) -> str:
            return self.random_term(effect.term, outcomes.get(effect.outcome))

        return [
            f"SD of {name(one)}"
            if one == other
            else f"Correlation of {name(one)} and {name(other)}"
            for one, other, _ in random.components
        ]

    def references(self, design: Design) -> dict[str, str]:
        """Return the reference level of each factor that has one, by the factor's name."""
        references = {}
        for subterm in (subterm for term in design.terms for subterm in term.subterms):
            for number, coding in zip(subterm.factors, subterm.codings, strict=True):
                if coding is not None and coding.omitted is not None:
                    levels = design.factors[number].levels or ()
                    references[self.factor(design, number)] = exact(levels[coding.omitted])
        return references

    def coefficients(self, analysis: Analysis, *, as_ratios: bool = False) -> list[str]:
        """Name each coefficient, as in 'Race: black', with any outcome or cut point first.

        With `as_ratios`, add what a reader must know to take it as an odds ratio.
        """
        design, parameters = analysis.recipe.design, analysis.fitted.parameters

        def part(number: int, suffix: str) -> str:
            factor = self.factor(design, number)
            return f"{factor}: {suffix[1:-1].removeprefix('T.')}" if suffix else factor

        columns = [" × ".join(starmap(part, parts)) or INTERCEPT for parts in design.column_parts()]
        if as_ratios:
            for column, phrase in enumerate(qualifiers(design, partial(self.factor, design))):
                columns[column] += f" ({phrase})" if phrase else ""
        labels = []
        for at, equation in enumerate(parameters.equations):
            label = columns[parameters.columns[at]]
            if parameters.blocks[at] == "cut point":
                labels.append(f"Cut point {equation}")
            else:
                labels.append(label if equation is None else f"{equation}: {label}")
        return labels
