"""A LaTeX article, with its figures in a folder beside it."""

from statlr.report.document import Code, Document, Heading, Paragraph, Picture, Row, Table
from statlr.report.formats.latex_text import escaped
from statlr.report.formats.pictures import Attachments

_PREAMBLE = r"""\documentclass[11pt,a4paper]{article}
\usepackage{iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\else\usepackage{fontspec}\fi
\usepackage[margin=2.4cm]{geometry}
\usepackage{amsmath,amssymb,array,booktabs,graphicx,longtable,parskip}
\setlength{\emergencystretch}{3em}"""
# Latin Modern lacks Cyrillic and many symbols, and the engines leave out what a font lacks.
_WIDER_FONT = r"""\ifPDFTeX\else\tracinglostchars=2
\IfFontExistsTF{DejaVu Serif}{\setmainfont{DejaVu Serif}[Scale=0.85]}{}
\IfFontExistsTF{DejaVu Sans Mono}{\setmonofont{DejaVu Sans Mono}[Scale=0.85]}{}\fi"""
# Characters of the small font that fit across the page.
_LINE_CHARACTERS = 92


def _led(lead: str, text: str) -> str:
    return rf"\textbf{{{escaped(lead)}}} {escaped(text)}" if lead else escaped(text)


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
        cells = [escaped(cell) for cell in row.cells]
        if row.style == "band":
            return rf"\addlinespace\multicolumn{{{count}}}{{l}}{{\textbf{{{cells[0]}}}}}\\*"
        return r"\leftskip=1em " * (row.style == "indented") + " & ".join(cells) + r"\\"

    header = " & ".join(r"\newline ".join(map(escaped, own.split("\n"))) for own in table.header)
    header = header.replace(r"\newline ", r"\par ")
    whole = rf"\multicolumn{{{count}}}{{@{{}}p{{0.98\linewidth}}@{{}}}}"
    size = r"\small" if total <= _LINE_CHARACTERS else r"\scriptsize"
    return "\n".join(
        [
            rf"{{{size}\setlength{{\tabcolsep}}{{3pt}}\begin{{longtable}}{{{layout}}}",
            rf"{whole}{{{_led(number, table.caption)}}}\\[4pt]\toprule {header}\\\midrule\endfirsthead",
            rf"\toprule {header}\\\midrule\endhead",
            rf"\bottomrule\addlinespace {whole}{{\footnotesize {escaped(table.note)}}}\endlastfoot",
            *map(line, table.rows),
            r"\end{longtable}}",
        ]
    )


def render(document: Document, attachments: Attachments) -> bytes:
    parts = [rf"{{\LARGE\bfseries\raggedright {escaped(document.title)}\par}}"]
    for block, number in document.numbered():
        match block:
            case Heading(text):
                parts.append(rf"\section*{{{escaped(text)}}}")
            case Paragraph(text, lead):
                parts.append(_led(lead, text))
            case Code(text):
                lines = (
                    escaped(line).replace("'", r"\textquotesingle{}") for line in text.splitlines()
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
    body = "\n\n".join([r"\begin{document}", *parts, "\\end{document}\n"])
    return "\n".join([_PREAMBLE, *[_WIDER_FONT] * (not body.isascii()), body]).encode()
