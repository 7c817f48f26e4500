"""The SGS, PC and FCI algorithms (Spirtes, Glymour and Scheines 2000)."""

from collections.abc import Collection, Sequence

import numpy as np

from satcausal.baselines.constraint.hierarchies import thin_by_hierarchies
from satcausal.baselines.constraint.pags import Mag
from satcausal.baselines.constraint.patterns import Triples, best_dag, direct_known
from satcausal.baselines.constraint.samples import Samples
from satcausal.baselines.constraint.separators import pairs_of
from satcausal.baselines.constraint.skeleton import dependent_pairs, separate_unlinked, thin
from satcausal.baselines.run import Run
from satcausal.compiled.reach import transitive_closure
from satcausal.errors import InputError
from satcausal.evidence.independence.catalogue import TestOption
from satcausal.graphs.bitsets import bits_of, matrix_of, members, rows_of
from satcausal.graphs.equivalence import Marks, Pattern, known_class
from satcausal.graphs.graph import ARROW, CIRCLE, TAIL, Graph, Matrix
from satcausal.graphs.pag_rules import orient_pag
from satcausal.results.result import Result


class ConstraintSearch:
    """One run of SGS or PC (`dag`) or of FCI (`mag`): find the skeleton by tests, then orient its edges."""

    def __init__(
        self,
        run: Run,
        test: TestOption,
        alpha: float | None,
        limit: int | str | None,
        hidden: Collection[str] = (),
    ) -> None:
        self.run, self.edges = run, run.edges
        self.samples = Samples(run.source, test, hidden)
        self.separators = self.samples.separators(alpha, limit, run.budget)
        self.linked = dependent_pairs(run, self.separators)
        self.conflicts: list[str] = []
        self.undecided: list[list[str]] = []

    def _skeleton(self, pools: Matrix, apart: Matrix) -> None:
        """Unlink the pairs in `apart`, then those that a subset of an end's row of `pools` separates."""
        self.linked &= ~apart
        thin(self.separators, self.linked, self.edges.required_adjacent, lambda: pools)

    def dag(self, all_subsets: bool) -> Result:
        """Run PC, or SGS if `all_subsets` of the other variables are to be conditioned on."""
        names, edges = self.run.names, self.edges
        if isinstance(self.run.source, Graph) and not self.run.source.is_dag:
            raise InputError(f"{self.run.method} needs a DAG as oracle. For hidden confounders, use fci.")
        others = ~np.eye(len(names), dtype=bool)
        others[:, list(getattr(self.run.source, "constant", ()))] = False
        apart = edges.forbidden & edges.forbidden.T
        self._skeleton(others if all_subsets else self.linked, apart)
        if apart.any():
            share_a_neighbour = self.linked.astype(np.float32) @ self.linked.astype(np.float32) > 0
            separate_unlinked(self.separators, self.linked, apart & share_a_neighbour)
        known = self._known_arrows()
        triples = Triples(self.linked, self.separators)
        dag = best_dag(known, triples)
        self._note_triples(triples, dag.parents)
        estimate = known_class(dag.parents, (), known.children)
        return self._result(dag.to_graph(names), estimate.to_graph(names))

    def _known_arrows(self) -> Pattern:
        """The skeleton with the arrows that knowledge, and then the experiments, give."""
        names, known = self.run.names, Pattern.from_skeleton(rows_of(self.linked))
        if not (self.run.knowledge or self.run.past or self.samples.environments):
            return known
        direct_known(known, self.edges.required)
        for a, b in direct_known(known, self.linked & self.edges.forbidden.T):
            self.linked[a, b] = self.linked[b, a] = False
            self.conflicts.append(f"{names[a]} and {names[b]} are dependent, but knowledge allows no edge.")
        children = matrix_of(known.children)
        known = Pattern.from_marks(np.where(children, ARROW, self.linked * TAIL).astype(np.int8))
        causes, no_effect = self.samples.experiments(self.linked, self.separators.level)
        for a, b in direct_known(known, causes | no_effect.T & ~no_effect):
            self.conflicts.append(
                f"The experiments suggest that {names[a]} causes {names[b]}, which other arrows rule out."
            )
        return known

    def mag(self) -> Result:
        """Run FCI."""
        run, kept = self.run, self.edges.required_adjacent
        # A MAG directs each edge from an ancestor, so this knowledge leaves the pair no edge at all.
        apart = transitive_closure(self.edges.required) & self.edges.forbidden
        if (apart & kept).any():
            raise InputError(
                "fci cannot honour a pair that is adjacent, with a required path but no edge. Use discover."
            )
        apart = self.edges.forbidden_adjacent | apart | apart.T
        self._skeleton(self.linked, apart)
        unseparated = self.linked | separate_unlinked(self.separators, self.linked, apart)
        thin_by_hierarchies(self.separators, unseparated, kept)
        self.linked &= unseparated
        triples = Triples(self.linked, self.separators)
        found, member, marks = self._oriented(triples)
        self._note_triples(triples, rows_of(marks.T == ARROW))
        changed = (found != CIRCLE) & (found != marks)
        for a, b in pairs_of(changed | changed.T):
            pair = np.ix_([a, b], [a, b])
            ruled, drawn = (
                Graph.from_marks([run.names[a], run.names[b]], each[pair]) for each in (found, marks)
            )
            self.conflicts.append(
                f"The tests imply {ruled}, which does not fit the other edges, so {drawn} is drawn."
            )
        return self._result(
            Graph.from_marks(run.names, member, "mag"), Graph.from_marks(run.names, marks, "pag")
        )

    def _oriented(self, triples: Triples) -> list[Marks]:
        """Three matrices of marks: the output of FCI's rules, a MAG close to that, and the MAG's PAG."""
        # Where rules conflict the first wins, so order the variables by the data and not by their names.
        order = np.argsort(-self.separators.strength.sum(axis=1), kind="stable").tolist()
        ranked, back = np.ix_(order, order), np.ix_(*[np.argsort(order)] * 2)

        def collider_cost(middle: int, *parents: int) -> float:
            return triples.collider_cost(
                order[middle], *(bits_of(order[v] for v in members(s)) for s in parents)
            )

        def separates(*ranks: int) -> bool:
            middle, a, b = (order[rank] for rank in ranks)
            return (min(a, b), middle, max(a, b)) in triples.undecided or self._separates(middle, a, b)

        known = self._known_marks()[ranked]
        found = orient_pag(known, separates)
        member = Mag(found, self.edges.required[ranked], self.run.no_paths[ranked], collider_cost)
        return [marks[back] for marks in (found, member.marks, member.shared_marks(known))]

    def _separates(self, middle: int, a: int, b: int) -> bool:
        """Whether `middle` is in the separating set of a and b. True if none was found."""
        given = self.separators.separating_set(a, b)
        return given is None or middle in given

    def _known_marks(self) -> Marks:
        """The starting marks: an arrowhead at a known non-cause, a tail at a known cause, else a circle."""
        causes, no_effect = self.samples.experiments(self.linked, self.separators.level)
        required, not_cause = self.edges.required, self.edges.forbidden
        causes = required | causes & ~not_cause & ~required.T
        # As in discover, a lagged variable is exogenous, so it is a cause of its neighbours.
        causes[self.run.past] = (self.linked & ~not_cause)[self.run.past]
        marks = np.where(causes | (not_cause | no_effect).T, ARROW, CIRCLE)
        marks[causes.T] = TAIL
        return (marks * self.linked).astype(np.int8)

    def _note_triples(self, triples: Triples, into: Sequence[int]) -> None:
        """Record the undecided triples, and those on which the graph overrules the tests."""

        def is_tested(triple: tuple[int, int, int]) -> bool:
            return (
                not (triple[0] in self.run.past and triple[2] in self.run.past)
                and triple[1] not in self.run.past
            )

        undecided = filter(is_tested, sorted(triples.undecided))
        self.undecided = [[self.run.names[at] for at in triple] for triple in undecided]
        for triple in filter(is_tested, triples.overruled(into)):
            a, middle, b = (self.run.names[at] for at in triple)
            a, b = sorted([a, b])
            claim = "is a common effect" if triples.is_collider[triple] else "is not a common effect"
            self.conflicts.append(
                f"The tests say that {middle} {claim} of {a} and {b}, and the graph says otherwise."
            )

    def _result(self, graph: Graph, estimate: Graph) -> Result:
        tests, conflicts = self.separators.tests, self.conflicts
        notes = self.samples.report(self.separators)
        if conflicts:
            notes.append(
                f"Conflicts: {len(conflicts):,} of the findings were overruled by other findings"
                f"{' or by knowledge' * bool(self.run.knowledge)}, so the arrows near them are uncertain."
            )
        if self.undecided:
            notes.append(
                f"Triples that may be colliders, such as {' - '.join(self.undecided[0])}: "
                f"{len(self.undecided):,}. The tests leave them open, so they are taken as non-colliders."
            )
        details = {"tests": tests, "conflicts": conflicts, "undecided": self.undecided}
        return self.run.result(graph, estimate, notes=notes, details=details, basis=self.samples.basis)
