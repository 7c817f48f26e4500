"""Which arrows of a summary are supported causes, and which of its links are doubtful."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from satcausal.graphs.graph import Edge, Graph
from satcausal.graphs.series import lags_of
from satcausal.graphs.summary import Summary
from satcausal.reasoning.inquiry import Inquiry
from satcausal.reasoning.verdicts import SURE

Tiers = Sequence[Sequence[str]]
MOST_PLACED = 4  # the user is asked for the time order of at most this many variables


class Standing(NamedTuple):
    causes: tuple[Edge, ...]  # the supported arrows; for a method without verdicts, those that time directs
    doubtful: Mapping[Edge, float]  # the edges whose link has a probability below `SURE`, with that value

    @classmethod
    def of(cls, summary: Summary, inquiry: Inquiry) -> Self:
        links = inquiry.link_probabilities([edge[:2] for edge in summary.edges])
        doubtful = {edge: share for edge, share in zip(summary.edges, links, strict=False) if share < SURE}
        arrows = [edge for edge in summary.edges if edge.kind == "-->" and edge not in doubtful]
        supported = inquiry.supports([inquiry.reasoner.features.tail(a, b) for a, b, _ in arrows])
        return cls(tuple(edge for edge, holds in zip(arrows, supported, strict=True) if holds), doubtful)

    @classmethod
    def by_time(cls, summary: Summary, tiers: Tiers) -> Self:
        """For a result that gives no verdicts."""
        past, tier = lags_of(summary), {name: at for at, group in enumerate(tiers) for name in group}

        def is_earlier(a: str, b: str) -> bool:
            return a in past or (a in tier and b in tier and tier[a] < tier[b])

        return cls(tuple(edge for edge in summary.edges if edge.kind == "-->" and is_earlier(*edge[:2])), {})

    def unsettled(self, summary: Graph) -> list[Edge]:
        """The edges that are neither supported causes nor doubtful."""
        listed = {*self.causes, *self.doubtful}
        return [edge for edge in summary.edges if edge not in listed]

    def to_dict(self) -> dict[str, Any]:
        return {
            "supported_causes": [list(edge[:2]) for edge in self.causes],
            "doubtful_links": [[*edge, float(share)] for edge, share in self.doubtful.items()],
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any], summary: Summary) -> Self:
        causes = tuple(Edge(a, b) for a, b in content["supported_causes"])
        doubtful = {Edge(a, b, kind): float(share) for a, b, kind, share in content["doubtful_links"]}
        if not {*causes, *doubtful} <= {*summary.edges}:
            raise ValueError("a cause or a doubtful link is not in the summary")
        return cls(causes, doubtful)


def most_telling(unsettled: Sequence[Edge]) -> tuple[list[str], list[Edge]]:
    """Choose a few variables whose time order would direct most of these links. Returns both."""
    chosen: list[str] = []
    left = list(unsettled)
    while left and len(chosen) < MOST_PLACED:
        chosen.append(Counter(name for edge in left for name in edge[:2]).most_common(1)[0][0])
        left = [edge for edge in left if chosen[-1] not in edge[:2]]
    return chosen, [edge for edge in unsettled if {*edge[:2]} & {*chosen}]
