"""Progress of a long run: a live line on a terminal, or the user's own callback."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

QUIET_SECONDS = 0.5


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

    def show(self, progress: Progress) -> None:
        last = self.history[-1] if self.history else None
        if math.isfinite(progress.best) and not (last and (last.best, last.bound) == progress[1:3]):
            self.history.append(progress)
        if self._callback:
            self._callback(progress)
        elif self.on_terminal and progress.seconds > QUIET_SECONDS:
            if self._line is None:
                from rich.console import Console

                self._line = Console(stderr=True).status("")
                self._line.start()
            self._line.update(str(progress))

    def close(self) -> None:
        if self._line is not None:
            self._line.stop()
            self._line = None
