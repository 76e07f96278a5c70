"""The command line: read a file, fit, and print or write."""

import argparse
import csv
import io
import sys
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from statlr import datasets
from statlr.api import calls
from statlr.api.fit import Fit
from statlr.cli.advice import for_command_line
from statlr.data.frames import Frame
from statlr.errors import StatlrError, StatlrWarning, listing
from statlr.estimators.kinds import KINDS
from statlr.estimators.penalties import ElasticNet, Lasso, Ridge
from statlr.families.links import LINKS
from statlr.formula.functions.builtins import builtin
from statlr.formula.parsing.parser import parse
from statlr.formula.parsing.words import factors_in, groupings_in, names_in
from statlr.io import readers
from statlr.io.readers.numerals import parse_number
from statlr.io.readers.options import cell_text
from statlr.keywords import SHARED_KEYWORDS, SOLVERS
from statlr.model_frame.request import Request
from statlr.model_frame.roles import ROLE_KEYWORDS, Roles
from statlr.model_frame.subset import read_subset
from statlr.report.formats import checked_path
from statlr.variance.choice import COVARIANCES

_SHRINKAGE: dict[str, Any] = {"ridge": Ridge, "lasso": Lasso, "elasticnet": ElasticNet}
_KEYWORDS = {*SHARED_KEYWORDS, *(keyword for kind in KINDS.values() for keyword in kind.keywords)}
_OPTIONS = {*_KEYWORDS, "lam", "l1_ratio"}
_READ_OPTIONS = {field.name for field in fields(readers.ReadOptions)}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"statlr: {message}. See statlr --help.\n")


def _value(text: str) -> Any:
    """Read a value as the file's reader would."""
    value = parse_number(text := text.strip(), None)
    return {"true": True, "false": False}.get(text.lower(), text) if value is None else value


def _outcomes(options: argparse.Namespace, data: readers.Dataset) -> dict[str, Any]:
    """Return the options that name outcomes, by label or code, as the outcome's column holds them."""
    name = options.formula.partition("~")[0].strip().strip("`")
    column = getattr(data.frame, "_meta", data.frame).get(name)
    labels = data.value_labels.get(name, {})
    is_factor = isinstance(getattr(column, "dtype", None), pd.CategoricalDtype)
    values = column.cat.categories if is_factor else column
    is_text = isinstance(column, pd.Series) and pd.api.types.infer_dtype(values) == "string"

    def read(text: str) -> Any:
        text = cell_text(text)
        if not is_text:
            return {label: code for code, label in labels.items()}.get(text, _value(text))
        return text if text in labels.values() else labels.get(_value(text), labels.get(text, text))

    given = {key: read(text) for key in ("event", "reference") if (text := getattr(options, key))}
    if options.order:
        given["order"] = list(map(read, next(csv.reader([options.order], skipinitialspace=True))))
    return given


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} should read COLUMN=VALUE")
    return name.strip(), value.strip()


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _repeatable(metavar: str, about: str) -> dict[str, Any]:
    return {"action": "append", "metavar": metavar, "help": f"{about}; repeatable"}


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="statlr",
        description="Fit a logistic regression and print its summary.",
        epilog='example: statlr "low ~ age + smoke" birthwt -o report.html',
        allow_abbrev=False,
    )
    parser.add_argument("formula")
    about = (
        "a CSV, TSV, Excel, OpenDocument, SPSS, SAS, Stata or Parquet file, which may be "
        f"compressed; a folder of Parquet files; or one of {', '.join(datasets.names())}"
    )
    parser.add_argument("data", help=about)
    parser.add_argument("--version", action="version", version=f"statlr {version('statlr')}")

    add = parser.add_argument_group("output").add_argument
    about = "also write a report (.html, .docx, .md, .tex) or the model (.json)"
    add("-o", "--output", type=Path, metavar="FILE", help=about)
    about = "also store the groups' labels and effects, which can identify people, in the .json"
    add("--save-random-effects", action="store_true", help=about)
    add("--title", help="the report's title")
    for name, metavar, about in (
        ("--label", "COLUMN=TEXT", "a readable name in the report, in place of the file's own"),
        ("--unit", "COLUMN=STEP", "the step that the report gives effects for"),
    ):
        add(name, type=_pair, default=[], **_repeatable(metavar, about))

    add = parser.add_argument_group("model").add_argument
    add("--model", choices=KINDS, help="logit by default, or the one that the options below imply")
    add("--event", help="the outcome's value to model")
    add("--reference", help="the outcome that others are compared with (mnlogit)")
    add("--order", metavar="LOW,...,HIGH", help="the outcomes in order (ologit)")
    add("--nonproportional", **_repeatable("TERM", "a term to free (ologit)"))
    for name in ("strata", "trials", "freq-weights", "prob-weights", "offset"):
        add(f"--{name}", metavar="COLUMN")
    add("--fractional", action="store_true", default=None, help="the outcome is a share, 0 to 1")
    add("--cluster", action="append", metavar="COLUMN", help="repeatable, for two-way clusters")
    about = "the nodes for each random effect; 1 is Laplace's approximation. By default, enough"
    add("--quadrature", type=int, metavar="NODES", help=about)
    add("--link", choices=LINKS)
    add("--vcov", choices=COVARIANCES)
    add("--method", choices=SOLVERS)
    add("--penalty", choices=("firth", *_SHRINKAGE))
    add("--lam", type=float, help="the penalty's strength; by cross-validation if not given")
    add("--l1-ratio", type=float, help="the lasso's share of an elastic net")
    add("--subset", metavar="CONDITION", help="the rows to use, such as 'age >= 18'")
    add("--missing", choices=("drop", "raise"))

    add = parser.add_argument_group("reading the file, where it does not say itself").add_argument
    add("--sep", type=_separator, help="the character between fields, or 'tab'")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", help="UTF-8 by default; for example cp1252 or utf-16")
    add("--skip-rows", type=int, metavar="N", help="the rows above the header")
    add("--sheet", help="the workbook's sheet")
    add("--catalog", type=Path, metavar="FILE", help="the .sas7bcat file with SAS's value labels")
    for name, metavar, about in (
        ("--na", "TEXT", "text or a number that means missing, in place of NA"),
        ("--text", "COLUMN", "keep codes such as 042 as text"),
        ("--codes", "COLUMN", "use the numbers behind an SPSS, SAS or Stata variable's labels"),
    ):
        add(name, **_repeatable(metavar, about))
    return parser


