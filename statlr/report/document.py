"""A document, described once for all formats. Every string in it is plain text."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from statlr.errors import StatlrError, listing
from statlr.files import write_atomically

SUFFIXES = {".html": "html", ".htm": "html", ".docx": "word", ".md": "markdown", ".tex": "latex"}


class Row(NamedTuple):
    cells: list[str]
    # A band spans the table; an indented row belongs to the row above it.
    style: Literal["plain", "indented", "band"] = "plain"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[Row]
    note: str = ""


@dataclass(frozen=True)
class Picture:
    caption: str
    figure: Any


Block: TypeAlias = Heading | Paragraph | Code | Table | Picture


@dataclass(frozen=True)
class Document:
    title: str
    blocks: list[Block] = field(default_factory=list)

    def numbered(self) -> list[tuple[Block, str]]:
        """Pair each block with its 'Table 2.' or 'Figure 1.', if the document is more than a table."""
        counts: dict[type, int] = {}
        result = []
        for block in self.blocks:
            counts[type(block)] = counts.get(type(block), 0) + 1
            word = {Table: "Table", Picture: "Figure"}.get(type(block))
            result.append((block, f"{word} {counts[type(block)]}." if word and self.title else ""))
        return result


def format_of(path: str | os.PathLike[str]) -> str:
    """Check a path before any work is done for it."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in SUFFIXES:
        raise StatlrError(
            f"{str(path)!r} must end in one of {listing(SUFFIXES)}, which chooses the format."
        )
    if not target.resolve().parent.is_dir():
        raise StatlrError(f"The folder {str(target.parent)!r} does not exist.")
    return SUFFIXES[target.suffix.lower()]


def write(document: Document, path: str | os.PathLike[str]) -> Path:
    from statlr.report.formats import RENDERERS
    from statlr.report.formats.pictures import Attachments

    attachments = Attachments(Path(path).expanduser())
    content = RENDERERS[format_of(path)](document, attachments)
    attachments.write()
    return write_atomically(path, content)
