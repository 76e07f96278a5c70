"""One variable or call of a formula, read with R's precedence and written as Python."""

import functools
import json
import keyword
import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import patsy

from statlr.errors import FormulaError, suggestion
from statlr.formula.builtins import DOTTED, NAMES
from statlr.formula.tokens import CLOSERS, Token, pointing

# How tightly operators bind. Python has nothing between a product and a sign.
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _PERCENT, _COLON, _SIGN, _POWER, _ATOM = range(11)


class _Operator(NamedTuple):
    shown: str
    code: str
    binds: int
    binds_in_python: int


def _alike(spellings: str, binds: int) -> dict[str, _Operator]:
    return {text: _Operator(text, text, binds, binds) for text in spellings.split()}


_INFIX = {
    **_alike("or", _OR),
    **_alike("and", _AND),
    **_alike("== != < <= > >= in", _COMPARISON),
    **_alike("+ -", _SUM),
    **_alike("* / // %", _PRODUCT),
    **_alike("**", _POWER),
    "not": _Operator("not in", "not in", _COMPARISON, _COMPARISON),
    "|": _Operator("|", "or", _OR, _OR),
    "&": _Operator("&", "and", _AND, _AND),
    "%%": _Operator("%", "%", _PERCENT, _PRODUCT),
    "%/%": _Operator("//", "//", _PERCENT, _PRODUCT),
    "%in%": _Operator("in", DOTTED["is.element"], _PERCENT, _COMPARISON),
    ":": _Operator(":", "_colon", _COLON, _COLON),
    "^": _Operator("^", "**", _POWER, _POWER),
}
_PREFIX = {
    **_alike("+ - ~", _SIGN),
    **_alike("not", _NOT),
    "!": _Operator("not", "not", _NOT, _NOT),
}
_PACKAGES = ("base", "stats", "splines", "rms")
TOO_DEEP = "The formula is nested too deeply. Compute that term as a column."
UNREADABLE = "This cannot be read. Put a name with spaces or a reserved word in `backticks`."


class Piece(NamedTuple):
    """One variable or call in a formula."""

    label: str  # as coefficient tables show it
    code: str  # as Python evaluates it
    source: str  # as another formula would spell it


class _Word(NamedTuple):
    shown: str
    code: str
    # Python's tokenizer, which spaces the label, would split or alter it.
    verbatim: bool = False


@functools.lru_cache(maxsize=256)
def _plain_word(text: str) -> _Word:
    return _Word(text, text)


def column_piece(name: str) -> Piece:
    """Return the piece that stands for a column by itself."""
    if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
        return Piece(name, name, name)
    code = f"Q({json.dumps(name, ensure_ascii=False)})"
    return Piece(name, code, code if "`" in name or not name else f"`{name}`")


def read_piece(text: str, tokens: Sequence[Token], columns: Collection[str]) -> Piece:
    """Return the piece that some tokens of `text` spell."""
    return read_code(text, tokens, columns)[1]()


def read_code(
    text: str, tokens: Sequence[Token], columns: Collection[str]
) -> tuple[str, Callable[[], Piece]]:
    """Return a piece's code, and a function that gives the piece, whose label takes longer."""
    first = tokens[0].text
    is_attribute = first not in columns and first.partition(".")[0] in columns
    if len(tokens) == 1 and tokens[0].kind in ("quoted", "name") and not is_attribute:
        piece = column_piece(first.strip("`"))
        return piece.code, lambda: piece
    words = _Reader(text, tokens, columns).whole()
    code, source = " ".join(word.code for word in words), text[tokens[0].start : tokens[-1].end]
    return code, lambda: Piece(_label(words, source), code, source)


def _label(words: Sequence[_Word], source: str) -> str:
    shown = [f"statlr_{at}_" if word.verbatim else word.shown for at, word in enumerate(words)]
    try:
        label: str = patsy.EvalFactor(" ".join(shown).strip()).code
    except Exception:  # Python's tokenizer raises several types; compiling names the fault.
        label = source
    for placeholder, word in zip(shown, words, strict=True):
        if word.verbatim:
            around = " ?" * (word.shown == ":")
            label = re.sub(around + placeholder + around, word.shown.replace("\\", r"\\"), label)
    return label


def _bracketed(words: list[_Word], needed: bool) -> list[_Word]:
    return [_Word("(", "("), *words, _Word(")", ")")] if needed else words


