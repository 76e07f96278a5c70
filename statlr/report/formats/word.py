"""A Word document, with tables ruled as journals rule them."""

import io
import re
import zipfile
from typing import Any

from statlr.report.document import Code, Heading, Paragraph, Picture, Report, ReportTable, Row
from statlr.report.formats.pictures import Attachments, encoded

_POINT, _INCH = 12_700, 914_400
_TEXT_WIDTH = 6.5 * _INCH


def _write(paragraph: Any, text: str, *, size: float | None = None, bold: bool = False) -> Any:
    # XML cannot hold control characters.
    run = paragraph.add_run(re.sub("[\x00-\x09\x0b-\x1f]", " ", text))
    run.bold = bold or None
    if size:
        run.font.size = int(size * _POINT)
    return run


def _led(word: Any, lead: str, text: str, size: float | None = None) -> Any:
    paragraph = word.add_paragraph()
    if lead:
        _write(paragraph, f"{lead} ", size=size, bold=True)
    _write(paragraph, text, size=size)
    return paragraph


def _xml(xml: str) -> Any:
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    return parse_xml(re.sub(r"^<[\w:]+", rf"\g<0> {nsdecls('w')}", xml))


def _rule(side: str, eighths: int) -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:color="000000"/>'


def _add_table(word: Any, table: ReportTable, number: str) -> None:
    _led(word, number, table.caption, 10).paragraph_format.keep_with_next = True
    grid = word.add_table(0, len(table.header))
    grid.autofit = False
    borders = _xml(f"<w:tblBorders>{_rule('top', 12)}{_rule('bottom', 12)}</w:tblBorders>")
    grid._tbl.tblPr.insert_element_before(borders, "w:tblLayout", "w:tblLook")
    columns = zip(
        table.header, *(row.cells for row in table.rows if row.style != "band"), strict=True
    )
    needed = [min(max(min(len(title), 12), *map(len, cells)), 36) + 4 for title, *cells in columns]
    for column, width in zip(grid.columns, needed, strict=True):
        column.width = int(_TEXT_WIDTH * width / sum(needed))
    for at, row in enumerate([Row(table.header), *table.rows]):
        added = grid.add_row()
        cells = [added.cells[0].merge(added.cells[-1])] if row.style == "band" else added.cells
        for place, (cell, text) in enumerate(zip(cells, row.cells, strict=True)):
            layout = cell.paragraphs[0].paragraph_format
            layout.space_before = layout.space_after = 2 * _POINT
            layout.line_spacing, layout.alignment = 1.0, 2 if place else 0
            layout.keep_with_next = len(table.rows) < 30
            layout.left_indent = 10 * _POINT if row.style == "indented" and not place else 0
            _write(cell.paragraphs[0], text or " ", size=9, bold=not at or row.style == "band")
    for cell in grid.rows[0].cells:
        cell._tc.get_or_add_tcPr().append(_xml(f"<w:tcBorders>{_rule('bottom', 6)}</w:tcBorders>"))
    grid.rows[0]._tr.get_or_add_trPr().append(_xml("<w:tblHeader/>"))
    _led(word, "", table.note, 8).paragraph_format.space_before = 4 * _POINT


def render(report: Report, attachments: Attachments) -> bytes:
    import docx
    from docx.shared import RGBColor

    word: Any = docx.Document()
    word.sections[0].left_margin = word.sections[0].right_margin = _INCH
    word.core_properties.author = word.core_properties.comments = ""
    for style in ("Title", "Heading 1"):
        word.styles[style].font.color.rgb = RGBColor(0, 0, 0)
    if report.title:
        _write(word.add_heading(level=0), report.title, size=18)
    for element, number in report.numbered():
        match element:
            case Heading(text):
                _write(word.add_heading(level=1), text)
            case Paragraph(text, lead):
                _led(word, lead, text)
            case Code(text):
                _write(word.add_paragraph(), text, size=9).font.name = "Courier New"
            case Picture(caption, figure):
                width, height = figure.get_size_inches()
                shown_width = int(min(_TEXT_WIDTH, 8 * _INCH * width / height))
                picture = word.add_picture(io.BytesIO(encoded(figure, "png")), shown_width)
                picture._inline.docPr.set("descr", re.sub("[\x00-\x1f]", " ", caption))
                word.paragraphs[-1].paragraph_format.keep_with_next = True
                _led(word, number, caption, 10)
            case ReportTable():
                _add_table(word, element, number)
    dated, undated = io.BytesIO(), io.BytesIO()
    word.save(dated)
    # The archive's time stamps would make each run's file differ.
    with zipfile.ZipFile(dated) as source, zipfile.ZipFile(undated, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return undated.getvalue()
