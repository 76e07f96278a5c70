"""Formula text to terms. R's habits are translated here; patsy does the algebra."""

import functools
import json
import keyword
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import patsy

from statlr.arrays import Array
from statlr.errors import FormulaError, listing

_TOKEN = re.compile(
    r"""(?P<quoted>`[^`]+`)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
      | (?P<name>[^\W\d]\w*(?:\.\w+)*)
      | (?P<symbol>%in%|%%|\*\*|//|&&|\|\||[=!<>]=|\S)""",
    re.VERBOSE,
)
_ALGEBRA = ("+", "-", "*", "/", ":", "**", "^", "%in%")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
# Spellings that Python's tokenizer cannot read at all.
_SPELLINGS = {"!": "not", "%in%": "in", "%%": "%", "&&": "&", "||": "|"}
# `and` and `or` bind more loosely than comparisons, as & and | do in R.
_MEANINGS = {
    **_SPELLINGS,
    "^": "**",
    "&": "and",
    "|": "or",
    "&&": "and",
    "||": "or",
    "as.factor": "factor",
    "is.na": "isna",
    "as.numeric": "I",
    "Boundary.knots": "boundary_knots",
}
_MOST_POWER = 20


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class Piece(NamedTuple):
    """One variable or call in a formula."""

    label: str  # as coefficient tables show it
    code: str  # as Python evaluates it
    source: str  # as another formula would spell it


Term: TypeAlias = tuple[Piece, ...]


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `terms` are in written order, interactions after main effects."""

    text: str
    response: Piece
    intercept: bool
    terms: tuple[Term, ...]
    offsets: tuple[Piece, ...]

    def with_terms(self, terms: Sequence[Term]) -> "Formula":
        """Return this formula with other terms, and its text spelt out."""
        ordered = tuple(sorted(terms, key=len))
        parts = [":".join(piece.source for piece in term) for term in ordered]
        parts = ["0"] * (not self.intercept) + parts + [piece.source for piece in self.offsets]
        text = f"{self.response.source} ~ {' + '.join(parts) or '1'}"
        return Formula(text, self.response, self.intercept, ordered, self.offsets)


def term_label(term: Term) -> str:
    return ":".join(piece.label for piece in term)


def column_piece(name: str) -> Piece:
    """Return the piece that stands for a column by itself."""
    if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
        return Piece(name, name, name)
    code = f"Q({json.dumps(name, ensure_ascii=False)})"
    return Piece(name, code, code if "`" in name or not name else f"`{name}`")


def pointing(text: str, start: int, end: int, message: str) -> FormulaError:
    """Return an error that underlines part of the formula."""
    left = max(start - 40, 0)
    line = re.sub(r"\s", " ", text[left : end + 40])
    return FormulaError(f"{message}\n    {line}\n    {' ' * (start - left)}{'^' * (end - start)}")


@functools.lru_cache(maxsize=256)
def parse(
    text: str,
    columns: tuple[str, ...],
    reserved: tuple[str, ...] = (),
    previous: Formula | None = None,
) -> Formula:
    """Parse `text`. A dot is the `previous` formula's side, or else every column not in use."""
    return _Parser(text, columns, reserved, previous).formula()