def _keywords(options: argparse.Namespace) -> dict[str, Any]:
    given = {name: value for name, value in vars(options).items() if value is not None}
    keywords = {name: value for name, value in given.items() if name in _KEYWORDS}
    settings = {name: given[name] for name in ("lam", "l1_ratio") if name in given}
    if ("lam" in settings and options.penalty not in _SHRINKAGE) or (
        "l1_ratio" in settings and options.penalty != "elasticnet"
    ):
        raise StatlrError(
            "--lam needs --penalty ridge, lasso or elasticnet, and --l1-ratio the last."
        )
    if options.penalty in _SHRINKAGE:
        keywords["penalty"] = _SHRINKAGE[options.penalty](**settings)
    return keywords


def _reading(options: argparse.Namespace) -> readers.ReadOptions:
    given = {name: value for name, value in vars(options).items() if value is not None}
    roles = Roles.of(**{role: given.get(role) for role in ROLE_KEYWORDS})

    def request(header: Sequence[str]) -> Request:
        names = tuple(filter(None, header))
        formula = parse(options.formula, names, roles.names)
        found = Request.resolve(formula, names, {}, roles)
        found = replace(found, subset=read_subset(options.subset, names, {}))
        Frame(pd.DataFrame(columns=list(names))).keys_of(found.columns)
        return found

    # A word such as `day.year` may be a column's attribute, and one such as `pi` is a constant.
    written = f"{options.formula} {options.subset or ''}"
    words = {part for word in names_in(written) for part in (word, word.split(".")[0])}
    words -= {"", "."}
    wanted = {word for word in words if builtin(word) is None or callable(builtin(word))}
    groups = {*roles.cluster, *filter(None, [roles.matched_sets])}
    random = groupings_in(options.formula)
    return readers.ReadOptions(
        wanted=wanted | {*roles.names},
        request=request,
        groups=factors_in(options.formula) | groups | random,
        random=random,
        amounts={*roles.names} - groups,
        **{name: given[name] for name in given.keys() & _READ_OPTIONS},
    )


def _data(options: argparse.Namespace) -> readers.Dataset:
    how = _reading(options)
    path = Path(options.data).expanduser()
    if not path.exists():
        if options.data in datasets.names():
            return readers.from_frame(datasets.load(options.data), how)
        raise StatlrError(
            f"There is no file {options.data!r}. The bundled tables are {listing(datasets.names())}."
        )
    if options.output is not None and options.output.exists() and options.output.samefile(path):
        raise StatlrError("The output would overwrite the data; choose another name.")
    return readers.read(path, how)


def _run(options: argparse.Namespace) -> None:
    output, keywords = options.output, _keywords(options)
    is_report = output is not None and output.suffix.lower() != ".json"
    if is_report:
        checked_path(output)
    elif options.title or options.label or options.unit:
        raise StatlrError("--title, --label and --unit are for a report; add -o report.html.")
    if options.save_random_effects and (output is None or is_report):
        raise StatlrError("--save-random-effects is for a stored model; add -o model.json.")
    if options.save_random_effects and not groupings_in(options.formula):
        raise StatlrError("--save-random-effects needs a random term, such as (1 | g).")
    units = {name: _value(step) for name, step in options.unit}
    particular = keywords.keys() - SHARED_KEYWORDS
    implied = (name for name, kind in KINDS.items() if particular <= set(kind.keywords))
    model = options.model or next(implied, "logit")
    with warnings.catch_warnings(record=True, action="always", category=StatlrWarning) as caught:
        data = _data(options)
    for warning in caught:
        if issubclass(warning.category, StatlrWarning):
            _tell(warning.message)
    keywords |= _outcomes(options, data)
    # A column may be named without being read, as in `y ~ . - id`.
    named = {*names_in(options.formula), *dict(options.label)}.intersection(data.names)
    frame = data.frame.assign(**dict.fromkeys(named.difference(data.frame.columns), False))
    fit = Fit(calls.fit(model, options.formula, frame, keywords, {}))
    summary = fit.summary()
    notes = [for_command_line(note, _OPTIONS) for note in summary.notes]
    print(replace(summary, notes=notes), flush=True)
    if is_report:
        labels, levels = {**data.labels, **dict(options.label)}, data.value_labels
        fit.report(output, title=options.title, labels=labels, level_labels=levels, units=units)
    elif output is not None:
        fit.save(output, random_effects=options.save_random_effects)


def _tell(message: object) -> None:
    print(f"statlr: {for_command_line(str(message), _OPTIONS)}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    # A console that lacks a character shows its code, which keeps labels apart.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(arguments)
    options.formula = unicodedata.normalize("NFC", options.formula)
    options.subset = options.subset and unicodedata.normalize("NFC", options.subset)
    try:
        # The summary repeats whatever a warning of the fit would say.
        with warnings.catch_warnings(action="ignore", category=StatlrWarning):
            _run(options)
    except BrokenPipeError:
        return 1
    except (StatlrError, OSError) as error:
        _tell(error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
