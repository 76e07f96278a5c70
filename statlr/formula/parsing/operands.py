"""Reading one variable or call of a formula by R's precedence, and writing it as Python."""

import json
import keyword
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import patsy

from statlr.errors import FormulaError, suggestion
from statlr.formula.functions.builtins import DOTTED, NAMES
from statlr.formula.parsing.tokens import CLOSERS, Token, TokenCursor

# The levels of precedence, loosest first. Python has nothing between a product and a sign.
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _PERCENT, _COLON, _SIGN, _POWER, _ATOM = range(11)


class _Operator(NamedTuple):
    """An operator as a label shows it and as Python code, with its precedence in each language."""

    shown: str
    code: str
    precedence: int
    python_precedence: int


def _same_in_python(spellings: str, precedence: int) -> dict[str, _Operator]:
    return {text: _Operator(text, text, precedence, precedence) for text in spellings.split()}


_INFIX = {
    **_same_in_python("or", _OR),
    **_same_in_python("and", _AND),
    **_same_in_python("== != < <= > >= in", _COMPARISON),
    **_same_in_python("+ -", _SUM),
    **_same_in_python("* / // %", _PRODUCT),
    **_same_in_python("**", _POWER),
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
    **_same_in_python("+ - ~", _SIGN),
    **_same_in_python("not", _NOT),
    "!": _Operator("not", "not", _NOT, _NOT),
}
_PACKAGES = ("base", "stats", "splines", "rms")
TOO_DEEP = "The formula is nested too deeply. Compute that term as a column."
UNREADABLE = "This cannot be read. Put a name with spaces or a reserved word in `backticks`."


class Operand(NamedTuple):
    """A variable or call that the operators of a formula join, such as `age` or `log(dose)`."""

    label: str  # as coefficient tables show it
    code: str  # as Python evaluates it
    source: str  # as another formula would spell it


class _Word(NamedTuple):
    """A token as a label shows it, and as Python code."""

    shown: str
    code: str
    # Set if Python's tokenizer, which spaces the label, would split or alter the word.
    verbatim: bool = False


def column_operand(name: str) -> Operand:
    """Return the operand that stands for a column by itself."""
    if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
        return Operand(name, name, name)
    code = f"Q({json.dumps(name, ensure_ascii=False)})"
    return Operand(name, code, code if "`" in name or not name else f"`{name}`")


def read_operand(text: str, tokens: Sequence[Token], columns: Collection[str]) -> Operand:
    """Return the operand that some tokens of `text` spell."""
    first = tokens[0].text
    is_attribute = first not in columns and first.partition(".")[0] in columns
    if len(tokens) == 1 and tokens[0].kind in ("quoted", "name") and not is_attribute:
        return column_operand(first.strip("`"))
    translator = _Translator(text, tokens, columns)
    words, _ = translator.expression(_OR)
    if translator.ahead():
        raise translator.unreadable()
    source = text[tokens[0].start : tokens[-1].end]
    return Operand(_label(words, source), " ".join(word.code for word in words), source)


def _label(words: Sequence[_Word], source: str) -> str:
    """Space the words as patsy does, so that coefficients have the names that it gives them."""
    shown = [f"statlr_{at}_" if word.verbatim else word.shown for at, word in enumerate(words)]
    try:
        label: str = patsy.EvalFactor(" ".join(shown).strip()).code
    except Exception:  # Python's tokenizer raises several types; compiling names the fault.
        label = source
    for placeholder, word in zip(shown, words, strict=True):
        if word.verbatim:
            around = " ?" if word.shown == ":" else ""
            label = re.sub(around + placeholder + around, word.shown.replace("\\", r"\\"), label)
    return label


def _bracketed(words: list[_Word], needed: bool) -> list[_Word]:
    return [_Word("(", "("), *words, _Word(")", ")")] if needed else words


