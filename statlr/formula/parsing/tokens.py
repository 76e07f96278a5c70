"""Splitting a formula into tokens, and errors that point at them."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from statlr.errors import FormulaError

TOKEN = re.compile(
    r"""(?P<quoted>`[^`]+`)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?:L\b)?)
      | (?P<name>(?:\w{1,20}::)?[^\W\d]\w*(?:\.\w+)*)
      | (?P<symbol>%(?:in|o|x|[/*>])?%|\*\*|//|&&|\|\||[=!<>]=|\S)""",
    re.VERBOSE,
)
CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MOST_TOKENS = 200_000


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int

    def error(self, formula: str, message: str) -> FormulaError:
        return underlined_error(formula, self.start, self.end, message)


def underlined_error(text: str, start: int, end: int, message: str) -> FormulaError:
    """Return an error that underlines part of the formula."""
    left, end = max(start - 40, 0), min(end, start + 200)
    line = re.sub(r"\s", " ", text[left : end + 40])
    return FormulaError(f"{message}\n    {line}\n    {' ' * (start - left)}{'^' * (end - start)}")


def tokens_of(text: str) -> list[Token]:
    """Split a formula, whose brackets and quotation marks must pair."""
    found = itertools.islice(TOKEN.finditer(text), _MOST_TOKENS + 1)
    tokens = [Token(match.lastgroup or "", match[0], *match.span()) for match in found]
    if len(tokens) > _MOST_TOKENS:
        raise FormulaError(
            f"The formula is past the limit of {_MOST_TOKENS:,} names, numbers and signs. "
            "Select the columns in the data, and write a dot for them."
        )
    opened: list[Token] = []
    for token in tokens:
        if token.text in CLOSERS:
            opened.append(token)
        elif token.text in (")", "]", "}"):
            if not opened or CLOSERS[opened.pop().text] != token.text:
                raise token.error(text, "This bracket closes nothing.")
        elif token.text in ("'", '"', "`"):
            raise token.error(text, "This quotation mark is never closed.")
    if opened:
        raise opened[-1].error(text, "This bracket is never closed.")
    return tokens


def outermost(tokens: Sequence[Token], start: int = 0) -> Iterator[tuple[int, Token]]:
    """Yield the tokens that lie in no bracket, and any bracket that closes an earlier one."""
    depth = 0
    for at in range(start, len(tokens)):
        token = tokens[at]
        if token.text in CLOSERS:
            depth += 1
        elif depth and token.text in (")", "]", "}"):
            depth -= 1
        elif not depth:
            yield at, token


class TokenCursor:
    """A parser's position among the tokens of a formula."""

    def __init__(self, text: str, tokens: Sequence[Token], columns: Collection[str]) -> None:
        self.text, self.tokens, self.columns = text, tokens, columns
        # The padding lets a parser look past the last token.
        self.texts = [*(token.text for token in tokens), "", "", ""]
        self.at = 0

    def ahead(self, by: int = 0) -> str:
        return self.texts[self.at + by]

    def error(self, at: int, message: str) -> FormulaError:
        return self.tokens[min(at, len(self.tokens) - 1)].error(self.text, message)
