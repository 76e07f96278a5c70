"""Progress bars for long runs. They show on a terminal or in a notebook, and nowhere else."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 1.0


def with_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, showing a bar once they have taken more than a second."""
    if not (sys.stderr is not None and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        yield from items
        return
    from tqdm import tqdm

    with tqdm(items, description, total, leave=False, delay=_QUIET_SECONDS) as bar:
        yield from bar
