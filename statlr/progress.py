"""Progress bars for long runs. They show on a terminal or in a notebook, and nowhere else."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 1.0


def is_watched() -> bool:
    return (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules


def bar_settings(description: str) -> dict[str, Any]:
    from tqdm import tqdm

    return {"desc": description, "leave": False, "delay": _QUIET_SECONDS, "tqdm_class": tqdm}


def with_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, showing a bar once they have taken more than a second."""
    if not is_watched():
        yield from items
        return
    settings = bar_settings(description)
    with settings.pop("tqdm_class")(items, total=total, **settings) as bar:
        yield from bar
