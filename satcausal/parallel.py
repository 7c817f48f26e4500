"""Independent tasks on the local cores or on a Dask cluster, with the same results either way."""

import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import numpy as np

from satcausal.budget import CLOCK, REMOTE_INTERRUPT, Budget
from satcausal.errors import InputError, require_count
from satcausal.threads import cores

Task = TypeVar("Task")
T = TypeVar("T")
TRIAL_SECONDS = 0.5  # tasks run in this process for so long, to measure their speed
WORTH_PROCESSES_SECONDS = 5.0  # less work than this does not repay starting processes
BATCHES_PER_WORKER = 8  # more batches balance the load better, but each one sends the function again
CONNECT_SECONDS = 10
POLL_SECONDS = 0.01
STOP_SECONDS = 2.0  # the time that stopped tasks get to return their partial results
IN_WORKER = ContextVar("IN_WORKER", default=False)  # the cores are in use, so a nested map runs serially
_STOP_SIGNALS: dict[str, threading.Event] = {}


def seed_streams(seed: int, count: int) -> list[np.random.SeedSequence]:
    """Independent seeds for `np.random.default_rng`. The i-th does not depend on `count`."""
    require_count("seed", seed)
    return np.random.SeedSequence(seed).spawn(count)


def parallel_map(
    function: Callable[[Task], T],
    tasks: Iterable[Task],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> list[T]:
    """`[function(task) for task in tasks]`. The function may be a closure. Put each task's seed in the task.

    Short jobs stay in this process. Longer ones go to `workers` processes, by default one a core.
    With `scheduler`, the address of a Dask scheduler, every task goes to its workers. Ctrl-C stops them.
    If a `Budget` handles that Ctrl-C, only the results so far are returned.
    """
    tasks = list(tasks)
    if workers is not None:
        require_count("workers", workers, 1)
    if scheduler is not None:
        return _on_cluster(function, tasks, scheduler)
    if workers == 1 or IN_WORKER.get():
        return [function(task) for task in tasks]
    results = _run_while_cheap(function, tasks)
    if len(results) < len(tasks):
        from joblib import Parallel, delayed

        count = worker_count(workers)
        calls = (delayed(_run_batch)(function, batch) for batch in _batches(tasks[len(results) :], count))
        results += [result for batch in Parallel(count, batch_size=1)(calls) for result in batch]
    return results


def worker_count(workers: int | None) -> int:
    """`workers`, or the number of cores that this process may use."""
    if workers is None:
        return cores()
    require_count("workers", workers, 1)
    return workers


@contextmanager
def dask_client(scheduler: str) -> Iterator[Any]:
    """A connection to a running Dask scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Run: pip install distributed") from None
    example = "Start one with `dask scheduler`, and give its address, such as 'tcp://127.0.0.1:8786'."
    if not isinstance(scheduler, str) or not scheduler:
        raise InputError(f"scheduler must be an address, not {scheduler!r}. {example}")
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {scheduler!r}. {example}") from None
    with client:
        try:
            yield client
        except BaseException:
            _stop_tasks(client)
            raise


def stop_signal(client_id: str) -> threading.Event:
    """On a Dask worker: set once this client has given up. Dask itself cannot end a task that has begun."""
    return _STOP_SIGNALS.setdefault(client_id, threading.Event())


def _stop_tasks(client: Any) -> None:
    with suppress(OSError):  # the scheduler may be what failed
        client.run(_signal_stop, client.id, on_error="ignore")


def _signal_stop(client_id: str) -> None:
    stop_signal(client_id).set()


def _budget_took_interrupt() -> bool:
    listener = getattr(signal.getsignal(signal.SIGINT), "__self__", None)
    return isinstance(listener, Budget) and listener.interrupted


def _on_cluster(function: Callable[[Task], T], tasks: Sequence[Task], scheduler: str) -> list[T]:
    with dask_client(scheduler) as client:
        batches = _batches(tasks, dask_slots(client))
        futures = client.map(partial(_run_for_client, client.id, function), batches, pure=False)
        _wait(futures, _budget_took_interrupt)
        if _budget_took_interrupt():
            _stop_tasks(client)
            grace = Budget(STOP_SECONDS)
            _wait(futures, lambda: grace.expired)
            futures = [future for future in futures if future.done()]
        return [result for batch in client.gather(futures) for result in batch]


def _wait(futures: Sequence[Any], give_up: Callable[[], bool]) -> None:
    """Wait until all are done, one has failed, or `give_up()` is true."""
    while not (give_up() or all(f.done() for f in futures) or any(f.status == "error" for f in futures)):
        time.sleep(POLL_SECONDS)


def dask_slots(client: Any) -> int:
    """How many tasks the cluster runs at once, counting on one if no worker has joined yet."""
    return max(1, sum(client.nthreads().values()))


def _run_while_cheap(function: Callable[[Task], T], tasks: Sequence[Task]) -> list[T]:
    """Run tasks in this process until the rest would repay starting others. Returns the results so far."""
    results: list[T] = []
    started = CLOCK.now()
    for done, task in enumerate(tasks, 1):
        results.append(function(task))
        spent, left = CLOCK.now() - started, len(tasks) - done
        if done == 1 and spent < WORTH_PROCESSES_SECONDS / 2:
            started += spent  # the first task pays for imports, and says little about the pace
        elif spent > TRIAL_SECONDS and left > 1 and spent / done * left > WORTH_PROCESSES_SECONDS:
            break
    return results


def _batches(tasks: Sequence[Task], workers: int) -> list[Sequence[Task]]:
    size = max(1, len(tasks) // (workers * BATCHES_PER_WORKER))
    return [tasks[start : start + size] for start in range(0, len(tasks), size)]


def _run_for_client(client_id: str, function: Callable[[Task], T], batch: Sequence[Task]) -> list[T]:
    stop = stop_signal(client_id)
    token = REMOTE_INTERRUPT.set(stop)
    try:
        return _run_batch(function, (task for task in batch if not stop.is_set()))
    finally:
        REMOTE_INTERRUPT.reset(token)


def _run_batch(function: Callable[[Task], T], batch: Iterable[Task]) -> list[T]:
    token = IN_WORKER.set(True)
    try:
        return [function(task) for task in batch]
    finally:
        IN_WORKER.reset(token)
