"""Probabilities read off a sample of graphs, and off their equivalence classes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Flags, Floats
from satcausal.budget import Budget
from satcausal.engines.sampling import Sample, standard_errors
from satcausal.graphs.separation import connected, is_acyclic, manipulate
from satcausal.graphs.weighted import CONFOUNDER, EDGE, PATH, WeightedGraphs
from satcausal.knowledge.statements import (
    Adjacent,
    Ancestor,
    Atom,
    Compound,
    Confounded,
    Formula,
    HasEdge,
    Not,
    Separated,
)
from satcausal.reasoning.classes import Classes, Link

RELATIONS: dict[type[Formula], int] = {HasEdge: EDGE, Confounded: CONFOUNDER, Ancestor: PATH}
MOST_CLASSES = 512  # with this many, a share of 0.95 has a standard error of 0.01
FEWEST_CLASSES = 16  # computed even when time is up
LEAST_ERROR = 0.001  # chains that all miss a graph this rare agree exactly, but still have an error
CLASSES_SECONDS = 5.0  # for all the classes behind `SampledByClass`
Chains = Sequence[WeightedGraphs]


def truths(graphs: WeightedGraphs, formula: Formula, separation: str) -> Flags:
    """Per graph, whether the formula holds in it."""
    if isinstance(formula, Compound):
        true = sum((truths(graphs, part, separation) for part in formula.parts), np.zeros(len(graphs), int))
        return (formula.bounds[0] <= true) & (true <= formula.bounds[1])
    assert isinstance(formula, Atom)
    a, b = graphs.nodes.index(formula.a), graphs.nodes.index(formula.b)
    if type(formula) in RELATIONS:
        return graphs.have(RELATIONS[type(formula)], a, b)
    if isinstance(formula, Adjacent):
        return graphs.have(EDGE, a, b) | graphs.have(EDGE, b, a) | graphs.have(CONFOUNDER, a, b)
    if not isinstance(formula, Separated):
        return np.array([formula.holds(graph, separation) for graph, _ in graphs])
    given, intervened = (np.isin(graphs.nodes, names) for names in (formula.given, formula.intervened))
    apart = np.empty(len(graphs), dtype=bool)
    for at in range(len(graphs)):
        directed, bidirected = graphs.matrices(at)
        sigma = separation == "sigma" and not is_acyclic(directed)
        apart[at] = not connected(*manipulate(directed, bidirected, intervened, sigma), a, given)[b]
    return apart


class Agreement(NamedTuple):
    """The probabilities that a statement holds, and that it fails, in a graph and all its equivalents."""

    holds: float | Floats
    fails: float | Floats


class MarkShares(NamedTuple):
    """Probabilities of what an equivalence class shows between a row and a column."""

    link: Floats
    tail: Floats  # a tail at the row, so the row causes the column
    arrowhead: Floats  # an arrowhead at the column, so the column does not cause the row


class SampledClasses:
    """A subsample of graphs, each with a lower and an upper bound on the edges of its equivalence class.

    `fewest` has the edges that all equivalent graphs have. `most` has every edge that some have, and a
    confounder on each link.
    """

    def __init__(self, graphs: WeightedGraphs, classes: Classes, budget: Budget) -> None:
        self._classes, self._problem, size = classes, classes.problem, len(graphs.nodes)
        graphs = graphs.thinned(MOST_CLASSES)
        chosen: list[int] = []
        bounds = []
        known: dict[bytes, tuple[NDArray, NDArray]] = {}
        # The order is random, so that stopping early still leaves a fair subsample.
        for at in np.random.default_rng(0).permutation(len(graphs)).tolist():
            if budget.expired and len(chosen) >= FEWEST_CLASSES:
                break
            if (key := graphs.edges_of(at).tobytes()) not in known:
                known[key] = _bounds(classes.links_in(graphs, at), size)
            chosen.append(at)
            bounds.append(known[key])
        self.own = graphs.chosen(chosen, graphs.weights[chosen]).normalised()
        self.fewest, self.most = (
            WeightedGraphs.from_edges(graphs.nodes, edges, self.own.weights)
            for edges in zip(*bounds, strict=True)
        )

    def _range(self, formula: Formula) -> tuple[Flags, Flags]:
        """Per class, whether the formula surely holds in all its graphs, and whether it may hold in one."""
        if isinstance(formula, Compound):
            ranges = np.array([self._range(part) for part in formula.parts], int)
            (sure, possible), (least, most) = ranges.reshape(-1, 2, len(self.own)).sum(axis=0), formula.bounds
            return (least <= sure) & (possible <= most), (least <= possible) & (sure <= most)
        own = truths(self.own, formula, self._separation)
        if isinstance(formula, Separated):
            return self._separation_range(formula, own)
        if isinstance(formula, Confounded) and self._problem.model == "dag":
            return own, own
        possible = truths(self.most, formula, self._separation)
        sure = possible if isinstance(formula, Adjacent) else truths(self.fewest, formula, self._separation)
        return own & sure, own | possible

    def _separation_range(self, atom: Separated, own: Flags) -> tuple[Flags, Flags]:
        """Equivalent graphs differ only under interventions. Adding edges never adds a separation."""
        if not atom.intervened:
            return own, own
        most = self.most.without_confounders() if self._problem.model == "dag" else self.most
        return own & truths(most, atom, "d"), own | truths(self.fewest, atom, "d")

    @property
    def _separation(self) -> str:
        return self._problem.separation if self._problem.model == "cyclic" else "d"

    def agreement(self, formula: Formula) -> Agreement:
        if isinstance(formula, Ancestor):  # tables ask for all of these
            pair = self.own.nodes.index(formula.a), self.own.nodes.index(formula.b)
            return Agreement(*(np.asarray(matrix)[pair] for matrix in self.on_paths))
        sure, possible = self._range(formula)
        return Agreement(self.own.weights @ sure, self.own.weights @ ~possible)

    @cached_property
    def on_paths(self) -> Agreement:
        """For `ancestor(row, column)`."""
        return Agreement(self.fewest.shares()[PATH].copy(), 1 - self.most.shares()[PATH])

    def midway_shares(self) -> Floats:
        """`WeightedGraphs.shares`, in which a relation that a class leaves open counts as one half."""
        known = self._classes.known
        may = np.array([known.may_cause, known.may_confound, known.may_reach])
        must = np.array([known.must_cause, np.zeros_like(known.may_cause), known.must_reach])
        return np.where(must, 1, may * (self.fewest.shares() + self.most.shares()) / 2)

    @cached_property
    def marks(self) -> MarkShares:
        sure, possible = self.fewest.shares(), self.most.shares()
        return MarkShares(possible[CONFOUNDER], sure[EDGE], possible[CONFOUNDER] - possible[EDGE].T)


def _bounds(links: list[Link], size: int) -> tuple[NDArray, NDArray]:
    """One class as its edges in `SampledClasses.fewest` and in `most`."""
    fewest, most = set[int](), set[int]()
    for a, b, kind in links:
        forward, backward = a * size + b, b * size + a
        confounded = [size * size + forward, size * size + backward]
        fewest.update([forward] if kind == "-->" else confounded if kind == "<->" else [])
        most.update(confounded, [forward] * (kind != "<->"), [backward] * (kind in ("---", "o-o")))
    return np.array(sorted(fewest), dtype=np.int64), np.array(sorted(most), dtype=np.int64)


class Sampled:
    """One sample, and the quantities computed from it.

    Probabilities come from the chains as `redraw` leaves them. Classes are those of the graphs as sampled.
    """

    def __init__(self, sample: Sample, classes: Classes, redraw: Callable[[Chains], Chains]) -> None:
        self.sample, self._classes, self._redraw = sample, classes, redraw
        self._sampled_classes: SampledClasses | None = None

    @cached_property
    def _chains(self) -> Chains:
        return self._redraw(self.sample.chains)

    @cached_property
    def graphs(self) -> WeightedGraphs:
        return WeightedGraphs.joined(self._chains).normalised()

    @cached_property
    def shares(self) -> Floats:
        """`[relation, source, target]`."""
        return self.graphs.shares().clip(max=1)

    def errors(self) -> Floats:
        """Per pair, the largest standard error of its `shares`, from the spread between the chains."""
        count, squares = len(self.sample.chains), np.zeros_like(self.shares)
        for chain in self._chains:  # one at a time, since wide tables have many pairs
            squares += (chain.shares() - self.shares) ** 2
        return np.asarray(np.sqrt(squares.max(axis=0) / (count * (count - 1)) + LEAST_ERROR**2))

    def probability(self, formula: Formula) -> float:
        if isinstance(formula, Atom) and type(formula) in RELATIONS:
            index = self.graphs.nodes.index
            return float(self.shares[RELATIONS[type(formula)], index(formula.a), index(formula.b)])
        problem = self._classes.problem
        holding = truths(self.graphs, formula, problem.separation if problem.model == "cyclic" else "d")
        return float(np.average(holding, weights=self.graphs.weights))

    def classes(self, budget: Budget) -> SampledClasses:
        if self._sampled_classes is None:
            graphs = WeightedGraphs.joined(self.sample.chains).normalised()
            self._sampled_classes = SampledClasses(graphs, self._classes, budget)
        return self._sampled_classes


class SampledByClass(Sampled):
    """For evidence that uses shape among hidden confounders, where only a graph's class can be trusted.

    A statement counts in full where the whole class has it, and half where the class leaves it open.
    """

    @cached_property
    def _by_chain(self) -> list[SampledClasses]:
        chains = self.sample.chains
        most, seconds = MOST_CLASSES // len(chains), CLASSES_SECONDS / len(chains)
        return [
            SampledClasses(each.distinct().thinned(most), self._classes, Budget(seconds)) for each in chains
        ]

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(np.mean([each.midway_shares() for each in self._by_chain], axis=0).clip(max=1))

    def errors(self) -> Floats:
        errors = standard_errors([each.midway_shares() for each in self._by_chain]).max(axis=0)
        return np.asarray(np.hypot(errors, LEAST_ERROR))

    def probability(self, formula: Formula) -> float:
        if type(formula) in RELATIONS:
            return super().probability(formula)
        if isinstance(formula, Not):
            return 1 - self.probability(~formula)
        holds, fails = np.array([each.agreement(formula) for each in self._by_chain]).mean(axis=0)
        return float(1 + holds - fails) / 2
