"""Formula text to terms, by R's rules."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from statlr.errors import FormulaError
from statlr.formula.parsing.operands import TOO_DEEP, Operand, column_operand, read_operand
from statlr.formula.parsing.random_terms import BARS, STRAY_BAR, RandomTerm, read_groupings, spelt
from statlr.formula.parsing.term_algebra import TermAlgebra, TermSet
from statlr.formula.parsing.tokens import (
    TokenCursor,
    outermost,
    tokens_of,
    underlined_error,
)
from statlr.formula.parsing.words import groupings_in

# The operators between terms, the loosest first.
_PRODUCTS = (("*", "/"), ("%in%",), (":",))
_ALGEBRA = ("+", "-", "*", "/", "%in%", ":", "**", "^")
# In R these take in the neighbouring terms too: a + b > 1 is the one term I(a + b > 1).
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "&", "%%", "%/%")
_MOST_POWER = 20
_OFFSET = "offset ("

WrittenTerm: TypeAlias = tuple[Operand, ...]


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `terms` are in written order, interactions after main effects."""

    text: str
    response: Operand
    intercept: bool
    terms: tuple[WrittenTerm, ...]
    offsets: tuple[Operand, ...]
    random: tuple[RandomTerm, ...] = ()

    def with_terms(self, terms: Sequence[WrittenTerm]) -> "Formula":
        """Return this formula with other fixed terms, and its text spelt out."""
        ordered = tuple(sorted(terms, key=len))
        parts = [*map(spelt, ordered), *(part.source for part in self.offsets)]
        parts += [term.source for term in self.random]
        right = " + ".join(parts if self.intercept else ["0", *parts])
        text = f"{self.response.source} ~ {right or '1'}"
        return replace(self, text=text, terms=ordered)


@functools.lru_cache(maxsize=256)
def parse(
    text: str,
    columns: tuple[str, ...],
    reserved: tuple[str, ...] = (),
    previous: Formula | None = None,
) -> Formula:
    """Parse `text`. A dot is the `previous` formula's side, or else every column not in use."""
    try:
        return _FormulaParser(text, columns, reserved, previous).formula()
    except RecursionError:
        raise FormulaError(TOO_DEEP) from None


