"""Write api.md from the docstrings. Usage: python docs/build_api.py"""

import inspect
import re
from pathlib import Path

from numpydoc.docscrape import NumpyDocString

import statlr
from statlr.api.evaluation import Evaluation
from statlr.api.plots import Plots
from statlr.report.summary import Summary
from statlr.sklearn import LogitClassifier

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

Generated from the docstrings by `python docs/build_api.py`. `help(statlr.logit)` shows the same text.
"""
FIRST = ["logit", "mnlogit", "ologit", "clogit"]
# The solvers' protocol, which only the package calls.
INTERNAL = {"maximize"}


def with_members(name, member, prefix=None):
    """Return a class by name, and the methods and properties that statlr defines for it."""
    found = {name: member}
    # What a class inherits from another public one is listed there.
    for owner in (
        member,
        *(base for base in member.__mro__[1:] if base.__name__ not in statlr.__all__),
    ):
        for attribute, value in vars(owner).items():
            is_public = not attribute.startswith("_") and attribute not in INTERNAL
            is_code = inspect.isfunction(value) or isinstance(value, property)
            if is_public and is_code and owner.__module__.startswith("statlr."):
                found[f"{prefix or name}.{attribute}"] = value
    return found


def sections():
    """Return the whole public interface, by section and then by name."""
    functions, classes = {}, {}
    for name in dict.fromkeys([*FIRST, *statlr.__all__]):
        member = getattr(statlr, name)
        if inspect.isfunction(member):
            functions[f"statlr.{name}"] = member
        elif inspect.isclass(member) and member is not statlr.Fit:
            classes |= with_members(f"statlr.{name}", member)
    return {
        "Functions": functions,
        "Fit": with_members("statlr.Fit", statlr.Fit, "fit"),
        "Plots": with_members("Plots", Plots, "fit.plot"),
        "Evaluation": with_members("Evaluation", Evaluation, "evaluation"),
        "Summary": with_members("Summary", Summary, "summary"),
        "Solvers, penalties and errors": classes,
        "Data sets": {
            f"statlr.datasets.{name}": getattr(statlr.datasets, name)
            for name in statlr.datasets.__all__
        },
        "scikit-learn": with_members("statlr.sklearn.LogitClassifier", LogitClassifier, "model"),
    }


def is_called(member):
    """Say whether users call it. They are handed results, and catch errors."""
    if inspect.isclass(member):
        return not issubclass(member, (Exception, statlr.Fit, Plots, Evaluation, Summary))
    return callable(member)


def signature(name, member):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def described(field):
    """Return a parameter, an attribute or a result as an item of a list."""
    heading = f"`{field.name}` ({field.type})" if field.name else field.type
    return f"- {heading}: " + "\n  ".join(filter(None, field.desc))


def examples(lines):
    """Fence the paragraphs that are code."""
    paragraphs = "\n".join(lines).split("\n\n")
    return [
        f"```pycon\n{text.replace('<BLANKLINE>', '')}\n```" if text.startswith(">>>") else text
        for text in paragraphs
    ]


def entry(name, member):
    text = inspect.getdoc(member)
    doc, description = NumpyDocString(text), re.split(r"\n\n[\w ]+\n-+\n", text)[0]
    parts = [f"### {name}", signature(name, member) if is_called(member) else "", description]
    for title in ("Parameters", "Attributes", "Returns", "Raises"):
        if doc[title]:
            parts += [f"**{title}**", "\n".join(map(described, doc[title]))]
    if doc["See Also"]:
        related = (f"- `{names[0][0]}`: {' '.join(about)}" for names, about in doc["See Also"])
        parts += ["**See also**", "\n".join(related)]
    if doc["References"]:
        parts += ["**References**", re.sub(r"\.\. \[\d+\]", "-", "\n".join(doc["References"]))]
    return "\n\n".join(filter(None, [*parts, "**Examples**", *examples(doc["Examples"])])) + "\n"


def contents(title, members):
    """Return a section's row in the table of contents, with a link to each entry."""
    links = []
    for name in members:
        shown = re.sub(r"^([a-z]+\.)+", "", name)
        links.append(f"[{shown}](#{name.replace('.', '').lower()})")
    return f"| {title} | {', '.join(links)} |"


def page():
    parts, rows = [], ["| Section | Names |", "|---|---|"]
    for title, members in sections().items():
        rows.append(contents(title, members))
        parts += [f"## {title}\n", *(entry(*pair) for pair in members.items())]
    return "\n".join([INTRODUCTION, *rows, "", *parts])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
