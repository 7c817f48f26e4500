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
from satcausal.evidence.facts import MAX_VARIABLES
from satcausal.evidence.independence.base import MIN_ROWS, IndependenceTest, Recipe, sub_table
from satcausal.evidence.independence.catalogue import TESTS, TestOption, bind, choose_test, make_test
from satcausal.evidence.independence.nonlinear import NonlinearTest
from satcausal.evidence.independence.oracle import OracleTest
from satcausal.graphs.graph import Graph


class Setting(NamedTuple):
    """What a sample's tests are about. Variables are positions in `Plan.variables`."""

    variables: tuple[int, ...]  # those that vary in the sample
    intervened: frozenset[int] = frozenset()
    fixed: frozenset[int] = frozenset()  # the same in every row, and so part of every conditioning set
    node: int | None = None  # if given, the only tests are of this intervention node, the last column


@dataclass
class Plan:
    variables: tuple[str, ...]
    title: str
    samples: dict[Setting, list[IndependenceTest]] = field(default_factory=dict)
    isolated: tuple[str, ...] = ()
    context: dict[str, tuple[str, ...] | None] = field(default_factory=dict)  # each node's targets, if known
    affordable: int = IndependenceTest.affordable
    notes: tuple[str, ...] = ()


def plan_oracle(
    graph: Graph,
    test: TestOption,
    hidden: Iterable[str],
    interventions: Sequence[Iterable[str]],
    separation: str,
) -> Plan:
    plan = Plan(make_test(graph, test, hidden=hidden).names, "oracle")
    _refuse_too_many(len(plan.variables), 0)
    for targets in map(as_names, interventions):
        for name in targets:
            require_known("intervention target", name, plan.variables)
        setting = Setting(tuple(range(len(plan.variables))), frozenset(map(plan.variables.index, targets)))
        plan.samples[setting] = [OracleTest(graph, hidden, targets, separation)]
    return plan


def plan_table(table: Table, test: TestOption) -> Plan:
    comparisons = _comparisons(table.environments)
    _refuse_too_many(len(table.names), len(comparisons))
    table, recipe = choose_test(table, test)
    context = _nodes(table, comparisons)
    isolated = tuple(table.names[at] for at in sorted(table.constant))
    plan = Plan((*table.names, *context), recipe.title, {}, isolated, context, notes=table.notes)
    if recipe.title in (TESTS["kernel"].title, TESTS["hsic"].title):
        plan.affordable = NonlinearTest.affordable
    nodes = frozenset(range(len(table.names), len(plan.variables)))
    if table.covariance is not None:
        varying = tuple(at for at in range(len(table.names)) if at not in table.constant)
        names, covariance = [table.names[at] for at in varying], table.covariance[np.ix_(varying, varying)]
        sample = Table(tuple(names), (None,) * len(names), table.rows, None, covariance)
        plan.samples[Setting(varying)] = [bind(sample, recipe)]
        return plan
    for environment in table.environments or [Environment("", np.arange(table.rows))]:
        if len(environment.rows) >= MIN_ROWS:
            sample, varying, fixed = _sample(table, environment.rows, environment.unmeasured)
            setting = Setting(varying, environment.intervened, fixed | nodes)
            plan.samples.setdefault(setting, []).extend([bind(sample, recipe)] if len(varying) > 1 else [])
    for node, (baseline, other) in enumerate(comparisons, len(table.names)):
        rows = np.concatenate([baseline.rows, other.rows])
        sample, varying, fixed = _sample(table, rows, baseline.unmeasured | other.unmeasured)
        setting = Setting(varying, other.intervened, fixed | nodes - {node}, node)
        sample = with_indicator(sample, plan.variables[node], len(baseline.rows))
        plan.samples[setting] = [bind(sample, two_sample_recipe(recipe))]
    return plan


def _refuse_too_many(measured: int, nodes: int) -> None:
    if measured + nodes > MAX_VARIABLES:
        found = f"{measured:,} variables" + (f" and {nodes:,} intervention nodes" if nodes else "")
        raise InputError(
            f"There are {found}, and weighted facts allow {MAX_VARIABLES} in all. "
            "Choose some with the columns option, or use learn or pc."
        )


def _comparisons(environments: Sequence[Environment]) -> list[tuple[Environment, Environment]]:
    """Each environment whose mechanisms may have changed, after a baseline with the same hard targets."""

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
    """The rows' table of the columns that vary there, those columns, and the ones that do not."""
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
    assert sample.values is not None
    values = np.vstack([sample.values.T, np.arange(sample.rows) >= baseline_rows]).T
    return replace(sample, names=(*sample.names, name), levels=(*sample.levels, ("0", "1")), values=values)


def two_sample_recipe(recipe: Recipe) -> Recipe:
    """Correlation would miss a new slope or variance, and an indicator has no additive noise."""
    substitutes = {TESTS["t"].title: TESTS["cg"], TESTS["hsic"].title: TESTS["kernel"]}
    return substitutes.get(recipe.title, recipe)