class _Reader:
    """Climbs R's precedence, and adds the brackets without which Python would group otherwise."""

    def __init__(self, text: str, tokens: Sequence[Token], columns: Collection[str]) -> None:
        self.text, self.tokens, self.columns = text, tokens, columns
        self.texts = [*(token.text for token in tokens), "", "", ""]
        self.at = 0

    def ahead(self, by: int = 0) -> str:
        return self.texts[self.at + by]

    def take(self) -> _Word:
        text, self.at = self.texts[self.at], self.at + 1
        return _plain_word(text)

    def error(self, message: str = UNREADABLE) -> FormulaError:
        token = self.tokens[min(self.at, len(self.tokens) - 1)]
        if token.text in ("&&", "||"):
            message = f"In R, {token.text} is for single values. For rows, write {token.text[0]}."
        elif token.text in ("$", "@", "=", "%*%", "%o%", "%x%", "%>%"):
            message = f"The operator {token.text} is not supported here."
        return pointing(self.text, token.start, token.end, message)

    def whole(self) -> list[_Word]:
        words, _ = self.expression(_OR)
        if self.ahead():
            raise self.error()
        return words

    def expression(self, least: int, in_slice: bool = False) -> tuple[list[_Word], int]:
        """Read operators that bind at least so tightly; return how tightly Python holds the result."""
        if prefix := _PREFIX.get(self.ahead()):
            self.take()
            operand, held = self.expression(prefix.binds, in_slice)
            words = [_Word(prefix.shown, prefix.code), *_bracketed(operand, held < prefix.binds)]
            held = prefix.binds
        else:
            words, held = self.operand(), _ATOM
        while (infix := _INFIX.get(self.ahead())) and infix.binds >= least:
            if infix.binds == _COLON and in_slice:
                break
            if self.take().code == "not" and self.take().code != "in":
                raise self.error()
            is_power, binds = infix.binds == _POWER, infix.binds_in_python
            right, right_held = self.expression(infix.binds + (not is_power), in_slice)
            right = _bracketed(right, right_held < (_SIGN if is_power else binds + 1))
            words = _bracketed(words, held < binds)
            if infix.code.startswith("_"):
                call = _Word("", f"{infix.code} (")
                words = [
                    call,
                    *words,
                    _Word(infix.shown, ",", infix.shown == ":"),
                    *right,
                    _Word("", ")"),
                ]
            else:
                words += [_Word(infix.shown, infix.code), *right]
            held = binds
        return words, held

    def operand(self) -> list[_Word]:
        words = self.items(self.ahead() == "{") if self.ahead() in CLOSERS else [self.atom()]
        while self.ahead() in ("(", "[", "."):
            if self.ahead() == ".":
                words += [self.take(), self.take()]
            else:
                words += self.items(self.ahead() == "[")
        return words

    def items(self, in_slice: bool) -> list[_Word]:
        """Read a bracket, and all in it."""
        closer, separators = CLOSERS[self.ahead()], (",", ":") if in_slice else (",",)
        words, named = [self.take()], False
        while self.ahead() != closer:
            if self.ahead() in separators:
                words.append(self.take())
                continue
            if self.ahead(1) == "=" and self.tokens[self.at].kind == "name":
                name, named = self.take().shown, True
                code = name.replace("Boundary.", "boundary.").replace(".", "_")
                words += [_Word(name, code + "_" * keyword.iskeyword(code), True), self.take()]
            elif named:
                raise self.error("This argument follows a named one, so give its name too.")
            words += self.expression(_OR, in_slice)[0]
            if self.ahead() not in (closer, *separators):
                raise self.error()
        return [*words, self.take()]

    def atom(self) -> _Word:
        kind = self.tokens[self.at].kind if self.ahead() else "symbol"
        if kind == "symbol":
            raise self.error()
        word = self.name() if kind == "name" else None
        text = (plain := self.take()).shown
        if kind == "quoted":
            return _Word(text, column_piece(text[1:-1]).code, True)
        if kind == "number":
            digits = text.removesuffix("L")
            code = (digits.lstrip("0") or "0") if digits.isdigit() else digits
            return _Word(text, code, code != text)
        return word or plain

    def name(self) -> _Word:
        text, called = self.ahead(), self.ahead(1) == "("
        if text in self.columns and not called and text not in ("True", "False", "None"):
            # Python would read a dot as an attribute, and normalise some letters.
            code = column_piece(text).code
            return _Word(text, code, code != text)
        package, _, name = text.rpartition("::")
        code = "None" if name == "NULL" else DOTTED.get(name, name)
        if (package and package not in _PACKAGES) or (
            called and keyword.iskeyword(code.partition(".")[0])
        ):
            raise self.error(f"There is no function {text!r}.{suggestion(name, NAMES)}")
        return _Word(text, code, bool(package))
