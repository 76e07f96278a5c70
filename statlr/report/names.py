"""Readable names for columns, their values, terms and coefficients."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from statlr.effects.qualifiers import qualifiers
from statlr.errors import StatlrError, suggestion
from statlr.formula.design import Design, Term
from statlr.report.numbers import exact


def in_words(items: list[str], others: str = "other variables") -> str:
    """Write 'a, b and c', counting what is past the first ten of a long list."""
    if len(items) > 12:
        items = [*items[:10], f"{len(items) - 10:,} {others}"]
    separator = "; " if any("," in own for own in items) else ", "
    return " and ".join(filter(None, [separator.join(items[:-1]), *items[-1:]]))


class Names(NamedTuple):
    columns: Mapping[str, str]
    levels: Mapping[str, Mapping[Any, str]]

    def check(self, known: Collection[str]) -> None:
        for name in (*self.columns, *self.levels):
            if name not in known:
                raise StatlrError(
                    f"A label is given for {name!r}, which is not a column.{suggestion(name, known)}"
                )

    def column(self, name: str) -> str:
        return str(self.columns.get(name, name))

    def level(self, name: str, value: Any) -> str:
        return str(self.levels.get(name, {}).get(value, exact(value)))

    def setting(self, setting: Mapping[str, Any]) -> str:
        return ", ".join(
            f"{self.column(name)} = {self.level(name, value)}" for name, value in setting.items()
        )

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

    def qualifiers(self, design: Design) -> list[str]:
        """Return, for each column of the design, what to add to its name beside an odds ratio."""
        phrases = qualifiers(design, partial(self.factor, design))
        return [f" ({phrase})" if phrase else "" for phrase in phrases]

    def references(self, design: Design) -> dict[str, str]:
        """Return the reference level of each factor that has one, by the factor's name."""
        return {
            self.factor(design, number): exact(
                (design.factors[number].levels or ())[coding.omitted]
            )
            for term in design.terms
            for subterm in term.subterms
            for number, coding in zip(subterm.factors, subterm.codings, strict=True)
            if coding is not None and coding.omitted is not None
        }

    def coefficients(self, design: Design) -> list[str]:
        """Name each column of the design, as in 'Race: black'."""

        def part(number: int, suffix: str) -> str:
            level = suffix[1:-1].removeprefix("T.")
            return self.factor(design, number) + (f": {level}" if suffix else "")

        return [
            " × ".join(part(*own) for own in parts) or "Intercept"
            for parts in design.column_parts()
        ]
