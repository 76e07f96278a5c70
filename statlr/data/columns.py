"""Columns in one plain form, whatever type they were stored as."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from statlr.arrays import Array, renumbered
from statlr.data.categories import from_dictionary
from statlr.errors import DataError

Label: TypeAlias = str | int | float | bool
ColumnKind: TypeAlias = Literal["number", "boolean", "text", "category", "ordered", "other"]

# Squares of three-way products of such values still fit in a double.
LARGEST_VALUE = 1e50
_NUMBER_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_NARROW_FLOATS = (np.dtype(np.float16), np.dtype(np.float32))
# A double holds these powers exactly.
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or codes into `levels`. Where `missing` is set, the value means nothing."""

    values: Any
    kind: ColumnKind
    levels: tuple[Label, ...] = ()
    missing: Array | None = None
    # Set when some number may be infinite or too large, so that clean columns are not read twice.
    may_be_extreme: bool = False

    @property
    def is_coded(self) -> bool:
        return self.kind not in ("number", "other")

    def take(self, rows: Array | slice, out: Array | None = None) -> "Column":
        """Return some rows. If `out` is given, `rows` are positions and the values are put there."""
        missing = None if self.missing is None else _mask_or_none(self.missing[rows])
        values = self.values[rows] if out is None else self.values.take(rows, out=out, mode="wrap")
        return replace(self, values=values, missing=missing)

    def as_written(self, widened: bool = False) -> "Column":
        """Return narrow floats as the decimals that they stand for, to compare with a constant.

        In single precision 0.1 is 0.10000000149, which is above a threshold of 0.1. With `widened`,
        doubles may once have been singles, as those in a row of a frame with mixed types are.
        """
        if widened and self.kind == "number" and self.values.dtype == np.float64:
            single = self.values.astype(np.float32)
            values = np.where(single == self.values, _short_decimals(single), self.values)
            return replace(self, values=values)
        is_narrow = self.kind == "number" and self.values.dtype in _NARROW_FLOATS
        return replace(self, values=_short_decimals(self.values)) if is_narrow else self

    def to_series(self) -> "pd.Series[Any]":
        """Return the column as a formula's functions see it."""
        values = self.values
        if self.kind in ("category", "ordered"):
            levels = pd.Index(self.levels)
            values = pd.Categorical.from_codes(values, levels, ordered=self.kind == "ordered")
        elif self.kind == "text":
            values = np.array([*self.levels, None], dtype=object)[values]
        elif self.kind == "boolean" and self.missing is None:
            values = values.astype(bool)
        elif self.kind != "other":
            # Narrow types would overflow or round in arithmetic.
            whole = values.dtype.kind in "iu" and self.missing is None
            whole = whole and (values.dtype != np.uint64 or values.max(initial=0) < 2**63)
            values = values.astype(np.int64 if whole else np.float64)
            if self.missing is not None:
                values[self.missing] = np.nan
        return pd.Series(values, copy=False)

    def coded(self) -> "Column":
        """Return the column as codes into the distinct values that occur, in their order."""
        if self.is_coded:
            return self._without_unused()
        values = self.as_written().values
        if self.kind == "number" and values.dtype.kind in "iu" and self.missing is None:
            low, high = (int(values.min()), int(values.max())) if len(values) else (0, -1)
            if high - low < 4096 and high < 2**63:
                codes = values if low == 0 else np.subtract(values, low, dtype=np.int64)
                narrow = codes.astype(code_type(high - low + 1))
                return Column(narrow, "category", tuple(range(low, high + 1)))._without_unused()
            if high - low < len(values) and high < 2**63:
                # Identifiers that fill their range are quicker to count than to hash.
                occurring, codes = renumbered(np.subtract(values, low, dtype=np.int64))
                return _from_codes(codes, "category", (occurring + low).tolist())
        series = pd.Series(values, copy=False)
        if self.missing is not None:
            nullable = pd.Series(pd.array(values)) if values.dtype.kind in "iu" else series
            series = nullable.mask(self.missing)
        codes, distinct = pd.factorize(series, sort=True)
        labels = distinct.tolist() if self.kind == "number" else list(map(plain_label, distinct))
        return _from_codes(codes, "category", labels)

    def _without_unused(self) -> "Column":
        # The first rows usually show every level, which saves reading the rest.
        for codes in (self.values[: 64 * len(self.levels)], self.values):
            used = np.bincount(codes[codes >= 0], minlength=len(self.levels)) > 0
            if used.all():
                return self
        kept = [level for level, occurs in zip(self.levels, used, strict=True) if occurs]
        return replace(self, values=self.codes_in(kept), levels=tuple(kept))

    def codes_in(self, levels: Sequence[Label]) -> Array:
        """Return this coded column's positions in `levels`, or -1, matching by label."""
        if tuple(levels) == self.levels:
            return np.asarray(self.values)
        position = {level: code for code, level in enumerate(levels)}
        lookup = [*(position.get(level, -1) for level in self.levels), -1]
        for at, level in enumerate(self.levels):
            if lookup[at] < 0 and isinstance(level, float) and not level.is_integer():
                lookup[at] = position.get(_in_other_precision(level), -1)
        new_codes = np.array(lookup, dtype=code_type(len(levels)))
        return np.asarray(new_codes.take(self.values, mode="wrap"))


