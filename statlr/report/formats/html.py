"""One self-contained page."""

import base64

from statlr.report.document import Document
from statlr.report.formats.pictures import Attachments, encoded


def render(document: Document, attachments: Attachments) -> bytes:
    import jinja2

    loader = jinja2.PackageLoader("statlr.report.formats", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["svg"] = lambda figure: base64.b64encode(encoded(figure, "svg")).decode()
    return environment.get_template("page.html").render(document=document).encode()
