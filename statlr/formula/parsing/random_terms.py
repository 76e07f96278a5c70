"""A random term of a formula, such as `(1 + x | g)`, and how its groupings are read."""

from collections.abc import Iterable
from dataclasses import dataclass

from statlr.errors import suggestion
from statlr.formula.parsing.operands import Operand, column_operand
from statlr.formula.parsing.tokens import TokenCursor

BARS = ("|", "||")
STRAY_BAR = (
    "A random term has one bar and brackets of its own, as in y ~ x + (1 | g). "
    "For a logical or, write I(a | b)."
)
_NOT_A_GROUPING = (
    "After the bar come columns that name the groups: g, a:b or a/b. For crossed groupings, "
    "write (1 | a) + (1 | b); compute any other grouping as a column."
)
_AS_FACTOR = ("C", "factor", "as.factor")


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


def read_groupings(cursor: TokenCursor) -> list[tuple[Operand, ...]]:
    """Read a/b:c, which is a and a:b:c, and the bracket that ends it."""
    found: list[tuple[Operand, ...]] = []
    nested: dict[str, Operand] = {}
    while True:
        column = _grouping_column(cursor)
        nested.setdefault(column.label, column)
        sign, cursor.at = cursor.ahead(), cursor.at + 1
        if sign not in (":", "/", ")"):
            raise cursor.error(cursor.at - 1, STRAY_BAR if sign in BARS else _NOT_A_GROUPING)
        if sign != ":":
            found.append(tuple(nested.values()))
        if sign == ")":
            return list(dict.fromkeys(found))


def _grouping_column(cursor: TokenCursor) -> Operand:
    """Read g, `g`, Q("g") or C(g)."""
    start, is_call = cursor.at, cursor.ahead(1) == "("
    if is_call and not (cursor.ahead() in (*_AS_FACTOR, "Q") and cursor.ahead(3) == ")"):
        raise cursor.error(start, _NOT_A_GROUPING)
    at, cursor.at = (start + 2, start + 4) if is_call else (start, start + 1)
    token, is_quoted = cursor.tokens[at], is_call and cursor.texts[start] == "Q"
    if token.kind not in (("string",) if is_quoted else ("name", "quoted")):
        raise cursor.error(at, _NOT_A_GROUPING)
    name = token.text if token.kind == "name" else token.text[1:-1]
    if name not in cursor.columns:
        raise cursor.error(
            at, f"The data have no column {name!r}.{suggestion(name, cursor.columns)}"
        )
    operand = column_operand(name)
    source = cursor.text[cursor.tokens[start].start : cursor.tokens[cursor.at - 1].end]
    return operand._replace(source=source) if is_call and not is_quoted else operand
