"""The distribution of one variable under a fitted model, as `query` returns it."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from satcausal.arrays import Floats
from satcausal.fitted.columns import Variable
from satcausal.fitted.questions import Estimate

FORMAT_VERSION = 1  # of `to_dict`, which --json prints


class Distribution:
    """The answer to a fitted model's `query`.

    A continuous variable has a `mean`, and an `interval` that holds 95% of its values. A categorical one has
    `probabilities`, and a `mean` too if its levels are numbers or truth values. `exact` is False if the
    answer was sampled. Standard errors allow for the sample size, the smoothing of curves and Monte Carlo
    error. They take the graph as true.
    """

    def __init__(
        self,
        question: str,
        target: Variable,
        found: Estimate,
        errors: Callable[[Floats], Floats],
        notes: tuple[str, ...],
    ) -> None:
        """`errors(weights)` gives the standard errors of the values, and then of their weighted sum."""
        self.question, self.notes, self.exact = question, notes, bool(found.draws == math.inf)
        self._target, self._values, self._errors = target, found.values, errors
        self.interval = (
            None if found.interval is None else (float(found.interval[0]), float(found.interval[1]))
        )
        self.mean = None if target.numbers is None else float(found.values @ target.numbers)

    @cached_property
    def probabilities(self) -> pd.Series | None:
        return pd.Series(self._values, self._target.states, copy=False) if self._target.levels else None

    @cached_property
    def _standard_errors(self) -> Floats:
        numbers = self._target.numbers
        return self._errors(np.zeros(len(self._values)) if numbers is None else numbers)

    @property
    def error(self) -> float | None:
        """The standard error of the mean."""
        return None if self.mean is None else float(self._standard_errors[-1])

    @property
    def errors(self) -> pd.Series | None:
        """The standard error of each probability."""
        return pd.Series(self._standard_errors[:-1], self._target.states) if self._target.levels else None

    def to_dict(self) -> dict[str, Any]:
        def by_state(numbers: pd.Series | None) -> dict[str, Any] | None:
            return None if numbers is None else {str(state): _plain(own) for state, own in numbers.items()}

        return {
            "format_version": FORMAT_VERSION,
            "question": self.question,
            "mean": self.mean,
            "error": _plain(self.error),
            "interval": self.interval,
            "probabilities": by_state(self.probabilities),
            "errors": by_state(self.errors),
            "exact": self.exact,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        if self.interval:
            low, high = self.interval
            # Values that share their leading digits, such as years, need more digits.
            digits = 4 + (max(int(math.log10(max(-low, high) / (high - low))), 0) if high > low else 0)
            lines = [
                f"Mean: {self.mean:.{digits}g}, with a standard error of {self.error:.2g}",
                f"95% of the values lie between {low:.{digits}g} and {high:.{digits}g}.",
            ]
        else:
            table = pd.DataFrame({"probability": self.probabilities, "standard error": self.errors})
            lines = [table.rename_axis(None).to_string(float_format="{:.4f}".format)]
        method = "The answer is exact for the fitted model." if self.exact else "The answer was sampled."
        return "\n".join([self.question, *lines, method, *self.notes])


def _plain(number: float | None) -> float | None:
    return None if number is None or np.isnan(number) else float(number)
