"""The examples in the manual run."""

import re
import runpy
import shlex

import pytest

import statlr
from statlr.cli.command import main
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.filterwarnings("ignore::statlr.StatlrWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for example in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(example, page.name, "exec"), names)
    for target in re.findall(r"\]\((?!http)([^)#\s]+)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_command_line_examples_on_bundled_tables_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r'statlr (".*)', page.read_text(encoding="utf-8")):
        if (arguments := shlex.split(line))[1] in statlr.datasets.names():
            assert main(arguments) == 0


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "build_api.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()
