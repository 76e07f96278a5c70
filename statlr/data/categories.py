"""Joining categoricals that are stored in chunks, each with its own list of categories."""

import graphlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from statlr.errors import DataError, listing


def _common_type(dtypes: Sequence[pd.CategoricalDtype], name: str) -> pd.CategoricalDtype:
    """Unite the chunks' categories: in the one order that all agree on, or else sorted."""
    orders = list(dict.fromkeys(tuple(dtype.categories.tolist()) for dtype in dtypes))
    ordered = any(dtype.ordered for dtype in dtypes)
    levels = _implied_order(orders)
    if levels is None:
        levels = sorted(set().union(*orders), key=lambda level: (isinstance(level, str), level))
        if ordered and _implied_order([*orders, levels]) is None:
            raise DataError(
                f"The parts of {name!r} do not agree on one order of {listing(levels)}. "
                "Give them all the same categories."
            )
    return pd.CategoricalDtype(levels, ordered)


def _implied_order(orders: Sequence[Sequence[Any]]) -> list[Any] | None:
    """Return the order of which each of these is a part, if there is exactly one."""
    graph = graphlib.TopologicalSorter({level: () for order in orders for level in order})
    steps = {step for order in orders for step in itertools.pairwise(order)}
    for earlier, later in steps:
        graph.add(later, earlier)
    try:
        levels = list(graph.static_order())
    except graphlib.CycleError:
        return None
    return levels if steps.issuperset(itertools.pairwise(levels)) else None


def concatenated(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack frames. By itself, pandas forgets that a column is categorical if the lists differ."""
    frames = [frame.copy(deep=False) for frame in frames]
    for key in frames[0].columns:
        if any(isinstance(frame[key].dtype, pd.CategoricalDtype) for frame in frames):
            parts = [pd.Categorical(frame[key]) for frame in frames]
            dtype = _common_type([part.dtype for part in parts], str(key))
            for frame, part in zip(frames, parts, strict=True):
                frame[key] = part.set_categories(dtype.categories, ordered=dtype.ordered)
    return pd.concat(frames)


def from_dictionary(array: Any, name: str) -> "pd.Series[Any]":
    """Return a chunked Arrow dictionary, whose entries may repeat or be null, as a categorical."""
    chunks = []
    for chunk in array.chunks or [array.combine_chunks()]:
        entries, levels = pd.factorize(chunk.dictionary.to_pandas(integer_object_nulls=True))
        positions = chunk.indices.cast("int64").fill_null(-1).to_numpy()
        codes = np.append(entries, -1)[positions]
        values = pd.Categorical.from_codes(codes, levels, ordered=array.type.ordered)
        chunks.append(pd.DataFrame({name: values}))
    return concatenated(chunks)[name].reset_index(drop=True)
