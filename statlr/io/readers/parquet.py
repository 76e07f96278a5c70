"""Parquet files, and folders of them."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from statlr.data.columns import nullable_integer
from statlr.data.frames import pandas_categoricals
from statlr.errors import DataError, listing
from statlr.io.readers.options import Dataset, File, ReadOptions
from statlr.io.readers.typed_columns import from_frame

PARQUET = (".parquet", ".parq", ".pq")
# Beside one of these, a folder also holds the files of rows that were since changed or deleted.
_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")


def from_parquet(file: File, options: ReadOptions) -> Dataset:
    import pyarrow.parquet

    stored = pyarrow.parquet.ParquetFile(file.content)
    header = _header([stored.schema_arrow], options)
    keys = list(options.renamed(header))
    table = stored.read(keys, use_pandas_metadata=True)
    frame = table.to_pandas(types_mapper=nullable_integer)
    for key in keys:
        if key not in frame.columns and key in frame.index.names:
            frame[key] = frame.index.get_level_values(key)
    frame, writer = frame.rename(columns=str)[keys], stored.metadata.created_by
    frame = _with_categoricals(frame, table.schema, writer)
    return from_frame(frame, options, header)


def _header(schemas: Sequence[Any], options: ReadOptions) -> list[str]:
    """Return the files' columns. What pandas saved as an index is one only if it is asked for."""
    names: dict[str, None] = {}
    for schema in schemas:
        index = _index_of(schema)
        spellings = zip(index, options.names(index), strict=True)
        asked = [key for key, name in spellings if name in options.wanted]
        names |= dict.fromkeys([*(key for key in schema.names if key not in index), *asked])
    return list(names)


def _index_of(schema: Any) -> list[str]:
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    # A range is not stored, but described.
    return [level["name"] if isinstance(level, dict) else level for level in levels]


def _with_categoricals(frame: pd.DataFrame, schema: Any, writer: str | None) -> pd.DataFrame:
    """Make the factors what they were before they were saved."""
    for key in set(frame.columns).intersection(schema.names):
        field = schema.field(key)
        is_categorical = hasattr(field.type, "ordered") and "ENUM" not in str(field.metadata)
        if is_categorical and str(writer).startswith("Polars"):
            # Polars lists categories as it met them.
            frame = frame.astype({key: object}).astype({key: "category"})
        elif key in pandas_categoricals(schema):
            # Parquet keeps only a categorical of text.
            frame = frame.astype({key: "category"})
    return frame


def from_folder(path: Path, options: ReadOptions) -> Dataset:
    try:
        import dask.dataframe
    except ImportError:
        raise DataError("A folder is read with Dask; install statlr's dask extra.") from None
    import pyarrow.dataset

    files = _data_files(path)
    whole = pyarrow.dataset.dataset(files, partitioning="hive", partition_base_dir=str(path))
    schemas = {fragment.path: fragment.physical_schema for fragment in whole.get_fragments()}
    first = next(iter(schemas.values()))
    in_folders = pyarrow.schema(field for field in whole.schema if field.name not in first.names)
    header = list(dict.fromkeys([*_header(list(schemas.values()), options), *in_folders.names]))
    keys = list(options.renamed(header))
    for name, schema in schemas.items():
        if lacking := set(keys) - {*schema.names, *in_folders.names}:
            raise DataError(f"{name} lacks {listing(sorted(lacking))}, which other files have.")
    frame = dask.dataframe.read_parquet(
        list(map(glob.escape, files)),
        columns=keys,
        index=None if set(keys).isdisjoint(_index_of(first)) else False,
        parquet_file_extension=None,
        categories=[],
        arrow_to_pandas={"types_mapper": nullable_integer},
        # Unless told their types, Dask reads the columns that name subfolders as categories.
        dataset={"partitioning": {"flavor": "hive", "schema": in_folders}} if in_folders else {},
    )
    writer = next(whole.get_fragments()).metadata.created_by
    frame = frame.map_partitions(_with_categoricals, first, writer)
    return from_frame(frame, options, header)


def _data_files(folder: Path) -> list[str]:
    """List a folder's Parquet files, without the hidden and unfinished ones that writers leave."""
    if any(next(folder.glob(log), None) for log in _LOGS):
        raise DataError(
            f"{folder} is a Delta, Hudi or Iceberg table, whose files include deleted rows. "
            "Export it as plain Parquet."
        )
    files = []
    for file in sorted(folder.rglob("*")):
        parents = file.parent.relative_to(folder).parts
        is_hidden = file.name[0] == "." or any(p[0] in "._" and "=" not in p for p in parents)
        if file.suffix.lower() in PARQUET and file.is_file() and not is_hidden:
            files.append(str(file))
    if not files:
        raise DataError(f"The folder {folder} holds no Parquet files.")
    return files
