"""Columns in one plain form, whatever type they were stored as."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from statlr.arrays import Array, renumbered
from statlr.errors import DataError

Label: TypeAlias = str | int | float | bool
Kind: TypeAlias = Literal["number", "boolean", "text", "category", "ordered", "other"]

# Squares of three-way products of such values still fit in a double.
LARGEST_VALUE = 1e50
_NUMBER_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or codes into `levels`. Where `missing` is set, the value means nothing."""

    values: Any
    kind: Kind
    levels: tuple[Label, ...] = ()
    missing: Array | None = None
    # Set when some number may be infinite or too large, so that clean columns are not read twice.
    suspect: bool = False

    @property
    def is_coded(self) -> bool:
        return self.kind not in ("number", "other")

    def take(self, rows: Array | slice, values: Any = None) -> "Column":
        """Return some rows, whose `values` the caller may have taken already."""
        missing = None if self.missing is None else _mask_or_none(self.missing[rows])
        return replace(
            self, values=self.values[rows] if values is None else values, missing=missing
        )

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
            values = values.astype(np.int64 if whole else np.float64)
            if self.missing is not None:
                values[self.missing] = np.nan
        return pd.Series(values, copy=False)

    def coded(self) -> "Column":
        """Return the column as codes into the distinct values that occur, in their order."""
        if self.is_coded:
            return self._without_unused()
        values = self.values
        if self.kind == "number" and values.dtype.kind in "iu" and self.missing is None:
            low, high = (int(values.min()), int(values.max())) if len(values) else (0, -1)
            if high - low < 4096:
                codes = values if low == 0 else np.subtract(values, low, dtype=np.int64)
                narrow = codes.astype(code_type(high - low + 1))
                return Column(narrow, "category", tuple(range(low, high + 1)))._without_unused()
            if high - low < len(values) and high < 2**63:
                # Identifiers that fill their range are quicker to count than to hash.
                occurring, codes = renumbered(np.subtract(values, low, dtype=np.int64))
                return _from_codes(codes, "category", (occurring + low).tolist())
        series = pd.Series(values, copy=False)
        if self.missing is not None:
            series = (series.astype("Int64") if values.dtype.kind in "iu" else series).mask(
                self.missing
            )
        codes, distinct = pd.factorize(series, sort=True)
        labels = distinct.tolist()
        return _from_codes(
            codes, "category", labels if self.kind == "number" else list(map(plain_label, labels))
        )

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
        return np.asarray(
            np.array(lookup, dtype=code_type(len(levels))).take(self.values, mode="wrap")
        )


def code_type(levels: int) -> np.dtype[Any]:
    """Return the narrowest integer type that holds codes for this many levels, and -1."""
    return np.min_scalar_type(-max(levels, 1))


def joint_codes(coded: Sequence[tuple[Array, int]]) -> tuple[Array, int]:
    """Combine codes and level counts into one code for each cell; the first varies fastest."""
    (codes, cells), *others = coded
    for own, levels in others:
        wide_enough = code_type(cells * levels + 1)
        codes = own.astype(wide_enough) * wide_enough.type(cells) + codes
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
        return number_column(series.to_numpy())
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return read_column(pd.Series(series.array.__arrow_array__().to_pandas()), name)
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [plain_label(value) for value in dtype.categories.tolist()]
        codes = series.cat.codes.to_numpy()
        return _from_codes(codes, "ordered" if dtype.ordered else "category", levels)
    contents = pd.api.types.infer_dtype(series) if dtype == np.dtype(object) else ""
    if pd.api.types.is_bool_dtype(dtype) or contents == "boolean":
        truth = series.astype("boolean").to_numpy(dtype=np.int8, na_value=-1)
        return _from_codes(truth, "boolean", [False, True])
    if dtype.kind in "iu" or (contents == "integer" and _fit_in_64_bits(series)):
        missing = series.isna().to_numpy()
        values = series.to_numpy(dtype=np.int64, na_value=0)
        return Column(values, "number", missing=_mask_or_none(missing))
    if dtype.kind == "f" or contents in _NUMBER_OBJECTS or str(dtype).startswith("decimal"):
        return number_column(series.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.kind in "mMc" or contents.startswith(("date", "time")) or _is_period(dtype):
        return Column(series.array, "other", missing=_mask_or_none(series.isna().to_numpy()))
    return _text_column(series, name)


def number_column(values: Array) -> Column:
    """Wrap an array of numbers, reading it once when nothing is missing or infinite."""
    if values.dtype.kind != "f":
        return Column(values, "number")
    with np.errstate(all="ignore"):
        if float(np.dot(values, values)) < LARGEST_VALUE**2:
            return Column(values, "number")
    return Column(values, "number", missing=_mask_or_none(np.isnan(values)), suspect=True)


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


def _from_codes(codes: Array, kind: Kind, levels: Sequence[Label]) -> Column:
    codes = codes.astype(code_type(len(levels)), copy=False)
    return Column(codes, kind, tuple(levels), _mask_or_none(codes < 0))


def _mask_or_none(mask: Array) -> Array | None:
    return mask if mask.any() else None


def _fit_in_64_bits(series: "pd.Series[Any]") -> bool:
    return all(abs(value) < 2**63 for value in series.dropna())


def _is_period(dtype: object) -> bool:
    return isinstance(dtype, pd.PeriodDtype)
