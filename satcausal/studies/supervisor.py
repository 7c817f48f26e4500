"""Enforce the time and memory limits on one worker process, and record its death as a failed run.

Pebble and loky do not suit: their workers outlive a killed study, and they can neither limit memory nor
pause the clock while numba compiles.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

import psutil

from satcausal.errors import SolverError
from satcausal.studies.design import Work
from satcausal.studies.worker import CALLED, FATAL, PAUSE, RESUME, RETURNED, RunKey, kill_tree, row

POLL_SECONDS = 0.05  # between checks of the limits, and so about the most that a run can overshoot
GATHER_SECONDS = 0.003  # rows of tiny runs are read many at a time
CHILDREN_SECONDS = 0.5  # listing a process's children is slow
OVERHEAD_SECONDS = (
    60.0  # the least allowed for making the data or the metrics, which is not the method's time
)
EXIT_SECONDS = 2.0  # the wait for a dead worker's last output, since its children may hold the pipe open
SENT_FROM_OUTSIDE = (-9, -15)  # the exit codes of SIGKILL and SIGTERM
GB = 1e9
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_COMMAND = (sys.executable, "-P", "-c", "from satcausal.studies.worker import serve; serve()")


def _without_ctrl_c() -> dict[str, Any]:
    """Options of `Popen` that shield the worker from Ctrl-C, which would look like a method's crash."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def _read_lines(stream: IO[bytes], lines: SimpleQueue[list[bytes] | None]) -> None:
    rest = b""
    with stream:
        while chunk := os.read(stream.fileno(), 1 << 16):
            *whole, rest = (rest + chunk).split(b"\n")
            lines.put(whole)
            time.sleep(GATHER_SECONDS)
    lines.put(None)


class _Process:
    """A worker and the stopwatch of its current run."""

    def __init__(self, payload: bytes) -> None:
        environment = os.environ | dict.fromkeys(_THREAD_LIMITS, "1")
        environment |= {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "PYTHONHASHSEED": "0"}
        pipe, silent = subprocess.PIPE, subprocess.DEVNULL
        self.handle = psutil.Popen(
            _COMMAND, stdin=pipe, stdout=pipe, stderr=silent, env=environment, **_without_ctrl_c()
        )
        self._lines: SimpleQueue[list[bytes] | None] = SimpleQueue()
        threading.Thread(target=_read_lines, args=(self.handle.stdout, self._lines), daemon=True).start()
        self.seconds, self.ready, self.ended, self.in_method = 0.0, False, False, False
        self._pauses, self._listed = 1, 0.0
        self._children: list[psutil.Process] = []
        self.send(payload)

    def send(self, message: Any) -> None:
        self.seconds = 0.0
        with suppress(OSError):  # `receive` will find that it has ended
            pickle.dump(message, self.handle.stdin)
            self.handle.stdin.flush()

    def receive(self) -> list[bytes]:
        """Wait briefly, and return the rows that arrived. The worker's signals update the stopwatch."""
        started, rows = time.monotonic(), []
        alive = self.handle.poll() is None
        try:
            lines = self._lines.get(timeout=POLL_SECONDS if alive else EXIT_SECONDS)
        except Empty:
            lines = [] if alive else None
        self.seconds += 0 if self._pauses else time.monotonic() - started
        self.ended = lines is None
        for line in lines or ():
            if line in (PAUSE, RESUME):
                self._pauses, self.ready = self._pauses + (1 if line == PAUSE else -1), True
            elif line.startswith(FATAL):
                raise SolverError(f"A worker could not load the study. {line[1:].decode()}")
            else:
                self.seconds, self.in_method = 0.0, line == CALLED
                rows += [line] * (line not in (CALLED, RETURNED))
        return rows

    def memory(self) -> float:
        """The resident memory in GB, including any programs that the method started."""
        total = 0
        with suppress(psutil.Error):
            if time.monotonic() - self._listed > CHILDREN_SECONDS:
                self._children, self._listed = self.handle.children(recursive=True), time.monotonic()
        for member in (self.handle, *self._children):
            with suppress(psutil.Error):
                total += member.memory_info().rss
        return total / GB

    def close(self) -> None:
        for member in (self.handle, *self._children):
            kill_tree(member)
        self.handle.wait()
        with suppress(OSError):
            self.handle.stdin.close()


class Supervisor:
    """Sends runs to a worker process, and replaces the process whenever a run kills it or breaks a limit."""

    def __init__(self, work: Work, payload: bytes, stop: threading.Event | None = None) -> None:
        self.work, self.payload, self.stop = work, payload, stop or threading.Event()
        self._process: _Process | None = None

    def perform(self, runs: Sequence[RunKey]) -> Iterator[list[bytes]]:
        """One row for each run, in order, as they finish. It ends early only if `stop` is set."""
        done, retried = 0, None
        while done < len(runs) and not self.stop.is_set():
            process = self._process = self._process or _Process(self.payload)
            process.send(list(map(tuple, runs[done:])))
            while done < len(runs) and not self.stop.is_set():
                rows = process.receive()
                if process.ended and retried != done and process.handle.wait() in SENT_FROM_OUTSIDE:
                    retried = done  # it was killed from outside, so the run gets one more try
                    self.close()
                    break
                failure = None if rows else self._failure(process, runs[done])
                done += len(rows) + bool(failure)
                if failure:
                    self.close()
                    yield [failure]
                    break
                if rows:
                    yield rows
        if self._process and self._process.memory() > self.work.memory_limit / 2:
            self.close()  # what these runs left behind should not count against the next

    def _failure(self, process: _Process, run: RunKey) -> bytes | None:
        """The row for the current run if it has crashed or broken a limit; otherwise None."""
        work = self.work
        if process.ended:
            code = process.handle.wait()
            cause = f"signal {-code}" if code < 0 else f"exit status {code}"
            if not process.ready:
                raise SolverError(f"A worker ended with {cause} before its first run.")
            return row(work, run, "crash", process.seconds, message=f"The process ended with {cause}.")
        if process.in_method and process.seconds > work.time_limit:
            return row(work, run, "timeout", work.time_limit)
        if process.seconds > max(work.time_limit, OVERHEAD_SECONDS):
            return row(work, run, "timeout", work.time_limit, message="Making the data or the metrics hung.")
        if process.ready and process.memory() > work.memory_limit:
            return row(work, run, "memory", process.seconds, message=f"Over {work.memory_limit:g} GB.")
        return None

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None