class _Parser:
    def __init__(
        self, text: str, columns: Sequence[str], reserved: Collection[str], previous: Formula | None
    ) -> None:
        self.text = text
        self.columns = dict.fromkeys(columns)
        self.reserved = set(reserved)
        self.previous = previous
        self.dot: list[Term] = []
        self.pieces: dict[str, tuple[str, Piece]] = {}

    def error(self, token: Token, message: str) -> FormulaError:
        return pointing(self.text, token.start, token.end, message)

    def formula(self) -> Formula:
        tokens = [Token(m.lastgroup or "", m[0], *m.span()) for m in _TOKEN.finditer(self.text)]
        self.check_brackets(tokens)
        tildes = [i for i, token in _outermost(tokens) if token.text == "~"]
        if len(tildes) != 1 or tildes[0] == len(tokens) - 1 or not (tildes[0] or self.previous):
            raise FormulaError(f"A formula reads 'outcome ~ predictors', not {self.text!r}.")
        left, right = tokens[: tildes[0]], tokens[tildes[0] + 1 :]
        if self.previous and [token.text for token in left] in ([], ["."]):
            response = self.previous.response
        else:
            response = self.piece(left)
        if self.previous:
            self.dot = list(self.previous.terms)
        elif any(token.text == "." for token in right):
            taken = self.reserved | self.mentioned(left) | self.mentioned_in_offsets(right)
            self.dot = [(column_piece(name),) for name in self.columns if name not in taken]
        intercept, terms = self.right_side(right)
        offsets = [term for term in terms if any(p.code.startswith("offset (") for p in term)]
        if any(len(term) > 1 for term in offsets):
            raise FormulaError("offset() must be a term by itself, not part of an interaction.")
        kept = sorted((term for term in terms if term not in offsets), key=len)
        if any(piece.code == response.code for term in kept for piece in term):
            raise FormulaError(f"The outcome {response.label!r} is also among the predictors.")
        return Formula(self.text, response, intercept, tuple(kept), tuple(t[0] for t in offsets))

    def check_brackets(self, tokens: Sequence[Token]) -> None:
        opened: list[Token] = []
        for token in tokens:
            if token.text in _CLOSERS:
                opened.append(token)
            elif token.text in _CLOSERS.values():
                if not opened or _CLOSERS[opened.pop().text] != token.text:
                    raise self.error(token, "This bracket closes nothing.")
            elif token.text in ("'", '"', "`"):
                raise self.error(token, "This quotation mark is never closed.")
        if opened:
            raise self.error(opened[-1], "This bracket is never closed.")

    def mentioned(self, tokens: Sequence[Token]) -> set[str]:
        names = {t.text[1:-1] if t.kind == "quoted" else t.text for t in tokens}
        quoted = {t.text[1:-1] for i, t in enumerate(tokens) if i > 1 and tokens[i - 2].text == "Q"}
        return names | quoted | {n.partition(".")[0] for n in names if n not in self.columns}

    def mentioned_in_offsets(self, tokens: Sequence[Token]) -> set[str]:
        offsets = [part for _, part in self.summands(tokens) if part[0].text == "offset"]
        return self.mentioned([token for part in offsets for token in part[1:]])

    def summands(self, tokens: Sequence[Token]) -> Iterator[tuple[bool, Sequence[Token]]]:
        """Split at outermost + and -, because patsy recurses once for each of them."""
        signs = [i for i, token in _outermost(tokens) if token.text in ("+", "-")]
        for sign, end in zip([-1, *signs], [*signs, len(tokens)], strict=True):
            if end > sign + 1:
                yield sign < 0 or tokens[sign].text == "+", tokens[sign + 1 : end]
            elif sign >= 0 and not (tokens[sign].text == "+" and end < len(tokens)):
                raise self.error(tokens[sign], "A term must follow this sign.")

    def right_side(self, tokens: Sequence[Token]) -> tuple[bool, list[Term]]:
        intercept = True
        terms: dict[frozenset[str], Term] = {}
        for added, part in self.summands(tokens):
            alone = part[0].text if len(part) == 1 else None
            if alone in ("0", "1"):
                intercept = added == (alone == "1")
                continue
            keeps_intercept, found = (True, self.dot) if alone == "." else self.expand(part)
            if self.previous and any(token.text == "." for token in part):
                keeps_intercept = keeps_intercept and self.previous.intercept
                found = [*found, *((piece,) for piece in self.previous.offsets)]
            intercept = intercept and (keeps_intercept or not added)
            for term in found:
                key = frozenset(piece.code for piece in term)
                if added:
                    terms.setdefault(key, term)
                elif terms.pop(key, None) is None:
                    self.check_removable(term, part)
        return intercept, list(terms.values())

    def check_removable(self, term: Term, part: Sequence[Token]) -> None:
        """Refuse `- name` for an unknown name: a misspelling would leave the column in."""
        if len(part) == 1 and term[0].label not in self.columns:
            raise self.error(part[0], f"The data have no column {term[0].label!r} to remove.")

    def expand(self, tokens: Sequence[Token]) -> tuple[bool, list[Term]]:
        """Return whether one summand leaves the intercept in, and the terms it stands for."""
        symbols = list(self.symbols(tokens))
        by_symbol = dict(self.pieces.values()) if len(symbols) > 1 else {}
        if len(symbols) == 1 and tokens[0].kind != "number":
            return True, [(self.piece(tokens),)]
        try:
            described = patsy.ModelDesc.from_formula(" ".join(symbols)).rhs_termlist
        except patsy.PatsyError as error:
            message = f"This term cannot be read: {error.message}."
            raise pointing(self.text, tokens[0].start, tokens[-1].end, message) from None
        except RecursionError:
            raise self.error(tokens[0], "Too many terms in one bracket; split it.") from None
        terms = [tuple(by_symbol[factor.code] for factor in term.factors) for term in described]
        return () in terms, [term for term in terms if term]

    def symbols(self, tokens: Sequence[Token]) -> Iterator[str]:
        """Spell a summand with a short symbol in place of each piece."""
        at = 0
        while at < len(tokens):
            token, end = tokens[at], at + 1
            if token.text in ("^", "**"):
                self.check_power(tokens, at)
                yield "**"
            elif token.text in (*_ALGEBRA, "(", ")") or token.kind == "number":
                yield ":" if token.text == "%in%" else token.text
            elif token.text == ".":
                yield _balanced_sum([":".join(map(self.symbol, term)) for term in self.dot])
            else:
                end = self.end_of_piece(tokens, at)
                yield self.symbol(self.piece(tokens[at:end]))
            at = end

    def check_power(self, tokens: Sequence[Token], at: int) -> None:
        exponent = tokens[at + 1].text if at + 1 < len(tokens) else ""
        if at == 0 or tokens[at - 1].text not in (")", "."):
            raise self.error(tokens[at], "Outside I(), a power crosses terms; write I(x^2).")
        if exponent.isdigit() and int(exponent) > _MOST_POWER:
            raise self.error(tokens[at + 1], f"Terms can be crossed up to order {_MOST_POWER}.")

    def end_of_piece(self, tokens: Sequence[Token], start: int) -> int:
        for offset, token in _outermost(tokens[start:]):
            if token.text in ("|", "||"):
                raise self.error(
                    token,
                    "Random effects are not supported. For grouped rows, use cluster= or clogit; "
                    "for a logical or, write I(a | b).",
                )
            if token.text in ("^", "**"):
                raise self.error(token, "Outside I(), a power crosses terms; write I(x^2).")
            if token.text in (*_ALGEBRA, ")"):
                return start + offset
        return len(tokens)

    def symbol(self, piece: Piece) -> str:
        return self.pieces.setdefault(piece.code, (f"f{len(self.pieces)}", piece))[0]

    def piece(self, tokens: Sequence[Token]) -> Piece:
        first = tokens[0].text
        is_attribute = first not in self.columns and first.partition(".")[0] in self.columns
        if len(tokens) == 1 and tokens[0].kind in ("quoted", "name") and not is_attribute:
            return column_piece(tokens[0].text.strip("`"))
        shown, code, quoted = [], [], {}
        for at, token in enumerate(tokens):
            called = at + 1 < len(tokens) and tokens[at + 1].text == "("
            is_column = token.kind == "name" and token.text in self.columns and not called
            # Python would read a dot as an attribute, and normalise some letters.
            if token.kind == "quoted" or (
                is_column and ("." in token.text or not token.text.isascii())
            ):
                quoted[f"statlr_name_{at}_"] = token.text
                shown.append(f"statlr_name_{at}_")
                code.append(column_piece(token.text.strip("`")).code)
            else:
                shown.append(_SPELLINGS.get(token.text, token.text))
                code.append(_MEANINGS.get(token.text, token.text))
        source = self.text[tokens[0].start : tokens[-1].end]
        try:
            label = patsy.EvalFactor(" ".join(shown)).code
        except Exception:  # Python's tokenizer raises several types; compiling names the fault.
            label = source
        for placeholder, text in quoted.items():
            label = label.replace(placeholder, text)
        return Piece(label, " ".join(code), source)


