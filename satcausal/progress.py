"""Progress of a long run: a live line on a terminal, or the user's own callback."""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from numba.core import event

QUIET_SECONDS = 0.5  # a shorter run shows no progress line
LOOK_BACK = 3  # a solver's turns grow threefold, so the last two thirds of its time show its latest pace
MOST_FALLS = 100  # the projection is exponential in the number of falls, so this prevents an overflow
COMPILING = "Compiling this feature for its first use on this machine"


class Progress(NamedTuple):
    """The state of a run, in the objective's units. Values not yet known are infinite."""

    stage: str
    best: float
    bound: float
    seconds: float

    @property
    def gap(self) -> float:
        return abs(self.best - self.bound)

    def __str__(self) -> str:
        values = {"best": self.best, "bound": self.bound, "gap": self.gap}
        known = [f"{name} {value:,.2f}" for name, value in values.items() if math.isfinite(value)]
        return "  ".join([self.stage, *known, f"{self.seconds:.0f} s"])


def projected_end(history: Sequence[Progress], started: float, now: float) -> float:
    """When the optimality gap would close, if each fall like the latest took `LOOK_BACK` times as long."""
    earlier = [step.gap for step in history if step.seconds <= started + (now - started) / LOOK_BACK]
    if not earlier or not history[-1].gap < earlier[-1] < math.inf:
        return math.inf
    falls_needed = history[-1].gap / (earlier[-1] - history[-1].gap)
    return started + (now - started) * LOOK_BACK**falls_needed if falls_needed < MOST_FALLS else math.inf


ProgressOption = bool | Callable[[Progress], None] | None


class Display:
    """Where progress goes. `None` shows it when standard error is a terminal."""

    def __init__(self, option: ProgressOption) -> None:
        self.stage = "Solving"
        self._callback = option if callable(option) else None
        self.on_terminal = option is True or (option is None and bool(sys.stderr and sys.stderr.isatty()))
        self.watched = option is None or option is True  # so a wait for the compiler is explained
        self.history: list[Progress] = []  # each change of the best value or the bound
        self._line: Any = None
        self._writing = threading.Lock()  # compiling happens on another thread

    def show(self, progress: Progress) -> None:
        last = self.history[-1] if self.history else None
        if math.isfinite(progress.best) and not (last and (last.best, last.bound) == progress[1:3]):
            self.history.append(progress)
        if self._callback:
            self._callback(progress)
        elif self.on_terminal and progress.seconds > QUIET_SECONDS and not COMPILER.depth:
            self.write(str(progress))

    def write(self, text: str) -> None:
        """Replace the live line."""
        with self._writing:
            if self._line is None:
                from rich.console import Console

                self._line = Console(stderr=True).status("")
                self._line.start()
            self._line.update(text)

    def close(self) -> None:
        with self._writing:
            if self._line is not None:
                self._line.stop()
                self._line = None


class _Compiler(event.Listener):
    """Reports numba's compiling: a live count of functions on a terminal, and elsewhere a single notice."""

    def __init__(self) -> None:
        self.depth = self.functions = 0
        self._watched = self._announced = False
        self._terminals: list[Display] = []

    @contextmanager
    def shown_on(self, display: Display) -> Iterator[None]:
        self._watched |= display.watched
        if display.on_terminal:
            self._terminals.append(display)
        try:
            yield
        finally:
            if display.on_terminal:
                self._terminals.remove(display)

    def on_start(self, _event: Any) -> None:
        self.depth += 1
        self.functions += 1
        if terminals := self._terminals[-1:]:
            terminals[0].write(f"{COMPILING}: function {self.functions}")
        elif self._watched and not self._announced:
            self._announced = True
            print(f"{COMPILING}.", file=sys.stderr, flush=True)

    def on_end(self, _event: Any) -> None:
        self.depth -= 1
        for display in [] if self.depth else self._terminals[-1:]:
            display.write(display.stage)


COMPILER = _Compiler()
event.register("numba:compile", COMPILER)
