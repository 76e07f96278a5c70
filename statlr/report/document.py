"""A report, described once for all formats. Every string in it is plain text."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias


class Row(NamedTuple):
    cells: list[str]
    # A band spans the table; an indented row belongs to the row above it.
    style: Literal["plain", "indented", "band"] = "plain"


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str
    lead: str = ""


class Code(NamedTuple):
    text: str


class ReportTable(NamedTuple):
    caption: str
    header: list[str]
    rows: list[Row]
    note: str = ""


class Picture(NamedTuple):
    caption: str
    figure: Any


Element: TypeAlias = Heading | Paragraph | Code | ReportTable | Picture


class Report(NamedTuple):
    title: str
    elements: list[Element]

    def numbered(self) -> Iterator[tuple[Element, str]]:
        """Pair each element with its 'Table 2.' or 'Figure 1.', if the report has a title."""
        counts = Counter[str | None]()
        for element in self.elements:
            word = {ReportTable: "Table", Picture: "Figure"}.get(type(element))
            counts[word] += 1
            yield element, f"{word} {counts[word]}." if word and self.title else ""