def _short_decimals(narrow: Array) -> Array:
    """Widen floats to the short decimals that round to them, or exactly where none does."""
    exact, digits = narrow.astype(np.float64), np.finfo(narrow.dtype).precision
    with np.errstate(all="ignore"):
        leading = np.nan_to_num(np.floor(np.log10(np.abs(exact)))).clip(-99, 99).astype(np.intp)
        scales = (
            _POWERS_OF_TEN.take(n - 1 - leading, mode="clip") for n in (digits, 2 * digits - 2)
        )
        short, longer = (np.rint(exact * scale) / scale for scale in scales)
        # A binary fraction such as 1/4096 was held exactly, and stays.
        return np.where((short.astype(narrow.dtype) == narrow) & (longer != exact), short, exact)


def _in_other_precision(level: float) -> float:
    """Return the decimal that a widened single stands for, or else the single nearest a double."""
    single = np.array([level], dtype=np.float32)
    return float((_short_decimals(single) if float(single[0]) == level else single)[0])


def code_type(levels: int) -> np.dtype[Any]:
    """Return the narrowest integer type that holds codes for this many levels, and -1."""
    return np.min_scalar_type(-max(levels, 1))


def joint_codes(coded: Sequence[tuple[Array, int]]) -> tuple[Array, int]:
    """Combine codes and level counts into one code for each cell; the first varies fastest."""
    (codes, cells), *others = coded
    for next_codes, levels in others:
        wide_enough = code_type(cells * levels + 1)
        codes = next_codes.astype(wide_enough) * wide_enough.type(cells) + codes
        cells *= levels
    return codes, cells


def plain_label(value: object) -> Label:
    """Return a value as a built-in type that can be compared, printed and stored."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    return value if isinstance(value, str | int | float) else str(value)


def read_column(series: "pd.Series[Any]", name: str) -> Column:
    """Convert a Series of any storage type."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return number_column(series.to_numpy().astype(dtype.newbyteorder("="), copy=False))
    if isinstance(dtype, pd.SparseDtype):
        return read_column(pd.Series(np.asarray(series)), name)
    if isinstance(dtype, pd.ArrowDtype):
        return read_column(from_arrow(series.array.__arrow_array__(), name), name)
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [plain_label(value) for value in dtype.categories.tolist()]
        codes = series.cat.codes.to_numpy()
        return _from_codes(codes, "ordered" if dtype.ordered else "category", levels)
    contents = pd.api.types.infer_dtype(series) if dtype == np.dtype(object) else ""
    if pd.api.types.is_bool_dtype(dtype) or contents == "boolean":
        truth = series.astype("boolean").to_numpy(dtype=np.int8, na_value=-1)
        return _from_codes(truth, "boolean", [False, True])
    is_integers = contents == "integer" and all(abs(n) < 2**63 for n in series.dropna())
    if dtype.kind in "iu" or is_integers:
        missing = series.isna().to_numpy()
        values = series.to_numpy(dtype=np.uint64 if dtype.kind == "u" else np.int64, na_value=0)
        return Column(values, "number", missing=_mask_or_none(missing))
    if dtype.kind == "f" or contents in _NUMBER_OBJECTS:
        precision = getattr(dtype, "numpy_dtype", np.float64)
        return number_column(series.to_numpy(dtype=precision, na_value=np.nan))
    is_time = contents.startswith(("date", "time")) or isinstance(dtype, pd.PeriodDtype)
    if is_time or dtype.kind in "mMc":
        return Column(series.array, "other", missing=_mask_or_none(series.isna().to_numpy()))
    return _text_column(series, name)


def from_arrow(array: Any, name: str) -> "pd.Series[Any]":
    """Return a chunked Arrow array as a Series of one of pandas's own types."""
    import pyarrow as pa
    import pyarrow.compute

    if pa.types.is_dictionary(array.type):
        return from_dictionary(array, name)
    if pa.types.is_run_end_encoded(array.type):
        return from_arrow(pyarrow.compute.run_end_decode(array), name)
    types: Any = dict.fromkeys([pa.string(), pa.large_string()], pd.StringDtype("pyarrow"))
    mapper = nullable_integer if array.null_count and pa.types.is_integer(array.type) else types.get
    series: pd.Series[Any] = array.to_pandas(types_mapper=mapper, date_as_object=False)
    return series


def nullable_integer(arrow_type: object) -> Any:
    """Return pandas's type for an Arrow integer. Floats, which nulls force, lose long identifiers."""
    name = str(arrow_type)
    if not name.startswith(("int", "uint")):
        return None
    return pd.UInt64Dtype() if name == "uint64" else pd.Int64Dtype()


def number_column(values: Array) -> Column:
    """Wrap an array of numbers, reading it once when nothing is missing or infinite."""
    if values.dtype.kind != "f":
        return Column(values, "number")
    with np.errstate(all="ignore"):
        if values.dtype.itemsize > 8:
            values = values.astype(np.float64)
        if float(np.dot(values, values)) < LARGEST_VALUE**2:
            return Column(values, "number")
    return Column(values, "number", missing=_mask_or_none(np.isnan(values)), may_be_extreme=True)


def _text_column(series: "pd.Series[Any]", name: str) -> Column:
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise DataError(
            f"Column {name!r} holds lists or other containers; give it one value in each row."
        ) from error
    labels = [str(value) for value in distinct.tolist()]
    unsorted = Column(codes, "text", tuple(labels))
    levels = sorted(set(labels))
    return _from_codes(unsorted.codes_in(levels), "text", levels)


def _from_codes(codes: Array, kind: ColumnKind, levels: Sequence[Label]) -> Column:
    codes = codes.astype(code_type(len(levels)), copy=False)
    return Column(codes, kind, tuple(levels), _mask_or_none(codes < 0))


def _mask_or_none(mask: Array) -> Array | None:
    return mask if mask.any() else None
