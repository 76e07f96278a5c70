"""Formats that hold their columns' types: Parquet and Stata."""

from pathlib import Path
from typing import Any

import pandas as pd

from statlr.errors import DataError, listing
from statlr.readers.cells import without_codes
from statlr.readers.options import Reading

PARQUET = (".parquet", ".parq", ".pq")


def from_parquet(path: Path, how: Reading) -> Any:
    return masked(_from_folder(path, how) if path.is_dir() else pd.read_parquet(path), how)


def masked(frame: Any, how: Reading) -> Any:
    """Apply the caller's codes for missing values."""
    _refuse_text(how)
    for name in filter(how.uses, frame.columns if how.na else ()):
        frame[name] = without_codes(frame[name], how.na)
    return frame


def _refuse_text(how: Reading) -> None:
    if how.text:
        raise DataError(
            "These data hold their own types, so --text has no use. For a factor, write C()."
        )


def _from_folder(path: Path, how: Reading) -> Any:
    try:
        import dask.dataframe
    except ImportError:
        raise DataError("A folder is read with Dask; install statlr's dask extra.") from None
    import pyarrow.dataset

    files = [
        own for own in sorted(path.rglob("*")) if own.suffix.lower() in PARQUET and own.is_file()
    ]
    if not files:
        raise DataError(f"The folder {path} holds no Parquet files.")
    whole = pyarrow.dataset.dataset(list(map(str, files)), partitioning="hive")
    stored = {own.path: _columns_of(own.physical_schema) for own in whole.get_fragments()}
    used = set(filter(how.uses, set().union(*stored.values())))
    for file, names in stored.items():
        if lacking := used - names:
            raise DataError(f"{file} lacks {listing(sorted(lacking))}, which other files have.")
    # Unless told their types, Dask reads the columns that name subfolders as categories.
    in_files = next(whole.get_fragments()).physical_schema.names
    in_folders = pyarrow.schema(field for field in whole.schema if field.name not in in_files)
    return dask.dataframe.read_parquet(
        path,
        parquet_file_extension=tuple({file.suffix for file in files}),
        dataset={"partitioning": {"flavor": "hive", "schema": in_folders}} if in_folders else {},
    )


def _columns_of(schema: Any) -> set[str]:
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return {name for name in schema.names if name not in index}


def from_stata(path: Path, how: Reading) -> pd.DataFrame:
    _refuse_text(how)
    frame = pd.read_stata(path, convert_categoricals=False)
    # Only the columns in use get their labels, since pandas refuses one that repeats a label.
    for name, column in pd.read_stata(path, columns=list(filter(how.uses, frame)) or None).items():
        column = column.where(without_codes(frame[name], how.na).notna())
        # Numbers of which only some have labels, such as 99 for "refused", are not a factor.
        if isinstance(column.dtype, pd.CategoricalDtype) and not all(
            isinstance(own, str) for own in column.cat.categories
        ):
            column = column.astype(object)
        elif pd.api.types.is_string_dtype(column):
            column = column.mask(column == "")
        frame[name] = without_codes(column, how.na)
    return frame
