"""The independence tests by name, and the choice of one for a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from satcausal.data.convert import as_categorical, as_continuous, independent_rows, require_rows
from satcausal.data.options import refuse_overrides
from satcausal.data.table import Table
from satcausal.errors import InputError, require_known
from satcausal.evidence.basis import Basis
from satcausal.evidence.independence.base import IndependenceTest, Recipe, TestwiseDeletion
from satcausal.evidence.independence.contingency import ContingencyTest
from satcausal.evidence.independence.correlation import CorrelationTest
from satcausal.evidence.independence.custom import FunctionTest, TestFunction
from satcausal.evidence.independence.full_tables import FullTablesTest
from satcausal.evidence.independence.main_effects import MainEffectsTest
from satcausal.evidence.independence.mixed import ConditionalGaussianTest
from satcausal.evidence.independence.nonlinear import KernelTest, RegressionTest
from satcausal.evidence.independence.oracle import OracleTest
from satcausal.evidence.reading.choice import read
from satcausal.evidence.reading.recorded import as_recorded
from satcausal.evidence.reading.sample import ReadTable
from satcausal.graphs.graph import Graph

TestOption = str | Recipe | TestFunction


def _with_rows(table: Table, method: str) -> Table:
    require_rows(table, method)
    return table


def _continuous_rows(table: Table, method: str) -> Table:
    return as_continuous(_with_rows(table, method), method)


def regression_test(regressor: Any = None) -> Recipe:
    """Regression followed by HSIC, with a regressor that has scikit-learn's `fit` and `predict`.

    Parameters
    ----------
    regressor
        It is fitted anew for each test. None is kernel ridge regression.

    Returns
    -------
    Recipe
        A value for the option `test`.

    Examples
    --------
    >>> import satcausal as sc
    >>> from sklearn.linear_model import LinearRegression
    >>> test = sc.regression_test(LinearRegression())
    >>> print(sc.pc(sc.example(300), columns=["Inflammation", "Cough"], test=test).summary)
    Inflammation --- Cough
    """
    return Recipe("regression and HSIC", partial(RegressionTest, regressor=regressor), _continuous_rows)


TESTS = {
    "fisher-z": Recipe("partial correlation", CorrelationTest, as_continuous),
    "t": Recipe("partial correlation", partial(CorrelationTest, student=True), as_continuous),
    "g2": Recipe("G²", ContingencyTest, as_categorical),
    "g2-adf": Recipe("G²", partial(ContingencyTest, adjusted=True), as_categorical),
    "chi2": Recipe("chi-squared", partial(ContingencyTest, pearson=True), as_categorical),
    "chi2-adf": Recipe("chi-squared", partial(ContingencyTest, pearson=True, adjusted=True), as_categorical),
    "cg": Recipe("conditional Gaussian", ConditionalGaussianTest, _with_rows),
    "kernel": Recipe("kernel", KernelTest, _with_rows),
    "hsic": regression_test(),
}
# The tests that "auto" chooses between, depending on the table.
MAIN_EFFECTS = Recipe("partial correlation", MainEffectsTest, takes_missing_values=True)
CATEGORIES = Recipe("G²", FullTablesTest, takes_missing_values=True)
# The names that bnlearn and causal-learn use.
ALIASES = {
    "zf": "fisher-z",
    "cor": "t",
    "mi": "g2",
    "mi-adf": "g2-adf",
    "x2": "chi2",
    "x2-adf": "chi2-adf",
    "mi-cg": "cg",
    "fisherz": "fisher-z",
    "gsq": "g2-adf",
    "chisq": "chi2-adf",
    "kci": "kernel",
}


def choose_test(table: Table, test: TestOption = "auto") -> tuple[Table, Recipe]:
    """The test that the option names, and the table with its columns converted to suit it."""
    if isinstance(test, Recipe):
        recipe = test
    elif callable(test):
        recipe = Recipe("user-supplied", partial(FunctionTest, function=test), _with_rows)
    elif isinstance(test, str) and test == "auto":
        table = read(table)
        recipe = CATEGORIES if table.counted else MAIN_EFFECTS
    else:
        name = ALIASES.get(test, test) if isinstance(test, str) else test
        require_known("test", name, ["auto", *TESTS])
        recipe = TESTS[name]
    if not isinstance(table, ReadTable):
        curved = recipe.title in (TESTS["kernel"].title, TESTS["hsic"].title)
        refuse_overrides(table.options, f"the {recipe.title} test", curved=curved)
        table = independent_rows(table, f"The {recipe.title} test", linear=recipe.prepare is as_continuous)
    return recipe.prepare(table, f"The {recipe.title} test"), recipe


def bind(table: Table, recipe: Recipe) -> IndependenceTest:
    """The recipe's test on all the table's rows, with test-wise deletion where needed or asked for."""
    by_test = table.testwise or not recipe.takes_missing_values
    if by_test and table.values is not None and np.isnan(table.values).any():
        return TestwiseDeletion(table, recipe.build)
    return recipe.build(table)


def basis_of(loaded: Table, table: Table, tests: Sequence[IndependenceTest]) -> Basis:
    """How the tests modelled the table, for `result.reading`. The terms are those of the largest sample.

    `table` is the `loaded` table after `choose_test`.
    """
    if not isinstance(table, ReadTable):
        return Basis(as_recorded(loaded, table))
    if table.testwise and table.has_missing_values:  # each test then chooses its own terms
        return Basis(
            replace(table.reading, missing="testwise", straight=table.options.get("straight") or None)
        )
    curved = {test.gains.model.effective_rows: test for test in tests if test.gains}
    if not curved:
        return Basis(table.reading)
    largest = curved[max(curved)]
    reading = replace(table.reading, rows_used=table.rows - sum(test.unused_rows for test in tests))
    lags = {table.names[at] for at in table.past}  # they have no model of their own
    return Basis(reading).with_terms(
        largest.names, [None if name in lags else largest.gains for name in largest.names]
    )


def make_test(
    source: Table | Graph, test: TestOption = "auto", *, hidden: Iterable[str] = (), bayes: bool = True
) -> IndependenceTest:
    """A test on all the table's rows, pooled, or an oracle for a graph. Its `notes` include the table's.

    A caller that needs only p-values saves time with `bayes=False`.
    """
    if isinstance(source, Graph):
        if test != "auto":
            raise InputError("A graph answers every test itself. Leave out test.")
        return OracleTest(source, hidden)
    if hidden:
        raise InputError(
            "hidden is for a graph given as oracle. To leave out columns of a table, use exclude."
        )
    table, recipe = choose_test(source, test)
    bound = bind(table, recipe)
    bound.notes, bound.bayes = table.notes, bayes
    return bound
