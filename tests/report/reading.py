"""What the tests of reports share."""

import html
import re

AWKWARD = {"age": "<b>", "lwt": "a_b & 5%", "smoke": "x|y", "race": r"$\frac{1}$ [*]#~^ é β"}


def text_of(fit, tmp_path, **keywords):
    """Return a report's words, with single spaces between them."""
    page = fit.report(tmp_path / "report.html", **keywords).read_text(encoding="utf-8")
    return " ".join(
        html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL)).split()
    )
