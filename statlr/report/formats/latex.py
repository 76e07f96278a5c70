"""A LaTeX article, with its figures in a folder beside it."""

from statlr.report.document import Code, Heading, Paragraph, Picture, Report, ReportTable, Row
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


def _table(table: ReportTable, number: str) -> str:
    count = len(table.header)
    columns = zip(*(row.cells for row in table.rows if row.style != "band"), strict=True)
    needed = [
        max(*map(len, cells), *(min(len(line), 14) for line in title.split("\n"))) + 3
        for title, cells in zip(table.header, columns, strict=True)
    ]
    total = max(sum(needed[1:]) + min(needed[0], 28), _LINE_CHARACTERS)
    spare = max(total - sum(needed), 0) / count
    shares = [(width + spare) / total for width in needed[1:]]
    layout = "".join(
        rf">{{\ragged{side}\arraybackslash}}p{{\dimexpr{share:.3f}\linewidth-2\tabcolsep}}"
        for side, share in [("right", 0.995 - sum(shares)), *(("left", share) for share in shares)]
    )

    def line(row: Row) -> str:
        cells = [escaped(cell) for cell in row.cells]
        if row.style == "band":
            return rf"\addlinespace\multicolumn{{{count}}}{{l}}{{\textbf{{{cells[0]}}}}}\\*"
        return (r"\leftskip=1em " if row.style == "indented" else "") + " & ".join(cells) + r"\\"

    header = " & ".join(r"\par ".join(map(escaped, title.split("\n"))) for title in table.header)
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


def render(report: Report, attachments: Attachments) -> bytes:
    parts = [rf"{{\LARGE\bfseries\raggedright {escaped(report.title)}\par}}"]
    for element, number in report.numbered():
        match element:
            case Heading(text):
                parts.append(rf"\section*{{{escaped(text)}}}")
            case Paragraph(text, lead):
                parts.append(_led(lead, text))
            case Code(text):
                code = "\\newline\n".join(map(escaped, text.splitlines()))
                code = code.replace("'", r"\textquotesingle{}")
                parts.append(r"{\ttfamily\small\raggedright " + code + r"\par}")
            case Picture(caption, figure):
                size = r"width=\linewidth,height=0.85\textheight,keepaspectratio"
                image = rf"\includegraphics[{size}]{{{attachments.add(figure, 'pdf')}}}"
                body = rf"{image}\par\small {_led(number, caption)}"
                parts.append(rf"\begin{{minipage}}{{\linewidth}}{body}\end{{minipage}}\medskip")
            case ReportTable():
                parts.append(_table(element, number))
    body = "\n\n".join([r"\begin{document}", *parts, "\\end{document}\n"])
    parts = [_PREAMBLE, body] if body.isascii() else [_PREAMBLE, _WIDER_FONT, body]
    return "\n".join(parts).encode()
