"""Spread calls of compiled loops over the cores that this process may use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, Literal, TypeVar

Job = TypeVar("Job")
T = TypeVar("T")
PIECES_PER_CORE = 16  # so that no core idles for long when pieces take unequal times


@cache
def cores() -> int:
    """The number of cores that this process may use, within any container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _pools(library: str) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=library)


def one_thread(library: Literal["blas", "openmp"]) -> AbstractContextManager[object]:
    """Keep a numerical library, which must be loaded already, to one thread.

    Small fits gain little from its threads. On a busy machine these wait for each other, and the fits take
    up to ten times as long.
    """
    limited: AbstractContextManager[object] = _pools(library).limit(limits=1)
    return limited


def on_all_cores(work: Callable[[Job], T], jobs: Sequence[Job], *, warm: bool = True) -> list[T]:
    """The jobs' results, in order. With `warm`, the first runs alone and compiles on the caller's thread."""
    if len(jobs) < 2 + warm or cores() == 1:
        return [work(job) for job in jobs]
    first = [work(job) for job in jobs[:warm]]
    with ThreadPoolExecutor(cores()) as pool:
        return [*first, *pool.map(work, jobs[warm:])]


def spans(count: int, at_least: int) -> list[slice]:
    """Cut `count` items into slices for `on_all_cores`. Only the last may be shorter than `at_least`."""
    step = max(at_least, -(-count // (PIECES_PER_CORE * cores())) if count > at_least else 0, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