def _outermost(tokens: Sequence[Token]) -> Iterator[tuple[int, Token]]:
    """Yield the tokens that lie in no bracket, and any bracket that closes an earlier one."""
    depth = 0
    for at, token in enumerate(tokens):
        if token.text in _CLOSERS:
            depth += 1
        elif depth and token.text in _CLOSERS.values():
            depth -= 1
        elif not depth:
            yield at, token


def _balanced_sum(parts: Sequence[str]) -> str:
    """Bracket a sum as a balanced tree, so that patsy's recursion stays shallow."""
    if len(parts) < 2:
        return f"({parts[0]})" if parts else "(1)"
    middle = len(parts) // 2
    return f"({_balanced_sum(parts[:middle])} + {_balanced_sum(parts[middle:])})"


def linear_constraints(text: str, names: Sequence[str]) -> tuple[Array, Array]:
    """Read hypotheses such as 'a = 2 * b, c = 0' as `weights @ coefficients = values`."""
    if not names or not text.strip():
        raise FormulaError("A test needs a hypothesis, and a model with coefficients.")
    # Patsy takes the first name that matches, so longer ones must come before their prefixes.
    order = sorted(range(len(names)), key=lambda at: -len(names[at]))
    symbols = {names[at]: f"c{at}_" for at in order}
    pattern = "|".join(rf"(?<![\w.]){re.escape(name)}(?![\w.\[:])" for name in symbols)
    spelt = re.sub(
        pattern, lambda found: symbols[found[0]], text.replace("`", "").replace("==", "=")
    )
    try:
        parsed = patsy.DesignInfo([f"c{at}_" for at in range(len(names))]).linear_constraint(spelt)
    except (patsy.PatsyError, ValueError):
        raise FormulaError(
            f"{text!r} is not a linear hypothesis, such as 'a = 2 * b', about the coefficients "
            f"{listing(names, 20)}."
        ) from None
    return np.asarray(parsed.coefs), np.ravel(parsed.constants)


def _word(token: re.Match[str]) -> str:
    return token[0][1:-1] if token.lastgroup in ("quoted", "string") else token[0]


def names_in(text: str) -> set[str]:
    """Return every word of a formula that could name a column, and "." if it has a dot."""
    return {
        _word(found)
        for found in _TOKEN.finditer(text)
        if found.lastgroup != "number" and (found.lastgroup != "symbol" or found[0] == ".")
    }


def factors_in(text: str) -> set[str]:
    """Return the words that a formula turns straight into factors."""
    words = [_word(found) for found in _TOKEN.finditer(text)]
    return {
        name
        for call, opening, name, closing in zip(
            words, words[1:], words[2:], words[3:], strict=False
        )
        if call in ("C", "factor", "as.factor", "relevel") and opening == "(" and closing in ",)"
    }
