"""The words of a formula that may name columns, found without parsing it or knowing the data."""

import re

from statlr.formula.functions.builtins import DOTTED, FACTOR_MAKERS
from statlr.formula.parsing.random_terms import BARS
from statlr.formula.parsing.tokens import (
    CLOSERS,
    TOKEN,
)


def _word(token: re.Match[str]) -> str:
    return token[0][1:-1] if token.lastgroup in ("quoted", "string") else token[0]


def names_in(text: str) -> set[str]:
    """Return every word of a formula that could name a column, and "." if it has a dot."""
    tokens = (token for token in TOKEN.finditer(text) if token.lastgroup != "number")
    return {_word(token) for token in tokens if token.lastgroup != "symbol" or token[0] == "."}


def groupings_in(text: str) -> set[str]:
    """Return the words that follow the bar of a random term."""
    words: set[str] = set()
    # For each open bracket: whether it belongs to a call, and whether it is past such a bar.
    opened, before = [(True, False)], None
    tokens = list(TOKEN.finditer(text))
    for token, after in zip(tokens, [*(token[0] for token in tokens[1:]), ""], strict=False):
        in_call, is_past = opened[-1]
        if token[0] in CLOSERS:
            is_call = before in ("name", "quoted") or token[0] != "("
            opened.append((is_call or (in_call and len(opened) > 1), is_past))
        elif token[0] in CLOSERS.values() and len(opened) > 1:
            opened.pop()
        elif token[0] in BARS and not in_call:
            opened[-1] = (False, True)
        elif is_past and token.lastgroup != "symbol" and after != "(":
            words.add(_word(token))
        before = token.lastgroup
    return words


def factors_in(text: str) -> set[str]:
    """Return the words that a formula turns straight into factors."""
    words = [_word(found) for found in TOKEN.finditer(text)]
    runs = zip(words, words[1:], words[2:], words[3:], strict=False)
    calls = (
        (call, name) for call, before, name, after in runs if before == "(" and after in (",", ")")
    )
    return {name for call, name in calls if DOTTED.get(call, call) in FACTOR_MAKERS}
