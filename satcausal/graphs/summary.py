"""The summary of a search: the features that all the best graphs share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from satcausal.graphs.graph import Graph


class Summary(Graph):
    """The adjacencies and edge marks that every best graph has.

    Attributes
    ----------
    uncertain
        The adjacencies that only some best graphs have, or that were not settled in time.
    complete
        False if time ran out. More may then be shared than is drawn, and an absent edge is not proven absent.
    proven
        False if no graph was proven best. The edges are then the probable ones or, if `probabilities` is
        None, those of the best graph found.
    probabilities
        The sampled probability of each linked pair in `edges` or `uncertain`, or None.
    """

    def __init__(
        self,
        nodes: Iterable[str],
        edges: Iterable[Sequence[str]] = (),
        uncertain: Iterable[Sequence[str]] = (),
        complete: bool = True,
        *,
        proven: bool = True,
        form: str | None = None,
    ) -> None:
        super().__init__(nodes, edges, form=form)
        self.uncertain = Graph(self.nodes, uncertain).edges
        self.complete, self.proven = complete, proven
        self.probabilities: dict[frozenset[str], float] | None = None

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        if not isinstance(content["nodes"], list) or not all(isinstance(n, str) for n in content["nodes"]):
            raise TypeError("a list of names was expected")
        shown, uncertain = (
            Graph.from_dict({**content, "edges": content[key]}) for key in ("edges", "uncertain")
        )
        complete, proven = content["complete"] is True, content.get("proven", True) is True
        summary = cls(shown.nodes, shown.edges, uncertain.edges, complete, proven=proven, form=shown.form)
        if content.get("sampled") is True:
            links = [*content["edges"], *content["uncertain"]]
            summary.probabilities = {
                frozenset((link["source"], link["target"])): float(link["probability"]) for link in links
            }
        return summary

    def to_dict(self) -> dict[str, Any]:
        uncertain = [edge._asdict() for edge in self.uncertain]
        content: dict[str, Any] = super().to_dict() | {"uncertain": uncertain, "complete": self.complete}
        if self.probabilities is not None:
            content["sampled"] = True
            for link in [*content["edges"], *uncertain]:
                link["probability"] = self.probabilities[frozenset((link["source"], link["target"]))]
        return content if self.proven else content | {"proven": False}

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *(f"{edge}  (uncertain)" for edge in self.uncertain)])
