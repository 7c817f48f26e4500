"""Which samples to test, and what their results say about the graph.

Environments are never pooled: a mixture of them shows dependences that none of them has. A change of
mechanism becomes an intervention node, as in Joint Causal Inference (Mooij, Magliacane and Claassen 2020).
Every fact conditions on all the other intervention nodes, so a node's tests compare just its environment
with the baseline, and the nodes' dependence on each other never matters.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.data.options import as_names
from satcausal.data.table import Environment, Table
from satcausal.errors import InputError, require_known
from satcausal.evidence.basis import Basis
from satcausal.evidence.facts import MAX_VARIABLES
from satcausal.evidence.independence.base import MIN_ROWS, GivenThePast, IndependenceTest, Recipe, sub_table
from satcausal.evidence.independence.catalogue import (
    MAIN_EFFECTS,
    TESTS,
    TestOption,
    basis_of,
    bind,
    choose_test,
    make_test,
)
from satcausal.evidence.independence.nonlinear import NonlinearTest
from satcausal.evidence.independence.oracle import OracleTest
from satcausal.graphs.graph import Graph


class Setting(NamedTuple):
    """What a sample's tests are about. Variables are positions in `Plan.variables`."""

    variables: tuple[int, ...]  # the variables that vary in the sample
    intervened: frozenset[int] = frozenset()
    fixed: frozenset[int] = frozenset()  # constant in the sample, and so part of every conditioning set
    node: int | None = None  # if given, the only tests are of this intervention node, the last column


@dataclass
class Plan:
    """The tests to run for each setting, and what `Facts` must know about their variables."""

    variables: tuple[str, ...]
    title: str
    samples: dict[Setting, list[IndependenceTest]] = field(default_factory=dict)
    isolated: tuple[str, ...] = ()
    context: dict[str, tuple[str, ...] | None] = field(default_factory=dict)  # each node's targets, if known
    affordable: int = IndependenceTest.affordable
    notes: tuple[str, ...] = ()
    basis: Basis | None = None

    @property
    def detectable(self) -> NDArray[np.float64] | None:
        """Per pair, the smallest partial correlation that some sample has power to detect."""
        weakest, known = np.ones((len(self.variables),) * 2), False
        for setting, tests in self.samples.items():
            for own in (test.detectable for test in tests if setting.node is None):
                if own is not None:
                    square, known = np.ix_(setting.variables, setting.variables), True
                    weakest[square] = np.minimum(weakest[square], own)
        return weakest if known else None


def plan_oracle(
    graph: Graph,
    test: TestOption,
    hidden: Iterable[str],
    interventions: Sequence[Iterable[str]],
    separation: str,
) -> Plan:
    """One oracle for each experiment."""
    plan = Plan(make_test(graph, test, hidden=hidden).names, "oracle")
    _refuse_too_many(len(plan.variables), 0)
    for targets in map(as_names, interventions):
        for name in targets:
            require_known("intervention target", name, plan.variables)
        setting = Setting(tuple(range(len(plan.variables))), frozenset(map(plan.variables.index, targets)))
        plan.samples[setting] = [OracleTest(graph, hidden, targets, separation)]
    return plan


def plan_table(table: Table, test: TestOption) -> Plan:
    """One test for each environment, and one for each comparison of an environment with its baseline."""
    _refuse_too_many(len(table.names), len(_comparisons(table.environments)))
    loaded, (table, recipe) = table, choose_test(table, test)
    comparisons = _comparisons(table.environments)  # of the rows that the test keeps
    context = _nodes(table, comparisons)
    isolated = tuple(table.names[at] for at in sorted(table.constant))
    uncaused = dict.fromkeys(table.names[at] for at in sorted(table.past - table.constant)) | context
    plan = Plan((*table.names, *context), recipe.title, {}, isolated, uncaused, notes=table.notes)
    if recipe.title in (TESTS["kernel"].title, TESTS["hsic"].title):
        plan.affordable = NonlinearTest.affordable
    nodes = frozenset(range(len(table.names), len(plan.variables)))
    if table.covariance is not None:
        varying = tuple(at for at in range(len(table.names)) if at not in table.constant)
        plan.samples[Setting(varying)] = [bind(table.with_columns(varying), recipe)]
        return replace(plan, basis=basis_of(loaded, table, ()))
    tests = []
    for environment in table.environments or [Environment("", np.arange(table.rows))]:
        if len(environment.rows) >= MIN_ROWS:
            sample, varying, fixed = _sample(table, environment.rows, environment.unmeasured)
            if len(varying) > 1:
                tests.append(bind(sample, recipe))
                _add(plan, Setting(varying, environment.intervened, fixed | nodes), sample, tests[-1])
    for node, (baseline, other) in enumerate(comparisons, len(table.names)):
        rows = np.concatenate([baseline.rows, other.rows])
        sample, varying, fixed = _sample(table, rows, baseline.unmeasured | other.unmeasured)
        setting = Setting(varying, other.intervened, fixed | nodes - {node}, node)
        sample = with_indicator(sample, plan.variables[node], len(baseline.rows))
        _add(plan, setting, sample, bind(sample, two_sample_recipe(recipe, sample)))
    return replace(plan, basis=basis_of(loaded, table, tests))


