"""The time limit, Ctrl-C and progress of one call, shared by every step of that call."""

import copy
import math
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from contextvars import ContextVar
from numbers import Real
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numba.core import event
from numpy.typing import NDArray

from satcausal.errors import InputError, OutOfTime
from satcausal.memory import within_memory
from satcausal.progress import COMPILER, Display, Progress, ProgressOption, projected_end

T = TypeVar("T")
StopFlag = NDArray[np.uint8]
Limit = float | Literal["auto"] | None  # seconds; "auto" stops once the answer has settled; None has no end
AUTO_SECONDS = 60  # the time limit under "auto"
PROOF_TRIAL_SECONDS = 8.0  # under "auto", a proof gets this long before it must show progress
POLL_SECONDS = 0.1  # between two checks of the clock while compiled code runs
REMOTE_INTERRUPT = ContextVar[threading.Event | None]("REMOTE_INTERRUPT", default=None)  # in a cluster's task
RUNNING = ContextVar["Budget | None"]("RUNNING", default=None)  # the budget of the innermost `with`


class _Clock(event.Listener):
    """A clock that pauses while numba compiles or loads code, so a first run gets as far as a later one."""

    def __init__(self) -> None:
        self.depth = 0
        self.paused_at = 0.0
        self.paused_for = 0.0

    def now(self) -> float:
        return (self.paused_at if self.depth else time.monotonic()) - self.paused_for

    def on_start(self, _event: Any) -> None:
        if not self.depth:
            self.paused_at = time.monotonic()
        self.depth += 1

    def on_end(self, _event: Any) -> None:
        if self.depth == 1:
            self.paused_for += time.monotonic() - self.paused_at
        self.depth -= 1


CLOCK = _Clock()
event.register("numba:compiler_lock", CLOCK)


class Budget:
    """A deadline. Inside `with`, Ctrl-C ends it early and progress is shown; a second Ctrl-C raises."""

    def __init__(self, time_limit: Limit = None, progress: ProgressOption = False) -> None:
        self.asked, self.stops_when_settled = time_limit, time_limit == "auto"
        if time_limit == "auto":
            time_limit = AUTO_SECONDS
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
            raise InputError(
                f"time_limit must be a positive number of seconds, 'auto' or None, not {time_limit!r}."
            )
        self.time_limit, self.progress = time_limit, progress
        self._started = CLOCK.now()
        self._deadline = math.inf if time_limit is None else self._started + time_limit
        self._proof_started = math.inf  # in seconds elapsed; see `for_proof`
        self._interrupt = REMOTE_INTERRUPT.get() or threading.Event()
        self._is_watched = [False]  # whether any step checks for Ctrl-C yet; copies share this list
        self._display = Display(progress)
        self._cleanup = ExitStack()
        self.sign = 1.0  # turns the engines' costs into the user's units

    def __enter__(self) -> Self:
        self._cleanup.enter_context(within_memory("this analysis"))
        self._cleanup.callback(RUNNING.reset, RUNNING.set(self))
        self._cleanup.callback(self._display.close)
        self._cleanup.enter_context(COMPILER.shown_on(self._display))
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._on_interrupt)
            self._cleanup.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self._cleanup.__exit__(kind, error, trace)
        if self.interrupted and isinstance(error, OutOfTime | TimeoutError):  # more time is not the remedy
            raise type(error)("The run was interrupted before it had an answer.") from None

    def _on_interrupt(self, *_signal: object) -> None:
        # While the input is still being read there is no graph to return, and nothing to wait for.
        if not self._is_watched[0] or self.interrupted or COMPILER.depth:
            raise KeyboardInterrupt
        self._interrupt.set()

    @property
    def interrupted(self) -> bool:
        self._is_watched[0] = True
        return self._interrupt.is_set()

    @property
    def elapsed(self) -> float:
        return CLOCK.now() - self._started

    @property
    def remaining(self) -> float:
        """Seconds left; infinite with no limit."""
        if self.interrupted or self._has_stalled():
            return 0.0
        return max(0.0, self._deadline - CLOCK.now())

    def _has_stalled(self) -> bool:
        spent = self.elapsed - self._proof_started
        if spent <= PROOF_TRIAL_SECONDS:
            return False
        return projected_end(self.history, self._proof_started, self.elapsed) > AUTO_SECONDS

    @property
    def expired(self) -> bool:
        return self.remaining == 0

    @property
    def history(self) -> list[Progress]:
        return self._display.history

    def part(self, fraction: float = 1.0, at_most: float = math.inf) -> Self:
        """A budget for one step: this share of the time left, and no more than `at_most` seconds."""
        step = copy.copy(self)
        step._deadline = CLOCK.now() + min(self.remaining * fraction, at_most)
        return step

    def for_proof(self, preparation: float) -> Self:
        """A budget that, under "auto", ends once the optimality gap closes too slowly for a proof in time.

        No progress is expected in the first `preparation` seconds.
        """
        step = copy.copy(self)
        step._proof_started = self.elapsed + preparation if self.stops_when_settled else math.inf
        return step

    def at_least(self, seconds: float) -> Self:
        """A budget for a step without which there is no answer. Ctrl-C still ends it."""
        step = copy.copy(self)
        step._deadline = max(self._deadline, CLOCK.now() + seconds)
        return step

    def silent(self) -> Self:
        """A budget for a step whose costs are in other units, and so are not shown."""
        step = copy.copy(self)
        step._display = Display(False)
        return step

    def stage(self, name: str) -> None:
        """Name the step now running."""
        self._is_watched[0], self._display.stage = True, name
        self.report(math.inf, -math.inf)

    def report(self, cost: float, bound: float) -> None:
        """Show the best cost so far and its proven lower bound."""
        self._display.show(Progress(self._display.stage, self.sign * cost, self.sign * bound, self.elapsed))

    def run(self, work: Callable[[StopFlag], T], poll: Callable[[], None] = lambda: None) -> T:
        """Call `work(stop)` on another thread, and set `stop[0]` when the budget ends.

        Compiled loops see neither the clock nor Ctrl-C: they test `compiled.stopped(stop)`. `poll` is
        called ten times a second meanwhile, to report progress or to interrupt an outside solver.
        """
        stop = np.array([self.expired], dtype=np.uint8)
        outcome: Future[T] = Future()

        def call() -> None:
            try:
                outcome.set_result(work(stop))
            except BaseException as error:
                outcome.set_exception(error)

        # A daemon, unlike a pool's thread, lets Ctrl-C end the program in the middle of compiling.
        threading.Thread(target=call, daemon=True).start()
        try:
            while not wait([outcome], min(POLL_SECONDS, max(self.remaining, 0.002))).done:
                stop[0] = self.expired
                poll()
        finally:
            stop[0] = 1
        return outcome.result()
