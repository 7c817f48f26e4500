"""The process in which runs happen. It lives for many runs, and tells its supervisor how each one goes.

It reads pickles: the `Work`, and then batches of runs. It writes lines: signals, and a JSON row for each run.
"""

import json
import math
import os
import pickle
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from numbers import Real
from queue import SimpleQueue
from typing import IO, Any, NamedTuple

import psutil
from numba.core import event

from satcausal.budget import CLOCK
from satcausal.parallel import IN_WORKER
from satcausal.studies.cases import Case
from satcausal.studies.contenders import RecordedPeer
from satcausal.studies.design import Work
from satcausal.studies.estimates import Estimate
from satcausal.studies.metrics import described, measure

# Signals that control the supervisor's stopwatch: the method was called or has returned, or timing pauses.
CALLED, RETURNED, PAUSE, RESUME = b"+", b"-", b"(", b")"
FATAL = b"!"  # starts a line that says why the study could not be loaded


class RunKey(NamedTuple):
    """Which method runs on which data set."""

    source: int
    seed: int
    repeat: int
    contender: int


def row(work: Work, run: RunKey, status: str, seconds: float, **values: Any) -> bytes:
    """One line of the journal. Values that are None or not finite are left out."""
    values = {"seconds": round(seconds, 6)} | values
    known = {
        k: v for k, v in values.items() if v is not None and (not isinstance(v, Real) or math.isfinite(v))
    }
    place = {"key": work.keys[run.source][run.contender], "seed": run.seed, "repeat": run.repeat}
    content = place | {"status": status} | known
    return json.dumps(content, separators=(",", ":"), default=float).encode()


def judged_row(work: Work, run: RunKey, case: Case, estimate: Estimate, seconds: float) -> bytes:
    """A finished run with its answer, so that other metrics can judge it later."""
    values = measure(work.metrics, case, estimate) | estimate.stored()
    return row(
        work, run, estimate.status, seconds, objective=estimate.objective, measured=work.measured, **values
    )


def kill_tree(process: psutil.Process) -> None:
    """End a worker and whatever its method started."""
    children = []
    with suppress(psutil.Error):
        children = process.children(recursive=True)
    for member in (*children, process):
        with suppress(psutil.Error):  # Windows denies access to a process that is already ending
            member.kill()


class _Output(event.Listener):
    """Writes lines to the supervisor, and pauses its stopwatch while numba compiles."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def send(self, line: bytes) -> None:
        self._stream.write(line + b"\n")
        self._stream.flush()

    def on_start(self, _event: Any) -> None:
        self.send(PAUSE)

    def on_end(self, _event: Any) -> None:
        self.send(RESUME)


class _Runner:
    def __init__(self, work: Work, output: _Output) -> None:
        self._work, self._output = work, output
        sys.path.append(work.folder)
        self._case = lru_cache(1)(lambda source, seed, repeat: work.sources[source].case(seed, repeat))
        self._shown = lru_cache(2)(
            lambda source, seed, repeat, named: self._case(source, seed, repeat).shown(seed, repeat, named)
        )
        self._warm: set[int] = set()

    def perform(self, run: RunKey) -> bytes:
        work, contender, started = self._work, self._work.contenders[run.contender], CLOCK.now()
        try:
            case = self._case(run.source, run.seed, run.repeat)
            shown = self._shown(run.source, run.seed, run.repeat, named=contender.sees_names(case))
            if run.contender not in self._warm:
                self._warm.add(run.contender)
                self._output.send(PAUSE)
                contender.warm_up(case)
                self._output.send(RESUME)
            self._output.send(CALLED)
            started = CLOCK.now()
            estimate = contender.run(case, shown, run.seed, work.time_limit)
            seconds = math.nan if isinstance(contender, RecordedPeer) else CLOCK.now() - started
            if seconds > work.time_limit:
                return row(work, run, "timeout", work.time_limit)
            self._output.send(RETURNED)
            return judged_row(work, run, case, estimate, seconds)
        except (Exception, SystemExit) as error:  # any failure of a method is a finding of the study
            status = "memory" if isinstance(error, MemoryError) else "error"
            return row(work, run, status, CLOCK.now() - started, message=described(error))


def _listen(stream: IO[bytes], inbox: SimpleQueue[Any]) -> None:
    """Queue the supervisor's messages. When its pipe closes, end this process and any that it started."""
    try:
        while True:
            inbox.put(pickle.load(stream))
    finally:
        kill_tree(psutil.Process())


def serve() -> None:
    """The worker's main loop."""
    requests, output = os.fdopen(os.dup(0), "rb"), _Output(os.fdopen(os.dup(1), "wb"))
    for standard in (0, 1):  # what a method prints or reads must not touch the pipes
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    event.register("numba:compile", output)
    IN_WORKER.set(True)
    try:
        runner = _Runner(pickle.loads(inbox.get()), output)
    except Exception as error:  # unpickling imports the user's modules
        output.send(FATAL + described(error).encode())
        return
    output.send(RESUME)
    while True:
        for run in inbox.get():
            output.send(runner.perform(RunKey(*run)))
