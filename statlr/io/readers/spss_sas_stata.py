"""The files of SPSS, SAS and Stata, whose variables and values have labels."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from statlr.errors import listing, warn
from statlr.io.readers.options import Dataset, File, ReadOptions, cell_text
from statlr.io.readers.typed_columns import mask_missing_codes, refuse_text, whole_if_possible
from statlr.io.readers.value_labels import means_codes

LABELLED = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
}


def from_labelled(file: File, options: ReadOptions) -> Dataset:
    """Read the columns in use. The codes that the file declares to be missing are missing."""
    import pyreadstat

    refuse_text(options)

    def read(**keywords: Any) -> Any:
        file.content.seek(0)
        if options.encoding and file.suffix != ".por":
            keywords["encoding"] = options.encoding
        return getattr(pyreadstat, LABELLED[file.suffix])(file.content, **keywords)

    header = read(metadataonly=True)[1].column_names
    used = options.renamed(header)
    frame, metadata = read(usecols=list(used), dates_as_pandas_datetime=True)
    formats, names = metadata.original_variable_types, options.names(header)
    declared = metadata.variable_value_labels or _from_catalog(file, formats, options)
    columns, value_labels, request = {}, {}, options.request(names)
    expressions = [*request.expressions, *filter(None, [request.subset])]
    for key, name in used.items():
        column = _tidy_column(frame[key], metadata.readstat_variable_types[key])
        labels = _labels(declared.get(key, {}), column)
        named = [code for code, label in labels.items() if label in options.na]
        column = column.mask(column.isin(named)) if named else column
        column = mask_missing_codes(column, options.na)
        if labels and name not in (*options.amounts, *options.codes):
            levels, is_factor = _levels(column, labels, name, options)
            if is_factor and not means_codes(name, levels, expressions):
                column = column.astype(pd.CategoricalDtype(list(levels), ordered=True))
                column = column.cat.rename_categories(list(levels.values()))
            value_labels[name] = levels
        columns[name] = column
    label_of = metadata.column_names_to_labels
    described = {name: label for key, name in used.items() if (label := cell_text(label_of[key]))}
    table = pd.DataFrame(columns).set_axis(frame.index + 1)
    return Dataset(table, names, _made_distinct(described), value_labels)


def _from_catalog(file: File, formats: Mapping[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Return SAS's value labels, which lie in a catalog of formats, apart from the data."""
    import pyreadstat

    if file.suffix not in (".sas7bdat", ".xpt"):
        return {}
    beside = (file.path.with_suffix(".sas7bcat"), file.path.with_name("formats.sas7bcat"))
    catalog = options.catalog or next((path for path in beside if path.is_file()), None)
    if catalog is None:
        return {}
    known = pyreadstat.read_sas7bcat(str(catalog), encoding=options.encoding)[1].value_labels
    # A format's name never ends in a digit; what follows it is a width.
    names = {key: (name or "").upper().rstrip("0123456789.") for key, name in formats.items()}
    return {key: known.get(name, {}) for key, name in names.items()}


def _tidy_column(column: "pd.Series[Any]", stored_as: str) -> "pd.Series[Any]":
    """Trim text, and give numbers the precision in which they were stored."""
    if stored_as == "string":
        texts = column.map({text: cell_text(text) for text in column.dropna().unique()})
        return texts.mask(texts == "")
    if column.dtype.kind not in "fO" or pd.api.types.infer_dtype(column) == "time":
        return column
    return whole_if_possible(column.astype("float32" if stored_as == "float" else float))


def _labels(declared: Mapping[Any, str], column: "pd.Series[Any]") -> dict[Any, str]:
    """Return the labels of the codes that occur."""
    by_code = {cell_text(c) if isinstance(c, str) else c: label for c, label in declared.items()}
    codes = column.dropna().unique().tolist()
    return {code: label for code in codes if (label := cell_text(by_code.get(code)))}


def _levels(
    column: "pd.Series[Any]", labels: Mapping[Any, str], name: str, options: ReadOptions
) -> tuple[dict[Any, str], bool]:
    """Return the labels in the order of their codes, and whether they are enough for a factor."""
    codes = sorted(column.dropna().unique().tolist())
    labelled = {code: labels[code] for code in codes if code in labels}
    if len(labelled) == len(codes) or column.dtype.kind not in "iuf":
        return _made_distinct({code: labels.get(code, code) for code in codes}), True
    if labelled and len(codes) > 2 and name not in options.groups:
        warn(
            f"{name!r} is read as numbers, since only some have labels: "
            f"{listing(f'{code} {label}' for code, label in labelled.items())}. Name any code "
            f"that means missing in --na; for a factor, write C({name})."
        )
    return _made_distinct(labelled), False


def _made_distinct(labels: Mapping[Any, str]) -> dict[Any, str]:
    """Add its key to each label that repeats."""
    counts = Counter(labels.values())
    return {key: text if counts[text] == 1 else f"{text} ({key})" for key, text in labels.items()}
