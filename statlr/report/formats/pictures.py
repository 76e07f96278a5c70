"""Figures as bytes that are the same on every run, and as files beside a document."""

import hashlib
import io
import re
import warnings
from pathlib import Path
from typing import Any

from statlr.files import write_atomically

_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def encoded(figure: Any, kind: str) -> bytes:
    import matplotlib

    buffer = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.hashsalt": "statlr", "pdf.fonttype": 42}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format=kind, dpi=200, metadata=_NO_DATE[kind])
    return buffer.getvalue()


class Attachments:
    """The figures of a Markdown or LaTeX file. Named by content, they never replace an earlier file's."""

    def __init__(self, path: Path) -> None:
        self._folder = path.with_name(re.sub(r"[^A-Za-z0-9-]+", "-", path.stem) + "-figures")
        self._files: dict[str, bytes] = {}

    def add(self, figure: Any, kind: str) -> str:
        """Return the path that the document should link to."""
        content = encoded(figure, kind)
        name = f"figure-{len(self._files) + 1}-{hashlib.sha256(content).hexdigest()[:8]}.{kind}"
        self._files[name] = content
        return f"{self._folder.name}/{name}"

    def write(self) -> None:
        for name, content in self._files.items():
            self._folder.mkdir(exist_ok=True)
            write_atomically(self._folder / name, content)
