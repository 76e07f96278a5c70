"""A Dask frame as a source whose pieces are its partitions. Dask does all the scheduling."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.frames import Frame, needs_all_rows
from statlr.data.sources import KeyedRows, Source
from statlr.parallel import add_all, on_this_thread
from statlr.progress import bar_settings, is_watched, with_progress

T = TypeVar("T")
R = TypeVar("R")

_FAN_IN, _MOST_BUCKETS = 8, 16


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return a Dask task that calls `function`."""
    import dask

    return dask.delayed(function, pure=False)(*arguments)


@dataclass(frozen=True, eq=False)
class Partitions(Source[T]):
    """Pieces that are read afresh on every pass, so that memory holds only those in use."""

    parts: Sequence[Any]
    # Applied in order to each part. A piece that becomes None is empty, and is passed over.
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, function: Callable[[T], R]) -> "Partitions[R]":
        return Partitions(self.parts, (*self.steps, function))

    def tasks(self, function: Callable[[T], Any]) -> list[Any]:
        """Return for each partition a Dask task that applies `function` to its piece."""
        import dask

        # Wrapped once, so that a function with large arrays is sent once.
        shared = dask.delayed(_Pipeline((*self.steps, function)), traverse=False, pure=False)
        return [task(_Pipeline.run, shared, part) for part in self.parts]

    def total(self, function: Callable[[T], R]) -> R:
        leaves = self.tasks(function)
        return cast(R, computed(tree_sum(leaves), leaves))

    def total_by_key(self, keyed: Callable[[T], KeyedRows], function: Callable[[Array], R]) -> R:
        count = min(len(self.parts), _MOST_BUCKETS)
        dealt = self.tasks(lambda piece: _into_buckets(keyed(piece), count))
        buckets = ([task(part_of, tables, number) for tables in dealt] for number in range(count))
        leaves = [task(functools.partial(_sum_by_key, function), *bucket) for bucket in buckets]
        return cast(R, computed(tree_sum(leaves), leaves))

    def whole(self, purpose: str = "This") -> T:
        raise needs_all_rows(purpose)

    def beside(self, other: Source[R], purpose: str) -> Source[tuple[T, R]]:
        if not (isinstance(other, Partitions) and len(other.parts) == len(self.parts)):
            raise needs_all_rows(purpose)
        # Adding lists joins them, and passes over an empty piece.
        pairs = zip(self.tasks(lambda one: [one]), other.tasks(lambda one: [one]), strict=True)
        return Partitions([task(add_all, pair) for pair in pairs], (tuple,))


@dataclass(frozen=True, eq=False)
class _Pipeline:
    """Functions that are applied in turn, in an object that Dask does not look inside."""

    steps: tuple[Callable[[Any], Any], ...]

    def run(self, piece: Any) -> Any:
        with on_this_thread():
            for function in self.steps:
                piece = None if piece is None else function(piece)
        return piece


def tree_sum(tasks: Sequence[Any]) -> Any:
    """Add results on the workers, in an order that does not depend on which finishes first."""
    while len(tasks) > 1:
        tasks = [task(add_all, tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
    return tasks[0]


def active_client() -> Any:
    """Return the cluster's client, or None if Dask would compute locally."""
    import dask

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if hasattr(client, "submit") else None


def computed(root: Any, leaves: Sequence[Any], *, keep: bool = False) -> Any:
    """Compute on the active client or else locally, showing progress over `leaves`.

    With `keep`, the result stays where it was computed, and a task for it is returned.
    """
    finish = root.persist if keep else root.compute
    if not is_watched() or len(leaves) < 2:
        return finish()
    if (client := active_client()) is None:
        from tqdm.dask import TqdmCallback

        with TqdmCallback(**bar_settings("Reading partitions")):
            return finish()
    import dask
    from distributed import as_completed, futures_of

    # A mark shows that its task is done, without keeping the result.
    root, *marks = dask.persist(root, *(task(lambda _: None, leaf) for leaf in leaves))
    finished = as_completed(futures_of(marks), loop=client.loop)
    list(with_progress(finished, "Reading partitions", len(marks)))
    return root if keep else root.compute()


def _into_buckets(batches: KeyedRows, count: int) -> dict[int, pd.DataFrame]:
    """Divide rows among `count` buckets, so that rows with one key share a bucket."""
    table = pd.concat([pd.DataFrame(rows, keys) for keys, rows in batches])
    # The same whole number may be a float in one partition and an integer in another.
    keys = table.index.to_frame(index=False).apply(
        lambda key: key.astype(float if key.dtype.kind in "iufb" else str)
    )
    bucket = pd.util.hash_pandas_object(keys, index=False).to_numpy() % count
    return {number: table[bucket == number] for number in np.unique(bucket).tolist()}


def part_of(divided: dict[int, T] | None, number: int) -> T | None:
    """Return one part of a piece that was divided, if there is such a piece and part."""
    return (divided or {}).get(number)


def _sum_by_key(function: Callable[[Array], R], *tables: pd.DataFrame | None) -> R | None:
    if not (present := [table for table in tables if table is not None]):
        return None
    together = pd.concat(present)
    by_key = together.groupby(level=list(range(together.index.nlevels)), sort=False)
    return function(by_key.sum().to_numpy())


def frames_of(frame: Frame, columns: Iterable[str]) -> Partitions[Frame]:
    """Return a Dask frame's partitions, reading these columns only."""
    wanted = set(frame.keys_of(columns).values())
    # In any order but the frame's own, each partition would be copied.
    in_order = [key for key in frame.native.columns if key in wanted]
    return Partitions(frame.native[in_order].to_delayed(), (Frame,))
