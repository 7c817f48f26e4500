"""A user's own function as a test."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from satcausal.arrays import Floats
from satcausal.data.convert import require_rows
from satcausal.data.table import Table
from satcausal.errors import InputError
from satcausal.evidence.counting import Sets
from satcausal.evidence.independence.base import Columns, IndependenceTest, Outcomes
from satcausal.evidence.independence.tails import log_bayes_from_p

TestFunction = Callable[[Floats, Floats, Floats], Any]


class FunctionTest(IndependenceTest):
    """`function(x, y, given)` gets two columns and a matrix, and returns a p-value or a SciPy test result."""

    def __init__(self, table: Table, function: TestFunction) -> None:
        self.names, self._function = table.names, function
        self._values = require_rows(table, "Your own test")

    def run(self, x: Columns, y: Columns, given: Sets) -> Outcomes:
        outcomes, values = Outcomes.empty(len(x)), self._values
        for at, (a, b, others) in enumerate(zip(x, y, given, strict=True)):
            # In the order of their names, so that an asymmetric function cannot depend on the columns' order.
            a, b = sorted((a, b), key=self.names.__getitem__)
            columns = sorted(others[others >= 0], key=self.names.__getitem__)
            result = self._function(values[:, a].copy(), values[:, b].copy(), values[:, columns])
            p: Any = getattr(result, "pvalue", result)
            if isinstance(p, bool) or not isinstance(p, Real) or p < 0 or float(p) > 1:
                raise InputError(
                    f"Your test returned {result!r} for {self.names[a]!r} and {self.names[b]!r}. "
                    "It must return a p-value from 0 to 1, or NaN for no evidence."
                )
            outcomes.statistic[at] = getattr(result, "statistic", math.nan)
            outcomes.log_p[at] = math.log(max(float(p), math.ulp(0)))
        return outcomes._replace(log_bayes=log_bayes_from_p(outcomes.log_p, len(values)))
