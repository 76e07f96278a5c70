"""One self-contained page."""

import base64

from statlr.report.document import Report
from statlr.report.formats.pictures import Attachments, encoded


def render(report: Report, attachments: Attachments) -> bytes:
    import jinja2

    loader = jinja2.PackageLoader("statlr.report.formats", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda element: type(element).__name__
    environment.filters["svg"] = lambda figure: base64.b64encode(encoded(figure, "svg")).decode()
    return environment.get_template("page.html").render(report=report).encode()
