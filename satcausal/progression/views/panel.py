"""The content of one drawing of a progression model. It is kept out of `drawing`, which loads matplotlib."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from satcausal.graphs.summary import Summary
from satcausal.progression.model.patterns import Pattern

Pair = tuple[str, str]


@dataclass(frozen=True)
class Panel:
    summary: Summary
    title: str
    frequencies: Mapping[str, float]
    confidence: Mapping[Pair, float]
    patterns: Mapping[str, Pattern] = field(default_factory=dict)
    gates: Mapping[str, str] = field(default_factory=dict)  # how an event joins its parents
    open_arcs: Sequence[Pair] = ()  # the arcs that are not supported causes
    other_links: Sequence[Pair] = ()
    exclusions: Sequence[Pair] = ()
