"""Encodes the choice of a family per variable, with any knowledge, as MaxSAT or as an integer program."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from satcausal.encodings.cnf import FALSE, TRUE, Cnf
from satcausal.encodings.graph_clauses import GraphClauses
from satcausal.encodings.imsets import Imsets
from satcausal.encodings.instances import ClauseInstance, LinearInstance, Program
from satcausal.encodings.integer_program import FamilyProgram, Row
from satcausal.encodings.weighted_clauses import integer_scale
from satcausal.knowledge.statements import Formula
from satcausal.problem import Problem

Demands = Sequence[tuple[Formula, float]]  # each formula with the cost of breaking it; infinite if hard


class _EdgeClauses(GraphClauses):
    """A Boolean variable for each edge that some family has. The caller must forbid cycles."""

    def __init__(self, problem: Problem, program: Program) -> None:
        self.problem, self.cnf = problem, Cnf()
        self.directed = self._variables(program.possible(program.parents))
        self.bidirected = np.full_like(self.directed, FALSE)
        self.confounders = program.confounders()
        for (a, b), literal in zip(self.confounders, self.cnf.fresh(len(self.confounders)), strict=True):
            self.bidirected[a, b] = self.bidirected[b, a] = literal
        self._literals, self._manipulated = {}, {}

    def edges(self) -> Iterator[tuple[int, int, int]]:
        for source, target in np.argwhere(self.directed != FALSE).tolist():
            yield source, target, int(self.directed[source, target])

    def demand(self, demands: Demands) -> list[tuple[int, float]]:
        """Assert the hard demands. Returns the literals of the others, with their weights."""
        literals = [(self.literal(formula), weight) for formula, weight in demands]
        self.cnf.add([literal for literal, weight in literals if weight == math.inf])
        return [(literal, weight) for literal, weight in literals if weight < math.inf]


def family_clauses(
    problem: Problem, program: FamilyProgram, demands: Demands, constant: float
) -> ClauseInstance:
    """Encode the problem as weighted MaxSAT, with an order encoding of each variable's families.

    The families are sorted best first, and a soft clause charges for each step down that list.
    """
    graph = _EdgeClauses(problem, program)
    cnf = graph.cnf
    chosen = cnf.fresh(len(program.cost))
    reached = np.full(len(chosen), TRUE, dtype=np.int32)  # this family or a worse one is chosen
    later = np.flatnonzero(np.diff(program.child) == 0) + 1
    reached[later] = cnf.fresh(len(later))
    passed = np.full(len(chosen), FALSE, dtype=np.int32)
    passed[later - 1] = reached[later]
    cnf.add(-passed, reached)
    cnf.add(-chosen, reached)
    cnf.add(-chosen, -passed)
    cnf.add(chosen, -reached, passed)
    for source, target, literal in graph.edges():
        holders = chosen[program.with_edge(source, target)]
        cnf.add(-holders, literal)
        cnf.add_rows(np.append(holders, -literal)[None])
    cnf.add(-graph.ancestry.diagonal())
    wishes = graph.demand(demands)
    scale = integer_scale(np.append(program.regret, [weight for _, weight in wishes]))
    steps = np.diff(np.rint(program.regret * scale).astype(np.int64))[later - 1]
    soft = defaultdict(int, zip((-reached[later]).tolist(), steps.tolist(), strict=True))
    for literal, weight in wishes:
        soft[literal] += round(weight * scale)
    weighted = {literal: weight for literal, weight in soft.items() if weight}
    return ClauseInstance(graph, weighted, scale, chosen, program.least_cost + constant, program)


def _pair_rows(program: Program) -> Iterator[Row]:
    """Forbid cycles of length two. The rank constraints imply this, but their LP relaxation does not."""
    possible = program.possible(program.parents)
    for a, b in np.argwhere(np.triu(possible & possible.T)).tolist():
        columns = [*program.with_edge(a, b).tolist(), *program.with_edge(b, a).tolist()]
        yield Row(columns, [1] * len(columns), None, 1)


def _clause_rows(graph: _EdgeClauses, program: Program, shift: int) -> Iterator[Row]:
    """Write the knowledge's clauses as linear rows. Their variable v is column `shift + v`."""
    holders = [(literal, program.with_edge(source, target)) for source, target, literal in graph.edges()]
    holders += [(int(graph.bidirected[pair]), columns) for pair, columns in graph.confounders.items()]
    for literal, columns in holders:
        yield Row.sum_of(columns.tolist(), shift + literal)
    for clause in graph.cnf.clauses():
        signs = [1 if literal > 0 else -1 for literal in clause]
        yield Row([shift + abs(literal) for literal in clause], signs, 1 - signs.count(-1), None)


def _stacked(rows: Iterable[Row], width: int) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """Stack rows into a sparse matrix, with the sense and right-hand side of each."""
    columns, coefficients, ends = array("q"), array("q"), [0]
    senses, limits = [], []
    for row in rows:
        columns.extend(row.columns)
        coefficients.extend(row.coefficients)
        ends.append(len(columns))
        senses.append("L" if row.lower is None else "G" if row.upper is None else "E")
        limits.append(row.upper if row.lower is None else row.lower)
    matrix = csr_array((np.array(coefficients), np.array(columns), ends), shape=(len(limits), width))
    matrix.sum_duplicates()
    return matrix, np.array(senses), np.array(limits)


def family_rows(
    problem: Problem,
    program: Program,
    demands: Demands,
    constant: float,
    implied: Iterable[Row] = (),
    imsets: Imsets | None = None,
) -> LinearInstance:
    """Encode the problem as a complete integer program.

    `implied` rows only tighten the relaxation. With `imsets`, the objective is put on their entries.
    """
    rows = chain(program.convexity_rows(), program.rank_rows(), _pair_rows(program))
    cost = np.append(imsets.remainder if imsets else program.regret, np.zeros(program.size))
    offset, graph = program.least_cost + constant, None
    if demands:
        graph, shift = _EdgeClauses(problem, program), len(cost) - 1
        wishes = graph.demand(demands)
        rows = chain(rows, _clause_rows(graph, program, shift))
        cost = np.append(cost, np.zeros(graph.cnf.variables))
        for literal, weight in wishes:
            cost[shift + abs(literal)] += -weight if literal > 0 else weight
            offset += weight if literal > 0 else 0
    if imsets:
        entries = enumerate(imsets.holders(np.arange(len(program.cost))), len(cost))
        rows = chain(rows, (Row.sum_of(holders, entry) for entry, holders in entries))
        cost, offset = np.append(cost, imsets.cost), offset + imsets.offset
    stacked = _stacked(chain(rows, implied), len(cost))
    return LinearInstance(
        problem.variables, program, graph, cost, offset, *stacked, imsets.sets if imsets else ()
    )
