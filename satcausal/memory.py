"""How much more memory this process may use. psutil alone sees the host's, not a container's or a job's."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from satcausal.errors import InputError, OutOfMemory

USABLE_SHARE = 0.8  # the rest is for Python's own objects and for other programs
MEGABYTE = 1 << 20
TRIFLE = 10 * MEGABYTE  # a smaller job is not checked, as it takes hardly longer than the check
REMEDY = "Use fewer rows or columns, or allow the process more memory."
LIBRARIES = 750 * MEGABYTE  # of address space. With less, OpenBLAS may hang while it is imported.
# pandas' parser, ReadStat, Arrow, the loader of libraries and threads say so only in their errors' text.
_FAILED_ALLOCATION = re.compile(
    "out of memory|allocate memory|bad_alloc|failed to map segment|can't start new thread", re.IGNORECASE
)


class _GroupFiles(NamedTuple):
    tree: str
    limit: str
    usage: str
    prefix: str  # of the entries of memory.stat that include the groups below


_VERSION_1 = _GroupFiles("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_VERSION_2 = _GroupFiles("", "memory.max", "memory.current", "")


def memory_limit() -> int:
    """Return the bytes that one more large array may take."""
    free = [
        psutil.virtual_memory().available,
        address_space() - psutil.Process().memory_info().vms,
        *free_in_control_groups(Path("/")),
        *(limit - _used_by_job() for limit in _slurm_limits()),
    ]
    return int(USABLE_SHARE * max(min(free), 0))


def is_free(needed: float) -> bool:
    return needed <= TRIFLE or needed <= memory_limit()


def require_memory(needed: float, job: str) -> None:
    """Refuse a job before it starts. Past a limit, a library may abort, and a batch system kills."""
    if not is_free(needed):
        raise OutOfMemory(
            f"There is too little memory for {job}: it needs about {needed / MEGABYTE:,.0f} MB, and "
            f"{memory_limit() / MEGABYTE:,.0f} MB are free for it. {REMEDY}"
        )


def is_out_of_memory(error: Exception) -> bool:
    return not isinstance(error, InputError) and (
        isinstance(error, MemoryError) or bool(_FAILED_ALLOCATION.search(str(error)))
    )


@contextmanager
def within_memory(job: str) -> Iterator[None]:
    """Turn a failed allocation in the block into `OutOfMemory`, with a message that names the job."""
    if (allowed := address_space()) < LIBRARIES:
        raise OutOfMemory(
            f"There is too little memory: the numerical libraries alone need {LIBRARIES // MEGABYTE} MB of "
            f"address space, and the limit is {allowed // MEGABYTE:.0f} MB. Raise it, as with ulimit -v."
        )
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise OutOfMemory(f"There is too little memory for {job}. {REMEDY}") from None
        raise


def free_in_control_groups(root: Path) -> Iterator[int]:
    """Yield the free bytes of this process's Linux control group, and of each group above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text("utf-8").splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in memberships):
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 2 has one tree, which names no controller. A container sees its own group as the top.
        version = _VERSION_1 if controllers else _VERSION_2
        own = PurePosixPath(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / version.tree / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # no such group is mounted, or its limit is "max"
                yield int((folder / version.limit).read_text("utf-8")) - _used_by_group(folder, version)


def _used_by_group(folder: Path, version: _GroupFiles) -> int:
    """Count the bytes in use, less cached files, which the kernel drops to make room."""
    try:
        counts = dict(map(str.split, (folder / "memory.stat").read_text("utf-8").splitlines()))
        cached = sum(int(counts.get(f"{version.prefix}{age}_file", 0)) for age in ("active", "inactive"))
        return int((folder / version.usage).read_text("utf-8")) - cached
    except OSError:  # some sandboxes show a limit alone
        return int(psutil.Process().memory_info().rss)


def _used_by_job() -> int:
    """The resident size of all that a batch script has started, which shares its session."""
    session, total = os.getsid(0), 0
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):  # it has ended meanwhile
            total += psutil.Process(pid).memory_info().rss if os.getsid(pid) == session else 0
    return total


def _slurm_limits() -> Iterator[int]:
    """Yield Slurm's limits, which it may enforce with no control group. Zero means the whole node."""
    per_node, per_cpu, cpus = (
        int(text) if (text := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return (megabytes * MEGABYTE for megabytes in (per_node, per_cpu * cpus) if megabytes)


def address_space() -> float:
    """The limit of `ulimit -v`, which some batch systems set. psutil has it on Linux and FreeBSD only."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return math.inf
    limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
    return math.inf if limit == psutil.RLIM_INFINITY else limit
