"""Prove which features all optimal graphs share, by asking for an optimal graph that lacks one."""

from collections.abc import Iterator
from itertools import islice, permutations

from satcausal.budget import Budget
from satcausal.graphs.graph import Edge, Graph
from satcausal.graphs.summary import Summary
from satcausal.knowledge.statements import Atom, Confounded, Formula, any_of
from satcausal.problem import tie
from satcausal.reasoning.equivalents import Equivalents
from satcausal.reasoning.features import LINKS, Features, literal
from satcausal.reasoning.reasoner import Reasoner
from satcausal.reasoning.rivals import depends_on_direction, has_rival, near_classes

MOST_CLASSES_LISTED = 30  # with more tied classes, asking for a differing graph is quicker than listing them
JOINT_PROOF_SHARE = 0.7  # the rest of the time proves claims one by one


class _Claims:
    """The features shared by the optimal graphs seen so far. Each is a *claim* until it is proven."""

    def __init__(self, features: Features, graph: Graph) -> None:
        self.features = features
        self.shared = self._of(graph)
        self.ever_linked = {atom for atom, value in self.shared.items() if value and isinstance(atom, LINKS)}

    def _of(self, graph: Graph) -> dict[Atom, bool]:
        orientation = (
            self.features.class_orientation if self.features.classes_tie else self.features.orientation
        )
        return self.features.skeleton(graph) | orientation(graph)

    def narrow_to(self, graph: Graph) -> None:
        self.keep_agreed(self._of(graph))

    def keep_agreed(self, other: dict[Atom, bool]) -> None:
        self.shared = {atom: value for atom, value in self.shared.items() if other.get(atom) == value}
        self.ever_linked |= {atom for atom, value in other.items() if value and isinstance(atom, LINKS)}

    def leave_open_in_class(self, graph: Graph) -> None:
        """Keep only what the graph's whole equivalence class shares."""
        fixed = self.features.skeleton(graph) | self.features.class_orientation(graph)
        self.shared = {atom: value for atom, value in self.shared.items() if fixed.get(atom) == value}

    def leave_open_marks(self, shown: Graph) -> None:
        """Drop the claims about the edge ends that this CPDAG or PAG does not orient."""
        for a, b, kind in shown.edges:
            for end in {"o->": [(a, b)], "o-o": [(a, b), (b, a)], "---": [(a, b), (b, a)]}.get(kind, []):
                self.shared.pop(self.features.tail(*end), None)

    def differing(self, atoms: list[Atom] | None = None) -> Formula:
        """The formula that a graph lacks one of these shared features; by default, any of them."""
        return any_of(
            literal(atom, not self.shared[atom]) for atom in (self.shared if atoms is None else atoms)
        )

    def worth_proving(self) -> list[Atom]:
        """The claims that the summary would rest on, if there is no time to prove all."""
        return [atom for atom, value in self.shared.items() if value or not isinstance(atom, LINKS)]

    def summary(self, proven: dict[Atom, bool], complete: bool) -> Summary:
        unknown_kind = "---" if self.features.problem.model == "dag" else "o-o"
        edges: list[Edge] = []
        uncertain: list[Edge] = []
        for link in self.ever_linked:
            if proven.get(link):
                edges += list(self._edges(link.a, link.b, proven)) or [Edge(link.a, link.b, unknown_kind)]
            else:
                uncertain.append(Edge(link.a, link.b, unknown_kind))
        form = "pag" if self.features.by_mag else None
        return Summary(self.features.problem.variables, edges, uncertain, complete, form=form)

    def _edges(self, a: str, b: str, proven: dict[Atom, bool]) -> Iterator[Edge]:
        tail = {(a, b): proven.get(self.features.tail(a, b)), (b, a): proven.get(self.features.tail(b, a))}
        confounded = proven.get(Confounded(a, b)) or all(value is False for value in tail.values())
        if confounded:
            yield Edge(a, b, "<->")
        for (source, target), value in tail.items():
            if value:
                yield Edge(source, target)
            elif value is None and tail[target, source] is False and not confounded:
                yield Edge(source, target, "-->" if self.features.problem.model == "dag" else "o->")