class _FormulaParser(TokenCursor):
    """A recursive-descent parser, with a method for each level of precedence."""

    def __init__(
        self, text: str, columns: Sequence[str], reserved: Collection[str], previous: Formula | None
    ) -> None:
        super().__init__(text, tokens_of(text), dict.fromkeys(columns))
        self.reserved, self.previous = set(reserved), previous
        self.algebra = TermAlgebra()
        self.dot: TermSet = {}
        self.intercept = True
        # Whether the terms being read are added, and how many 0s and 1s have been read.
        self.adding, self.constants = True, 0
        # Random terms by the codes of their operands, and the tokens that each was read from.
        self.random = {term.operand.code: term for term in (previous.random if previous else ())}
        self.spans: dict[str, tuple[int, int]] = {}
        # Where the bar is, while the left side of a random term is being read.
        self.bar: int | None = None
        self.has_bars = any(bar in self.texts for bar in BARS)

    def formula(self) -> Formula:
        tokens = self.tokens
        tildes = [i for i, token in outermost(tokens) if token.text == "~"]
        if len(tildes) != 1 or tildes[0] == len(tokens) - 1 or not (tildes[0] or self.previous):
            raise FormulaError(f"A formula reads 'outcome ~ predictors', not {self.text!r}.")
        self.at = tildes[0] + 1
        left = tokens[: tildes[0]]
        if self.previous and [token.text for token in left] in ([], ["."]):
            response = self.previous.response
        else:
            response = read_operand(self.text, left, self.columns)
        if self.previous:
            self.dot = self.algebra.terms(self.previous.terms)
        found = self.sum()
        if self.ahead():
            raise self.error(self.at, "This term cannot be read: a sign must come before it.")
        terms = self.algebra.written(found)
        random = self.random_among(terms, response)
        terms = [term for term in terms if term[0].code not in self.random]
        offsets = [term for term in terms if any(p.code.startswith(_OFFSET) for p in term)]
        if any(len(term) > 1 for term in offsets):
            raise FormulaError("offset() must be a term by itself, not part of an interaction.")
        kept = tuple(sorted((term for term in terms if term not in offsets), key=len))
        if any(operand.code == response.code for term in kept for operand in term):
            raise FormulaError(f"The outcome {response.label!r} is also among the predictors.")
        fixed = tuple(term[0] for term in offsets)
        return Formula(self.text, response, self.intercept, kept, fixed, random)

    def random_among(
        self, terms: Sequence[WrittenTerm], response: Operand
    ) -> tuple[RandomTerm, ...]:
        """Return the random terms, refusing any that cannot stand with the rest."""
        found: dict[str, RandomTerm] = {}
        seen: set[tuple[frozenset[str], frozenset[str]]] = set()
        for term in terms:
            for code in (operand.code for operand in term if operand.code in self.random):
                found[code] = random = self.random[code]
                inside = [part for effect in (*random.terms, random.by) for part in effect]
                if len(term) > 1:
                    message = "A random term cannot be part of an interaction. For an effect of x "
                    raise self.random_error(code, message + "that varies, write x + (x | g).")
                if any(part.code.startswith(_OFFSET) for part in inside):
                    raise self.random_error(code, "offset() cannot be inside a random term.")
                if any(part.code == response.code for part in inside):
                    message = f"The outcome {response.label!r} cannot be inside a random term."
                    raise self.random_error(code, message)
                for effect, label in random.effects.items():
                    if (key := (effect, frozenset(random.columns))) in seen:
                        raise self.random_error(code, _twice(label, random))
                    seen.add(key)
        return tuple(found.values())

    def random_error(self, code: str, message: str) -> FormulaError:
        first, last = self.spans.get(code, (0, len(self.tokens) - 1))
        return underlined_error(self.text, self.tokens[first].start, self.tokens[last].end, message)

    def random_terms(self, bar: int) -> TermSet:
        """Read from within a bracket that holds a bar to past its end."""
        first, outside = self.at - 1, (self.intercept, self.adding, self.constants)
        if self.bar is not None:
            raise self.error(bar, "A random term cannot be inside another. Write (1 | a/b).")
        if self.at == bar:
            raise self.error(bar, "The effects that vary come before the bar, as in (1 | g).")
        self.intercept, self.adding, self.bar = True, True, bar
        effects = tuple(sorted(self.algebra.written(self.sum()), key=len))
        if self.at != bar:
            raise self.error(self.at, "This term cannot be read: a sign must come before it.")
        if not (effects or self.intercept):
            raise self.error(bar, "No effect is left before this bar. For an intercept, write 1.")
        intercept, self.at, self.bar = self.intercept, bar + 1, None
        self.intercept, self.adding, self.constants = outside
        correlated = self.texts[bar] == "|" or not effects
        found = [RandomTerm(intercept, effects, by, correlated) for by in read_groupings(self)]
        for term in found:
            code = term.operand.code
            is_repeated = self.adding and code in self.spans
            self.random[code] = term
            if self.adding:
                self.spans[code] = (first, self.at - 1)
            else:
                self.spans.pop(code, None)
            if is_repeated:
                raise self.random_error(code, _twice(next(iter(term.effects.values())), term))
        return self.algebra.terms((term.operand,) for term in found)

    def sum(self) -> TermSet:
        terms: TermSet = {}
        first, adding = self.at, self.adding
        while self.at == first or self.ahead() in ("+", "-"):
            while self.ahead() == "+":
                self.at += 1
            removes = self.ahead() == "-"
            self.at += int(removes)
            if self.ahead() in BARS and self.bar is None:
                raise self.error(self.at, STRAY_BAR)
            if self.ahead() in ("", ")", "+", "-", *BARS):
                raise self.error(self.at - 1, "A term must follow this sign.")
            start, self.adding = self.at, adding != removes
            found, self.adding = self.product(0), adding
            if (
                self.previous
                and self.texts[first - 1] == "~"
                and "." in self.texts[start : self.at]
            ):
                # Outside any bracket, a dot brings the earlier formula's offsets and random terms.
                whole = [*self.previous.offsets, *(term.operand for term in self.previous.random)]
                found = self.algebra.add(dict(found), self.algebra.terms((o,) for o in whole))
            if not removes:
                self.algebra.add(terms, found)
                continue
            absent = {key: term for key, term in found.items() if not terms.pop(key, None)}
            for first_operand, *_ in self.algebra.written(absent):
                if first_operand.code in self.random:
                    raise self.no_such_random_term(start, first_operand, terms)
            if len(absent) == len(found):
                self.check_removable(start)
        if self.ahead() in BARS and self.bar is None:
            raise self.error(self.at, STRAY_BAR)
        return terms

    def no_such_random_term(self, start: int, absent: Operand, terms: TermSet) -> FormulaError:
        present = [t[0].source for t in self.algebra.written(terms) if t[0].code in self.random]
        message = f"There is no term {absent.source} to remove."
        return self.error(start, message + (f" There is {' + '.join(present)}." if present else ""))

    def check_removable(self, start: int) -> None:
        """Refuse to remove what is not there, where that would hide a mistake."""
        token = self.tokens[start]
        if self.texts[start : start + 2] == ["offset", "("]:
            message = "There is no such offset to remove. To subtract one, write + offset(-x)."
            raise self.error(start, message)
        name = token.text.strip("`")
        if self.at == start + 1 and token.kind in ("name", "quoted") and name not in self.columns:
            raise self.error(start, f"The data have no column {name!r} to remove.")

    def product(self, level: int) -> TermSet:
        if level == len(_PRODUCTS):
            return self.power()
        constants = self.constants
        terms = self.product(level + 1)
        while (operator := self.ahead()) in _PRODUCTS[level]:
            at, self.at = self.at, self.at + 1
            others = self.product(level + 1)
            if self.constants > constants and not (operator == "*" and terms and others):
                raise self.error(at, f"{operator} joins variables, not the 0 or 1 of an intercept.")
            terms = self.algebra.product(terms, operator, others)
        return terms

    def power(self) -> TermSet:
        is_group = self.ahead() in ("(", ".")
        terms = self.operand()
        if self.ahead() not in ("^", "**"):
            return terms
        if not is_group:
            raise self.error(self.at, "Outside I(), a power crosses terms; write I(x^2).")
        self.at += 1
        order = self.ahead().removesuffix("L")
        if not (order.isdecimal() and len(order) < 4 and 1 <= int(order) <= _MOST_POWER):
            raise self.error(self.at, f"Terms can be crossed up to order {_MOST_POWER}.")
        self.at += 1
        if self.ahead() in ("^", "**"):
            raise self.error(self.at, "Write a power of a power as one power.")
        return self.algebra.power(terms, int(order))

    def operand(self) -> TermSet:
        text, start = self.ahead(), self.at
        if text in ("", ")", *_ALGEBRA, *BARS):
            raise self.error(start, "This term cannot be read: a variable is missing here.")
        self.at += 1
        if text == "(":
            ends = (i for i, t in outermost(self.tokens, self.at) if t.text in (")", *BARS))
            if self.has_bars and self.texts[end := next(ends)] != ")":
                return self.random_terms(end)
            terms = self.sum()
            if self.ahead() != ")":
                raise self.error(self.at, "This term cannot be read: a sign must come before it.")
            self.at += 1
            return terms
        if text == ".":
            if self.bar is not None:
                raise self.error(start, "A dot cannot be inside a random term; name the effects.")
            return self.dot_terms()
        self.at = self.end_of_operand(start)
        if self.at > start + 1 or self.tokens[start].kind != "number":
            operand = read_operand(self.text, self.tokens[start : self.at], self.columns)
            return self.algebra.terms([(operand,)])
        if text not in ("0", "1"):
            raise self.error(start, "This term cannot be read: outside I(), a number is 0 or 1.")
        self.intercept, self.constants = self.adding == (text == "1"), self.constants + 1
        return {}

    def end_of_operand(self, start: int) -> int:
        """Return where a variable or call ends, refusing an operator whose reach would surprise."""
        unbracketed, end = [], len(self.tokens)
        for at, token in outermost(self.tokens, start):
            if token.text in BARS and at != self.bar:
                raise self.error(at, STRAY_BAR)
            if token.text in (*_ALGEBRA, ")", *BARS):
                end = at
                break
            unbracketed.append(at)
        is_first = self.tokens[start - 1].text in ("~", "(")
        is_last = end == len(self.tokens) or self.tokens[end].text in (")", *BARS)
        # A comparison reaches to both sides, and a negation to the right only.
        reaching = (*_COMPARISONS, "!") if not is_last else () if is_first else _COMPARISONS
        for at in unbracketed:
            if (text := self.texts[at]) in reaching:
                message = f"In R, {text} can take in the terms beside it; put it in I()."
                raise self.error(at, message)
        return end

    def dot_terms(self) -> TermSet:
        """Return what a dot stands for."""
        if self.previous:
            self.intercept = self.intercept and (self.previous.intercept or not self.adding)
        elif not self.dot:
            taken = self.reserved | self.outcomes_and_offsets() | groupings_in(self.text)
            names = [name for name in self.columns if name not in taken]
            self.dot = self.algebra.terms((column_operand(name),) for name in names)
        return self.dot

    def outcomes_and_offsets(self) -> set[str]:
        """Return the words on the left side and inside offset(), which a dot leaves out."""
        tilde = next(i for i, token in outermost(self.tokens) if token.text == "~")
        tokens = list(self.tokens[:tilde])
        for at, token in enumerate(self.tokens[:-1]):
            if token.text == "offset" and self.tokens[at + 1].text == "(":
                end = next(i for i, later in outermost(self.tokens, at + 2) if later.text == ")")
                tokens += self.tokens[at + 1 : end]
        names = {t.text[1:-1] if t.kind == "quoted" else t.text for t in tokens}
        quoted = {t.text[1:-1] for i, t in enumerate(tokens) if i > 1 and tokens[i - 2].text == "Q"}
        return names | quoted | {n.partition(".")[0] for n in names if n not in self.columns}


def _twice(effect: str, term: RandomTerm) -> str:
    return (
        f"{effect!r} varies over {':'.join(term.columns)!r} twice. Keep one; note that (x | g) "
        "has an intercept, and (0 + x | g) has none."
    )
