"""A LaTeX article, with its figures in a folder beside it."""

import unicodedata

from statlr.report.document import Code, Document, Heading, Paragraph, Picture, Row, Table
from statlr.report.formats.pictures import Attachments

_PREAMBLE = r"""\documentclass[11pt,a4paper]{article}
\usepackage{iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\else\usepackage{fontspec}\fi
\usepackage[margin=2.4cm]{geometry}
\usepackage{array,booktabs,graphicx,longtable,parskip}
\setlength{\emergencystretch}{3em}
\begin{document}"""
_MATH = {
    "−": "-",
    "×": r"\times",
    "∞": r"\infty",
    "≤": r"\leq",
    "≥": r"\geq",
    "±": r"\pm",
    "≠": r"\neq",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def _greek_command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return "\\" + (name.title() if letter.isupper() else name.lower())


_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: rf"\ensuremath{{{code}}}" for character, code in _MATH.items()}
    | {letter: rf"\ensuremath{{{_greek_command(letter)}}}" for letter in _GREEK}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}"}
    | {"`": r"\textasciigrave{}", "-": "-{}"}
    | dict.fromkeys(map(chr, range(32)), " ")
)
# Characters of the small font that fit across the page.
_LINE_CHARACTERS = 92


def _escaped(text: str) -> str:
    return unicodedata.normalize("NFC", text).translate(_ESCAPES)


def _led(lead: str, text: str) -> str:
    return rf"\textbf{{{_escaped(lead)}}} {_escaped(text)}" if lead else _escaped(text)


def _table(table: Table, number: str) -> str:
    count = len(table.header)
    columns = zip(*(row.cells for row in table.rows if row.style != "band"), strict=True)
    needed = [
        max(*map(len, cells), *(min(len(line), 14) for line in title.split("\n"))) + 3
        for title, cells in zip(table.header, columns, strict=True)
    ]
    total = max(sum(needed[1:]) + min(needed[0], 28), _LINE_CHARACTERS)
    spare = max(total - sum(needed), 0) / count
    shares = [(own + spare) / total for own in needed[1:]]
    layout = "".join(
        rf">{{\ragged{side}\arraybackslash}}p{{\dimexpr{share:.3f}\linewidth-2\tabcolsep}}"
        for side, share in [("right", 0.995 - sum(shares)), *(("left", own) for own in shares)]
    )

    def line(row: Row) -> str:
        cells = [_escaped(cell) for cell in row.cells]
        if row.style == "band":
            return rf"\addlinespace\multicolumn{{{count}}}{{l}}{{\textbf{{{cells[0]}}}}}\\*"
        return r"\leftskip=1em " * (row.style == "indented") + " & ".join(cells) + r"\\"

    header = " & ".join(r"\newline ".join(map(_escaped, own.split("\n"))) for own in table.header)
    header = header.replace(r"\newline ", r"\par ")
    whole = rf"\multicolumn{{{count}}}{{@{{}}p{{0.98\linewidth}}@{{}}}}"
    size = r"\small" if total <= _LINE_CHARACTERS else r"\scriptsize"
    return "\n".join(
        [
            rf"{{{size}\setlength{{\tabcolsep}}{{3pt}}\begin{{longtable}}{{{layout}}}",
            rf"{whole}{{{_led(number, table.caption)}}}\\[4pt]\toprule {header}\\\midrule\endfirsthead",
            rf"\toprule {header}\\\midrule\endhead",
            rf"\bottomrule\addlinespace {whole}{{\footnotesize {_escaped(table.note)}}}\endlastfoot",
            *map(line, table.rows),
            r"\end{longtable}}",
        ]
    )


def render(document: Document, attachments: Attachments) -> bytes:
    parts = [_PREAMBLE, rf"{{\LARGE\bfseries\raggedright {_escaped(document.title)}\par}}"]
    for block, number in document.numbered():
        match block:
            case Heading(text):
                parts.append(rf"\section*{{{_escaped(text)}}}")
            case Paragraph(text, lead):
                parts.append(_led(lead, text))
            case Code(text):
                lines = (
                    _escaped(line).replace("'", r"\textquotesingle{}") for line in text.splitlines()
                )
                parts.append(
                    r"{\ttfamily\small\raggedright " + "\\newline\n".join(lines) + r"\par}"
                )
            case Picture(caption, figure):
                size = r"width=\linewidth,height=0.85\textheight,keepaspectratio"
                image = rf"\includegraphics[{size}]{{{attachments.add(figure, 'pdf')}}}"
                body = rf"{image}\par\small {_led(number, caption)}"
                parts.append(rf"\begin{{minipage}}{{\linewidth}}{body}\end{{minipage}}\medskip")
            case Table():
                parts.append(_table(block, number))
    return "\n\n".join([*parts, "\\end{document}\n"]).encode()
