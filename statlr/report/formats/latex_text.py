"""Plain text as LaTeX that prints it, under pdfLaTeX as well as the Unicode engines."""

import itertools
import re
import unicodedata

_ASCII = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}"}
    | {"`": r"\textasciigrave{}", "-": "-{}"}
    | dict.fromkeys(map(chr, [*range(32), 127]), " ")
)
_INVISIBLE = ("ZERO WIDTH SPACE", "ZERO WIDTH NO-BREAK", "LEFT-TO-RIGHT", "RIGHT-TO-LEFT")
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
# For each combining mark, its command over a letter of text and over a Greek one, which is mathematics.
_ACCENTS = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030c": ("v", "check"),
    "\u0323": ("d", "underset{.}"),
    "\u0331": ("b", "underline"),
}
_MARKED = re.compile(f"(.[{''.join(_ACCENTS)}]*)", re.DOTALL)


def escaped(text: str) -> str:
    """Spell out Latin and Greek letters and symbols. Other scripts stay as they are."""
    parts = []
    for command, run in itertools.groupby(unicodedata.normalize("NFC", text), _script):
        letters = "".join(run)
        if command:
            parts.append(f"{command}{{{escaped(unicodedata.normalize('NFKC', letters))}}}")
        else:
            parts += map(_letter, _MARKED.findall(letters))
    return "".join(parts)


def _script(character: str) -> str | None:
    return _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0])


def _letter(marked: str) -> str:
    """Spell one character with any accents, such as a bar over x."""
    base, *marks = list(unicodedata.normalize("NFD", marked))
    is_greek = unicodedata.name(base, "").startswith("GREEK")
    if not (marks and (is_greek or base.isascii()) and _ACCENTS.keys() >= {*marks}):
        return "".join(map(_character, marked))
    code = _character(base)
    # TeX can put a mark below an accented letter, but not an accent above a marked one.
    for mark in sorted(marks, key=unicodedata.combining, reverse=True):
        code = f"\\{_ACCENTS[mark][is_greek]}{{{code}}}"
    return rf"\ensuremath{{{code}}}" if is_greek else code


def _character(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    if character.isascii():
        return character.translate(_ASCII)
    name, plain = unicodedata.name(character, ""), unicodedata.normalize("NFKC", character)
    if character.isalpha() and not name.startswith(("LATIN", "GREEK")) and plain == character:
        return character
    code = str(unicode_to_latex(character, unknown_char_warning=False))
    # A fraction, a numeral such as Ⅱ or a unit such as ㎎ is written out in its parts.
    if plain != character and (code == character or character.isnumeric()):
        return escaped(plain)
    return "" if code == character and name.startswith(_INVISIBLE) else code
