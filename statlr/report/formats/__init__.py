"""One renderer for each file format. Each escapes every string that it is given."""

import os
from pathlib import Path

from statlr.errors import StatlrError, listing
from statlr.files import write_atomically
from statlr.report.document import Report
from statlr.report.formats import html, latex, markdown, word
from statlr.report.formats.pictures import Attachments

_FORMATS = {".html": html, ".htm": html, ".docx": word, ".md": markdown, ".tex": latex}


def checked_path(path: str | os.PathLike[str]) -> Path:
    """Check a path before any work is done for it."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in _FORMATS:
        raise StatlrError(
            f"{str(path)!r} must end in one of {listing(_FORMATS)}, which chooses the format."
        )
    if not target.resolve().parent.is_dir():
        raise StatlrError(f"The folder {str(target.parent)!r} does not exist.")
    return target


def write(report: Report, path: str | os.PathLike[str]) -> Path:
    attachments = Attachments(target := checked_path(path))
    content = _FORMATS[target.suffix.lower()].render(report, attachments)
    attachments.write()
    return write_atomically(path, content)
