"""Write api.md from the docstrings. Usage: python docs/build_api.py"""

import inspect
import re
from functools import cached_property
from pathlib import Path

import statlr
from statlr.api.evaluation import Evaluation
from statlr.api.plots import Plots
from statlr.sklearn import LogitClassifier

PAGE = Path(__file__).with_name("api.md")


def signature(member):
    parameters = [
        own.replace(annotation=own.empty)
        for own in inspect.signature(member).parameters.values()
        if own.name != "self"
    ]
    return str(inspect.Signature(parameters))


def prose(member):
    text = re.sub(r"(?m)^(Parameters|Attributes)\n-+\n", r"\1:\n\n", inspect.getdoc(member) or "")
    return re.sub(r"(?m)^(\w+(?:, \w+)*)\n    ", r"- `\1`: ", text)


def entry(name, member):
    is_error = inspect.isclass(member) and issubclass(member, Exception)
    called = signature(member) if callable(member) and not is_error else ""
    return f"### `{name}{called}`\n\n{prose(member)}\n"


def members(prefix, kind):
    for owner in reversed(kind.__mro__[:-1]):
        for name, member in vars(owner).items():
            if not name.startswith("_") and (
                callable(member) or isinstance(member, property | cached_property)
            ):
                yield entry(f"{prefix}.{name}", member)


def page():
    public = {name: getattr(statlr, name) for name in statlr.__all__}
    classes = {
        name: own for name, own in public.items() if inspect.isclass(own) and own is not statlr.Fit
    }
    first = ["logit", "mnlogit", "ologit", "clogit"]
    functions = dict.fromkeys(
        [*first, *(name for name, own in public.items() if inspect.isfunction(own))]
    )
    sections = {
        "Functions": [entry(f"statlr.{name}", public[name]) for name in functions],
        "Fit": members("fit", statlr.Fit),
        "Plots": members("fit.plot", Plots),
        "Evaluation": members("evaluation", Evaluation),
        "Solvers, penalties and errors": [
            entry(f"statlr.{name}", own) for name, own in classes.items()
        ],
        "Data sets": [
            entry(f"statlr.datasets.{name}", getattr(statlr.datasets, name))
            for name in statlr.datasets.__all__
        ],
        "scikit-learn": [entry("statlr.sklearn.LogitClassifier", LogitClassifier)],
    }
    parts = [f"## {title}\n\n" + "\n".join(entries) for title, entries in sections.items()]
    return "\n".join(
        [
            "# API reference\n\nGenerated from the docstrings by `python docs/build_api.py`.\n",
            *parts,
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
