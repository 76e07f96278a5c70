"""GitHub-flavoured Markdown, with its figures in a folder beside it."""

import re

from statlr.report.document import Code, Heading, Paragraph, Picture, Report, ReportTable, Row
from statlr.report.formats.pictures import Attachments


def _escaped(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]<>|#$~&@]|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))
    # At the start of a line these would begin a list or a rule.
    return re.sub(r"^(\d*)([-+=.)])(?=\s|$|-)", r"\1\\\2", text)


def _led(lead: str, text: str) -> str:
    return f"**{_escaped(lead)}** {_escaped(text)}" if lead else _escaped(text)


def _line(row: Row, width: int) -> str:
    first, *rest = map(_escaped, row.cells)
    first = {"plain": first, "indented": f"&emsp;{first}", "band": f"**{first}**"}[row.style]
    return f"| {' | '.join([first, *rest, *[''] * (width - len(row.cells))])} |"


def render(report: Report, attachments: Attachments) -> bytes:
    parts = [f"# {_escaped(report.title)}"] if report.title else []
    for element, number in report.numbered():
        match element:
            case Heading(text):
                parts.append(f"## {_escaped(text)}")
            case Paragraph(text, lead):
                parts.append(_led(lead, text))
            case Code(text):
                fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
                parts.append(f"{fence}python\n{text}\n{fence}")
            case Picture(caption, figure):
                parts += [f"![{number}]({attachments.add(figure, 'png')})", _led(number, caption)]
            case ReportTable(caption, header, rows, note):
                head, *body = (_line(row, len(header)) for row in (Row(header), *rows))
                rule = "|:--|" + "--:|" * (len(header) - 1)
                parts += [_led(number, caption), "\n".join([head, rule, *body]), _escaped(note)]
    return ("\n\n".join(filter(None, parts)) + "\n").encode()