class _ClassClaims(_Claims):
    """The features shared by all the allowed DAGs of the optimal equivalence classes.

    It serves scores whose nonlinear terms or unequal variances give equivalent DAGs different values.
    """

    def __init__(self, reasoner: Reasoner, graph: Graph, budget: Budget) -> None:
        self._reasoner, self._budget = reasoner, budget
        self._has_all_arrows, self._saw_all_classes = True, False
        super().__init__(reasoner.features, graph)

    def _of(self, graph: Graph) -> dict[Atom, bool]:
        return self._of_class(self._reasoner.equivalents(graph))

    def _of_class(self, equivalents: Equivalents) -> dict[Atom, bool]:
        try:
            pattern = equivalents.shared(self._budget)
        except TimeoutError:
            pattern, self._has_all_arrows = equivalents.pattern, False
        shown = pattern.to_graph(self.features.problem.variables)
        return self.features.skeleton(shown) | self.features.drawn_orientation(shown)

    def narrow_to_tied_classes(self, budget: Budget) -> bool:
        """Narrow the claims to all tied classes. Returns whether it is proven that there are no others."""
        tied = near_classes(self._reasoner, self.features.problem.evidence.resolution, budget)
        for equivalents, _ in tied.classes:
            self.keep_agreed(self._of_class(equivalents))
        self._saw_all_classes = tied.complete
        return tied.complete

    def worth_proving(self) -> list[Atom]:
        """Add the claims that an arrow's tail is not adjacent to its head's neighbours, which compel it."""
        arrows = self._arrows(self.shared)
        links = [atom for atom, value in self.shared.items() if value and isinstance(atom, LINKS)]
        ends = [pair for link in links for pair in permutations(link.names)]
        apart = {frozenset((a, c)) for a, b in arrows for middle, c in ends if middle == b}
        missing = [atom for atom in self.shared if isinstance(atom, LINKS) and frozenset(atom.names) in apart]
        return list(dict.fromkeys(super().worth_proving() + missing))

    def _arrows(self, claims: dict[Atom, bool]) -> set[tuple[str, str]]:
        drawn = (atom for atom, value in claims.items() if not isinstance(atom, LINKS))
        return {(atom.a, atom.b) if claims[atom] else (atom.b, atom.a) for atom in drawn}

    def _compelled(self, proven: dict[Atom, bool]) -> set[tuple[str, str]]:
        """The proven arrows that are compelled, and so are in every equivalent of an optimal DAG too."""
        prior, arrows = self._reasoner.direction_prior, self._arrows(proven)
        apart = {
            frozenset(atom.names) for atom, value in proven.items() if isinstance(atom, LINKS) and not value
        }

        def is_given(a: str, b: str) -> bool:
            """Whether an intervention on just one end, or the knowledge, fixes the direction."""
            is_intervened = any((a in names) != (b in names) for names in self.features.targets)
            return is_intervened or bool(prior.fixed[prior.position[a]] >> prior.position[b] & 1)

        def follows(a: str, b: str) -> bool:
            """By the first two rules of Meek (1995)."""
            return any((y == a and {x, b} in apart) or (x == a and (y, b) in kept) for x, y in kept)

        kept = {
            (a, b) for a, b in arrows if is_given(a, b) or any(y == b and {a, x} in apart for x, y in arrows)
        }
        while more := {arrow for arrow in arrows - kept if follows(*arrow)}:
            kept |= more
        return kept

    def summary(self, proven: dict[Atom, bool], complete: bool) -> Summary:
        if not self._saw_all_classes:  # an unlisted class may leave open an arrow that its best DAG has
            unsure = self._arrows(proven) - self._compelled(proven)
            ends = {self.features.tail(*pair) for arrow in unsure for pair in permutations(arrow)}
            proven, complete = {atom: proven[atom] for atom in proven.keys() - ends}, complete and not unsure
        return super().summary(proven, complete and self._has_all_arrows)


