"""Every public name is documented in full, and its examples run."""

import doctest
import inspect
import runpy

import pandas as pd
import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

from tests.support import ROOT

REFERENCE = runpy.run_path(str(ROOT / "docs" / "build_api.py"))
PUBLIC = {
    name: member for section in REFERENCE["sections"]().values() for name, member in section.items()
}
# numpydoc's checks of the sections' names and order, the summary, the parameters and the result.
CHECKS = ("GL06", "GL07", "GL08", "SS01", "SS03", "SS06", "PR04", "PR07", "PR10", "RT03", "EX01")
CHECKS_OF_CALLS = ("PR01", "PR02", "PR03", "RT01", "SA01", "SA04")


def import_path(member):
    defined = member.fget if isinstance(member, property) else member
    return f"{defined.__module__}.{defined.__qualname__}"


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_is_complete(name):
    member = PUBLIC[name]
    doc, is_called = NumpyDocString(inspect.getdoc(member) or ""), REFERENCE["is_called"](member)
    checks = CHECKS + CHECKS_OF_CALLS if is_called else CHECKS
    assert not [error for error in validate(import_path(member))["errors"] if error[0] in checks]
    assert doc["See Also"] if inspect.isclass(member) else doc["Returns"]
    for field in doc["Parameters"]:
        parameter = inspect.signature(member).parameters[field.name.lstrip("*")]
        default = "" if parameter.default is parameter.empty else repr(parameter.default)
        assert field.type.partition(", default=")[2] == default.replace("'", '"')


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_print_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    failures = []
    with pd.option_context("display.width", 100, "display.max_columns", 20):
        results = runner.run(examples, out=failures.append)
    assert results.attempted
    assert not results.failed, "".join(failures)
