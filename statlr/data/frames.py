"""`Frame` wraps any kind of data frame, and reads its columns into a `Table`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.columns import LARGEST_VALUE, Column, from_arrow, plain_label, read_column
from statlr.errors import DataError, StatlrError, checked_name, suggestion
from statlr.parallel import THREADED_ROWS, gather

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, and the caller's label for each row."""

    columns: Mapping[str, Column]
    index: "pd.Index[Any]"

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def take(self, rows: Array | slice) -> "Table":
        names, index = list(self.columns), self.index[rows]
        is_large = not isinstance(rows, slice) and len(index) * len(names) > THREADED_ROWS
        # A fit reads doubles in place, and so much sooner, if they are the rows of one array.
        doubles = [name for name in names if is_large and self[name].values.dtype == np.float64]
        outputs = dict(zip(doubles, np.empty((len(doubles), len(index))), strict=True))
        taken = gather(lambda c: self[c].take(rows, outputs.get(c)), names, threaded=is_large)
        return Table(dict(zip(names, taken, strict=True)), index)

    def select(self, names: Iterable[str]) -> "Table":
        return Table({name: self[name] for name in names}, self.index)

    def assign(self, columns: Mapping[str, Column]) -> "Table":
        return Table({**self.columns, **columns}, self.index)

    def row_label(self, flagged: Array) -> str:
        """Name the first flagged row, for a message."""
        return f"row {plain_label(self.index[int(np.argmax(flagged))])!r}"

    def check_finite(self, values: Array, name: str) -> None:
        """Refuse values that are infinite, undefined or too large to square."""
        bad = ~(np.abs(values, dtype=np.float64) <= LARGEST_VALUE)
        if bad.any():
            raise DataError(
                f"{name!r} is {values[np.argmax(bad)]:g} in {self.row_label(bad)} "
                f"({bad.sum():,} in all). Values must be finite and at most {LARGEST_VALUE:g} in "
                "size: correct those rows, set them to NaN to drop them, or change the transform."
            )

    def numbers(self, name: str, role: str) -> Array:
        """Return a column that a keyword names, as floats."""
        if self[name].kind not in ("number", "boolean"):
            raise DataError(f"The {role} column {name!r} must hold numbers.")
        values = np.asarray(self[name].values, dtype=np.float64)
        self.check_finite(values, name)
        return values