def summarise(reasoner: Reasoner, graph: Graph, cost: float, budget: Budget) -> Summary:
    """The features shared by all graphs that tie with the optimal `graph`."""
    budget.stage("Comparing the best graphs")
    features, cutoff = reasoner.features, cost + max(tie(cost), reasoner.problem.evidence.resolution)
    claims = (
        _ClassClaims(reasoner, graph, budget) if features.shape_splits_classes else _Claims(features, graph)
    )
    joint = budget.part(JOINT_PROOF_SHARE)
    if _narrow_by_listing(reasoner, claims, joint, cutoff):
        return claims.summary(claims.shared, complete=True)

    saw_all_ties = _narrow_to_near_ties(reasoner, claims, graph, joint)

    def holds_in_all(atoms: list[Atom], step: Budget) -> bool | None:
        nonlocal saw_all_ties
        outcome = reasoner.best(claims.differing(atoms), step, cutoff=cutoff, floor=cutoff)
        if outcome.graph is not None and outcome.cost <= cutoff:
            claims.narrow_to(outcome.graph)
            saw_all_ties &= _narrow_to_near_ties(reasoner, claims, outcome.graph, step)
            return False
        return True if outcome.bound >= cutoff else None

    while (verdict := holds_in_all(list(claims.shared), joint)) is False:
        pass
    if verdict:
        return claims.summary(claims.shared, complete=saw_all_ties)
    drawn, proven = claims.worth_proving(), {}
    for done, atom in enumerate(drawn):
        if atom in claims.shared and holds_in_all([atom], budget.part(1 / (len(drawn) - done))):
            proven[atom] = claims.shared[atom]
    # A near tie that was met later may have overturned a claim.
    return claims.summary({atom: proven[atom] for atom in proven if atom in claims.shared}, complete=False)


def _narrow_to_near_ties(reasoner: Reasoner, claims: _Claims, graph: Graph, budget: Budget) -> bool:
    """Narrow the claims to graphs that score lower only by chance or an artefact. False if time ran out."""
    if isinstance(claims, _ClassClaims):
        return True
    if reasoner.problem.evidence.beyond_separations:
        claims.leave_open_marks(reasoner.classes.of(graph))
    finished = True
    for near_ties in () if claims.features.classes_tie else claims.features.near_ties(graph):
        cutoff = reasoner.problem.cost(graph) + near_ties.slack
        while True:
            tied = reasoner.best(near_ties.formula & claims.differing(), budget, cutoff=cutoff, floor=cutoff)
            if tied.graph is None or tied.cost > cutoff:
                break
            claims.narrow_to(tied.graph)
        if tied.bound < cutoff:
            claims.leave_open_in_class(graph)
            finished = False
    return finished


def _narrow_by_listing(reasoner: Reasoner, claims: _Claims, budget: Budget, cutoff: float) -> bool:
    """Narrow the claims to each tied equivalence class in turn. Returns whether all were listed."""
    if isinstance(claims, _ClassClaims):
        return claims.narrow_to_tied_classes(budget)
    if not claims.features.classes_tie:
        return False
    classes = reasoner.engine.ranked(budget, classes=True, cutoff=cutoff)
    if classes is None:
        return False
    for outcome in islice(classes, MOST_CLASSES_LISTED):
        if reasoner.checked(outcome).graph is None or outcome.graph is None:
            return False
        claims.narrow_to(outcome.graph)
    return next(classes, None) is None


def agreement(
    reasoner: Reasoner, formulas: list[Formula], graph: Graph, cost: float, budget: Budget, optimal: bool
) -> list[str]:
    """Per formula, whether "all", "none" or "some" graphs as good as `graph` satisfy it, or "unknown"."""
    problem, cutoff = reasoner.problem, cost + tie(cost)
    shared = {
        each: each.holds(graph, problem.separation) for each in formulas if not problem.constants_in(each)
    }
    while True:
        differing = any_of(~each if value else each for each, value in shared.items())
        rival = reasoner.best(differing, budget, cutoff=cutoff, floor=cutoff)
        if rival.graph is None or rival.cost > cutoff:
            break
        shared = {each: v for each, v in shared.items() if each.holds(rival.graph, problem.separation) == v}
    words = {True: "all", False: "none"} if rival.bound >= cutoff else {}
    varies = "some" if optimal else "unknown"

    def word(formula: Formula) -> str:
        if formula not in shared:
            return varies
        if words and reasoner.features.shape_splits_classes and depends_on_direction(formula):
            disputed = has_rival(reasoner, ~formula if shared[formula] else formula, 0.0, budget)
            if disputed is not False:
                return varies if disputed else "unknown"
        return words.get(shared[formula], "unknown")

    return list(map(word, formulas))
