"""A facts problem as weighted partial MaxSAT: hard clauses, and soft literals with integer weights."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from satcausal.budget import Budget
from satcausal.encodings.cnf import Literals
from satcausal.encodings.cores import find_cores
from satcausal.encodings.graph_clauses import GraphClauses
from satcausal.evidence.facts import Facts
from satcausal.problem import MAX_WEIGHT, Problem

FINEST_SCALE = 10**9  # weights are kept to nine decimals at most
LARGEST_TOTAL = 2**62  # the file formats need the sum of weights to fit a signed 64-bit integer
ROUNDING = 1e-14  # a scaled weight within this relative error of an integer is taken as whole


class WeightedClauses(NamedTuple):
    """A graph's cost is the weight of the false `soft` literals, divided by `scale`."""

    graph: GraphClauses
    soft: dict[int, int]
    scale: float
    facts: Facts  # those with a weight
    satisfied: Literals  # one literal for each of them

    def add_cores(self) -> Literals:
        """Add a clause for each core. They are already implied, but unit propagation would not find them.

        Returns the cores' literals. Cores whose independences are in few others come first, so that a greedy
        pass can take many that do not overlap.
        """
        cores = find_cores(self.facts).fixed
        self.graph.cnf.add_rows(-self.satisfied[cores])
        weights, independences = np.minimum(self.facts.weight, MAX_WEIGHT), cores[:, :2]
        demand = np.bincount(independences.ravel(), weights[cores].min(axis=1).repeat(2), len(weights))
        return self.satisfied[cores[np.argsort((demand / weights)[independences].min(axis=1), kind="stable")]]


def integer_scale(weights: np.ndarray, largest_total: float = LARGEST_TOTAL) -> float:
    """The smallest power of ten that makes the weights whole, as far as precision and the total allow."""
    scale = 1.0
    while weights.sum() * scale > largest_total:
        scale /= 10
    while scale < FINEST_SCALE and weights.sum() * scale * 10 <= largest_total:
        if np.allclose(weights * scale, np.rint(weights * scale), rtol=ROUNDING, atol=0):
            break
        scale *= 10
    return scale


def encode_facts(
    problem: Problem[Facts], budget: Budget, largest_total: float = LARGEST_TOTAL
) -> WeightedClauses:
    """Encode the facts and the knowledge. Raises TimeoutError if the budget ends first."""
    graph = GraphClauses(problem)
    facts = problem.evidence.subset(np.flatnonzero(problem.evidence.weight > 0))
    satisfied = graph.satisfied(facts, budget)
    rules = [rule for rule in problem.knowledge.rules if rule.weight > 0]
    literals = np.append(satisfied, np.array([graph.literal(rule.formula) for rule in rules], dtype=np.int32))
    weights = np.append(facts.weight, [rule.weight for rule in rules])
    hard = weights == math.inf
    graph.cnf.add(literals[hard])
    scale = integer_scale(weights[~hard], largest_total)
    soft: dict[int, int] = defaultdict(int)
    for literal, weight in zip(literals[~hard].tolist(), (weights[~hard] * scale).tolist(), strict=True):
        if round(weight):
            soft[literal] += round(weight)
    return WeightedClauses(graph, dict(soft), scale, facts, satisfied)