def _add(plan: Plan, setting: Setting, sample: Table, test: IndependenceTest) -> None:
    """Add a sample's test. Like an intervention node, each lagged column is tested given all the others."""
    if not sample.past:
        plan.samples.setdefault(setting, []).append(test)
        return
    present = [at for at in range(len(setting.variables)) if at not in sample.past]
    lagged = {at: setting.variables[at] for at in sorted(sample.past)}
    given = setting._replace(
        variables=tuple(setting.variables[at] for at in present), fixed=setting.fixed.union(lagged.values())
    )
    if setting.node is None:
        views = {given: present}
        for at, node in lagged.items():
            views[given._replace(fixed=given.fixed - {node}, node=node)] = [*present, at]
    else:
        views = {given: [*present, len(setting.variables)]}
    for view, columns in views.items():
        plan.samples.setdefault(view, []).append(GivenThePast(test, sample.past, columns))


def _refuse_too_many(measured: int, nodes: int) -> None:
    if measured + nodes > MAX_VARIABLES:
        found = f"{measured:,} variables" + (f" and {nodes:,} intervention nodes" if nodes else "")
        raise InputError(
            f"There are {found}, and weighted facts allow {MAX_VARIABLES} in all. "
            "Choose some with the columns option, or use learn or pc."
        )


def _comparisons(environments: Sequence[Environment]) -> list[tuple[Environment, Environment]]:
    """Pairs of a baseline and an environment whose mechanisms may differ. Both have the same hard targets."""

    def altered(environment: Environment) -> bool:
        return bool(environment.changed) or not environment.targets_known

    baselines: dict[frozenset[int], Environment] = {}
    for environment in sorted(environments, key=lambda each: (altered(each), not each.targets_known)):
        baselines.setdefault(environment.intervened, environment)
    pairs = [(baselines[each.intervened], each) for each in environments if altered(each)]
    return [(baseline, other) for baseline, other in pairs if baseline is not other]


def _nodes(
    table: Table, comparisons: list[tuple[Environment, Environment]]
) -> dict[str, tuple[str, ...] | None]:
    """The name of each comparison's intervention node, with its targets if they are known."""
    nodes: dict[str, tuple[str, ...] | None] = {}
    for baseline, other in comparisons:
        name = f"I_{other.name}"
        while name in table.names or name in nodes:
            name += "_"
        targets = sorted((baseline.changed | other.changed) - table.constant)
        nodes[name] = tuple(table.names[at] for at in targets) if other.targets_known else None
    return nodes


def _sample(
    table: Table, rows: NDArray[np.intp], unmeasured: frozenset[int]
) -> tuple[Table, tuple[int, ...], frozenset[int]]:
    """The table of these rows and the columns that vary in them, those columns, and the constant ones."""
    assert table.values is not None
    varying, fixed = [], []
    for at in sorted(set(range(len(table.names))) - unmeasured - table.constant):
        values = table.values[:, at][rows]
        if np.fmin.reduce(values) < np.fmax.reduce(values):
            varying.append(at)
        elif not np.isnan(values).any():
            fixed.append(at)
    return sub_table(table, rows, np.array(varying, dtype=np.intp)), tuple(varying), frozenset(fixed)


def with_indicator(sample: Table, name: str, baseline_rows: int) -> Table:
    """The sample with one more column, which is 1 after the first `baseline_rows`."""
    assert sample.values is not None
    values = np.vstack([sample.values.T, np.arange(sample.rows) >= baseline_rows]).T
    return replace(sample, names=(*sample.names, name), levels=(*sample.levels, ("0", "1")), values=values)


def two_sample_recipe(recipe: Recipe, sample: Table) -> Recipe:
    """The test to compare two environments with.

    A correlation would miss a new slope or variance, and regression on additive noise does not suit an
    indicator, so those tests are replaced.
    """
    if recipe is MAIN_EFFECTS:  # it finds a new slope too, and only it handles all column types and designs
        continuous = not any(sample.levels[:-1]) and sample.subjects is None and not sample.serial
        return TESTS["cg"] if continuous else recipe
    substitutes = {TESTS["t"].title: TESTS["cg"], TESTS["hsic"].title: TESTS["kernel"]}
    return substitutes.get(recipe.title, recipe)
