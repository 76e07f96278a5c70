"""Threads over row blocks, with sums taken in an order that the number of threads cannot change."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, Generic, TypeVar, cast

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

T = TypeVar("T")
R = TypeVar("R")

_LARGE_FACTORISATION = 1500
# Below this many rows, handing a column to another thread costs more than it saves.
THREADED_ROWS = 20_000
CACHED_ROWS = 50_000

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
    """Leave BLAS its own threads only where factoring the information is worth them.

    Once woken they spin for a tenth of a second, and take the cores from whatever runs next.
    """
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


@functools.cache
def reuse_freed_memory() -> None:
    """Stop glibc from handing each pass's temporaries back to the system, to be faulted in again.

    It keeps twice the largest block that was ever freed, up to this size. The block is never
    touched, so it costs nothing. Quadrature then takes half the time.
    """
    np.empty(2**25 - 2**16, dtype=np.int8)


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


class _OrderedSum(Generic[R]):
    """Adds `function(0) + function(1) + ...`, whichever threads call `work` and however fast."""

    def __init__(self, function: Callable[[int], R], count: int) -> None:
        self._function, self._unclaimed = function, iter(range(count))
        self._lock = threading.Lock()
        self._waiting: dict[int, R] = {}
        self._errors: dict[int, Exception] = {}
        self._added, self._total = 0, cast(R, None)

    def work(self) -> None:
        while (task := self._claim()) is not None:
            try:
                self._add(task, self._function(task))
            except Exception as error:
                self._errors[task] = error
                self.stop()

    def stop(self) -> None:
        self._unclaimed = iter(())

    def _claim(self) -> int | None:
        with self._lock:
            return next(self._unclaimed, None)

    def _add(self, task: int, result: R) -> None:
        with self._lock:
            self._waiting[task] = result
            while self._added in self._waiting:
                self._total = add(self._total, self._waiting.pop(self._added))
                self._added += 1

    def result(self) -> R:
        if self._errors:
            raise self._errors[min(self._errors)]
        return self._total


def sum_over(function: Callable[[int], R], count: int) -> R:
    """Add `function(task)` over `range(count)`. Threads take tasks without waking the caller."""
    if count < 2 or getattr(_worker, "active", False):
        return add_all(map(function, range(count)))
    job, threads = _OrderedSum(function, count), thread_count()
    with single_threaded_blas():
        if threads == 1:
            return add_all(map(function, range(count)))
        try:
            pool = _pool(threads, os.getpid())
            for worker in [pool.submit(job.work) for _ in range(min(threads, count))]:
                worker.result()
        finally:
            job.stop()
    return job.result()


def gather(function: Callable[[T], R], items: Sequence[T], *, threaded: bool = True) -> list[R]:
    """Return `function(item)` for each item. For short jobs this is quicker than `each`."""
    if not threaded or not items:
        return list(map(function, items))
    results: list[Any] = [None] * len(items)
    sum_over(lambda at: results.__setitem__(at, function(items[at])), len(items))
    return results


def by_blocks(function: Callable[[slice], Any], *shape: int) -> NDArray[np.float64]:
    """Fill an array whose last axis is rows. In blocks, the temporaries stay in the cache."""
    result = np.empty(shape)
    sum_over_blocks(lambda at: np.copyto(result[..., at], function(at)), shape[-1], CACHED_ROWS)
    return result


def sum_over_blocks(function: Callable[[slice], R], rows: int, block_rows: int) -> R:
    """Add `function(block)` over equal blocks of at most `block_rows` rows."""
    if rows <= block_rows:
        return function(slice(0, rows))
    blocks = -(-rows // block_rows)
    blocks += blocks % 2
    return sum_over(
        lambda at: function(slice(rows * at // blocks, rows * (at + 1) // blocks)), blocks
    )
