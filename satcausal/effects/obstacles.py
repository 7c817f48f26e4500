"""Messages that say why an effect is not identified, and what knowledge or experiment would identify it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from satcausal.data.options import listed
from satcausal.graphs.adjustment import Criterion
from satcausal.graphs.bitsets import members
from satcausal.graphs.paths import Path
from satcausal.knowledge.items import randomised
from satcausal.knowledge.statements import ancestor, confounded, edge

MOST_NAMED = 3  # paths of each kind. More would only repeat the point.
MOST_IN_REMEDY = 30  # names of a suggested adjustment set
_MORE = "Add rows, or give what you know of the order of the variables as tiers."


class Obstacles(NamedTuple):
    reasons: tuple[str, ...]
    remedies: tuple[str, ...]
    paths: tuple[Path, ...] = ()


def _ends(criterion: Criterion) -> tuple[str, str]:
    return criterion.member.nodes[criterion.cause], criterion.member.nodes[criterion.outcome]


def _experiment(cause: str) -> str:
    return (
        f"If {cause} was assigned at random, give the knowledge {randomised(cause)}. Or run an experiment "
        "that sets it, and name its rows with targets."
    )


def _witness(cause: str, other: str) -> str:
    return f"Measure a strong cause of {cause} that has no other way to reach {other}."


def _no_hidden_cause(cause: str) -> str:
    return f"If you trust that all causes of {cause} that matter were measured, use learn, which assumes so."


def _through(criterion: Criterion, starts: Iterable[int]) -> list[Path]:
    """The shortest causal paths whose first step is to one of `starts`."""
    paths = (criterion.causal_path(criterion.outcome, first) for first in starts)
    return sorted(filter(None, paths), key=lambda path: len(path.edges))[:MOST_NAMED]


def in_class(criterion: Criterion) -> Obstacles:
    """Why no adjustment set is valid in this equivalence class."""
    (cause, _), names = _ends(criterion), criterion.member.nodes
    if criterion.distorting_selection:
        return _selection(criterion)
    if criterion.is_amenable:
        return _unblockable(criterion)
    reasons, remedies = [], []
    undirected = _through(criterion, criterion.undirected_starts)
    for path in undirected:
        first = path.nodes[1]
        whole = f", so {path} may or may not be causal" if len(path.edges) > 1 else ""
        reasons.append(f"The evidence does not say whether {cause} causes {first} or the reverse{whole}.")
        remedies.append(f"Give the direction as knowledge: {edge(cause, first)} or {edge(first, cause)}.")
    hiding = _through(criterion, criterion.confounded_starts)
    for path in hiding:
        first = path.nodes[1]
        whole = f" That link begins {path}." if len(path.edges) > 1 else ""
        reasons.append(
            f"A hidden cause of both {cause} and {first} could explain their link, in part or in whole, and "
            f"no measured variable rules that out.{whole}"
        )
    if hiding:
        places = {
            at for first in criterion.confounded_starts for at in members(criterion.hiding_places(first))
        }
        statements = ", ".join(f"not {confounded(cause, names[at])}" for at in sorted(places))
        remedies += [
            f"If you know that nothing hidden acts on {cause}, give that as knowledge: {statements}.",
            _witness(cause, hiding[0].nodes[1]),
        ]
    return Obstacles(
        tuple(reasons), (*remedies, _experiment(cause)), tuple(dict.fromkeys(undirected + hiding))
    )


def _selection(criterion: Criterion) -> Obstacles:
    node = next(members(criterion.distorting_selection))
    name, path = criterion.member.nodes[node], criterion.causal_path(node)
    reason = (
        f"The rows were selected by {name}, which lies on or follows from a causal path: {path}. "
        "No adjustment undoes that."
    )
    return Obstacles((reason,), (f"Use rows that were not chosen by {name}.",), tuple(filter(None, [path])))


def _unblockable(criterion: Criterion) -> Obstacles:
    path = criterion.open_path(criterion.widest)
    assert path is not None
    unmeasured = [
        name for name in path.nodes if name in criterion.named(criterion.hidden & ~criterion.selected)
    ]
    remedies = [f"Measure {listed(unmeasured)}."] if unmeasured else []
    remedies += [f"Measure the hidden cause of {a} and {b}." for a, b, kind in path.edges if kind == "<->"]
    reason = f"The path {path} is not causal, and no set of measured variables blocks all such paths."
    return Obstacles((reason,), (*remedies, _experiment(_ends(criterion)[0])), (path,))


def in_set(criterion: Criterion, given: int) -> Obstacles:
    """Why the `given` set is invalid, where another set would be valid."""
    (cause, outcome), names = _ends(criterion), criterion.member.nodes
    reasons, paths = [], []
    for node in list(members(given & criterion.forbidden))[:MOST_NAMED]:
        if path := criterion.causal_path(node):
            reasons.append(
                f"{names[node]} lies on or may follow from a causal path from {cause} to {outcome}: {path}. "
                "Adjusting for it distorts the effect."
            )
            paths.append(path)
    if path := criterion.open_path(given & ~criterion.forbidden):
        opened = [name for name in path.colliders if given]
        why = f": adjustment opens it at {listed(opened)}" if opened else ""
        reasons.append(f"The path {path} is not causal, and this set leaves it open{why}.")
        paths.append(path)
    best = criterion.most_precise
    remedy = f"Adjust for {listed(criterion.named(best), MOST_IN_REMEDY)}" if best else "Adjust for nothing"
    return Obstacles(tuple(reasons), (f"{remedy}: leave out adjustment.",) * (best is not None), tuple(paths))


def too_late(cause: str, names: Iterable[str]) -> Obstacles:
    reason = (
        f"The knowledge puts {listed(names)} after {cause}. Adjusting for what may follow the cause "
        "distorts its effect."
    )
    return Obstacles((reason,), ("Leave out adjustment.",))


def may_follow(cause: str, names: Sequence[str]) -> Obstacles:
    reason = (
        f"The set would contain {listed(names)}, which the graph links with {cause} only by a hidden cause. "
        f"One link too weak to be detected would make that an effect of {cause}, which must not be adjusted "
        "for."
    )
    statements = ", ".join(f"not {ancestor(cause, name)}" for name in names)
    return Obstacles(
        (reason,), (f"If you know the order, give it as knowledge: {statements}.", _experiment(cause))
    )


def disagreement(cause: str, support: float) -> Obstacles:
    reason = (
        "The probable graphs disagree on what to adjust for. The best set is valid with a probability of "
        f"only {support:.2f}."
    )
    return Obstacles((reason,), (_MORE, _experiment(cause)))


def unsure_of_none(criterion: Criterion) -> Obstacles:
    """Why the effect is not called zero, although this class has no causal path."""
    cause, outcome = _ends(criterion)
    path = criterion.open_path(criterion.widest)
    if criterion.may_confound is None:
        reason = "No causal path was found, but the arrows are not sure enough to call the effect zero."
        return Obstacles((reason,), (_MORE, _experiment(cause)))
    if path and any(edge.kind == "<->" for edge in path.edges):
        reason = (
            f"{cause} and {outcome} are linked, but hidden confounding explains the link about as well as "
            f"an effect, or better: {path}. The data cannot tell how much of it, if any, is an effect."
        )
        return Obstacles(
            (reason,), (_no_hidden_cause(cause), _witness(cause, outcome), _experiment(cause)), (path,)
        )
    reason = "No causal path was found. A hidden cause could mask one, so the effect is not called zero."
    return Obstacles((reason,), (_MORE, _no_hidden_cause(cause), _experiment(cause)))


def no_witness(cause: str, outcome: str) -> Obstacles:
    reason = (
        f"No measured variable acts on {cause} strongly enough, and on {outcome} only through it, to "
        "bound hidden confounding."
    )
    return Obstacles((reason,), (_no_hidden_cause(cause), _witness(cause, outcome), _experiment(cause)))


def weak_instrument(cause: str, instrument: str) -> Obstacles:
    reason = (
        f"{instrument} is an instrument, but its effect on {cause} is too weak in these rows to bound the "
        "estimate."
    )
    return Obstacles((reason,), (f"Add rows in which {instrument} varies.",))


def not_by_instrument(instrument: str, why: str, remedy: str) -> Obstacles:
    return Obstacles((f"{instrument} is an instrument, but {why}.",), (remedy,))


def no_overlap(cause: str, covariates: Iterable[str], *, for_all: bool) -> Obstacles:
    reason = (
        f"The groups do not overlap, so positivity fails: {cause} is determined, or nearly so, by "
        f"{listed(covariates)}. Most rows of a group have no comparable rows in the other."
    )
    remedy = f"Keep only rows for which several values of {cause} were possible, or add such rows."
    smaller = (
        'If one group lies within the other, ask for its own effect: population="treated" or "untreated".'
    )
    return Obstacles((reason,), (*[smaller] * for_all, remedy, _experiment(cause)))
