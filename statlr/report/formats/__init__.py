"""One renderer for each file format. Each escapes every string that it is given."""

from statlr.report.formats import html, latex, markdown, word
from statlr.report.formats.pictures import Attachments

RENDERERS = {
    "html": html.render,
    "word": word.render,
    "markdown": markdown.render,
    "latex": latex.render,
}

__all__ = ["RENDERERS", "Attachments"]
