"""Identify an effect from the graphs alone: find an adjustment set or an instrument, or the obstacle."""

from itertools import islice
from typing import NamedTuple

from satcausal.effects import obstacles
from satcausal.effects.obstacles import Obstacles
from satcausal.effects.question import Question
from satcausal.effects.sources import DrawnGraph
from satcausal.effects.weighing import SURE, Weighed
from satcausal.graphs.adjustment import Criterion
from satcausal.graphs.bitsets import members, reachable, rows_of

MOST_MINIMAL_SETS = 20  # there can be exponentially many


class Identification(NamedTuple):
    criterion: Criterion  # of the most probable equivalence class that agrees with this finding
    chosen: (
        int | None
    )  # the best set, even if there are obstacles. None if the effect is zero, or no set works
    weighed: Weighed | None = None  # None if the knowledge alone settled the question
    has_path: bool = True
    obstacles: Obstacles | None = None

    @property
    def minimal_sets(self) -> tuple[tuple[str, ...], ...]:
        found = map(self.criterion.named, islice(self.criterion.minimal_sets(), MOST_MINIMAL_SETS))
        return tuple(sorted(found, key=lambda names: (len(names), names)))


def identify(graphs: DrawnGraph, question: Question, proposed: int | None) -> Identification:
    """Choose an adjustment set, or check the `proposed` one. No graph is sampled if knowledge settles it."""
    if graphs.is_learned and question.is_ruled_out:
        return Identification(graphs.shown(question), None, has_path=False)
    if graphs.is_learned and question.is_settled:
        if proposed is None:
            return Identification(graphs.shown(question), question.before)
        if proposed == question.before or (
            question.is_randomised(question.cause) and not proposed & ~question.before
        ):
            return Identification(graphs.shown(question), proposed)
    found = _identify_among(graphs.weighed(question), proposed)
    if graphs.is_learned and not found.obstacles and (late := (proposed or 0) & question.after):
        return found._replace(obstacles=obstacles.too_late(question.cause, question.named(late)))
    return found


def _identify_among(weighed: Weighed, proposed: int | None) -> Identification:
    """Accept a set that enough of the graphs support. Otherwise report the most probable obstacle."""
    chosen = weighed.best_set() if proposed is None else proposed
    classes, has_path = [each.in_class for each in weighed.graphs], weighed.no_path_in_class < 0.5
    support = 0.0 if chosen is None else weighed.support(chosen)

    def failure(criterion: Criterion, why: Obstacles) -> Identification:
        return Identification(criterion, chosen, weighed, has_path, why)

    if chosen is not None and support >= weighed.needed_support and not weighed.may_be_all_confounding:
        shown = backing(weighed, chosen, has_path)
        if doubtful := weighed.possible_mediators(shown, chosen):
            return failure(shown, obstacles.may_follow(weighed.question.cause, shown.named(doubtful)))
        return Identification(shown, chosen, weighed, has_path)
    typical = next((each for each in classes if bool(each.starts) == has_path), classes[0])
    blocked = weighed.obstacles()
    if weighed.may_be_all_confounding and weighed.no_path_in_class > sum(each.weight for each in blocked):
        typical = next(each for each in classes if not each.starts)
        return failure(typical, obstacles.unsure_of_none(typical))
    if blocked and sum(each.weight for each in blocked) >= (1 - support) / 2 and has_path:
        return failure(blocked[0].in_class, obstacles.in_class(blocked[0].in_class))
    if proposed is not None and (has_path or weighed.is_surely_none):
        failing = [each for each in weighed.graphs if not each.in_class.is_valid(proposed)]
        invalid = [each.in_class for each in failing if each.in_class.is_amenable]
        if invalid and sum(each.weight for each in failing) > 1 - SURE:
            return failure(invalid[0], obstacles.in_set(invalid[0], proposed))
    if weighed.is_surely_none:
        return Identification(typical, None, weighed, has_path)
    cause = weighed.question.cause
    return failure(
        typical, obstacles.disagreement(cause, support) if has_path else obstacles.unsure_of_none(typical)
    )


def backing(weighed: Weighed, chosen: int, has_path: bool) -> Criterion:
    """The equivalence class to show with a set: the first that supports it and agrees with `has_path`."""
    classes = [each.in_class for each in weighed.graphs]
    return min(classes, key=lambda each: (not weighed.backs(each, chosen), bool(each.starts) != has_path))


def instruments(graphs: DrawnGraph, question: Question, found: Identification) -> list[tuple[int, int]]:
    """The instruments, each with its adjustment set.

    They come only from a graph that the user gave, or from knowledge that a variable was randomised.
    """
    if not graphs.is_learned:
        return list(found.criterion.instruments()) if found.criterion.shared is None else []
    trials = [name for name in question.variables if question.is_randomised(name)]
    return [
        (node, question.unaffected_by(question.variables[node]) & question.before)
        for node in members(question.bits(trials) & ~question.unusable)
        if _may_act_only_through_cause(found.criterion, node)
    ]


def _may_act_only_through_cause(criterion: Criterion, node: int) -> bool:
    """Whether the graph has a path from the node to the cause, and no path to the outcome that avoids it.

    Direct links to what may follow the cause do not count, since hidden confounding would give them too.
    """
    children = rows_of(criterion.member.directed)
    cause, outcome = 1 << criterion.cause, 1 << criterion.outcome
    if not reachable(children, 1 << node, ~outcome) & cause:
        return False
    children[node] &= ~(outcome | reachable(children, cause))
    return not reachable(children, 1 << node, ~cause) & outcome
