"""Formula text to terms, by R's rules."""

import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from statlr.errors import FormulaError
from statlr.formula.functions.builtins import DOTTED, FACTOR_MAKERS
from statlr.formula.parsing.operands import TOO_DEEP, Operand, column_operand, read_operand
from statlr.formula.parsing.term_algebra import TermAlgebra, TermSet
from statlr.formula.parsing.tokens import TOKEN, TokenCursor, outermost, tokens_of

# The operators between terms, the loosest first.
_PRODUCTS = (("*", "/"), ("%in%",), (":",))
_ALGEBRA = ("+", "-", "*", "/", "%in%", ":", "**", "^")
# In R these take in the neighbouring terms too: a + b > 1 is the one term I(a + b > 1).
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "&", "%%", "%/%")
_MOST_POWER = 20
_OFFSET = "offset ("
_RANDOM_EFFECTS = (
    "Random effects are not supported. For grouped rows, use cluster= or clogit; "
    "for a logical or, write I(a | b)."
)

WrittenTerm: TypeAlias = tuple[Operand, ...]


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `terms` are in written order, interactions after main effects."""

    text: str
    response: Operand
    intercept: bool
    terms: tuple[WrittenTerm, ...]
    offsets: tuple[Operand, ...]

    def with_terms(self, terms: Sequence[WrittenTerm]) -> "Formula":
        """Return this formula with other terms, and its text spelt out."""
        ordered = tuple(sorted(terms, key=len))
        parts = [":".join(operand.source for operand in term) for term in ordered]
        parts += [operand.source for operand in self.offsets]
        right = " + ".join(parts if self.intercept else ["0", *parts])
        text = f"{self.response.source} ~ {right or '1'}"
        return Formula(text, self.response, self.intercept, ordered, self.offsets)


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
        offsets = [term for term in terms if any(p.code.startswith(_OFFSET) for p in term)]
        if any(len(term) > 1 for term in offsets):
            raise FormulaError("offset() must be a term by itself, not part of an interaction.")
        kept = tuple(sorted((term for term in terms if term not in offsets), key=len))
        if any(operand.code == response.code for term in kept for operand in term):
            raise FormulaError(f"The outcome {response.label!r} is also among the predictors.")
        return Formula(self.text, response, self.intercept, kept, tuple(t[0] for t in offsets))

    def sum(self) -> TermSet:
        terms: TermSet = {}
        first, adding = self.at, self.adding
        while self.at == first or self.ahead() in ("+", "-"):
            while self.ahead() == "+":
                self.at += 1
            removes = self.ahead() == "-"
            self.at += int(removes)
            if self.ahead() in ("", ")", "+", "-"):
                raise self.error(self.at - 1, "A term must follow this sign.")
            start, self.adding = self.at, adding != removes
            found, self.adding = self.product(0), adding
            if (
                self.previous
                and self.texts[first - 1] == "~"
                and "." in self.texts[start : self.at]
            ):
                # Outside any bracket, a dot brings the earlier formula's offsets too.
                offsets = self.algebra.terms((operand,) for operand in self.previous.offsets)
                found = self.algebra.add(dict(found), offsets)
            if not removes:
                self.algebra.add(terms, found)
            elif not [key for key in found if terms.pop(key, None)]:
                self.check_removable(start)
        return terms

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
        if text in ("", ")", *_ALGEBRA):
            raise self.error(start, "This term cannot be read: a variable is missing here.")
        self.at += 1
        if text == "(":
            terms = self.sum()
            if self.ahead() != ")":
                raise self.error(self.at, "This term cannot be read: a sign must come before it.")
            self.at += 1
            return terms
        if text == ".":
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
            if token.text in ("|", "||"):
                raise self.error(at, _RANDOM_EFFECTS)
            if token.text in (*_ALGEBRA, ")"):
                end = at
                break
            unbracketed.append(at)
        is_first = self.tokens[start - 1].text in ("~", "(")
        is_last = end == len(self.tokens) or self.tokens[end].text == ")"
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
            taken = self.reserved | self.outcomes_and_offsets()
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


def _word(token: re.Match[str]) -> str:
    return token[0][1:-1] if token.lastgroup in ("quoted", "string") else token[0]


def names_in(text: str) -> set[str]:
    """Return every word of a formula that could name a column, and "." if it has a dot."""
    tokens = (token for token in TOKEN.finditer(text) if token.lastgroup != "number")
    return {_word(token) for token in tokens if token.lastgroup != "symbol" or token[0] == "."}


def factors_in(text: str) -> set[str]:
    """Return the words that a formula turns straight into factors."""
    words = [_word(found) for found in TOKEN.finditer(text)]
    runs = zip(words, words[1:], words[2:], words[3:], strict=False)
    calls = (
        (call, name) for call, before, name, after in runs if before == "(" and after in (",", ")")
    )
    return {name for call, name in calls if DOTTED.get(call, call) in FACTOR_MAKERS}
