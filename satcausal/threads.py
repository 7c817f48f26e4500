"""Spread calls of compiled loops over the cores that this process may use."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

Job = TypeVar("Job")
T = TypeVar("T")
CGROUP = Path("/sys/fs/cgroup")


def cores() -> int:
    """How many this process may use. joblib counts alike, but importing it would slow every command."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, _quota() or allowed)


@cache
def _quota() -> int | None:
    """A container's limit, from version 2 or version 1 of Linux's control groups."""
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):  # no such files, or "max" for no limit
            quota, period = (int(word) for name in names for word in (CGROUP / name).read_text().split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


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
