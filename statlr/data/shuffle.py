"""Moving a Dask frame's rows, once, so that each group lies within one partition.

Dask's own shuffle would be repeated on every pass, and orders rows differently each time.
"""

import functools
import itertools
import os
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statlr.arrays import Array
from statlr.data.categories import concatenated
from statlr.data.partitions import Partitions, active_client, computed, part_of, task

# A task divides or joins at most this many pieces, so the graph does not grow as their square.
_MOST_PIECES = 32


class CodedRows(NamedTuple):
    """Rows of a data frame, and the code of each one's group."""

    frame: pd.DataFrame
    codes: Array

    def take(self, rows: Array) -> "CodedRows":
        return CodedRows(self.frame.iloc[rows], self.codes[rows])


def by_group(pieces: Partitions[CodedRows], groups: int) -> Partitions[CodedRows]:
    """Return the same rows in partitions of whole groups, each sorted by group."""
    return Partitions(_Shuffled(pieces, min(len(pieces.parts), groups)))


class _Shuffled(Sequence[Any]):
    """A task for each new partition. The rows are moved on first use, and kept while this lives."""

    def __init__(self, pieces: Partitions[CodedRows], count: int) -> None:
        self._pieces, self._count = pieces, count
        # By the client that holds them; a cluster can read neither local files nor another's memory.
        self._kept: dict[str | None, list[Any]] = {}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: Any) -> Any:
        client = active_client()
        if (key := client and client.id) not in self._kept:
            self._kept[key] = self._on_disk() if client is None else self._on_workers()
        return self._kept[key][at]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shuffled, (self._pieces, self._count)

    def _on_workers(self) -> list[Any]:
        """Workers spill what they cannot hold, and make again what a lost worker held."""
        import dask

        return list(dask.persist(*_Exchange(self._count, None).tasks(self._pieces)))

    def _on_disk(self) -> list[Any]:
        """Dask's local schedulers cannot spill, so the pieces wait in a private folder."""
        import dask

        folder = tempfile.mkdtemp(
            prefix="statlr-", dir=dask.config.get("temporary_directory", None)
        )
        remove = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        leaves = _Exchange(self._count, folder).tasks(self._pieces)
        try:
            return [task(_load, path) for path in computed(task(list, leaves), leaves)]
        except BaseException:
            remove()
            raise


@dataclass(frozen=True)
class _Exchange:
    """Sends a group to partition `code % count`. With a `folder`, tasks pass files, not rows."""

    count: int
    folder: str | None

    def tasks(self, pieces: Partitions[CodedRows]) -> list[Any]:
        whole = range(self.count)
        return self._gathered(pieces.tasks(functools.partial(self._divide, whole)), whole)

    def _gathered(self, divided: list[Any], targets: range) -> list[Any]:
        """Return the partitions in `targets`, given pieces that are divided among its shares."""
        result = []
        for number, share in enumerate(_shares(targets)):
            parts = [task(part_of, piece, number) for piece in divided]
            if len(share) == 1:
                result.append(task(self._finish, *parts))
                continue
            batches = (parts[at : at + _MOST_PIECES] for at in range(0, len(parts), _MOST_PIECES))
            relay = functools.partial(self._relay, share)
            result += self._gathered([task(relay, *batch) for batch in batches], share)
        return result

    def _divide(self, targets: range, rows: CodedRows) -> dict[int, Any]:
        starts = [share.start for share in _shares(targets)]
        share = np.searchsorted(starts, rows.codes % self.count, side="right") - 1
        chosen = (np.flatnonzero(share == number) for number in range(len(starts)))
        return {number: self._put(rows.take(at)) for number, at in enumerate(chosen) if len(at)}

    def _relay(self, targets: range, *parts: Any) -> dict[int, Any] | None:
        rows = self._join(parts)
        return None if rows is None else self._divide(targets, rows)

    def _finish(self, *parts: Any) -> Any:
        rows = self._join(parts)
        return None if rows is None else self._put(rows.take(np.argsort(rows.codes, kind="stable")))

    def _join(self, parts: Sequence[Any]) -> CodedRows | None:
        if not (present := [self._get(part) for part in parts if part is not None]):
            return None
        frames, codes = zip(*present, strict=True)
        return CodedRows(concatenated(frames), np.concatenate(codes))

    def _put(self, rows: CodedRows) -> CodedRows | Path:
        if self.folder is None:
            return rows
        handle, name = tempfile.mkstemp(dir=self.folder)
        with os.fdopen(handle, "wb") as file:
            pickle.dump(rows, file, pickle.HIGHEST_PROTOCOL)
        return Path(name)

    def _get(self, part: Any) -> Any:
        if self.folder is None:
            return part
        rows = _load(part)
        part.unlink()
        return rows


def _shares(targets: range) -> list[range]:
    count = min(len(targets), _MOST_PIECES)
    edges = (len(targets) * number // count for number in range(count + 1))
    return [targets[start:end] for start, end in itertools.pairwise(edges)]


def _load(path: Path | None) -> Any:
    return None if path is None else pickle.loads(path.read_bytes())
