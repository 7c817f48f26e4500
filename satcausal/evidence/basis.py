"""The source of `result.reading`: how the table was modelled, and the nonlinear terms of each variable."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from satcausal.arrays import Flags
from satcausal.data.options import SCALES
from satcausal.evidence.reading.record import BEND, INTERACTION, NOISE, SPREAD, Reading, Term
from satcausal.evidence.terms.features import SCALE_OF_READING
from satcausal.evidence.terms.gains import Chosen, TermGains
from satcausal.graphs.graph import Edge, Graph

MODEL_SCALES = {in_model: SCALES[scale] for scale, in_model in SCALE_OF_READING.items()}


class ChoosesTerms(Protocol):
    def chosen(self, child: int, parents: Sequence[int]) -> Chosen: ...


@dataclass(frozen=True, eq=False)
class Basis:
    """The table's reading, and the models that can say which terms a given family uses."""

    reading: Reading
    names: Sequence[str] = ()  # the variables, in the order in which `gains` numbers them
    gains: Mapping[str, ChoosesTerms] = field(default_factory=dict)  # by child

    def with_terms(self, names: Sequence[str], gains: TermGains | Sequence[TermGains | None] | None) -> Self:
        """A copy with these models of terms: one for all variables, or one each. None means linear."""
        each = gains if isinstance(gains, Sequence) else [gains] * len(names)
        by_child = {name: own for name, own in zip(names, each, strict=True) if own}
        measured = np.array([name in self.reading.columns for name in names])
        is_curved = any(_goes_beyond_lines(own, measured) for own in set(by_child.values()))
        reading = replace(self.reading, straight=False) if is_curved else self.reading
        return replace(self, reading=reading, names=names, gains=by_child)

    def reading_of(self, graph: Graph, supported: Sequence[Edge]) -> Reading:
        """The reading with the terms that the graph's families chose.

        An edge of `graph` may owe its direction to a nonlinear term alone, which is no proof. So a term is
        reported as directed only if all its arrows are `supported`.
        """
        position, columns = {name: at for at, name in enumerate(self.names)}, dict(self.reading.columns)
        arrows = {edge[:2] for edge in supported}
        order, terms = {name: at for at, name in enumerate(graph.nodes)}, []
        for child in filter(self.gains.__contains__, graph.nodes):
            parents = [position[name] for name in graph.parents(child) if name in position]
            chosen = self.gains[child].chosen(position[child], parents)
            if (scale := MODEL_SCALES.get(chosen.scale)) and scale != columns[child].scale:
                columns[child] = columns[child]._replace(model_scale=scale)
            for kind, causes in self._terms(chosen):
                if causes and all((cause, child) in arrows for cause in causes):
                    terms.append(Term(kind, (*sorted(causes, key=order.__getitem__), child), directed=True))
                else:
                    terms.append(Term(kind, tuple(sorted([*causes, child], key=order.__getitem__))))
        terms = sorted(
            set(terms), key=lambda term: (term.kind, [order[name] for name in term.variables[::-1]])
        )
        return replace(self.reading, columns=columns, terms=tuple(terms))

    def _terms(self, chosen: Chosen) -> Iterator[tuple[str, set[str]]]:
        """Each term's kind and parents."""
        for a, b in chosen.mean_terms[["a", "b"]].tolist():
            yield BEND if a == b else INTERACTION, {self.names[a], self.names[b]}
        for a in chosen.spread_terms["a"].tolist():
            yield SPREAD, {self.names[a]}
        if chosen.has_density:
            yield NOISE, set()


def _goes_beyond_lines(gains: TermGains, measured: Flags) -> bool:
    """Whether the model has nonlinear terms or non-Gaussian noise.

    Terms with an intervention node do not count: they only give each environment its own linear model.
    """
    terms, variables = gains.model.terms, gains.model.variables
    return bool((measured[terms["a"]] & measured[terms["b"]]).any() or variables["free_density"].any())
