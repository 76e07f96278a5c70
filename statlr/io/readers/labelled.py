"""The files of SPSS, SAS and Stata, whose variables and values have labels."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from statlr.errors import listing, warn
from statlr.io.readers.codes import means_codes
from statlr.io.readers.opening import File
from statlr.io.readers.options import Dataset, Reading, clean
from statlr.io.readers.typed import refuse_text, whole_if_possible, without_codes
from statlr.model_frame.request import Request

LABELLED = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
}


def from_labelled(file: File, how: Reading) -> Dataset:
    """Read the columns in use. The codes that the file declares to be missing are missing."""
    import pyreadstat

    refuse_text(how)

    def read(**options: Any) -> Any:
        file.content.seek(0)
        encoding = {"encoding": how.encoding} if how.encoding and file.suffix != ".por" else {}
        return getattr(pyreadstat, LABELLED[file.suffix])(file.content, **encoding, **options)

    header = read(metadataonly=True)[1].column_names
    used = {header[at]: name for at, name in how.columns(header).items()}
    frame, about = read(usecols=list(used), dates_as_pandas_datetime=True)
    declared = about.variable_value_labels or _from_catalog(
        file, about.original_variable_types, how
    )
    columns, value_labels, request = {}, {}, how.request(how.names(header))
    for key, name in used.items():
        column = _plain(frame[key], about.readstat_variable_types[key])
        labels = _labels(declared.get(key, {}), column)
        named = [code for code, label in labels.items() if label in how.na]
        column = without_codes(column.mask(column.isin(named)) if named else column, how.na)
        if labels and name not in (*how.amounts, *how.codes):
            column, value_labels[name] = _with_labels(column, labels, name, how, request)
        columns[name] = column
    described = {name: clean(about.column_names_to_labels[key]) for key, name in used.items()}
    return Dataset(
        pd.DataFrame(columns).set_axis(frame.index + 1),
        how.names(header),
        _told_apart({name: label for name, label in described.items() if label}),
        value_labels,
    )


def _from_catalog(file: File, formats: Mapping[str, str | None], how: Reading) -> dict[str, Any]:
    """Return SAS's value labels, which lie in a catalog of formats, apart from the data."""
    import pyreadstat

    if file.suffix not in (".sas7bdat", ".xpt"):
        return {}
    beside = (file.path.with_suffix(".sas7bcat"), file.path.with_name("formats.sas7bcat"))
    catalog = how.catalog or next((path for path in beside if path.is_file()), None)
    if catalog is None:
        return {}
    known = pyreadstat.read_sas7bcat(str(catalog), encoding=how.encoding)[1].value_labels
    # A format's name never ends in a digit; what follows it is a width.
    return {
        key: known.get((name or "").upper().rstrip("0123456789."), {})
        for key, name in formats.items()
    }


def _plain(column: "pd.Series[Any]", stored_as: str) -> "pd.Series[Any]":
    if stored_as == "string":
        texts = column.map({text: clean(text) for text in column.dropna().unique()})
        return texts.mask(texts == "")
    if column.dtype.kind not in "fO" or pd.api.types.infer_dtype(column) == "time":
        return column
    return whole_if_possible(column.astype("float32" if stored_as == "float" else float))


def _labels(declared: Mapping[Any, str], column: "pd.Series[Any]") -> dict[Any, str]:
    """Return the labels of the codes that occur."""
    found = {
        clean(code) if isinstance(code, str) else code: label for code, label in declared.items()
    }
    return {
        code: label
        for code in column.dropna().unique().tolist()
        if (label := clean(found.get(code)))
    }


def _with_labels(
    column: "pd.Series[Any]", labels: Mapping[Any, str], name: str, how: Reading, request: Request
) -> tuple["pd.Series[Any]", dict[Any, str]]:
    """Return a factor in the order of its codes, unless some lack labels or the formula uses them."""
    codes = sorted(column.dropna().unique().tolist())
    unlabelled = [code for code in codes if code not in labels]
    if unlabelled and column.dtype.kind in "iuf":
        kept = {code: labels[code] for code in codes if code in labels}
        if kept and len(codes) > 2 and name not in how.groups:
            warn(
                f"{name!r} is read as numbers, since only some have labels: "
                f"{listing(f'{code} {label}' for code, label in kept.items())}. Name any code "
                f"that means missing in --na; for a factor, write C({name})."
            )
        return column, _told_apart(kept)
    levels = _told_apart({code: labels.get(code, code) for code in codes})
    if means_codes(name, levels, request.expressions):
        return column, levels
    factor = column.astype(pd.CategoricalDtype(codes, ordered=True))
    return factor.cat.rename_categories(list(levels.values())), levels


def _told_apart(labels: Mapping[Any, str]) -> dict[Any, str]:
    """Add its key to each label that repeats."""
    counts = Counter(labels.values())
    return {
        key: label if counts[label] == 1 else f"{label} ({key})" for key, label in labels.items()
    }