class Frame:
    """A caller's pandas, Polars or Arrow frame, dict of arrays or row, read a column at a time."""

    def __init__(self, data: Any, *, snapshot: bool = False) -> None:
        """With `snapshot`, later changes to `data` do not show here."""
        self.native: Any
        self.is_partitioned = is_partitioned(data)
        if isinstance(data, Mapping):
            self.native = _from_mapping(data)
        elif isinstance(data, pd.Series):
            self.native = _from_row(data)
        elif self.is_partitioned:
            self.native = data.copy()
        elif isinstance(data, pd.DataFrame):
            self.native = data.copy(deep=not _COPIES_ON_WRITE) if snapshot else data
        else:
            self.native = _narwhals_frame(data).clone().to_native()
        if self.is_partitioned or isinstance(self.native, pd.DataFrame):
            self._keys = self.native.columns.tolist()
        else:
            self._keys = _narwhals_frame(self.native).columns
        self.names = tuple(map(str, self._keys))

    @property
    def index(self) -> "pd.Index[Any]":
        if self.is_partitioned:
            raise needs_all_rows("This")
        if isinstance(self.native, pd.DataFrame):
            return self.native.index
        return pd.RangeIndex(len(self.native))

    def rows(self, positions: Array) -> Any:
        """Return some rows, as a frame of the caller's own type."""
        if isinstance(self.native, pd.DataFrame):
            return self.native.iloc[positions]
        return _narwhals_frame(self.native)[positions].to_native()

    def to_pandas(self) -> pd.DataFrame:
        if isinstance(self.native, pd.DataFrame):
            return self.native
        return pd.DataFrame({key: self._series(key) for key in self._keys})

    def keys_of(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the frame's own key for each name, which must be that of exactly one column."""
        wanted = list(dict.fromkeys(map(checked_name, names)))
        keys = dict(zip(self.names, self._keys, strict=True))
        for name in wanted:
            if name not in keys:
                raise DataError(f"The data have no column {name!r}.{suggestion(name, keys)}")
            if len(keys) < len(self.names) and self.names.count(name) > 1:
                raise DataError(f"The data have several columns named {name!r}; rename them.")
        return {name: keys[name] for name in wanted}

    def read(self, names: Iterable[str]) -> Table:
        """Return the named columns."""
        keys, index = self.keys_of(names), self.index
        pairs = [(self._series(key), name) for name, key in keys.items()]
        threaded = len(index) > THREADED_ROWS
        columns = gather(lambda pair: read_column(*pair), pairs, threaded=threaded)
        return Table(dict(zip(keys, columns, strict=True)), index)

    def _series(self, key: Any) -> "pd.Series[Any]":
        if isinstance(self.native, pd.DataFrame):
            return self.native[key]  # type: ignore[no-any-return]
        import narwhals

        source = _narwhals_frame(self.native).get_column(key)
        if source.implementation.is_pyarrow():
            return _arrow_column(self.native, key)
        if source.dtype == narwhals.Int128:
            return pd.Series(source.to_list(), dtype=object)
        if source.dtype.is_integer() and source.null_count():
            # Floats, which nulls would force, cannot hold long identifiers.
            values, missing = source.fill_null(0).to_numpy(), source.is_null().to_numpy()
            return pd.Series(pd.arrays.IntegerArray(values, missing))
        series: pd.Series[Any] = source.to_pandas()
        if source.dtype == narwhals.Categorical and source.implementation.is_polars():
            # Polars lists categories as it met them, which would let row order pick the reference.
            return series.cat.reorder_categories(sorted(series.cat.categories))
        return series


def is_partitioned(data: Any) -> bool:
    """Return whether the data are a Dask frame, without importing Dask."""
    return type(data).__module__.startswith("dask") and type(data).__name__ == "DataFrame"


def needs_all_rows(purpose: str) -> StatlrError:
    return StatlrError(
        f"{purpose} needs all rows in one place, and a Dask frame's are never gathered. "
        "Fit a sample in memory for it: data.sample(frac=...).compute()."
    )


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        return pd.DataFrame(dict(data), copy=True)
    except ValueError as error:
        if all(np.ndim(value) == 0 for value in data.values()):
            return pd.DataFrame([data])
        raise DataError(f"The dict's values must be columns of one length: {error}") from error


def _from_row(row: "pd.Series[Any]") -> pd.DataFrame:
    if not any(isinstance(key, str) for key in row.index):
        raise DataError(
            "A Series stands for one row, so its index must name the columns. "
            "If it is a column, pass its to_frame()."
        )
    # Whichever mark a missing value has, it says nothing of its column's type.
    cells = [np.nan if absent else cell for cell, absent in zip(row.array, row.isna(), strict=True)]
    return pd.DataFrame([cells], pd.Index([0 if row.name is None else row.name]), row.index)


def _arrow_column(table: Any, name: str) -> "pd.Series[Any]":
    """Read a dictionary as a factor if it is ordered or was one in pandas, else as its values.

    Any other dictionary lists its values as it met them, which would let row order pick the
    reference.
    """
    array = table.column(name)
    is_unordered = hasattr(array.type, "ordered") and not array.type.ordered
    if is_unordered and name not in pandas_categoricals(table.schema):
        array = array.cast(array.type.value_type)
    return from_arrow(array, name)


def pandas_categoricals(schema: Any) -> set[str]:
    """Return the fields of an Arrow schema that were categorical in pandas."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    return {column["field_name"] for column in columns if column["pandas_type"] == "categorical"}


def _narwhals_frame(data: Any) -> Any:
    import narwhals

    try:
        return narwhals.from_native(data, eager_only=True)
    except TypeError as error:
        advice = " Call its collect() first." if hasattr(data, "collect") else ""
        raise DataError(
            "The data must be a pandas, Polars or Dask DataFrame, an Arrow table or a dict of arrays, "
            f"not {type(data).__name__}.{advice}"
        ) from error
