"""Threads over row blocks, with sums taken in an order that the number of threads cannot change."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar, cast

import threadpoolctl

T = TypeVar("T")
R = TypeVar("R")

_MOST_TASKS = 32
_LARGE_FACTORISATION = 1500
# Below this many rows, handing a column to another thread costs more than it saves.
THREADED_ROWS = 20_000

_worker = threading.local()


def thread_count() -> int:
    """Return `STATLR_NUM_THREADS`, else `OMP_NUM_THREADS`, else the cores this process may use."""
    for variable in ("STATLR_NUM_THREADS", "OMP_NUM_THREADS"):
        if (setting := os.environ.get(variable, "")).isdigit():
            return max(int(setting), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process because a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(threads, "statlr", lambda: setattr(_worker, "active", True))


@functools.cache
def _controller(scipy_is_loaded: bool) -> threadpoolctl.ThreadpoolController:
    # SciPy brings a second BLAS, which a controller made earlier would not know.
    return threadpoolctl.ThreadpoolController()


class _BlasLimit:
    """Holds BLAS to one thread while any caller, on any thread, needs that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(
                    _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")
                )
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


single_threaded_blas = _BlasLimit()


def blas_for(coefficients: int) -> AbstractContextManager[None]:
    """Leave BLAS its own threads only where factoring the information is worth them."""
    return nullcontext() if coefficients > _LARGE_FACTORISATION else single_threaded_blas()


@contextmanager
def on_this_thread() -> Iterator[None]:
    """Use no pool and one BLAS thread, for a task that something else already runs in parallel."""
    before, _worker.active = getattr(_worker, "active", False), True
    try:
        with single_threaded_blas():
            yield
    finally:
        _worker.active = before


def each(function: Callable[[T], R], items: Sequence[T], *, threaded: bool = True) -> Iterator[R]:
    """Yield `function(item)` in order, from the pool unless this already is one of its threads."""
    if len(items) < 2 or not threaded or getattr(_worker, "active", False):
        yield from map(function, items)
        return
    threads = thread_count()
    with single_threaded_blas():
        yield from (_pool(threads, os.getpid()).map if threads > 1 else map)(function, items)


def add(left: T, right: T) -> T:
    """Add two results: numbers and arrays by value, tuples and dicts by part, lists end to end."""
    if left is None or right is None:
        return right if left is None else left
    first, second = cast(Any, left), cast(Any, right)
    if isinstance(first, tuple):
        parts = [add(a, b) for a, b in zip(first, second, strict=True)]
        return cast(T, getattr(type(first), "_make", tuple)(parts))
    if isinstance(first, dict):
        return cast(T, {key: add(first.get(key), second.get(key)) for key in first | second})
    return cast(T, first + second)


def add_all(results: Iterable[T]) -> T:
    """Add results from first to last."""
    return functools.reduce(add, results)


def sum_over_blocks(function: Callable[[slice], R], rows: int, block_rows: int) -> R:
    """Add `function(block)` over equal blocks of at most `block_rows` rows."""
    if rows <= block_rows:
        return function(slice(0, rows))
    blocks = -(-rows // block_rows)
    tasks = min(blocks + blocks % 2, _MOST_TASKS)
    per_task = -(-blocks // tasks)
    edges = [rows * i // (tasks * per_task) for i in range(tasks * per_task + 1)]

    def run(task: int) -> R:
        own = range(task * per_task, (task + 1) * per_task)
        return add_all(function(slice(edges[i], edges[i + 1])) for i in own)

    return add_all(each(run, range(tasks)))
