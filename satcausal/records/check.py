"""A goodness-of-fit test for identifiable models: under the model, the residuals are jointly independent."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from satcausal.arrays import Floats
from satcausal.errors import InputError
from satcausal.evidence.independence.hsic import Dependence, dhsic

LEVEL = 0.01  # of the test. It is strict because a failure tells the user to distrust every arrow.
FEWEST_ROWS = 10  # With fewer, the test has too little power for a pass to mean anything.


@dataclass(frozen=True, eq=False)
class ModelCheck:
    """The residuals and their test are computed on first use."""

    variables: tuple[str, ...]
    # It must be picklable. It is None if there is no graph, or no rows.
    fit_residuals: Callable[[], dict[str, Floats]] | None

    @cached_property
    def residuals(self) -> pd.DataFrame:
        if self.fit_residuals is None:
            raise InputError("Residuals need a graph and the rows of the data, not a covariance matrix.")
        found = self.fit_residuals()  # lagged variables have no residuals
        return pd.DataFrame({name: found[name] for name in self.variables if name in found})

    @cached_property
    def dependence(self) -> Dependence:
        if self.fit_residuals is None or len(self.residuals) < FEWEST_ROWS:
            return Dependence(math.nan, math.nan)
        return dhsic(np.asarray(self.residuals))

    def findings(self) -> list[str]:
        pvalue = self.dependence.pvalue
        if math.isnan(pvalue):
            return []
        if pvalue > LEVEL:
            return [f"Model check: the residuals look jointly independent (dHSIC p = {pvalue:.2g})."]
        return [
            f"Model check failed: the residuals are dependent (dHSIC p = {pvalue:.2g}). The arrows rest on "
            "the model, so try another, or discover, which assumes no form and allows hidden causes."
        ]

    def to_dict(self) -> dict[str, Any] | None:
        statistic, pvalue = self.dependence.statistic, self.dependence.pvalue
        check = {"test": "dhsic", "statistic": statistic, "pvalue": pvalue, "passed": pvalue > LEVEL}
        return None if math.isnan(pvalue) else check
