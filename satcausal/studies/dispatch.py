"""Hands a study's runs out in batches, to local workers or to a Dask cluster."""

import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import islice

import cloudpickle

from satcausal.errors import InputError
from satcausal.parallel import dask_client, dask_slots, stop_signal, worker_count
from satcausal.studies.design import Work
from satcausal.studies.fingerprints import versions
from satcausal.studies.supervisor import Supervisor
from satcausal.studies.worker import RunKey

BATCH_SECONDS = 0.5  # long enough to hide the cost of sending a batch, and short enough to balance the load
WAKE_SECONDS = 0.2  # on Windows, Ctrl-C cannot interrupt a wait with no time-out
Save = Callable[[list[bytes]], None]
_IDLE: list[tuple[str, Supervisor]] = []  # on a Dask worker: processes kept between a study's batches
_IDLE_LOCK = threading.Lock()


class Batches:
    """Batches grow until they take about `BATCH_SECONDS`, and shrink near the end to share the rest."""

    def __init__(self, runs: Iterator[RunKey], count: int) -> None:
        self._runs, self.left, self._size, self._lock = runs, count, 1, threading.Lock()

    def take(self, slots: int) -> list[RunKey]:
        with self._lock:
            batch = list(islice(self._runs, max(1, min(self._size, self.left // (2 * slots)))))
            self.left -= len(batch)
            return batch

    def took(self, runs: int, seconds: float) -> None:
        """Record a batch's time, and size the next batch by it. Sizes grow at most fourfold at once."""
        self._size = min(4 * runs, int(runs * BATCH_SECONDS / max(seconds, 1e-6)))


def _pickled(work: Work) -> bytes:
    try:
        return cloudpickle.dumps(work)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The study cannot be sent to a worker: {error}. Create that object inside the method."
        ) from None


def run_locally(work: Work, batches: Batches, save: Save, workers: int | None) -> None:
    """Run all the batches, with one thread to supervise each worker process."""
    slots, payload, stop = min(worker_count(workers), batches.left), _pickled(work), threading.Event()

    def drain() -> None:
        supervisor = Supervisor(work, payload, stop)
        try:
            while not stop.is_set() and (batch := batches.take(slots)):
                started = time.monotonic()
                for rows in supervisor.perform(batch):
                    save(rows)
                batches.took(len(batch), time.monotonic() - started)
        finally:
            supervisor.close()

    with ThreadPoolExecutor(slots) as pool:
        try:
            pending = {pool.submit(drain) for _ in range(slots)}
            while pending:
                done, pending = wait(pending, WAKE_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop.set()


def run_on_dask(work: Work, batches: Batches, save: Save, scheduler: str) -> None:
    """Dask gives a lost worker's batches to another. Only this process saves rows, so none is saved twice."""
    with dask_client(scheduler) as client:
        from distributed import as_completed

        token, packages = client.id, sorted({name for each in work.contenders for name in each.packages})
        payload = client.submit(bytes, _pickled(work), pure=False)  # as a task, it can be made again
        pending, expected = as_completed(loop=client.loop), versions(*packages)
        try:
            while batches.left or not pending.is_empty():
                slots = dask_slots(client)
                while pending.count() < 2 * slots and (batch := batches.take(slots)):
                    task = (token, payload, pickle.dumps(batch), packages, expected)
                    pending.add(client.submit(_remote_batch, *task, pure=False))
                rows, seconds = next(pending).result()
                save(rows)
                batches.took(len(rows), seconds)
        finally:
            client.run(_release, token, on_error="ignore")


def _remote_batch(
    token: str, payload: bytes, batch: bytes, packages: list[str], expected: str
) -> tuple[list[bytes], float]:
    """Run one batch on a Dask worker, and return its rows and seconds. The study's process is reused."""
    with _IDLE_LOCK:
        owner, supervisor = _IDLE.pop() if _IDLE else (None, None)
    if supervisor is None or owner != token:
        if supervisor:
            supervisor.close()
        if (found := versions(*packages)) != expected:
            raise InputError(
                f"A Dask worker has {found}, but this study runs on {expected}. Install the same."
            )
        supervisor = Supervisor(pickle.loads(payload), payload, stop_signal(token))
    started = time.monotonic()
    try:
        rows = [row for finished in supervisor.perform(pickle.loads(batch)) for row in finished]
    except BaseException:
        supervisor.close()
        raise
    _IDLE.append((token, supervisor))
    if supervisor.stop.is_set():  # the study has already asked for its processes to end
        _release(token)
    return rows, time.monotonic() - started


def _release(token: str) -> None:
    """End the study's processes on this Dask worker, also those in the middle of a run."""
    stop_signal(token).set()
    with _IDLE_LOCK:
        for entry in [entry for entry in _IDLE if entry[0] == token]:
            _IDLE.remove(entry)
            entry[1].close()
