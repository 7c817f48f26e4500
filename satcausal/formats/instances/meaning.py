"""What the variables of an exported instance stand for. Those not listed are auxiliary."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from satcausal.encodings.graph_clauses import GraphClauses
from satcausal.encodings.instances import ClauseInstance, LinearInstance, Program
from satcausal.encodings.integer_program import FamilyProgram, unpacked


def _edges(graph: GraphClauses, label: Callable[[int], int | str]) -> list[dict[str, Any]]:
    names = graph.problem.variables
    return [
        {"variable": label(int(literals[a, b])), "source": names[a], "target": names[b], "kind": kind}
        for kind, literals in (("-->", graph.directed), ("<->", np.triu(graph.bidirected)))
        for a, b in np.argwhere(literals > 0).tolist()
    ]


def _families(
    names: Sequence[str], program: FamilyProgram, labels: Sequence[int | str]
) -> list[dict[str, Any]]:
    rows = zip(labels, program.child.tolist(), unpacked(program.parents, program.size).T, strict=True)
    return [
        {
            "variable": label,
            "child": names[child],
            "parents": [names[at] for at in np.flatnonzero(parents).tolist()],
        }
        for label, child, parents in rows
    ]


def _columns(names: Sequence[str], program: Program, labels: Sequence[str]) -> dict[str, Any]:
    if isinstance(program, FamilyProgram):
        return {"families": _families(names, program, labels)}
    districts = [
        {
            "variable": label,
            "members": [names[at] for at in members if at >= 0],
            "edges": program.graph(names, np.array([column])).to_dict()["edges"],
        }
        for column, (label, members) in enumerate(zip(labels, program.districts.members, strict=True))
    ]
    return {"districts": districts}


def meaning(instance: ClauseInstance | LinearInstance) -> dict[str, Any]:
    """Describe the instance's variables, for the JSON file that accompanies it."""
    if isinstance(instance, ClauseInstance):
        edges, names = _edges(instance.graph, int), instance.graph.problem.variables
        if instance.program is None:
            return {"edges": edges, "tests": instance.literals.tolist()}
        return {"edges": edges, "families": _families(names, instance.program, instance.literals.tolist())}
    ranks, knowledge = instance.ranks, instance.knowledge
    entries = enumerate(instance.imset, instance.size - len(instance.imset) + 1)
    imset = [{"variable": f"x{at}", "members": [instance.variables[v] for v in own]} for at, own in entries]
    return {
        **({"imset": imset} if imset else {}),
        "edges": _edges(knowledge, lambda literal: f"x{ranks.stop + literal}") if knowledge else [],
        "ranks": {name: f"x{column + 1}" for name, column in zip(instance.variables, ranks, strict=True)},
    } | _columns(instance.variables, instance.program, [f"x{at + 1}" for at in range(ranks.start)])
