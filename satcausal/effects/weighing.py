"""Choose an adjustment set across the probable graphs, and find the sets that dissenting graphs require."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from satcausal.effects.question import Question
from satcausal.graphs.adjustment import Criterion
from satcausal.graphs.bitsets import bits_of, members

# The probability that a set must be valid for a single estimate to be given. Sampled DAGs overstate the
# uncertainty, so at this level the intervals of simulated effects already have their nominal coverage. Graphs
# with hidden causes do not overstate it, and need more.
SURE, SURE_DESPITE_HIDDEN = 0.8, 0.9
# The probability of "no causal path" that is needed to report a zero without any regression. It is higher
# because one undetected weak link can reverse the arrows. With hidden causes, no probability is enough.
SURE_OF_NONE = 0.99
LEAST_GAIN = 0.01  # in probability, for a variable to join or leave the set: two of 200 sampled graphs
MOST_IN_CLASS = 16  # parent sets of the cause that are tried in each class, which bounds the time

Set = int | None  # of nodes to adjust for; None where the effect is zero and no set would show that
NO_SET = -1  # where there may be an effect, and no set is valid


class Probable(NamedTuple):
    """One probable graph, as two adjustment criteria."""

    weight: float
    in_class: Criterion  # for the graph's whole equivalence class
    alone: Criterion  # for the graph itself


class Rival(NamedTuple):
    """Graphs in which the chosen set is not valid, grouped by the sets that they require instead."""

    weight: float
    sets: frozenset[Set]  # required by the members of their class, among which the evidence cannot choose
    own: Set  # required by the sampled member


class Weighed:
    """Weighted graphs, and how far they support any adjustment set.

    If they were `learned`, a missing link may be weak and not absent. `probable` says that the weights are
    probabilities. A graph of weight zero comes first: it is the one that the result shows.
    """

    def __init__(
        self, graphs: Sequence[Probable], question: Question, *, learned: bool = False, probable: bool = False
    ) -> None:
        self.graphs = sorted(graphs, key=lambda each: (each.weight > 0, -each.weight))
        self.question, self.learned, self.probable = question, learned, probable
        self.path = _total(each for each in graphs if each.alone.starts)  # the probability of a causal path
        self.no_path_in_class = _total(each for each in graphs if not each.in_class.starts)
        self._may_be_masked = learned and question.may_be_confounded  # a confounder may hide or mimic a path

    @property
    def needed_support(self) -> float:
        return SURE_DESPITE_HIDDEN if self._may_be_masked else SURE

    def possible_mediators(self, criterion: Criterion, given: int) -> int:
        """The set's members that are confounded with the cause. A weak link would make them its effects."""
        return given & criterion.partners & ~self.question.unaffected if self._may_be_masked else 0

    @property
    def is_surely_none(self) -> bool:
        return self.no_path_in_class >= SURE_OF_NONE and not self._may_be_masked

    @property
    def may_be_all_confounding(self) -> bool:
        """Whether hidden confounding could plausibly explain the whole association."""
        return self._may_be_masked and self.path < SURE

    @property
    def needs_witness(self) -> bool:
        """Whether knowledge leaves room for a hidden confounder beside the first step of a causal path."""
        confounded = self.question.possibly_confounded
        exposed = (each for each in self.graphs if confounded & bits_of(each.alone.starts))
        return _total(exposed) > 1 - SURE

    def _suspects(self, criterion: Criterion) -> int:
        """In a graph with no causal path, the nodes that would be mediators if an arrow were reversed."""
        if criterion.starts or not self.learned:
            return 0
        return criterion.dependents & ~self.question.unaffected & ~criterion.parents

    def backs(self, criterion: Criterion, given: int) -> bool:
        """Whether the set is valid in the class, and would not hide an effect that the class missed."""
        if not criterion.starts and self._may_be_masked:
            return False
        return not given & self._suspects(criterion) and criterion.is_valid(given)

    def support(self, given: int) -> float:
        """The probability of the classes that back the set."""
        return _total(each for each in self.graphs if self.backs(each.in_class, given))

    def validity(self, given: int) -> float:
        """The probability that the set is valid.

        Equivalent DAGs each count separately. The data cannot tell whether a link also hides a confounder, so
        with hidden causes a class counts only if the set is valid in all of its members.
        """
        if self.question.hidden_causes:
            return _total(each for each in self.graphs if each.in_class.is_valid(given))
        return _total(each for each in self.graphs if each.alone.is_valid(given))

    def best_set(self) -> int | None:
        """For a given graph, the most precise set. For learned ones, a cautious set (VanderWeele 2019).

        The cautious set holds all that is known to precede the cause. It adds the other probable causes of
        the cause or the outcome, unless they probably follow the cause. Two passes then add or drop single
        variables where that raises the set's support.
        """
        if not self.learned:
            return self.graphs[0].in_class.most_precise
        question = self.question
        votes, follows = np.zeros((2, len(question.variables)))
        for weight, criterion, _ in self.graphs:
            wanted = ((criterion.most_precise or 0) | criterion.parents) & ~self._suspects(criterion)
            votes[list(members(wanted & ~criterion.descendants))] += weight
            follows[list(members(criterion.descendants))] += weight
        placed = question.before | question.after | question.unusable
        ranked = np.argsort(-votes, kind="stable")[: np.count_nonzero(votes)].tolist()
        free = [node for node in ranked if not placed >> node & 1 and follows[node] < 0.5]
        chosen = question.before | bits_of(node for node in free if votes[node] > 0.5)
        # With hidden causes, even an earlier variable may open a path.
        free += [*members(question.before)] * question.may_be_confounded
        support = self.support(chosen)
        for node in free * 2:
            other = chosen ^ 1 << node
            gain = 1 - SURE if question.before >> node & 1 else LEAST_GAIN
            if support + gain < 1 and (rival := self.support(other)) > support + gain:
                chosen, support = other, rival
        return chosen

    def nearest(self, criterion: Criterion, given: int | None) -> Set:
        """The set most like `given` that is valid in the class. It may be None or `NO_SET`."""
        if given is None:
            return criterion.most_precise
        cautious = given & ~(criterion.descendants | self._suspects(criterion)) | criterion.parents
        for each in given, cautious, criterion.most_precise:
            if each is not None and not each & self.question.after and self.backs(criterion, each):
                return each
        return NO_SET if criterion.starts or self._may_be_masked else None

    def rivals(self, given: int) -> list[Rival]:
        """The graphs that do not back the set, heaviest first. Classes with no valid set are left out."""
        weights = defaultdict[tuple[frozenset[Set], Set], float](float)
        for weight, criterion, alone in self.graphs:
            if not weight or self.backs(criterion, given):
                continue
            if criterion.undirected_starts and criterion.may_confound is None and criterion.shared:
                options = list(islice(self.question.by_parents(criterion.shared), MOST_IN_CLASS + 1))
                sets = frozenset(self.nearest(each, given) for _, each in options[:MOST_IN_CLASS])
                if NO_SET not in sets and len(options) <= MOST_IN_CLASS:
                    weights[sets, self.nearest(alone, given)] += weight
            elif (own := self.nearest(criterion, given)) != NO_SET:
                weights[frozenset([own]), own] += weight
        return sorted(
            (Rival(weight, *sets) for sets, weight in weights.items()), key=lambda each: -each.weight
        )

    def witnesses(self, given: int) -> list[tuple[int, int]]:
        """The nodes that are instruments in most of the graphs, each with its adjustment set.

        Such a node is a witness: its missing link with the outcome bounds hidden confounding.
        """
        question, found = self.question, []
        for node in members(((1 << len(question.variables)) - 1) & ~question.unusable & ~question.after):
            rest = given & ~(1 << node)
            if _total(each for each in self.graphs if each.alone.is_instrument(node, rest)) > 0.5:
                found.append((node, rest))
        return found

    def obstacles(self) -> list[Probable]:
        """The graphs in whose class the cause may act, and no set is valid."""
        return [each for each in self.graphs if each.in_class.starts and not each.in_class.is_adjustable]


def _total(graphs: Iterable[Probable]) -> float:
    return min(sum(each.weight for each in graphs), 1.0)
