"""Spread calls of compiled loops over the cores that this process may use."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[Job], T], jobs: Sequence[Job]) -> list[T]:
    """The jobs' results, in order. The first runs alone, so that a kernel compiles on the caller's thread."""
    if len(jobs) < 3 or cores() == 1:
        return [work(job) for job in jobs]
    first = work(jobs[0])
    with ThreadPoolExecutor(cores()) as pool:
        return [first, *pool.map(work, jobs[1:])]


def spans(count: int, at_least: int) -> list[slice]:
    """`count` items cut into a few pieces a core, none smaller than `at_least`."""
    step = max(at_least, -(-count // (16 * cores())), 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
