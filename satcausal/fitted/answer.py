"""What a fitted model says of one variable."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from satcausal.arrays import Floats

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """A number has a `mean`, and an `interval` that holds 95% of its values. A category has `probabilities`.

    Categories that are numbers or truth values have a `mean` too. `exact` is false if the answer was sampled.
    Standard errors count the table's finite size and any sampling, and take the graph and its terms as true.
    """

    question: str
    mean: float | None
    interval: tuple[float, float] | None
    probabilities: pd.Series | None
    exact: bool
    notes: tuple[str, ...]
    _errors: Callable[[], Floats]  # of the probabilities, and then of the mean

    @cached_property
    def _standard_errors(self) -> Floats:
        return self._errors()

    @property
    def error(self) -> float | None:
        """The standard error of the mean."""
        return None if self.mean is None else float(self._standard_errors[-1])

    @property
    def errors(self) -> pd.Series | None:
        """The standard error of each probability."""
        if self.probabilities is None:
            return None
        return pd.Series(self._standard_errors[: len(self.probabilities)], self.probabilities.index)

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
        if self.probabilities is None:
            assert self.interval is not None
            lines = [
                f"Mean: {self.mean:.4g}, with a standard error of {self.error:.2g}",
                "95% of the values lie between {:.4g} and {:.4g}.".format(*self.interval),
            ]
        else:
            table = pd.DataFrame({"probability": self.probabilities, "standard error": self.errors})
            lines = [table.rename_axis(None).to_string(float_format="{:.4f}".format)]
        method = "The answer is exact for the fitted model." if self.exact else "The answer was sampled."
        return "\n".join([self.question, *lines, method, *self.notes])


def _plain(number: float | None) -> float | None:
    return None if number is None or np.isnan(number) else float(number)
