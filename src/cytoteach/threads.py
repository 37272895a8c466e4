"""The one thread pool, and progress reporting."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy  # noqa: F401  (Its BLAS must be loaded before `_blas` looks for it.)
from threadpoolctl import ThreadpoolController

from cytoteach.errors import CytoteachError

Progress = Callable[[float], None]
"""Gets the share done, from 0 to 1, and cancels the work by raising."""

Spread = Callable[[Callable[[Any], Any], Sequence[Any], Progress], list[Any]]
"""Does what `in_parallel` does, on other machines."""

_WORKER = "cytoteach-worker"
_alone = ContextVar("alone", default=False)
_blas_lock, _blas_limit, _blas_callers = threading.Lock(), ExitStack(), 0
_blas = cache(ThreadpoolController)


def silent(share: float) -> None:
    """The progress callback that does nothing."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The callback for one stage, which takes the whole from `start` to `end`."""
    return lambda share: progress(start + share * (end - start))


def thread_count() -> int:
    """`CYTOTEACH_THREADS` if it is set, else the cores allotted to this process."""
    if wanted := os.environ.get("CYTOTEACH_THREADS"):
        if not wanted.isdecimal() or int(wanted) < 1:
            raise CytoteachError(f"CYTOTEACH_THREADS is {wanted!r}; set it to a whole number from 1.")
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def alone() -> Iterator[None]:
    """Keep `in_parallel` in this thread, where the caller has threads of its own."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would spin beside ours. Its limit is the process's, so the last caller lifts it."""
    global _blas_callers
    with _blas_lock:
        if not _blas_callers:
            _blas_limit.enter_context(_blas().limit(limits=1, user_api="blas"))
        _blas_callers += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_callers -= 1
            if not _blas_callers:
                _blas_limit.close()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix=_WORKER)


@one_blas_thread()
def in_parallel[Item, Outcome](
    work: Callable[[Item], Outcome], items: Sequence[Item], progress: Progress = silent
) -> list[Outcome]:
    """`work(item)` for each item, in order. Called from a worker, it runs in that worker."""
    threads = 1 if _alone.get() else thread_count()
    outcomes: list[Outcome] = []
    if min(threads, len(items)) < 2 or threading.current_thread().name.startswith(_WORKER):
        for item in items:
            outcomes.append(work(item))
            progress(len(outcomes) / len(items))
        return outcomes
    waiting: deque[Future[Outcome]] = deque(_pool(threads).submit(work, item) for item in items)
    try:
        while waiting:
            outcomes.append(waiting.popleft().result())
            progress(len(outcomes) / len(items))
    finally:
        for future in waiting:
            future.cancel()
    return outcomes