class _Translator(TokenCursor):
    """Reads by R's precedence, and adds brackets where Python would group otherwise."""

    def take(self) -> _Word:
        text, self.at = self.texts[self.at], self.at + 1
        return _Word(text, text)

    def unreadable(self, message: str = UNREADABLE) -> FormulaError:
        text = self.ahead() or self.tokens[-1].text
        if text in ("&&", "||"):
            message = f"In R, {text} is for single values. For rows, write {text[0]}."
        elif text in ("$", "@", "=", "%*%", "%o%", "%x%", "%>%"):
            message = f"The operator {text} is not supported here."
        return self.error(self.at, message)

    def expression(self, least: int, in_slice: bool = False) -> tuple[list[_Word], int]:
        """Read operators of at least this precedence; return the words and their Python precedence."""
        if prefix := _PREFIX.get(self.ahead()):
            self.take()
            operand, loosest = self.expression(prefix.precedence, in_slice)
            operand = _bracketed(operand, loosest < prefix.precedence)
            words, loosest = [_Word(prefix.shown, prefix.code), *operand], prefix.precedence
        else:
            words, loosest = self.primary(), _ATOM
        while (infix := _INFIX.get(self.ahead())) and infix.precedence >= least:
            if infix.precedence == _COLON and in_slice:
                break
            if self.take().code == "not" and self.take().code != "in":
                raise self.unreadable()
            is_power, precedence = infix.precedence == _POWER, infix.python_precedence
            right, right_loosest = self.expression(infix.precedence + (not is_power), in_slice)
            right = _bracketed(right, right_loosest < (_SIGN if is_power else precedence + 1))
            words = _bracketed(words, loosest < precedence)
            if infix.code.startswith("_"):
                # Python lacks this operator, so the code calls a function where the label shows it.
                comma = _Word(infix.shown, ",", verbatim=infix.shown == ":")
                words = [_Word("", f"{infix.code} ("), *words, comma, *right, _Word("", ")")]
            else:
                words += [_Word(infix.shown, infix.code), *right]
            loosest = precedence
        return words, loosest

    def primary(self) -> list[_Word]:
        """Read a name, constant or bracket, with any calls, subscripts and attributes after it."""
        words = self.bracket(self.ahead() == "{") if self.ahead() in CLOSERS else [self.atom()]
        while self.ahead() in ("(", "[", "."):
            if self.ahead() == ".":
                words += [self.take(), self.take()]
            else:
                words += self.bracket(self.ahead() == "[")
        return words

    def bracket(self, in_slice: bool) -> list[_Word]:
        """Read a bracket and its contents."""
        closer, separators = CLOSERS[self.ahead()], (",", ":") if in_slice else (",",)
        words, named = [self.take()], False
        while self.ahead() != closer:
            if self.ahead() in separators:
                words.append(self.take())
                continue
            if self.ahead(1) == "=" and self.tokens[self.at].kind == "name":
                name, named = self.take().shown, True
                code = name.replace("Boundary.", "boundary.").replace(".", "_")
                code = f"{code}_" if keyword.iskeyword(code) else code
                words += [_Word(name, code, verbatim=True), self.take()]
            elif named:
                raise self.unreadable("This argument follows a named one, so give its name too.")
            words += self.expression(_OR, in_slice)[0]
            if self.ahead() not in (closer, *separators):
                raise self.unreadable()
        return [*words, self.take()]

    def atom(self) -> _Word:
        kind = self.tokens[self.at].kind if self.ahead() else "symbol"
        if kind == "symbol":
            raise self.unreadable()
        word, text = self.name() if kind == "name" else None, self.take().shown
        if kind == "quoted":
            return _Word(text, column_operand(text[1:-1]).code, True)
        if kind == "number":
            digits = text.removesuffix("L")
            code = (digits.lstrip("0") or "0") if digits.isdigit() else digits
            return _Word(text, code, code != text)
        return word or _Word(text, text)

    def name(self) -> _Word:
        text, called = self.ahead(), self.ahead(1) == "("
        if text in self.columns and not called and text not in ("True", "False", "None"):
            # Python would read a dot as an attribute, and normalise some letters.
            code = column_operand(text).code
            return _Word(text, code, code != text)
        package, _, name = text.rpartition("::")
        code = "None" if name == "NULL" else DOTTED.get(name, name)
        is_reserved = called and keyword.iskeyword(code.partition(".")[0])
        if is_reserved or package not in ("", *_PACKAGES):
            raise self.unreadable(f"There is no function {text!r}.{suggestion(name, NAMES)}")
        return _Word(text, code, bool(package))
