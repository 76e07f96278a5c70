"""A random term of a formula, such as `(1 + x | g)`."""

from collections.abc import Iterable
from dataclasses import dataclass

from statlr.formula.parsing.operands import Operand, column_operand


@dataclass(frozen=True)
class RandomTerm:
    """Effects that vary over one grouping. `(1 | a/b)` is two of these, over a and over a:b."""

    intercept: bool
    terms: tuple[tuple[Operand, ...], ...]
    # The columns whose values together name a group. A label is the column's name, even in C(g).
    by: tuple[Operand, ...]
    correlated: bool = True

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(operand.label for operand in self.by)

    @property
    def declared(self) -> set[str]:
        """The grouping columns that are written as factors, whose labels are taken as they are."""
        return {operand.label for operand in self.by if operand != column_operand(operand.label)}

    @property
    def effects(self) -> dict[frozenset[str], str]:
        """The label of each effect, under a key that does not depend on how it is spelt."""
        terms = [(), *self.terms] if self.intercept else self.terms
        return {
            frozenset(o.code for o in term): ":".join(o.label for o in term) or "Intercept"
            for term in terms
        }

    @property
    def source(self) -> str:
        parts = [str(int(self.intercept)), *map(spelt, self.terms)]
        return f"({' + '.join(parts)} {'|' if self.correlated else '||'} {spelt(self.by)})"

    @property
    def operand(self) -> Operand:
        """What stands for it among a formula's terms. Every spelling of it has the same code."""
        key = (sorted(map(sorted, self.effects)), sorted(self.columns), self.correlated)
        return Operand(self.source, f"| {key}", self.source)


def spelt(term: Iterable[Operand]) -> str:
    return ":".join(operand.source for operand in term)
